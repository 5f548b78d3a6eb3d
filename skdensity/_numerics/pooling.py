"""The stacking weights of a pool of densities."""

import numpy as np

from .._typing import Array


def pool_weights(log_densities: Array, counts: Array, prior: Array) -> Array:
    """Weights that maximise the likelihood of held-out rows under the pooled density.

    ``log_densities`` has shape (n_members, n_rows). Each member also gets its ``prior``
    number of rows, which keeps its weight positive and the optimum unique.
    """
    top = log_densities.max(axis=0)
    usable = np.isfinite(top)
    densities, counts = np.exp(log_densities[:, usable] - top[usable]), counts[usable]
    weights = np.full(len(densities), 1 / len(densities))
    # Newton's method on the cone, where the maximum sums to 1 by itself.
    total = counts.sum() + prior.sum()
    for _ in range(200):
        ratios = densities / (weights @ densities)
        gradient = ratios @ counts + prior / weights - total
        hessian = (ratios * counts) @ ratios.T + np.diag(prior / weights**2)
        step = np.linalg.solve(hessian, gradient)
        weights = weights + step / max(1, 2 * np.max(-step / weights))
        if step @ gradient < 1e-14:
            break
    return weights / weights.sum()
