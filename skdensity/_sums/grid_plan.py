"""Where a grid costs less than the pruned engine, judged from samples of the points."""

from collections.abc import Iterator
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
_TRIMS = np.array([0, 0.0005, 0.002, 0.006, 0.02, 0.05, 0.1])


def inside(Z: Array, low: Array, high: Array) -> Array:
    """Whether points (d, n) lie in a box (d,), or in each of several (k, d)."""
    return np.logical_and.reduce(
        (low[..., None] <= Z) & (high[..., None] >= Z), axis=-2
    )


def trimmed_boxes(Z: Array) -> tuple[Array, Array]:
    """Corners (k, d) of the box of points (d, n), then of ever less of their bulk."""
    probes = np.sort(Z[:, :: 1 + Z.shape[1] // 4096], axis=1)
    skip = (_TRIMS * probes.shape[1]).astype(int)
    low, high = probes[:, skip].T, probes[:, -1 - skip].T
    low[0], high[0] = Z.min(axis=1), Z.max(axis=1)
    return low, high


@dataclass(frozen=True, eq=False)
class Patch:
    """A box to grid, with the numbers and the coordinates (d, m) of its queries."""

    low: Array
    high: Array
    design: Design
    rows: Array | slice
    queries: Array


@dataclass(frozen=True, eq=False)
class Planner:
    """Covers whitened queries with patches; with ``force``, whether or not they pay."""

    band: Centers
    designs: list[Design]
    reach: float
    furthest: float  # beyond it, whitened coordinates have too few digits
    force: bool

    def cover(self, queries: Array, rows: Array | None = None) -> Iterator[Patch]:
        """One patch on the bulk of the queries (d, m), or else those of their halves."""
        (d, m), band = queries.shape, self.band
        points, tested = (
            band.whitened.T[:, :: 1 + len(band) // 256],
            queries[:, :: 1 + m // 128],
        )
        near = cdist(tested.T, points.T, "sqeuclidean") < (1.1 * self.reach) ** 2
        direct = (_QUERY + _PAIR * near.mean(axis=1) * len(band)) * m / len(near)

        low, high = trimmed_boxes(queries)
        hull = low.clip(*self.hull), high.clip(*self.hull)
        # A query left out is a scattered one, which costs the pruned engine most.
        gain = inside(tested, low, high) @ direct - 2 * d * _TRIMS * m * 10 * _QUERY
        gain += _POINT * len(band) * (rows is None)
        n_points = inside(points, low - self.reach, high + self.reach).mean(
            axis=1
        ) * len(band)
        passes = 1 if band.scales is None else 13
        cell, order = np.transpose([(x.cell, x.order) for x in self.designs])[..., None]
        lengths = (hull[1] - hull[0] + 2 * self.reach).clip(0, 1e9) / band.scale_range[
            0
        ]
        cells = (lengths / cell[..., None] + order[..., None]).prod(axis=-1)
        per_cell = _CELL * (
            1 + np.minimum(cells / 10**6, 1.5)
        )  # more once out of cache
        taps = order**d * (passes * n_points + m)
        cost = _SETUP + per_cell * cells * (2 + passes) / 3 + _TAP * taps
        # A near tie goes to the pruned engine, which has threads and needs less memory.
        net = gain - 1.5 * cost
        precise = np.abs(hull).max(axis=(0, 2)) < self.furthest
        net[(cells > MAX_CELLS) | ~precise] = -np.inf
        design, box = np.unravel_index(np.argmax(net), net.shape)
        best = net[design, box]
        worthwhile = best > (-np.inf if self.force else 0)

        # Halves have smaller boxes, which helps if most of the cost is still there.
        least = 10 * _SETUP + 2 * _TAP * order.min() ** d * m * (1 + passes)
        if (
            m > 256
            and best < direct.sum() / 2 > least
            and not (self.force and worthwhile)
        ):
            axis = np.argmax(high[-1] - low[-1])
            left = queries[axis] <= (low[-1, axis] + high[-1, axis]) / 2
            if 0 < left.sum() < m:
                rows = np.arange(m) if rows is None else rows
                for side in left, ~left:
                    yield from self.cover(queries.compress(side, axis=1), rows[side])
                return
        if worthwhile:
            corners = hull[0][box], hull[1][box]
            if not (boxed := inside(queries, *corners)).all():
                rows = np.flatnonzero(boxed) if rows is None else rows[boxed]
                queries = queries.compress(boxed, axis=1)
            yield Patch(
                *corners,
                self.designs[design],
                slice(None) if rows is None else rows,
                queries,
            )

    @cached_property
    def hull(self) -> tuple[Array, Array]:
        """Corners of the box outside which the sum is as good as 0."""
        points = self.band.whitened
        return points.min(axis=0) - self.reach, points.max(axis=0) + self.reach
