"""The weight at or below each query: for a diagonal bandwidth, or a Gaussian pair."""

import itertools
from dataclasses import replace
from functools import reduce

import numpy as np

from .._data.scaling import Bandwidth
from .._data.support import Support
from .._numerics.chunks import chunks
from .._typing import Array
from ..kernels import GAUSSIAN
from . import blocked, grid, line_grid, running, window
from .centers import Centers


def has_fast_cumulative(centers: Centers) -> bool:
    """Whether the cost is linear, rather than that of every pair."""
    return centers.n_features == 1 or (
        centers.n_features == 2 and centers.kernel == GAUSSIAN
    )


def cumulative(centers: Centers, Q: Array, support: Support) -> Array:
    """Weight at or below each query, once it is folded onto the support."""
    if not support.bounded.any():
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
    route = _on_line if line else grid.cumulative
    return reduce(np.add, (route(band, Q) for band in centers.bands))


def _on_line(band: Centers, Q: Array) -> Array:
    q, read = Q[:, 0], None
    if band.kernel == GAUSSIAN:
        read = line_grid.cumulative(band, q)
    elif window.are_long(band, q):
        read = running.estimate(band, q, 1e-9, integrate=True)
    if read is None:
        return window.cumulative(band, q)
    value, error = map(np.concatenate, zip(*map(read, chunks(len(q))), strict=True))
    if len(redo := np.flatnonzero(error > 1e-9 * band.total)):
        value[redo] = window.cumulative(band, q[redo])
    return value
