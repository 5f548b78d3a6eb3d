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
# A leap is at most so many first steps long, lest it cross a valley. These parts of it are tried.
_REACH, _STRIDES = 4.0, np.array([[1], [0.4], [0.1]])
# Nats at which the compass cuts a drop off, and its turns for each feature.
_CLIFF, _MAX_TURNS = 10.0, 200
# The compass widens while it climbs so many nats a first step. Tuned on real tables: less
# has it creep along ridges.
_LEAST_SLOPE = 0.01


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
        unit = iqr(X, axis=0)
        unit = np.where(unit > 0, unit, np.ptp(X, axis=0).clip(1e-300))
        X = _peaks_among(law, np.unique(X, axis=0), np.where(ordered, unit, 1e-9))
        steps = np.tile(_FIRST_STEP * unit, (len(X), 1))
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
    """Climb from every row at once, by compass search with quasi-Newton leaps.

    The compass gives the gradient for the leaps, and takes over at corners and cliffs.
    """
    X, (m, d), k = X.copy(), X.shape, len(features)
    axes, rows, size = np.eye(d)[features], np.arange(m), np.ones(m)
    compass = np.r_[np.zeros((1, k)), np.eye(k), -np.eye(k)]
    inverse, (moved, before) = np.tile(np.eye(k), (m, 1, 1)), np.zeros((2, m, k))

    def heights_at(moves: Array) -> Array:
        trials = X[rows, None] + steps[rows, None] * (moves @ axes)
        return law.log_pdf(trials.reshape(-1, d)).reshape(len(rows), -1)

    for turn in range(_MAX_TURNS * k):
        moves = size[rows, None, None] * compass
        heights = heights_at(moves)
        sides = (heights[:, 1:] - heights[:, :1].clip(-1e300)).clip(-_CLIFF, _CLIFF)
        slopes = (sides[:, :k] - sides[:, k:]) / (2 * size[rows, None])
        if turn:
            inverse[rows] = _bfgs(inverse[rows], moved[rows], before[rows] - slopes)
        else:
            inverse /= -(sides[:, :k] + sides[:, k:]).clip(max=-1e-3)[:, None]
        leaps = np.vecdot(inverse[rows], slopes[:, None])
        leaps *= _REACH / np.abs(leaps).max(axis=1, keepdims=True).clip(_REACH)
        rising = np.maximum(sides[:, :k], sides[:, k:]) > 1e-12
        diagonal = size[rows, None] * np.sign(slopes) * rising
        leaps = np.hstack([_STRIDES * leaps[:, None], _STRIDES[:2] * diagonal[:, None]])
        moves, heights = np.hstack([moves, leaps]), np.c_[heights, heights_at(leaps)]
        heights[:, 0] += 1e-12
        best = moves[np.arange(len(rows)), heights.argmax(axis=1)]
        X[rows] += steps[rows] * (best @ axes)
        moved[rows], before[rows] = best, slopes
        climbing = sides.max(axis=1) > _LEAST_SLOPE * size[rows]
        size[rows] *= np.where(climbing, 1.3, 0.4)
        if not len(rows := rows[size[rows] > _LAST_STEP / _FIRST_STEP]):
            break
    return X


def _bfgs(inverse: Array, moved: Array, fall: Array) -> Array:
    """Update inverse curvatures (m, k, k) by the fall of the gradient over a move."""
    bend = np.vecdot(moved, fall)[:, None, None]
    scale = np.linalg.norm(moved, axis=1) * np.linalg.norm(fall, axis=1)
    rate = 1 / np.where(bend > 1e-3 * scale[:, None, None], bend, np.inf)
    left = np.eye(moved.shape[1]) - rate * moved[:, :, None] * fall[:, None]
    return left @ inverse @ left.mT + rate * moved[:, :, None] * moved[:, None]
