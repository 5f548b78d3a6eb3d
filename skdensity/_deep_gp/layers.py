"""One layer of Gaussian process units: its tables, its constraints and its adjoints.

A unit of one or two inputs is a single process. A unit of more inputs is a sum of
processes, one per input. Each process is *defined* as the linear interpolant of a
table of values at nodes, so its bounds are checked exactly on that table.

Shapes: coefficients are (chains, units, parts, terms), tables (chains, units, parts,
nodes) with two axes of nodes flattened, inputs (chains, inputs, points) and outputs
(chains, units, points).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from math import prod
from typing import Self

import numpy as np

from .._typing import Array
from .processes import Expansion

#: Takes a gradient in the outputs to the gradients in the tables and in the inputs.
Adjoint = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Hyperprior:
    """Priors of the scales of a process, and of the polynomial added to it.

    ``amplitude`` and ``length`` are log-normal, given as (median, sd of the log).
    ``trend`` holds the sd of the coefficients of degree 0, 1 and 2; 0 leaves them out.
    """

    amplitude: tuple[float, float]
    length: tuple[float, float]
    trend: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Layer:
    """Independent units with the same prior.

    Attributes
    ----------
    nodes : list of ndarray
        One or two axes from -1 to 1; evenly spaced, except in the first layer.
    functions, terms
        As in `Expansion`, with the monomials of the trend first.
    trend_sd : ndarray of shape (n_monomials,)
    linear_terms : ndarray of shape (n_axes,)
        The term that is the coordinate of each axis.
    bounded : bool
        Whether the units are conditioned on ``|value| <= 1``.
    derivative_bound : float
        The bound on each partial derivative; infinite in the first layer.
    gains : float or ndarray of shape (units, parts)
        What multiplies each process, trend included.
    """

    n_inputs: int
    n_units: int
    nodes: list[Array]
    functions: list[Array]
    terms: Array
    trend_sd: Array
    linear_terms: Array
    process: Expansion
    hyperprior: Hyperprior
    bounded: bool
    derivative_bound: float
    gains: Array | float = 1.0

    @classmethod
    def build(
        cls,
        n_inputs: int,
        n_units: int,
        nodes: list[Array],
        process: Expansion,
        hyperprior: Hyperprior,
        *,
        bounded: bool,
        derivative_bound: float,
        dtype: type,
    ) -> Self:
        """Put the trend in front of the terms of the process."""
        powers = np.indices((3,) * len(nodes)).reshape(len(nodes), -1)
        sd = np.array([*hyperprior.trend, 0, 0])[powers.sum(axis=0)]
        functions: list[Array] = [
            np.vstack([u ** np.arange(3)[:, None], values]).astype(dtype)
            for u, values in zip(nodes, process.functions, strict=True)
        ]
        terms = np.hstack([powers[:, sd > 0], process.terms + 3])
        linear_terms = np.flatnonzero(terms.sum(axis=0) == 1)[::-1]
        if len(nodes) == 1:
            functions, terms = [functions[0][terms[0]]], np.arange(terms.size)[None]
        return cls(
            *(n_inputs, n_units, nodes, functions, terms, sd[sd > 0], linear_terms),
            *(process, hyperprior, bounded, derivative_bound),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        """Units, processes in a unit, and terms in a process."""
        return self.n_units, self.n_inputs // len(self.nodes), self.terms.shape[1]

    def tables(self, coefficients: Array) -> Array:
        """Values of every process at the nodes."""
        rows = coefficients.reshape(-1, coefficients.shape[-1])
        if len(self.nodes) == 1:
            values = rows @ self.functions[0]
        else:
            first, second = self.functions
            square = np.zeros((len(rows), len(first), len(second)), rows.dtype)
            square[:, self.terms[0], self.terms[1]] = rows
            values = first.T @ (square @ second)
        return values.reshape(*coefficients.shape[:3], -1)

    def tables_adjoint(self, gradient: Array) -> Array:
        """Take a gradient in the tables to the coefficients, one row per chain."""
        if len(self.nodes) == 1:
            rows = gradient.reshape(-1, gradient.shape[-1]) @ self.functions[0].T
        else:
            first, second = self.functions
            square = gradient.reshape(-1, first.shape[1], second.shape[1])
            rows = (first @ square @ second.T)[:, self.terms[0], self.terms[1]]
        return rows.reshape(len(gradient), -1)

    def features(self, U: Array) -> Array:
        """Every term at fixed points (n, inputs), of shape (parts * terms, n)."""
        axes = [j % len(self.nodes) for j in range(self.n_inputs)]
        factors = [
            _interpolate(self.functions[a], self.nodes[a], u)[self.terms[a]]
            for a, u in zip(axes, U.T, strict=True)
        ]
        return np.vstack(factors) if len(self.nodes) == 1 else factors[0] * factors[1]

    def slopes(self, tables: Array) -> list[Array]:
        """For each axis, the rise from each node to the next; 0 at the last."""
        size, slopes = len(self.nodes[0]), []
        for stride in self._strides:
            rise = np.empty_like(tables)
            flat = tables.reshape(-1)
            np.subtract(flat[stride:], flat[:-stride], out=rise.reshape(-1)[:-stride])
            rise.reshape(-1, size, stride)[:, -1] = 0
            slopes.append(rise)
        return slopes

    @property
    def _strides(self) -> tuple[int, ...]:
        return (1,) if len(self.nodes) == 1 else (len(self.nodes[1]), 1)

    def compose(
        self, tables: Array, slopes: list[Array], inputs: Array
    ) -> tuple[Array, Adjoint]:
        """Evaluate the units at inputs in [-1, 1]."""
        half = (len(self.nodes[0]) - 1) / 2
        fraction = inputs[:, None] * half
        fraction += half
        cell = np.trunc(fraction)
        fraction -= cell
        if len(self.nodes) == 1:
            return _compose_lines(tables, slopes[0], cell, fraction, half)
        return _compose_squares(tables, cell, fraction, half)

    def value_violation(self, tables: Array) -> Array | None:
        """Outward normal, in the tables, of the broken value bounds; None if all hold."""
        if not self.bounded:
            return None
        if tables.shape[2] == 1 and tables.max() <= 1 and tables.min() >= -1:
            return None
        # The extreme of a sum over separate inputs is the sum of the extremes.
        top, bottom = tables.max(axis=3).sum(axis=2), -tables.min(axis=3).sum(axis=2)
        broken = np.nonzero(~(np.maximum(top, bottom) <= 1))
        if not len(broken[0]):
            return None
        sign = np.where(top > bottom, 1, -1)[broken][:, None]
        node = (sign[..., None] * tables[broken]).argmax(axis=2)
        normal = np.zeros_like(tables)
        chain, unit = broken[0][:, None], broken[1][:, None]
        normal[chain, unit, np.arange(tables.shape[2]), node] = sign
        return normal

    def slope_violation(self, slopes: list[Array]) -> Array | None:
        """The same for the derivative bounds."""
        limit = self.derivative_bound * 2 / (len(self.nodes[0]) - 1)
        normal = None
        for rise, stride in zip(slopes, self._strides, strict=True):
            size = np.abs(rise)
            if size.max() <= limit:
                continue
            normal = np.zeros_like(rise) if normal is None else normal
            broken = np.nonzero(size.max(axis=3) > limit)
            node = size[broken].argmax(axis=1)
            sign = np.sign(rise[*broken, node])
            normal[*broken, node + stride] += sign
            normal[*broken, node] -= sign
        return normal


def _interpolate(functions: Array, nodes: Array, u: Array) -> Array:
    position = np.interp(u, nodes, np.arange(len(nodes)))
    left = np.minimum(position.astype(np.intp), len(nodes) - 2)
    fraction = (position - left).astype(functions.dtype)
    return functions.take(left, axis=1) + fraction * np.diff(functions).take(left, 1)


@cache
def _offsets(shape: tuple[int, ...]) -> Array:
    """Where each table starts in the flattened array."""
    return np.arange(0, prod(shape), shape[-1]).reshape(*shape[:-1], 1)


def _sum(array: Array, axis: int) -> Array:
    return array.squeeze(axis) if array.shape[axis] == 1 else array.sum(axis)


def _compose_lines(
    tables: Array, rise: Array, cell: Array, fraction: Array, half: float
) -> tuple[Array, Adjoint]:
    index = cell.astype(np.intp) + _offsets(tables.shape)
    slope = rise.take(index, mode="wrap")  # "wrap" skips the check of the bounds
    values = slope * fraction
    values += tables.take(index, mode="wrap")

    def adjoint(gradient: Array) -> tuple[Array, Array]:
        gradient, flat = gradient[:, :, None], index.reshape(-1)
        right = gradient * fraction
        in_tables = np.bincount(flat, (gradient - right).reshape(-1), tables.size)
        in_tables[1:] += np.bincount(flat, right.reshape(-1), tables.size)[:-1]
        in_inputs = _sum(gradient * half * slope, 1)
        return in_tables.astype(tables.dtype).reshape(tables.shape), in_inputs

    return _sum(values, 2), adjoint


def _compose_squares(
    tables: Array, cell: Array, fraction: Array, half: float
) -> tuple[Array, Adjoint]:
    size = round(2 * half) + 1
    inner = np.minimum(cell, size - 2)
    s, t = np.moveaxis(fraction + (cell - inner), 2, 0)
    i, j = np.moveaxis(inner.astype(np.intp), 2, 0)
    index = i * size + j + _offsets(tables.shape)[:, :, 0]
    corners = [index, index + 1, index + size, index + size + 1]
    a, b, c, d = (tables.take(corner) for corner in corners)
    low, high = a + t * (b - a), c + t * (d - c)

    def adjoint(gradient: Array) -> tuple[Array, Array]:
        weights = [(1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t]
        in_tables = reduce(
            np.add,
            (
                np.bincount(corner.ravel(), (gradient * weight).ravel(), tables.size)
                for corner, weight in zip(corners, weights, strict=True)
            ),
        )
        rises = high - low, b - a + s * (d - c - b + a)
        in_inputs = np.stack([half * _sum(gradient * r, 1) for r in rises], axis=1)
        return in_tables.astype(tables.dtype).reshape(tables.shape), in_inputs

    return low + s * (high - low), adjoint
