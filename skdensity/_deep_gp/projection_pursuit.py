"""Projection pursuit: the directions along which the first layer starts."""

import numpy as np
from scipy.special import entr, ndtr

from .._typing import Array
from .importance_sampling import fit_normal

_N_ANGLES = 72


def interesting_directions(U: Array, counts: Array) -> Array:
    """Rows that project the data on uncorrelated, far from normal coordinates.

    Each pair of whitened coordinates is turned, in sweeps, to the angle at which their
    histograms have the least entropy. One more row lies between the first two.
    """
    d, shares = U.shape[1], counts / counts.sum(dtype=float)
    if d == 1:
        return np.ones((1, 1))
    mean, covariance = fit_normal(U, shares, 1e-4)
    values, vectors = np.linalg.eigh(covariance)
    directions = vectors / np.sqrt(values) @ vectors.T
    angles = np.arange(_N_ANGLES) * np.pi / _N_ANGLES
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    n_bins, quarter = int(np.clip(np.sqrt(counts.sum()), 4, 32)), _N_ANGLES // 2
    for _ in range(1 if d == 2 else 3 if d <= 12 else 0):
        for pair in np.transpose(np.triu_indices(d, 1)):
            candidates = turns @ directions[pair]
            entropy = _entropies(candidates @ (U - mean).T, shares, n_bins)
            best = (entropy[:quarter] + entropy[quarter:]).argmin()
            directions[pair] = candidates[[best, best + quarter]]
    return np.vstack([directions, directions[0] + directions[1]])


def _entropies(projections: Array, shares: Array, n_bins: int) -> Array:
    """Entropy of each row's histogram, on bins that a standard normal fills equally."""
    bins = np.minimum(ndtr(projections) * n_bins, n_bins - 1).astype(np.intp)
    return np.array([entr(np.bincount(row, shares)).sum() for row in bins])
