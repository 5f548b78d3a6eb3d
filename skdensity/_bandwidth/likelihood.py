"""A scale and a shape by leave-one-out likelihood, for where asymptotic rules fail.

The likelihood is that of the default estimate, whose kernels widen on sparse rows.

References
----------
Tyler, "A distribution-free M-estimator of multivariate scatter", for weighing directions.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist, pdist, squareform

from .._data import neighbors
from .._numerics.logs import log_sum_exp
from .._typing import Array

#: Rows are thinned until they make no more pairs than this with all the others.
_PAIRS = 2**20


def _probes(Z: Array) -> slice:
    return slice(None, None, -(-(len(Z) ** 2) // _PAIRS))


def likelihood_scale(
    Z: Array, counts: Array, log_floor: Array, n_fitted: float
) -> tuple[float, float]:
    """The best Gaussian bandwidth for two or more distinct rows (n, d), and its log likelihood.

    No row scores under its ``log_floor``, or an outlier would outweigh all the others. If
    the rows were sphered by the covariance of ``n_fitted`` rows, each is left out of it too.
    """
    (n, d), held = Z.shape, _probes(Z)
    distances, k = squareform(pdist(Z)), neighbors.n_neighbors(n, d)
    nearest = neighbors.smallest(distances, min(k + 1, n - 1))
    spacing, distances = nearest[:, :k].mean(axis=1), distances[held]
    typical = np.quantile(spacing, neighbors.DENSE_SHARE)
    # Without the held-out row, a kernel that had it for a neighbour is wider.
    scales = np.maximum(
        (spacing + (nearest[:, -1] - distances).clip(0) / k) / typical, 1
    )
    squares, log_volumes = distances**2, np.zeros(len(distances))
    if np.isfinite(n_fitted):  # by the formula of Sherman and Morrison
        Z = Z - np.median(Z, axis=0)
        W = Z[held] @ np.linalg.pinv(Z.T @ Z * (n_fitted / n), hermitian=True)
        leverage = (W * Z[held]).sum(axis=1).clip(0, 0.9)
        norms = np.square(Z[held]).sum(axis=1, keepdims=True) + 1e-300
        squares += (
            (norms - Z[held] @ Z.T) ** 2 / norms * (leverage / (1 - leverage))[:, None]
        )
        log_volumes = 0.5 * np.log1p(-leverage)
    heights = np.log(counts) - d * np.log(scales)
    heights[np.arange(len(heights)), np.arange(n)[held]] = -np.inf
    squares /= 2 * scales**2
    offsets = (
        log_volumes
        + np.log(counts.sum() - counts[held] + 1e-300)
        + d / 2 * np.log(2 * np.pi)
    )

    def loss(log_h: float) -> float:
        scores = (
            log_sum_exp(heights - squares * np.exp(-2 * log_h)) - d * log_h - offsets
        )
        return -float(
            np.average(np.logaddexp(scores, log_floor[held]), weights=counts[held])
        )

    start = np.log(typical / np.sqrt(d))
    found = minimize_scalar(
        loss, bounds=(start - 1.5, start + 1), options={"xatol": 0.02}
    )
    return np.exp(found.x), -found.fun


def local_scatter(Z: Array) -> Array:
    """The shape (d, d) of the differences between distinct rows and their neighbours.

    Curved and clustered data are thinner up close than their covariance says.
    """
    probes, k = Z[_probes(Z)], neighbors.n_neighbors(*Z.shape)
    order = cdist(probes, Z, "sqeuclidean").argpartition(k, axis=1)[:, : k + 1]
    differences = (Z[order] - probes[:, None]).reshape(-1, Z.shape[1])
    differences /= np.linalg.norm(differences, axis=1, keepdims=True).clip(1e-300)
    scatter = differences.T @ differences
    return scatter / np.trace(scatter) * len(scatter)
