"""The distribution function of a large sample of several features."""

import numpy as np
from scipy.ndimage import map_coordinates

from .._typing import Array

#: With few features, the points are counted into this many slices along each.
SLICES = {2: 512, 3: 128}


def count_below(points: Array, X: Array) -> Array:
    """Number of points (d, n) at or below each row of X."""
    below, alive = np.ones((len(X), points.shape[1]), bool), np.arange(len(X))
    for j, x in enumerate(points):
        if (X[alive, j] < x.max()).any():
            below &= x <= X[alive, j, None]
        if j % 8 == 7:  # with many features, most rows are soon above no point
            kept = below.any(axis=1)
            below, alive = below[kept], alive[kept]
    out = np.zeros(len(X))
    out[alive] = [*map(np.count_nonzero, below)]
    return out


def tabulated_cdf(points: Array, X: Array) -> Array:
    """Share of points (d, n) at or below each row, interpolated between their quantiles."""
    n, n_slices = points.shape[1], SLICES[len(points)]
    slices, position = np.empty(points.shape, np.intp), np.empty(X.shape[::-1])
    for j, order in enumerate(points.argsort(axis=1)):
        slices[j, order] = 1 + np.arange(n) * n_slices // n
        x = points[j, order]
        position[j] = np.interp(X[:, j], x, np.linspace(0, n_slices, n))
    table = np.zeros((n_slices + 1,) * len(points))
    np.add.at(table, tuple(slices), 1 / n)
    return cumulate_and_read(table, position)


def cumulate_and_read(masses: Array, position: Array) -> Array:
    """Sum a table along every axis, and interpolate it at positions (d, m)."""
    for axis in range(masses.ndim):
        masses = masses.cumsum(axis)
    return map_coordinates(masses, position, order=1, mode="nearest")
