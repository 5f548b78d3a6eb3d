"""Cutting rows into a few strata by their levels, as a regression tree does."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, ndtri

from .._typing import Array

# Conventions that bound the cost and the noise: at most this many strata, each with this
# many rows for each of its continuous features.
MAX_STRATA, ROWS_PER_FEATURE = 8, 10
# Parting the rows on an atom from the others spares a fit its made-up values. This much
# of the entropy of that cut counts as gain, so that it comes after any real dependence.
_ATOM_CREDIT = 0.05


@dataclass(frozen=True, eq=False)
class Leaf:
    """Some rows, and their best cut.

    Attributes
    ----------
    gain : float
        The log likelihood that the best allowed cut adds; -inf if there is none.
    left : ndarray of bool
        One side of that cut.
    unexplained : float
        What the best cut of any size would add, beyond chance.
    """

    rows: Array
    gain: float
    left: Array
    unexplained: float


def partition(states: Array, U: Array, weights: Array) -> list[Leaf]:
    """Leaves whose coordinates U (NaN where absent) differ as much as they can."""
    seen = ~np.isnan(U)
    scores = np.transpose([_normal_scores(u, weights) for u in U.T])
    moments = weights[:, None, None] * np.stack([seen, scores, scores**2], axis=1)
    leaves = [_best_cut(np.arange(len(U)), states, moments, weights)]
    while (
        len(leaves) < MAX_STRATA
        and (best := max(leaves, key=lambda leaf: leaf.gain)).left.any()
    ):
        leaves.remove(best)
        leaves += [
            _best_cut(best.rows[side], states, moments, weights)
            for side in (best.left, ~best.left)
        ]
    return leaves


def _normal_scores(u: Array, weights: Array) -> Array:
    seen, out = ~np.isnan(u), np.zeros(len(u))
    which = np.unique(u[seen], return_inverse=True)[1]
    mass = np.bincount(which, weights[seen])
    out[seen] = ndtri((mass.cumsum() - mass / 2) / mass.sum())[which]
    return out


def _log_likelihood(sums: Array, size: Array) -> Array:
    """Of independent normal laws, from sums (..., 3, d) of 1, z and z² over ``size`` rows."""
    count, first, second = np.moveaxis(sums, -2, 0)
    variance = (second - first**2 / count.clip(1e-9) + 1) / (count + 1)
    present = (count / size[..., None].clip(1e-9)).clip(0, 1)
    entropy = size[..., None] * (entr(present) + entr(1 - present))
    return -(count * np.log(variance) / 2 + _ATOM_CREDIT * entropy).sum(axis=-1)


def _best_cut(rows: Array, states: Array, moments: Array, weights: Array) -> Leaf:
    """Order each column's levels by their means in one coordinate, and try every cut."""
    total, size, d = moments[rows].sum(axis=0), weights[rows].sum(), moments.shape[2]
    gain, left, unexplained = -np.inf, np.zeros(len(rows), bool), 0.0
    for column in states[rows].T:
        levels, which = np.unique(column, return_inverse=True)
        if len(levels) < 2:
            continue
        sums, sizes = np.zeros((len(levels), 3, d)), np.bincount(which, weights[rows])
        np.add.at(sums, which, moments[rows])
        means = (sums[:, 1] + total[1] / total[0].clip(1e-9)) / (sums[:, 0] + 1)
        telling = np.argmax(sizes @ (means - sizes @ means / size) ** 2)
        order = np.argsort(means[:, telling])
        head, n_head = sums[order].cumsum(axis=0)[:-1], sizes[order].cumsum()[:-1]
        sides = (head, n_head), (total - head, size - n_head)
        gains = sum(_log_likelihood(*side) for side in sides) - _log_likelihood(
            total, size
        )
        unexplained = max(unexplained, gains.max() - d * np.log(size) - len(levels))
        for part, n in sides:
            gains[n < ROWS_PER_FEATURE * (part[:, 0] > 1e-6).sum(axis=1)] = -np.inf
        if gains.max() > gain:
            gain, left = gains.max(), np.isin(which, order[: gains.argmax() + 1])
    return Leaf(rows, gain, left, unexplained)
