"""The law of a table with levels and atoms, from a law of its states and coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from .._data.kinds import Kind
from .._data.layout import Layout
from .._data.support import Support
from .._numerics.chunks import chunks
from .._numerics.quadrature import gauss_legendre
from .._typing import Array
from .base import Distribution, no_density_at, weighted_moments
from .conditionals import BATCH_VALUES, Conditionals, Repeated


def mix(base: Distribution, layout: Layout, box: Support) -> Distribution:
    """The law of the table; it is the base itself if no column has levels."""
    return Mixed(base, layout, box) if layout.n_states else base


@dataclass(eq=False)
class Mixed(Distribution):
    """A level's density is its probability over the width of its cell.

    Attributes
    ----------
    base : Distribution
        The law of the layout's columns. Its states are whole numbers, and its density is
        a probability in each. It needs ``log_pdf``, ``sample``, ``marginal`` and
        ``conditional``.
    layout : Layout
    box : Support
        The bounds of the table's columns. The cell of a level may reach beyond them.
    """

    base: Distribution
    layout: Layout
    box: Support

    def __post_init__(self) -> None:
        low, high = self.box.low.copy(), self.box.high.copy()
        for j in self.layout.with_state:
            left, right = self.layout.kinds[j].cells
            low[j], high[j] = min(low[j], left[0]), max(high[j], right[-1])
        self.support = Support(low, high, self.box.periodic)

    def keeps_to(self, box: Support) -> bool:
        """Whether every draw lies in a box, as the cell of a level need not."""
        return self.box.lies_in(box)

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        return self.log_pdf_observed(X)

    def split(self, X: Array) -> tuple[Array, Array]:
        """As `Layout.split`. Levels that never occur together count as never seen."""
        layout, k = self.layout, self.layout.n_states
        Z, log_factor = layout.split(X)
        states = self.base.on(np.arange(k))
        if len(rows := np.flatnonzero(np.isneginf(states.log_pdf_observed(Z[:, :k])))):
            Z[rows, :k] = np.nan
            log_factor[rows] += min(
                layout.kinds[j].log_unseen for j in layout.with_state
            )
        return Z, log_factor

    def log_pdf_observed(self, X: Array) -> Array:
        """Log density of the cells that are not NaN."""
        Z, out = self.layout.split(X)
        out += self.base.log_pdf_observed(Z)
        if (empty := np.isneginf(out)).any():
            Z, log_factor = self.split(X[empty])
            out[empty] = log_factor + self.base.log_pdf_observed(Z)
        out[((self.support.low > X) | (self.support.high < X)).any(axis=1)] = -np.inf
        return out

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        return self.layout.join(self.base.sample(n, rng))

    def marginal(self, features: Array) -> Distribution:
        """Law of these distinct features, in that order."""
        base = self.base.on(self.layout.columns(features))
        return mix(base, self.layout[features], self.box[features])

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Law of the other features. A value that was never seen tells nothing."""
        free, row = self.others(features), np.full((1, self.n_features), np.nan)
        row[0, features] = values
        if np.isneginf(self.log_pdf_observed(row)[0]):
            raise no_density_at(values)
        z = self.split(row)[0][0]
        known = np.flatnonzero(~np.isnan(z))
        kept = np.union1d(known, self.layout.columns(free))
        base = self.base.on(kept)
        if len(known):
            base = base.conditional(kept.searchsorted(known), z[known])
        return mix(base, self.layout[free], self.box[free])

    def conditionals(self, X: Array, feature: int) -> Conditionals:
        """For each row, the law of one feature given the other cells."""
        X, kind = X.copy(), self.layout.kinds[feature]
        X[:, feature] = np.nan
        Z, columns = self.split(X)[0], self.layout.columns([feature])
        if not kind.has_levels:
            return self.base.conditionals(Z, columns[0])
        masses = self._state_masses(Z, columns[0], kind.n_states)
        if not kind.has_continuum:
            return LevelConditionals(kind, masses, None)
        Z[:, columns[0]] = len(kind.levels)
        return LevelConditionals(kind, masses, self.base.conditionals(Z, columns[1]))

    def _state_masses(self, Z: Array, column: int, n_states: int) -> Array:
        """The probability (m, n_states) of each state of one column."""
        Z = np.vstack([Z, np.full(Z.shape[1], np.nan)])  # for rows that have no density
        terms = np.empty((len(Z), n_states))
        for rows in chunks(len(Z), n_states * Z.shape[1], BATCH_VALUES):
            tiled = Z[rows].repeat(n_states, axis=0)
            tiled[:, column] = np.arange(len(tiled)) % n_states
            terms[rows] = self.base.log_pdf_observed(tiled).reshape(-1, n_states)
        terms[np.isneginf(terms.max(axis=1))] = terms[-1]
        return softmax(terms[:-1], axis=1)

    @cached_property
    def parts(self) -> tuple[Array, Distribution | None]:
        """For one feature: each state's mass, and the law of the coordinate if any."""
        (kind,), first = self.layout.kinds, np.array([0])
        states = np.arange(float(kind.n_states))
        masses = softmax(self.base.on(first).log_pdf(states[:, None]))
        if not (kind.has_continuum and masses[-1]):
            return masses, None
        return masses, self.base.conditional(first, states[-1:])

    @property
    def _univariate(self) -> "LevelConditionals":
        masses, law = self.parts
        rest = None if law is None else Repeated(law, 1)
        return LevelConditionals(self.layout.kinds[0], masses[None], rest)

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row, with all that of a level at its own value."""
        if self.n_features == 1:
            return self._univariate.cdf(X.T)[0]
        X = X.copy()
        for j in self.layout.with_state:
            X[:, j] = self.layout.kinds[j].snap(X[:, j])
        return super().cdf(X)

    def ppf(self, q: Array) -> Array:
        """Quantiles."""
        return self._univariate.ppf(q[None])[0]

    def levels(self) -> Array:
        """The values that hold a mass of their own."""
        return self.layout.kinds[0].levels

    def snap(self, x: Array) -> Array:
        """Move the values that are all but on a level onto it."""
        return self.layout.kinds[0].snap(x)

    def _with_continuum(self, own: Array, of_law: Array | tuple[float, float]) -> Array:
        return np.r_[own, self.layout.kinds[0].unsqueeze(np.asarray(of_law))]

    def knots(self) -> Array:
        """The edges of the cells, both sides of each jump, and the continuum's knots."""
        (kind,), law = self.layout.kinds, self.parts[1]
        edges = np.r_[*kind.cells, kind.levels - 1.5 * kind.tolerance, kind.levels]
        return np.unique(
            edges if law is None else self._with_continuum(edges, law.knots())
        )

    def ends(self) -> tuple[float, float]:
        """The least and the greatest value that can be drawn."""
        (masses, law), levels = self.parts, self.layout.kinds[0].levels
        x = levels[masses[: len(levels)] > 0]
        x = x if law is None else self._with_continuum(x, law.ends())
        return x.min(), x.max()

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance, with each level's mass at its own value."""
        if self.n_features > 1:
            return self._joint_moments()
        (masses, law), levels = self.parts, self.layout.kinds[0].levels
        x, weights = levels, masses[: len(levels)]
        if law is not None:
            nodes, lengths = gauss_legendre(law.knots())
            spread = lengths * np.exp(law.log_pdf(nodes[:, None]))
            x = self._with_continuum(x, nodes)
            weights = np.r_[weights, spread * (masses[-1] / spread.sum())]
        return weighted_moments(x[:, None], weights)

    def _joint_moments(self) -> tuple[Array, Array]:
        """Each marginal's own; only the correlations of a column of levels are drawn."""
        mean, covariance = super().moments()
        drawn = np.sqrt(covariance.diagonal()).clip(1e-300)
        correlation, std = covariance / drawn / drawn[:, None], np.empty(len(mean))
        states = self.layout.with_state
        for block in filter(len, [*states[:, None], self.others(states)]):
            mean[block], part = self.marginal(block).moments()
            std[block] = own = np.sqrt(part.diagonal()).clip(1e-150)
            correlation[np.ix_(block, block)] = part / own / own[:, None]
        return mean, correlation * std * std[:, None]

    def squared_norm(self) -> float:
        """The expected density."""
        return float(np.exp(self.log_pdf(self.typical_points())).mean())


