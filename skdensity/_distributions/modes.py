"""The local maxima of any density."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import iqr

from .._typing import Array
from .base import Distribution

# A draw starts a climb if it is the highest of so many neighbours.
_N_DRAWS, _NEIGHBOURS, _MAX_STARTS = 2**13, 24, 64
# In interquartile ranges: the first and the last step, and the least distance of two modes.
_FIRST_STEP, _LAST_STEP, _APART = 0.05, 1e-6, 0.02


def find_modes(law: Distribution, movable: Array, ordered: Array) -> Array:
    """Modes (k, d), the highest first.

    Only the ``movable`` features are continuous. A feature that is not ``ordered`` has no
    neighbours but itself and, when it is alone, one mode.
    """
    if law.n_features == 1:
        X, steps = _peaks_on_a_line(law, bool(movable[0]), bool(ordered[0]))
        unit = steps.min(keepdims=True)
    else:
        X = law.sample(_N_DRAWS, np.random.default_rng(0))
        unit = np.where(
            iqr(X, axis=0) > 0, iqr(X, axis=0), np.ptp(X, axis=0).clip(1e-300)
        )
        X = _peaks_among(law, np.unique(X, axis=0), np.where(ordered, unit, 1e-9))
        steps = np.full(len(X), _FIRST_STEP)
        steps = steps[:, None] * unit
    X = _climb(law, X, steps.reshape(len(X), -1), np.flatnonzero(movable))
    X = X[np.argsort(-law.log_pdf(X), kind="stable")]
    close = np.abs(X[:, None] - X) <= _APART * np.where(ordered, unit, 0)
    return X[~np.tril(close.all(axis=2), -1).any(axis=1)]


def _peaks_on_a_line(
    law: Distribution, movable: bool, ordered: bool
) -> tuple[Array, Array]:
    """The middles of the runs that are higher than both sides, and the grid's step there."""
    x = law.levels()
    if movable or not len(x):
        knots = law.knots()
        inner = knots[:-1, None] + np.diff(knots)[:, None] * np.array([0.25, 0.75])
        x = np.union1d(x, inner)
    heights = law.log_pdf(x[:, None]).clip(-1e300)
    starts = np.flatnonzero(np.abs(np.diff(heights, prepend=np.inf)) > 1e-10)
    stops = np.append(starts[1:], len(x)) - 1
    rises = np.diff(heights[starts], prepend=-np.inf, append=-np.inf) > 0
    peaks = (
        np.flatnonzero(rises[:-1] & ~rises[1:])
        if ordered
        else [heights[starts].argmax()]
    )
    starts, stops = starts[peaks], stops[peaks]
    middles = x[starts] / 2 + x[stops] / 2 if movable else x[(starts + stops) // 2]
    return middles[:, None], np.gradient(x)[starts] if len(x) > 1 else np.ones(1)


def _peaks_among(law: Distribution, X: Array, unit: Array) -> Array:
    heights, Z = law.log_pdf(X), (X - X[0]) / unit
    distances, near = KDTree(Z).query(Z, [*range(1, min(_NEIGHBOURS, len(X)) + 1)])
    ranks = np.argsort(np.argsort(heights))  # a plateau keeps one peak
    rivals = np.where(distances < 1e6, ranks[near], 0)
    peaks = np.flatnonzero(ranks >= rivals.max(axis=1))
    return X[peaks[np.argsort(-heights[peaks])[:_MAX_STARTS]]]


def _climb(law: Distribution, X: Array, steps: Array, features: Array) -> Array:
    """Compass search from every row at once."""
    X, d = X.copy(), X.shape[1]
    moves = np.r_[np.zeros((1, d)), np.eye(d)[features], -np.eye(d)[features]]
    size, rows = np.ones(len(X)), np.arange(len(X))
    for _ in range(200 * len(features)):
        trials = X[rows, None] + (size[:, None] * steps)[rows, None] * moves
        heights = law.log_pdf(trials.reshape(-1, d)).reshape(len(rows), -1)
        heights[:, 0] += 1e-12
        best = heights.argmax(axis=1)
        X[rows] = trials[np.arange(len(rows)), best]
        size[rows] *= np.where(best == 0, 0.4, 1.3)
        if not len(rows := rows[size[rows] > _LAST_STEP / _FIRST_STEP]):
            break
    return X
