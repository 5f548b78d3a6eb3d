"""Pointwise confidence intervals for the true density, from a histogram."""

import numpy as np

from .._numerics.chunks import chunks
from .._numerics.poisson import poisson_interval
from .._typing import Array
from .distribution import Histogram


def histogram_interval(
    histogram: Histogram, X: Array, size: float, level: float
) -> tuple[Array, Array]:
    """Span the intervals for the cell's height and for the slope towards its neighbours."""
    cells, support = histogram.cells, histogram.support
    lower, upper = np.zeros(len(X)), np.zeros(len(X))
    heights = np.exp(histogram.log_heights)
    for rows in chunks(len(X), X.shape[1], 2**18):
        points = X[rows].clip(support.low, support.high)
        height = cells.read(heights, points)
        sloped, log_exposure = height.copy(), np.full(len(points), np.log(size))
        for j, axis in enumerate(cells.axes):
            x = points[:, j].copy()
            k = axis.index(x)
            width = axis.widths(k)
            offset = ((x - axis.left(k)) / width).clip(0, 1) - 0.5
            points[:, j] += np.copysign(0.5001, offset) * width
            sloped += np.abs(offset) * (cells.read(heights, points) - height)
            points[:, j] = x
            log_exposure += np.log(width)
        low, high = sloped.clip(0, height), np.maximum(sloped, height)
        lower[rows], upper[rows] = poisson_interval(low, high, log_exposure, level)
    inside = support.contains(X)
    return lower * inside, upper * inside
