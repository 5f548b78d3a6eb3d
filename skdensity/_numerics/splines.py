"""B-splines on a regular grid: spreading points onto it, and reading it back."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from math import comb, factorial

import numpy as np
from scipy import fft

from .._typing import Array
from .chunks import chunks

# Offsets into a flat grid, each with its weight for every point of a batch.
_Taps = Iterator[tuple[int, Array]]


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


@dataclass(frozen=True, eq=False)
class SplineGrid:
    """A grid of two or more dimensions, under B-splines of one order.

    Points have shape (d, n). They are clipped to the ``shape - order`` cells that
    begin at ``corner``, each ``step`` long.
    """

    corner: Array
    step: Array | float
    shape: tuple[int, ...]
    order: int

    def _positions(self, Z: Array) -> Array:
        T = Z - self.corner[:, None]
        T *= 1 / np.asarray(self.step).reshape(-1, 1)
        for t, size in zip(T, self.shape, strict=True):
            t.clip(0, size - self.order, out=t)
        return T

    def _stencils(self, Z: Array) -> Iterator[tuple[slice, Array, Array, _Taps]]:
        """Per batch: flat nodes and weights along the last axis, and the other axes' taps."""
        strides = np.cumprod((1, *self.shape[:0:-1]))[::-1]

        def taps(weights: tuple[Array, ...]) -> _Taps:
            for tap in itertools.product(range(self.order), repeat=len(weights)):
                factors = (axis[k] for axis, k in zip(weights, tap, strict=True))
                yield int(strides[:-1] @ tap), reduce(np.multiply, factors)

        for rows in chunks(Z.shape[1], self.order):
            splines = (
                spline_weights(t, self.order) for t in self._positions(Z[:, rows])
            )
            first, weights = zip(*splines, strict=True)
            nodes = reduce(np.add, map(np.multiply, first[:-1], strides), first[-1])
            yield (
                rows,
                nodes + np.arange(self.order)[:, None],
                weights[-1],
                taps(weights[:-1]),
            )

    def spread(self, Z: Array, weights: Array | None) -> Array:
        """The sum of the B-splines at weighted points."""
        grid = np.zeros(np.prod(self.shape))
        for rows, nodes, last, taps in self._stencils(Z):
            if weights is not None:
                last *= weights[rows]
            values = np.empty_like(last)
            for offset, factor in taps:
                np.multiply(last, factor, out=values)
                np.add.at(grid[offset:], nodes.ravel(), values.ravel())
        return grid.reshape(self.shape)

    def gather(self, coefficients: Array, Z: Array) -> Array:
        """The spline with these coefficients, at points."""
        flat, out = coefficients.ravel(), np.zeros(Z.shape[1])
        for rows, nodes, last, taps in self._stencils(Z):
            for offset, factor in taps:
                near = flat[offset:].take(nodes, mode="wrap")  # the quickest mode
                line = np.einsum("km,km->m", near, last)
                line *= factor
                out[rows] += line
        return out

    def nearest(self, values: Array, Z: Array) -> Array:
        """The value at the node nearest to the middle of each point's spline."""
        out = np.empty(Z.shape[1])
        for rows in chunks(len(out), len(Z)):
            nodes = (self._positions(Z[:, rows]) + (self.order - 1) / 2).astype(np.intp)
            flat = nodes[0]
            for node, size in zip(nodes[1:], self.shape[1:], strict=True):
                flat = flat * size + node
            out[rows] = values.take(flat)
        return out

    def frequencies(self) -> list[Array]:
        """Frequencies of a real FFT along each axis, in cycles a cell, shaped to broadcast."""
        axes = [*map(fft.fftfreq, self.shape[:-1]), fft.rfftfreq(self.shape[-1])]
        return list(np.ix_(*axes))
