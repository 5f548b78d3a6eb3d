"""Where a grid costs less than the pruned engine, judged from samples of the points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from .._typing import Array
from .centers import Centers
from .grid_design import Design

MAX_CELLS = 5 * 10**6
# Nanoseconds for a cell, a tap of a spline, and a grid as such.
_CELL, _TAP, _SETUP = 10, 1.1, 3e5
# Nanoseconds in the pruned engine for a point of its tree, a query and a pair.
_POINT, _QUERY, _PAIR = 100, 1200, 0.9
_BLOCKED_PAIR = 3.5
_TRIMS = np.array([0, 0.0005, 0.002, 0.006, 0.02, 0.05, 0.1])


def inside(Z: Array, low: Array, high: Array) -> Array:
    """Whether points (d, n) lie in a box (d,), or in each of several (k, d)."""
    return np.logical_and.reduce(
        (low[..., None] <= Z) & (high[..., None] >= Z), axis=-2
    )


def trimmed_boxes(Z: Array) -> tuple[Array, Array]:
    """Corners (k, d) of the box of points (d, n), then of ever less of their bulk."""
    probes = np.sort(Z[:, :: 1 + Z.shape[1] // 2048], axis=1)
    skip = (_TRIMS * probes.shape[1]).astype(int)
    low, high = probes[:, skip].T, probes[:, -1 - skip].T
    low[0], high[0] = Z.min(axis=1), Z.max(axis=1)
    return low, high


@dataclass(frozen=True, eq=False)
class Patch:
    """A box to grid, with the numbers and the coordinates (d, m) of its queries.

    A patch that is the only one takes them all, since few lie outside its box.
    """

    low: Array
    high: Array
    design: Design
    rows: Array | slice
    queries: Array
    gain: float  # as a share of what all the queries would cost without a grid


@dataclass(frozen=True, eq=False)
class Planner:
    """Covers whitened queries with patches; with ``force``, whether or not they pay."""

    band: Centers
    designs: list[Design]
    reach: float
    furthest: float  # beyond it, whitened coordinates have too few digits
    force: bool

    @cached_property
    def hull(self) -> tuple[Array, Array]:
        """Corners of the box outside which the sum is as good as 0."""
        points = self.band.whitened
        return points.min(axis=0) - self.reach, points.max(axis=0) + self.reach

    @cached_property
    def _probes(self) -> Array:
        return self.band.whitened.T[:, :: 1 + len(self.band) // 256]

    def _direct_cost(self, queries: Array) -> Array:
        """What each query costs without a grid."""
        n = len(self.band)
        squares = cdist(queries.T, self._probes.T, "sqeuclidean")
        neighbors = n * (squares < (1.1 * self.reach) ** 2).mean(axis=1)
        return np.minimum(_QUERY + _PAIR * neighbors, _BLOCKED_PAIR * n)

    def _grid_cost(self, low: Array, high: Array, n_queries: int) -> Array:
        """What each design costs on each box; infinite where it cannot be used."""
        band, reach = self.band, self.reach
        passes = 1 if band.scales is None else 13
        cell, order = np.transpose([(x.cell, x.order) for x in self.designs])[..., None]
        lengths = (high - low + 2 * reach).clip(0, 1e9) / band.scale_range[0]
        cells = (lengths / cell[..., None] + order[..., None]).prod(axis=-1)
        per_cell = _CELL * (1 + np.minimum(cells / 1e6, 1.5))  # more once out of cache
        share = inside(self._probes, low - reach, high + reach).mean(axis=1)
        taps = order**band.n_features * (passes * share * len(band) + n_queries)
        cost = _SETUP + per_cell * cells * (2 + passes) / 3 + _TAP * taps
        precise = np.maximum(-low, high).max(axis=1) < self.furthest
        return np.where((cells <= MAX_CELLS) & precise, cost, np.inf)

    def plan(self, queries: Array) -> list[Patch]:
        """The patches for queries (d, m), unless together they gain little."""
        patches = self._cover(queries)
        # A near tie goes to the pruned engine, which has threads and needs less memory.
        # The gains of several patches are each the best of many, and so overestimated.
        least = 0.3 if len(patches) == 1 else 0.45
        return patches if self.force or sum(p.gain for p in patches) > least else []

    def _cover(
        self, queries: Array, rows: Array | None = None, whole: float = 0
    ) -> list[Patch]:
        """One patch on the bulk of the queries (d, m), or else those of their halves."""
        d, m = queries.shape
        tested = queries[:, :: 1 + m // 128]
        direct = self._direct_cost(tested) * m / tested.shape[1]
        whole = whole or direct.sum()
        low, high = (corner.clip(*self.hull) for corner in trimmed_boxes(queries))
        tree = _POINT * len(self.band) * (rows is None)
        cost = self._grid_cost(low, high, m)
        net = inside(tested, low, high) @ direct + tree - cost
        # Among boxes, beware of leaving out scattered queries: they cost the most.
        scattered = 2 * d * _TRIMS * m * 10 * _QUERY
        design, box = np.unravel_index(np.argmax(net - scattered), net.shape)
        best = net[design, box]
        worthwhile = best > (-np.inf if self.force else 0)

        # Halves have smaller boxes, which helps if most of the cost is still there.
        least = 10 * _SETUP + 4 * _TAP * self.designs[0].order ** d * m
        half = direct.sum() / 2
        if m > 256 and half > max(best, least) and not (self.force and worthwhile):
            axis = np.argmax(high[-1] - low[-1])
            left = queries[axis] <= (low[-1, axis] + high[-1, axis]) / 2
            if 0 < left.sum() < m:
                numbers, halves = np.arange(m) if rows is None else rows, []
                for side in left, ~left:
                    part = queries.compress(side, axis=1)
                    halves += self._cover(part, numbers[side], whole)
                if sum(patch.gain for patch in halves) > best / whole:
                    return halves
        if not worthwhile:
            return []
        if rows is not None:
            boxed = inside(queries, low[box], high[box])
            rows, queries = rows[boxed], queries.compress(boxed, axis=1)
        chosen, gain = slice(None) if rows is None else rows, best / whole
        return [Patch(low[box], high[box], self.designs[design], chosen, queries, gain)]
