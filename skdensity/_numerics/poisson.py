"""Confidence intervals for a density that is a Poisson count over some volume."""

import numpy as np
from scipy.special import ndtri

from .._typing import Array


def poisson_interval(
    low: Array, high: Array, log_exposure: Array, level: float
) -> tuple[Array, Array]:
    """From below the density ``low`` to above ``high``, for counts over that exposure.

    The square root of a count has a variance of 1/4.
    """
    one_row = np.exp(-log_exposure.clip(-700, 700))
    half = ndtri((1 + level) / 2) / 2 * np.sqrt(one_row)
    lower, upper = np.sqrt(low) - half, np.sqrt(high + one_row / 2) + half
    return lower.clip(0, np.inf) ** 2, upper**2
