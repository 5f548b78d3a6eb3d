"""The mass that any law gives to a box."""

from itertools import product

import numpy as np

from .._numerics.chunks import chunks
from .._typing import Array
from .base import CDF_POINTS, Distribution

# Beyond this many sides, counting draws beats summing the cdf over the corners.
_MAX_SIDES = 2
_HUGE = np.finfo(float).max


def cdf_anywhere(law: Distribution, X: Array) -> Array:
    """The cdf at rows that may be infinite. A missing cell sets no limit."""
    if np.isfinite(X).all():
        return law.cdf(X).clip(0, 1)
    X = np.nan_to_num(X, nan=_HUGE)
    out = (X == _HUGE).all(axis=1).astype(float)
    if (inner := (out == 0) & (X > -_HUGE).all(axis=1)).any():
        for free in np.unique(X[inner] == _HUGE, axis=0):
            rows, features = (
                inner & ((X == _HUGE) == free).all(axis=1),
                np.flatnonzero(~free),
            )
            out[rows] = law.on(features).cdf(X[rows][:, features])
    return out.clip(0, 1)


def box_probability(law: Distribution, low: Array, high: Array) -> float:
    """The mass between two corners (d,), both included."""
    features = np.flatnonzero(np.isfinite(low) | np.isfinite(high) | (low == high))
    if not len(features):
        return 1.0
    law, low, high = law.on(features), low[features], high[features]
    low = np.array([just_below(law.on(np.array([j])), x) for j, x in enumerate(low)])
    if len(features) <= _MAX_SIDES:
        lowered = np.array([*product([False, True], repeat=len(low))])
        masses = cdf_anywhere(law, np.where(lowered, low, high))
        return float(np.clip((-1) ** lowered.sum(axis=1) @ masses, 0, 1))
    rng, inside = np.random.default_rng(0), 0
    for batch in chunks(CDF_POINTS, len(features), 2**22):
        X = law.sample(batch.stop - batch.start, rng)
        inside += int(((low < X) & (high >= X)).all(axis=1).sum())
    return float(inside / CDF_POINTS)


def just_below(law: Distribution, x: float) -> float:
    """The nearest point below x that is not taken for an atom at x."""
    return float(points_below(law, np.array([x], float))[0])


def points_below(law: Distribution, x: Array) -> Array:
    """The same for many values."""
    out, rows = x.copy(), np.flatnonzero(np.isfinite(x))
    for gaps in np.array_split(np.geomspace(1e-300, 1e300, 2000), 20):
        if not len(rows):
            break
        points = x[rows, None] - gaps
        below = law.snap(points.ravel()).reshape(points.shape) < x[rows, None]
        out[rows] = points[np.arange(len(rows)), below.argmax(axis=1)]
        rows = rows[~below.any(axis=1)]
    return out
