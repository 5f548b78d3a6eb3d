"""Picking an engine for a kernel sum, and holding it to the tolerance."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from .._numerics.chunks import chunks
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from . import blocked, grid, line_grid, pruned, running, scatter, window
from .centers import Centers, Reader, reader
from .nearby import rows_near
from .tree import Tree

ALGORITHMS = ("auto", "blocked", "pruned", "grid", "running")
# Up to this many pairs, every one is summed.
_SMALL = 2**18
# So few points have no leaves worth skipping.
_FEW = 200
# No fast engine is more accurate than this.
_FINEST = 1e-11


def fast_algorithm(kernel: Kernel, n_features: int) -> str | None:
    """The name of the fast engine for this problem, if it has one."""
    if kernel == GAUSSIAN:
        return "grid" if n_features <= grid.MAX_FEATURES else None
    return "running" if n_features == 1 else None


@dataclass(frozen=True)
class Engine:
    """How to compute sums: the parameters of `ParzenDensity` with the same names."""

    algorithm: str = "auto"
    rtol: float = 1e-6
    n_jobs: int | None = None


@dataclass(frozen=True, eq=False)
class KernelSum:
    """A kernel sum, ready to evaluate. Its search tree is built on first use."""

    centers: Centers
    engine: Engine

    @cached_property
    def _tree(self) -> Tree:
        return Tree(self.centers)

    @cached_property
    def _parts(self) -> "list[KernelSum]":
        """The sums over the rows of scale 1 and over the few wider ones, or nothing."""
        return [KernelSum(part, self.engine) for part in self.centers.split or ()]

    def with_tolerance(self, rtol: float) -> "KernelSum":
        """The same sum, and the same tree, at another tolerance."""
        other = KernelSum(self.centers, replace(self.engine, rtol=rtol))
        vars(other).update(_tree=self._tree, _parts=self._parts)
        return other

    def is_exact(self, n_queries: int) -> bool:
        """Whether that many queries are answered by summing every pair."""
        n, most = len(self.centers), _SMALL
        if self.centers.n_features == 1 and np.isfinite(self.centers.kernel.radius):
            most = 2**15  # windows are exact too for these kernels, and cheaper
        elif self.centers.n_features > 1 and self.centers.kernel == GAUSSIAN:
            most *= 1 + 5 * (
                n <= blocked.MAX_EXPANDED
            )  # one product beats a tree or a grid
        # Rows that come one at a time repay a sort or a tree, even on few pairs.
        small = n * n_queries <= most and (n <= 2**14 or n_queries > 4)
        algorithm = self.engine.algorithm
        return algorithm == "blocked" or (algorithm == "auto" and small)

    def log(self, Q: Array, floor: Array | None = None) -> Array:
        """Log of the sum at each query, within ``rtol``.

        With ``floor``, the error is relative to the sum plus ``exp(floor)``.
        """
        if self.is_exact(len(Q)) or not len(Q):
            return blocked.log_sum(self.centers, Q)
        rtol = min(max(self.engine.rtol / (1 + self.engine.rtol), 1e-16), 0.1)
        if not (readers := self._estimate(Q, rtol)):
            floor = np.full(len(Q), -np.inf) if floor is None else floor
            return self._log_exact(Q, floor, rtol)
        out, doubtful = np.empty(len(Q)), []
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            for rows in chunks(len(Q), values=2**14):
                parts = zip(*(read(rows) for read in readers), strict=True)
                value, error = (reduce(np.add, part) for part in parts)
                known = value
                if floor is not None:
                    value, known = np.maximum(value, 0), value + np.exp(floor[rows])
                doubtful.append((error >= rtol * known).nonzero()[0] + rows.start)
                np.log(value, out=out[rows])
        if len(redo := np.concatenate(doubtful)):
            rest = np.full(len(redo), -np.inf) if floor is None else floor[redo]
            out[redo] = self._log_tails(Q[redo], rest, rtol)
        return out

    def _estimate(self, Q: Array, rtol: float) -> list[Reader]:
        """A reader for each band, if a fast engine is allowed and pays."""
        centers, algorithm = self.centers, self.engine.algorithm
        fast = fast_algorithm(centers.kernel, centers.n_features)
        force = algorithm == fast
        # An exact engine keeps what it builds, which serves small batches of queries better.
        enough = len(Q) >= (8 if centers.n_features == 1 else 128)
        allowed = force or (algorithm == "auto" and fast is not None and enough)
        if not allowed or rtol < _FINEST:
            return []
        if self._parts:
            read = self._estimate_parts(Q, rtol, force)
            return [read] if read else []
        found = [_estimate_band(band, Q, rtol, force) for band in centers.bands]
        if not any(found):
            return []

        def exactly(band: Centers) -> Reader:
            sums = np.exp(self._pruned(band, rtol / 8).log(Q))
            return reader(sums, rtol / 8 * sums + 1e-300)

        return [read or exactly(centers.bands[k]) for k, read in enumerate(found)]

    def _estimate_parts(self, Q: Array, rtol: float, force: bool) -> Reader | None:
        """The fast engine on the rows of scale 1, and the wider ones where they matter."""
        (band,), wide = self._parts[0].centers.bands, self._parts[1]
        if band.n_features == 1 and band.kernel == GAUSSIAN:
            return line_grid.estimate(band, Q[:, 0], rtol, force, wide.centers)
        if (read := _estimate_band(band, Q, rtol, force)) is None:
            return None
        value, error = read(slice(None))
        least = np.maximum(value - error, 1e-300)
        more = np.exp(wide._log_wide(Q, np.log(least), rtol / 4))
        return reader(value + more, error + rtol / 4 * (least + more))

    def _log_wide(self, Q: Array, floor: Array, rtol: float) -> Array:
        """Exact sums of a few kernels whose widths differ much."""
        if len(self.centers) * len(Q) <= _SMALL / 4:
            return blocked.log_sum(self.centers, Q)
        if self.centers.n_features > 1:
            return pruned.log_sum(self._tree, Q, floor, rtol, self.engine.n_jobs)
        out, error = scatter.sums(self.centers, Q[:, 0], rtol)
        with np.errstate(divide="ignore"):
            far = np.maximum(np.log(out, out=out), floor) < np.log(error / rtol)
        if far.any():
            out[far] = self._log_exact(Q[far], floor[far], rtol)
        return out

    def _log_in_parts(self, Q: Array, floor: Array, rtol: float) -> Array:
        wide = self._parts[1]._log_wide(Q, floor, rtol / 2)
        plain = self._parts[0]._log_tails(Q, np.maximum(floor, wide), rtol / 2)
        return np.logaddexp(wide, plain)

    def _pruned(self, centers: Centers, rtol: float) -> "KernelSum":
        return KernelSum(centers, Engine("pruned", rtol, self.engine.n_jobs))

    def _log_tails(self, Q: Array, floor: Array, rtol: float) -> Array:
        """Exact sums at what a grid left over: if those are few, from the points nearby."""
        if self._parts:
            return self._log_in_parts(Q, floor, rtol)
        centers, few = self.centers, len(Q) <= len(self.centers) / 50
        if centers.n_features == 1 or centers.scales is not None or not few:
            return self._log_exact(Q, floor, rtol)
        Z, out = centers.bandwidth.whiten(Q, centers.origin), np.empty(len(Q))
        # The other points do not matter where the log sum is above this level. Where it
        # is not, the result is a lower bound, which sets the level for a second pass.
        level, rest = -22.0, np.arange(len(Q))
        while len(rest) > 1:
            drop = max(centers.log_ceiling - level - np.log(rtol / 2), 1)
            rows = rows_near(centers.whitened, Z[rest], np.sqrt(2 * drop))
            if not 0 < len(rows) < len(centers) / 2:
                out[rest] = self._log_exact(Q[rest], floor[rest], rtol)
                return out
            near = KernelSum(centers[rows], self.engine)
            out[rest] = near._log_exact(Q[rest], floor[rest], rtol / 2)
            rest = rest[np.maximum(out[rest], floor[rest]) < level]
            level = max(out[rest].min(initial=0) - 1, 20 * level)
        out[rest] = blocked.log_sum(centers, Q[rest])
        return out

    def _log_exact(self, Q: Array, floor: Array, rtol: float) -> Array:
        centers, automatic = self.centers, self.engine.algorithm == "auto"
        n_pairs = len(centers) * len(Q)
        if automatic and n_pairs <= _SMALL / 4 and centers.widening is not None:
            return blocked.log_sum(centers, Q)
        if centers.n_features > 1:
            if automatic and (len(centers) <= _FEW or n_pairs <= _SMALL):
                return blocked.log_sum(centers, Q)
            return pruned.log_sum(self._tree, Q, floor, rtol, self.engine.n_jobs)
        if self._parts:
            return self._log_in_parts(Q, floor, rtol)
        order, out = np.argsort(Q[:, 0]), np.empty(len(Q))
        for block in chunks(len(Q), values=2**19):
            rows = order[block]
            q, total = Q[rows, 0], np.full(len(rows), -np.inf)
            for band in centers.bands:
                known = np.maximum(floor[rows], total)
                part = window.log_sum(band, q, known, rtol / len(centers.bands))
                total = part if band is centers.bands[0] else np.logaddexp(total, part)
            out[rows] = total
        return out


def _estimate_band(band: Centers, Q: Array, rtol: float, force: bool) -> Reader | None:
    if band.n_features > 1:
        return grid.estimate(band, Q, rtol, force)
    if band.kernel == GAUSSIAN:
        return line_grid.estimate(band, Q[:, 0], rtol, force)
    if force or window.are_long(band, Q[:, 0]):
        return running.estimate(band, Q[:, 0], rtol)
    return None
