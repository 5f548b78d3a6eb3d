"""Sums of numbers that are held as their logarithms."""

import numpy as np

from .._typing import Array

# Below this exponent, exp takes a path that is fifty times slower.
UNDERFLOW = -700.0


def log_sum_exp(terms: Array, axis: int = -1) -> Array:
    """Like `scipy.special.logsumexp`, several times faster; overwrites ``terms``."""
    top = terms.max(axis, keepdims=True)
    terms -= np.where(top > -np.inf, top, 0)
    terms.clip(UNDERFLOW, 0, out=terms)
    return np.log(np.exp(terms, out=terms).sum(axis)) + top.squeeze(axis)
