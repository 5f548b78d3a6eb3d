"""The weight at or below each query: for a diagonal bandwidth, or a Gaussian pair."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from .._data.scaling import Bandwidth
from .._data.support import Support
from .._numerics.chunks import chunks
from .._typing import Array
from ..kernels import GAUSSIAN
from . import blocked, grid, line_grid, running, window
from .centers import Centers, Reader


def has_fast_cumulative(centers: Centers) -> bool:
    """Whether the cost is linear, rather than that of every pair."""
    return centers.n_features == 1 or (
        centers.n_features == 2 and centers.kernel == GAUSSIAN
    )


def cumulative(centers: Centers, Q: Array, support: Support) -> Array:
    """Weight at or below each query, once it is folded onto the support."""
    if not support.has_bounds:
        return _unbounded(centers, Q)
    # The mass of the box between the lower corner and each query.
    out, top = np.zeros(len(Q)), Q.clip(support.low, support.high)
    sides = [(False, True) if np.isfinite(low) else (False,) for low in support.low]
    for group in _with_images(centers, support):
        for lowered in itertools.product(*sides):
            corners = np.where(lowered, support.low, top[:1] if all(lowered) else top)
            out += (-1) ** sum(lowered) * _unbounded(group, corners)
    out[(top <= support.low).any(axis=1)] = 0
    out[(top >= support.high).all(axis=1)] = centers.total
    return out


def _with_images(centers: Centers, support: Support) -> list[Centers]:
    """The centers and those of their mirror images that reach into the support."""
    points, rows, signs = centers.points, np.arange(len(centers)), np.ones(len(centers))
    for j in np.flatnonzero(support.bounded).tolist():
        reach, found = centers.extent(40.0)[j], []
        low, high = support.low[j] - reach, support.high[j] + reach
        for sign, source, target in blocked.mirrors(centers, support, j):
            moved = source + sign * (points[:, j] - target)
            kept = np.flatnonzero((low <= moved) & (moved <= high))
            found.append((points.take(kept, axis=0), rows[kept], sign * signs[kept]))
            found[-1][0][:, j] = moved[kept]
        points, rows, signs = map(np.concatenate, zip(*found, strict=True))
    everything = replace(centers[rows], points=points)
    if (correlation := centers.bandwidth.correlation) is None:
        return [everything]
    # A reflection turns the correlation of a pair of features around.
    mirrored = Bandwidth(centers.bandwidth.scale, 2 * np.eye(2) - correlation)
    groups = everything[signs > 0], replace(everything[signs < 0], bandwidth=mirrored)
    return [*filter(len, groups)]


def _unbounded(centers: Centers, Q: Array) -> Array:
    line = centers.n_features == 1
    if not has_fast_cumulative(centers) or len(centers) * len(Q) <= (
        2**14 if line else 2**16
    ):
        return blocked.cumulative(centers, Q)
    if not line:
        return reduce(np.add, (grid.cumulative(band, Q) for band in centers.bands))

    def by_bands(q: Array) -> Array:
        return reduce(np.add, (_on_line(band, q) for band in centers.bands))

    if centers.kernel != GAUSSIAN or not centers.split:
        return by_bands(Q[:, 0])
    plain, wide = centers.split
    read = line_grid.cumulative(plain.bands[0], Q[:, 0], wide)
    return _completed(read, Q[:, 0], centers.total, by_bands)


def _on_line(band: Centers, q: Array) -> Array:
    read = None
    if band.kernel == GAUSSIAN:
        read = line_grid.cumulative(band, q) if len(band) * len(q) > 2**14 else None
    elif window.are_long(band, q):
        read = running.estimate(band, q, 1e-9, integrate=True)
    return _completed(read, q, band.total, partial(window.cumulative, band))


def _completed(
    read: Reader | None, q: Array, total: float, exact: Callable[[Array], Array]
) -> Array:
    """What a fast engine knows well enough, and exact values elsewhere."""
    if read is None:
        return exact(q)
    value, error = map(np.concatenate, zip(*map(read, chunks(len(q))), strict=True))
    if len(redo := np.flatnonzero(error > 1e-9 * total)):
        value[redo] = exact(q[redo])
    return value
