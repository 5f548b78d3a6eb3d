"""The one reading of sample weights: every weight becomes a number of rows."""

import numpy as np

from .._typing import Array


def are_whole(weights: Array) -> bool:
    """Whether the weights count rows. Beyond 2**53 every float is whole by accident."""
    return bool(weights.max() < 2**53 and np.all(weights == np.rint(weights)))


def as_counts(weights: Array) -> Array:
    """Keep whole weights; rescale any others so that they sum to Kish's size."""
    if are_whole(weights):
        return weights
    relative = weights / weights.max()
    return relative * (relative.sum() / (relative @ relative))
