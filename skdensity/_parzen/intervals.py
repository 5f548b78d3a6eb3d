"""Pointwise confidence intervals for the true density, corrected for smoothing bias.

The estimate is close to a Poisson count, over the rows in some volume.
"""

from dataclasses import replace

import numpy as np

from .._numerics.poisson import poisson_interval
from .._typing import Array
from .distribution import KernelMixture


def kernel_interval(
    mixture: KernelMixture, X: Array, size: float, level: float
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
    scale = _local_scales(mixture, X, log_density)
    log_volume = centers.bandwidth.log_volume + d * np.log(scale)
    log_exposure = np.log(size) + log_volume - np.log(roughness)
    for j in np.flatnonzero(support.bounded & ~support.periodic):
        # At a bound a kernel meets its own image, which doubles the variance.
        to_bound = np.minimum(X[:, j] - support.low[j], support.high[j] - X[:, j])
        t = (to_bound / centers.bandwidth.scale[j] / scale).clip(0, 10)
        log_exposure = log_exposure - np.log1p(np.exp(-(t**2)))
    lower, upper = poisson_interval(corrected, corrected, log_exposure, level)
    return np.minimum(lower, density), np.maximum(upper, density) * support.contains(X)


def _local_scales(mixture: KernelMixture, X: Array, log_density: Array) -> Array:
    """The scale of the kernels that make the density at each point.

    The variance is a sum of terms over ``scale**d``, so that is what is averaged.
    """
    centers = mixture.centers
    if centers.scales is None:
        return np.ones(1)
    weights = np.maximum(
        centers.row_weights * centers.scales**-centers.n_features, 1e-300
    )
    tilted = replace(mixture, centers=replace(centers, weights=weights, column=None))
    log_tilted = tilted.log_pdf(X) + np.log(weights.sum() / centers.total)
    log_ratio = log_density.clip(-1e300) - log_tilted.clip(-1e300)
    return np.exp((log_ratio / centers.n_features).clip(*np.log(centers.scale_range)))
