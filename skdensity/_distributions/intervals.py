"""Pointwise confidence intervals for the true density, corrected for smoothing bias.

Either estimate is close to a Poisson count, over the rows in some volume.
"""

import numpy as np
from scipy.special import ndtri

from .._cells.counting import cell_numbers
from .._numerics.chunks import chunks
from .._typing import Array
from .abramson import Abramson
from .histogram import Histogram
from .kernel_mixture import KernelMixture


def _poisson_interval(count: Array, level: float) -> tuple[Array, Array]:
    """Interval for a Poisson mean: the square root of a count has a variance of 1/4."""
    half = ndtri((1 + level) / 2) / 2
    return (np.sqrt(count) - half).clip(0, np.inf) ** 2, (
        np.sqrt(count + 0.5) + half
    ) ** 2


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
        sloped, exposure = height.copy(), np.full(len(points), size)
        for j, (axis, k) in enumerate(
            zip(cells.axes, cell_numbers(cells.axes, points).T, strict=True)
        ):
            width, x = axis.widths(k), points[:, j].copy()
            offset = ((x - axis.left(k)) / width).clip(0, 1) - 0.5
            points[:, j] += np.copysign(0.5001, offset) * width
            sloped += np.abs(offset) * (cells.read(heights, points) - height)
            points[:, j] = x
            exposure *= width
        sloped.clip(0, np.inf, out=sloped)
        lower[rows] = (
            _poisson_interval(np.minimum(height, sloped) * exposure, level)[0]
            / exposure
        )
        upper[rows] = (
            _poisson_interval(np.maximum(height, sloped) * exposure, level)[1]
            / exposure
        )
    inside = support.contains(X)
    return lower * inside, upper * inside


def kernel_interval(
    mixture: KernelMixture, X: Array, size: float, level: float, rule: Abramson | None
) -> tuple[Array, Array]:
    """An interval around ``f_h**2 / f_{sqrt(2) h}``, whose leading bias cancels.

    Its width counts the variance of that correction, as Calonico, Cattaneo and Farrell
    advise in "On the effect of bias estimation on coverage accuracy in nonparametric
    inference". It is widened where need be to hold the estimate itself.
    """
    centers, support, d = mixture.centers, mixture.support, mixture.n_features
    kernel, wider = centers.kernel, np.sqrt(2)
    log_density = mixture.log_pdf(X)
    density = np.exp(log_density)
    corrected = np.exp(
        2 * log_density.clip(-1e300, np.inf)
        - mixture.widen(wider).log_pdf(X).clip(-1e300, np.inf)
    )
    corrected = np.minimum(corrected, 2 * wider**d * density)

    scale = 1.0 if rule is None else rule.scales(X).clip(*centers.scale_range)
    roughness = (
        4 * kernel.roughness**d
        - 4 * kernel.overlap(scale=wider) ** d
        + (kernel.roughness / wider) ** d
    )
    exposure = size * np.exp(
        centers.bandwidth.log_volume + d * np.log(scale) - np.log(roughness)
    )
    for j in np.flatnonzero(support.bounded & ~support.periodic):
        # At a bound a kernel meets its own image, which doubles the variance.
        to_bound = np.minimum(X[:, j] - support.low[j], support.high[j] - X[:, j])
        exposure = exposure / (
            1
            + np.exp(
                -((to_bound / centers.bandwidth.scale[j] / scale).clip(0, 10) ** 2)
            )
        )
    lower, upper = _poisson_interval(corrected * exposure, level)
    return np.minimum(lower / exposure, density), np.maximum(
        upper / exposure, density
    ) * support.contains(X)
