"""Adaptive integration and tabulation in one dimension, on all intervals at once."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import PPoly

from .._typing import Array

# Lobatto's rule sees a jump anywhere in an interval, which Gauss's does not. Its end
# nodes are moved just inside, so that a jump or a pole at a knot is not sampled.
_NODES = (
    1 + np.array([-1 + 1e-10, -((3 / 7) ** 0.5), 0, (3 / 7) ** 0.5, 1 - 1e-10])
) / 2
_WEIGHTS = np.array([9, 49, 64, 49, 9]) / 180
_MAX_DEPTH = 60
_MAX_OPEN = 2**16
_TABLE_SIZE = 8000

Function = Callable[[Array], Array]


def lobatto(function: Function, low: Array, high: Array) -> Array:
    """Integrate over each interval by a rule of five points."""
    low, high = low[:, None], high[:, None]
    x = low + (high - low) * _NODES
    x = x.clip(np.nextafter(low, high), np.nextafter(high, low))
    values = np.where(low < high, function(x.ravel()).reshape(x.shape), 0)
    return (values * _WEIGHTS * (high - low)).sum(axis=1)


def tabulate_cdf(cdf: Function, pdf: Function, knots: Array) -> PPoly:
    """Cubic pieces that match a cdf, and are NaN wherever they do not.

    A piece is kept if, at two points inside, it is within 1e-9 and within a millionth
    of the mass of the nearer tail.
    """
    ranks = np.linspace(0, len(knots) - 1, _TABLE_SIZE)
    x = np.unique(np.interp(ranks, np.arange(len(knots)), knots))
    y, width = cdf(x), np.diff(x)
    inner = x[:-1] + width * np.array([[0.3], [0.7]])
    exact = cdf(inner.ravel()).reshape(inner.shape)
    with np.errstate(all="ignore"):  # scipy's own Hermite spline refuses a pole
        slope, chord = pdf(x), np.diff(y) / width
        bend = (slope[:-1] + slope[1:] - 2 * chord) / width
        pieces = [bend / width, (chord - slope[:-1]) / width - bend, slope[:-1], y[:-1]]
        table = PPoly(np.array(pieces), x, extrapolate=False)
        tolerance = np.minimum(1e-9, 1e-6 * np.minimum(exact, 1 - exact))
        table.c[:, ~(np.abs(table(inner) - exact) <= tolerance).all(axis=0)] = np.nan
    return table


def integrate(
    function: Function, knots: Array, tolerance: float = 1e-8, floor: float = 1e-20
) -> tuple[Array, Array]:
    """Halve the intervals between sorted knots until their integrals settle.

    An integral has settled when halving moves it by less than ``tolerance`` of the
    total, or by less than ``floor``. Returns the finer knots and the integral between
    each and the next.
    """
    low, high = knots[:-1], knots[1:]
    coarse = lobatto(function, low, high)
    starts, parts, settled = [], [], 0.0
    for depth in range(_MAX_DEPTH + 1):
        middle = low / 2 + high / 2
        low, high = np.r_[low, middle], np.r_[middle, high]
        fine = lobatto(function, low, high)
        limit = max(tolerance * (settled + np.abs(fine).sum()), floor)
        with np.errstate(invalid="ignore"):  # an infinite integral has settled
            moved = np.abs(fine.reshape(2, -1).sum(axis=0) - coarse) > limit
        open_ = np.tile(moved & (depth < _MAX_DEPTH) & (moved.sum() < _MAX_OPEN), 2)
        starts.append(low[~open_])
        parts.append(fine[~open_])
        settled += np.abs(parts[-1]).sum()
        if not open_.any():
            break
        low, high, coarse = low[open_], high[open_], fine[open_]
    points, which = np.unique(np.concatenate(starts), return_inverse=True)
    return np.r_[points, knots[-1]], np.bincount(which, np.concatenate(parts))
