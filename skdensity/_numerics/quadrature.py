"""Numerical integration and inversion in one dimension."""

from collections.abc import Callable

import numpy as np

from .._typing import Array


def gauss_legendre(knots: Array, order: int = 4) -> tuple[Array, Array]:
    """Nodes and weights of a Gauss rule on each interval between sorted knots."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(knots)[:, None] / 2
    return (knots[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def invert(
    function: Callable[[Array], Array], q: Array, knots: Array, tolerance: Array
) -> Array:
    """Solve ``function(x) = q`` for an increasing function, between knots that bracket q.

    Secant steps run on all levels at once, and give way to bisection when they leave
    their bracket or are slow.
    """
    order = np.argsort(q)
    q, tolerance = q[order], tolerance[order]
    if (pieces := len(q) // (4 * len(knots))) > 1:  # closer brackets spare whole steps
        t = np.arange(pieces) / pieces
        inner = np.outer(knots[:-1], 1 - t) + np.outer(knots[1:], t)
        knots = np.maximum.accumulate(np.append(inner, knots[-1]))
    table = np.maximum.accumulate(function(knots))
    right = np.clip(table.searchsorted(q), 1, len(knots) - 1)
    low, high = knots[right - 1], knots[right]
    x0, f0, x1, f1 = low, table[right - 1] - q, high, table[right] - q
    out = np.empty(len(q))
    for iteration in range(200):
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            x = x1 - f1 * (x1 - x0) / (f1 - f0)
        secant = (low <= x) & (x <= high) & (iteration < 6 or iteration % 2 == 1)
        middle = low / 2 + high / 2
        x = np.where(secant, x, middle)
        f = function(x) - q
        out[order] = x
        open_ = np.flatnonzero(
            (np.abs(f) > tolerance) & (low < middle) & (middle < high)
        )
        if not len(open_):
            break
        x0, f0, x1, f1 = x1[open_], f1[open_], x[open_], f[open_]
        low, high = np.where(f1 < 0, x1, low[open_]), np.where(f1 < 0, high[open_], x1)
        q, tolerance, order = q[open_], tolerance[open_], order[open_]
    return out


def interpolate(x: Array, knots: Array, values: Array) -> Array:
    """Like `numpy.interp`, and several times faster on many unsorted points.

    Even buckets settle the interval of most points, without a binary search.
    """
    n_buckets = len(x) // 8
    if n_buckets < 4 * len(knots) or not 0 < knots[-1] - knots[0] < np.inf:
        return np.interp(x, knots, values)
    x = x.clip(knots[0], knots[-1])
    marks = np.linspace(knots[0], knots[-1], n_buckets + 1)
    heights = np.interp(marks, knots, values)
    straight = np.append(np.diff(knots.searchsorted(marks, "right")) == 0, False)
    position = (x - knots[0]) / (knots[-1] - knots[0]) * n_buckets
    bucket = position.astype(np.intp)
    position -= bucket
    position *= np.append(np.diff(heights), 0).take(bucket)
    position += heights.take(bucket)
    bent = np.flatnonzero(~straight.take(bucket))
    position[bent] = np.interp(x[bent], knots, values)
    return position
