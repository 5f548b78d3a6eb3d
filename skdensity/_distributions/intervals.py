"""Pointwise confidence intervals for the true density, corrected for smoothing bias.

Either estimate is close to a Poisson count, over the rows in some volume.
"""

import numpy as np
from scipy.special import ndtri

from .._numerics.chunks import chunks
from .._typing import Array
from .abramson import Abramson
from .histogram import Histogram
from .kernel_mixture import KernelMixture


def _poisson_interval(
    low: Array, high: Array, log_exposure: Array, level: float
) -> tuple[Array, Array]:
    """From below the density ``low`` to above ``high``, for counts over that exposure.

    The square root of a count has a variance of 1/4.
    """
    one_row = np.exp(-log_exposure.clip(-700, 700))
    half = ndtri((1 + level) / 2) / 2 * np.sqrt(one_row)
    lower, upper = np.sqrt(low) - half, np.sqrt(high + one_row / 2) + half
    return lower.clip(0, np.inf) ** 2, upper**2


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
        lower[rows], upper[rows] = _poisson_interval(low, high, log_exposure, level)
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
    log_wider = mixture.widen(wider).log_pdf(X).clip(-1e300, np.inf)
    density = np.exp(log_density)
    corrected = density * np.exp((log_density - log_wider).clip(None, d))

    # The integral of the square of twice the kernel less the wider one.
    own, cross = kernel.roughness**d, kernel.overlap(scale=wider) ** d
    roughness = 4 * own - 4 * cross + own / wider**d
    scale = np.ones(1) if rule is None else rule.scales(X).clip(*centers.scale_range)
    log_volume = centers.bandwidth.log_volume + d * np.log(scale)
    log_exposure = np.log(size) + log_volume - np.log(roughness)
    for j in np.flatnonzero(support.bounded & ~support.periodic):
        # At a bound a kernel meets its own image, which doubles the variance.
        to_bound = np.minimum(X[:, j] - support.low[j], support.high[j] - X[:, j])
        t = (to_bound / centers.bandwidth.scale[j] / scale).clip(0, 10)
        log_exposure = log_exposure - np.log1p(np.exp(-(t**2)))
    lower, upper = _poisson_interval(corrected, corrected, log_exposure, level)
    return np.minimum(lower, density), np.maximum(upper, density) * support.contains(X)
