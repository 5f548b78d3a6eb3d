"""One scale factor by leave-one-out likelihood, for where asymptotic rules fail."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

from .._sums.blocked import log_sum_exp
from .cloud import Cloud

_QUERIES, _CENTERS = 400, 4096


def likelihood_scale(cloud: Cloud) -> tuple[float, float]:
    """The best multiple of the cloud's shape, and its mean log likelihood in data units."""
    sample, d = cloud.sample, cloud.n_features
    Z, counts = cloud.distinct
    stride = -(-len(Z) // _CENTERS)
    Z, counts = Z[::stride], counts[::stride]
    held_out = np.arange(0, len(Z), -(-len(Z) // _QUERIES))
    squares = cdist(Z[held_out], Z, "sqeuclidean")
    # A row's copies leave with it, unless rounding explains them.
    copies = squares < 1e-12
    others = np.where(
        copies,
        (counts - 1).clip(0) * (sample.whole and sample.size > 0.9 * sample.total),
        counts,
    )
    nearest = np.where(copies, np.inf, squares).min(axis=1)
    if not np.isfinite(nearest).any():
        return cloud.reference, 0.0
    # An outlier's likelihood would outweigh all the others'.
    usual = nearest <= 9 * np.quantile(nearest, 0.8)
    squares, others, weights = squares[usual], others[usual], counts[held_out][usual]
    with np.errstate(divide="ignore"):
        log_shares = np.log(others / others.sum(axis=1, keepdims=True))

    def loss(log_h: float) -> float:
        terms = log_sum_exp(log_shares - squares * (0.5 * np.exp(-2 * log_h)))
        return d * log_h - float(np.average(terms, weights=weights))

    typical = 0.5 * np.log(np.average(nearest[usual], weights=weights) / d)
    found = minimize_scalar(
        loss, bounds=(typical - 1.5, typical + 1.5), options={"xatol": 0.01}
    )
    return np.exp(found.x) * stride ** (
        -1 / (d + 4)
    ), -found.fun - cloud.shape.log_volume
