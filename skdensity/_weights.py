"""The one reading of sample weights: every weight becomes a number of rows."""

import numpy as np

from ._typing import Array


def are_whole(weights: Array) -> bool:
    """Whether the weights count rows. Beyond 2**53 every float is whole by accident."""
    return bool(weights.max() < 2**53 and np.all(weights == np.rint(weights)))


def as_counts(weights: Array) -> Array:
    """Keep whole weights; rescale any others so that they sum to Kish's size."""
    if are_whole(weights):
        return weights
    relative = weights / weights.max()
    return relative * (relative.sum() / (relative @ relative))


def weighted_quantile(values: Array, q: Array | float, counts: Array | None) -> Array:
    """Quantiles of sorted values, as `numpy.quantile` gives them on repeated rows."""
    cumulative = None if counts is None else np.cumsum(counts)
    total = len(values) if cumulative is None else cumulative[-1]
    position = np.asarray(q) * (total - 1)
    ranks = np.floor(position) + np.array([0, 1]).reshape((2,) + (1,) * position.ndim)
    rows = (
        ranks.astype(np.intp)
        if cumulative is None
        else cumulative.searchsorted(ranks + 0.5)
    )
    below, above = values.take(rows, mode="clip")
    return below + (position - ranks[0]) * (above - below)