@dataclass(frozen=True, eq=False)
class LevelConditionals(Conditionals):
    """For each row, masses (m, n_states) on one kind's states, and a law for its continuum."""

    kind: Kind
    masses: Array
    rest: Conditionals | None

    def __len__(self) -> int:
        return len(self.masses)

    @cached_property
    def _before(self) -> Array:
        """The mass of the levels before each, and last of all of them."""
        return np.pad(self.masses[:, : len(self.kind.levels)], [(0, 0), (1, 0)]).cumsum(
            1
        )

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        kind = self.kind
        k = kind.states(y).astype(np.intp)
        with np.errstate(divide="ignore"):
            out = np.log(np.take_along_axis(self.masses, k, 1)) - kind.log_widths[k]
        if self.rest is not None:
            out += np.where(
                k == len(kind.levels), self.rest.log_pdf(kind.squeeze(y)), 0
            )
        return np.where(k < 0, kind.log_unseen, out)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        k = (self.kind.levels - self.kind.tolerance).searchsorted(y, "right")
        out = np.take_along_axis(self._before, k, 1)
        if self.rest is not None:
            out += self.masses[:, -1:] * self.rest.cdf(self.kind.squeeze(y))
        return out

    def ppf(self, q: Array) -> Array:
        """Quantiles."""
        levels, before = self.kind.levels, self._before
        after = self.cdf(np.tile(levels, (len(self), 1)))
        k = np.zeros(q.shape, np.intp)
        for part in chunks(len(levels), q.size, BATCH_VALUES):
            k += (after[:, part, None] < q[:, None]).sum(axis=1)
        own = k.clip(max=len(levels) - 1)
        if self.rest is None:
            return levels[own]
        starts = np.take_along_axis(after - np.diff(before), own, 1)
        inner = (q - np.take_along_axis(before, k, 1)) / self.masses[:, -1:].clip(
            1e-300
        )
        on_level = (k < len(levels)) & (q > starts)
        inner = np.where(on_level, 0.5, inner.clip(1e-15, 1 - 1e-15))
        return np.where(
            on_level, levels[own], self.kind.unsqueeze(self.rest.ppf(inner))
        )

    def mean(self) -> Array:
        """Each law's mean."""
        kind = self.kind
        out = self.masses[:, : len(kind.levels)] @ kind.levels
        if self.rest is None:
            return out
        above = 1 - self.rest.cdf(np.tile(kind.squeeze(kind.levels), (len(self), 1)))
        widths = np.exp(kind.log_widths[:-1])
        shifts = kind.cells[0][0] - kind.squeeze(kind.levels)[0] + above @ widths
        return out + self.masses[:, -1] * (self.rest.mean() + shifts)
