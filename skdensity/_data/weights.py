"""The one reading of sample weights: every weight becomes a number of rows."""

import numpy as np

from .._typing import Array

#: A weight this near a whole number, relatively, is one: single precision keeps within it.
_NOISE = 3e-7


def are_whole(weights: Array) -> bool:
    """Whether the weights count rows. Beyond 2**53 every float is whole by accident."""
    tolerance = np.minimum(_NOISE * weights, 1e-3 + 1e-13 * weights)
    return bool(
        weights.max() < 2**53
        and np.all(np.abs(weights - np.rint(weights)) <= tolerance)
    )


def as_counts(weights: Array) -> Array:
    """Keep whole weights; rescale any others so that they sum to Kish's size."""
    if are_whole(weights):
        return np.rint(weights)
    relative = weights / weights.max()
    return relative * (relative.sum() / (relative @ relative))
