"""The fitted law of a table: an ensemble of mixtures, with its marginals and conditionals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from .._data.support import Support
from .._distributions.base import Distribution
from .._distributions.conditionals import Batched, Conditionals
from .._numerics.adaptive import integrate
from .._numerics.caches import without_caches
from .._numerics.logs import log_sum_exp
from .._typing import Array
from .columns import Axis, Columns
from .member import Member, Terms, log_sum_runs
from .sections import Sections
from .students import draw_rows

# A conditional leaves out the terms that weigh less than this, but for its member's heaviest.
_LOG_NEGLIGIBLE = np.log(1e-8)
# Lattices of up to this many values have a knot at every edge.
_MAX_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Members with weights that sum to 1. Rows have every column, and NaN where missing.

    With a ``target``, the law of that column given the others is the members' own,
    averaged with their weights rather than by Bayes' rule.
    """

    columns: Columns
    weights: Array
    members: Sequence[Member]
    target: Array | None = None

    def _member_scores(self, X: Array) -> Array:
        slots, U = self.columns.split(X)
        return np.array([m.log_pdf(slots, U, self.columns.steps) for m in self.members])

    def _log_shares(self, X: Array) -> tuple[Array, Array]:
        """Each member's log density at the rows, and its share of the ensemble's."""
        scores = self._member_scores(X)
        shares = scores + np.log(self.weights)[:, None]
        if self.target is not None:
            without = X.copy()
            without[:, self.target] = np.nan
            evidence = (
                scores
                if np.isnan(X[:, self.target]).all()
                else self._member_scores(without)
            )
            shares += (
                log_sum_exp(evidence + np.log(self.weights)[:, None], 0) - evidence
            )
        return scores, shares

    def log_pdf(self, X: Array) -> Array:
        """Log density of the cells that each row has."""
        support = self.columns.support
        outside = ((support.low > X) | (support.high < X)).any(axis=1)
        return np.where(outside, -np.inf, log_sum_exp(self._log_shares(X)[1], 0))

    def complete(self, X: Array, which: Array, rng: np.random.Generator) -> Array:
        """The rows that ``which`` names, with their missing cells drawn given the others."""
        slots, U = self.columns.split(X)
        choices = draw_rows(softmax(self._log_shares(X)[1].T, axis=1), which, rng)
        out = X[which]
        for k in np.unique(choices):
            draws = np.flatnonzero(choices == k)
            rows, own = np.unique(which[draws], return_inverse=True)
            drawn = self.members[k].draw(
                slots[rows], U[rows], self.columns.steps, own, rng
            )
            out[draws] = np.where(
                np.isnan(out[draws]), self.columns.join(*drawn), out[draws]
            )
        return out

    def sections(self, X: Array, column: int) -> Sections:
        """For each row, the law of a coordinate that it misses."""
        columns, j = self.columns, column - self.columns.n_states
        slots, U = columns.split(X)
        scores, shares = self._log_shares(X)
        shares -= log_sum_exp(shares.copy(), 0)
        # The last member is the broad one, which keeps the tails however little it weighs.
        floors = scores + _LOG_NEGLIGIBLE - shares
        floors[-2:] = -np.inf
        parts = []
        for k, member in enumerate(self.members):
            terms = member.terms(slots, U, columns.steps, j, floors[k])
            log_weights = terms.log_weights + (shares[k] - scores[k])[terms.rows]
            parts.append(terms._replace(log_weights=log_weights))
        terms = Terms(*map(np.concatenate, zip(*parts, strict=True)))
        owners = np.arange(len(parts)).repeat([len(part.rows) for part in parts])
        order = terms.rows.argsort(kind="stable")
        terms = Terms(*(values[order] for values in terms))
        totals = log_sum_runs(terms.log_weights, terms.rows)[terms.rows]
        return Sections(
            columns.axes[j],
            [member.warp[[j]] for member in self.members],
            owners[order],
            terms._replace(log_weights=terms.log_weights - totals),
        )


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
        return (
            axis.value(np.arange(first, last + 1))
            if last - first <= 2**20
            else self._quantiles
        )

    def knots(self) -> Array:
        """Points that span the mass and resolve the density; edges of cells on a lattice."""
        axis, x = self._axis(), self._quantiles
        if axis.step and x[-1] - x[0] < _MAX_CELLS * axis.step:
            return np.append(self.levels(), x[-1] + axis.step) - axis.step / 2
        heaviest = self._section.warps[int(np.bincount(self._section.owners).argmax())]
        x = np.union1d(x, heaviest.knots[0][0].clip(x[0], x[-1]))
        if axis.step:
            return np.unique(axis.place(x) + np.array([[-0.5], [0.5]]) * axis.step)
        return integrate(self._pdf, x)[0]
