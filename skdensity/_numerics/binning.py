"""Reducing sorted points on a line to moments on the cells of a regular grid."""

from collections.abc import Iterator
from functools import lru_cache
from math import floor
from typing import Any

import numpy as np
from scipy import fft

from .._typing import Array
from .chunks import chunks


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


def add_linear_bins(
    grid: Array, x: Array, weights: Array | None, origin: float, step: float
) -> None:
    """Share sorted points between their two nearest nodes, on a grid that wraps around."""
    first, last = (floor((end - origin) / step) for end in (x[0], x[-1]))
    mass: Any
    if last - first < len(x) / 16:
        # With many points in a cell, searching for its edges beats visiting each of them.
        cells = np.arange(first, last + 1)
        starts = np.append(0, x.searchsorted(origin + cells[1:] * step))
        sizes = np.diff(starts, append=len(x))
        cells, starts, mass = (a[sizes > 0] for a in (cells, starts, sizes))
        if weights is not None:
            mass, x = np.add.reduceat(weights, starts), x * weights
        upper = (np.add.reduceat(x, starts) - mass * origin) / step - mass * cells
    else:
        upper = (x - origin) * (1 / step)
        cells = np.floor(upper)
        upper -= cells
        cells, mass = cells.astype(np.intp), 1.0 if weights is None else weights
        upper *= mass
    wraps = first < 0 or last + 1 >= len(grid)
    for nodes, shares in (cells, mass - upper), (cells + 1, upper):
        np.add.at(grid, nodes % len(grid) if wraps else nodes, shares)


def binned_power(grid: Array, total: float) -> Array:
    """The power spectrum of the points on such a grid, at the frequencies not aliased."""
    sharpening = _sharpening(len(grid))
    power = np.abs(fft.rfft(grid)[: len(sharpening)])
    power *= sharpening
    power *= 1 / total
    return np.square(power, out=power)


@lru_cache(16)
def _sharpening(size: int) -> Array:
    return np.sinc(np.arange(int(0.3 * size)) / size) ** -2
