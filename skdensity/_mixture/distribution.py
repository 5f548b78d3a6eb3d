"""The fitted law of a table: an ensemble of mixtures, with its marginals and conditionals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._data.support import Support
from .._distributions.base import Distribution, weighted_moments
from .._distributions.conditionals import Batched, Conditionals
from .._numerics.caches import without_caches
from .._numerics.quadrature import gauss_legendre
from .._typing import Array
from .columns import Axis
from .ensemble import Ensemble
from .sections import Sections

# Lattices of up to this many values have a knot at every edge.
_MAX_CELLS = 4096


@dataclass(eq=False)
class TableMixture(Distribution):
    """The law of some ``features`` of an ensemble's columns, given the values of others.

    ``given`` is a whole row: NaN in the features, and in the columns integrated out.
    """

    ensemble: Ensemble
    features: Array
    given: Array

    __getstate__ = without_caches

    @classmethod
    def of(cls, ensemble: Ensemble) -> Self:
        """The law of all the columns."""
        d = len(ensemble.columns.support)
        return cls(ensemble, np.arange(d), np.full(d, np.nan))

    @cached_property
    def support(self) -> Support:  # type: ignore[override]
        """Where the density is positive."""
        return self.ensemble.columns.support[self.features]

    def keeps_to(self, box: Support) -> bool:
        """Whether every draw lies in a box, as the cells of a lattice need not."""
        axes = [self._axis(j) for j in range(self.n_features)]
        return all(
            box.low[j] <= a.low and a.high <= box.high[j] for j, a in enumerate(axes)
        )

    def _axis(self, feature: int = 0) -> Axis:
        columns = self.ensemble.columns
        j = self.features[feature] - columns.n_states
        return columns.axes[j] if j >= 0 else Axis()

    def _rows(self, X: Array) -> Array:
        rows = np.tile(self.given, (len(X), 1))
        rows[:, self.features] = X
        return rows

    @cached_property
    def _log_evidence(self) -> float:
        if np.isnan(self.given).all():
            return 0.0
        return float(self.ensemble.log_pdf(self.given[None])[0])

    @cached_property
    def _section(self) -> Sections:
        """For one coordinate: its law."""
        return self.ensemble.sections(self.given[None], self.features[0])

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        if self.n_features == 1 and self._axis().step:  # exact, with no quadrature
            return np.where(
                self.support.contains(X), self._section.log_pdf(X.T)[0], -np.inf
            )
        return self.ensemble.log_pdf(self._rows(X)) - self._log_evidence

    def log_pdf_observed(self, X: Array) -> Array:
        """Log density of the cells of each row that are not NaN."""
        if self.n_features == 1:
            return super().log_pdf_observed(X)
        return self.log_pdf(X)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""
        rows = self.ensemble.complete(self.given[None], np.zeros(n, np.intp), rng)
        return rows[:, self.features]

    def complete(self, X: Array, rng: np.random.Generator) -> Array:
        """The rows, with their missing cells drawn together, given the others."""
        return self.ensemble.complete(self._rows(X), np.arange(len(X)), rng)[
            :, self.features
        ]

    def marginal(self, features: Array) -> Self:
        """Law of these distinct features, in that order."""
        return replace(self, features=self.features[features])

    def conditional(self, features: Array, values: Array) -> Self:
        """Law of the other features, given the values of these."""
        given = self.given.copy()
        given[self.features[features]] = values
        return type(self)(self.ensemble, self.features[self.others(features)], given)

    def conditionals(self, X: Array, feature: int) -> Conditionals:
        """For each row, the law of one coordinate given the other cells that are not NaN."""
        rows, column = self._rows(X), self.features[feature]
        rows[:, column] = np.nan
        size = sum(len(member.mixture) for member in self.ensemble.members)
        return Batched.over(
            lambda part: self.ensemble.sections(part, column), rows, size // 2
        )

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row; exact for one feature."""
        if self.n_features == 1:
            return self._section.cdf(X.T)[0]
        edges = [self._axis(j).upper_edge(x) for j, x in enumerate(X.T)]
        return super().cdf(np.transpose(edges))

    def ppf(self, q: Array) -> Array:
        """Quantiles at levels strictly between 0 and 1."""
        return self._section.ppf(q[None])[0]

    def ends(self) -> tuple[float, float]:
        """The least and the greatest value that can be drawn."""
        return self._axis().low, self._axis().high

    def snap(self, x: Array) -> Array:
        """Move the values that are all but on the lattice onto it."""
        axis = self._axis()
        near = axis.snap(x)
        return (
            np.where(np.abs(near - x) <= 1e-5 * axis.step + 4e-7 * np.abs(x), near, x)
            if axis.step
            else x
        )

    @cached_property
    def _quantiles(self) -> Array:
        levels = np.r_[np.geomspace(1e-9, 4e-3, 24), np.arange(1, 64) / 128]
        return np.unique(self.ppf(np.r_[levels, 0.5, 1 - levels]))

    def levels(self) -> Array:
        """The values of the lattice that hold nearly all the mass, if there is one."""
        axis = self._axis()
        if not axis.step:
            return np.empty(0)
        first, last = axis.index(self._quantiles[[0, -1]])
        if last - first > 2**20:
            first, last = axis.index(self.ppf(np.array([1e-4, 1 - 1e-4])))
        if last - first > 2**20:
            return np.empty(0)  # too fine to be told from a continuum
        return axis.value(np.arange(first, last + 1))

    def knots(self) -> Array:
        """Points that span the mass and resolve the density; edges of cells on a lattice."""
        axis, x = self._axis(), self._quantiles
        if axis.step and x[-1] - x[0] < _MAX_CELLS * axis.step:
            return np.append(self.levels(), x[-1] + axis.step) - axis.step / 2
        heaviest = self._section.warps[int(np.bincount(self._section.owners).argmax())]
        x = np.union1d(x, heaviest.knots[0][0].clip(x[0], x[-1]))
        if axis.step:
            return np.unique(axis.place(x) + np.array([[-0.5], [0.5]]) * axis.step)
        return x

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance; by quadrature for one feature."""
        if self.n_features > 1:
            return super().moments()
        if 0 < len(x := self.levels()) < _MAX_CELLS:
            return weighted_moments(x[:, None], self._pdf(x))
        x, lengths = gauss_legendre(self.knots())
        return weighted_moments(x[:, None], lengths * self._pdf(x))
