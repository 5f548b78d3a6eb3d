"""Picking an engine for a kernel sum, and holding it to the tolerance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._chunks import chunks
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from . import blocked, grid, line_grid, pruned, running, window
from .centers import Centers

ALGORITHMS = ("auto", "blocked", "pruned", "grid", "running")
# Up to this many pairs, every one is summed.
_SMALL = 2**18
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
    def _tree(self) -> pruned.Tree:
        return pruned.Tree(self.centers)

    def with_tolerance(self, rtol: float) -> "KernelSum":
        """The same sum, and the same tree, at another tolerance."""
        other = KernelSum(self.centers, replace(self.engine, rtol=rtol))
        vars(other)["_tree"] = self._tree
        return other

    def is_exact(self, n_queries: int) -> bool:
        """Whether that many queries are answered by summing every pair."""
        n = len(self.centers)
        # Rows that come one at a time repay a sort or a tree, even on few pairs.
        small = n * n_queries <= _SMALL and (n <= 2**14 or n_queries > 4)
        return self.engine.algorithm == "blocked" or (
            self.engine.algorithm == "auto" and small
        )

    def log(self, Q: Array, floor: Array | None = None) -> Array:
        """Log of the sum at each query, within ``rtol``.

        With ``floor``, the error is relative to the sum plus ``exp(floor)``.
        """
        if self.is_exact(len(Q)) or not len(Q):
            return blocked.log_sum(self.centers, Q)
        rtol = np.clip(self.engine.rtol / (1 + self.engine.rtol), 1e-16, 0.1)
        if (found := self._estimate(Q, rtol)) is None:
            return self._log_exact(Q, floor, rtol)
        value, error = found
        doubtful = []
        for rows in chunks(len(Q)):
            known = value[rows] if floor is None else value[rows] + np.exp(floor[rows])
            doubtful.append(np.flatnonzero(error[rows] >= rtol * known) + rows.start)
            np.log(value[rows].clip(1e-300, np.inf), out=value[rows])
        if len(redo := np.concatenate(doubtful)):
            value[redo] = self._log_exact(
                Q[redo], None if floor is None else floor[redo], rtol
            )
        return value

    def _estimate(self, Q: Array, rtol: float) -> tuple[Array, Array] | None:
        """Sums and error bounds from a fast engine, if one is allowed and pays."""
        centers, algorithm = self.centers, self.engine.algorithm
        fast = fast_algorithm(centers.kernel, centers.n_features)
        if fast is None or algorithm not in {"auto", fast} or rtol < _FINEST:
            return None
        force = algorithm == fast
        if len(Q) < 8 and not force:
            return None
        found = [self._estimate_band(band, Q, rtol, force) for band in centers.bands]
        if len(found) == 1 or not any(found):
            return found[0]
        value, error = np.zeros(len(Q)), np.zeros(len(Q))
        for band, part in zip(centers.bands, found, strict=True):
            if part is None:
                exact = KernelSum(band, Engine("pruned", rtol / 8, self.engine.n_jobs))
                sums = np.exp(exact.log(Q))
                part = sums, rtol / 8 * sums + 1e-300
            value += part[0]
            error += part[1]
        return value, error

    @staticmethod
    def _estimate_band(
        band: Centers, Q: Array, rtol: float, force: bool
    ) -> tuple[Array, Array] | None:
        if band.n_features > 1:
            return grid.estimate(band, Q, rtol, force)
        if band.kernel == GAUSSIAN:
            return line_grid.estimate(band, Q[:, 0], rtol, force)
        return (
            running.estimate(band, Q[:, 0], rtol)
            if force or _windows_are_long(band, Q[:, 0])
            else None
        )

    def _log_exact(self, Q: Array, floor: Array | None, rtol: float) -> Array:
        centers = self.centers
        if floor is None:
            floor = np.full(len(Q), -np.inf)
        if centers.n_features > 1:
            return pruned.log_sum(self._tree, Q, floor, rtol, self.engine.n_jobs)
        order, out = np.argsort(Q[:, 0]), np.empty(len(Q))
        for block in chunks(len(Q), values=2**19):
            rows = order[block]
            q, total = Q[rows, 0], np.full(len(rows), -np.inf)
            for band in centers.bands:
                part = window.log_sum(
                    band, q, np.maximum(floor[rows], total), rtol / len(centers.bands)
                )
                total = part if band is centers.bands[0] else np.logaddexp(total, part)
            out[rows] = total
        return out

    def cumulative(self, Q: Array) -> Array:
        """Weight at or below each query: for a diagonal bandwidth, or a Gaussian pair."""
        centers = self.centers
        if len(centers) * len(Q) > 2**14 and self.engine.algorithm != "blocked":
            if centers.n_features == 1:
                return np.sum(
                    [_cumulative_1d(band, Q[:, 0]) for band in centers.bands], axis=0
                )
            if (
                centers.n_features == 2
                and centers.kernel == GAUSSIAN
                and len(centers) * len(Q) > _SMALL
            ):
                return np.sum(
                    [grid.cumulative(band, Q) for band in centers.bands], axis=0
                )
        return blocked.cumulative(centers, Q)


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
    value, error = found
    if len(redo := np.flatnonzero(error > 1e-9 * band.total)):
        value[redo] = window.cumulative(band, q[redo])
    return value
