"""The distribution function of a large sample of several features."""

import numpy as np
from scipy.ndimage import map_coordinates

from .._typing import Array

#: With few features, the points are counted into this many slices along each.
SLICES = {2: 512, 3: 128}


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
