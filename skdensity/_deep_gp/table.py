"""A density of one or two features that is multilinear on a grid of the cube."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Self

import numpy as np

from .._distributions.base import Distribution, draw_indices
from .._numerics.chunks import chunks
from .._typing import Array
from .grid import cell_edges, read_table
from .input_map import InputMap


@dataclass(eq=False)
class TableDistribution(Distribution):
    """A mixture of products of hat functions, carried back from the cube.

    Attributes
    ----------
    input_map : InputMap
    values : ndarray with one axis per feature
        The positive density of u at even nodes that span ``input_map.limits``.
    """

    input_map: InputMap
    values: Array

    def __post_init__(self) -> None:
        self.support = self.input_map.support
        self.values = self.values / (self.values * self._cells()).sum()

    @classmethod
    def from_log(cls, input_map: InputMap, log_values: Array) -> Self:
        """Build from a log density known up to a constant."""
        return cls(input_map, np.exp(np.maximum(log_values - log_values.max(), -300)))

    @cached_property
    def _nodes(self) -> list[Array]:
        pairs = zip(self.input_map.limits.T, self.values.shape, strict=True)
        return [np.linspace(low, high, size) for (low, high), size in pairs]

    def _cells(self) -> Array:
        """The integral of each hat function."""
        return reduce(np.multiply.outer, [np.diff(cell_edges(u)) for u in self._nodes])

    def _locate(self, j: int, u: Array) -> tuple[Array, Array]:
        """The node to the left of each point, and how far the point is to the next."""
        nodes = self._nodes[j]
        last = len(nodes) - 1
        position = ((u - nodes[0]) * (last / (nodes[-1] - nodes[0]))).clip(0, last)
        left = np.minimum(position.astype(np.intp), last - 1)
        return left, position - left

    def _combine(
        self, table: Array, stencils: list[list[tuple[Array, Array]]]
    ) -> Array:
        """Sum entries of a table, given (index, weight) pairs for each axis."""
        terms = (
            reduce(np.multiply, [w for _, w in picks], table[*(i for i, _ in picks)])
            for picks in product(*stencils)
        )
        return reduce(np.add, terms)

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        out = np.empty(len(X))
        for rows in chunks(len(X), self.n_features):
            U, log_jacobian = self.input_map.forward(X[rows])
            out[rows] = (
                np.log(read_table(self.values, self.input_map, U)) + log_jacobian
            )
        return np.where(self.support.contains(X), out, -np.inf)

    @cached_property
    def _integrals(self) -> Array:
        """Along each axis, the values followed by their integrals up to each node."""
        table = self.values
        for j, nodes in enumerate(self._nodes):
            table = np.moveaxis(table, j, 0)
            integral = np.cumsum(table, axis=0) - (table + table[0]) / 2
            table = np.concatenate([table, integral]) * (nodes[1] - nodes[0])
            table = np.moveaxis(table, 0, j)
        return table

    def cdf(self, X: Array) -> Array:
        """The exact integral."""
        out = np.empty(len(X))
        for rows in chunks(len(X), self.n_features):
            stencils = []
            for j, u in enumerate(self.input_map.forward(X[rows])[0].T):
                i, t = self._locate(j, u)
                whole = (i + len(self._nodes[j]), np.ones(1))
                stencils.append([whole, (i, t - t * t / 2), (i + 1, t * t / 2)])
            out[rows] = self._combine(self._integrals, stencils)
        return out

    def ppf(self, q: Array) -> Array:
        """The root of a quadratic in each interval."""
        (nodes,), (mass, below) = self._nodes, self._integrals.reshape(2, -1)
        i = (below.searchsorted(q) - 1).clip(0, len(nodes) - 2)
        rest, start, rise = q - below[i], mass[i], mass[i + 1] - mass[i]
        t = 2 * rest / (start + np.sqrt(np.maximum(start**2 + 2 * rise * rest, 0)))
        u = nodes[i] + t.clip(0, 1) * (nodes[1] - nodes[0])
        return self.input_map.inverse(u[:, None])[:, 0]

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Pick a hat function, then a point under it."""
        picks = draw_indices((self.values * self._cells()).ravel(), n, rng)
        U = np.empty((n, self.n_features))
        for j, index in enumerate(np.unravel_index(picks, self.values.shape)):
            nodes = self._nodes[j]
            last = len(nodes) - 1
            position = np.abs(index + rng.random(n) - rng.random(n))
            position = last - np.abs(last - position)  # the end hats are halves
            U[:, j] = nodes[0] + position * (nodes[1] - nodes[0])
        return self.input_map.inverse(U)

    def knots(self) -> Array:
        """The nodes, and those of the map."""
        (axis,) = self.input_map.axes
        images = np.concatenate([self._nodes[0], axis.forward(axis.knots)[0]])
        ladder = 0.5 ** np.arange(8, 48)
        images = np.concatenate([images, ladder - 1, 1 - ladder])
        return np.unique(self.input_map.inverse(images[:, None]))

    def marginal(self, features: Array) -> Distribution:
        """Sum the other axis out."""
        values = self.values
        for j in self.others(features):
            values = np.moveaxis(values, j, -1) @ np.diff(cell_edges(self._nodes[j]))
        order = np.argsort(np.argsort(features))
        return TableDistribution(self.input_map[features], values.transpose(order))

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Interpolate between two lines of the table."""
        (j,) = features
        (i,), (t,) = self._locate(
            j, self.input_map[features].forward(values[None])[0][0]
        )
        lines = np.moveaxis(self.values, j, 0)
        line = (1 - t) * lines[i] + t * lines[i + 1]
        return TableDistribution(self.input_map[self.others(features)], line)
