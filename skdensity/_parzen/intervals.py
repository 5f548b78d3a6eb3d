"""Pointwise confidence intervals for the true density, corrected for smoothing bias.

The estimate is close to a Poisson count, over the rows in some volume.
"""

import numpy as np

from .._numerics.poisson import poisson_interval
from .._typing import Array
from .abramson import Abramson
from .distribution import KernelMixture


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
    lower, upper = poisson_interval(corrected, corrected, log_exposure, level)
    return np.minimum(lower, density), np.maximum(upper, density) * support.contains(X)
