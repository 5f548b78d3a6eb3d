"""Moving weighted points onto regular grids, and reading grids back at points."""

import itertools
from collections.abc import Iterator
from functools import cache, reduce
from math import comb, factorial

import numpy as np

from ._chunks import chunks
from ._typing import Array


def cell_moments(
    x: Array, weights: Array | None, origin: float, step: float, order: int
) -> Iterator[tuple[Array, Array]]:
    """Batches of occupied cells, with the moments of sorted points about their middles.

    Cell k is centred on ``origin + k * step``. Moments are in units of the step, with
    shape (order, cells). A cell can end one batch and start the next.
    """
    for rows in chunks(len(x)):
        offset = x[rows] - origin
        offset *= 1 / step
        cell = np.rint(offset)
        offset -= cell
        changes = np.ones(len(cell) + 1, bool)
        np.not_equal(cell[1:], cell[:-1], out=changes[1:-1])
        edges = changes.nonzero()[0]
        starts, moments = edges[:-1], np.empty((order, len(edges) - 1))
        cells = cell.take(starts).astype(np.intp)
        if weights is None:
            moments[0], power = edges[1:] - starts, offset
        else:
            np.add.reduceat(weights[rows], starts, out=moments[0])
            power = np.multiply(offset, weights[rows], out=cell)
        for k in range(1, order):
            if k > 1:
                power = np.multiply(power, offset, out=cell)
            np.add.reduceat(power, starts, out=moments[k])
        yield cells, moments


def linear_bins(
    x: Array, weights: Array | None, origin: float, step: float, size: int
) -> Array:
    """Share sorted points between their two nearest nodes, on a grid that wraps around."""
    first, last = np.floor((x[[0, -1]] - origin) / step)
    if last - first < len(x) / 16:
        # With many points in a cell, searching for its edges beats visiting each of them.
        cells = np.arange(first, last + 1)
        starts = np.append(0, x.searchsorted(origin + cells[1:] * step))
        sizes = np.diff(starts, append=len(x))
        cells, starts, mass = (a[sizes > 0] for a in (cells, starts, sizes))
        if weights is not None:
            mass, x = np.add.reduceat(weights, starts), x * weights
        moment = (np.add.reduceat(x, starts) - mass * origin) / step - mass * (
            cells + 0.5
        )
        batches = [(cells.astype(np.intp), np.array([mass, moment]))]
    else:
        batches = list(cell_moments(x, weights, origin + step / 2, step, 2))
    grid = np.zeros(size)
    for cells, (mass, moment) in batches:
        np.add.at(grid, cells % size, mass / 2 - moment)
        np.add.at(grid, (cells + 1) % size, mass / 2 + moment)
    return grid


@cache
def _spline_pieces(order: int) -> Array:
    """Row k: the polynomial in [0, 1) that weighs the k-th node under a B-spline."""
    degree = order - 1
    pieces = [
        [
            comb(degree, p)
            * sum(
                (-1) ** j * comb(order, j) * (degree - k - j) ** (degree - p)
                for j in range(order - k)
            )
            for p in range(order)
        ]
        for k in range(order)
    ]
    return np.array(pieces) / factorial(degree)


def spline_weights(t: Array, order: int) -> tuple[Array, Array]:
    """First node (n,) and weights (order, n) of the B-splines at positions t >= 0.

    The weights are centred on ``t + order / 2 - 1``, so that no node is negative.
    """
    first = np.floor(t)
    powers = np.empty((order, len(t)))
    powers[0] = 1
    np.subtract(t, first, out=powers[1])
    for p in range(2, order):
        np.multiply(powers[p - 1], powers[1], out=powers[p])
    return first.astype(np.intp), _spline_pieces(order) @ powers


def spline_transform(frequency: Array, order: int) -> Array:
    """Fourier transform of the B-spline, at frequencies in cycles per cell."""
    return np.sinc(frequency) ** order


def _stencils(
    T: Array, shape: tuple[int, ...], order: int
) -> Iterator[tuple[slice, Array, Array, Iterator[tuple[int, Array]]]]:
    """Per batch: flat first nodes, weights along the last axis, and the other taps."""
    strides = np.cumprod((1, *shape[:0:-1]))[::-1]

    def taps(weights: tuple[Array, ...]) -> Iterator[tuple[int, Array]]:
        for tap in itertools.product(range(order), repeat=len(weights)):
            product = weights[0][tap[0]]
            for axis, k in zip(weights[1:], tap[1:], strict=True):
                product = product * axis[k]
            yield (
                sum(k * stride for k, stride in zip(tap, strides, strict=False)),
                product,
            )

    for rows in chunks(T.shape[1], values=8192):
        first, weights = zip(*(spline_weights(t[rows], order) for t in T), strict=True)
        nodes = reduce(np.add, map(np.multiply, first, strides))
        yield rows, nodes, weights[-1], taps(weights[:-1])


def spread(
    T: Array, weights: Array | None, shape: tuple[int, ...], order: int
) -> Array:
    """Sum of B-splines at positions (d >= 2, n), each in ``[0, shape - order]``."""
    grid = np.zeros(np.prod(shape))
    for rows, nodes, last, taps in _stencils(T, shape, order):
        if weights is not None:
            last *= weights[rows]
        nodes = (nodes + np.arange(order)[:, None]).ravel()
        for offset, product in taps:
            np.add.at(grid[offset:], nodes, (last * product).ravel())
    return grid.reshape(shape)


def gather(grid: Array, T: Array, order: int) -> Array:
    """Value at positions (d >= 2, m) of the spline with coefficients ``grid``."""
    flat, out = grid.ravel(), np.empty(T.shape[1])
    for rows, nodes, last, taps in _stencils(T, grid.shape, order):
        nodes = nodes + np.arange(order)[:, None]
        total = np.zeros(nodes.shape)
        for offset, product in taps:
            values = flat[offset:].take(nodes)
            values *= product
            total += values
        out[rows] = np.einsum("km,km->m", total, last)
    return out
