"""The histogram: a density that is constant on each occupied cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._cells.counting import Cells, cell_numbers
from .._data.support import Support
from .._distributions.base import (
    Distribution,
    draw_indices,
    no_density_at,
    weighted_moments,
)
from .._numerics.chunks import chunks
from .._numerics.empirical import cumulate_and_read
from .._numerics.quadrature import interpolate
from .._typing import Array

# Beyond this many cells along a feature, a run of empty ones has a single pair of edges.
_MAX_EDGES = 10**6


@dataclass(frozen=True, eq=False)
class Histogram(Distribution):
    """The mixture of uniform laws on cells, in proportion to their counts."""

    cells: Cells

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        """The box that the axes cover."""
        low, high = np.transpose([(axis.low, axis.high) for axis in self.cells.axes])
        return Support(low, high, np.zeros(len(low), bool))

    @cached_property
    def _mass(self) -> Array:
        return self.cells.counts / self.cells.counts.sum()

    @cached_property
    def log_heights(self) -> Array:
        """Log density on each cell, and last on the empty ones."""
        counts = self.cells.counts
        return np.append(
            np.log(counts) - np.log(counts.sum()) - self.cells.log_volumes, -np.inf
        )

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        out = self.cells.read(self.log_heights, X)
        if self.support.has_bounds:
            out[~self.support.contains(X)] = -np.inf
        return out

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        order = np.lexsort(self.cells.numbers.T)
        rows = order[draw_indices(self._mass[order], n, rng)]
        X = rng.random((self.n_features, n))
        for x, axis, k in zip(X, self.cells.axes, self.cells.numbers.T, strict=True):
            x *= axis.widths(k).take(rows)
            x += axis.left(k).take(rows)
            x.clip(axis.low, axis.high, out=x)
        return X.T

    def edges(self, feature: int) -> Array:
        """Edges along a feature: between the bounds, or else over the occupied cells."""
        axis, k = self.cells.axes[feature], self.cells.numbers[:, feature]
        ends = np.array([axis.low, axis.high])
        first, last = np.where(np.isfinite(ends), axis.index(ends), [k.min(), k.max()])
        if last - first > _MAX_EDGES:
            return np.unique(axis.left(np.concatenate([[first, last + 1], k, k + 1])))
        return axis.left(first + np.arange(last - first + 2))

    def _ranks(self, feature: int) -> tuple[Array, Array, Array]:
        """Both edges of the occupied slices, their number before each, and each cell's slice."""
        k, rank = np.unique(self.cells.numbers[:, feature], return_inverse=True)
        edges = self.cells.axes[feature].left(np.column_stack([k, k + 1]).ravel())
        return edges, np.arange(1, len(edges) + 1) // 2, rank

    @cached_property
    def _polyline(self) -> tuple[Array, Array]:
        """For one feature: the corners of the distribution function."""
        edges, before, rank = self._ranks(0)
        cumulative = np.append(0, np.bincount(rank, self.cells.counts).cumsum())
        return edges, cumulative[before] / cumulative[-1]

    def knots(self) -> Array:
        """The edges of the occupied cells."""
        return np.unique(self._polyline[0])

    def ends(self) -> tuple[float, float]:
        """The outer edges of the occupied cells."""
        return self._polyline[0][0], self._polyline[0][-1]

    def ppf(self, q: Array) -> Array:
        """Quantiles."""
        return interpolate(q, *self._polyline[::-1])

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row, which is multilinear on each cell."""
        if self.n_features == 1:
            return interpolate(X[:, 0], *self._polyline)
        edges, before, ranks = zip(
            *map(self._ranks, range(self.n_features)), strict=True
        )
        position = np.array(
            [interpolate(*args) for args in zip(X.T, edges, before, strict=True)]
        )
        shape = [b[-1] + 1 for b in before]
        if np.log(shape).sum() < np.log(min(2**22, len(X) * len(self._mass))):
            table = np.zeros(shape)
            table[tuple(rank + 1 for rank in ranks)] = self._mass
            return cumulate_and_read(table, position)
        out = np.empty(len(X))
        for rows in chunks(len(X), len(self._mass)):
            covered = np.ones((rows.stop - rows.start, len(self._mass)))
            for p, rank in zip(position, ranks, strict=True):
                covered *= (p[rows, None] - rank).clip(0, 1)
            out[rows] = covered @ self._mass
        return out

    def _restrict(self, features: Array, rows: Array | slice) -> "Histogram":
        axes = [self.cells.axes[j] for j in features]
        return Histogram(
            Cells.merge(
                axes, self.cells.numbers[rows][:, features], self.cells.counts[rows]
            )
        )

    def marginal(self, features: Array) -> Distribution:
        """The histogram of those features."""
        return self._restrict(features, slice(None))

    def conditional(self, features: Array, values: Array) -> Distribution:
        """The histogram of the cells that the values cut through."""
        cell = cell_numbers([self.cells.axes[j] for j in features], values[None])
        rows = np.flatnonzero((self.cells.numbers[:, features] == cell).all(axis=1))
        if not len(rows):
            raise no_density_at(values)
        return self._restrict(self.others(features), rows)

    def moments(self) -> tuple[Array, Array]:
        """The moments of the cells' middles, plus each cell's own variance."""
        pairs = list(zip(self.cells.axes, self.cells.numbers.T, strict=True))
        widths = np.transpose([axis.widths(k) for axis, k in pairs])
        middles = np.transpose([axis.left(k) for axis, k in pairs]) + widths / 2
        mean, covariance = weighted_moments(middles, self._mass)
        return mean, covariance + np.diag(self._mass @ widths**2 / 12)

    def entropy(self) -> float:
        """Minus the expected log density."""
        return float(-self._mass @ self.log_heights[:-1])

    def log_hdr_level(self, mass: Array) -> Array:
        """Log height of the lowest cell that it takes to hold that much mass."""
        order = np.argsort(-self.log_heights[:-1])
        return self.log_heights[
            order.take(self._mass[order].cumsum().searchsorted(mass), mode="clip")
        ]

    def squared_norm(self) -> float:
        """Integral of the squared density."""
        return float(self._mass @ np.exp(self.log_heights[:-1]))

    def leave_one_out(self, X: Array, own: Array, whole: bool) -> Array:
        """Log density at training rows, once ``own`` is taken from the cell of each."""
        counts = self.cells.counts
        cell = self.cells.read(np.arange(len(counts) + 1.0), X).astype(np.intp)
        left = counts[cell] - own
        if not whole:
            # Subtracting cancels where one row has nearly all of its cell's weight.
            heavy = left < 1e-6 * own
            left[heavy] = np.bincount(cell, own * ~heavy)[cell[heavy]]
        elsewhere = counts.sum() - counts
        elsewhere[np.argmax(counts)] = np.delete(counts, np.argmax(counts)).sum()
        with np.errstate(divide="ignore"):
            log_share = np.log(left / (left + elsewhere[cell]))
        return log_share - self.cells.log_volumes[cell]
