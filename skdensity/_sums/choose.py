"""Picking an engine for a kernel sum, and holding it to the tolerance."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from .._numerics.chunks import chunks
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from . import blocked, grid, line_grid, pruned, running, window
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

    def with_tolerance(self, rtol: float) -> "KernelSum":
        """The same sum, and the same tree, at another tolerance."""
        other = KernelSum(self.centers, replace(self.engine, rtol=rtol))
        vars(other)["_tree"] = self._tree
        return other

    def is_exact(self, n_queries: int) -> bool:
        """Whether that many queries are answered by summing every pair."""
        n, most = len(self.centers), _SMALL
        if self.centers.n_features == 1 and np.isfinite(self.centers.kernel.radius):
            most = 2**15  # windows are exact too for these kernels, and cheaper
        # Rows that come one at a time repay a sort or a tree, even on few pairs.
        small = n * n_queries <= most and (n <= 2**14 or n_queries > 4)
        return self.engine.algorithm == "blocked" or (
            self.engine.algorithm == "auto" and small
        )

    def log(self, Q: Array, floor: Array | None = None) -> Array:
        """Log of the sum at each query, within ``rtol``.

        With ``floor``, the error is relative to the sum plus ``exp(floor)``.
        """
        if self.is_exact(len(Q)) or not len(Q):
            return blocked.log_sum(self.centers, Q)
        rtol = min(max(self.engine.rtol / (1 + self.engine.rtol), 1e-16), 0.1)
        if not (readers := self._estimate(Q, rtol)):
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
            floor = None if floor is None else floor[redo]
            out[redo] = self._log_tails(Q[redo], floor, rtol)
        return out

    def _estimate(self, Q: Array, rtol: float) -> list[Reader]:
        """A reader for each band, if a fast engine is allowed and pays."""
        centers, algorithm = self.centers, self.engine.algorithm
        fast = fast_algorithm(centers.kernel, centers.n_features)
        force = algorithm == fast
        if (
            fast is None
            or rtol < _FINEST
            or not (force or (algorithm == "auto" and len(Q) >= 8))
        ):
            return []
        found = [_estimate_band(band, Q, rtol, force) for band in centers.bands]
        if not any(found):
            return []

        def exactly(band: Centers) -> Reader:
            sums = np.exp(
                KernelSum(band, Engine("pruned", rtol / 8, self.engine.n_jobs)).log(Q)
            )
            return reader(sums, rtol / 8 * sums + 1e-300)

        return [
            read or exactly(band)
            for read, band in zip(found, centers.bands, strict=True)
        ]

    def _log_tails(self, Q: Array, floor: Array | None, rtol: float) -> Array:
        """Exact sums at what a grid left over: if those are few, from the points nearby."""
        centers = self.centers
        if (
            centers.n_features == 1
            or centers.scales is not None
            or len(Q) > len(centers) / 50
        ):
            return self._log_exact(Q, floor, rtol)
        Z, out = centers.bandwidth.whiten(Q, centers.origin), np.empty(len(Q))
        # The other points do not matter where the log sum is above this level. Where it
        # is not, the result is a lower bound, which sets the level for a second pass.
        level, rest = -30.0, np.arange(len(Q))
        while len(rest) > 1:
            drop = max(centers.log_ceiling - level - np.log(rtol / 2), 1)
            rows = rows_near(centers.whitened, Z[rest], np.sqrt(2 * drop))
            if not 0 < len(rows) < len(centers) / 2:
                out[rest] = self._log_exact(
                    Q[rest], None if floor is None else floor[rest], rtol
                )
                return out
            out[rest] = KernelSum(
                centers[rows], replace(self.engine, algorithm="pruned", rtol=rtol / 2)
            ).log(Q[rest])
            rest = rest[out[rest] < level]
            level = max(out[rest].min(initial=0) - 1, 20 * level)
        out[rest] = blocked.log_sum(centers, Q[rest])
        return out

    def _log_exact(self, Q: Array, floor: Array | None, rtol: float) -> Array:
        centers = self.centers
        if floor is None:
            floor = np.full(len(Q), -np.inf)
        if centers.n_features > 1:
            if self.engine.algorithm == "auto" and len(centers) <= _FEW:
                return blocked.log_sum(centers, Q)
            return pruned.log_sum(self._tree, Q, floor, rtol, self.engine.n_jobs)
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

    def cumulative(self, Q: Array) -> Array:
        """Weight at or below each query: for a diagonal bandwidth, or a Gaussian pair."""
        centers, pairs = self.centers, len(self.centers) * len(Q)
        if self.engine.algorithm != "blocked":
            if centers.n_features == 1 and pairs > 2**14:
                return reduce(
                    np.add, (_cumulative_1d(band, Q[:, 0]) for band in centers.bands)
                )
            if (
                centers.n_features == 2
                and centers.kernel == GAUSSIAN
                and pairs > _SMALL
            ):
                return reduce(
                    np.add, (grid.cumulative(band, Q) for band in centers.bands)
                )
        return blocked.cumulative(centers, Q)


def _estimate_band(band: Centers, Q: Array, rtol: float, force: bool) -> Reader | None:
    if band.n_features > 1:
        return grid.estimate(band, Q, rtol, force)
    if band.kernel == GAUSSIAN:
        return line_grid.estimate(band, Q[:, 0], rtol, force)
    if force or _windows_are_long(band, Q[:, 0]):
        return running.estimate(band, Q[:, 0], rtol)
    return None


def _windows_are_long(band: Centers, q: Array) -> bool:
    """Whether windows would hold more pairs than running sums have work."""
    x, probes, reach = band.points[:, 0], q[:: 1 + len(q) // 128], band.extent(20.0)[0]
    with np.errstate(over="ignore"):
        length = np.mean(
            x.searchsorted(probes + reach) - x.searchsorted(probes - reach)
        )
    return bool(len(q) * length > 10 * len(band) + 5e4)


def _cumulative_1d(band: Centers, q: Array) -> Array:
    found = None
    if band.kernel == GAUSSIAN:
        found = line_grid.cumulative(band, q)
    elif _windows_are_long(band, q):
        found = running.estimate(band, q, 1e-9, integrate=True)
    if found is None:
        return window.cumulative(band, q)
    parts = zip(*map(found, chunks(len(q))), strict=True)
    value, error = map(np.concatenate, parts)
    if len(redo := np.flatnonzero(error > 1e-9 * band.total)):
        value[redo] = window.cumulative(band, q[redo])
    return value
