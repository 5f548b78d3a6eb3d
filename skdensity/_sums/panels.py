"""Polynomials that stand for a Gaussian sum on panels one bandwidth wide.

Positions run from -1/2 to 1/2 across a panel, or across one of its cells. A polynomial
is its coefficients, lowest power first, and its order is their number.

References
----------
Greengard and Strain, "The fast Gauss transform".
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from math import ceil, factorial, pi, sqrt

import numpy as np
from numpy.polynomial import chebyshev, hermite_e

from .._typing import Array

#: In bandwidths; a kernel is 3e-18 of its peak there.
REACH = 9
#: Errors are bounded by a multiple of the same sum under a kernel this much wider.
_ENVELOPE = 1.3
_MAX_CELLS = 2**20
# What a cell costs, in visits of a point.
_CELL = 8


@cache
def _error(order: int) -> float:
    """The error of interpolating a kernel across a panel, relative to the envelope."""
    u = np.linspace(0, 12, 241)
    derivative = np.abs(hermite_e.hermeval(u, np.eye(order + 1)[order]))
    worst = np.max(derivative * np.exp(u**2 / 2 * (_ENVELOPE**-2 - 1)))
    return 2 * worst / (4**order * factorial(order))


def order_for(tolerance: float) -> int:
    """The order that a panel needs."""
    return next((p for p in (6, 8, 10, 12, 14) if _error(p) < tolerance / 4), 16)


@cache
def nodes(order: int) -> Array:
    """Where polynomials interpolate."""
    return chebyshev.chebpts1(order) / 2


def interpolate(values: Array) -> Array:
    """The polynomials (..., order) that take some values at the `nodes`."""
    series, powers = _interpolation(values.shape[-1])
    # Two steps, since their product would amplify rounding.
    return values @ series @ powers


@cache
def _interpolation(order: int) -> tuple[Array, Array]:
    """From values to a Chebyshev series, and from that to powers."""
    series = np.linalg.inv(chebyshev.chebvander(2 * nodes(order), order - 1)).T
    powers = np.zeros((order, order))
    for k, unit in enumerate(np.eye(order)):
        powers[k, : k + 1] = chebyshev.cheb2poly(unit)
    return series, powers * 2.0 ** np.arange(order)


@lru_cache(64)
def transfer(order: int, scale: float, reach: int) -> Array:
    """What the moments of the panels from ``-reach`` to ``reach`` add to the middle one.

    The shape is (panels * order, order), for kernels ``scale`` panels wide.
    """
    t = nodes(order)
    u = (np.arange(-reach, reach + 1)[:, None, None] + t - t[:, None]) / scale
    kernel = np.exp(-0.5 * u**2) / (scale * sqrt(2 * pi))
    return interpolate(interpolate(kernel).swapaxes(1, 2)).reshape(-1, order)


@lru_cache(64)
def envelope(scale: float, reach: int) -> Array:
    """The most that the wider kernel of a point in each of those panels can add."""
    gaps = np.maximum(np.abs(np.arange(-reach, reach + 1)) - 1, 0)
    return np.exp(-0.5 * (gaps / (_ENVELOPE * scale)) ** 2) / sqrt(2 * pi)


@dataclass(frozen=True, eq=False)
class Cells:
    """An odd number of cells to a panel, on which a lower order does.

    Attributes
    ----------
    count, order : int
    restriction : ndarray of shape (order, panel's order, count)
        Each power of a panel's position, as a polynomial on each cell.
    residuals : ndarray of shape (panel's order,)
        How far those can be from the power.
    error : float
        The error of a kernel that goes through them, relative to the envelope.
    """

    count: int
    order: int
    restriction: Array
    residuals: Array
    error: float


@lru_cache(64)
def _cells(count: int, order: int, full: int) -> Cells:
    middles = np.arange(count)[:, None] - count // 2

    def powers(t: Array) -> Array:
        return ((middles + t) / count) ** np.arange(full)[:, None, None]

    restriction = np.eye(full)[:, None]
    if order < full:
        restriction = interpolate(powers(nodes(order)))
    t = np.linspace(-0.5, 0.5, 33)
    residuals = np.abs(restriction @ t ** np.arange(order)[:, None] - powers(t))
    error = 3 * _error(full) + (order < full) * _error(order) / count**order
    restriction = np.ascontiguousarray(restriction.transpose(2, 0, 1))
    return Cells(count, order, restriction, 1.1 * residuals.max(axis=(1, 2)), error)


def cheapest_cells(n_points: int, n_panels: int, full: int, tolerance: float) -> Cells:
    """The cells on which so many points cost least, if a panel's order is ``full``."""
    cost, count, order = full * (n_points + _CELL * n_panels), 1, full
    for low in 4, 6:
        many = ceil((2 * _error(low) / tolerance) ** (1 / low)) | 1
        work = low * (n_points + _CELL * many * n_panels)
        if work < cost and many * n_panels <= _MAX_CELLS:
            cost, count, order = work, many, low
    return _cells(count, order, full)
