"""One scale factor by leave-one-out likelihood, for where asymptotic rules fail."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

from .._numerics.logs import log_sum_exp
from .._typing import Array

_QUERIES, _CENTERS = 400, 4096


def likelihood_scale(
    Z: Array, counts: Array, copies_count: bool
) -> tuple[float, float]:
    """The best Gaussian bandwidth for two or more distinct rows, and its log likelihood.

    A row's copies leave with it, unless they count as observations of their own.
    """
    d, stride = Z.shape[1], -(-len(Z) // _CENTERS)
    Z, counts = Z[::stride], counts[::stride]
    held_out = slice(None, None, -(-len(Z) // _QUERIES))
    squares, weights = cdist(Z[held_out], Z, "sqeuclidean"), counts[held_out]
    copies = squares < 1e-12
    others = np.where(copies, (counts - 1).clip(0) * copies_count, counts)
    nearest = np.where(copies, 1e12, squares).min(axis=1)
    # An outlier's likelihood would outweigh all the others'.
    usual = nearest <= 9 * np.quantile(nearest, 0.8)
    squares, others, weights = squares[usual], others[usual], weights[usual]
    with np.errstate(divide="ignore"):
        log_shares = np.log(others / others.sum(axis=1, keepdims=True))

    def loss(log_h: float) -> float:
        terms = log_sum_exp(log_shares - squares * (0.5 * np.exp(-2 * log_h)))
        return d * log_h - float(np.average(terms, weights=weights))

    typical = 0.5 * np.log(np.average(nearest[usual], weights=weights) / d)
    limits = typical - 1.5, typical + 1.5
    found = minimize_scalar(loss, bounds=limits, options={"xatol": 0.01})
    return np.exp(found.x) * stride ** (-1 / (d + 4)), -found.fun
