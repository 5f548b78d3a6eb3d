"""Projection pursuit: the directions along which the first layer starts.

References
----------
Friedman, "Exploratory projection pursuit".
"""

import numpy as np
from scipy.special import entr, ndtr

from .._typing import Array
from .rows import weighted_normal

_N_ANGLES = 72


def interesting_directions(U: Array, counts: Array) -> Array:
    """Rows that project the data on uncorrelated, far from normal coordinates.

    Two whitened coordinates are turned to the angle at which their histograms have the
    least entropy. A third row lies between them. ``U`` has one or two columns.
    """
    d, weights = U.shape[1], counts / counts.sum(dtype=float)
    if d == 1:
        return np.ones((1, 1))
    mean, covariance = weighted_normal(U, weights, 1e-4)
    values, vectors = np.linalg.eigh(covariance)
    directions = vectors / np.sqrt(values) @ vectors.T
    angles = np.arange(_N_ANGLES) * np.pi / _N_ANGLES
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    n_bins, quarter = int(np.clip(np.sqrt(counts.sum()), 4, 32)), _N_ANGLES // 2
    candidates = turns @ directions
    entropy = _entropies(candidates @ (U - mean).T, weights, n_bins)
    best = (entropy[:quarter] + entropy[quarter:]).argmin()
    directions = candidates[[best, best + quarter]]
    return np.vstack([directions, directions[0] + directions[1]])


def _entropies(projections: Array, weights: Array, n_bins: int) -> Array:
    """Entropy of each row's histogram, on bins that a standard normal fills equally."""
    bins = np.minimum(ndtr(projections) * n_bins, n_bins - 1).astype(np.intp)
    return np.array([entr(np.bincount(row, weights)).sum() for row in bins])
