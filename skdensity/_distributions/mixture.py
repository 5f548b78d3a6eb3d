"""A convex mixture of any distributions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PPoly
from scipy.special import softmax

from .._data.support import Support
from .._numerics.adaptive import tabulate_cdf
from .._typing import Array
from .base import Distribution, no_density_at, weighted_moments
from .boxes import points_below
from .conditionals import Blend, Conditionals, without_feature

# Fewer points than this do not repay a table of the cdf.
_TABLE_POINTS = 2**15


def posterior_weights(log_evidence: Array, values: Array) -> Array:
    """The weights of components, given each one's weighted log density at the values."""
    if np.isneginf(log_evidence).all():
        raise no_density_at(values)
    return softmax(log_evidence)


@dataclass(eq=False)
class Mixture(Distribution):
    """Components with positive weights that sum to 1."""

    weights: Array
    components: Sequence[Distribution]

    def __post_init__(self) -> None:
        supports = [part.support for part in self.components]
        self.support = Support(
            np.min([support.low for support in supports], axis=0),
            np.max([support.high for support in supports], axis=0),
            np.all([support.periodic for support in supports], axis=0),
        )

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        return np.logaddexp.reduce(self._log_terms(X))

    log_pdf_observed = log_pdf

    def _log_terms(self, X: Array) -> Array:
        terms = np.array([part.log_pdf_observed(X) for part in self.components])
        return terms + np.log(self.weights)[:, None]

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row; for many values of one feature, from a table."""
        if self.n_features > 1 or len(X) < _TABLE_POINTS:
            return self._summed_cdf(X)
        out = self._table(X[:, 0])
        if (missed := np.isnan(out)).any():
            out[missed] = self._summed_cdf(X[missed])
        return out

    def _summed_cdf(self, X: Array) -> Array:
        return self.weights @ [part.cdf(X) for part in self.components]

    @cached_property
    def _table(self) -> PPoly:
        return tabulate_cdf(
            lambda x: self._summed_cdf(x[:, None]),
            lambda x: np.exp(self.log_pdf(x[:, None])),
            self.knots(),
        )

    def ppf(self, q: Array) -> Array:
        """Quantiles. Those on a level are looked up, since a search is slow to find a jump."""
        levels, out = self.levels(), np.full(len(q), np.nan)
        if 0 < len(levels) <= _TABLE_POINTS:
            upper = np.maximum.accumulate(self._summed_cdf(levels[:, None]))
            used, k = np.unique(upper[:-1].searchsorted(q), return_inverse=True)
            lower = self._summed_cdf(points_below(self, levels[used])[:, None])
            on_level = (lower[k] < q) & (q <= upper[used[k]])
            out[on_level] = levels[used[k[on_level]]]
        if (rest := np.isnan(out)).any():
            out[rest] = super().ppf(q[rest])
        return out

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""
        sizes = rng.multinomial(n, self.weights)
        draws = [np.empty((0, self.n_features))] + [
            part.sample(int(size), rng)
            for part, size in zip(self.components, sizes, strict=True)
            if size
        ]
        return np.concatenate(draws)[rng.permutation(n)]

    def knots(self) -> Array:
        """The knots of every component."""
        return np.unique(np.concatenate([part.knots() for part in self.components]))

    def keeps_to(self, box: Support) -> bool:
        """Whether every draw lies in a box."""
        return all(part.keeps_to(box) for part in self.components)

    def levels(self) -> Array:
        """The levels of every component."""
        return np.unique(np.concatenate([part.levels() for part in self.components]))

    def snap(self, x: Array) -> Array:
        """Move the values that are all but on a component's atom onto it."""
        for part in self.components:
            x = part.snap(x)
        return x

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance, from those of the components."""
        means, covariances = zip(*(p.moments() for p in self.components), strict=True)
        mean, between = weighted_moments(np.array(means), self.weights)
        return mean, between + np.tensordot(self.weights, covariances, 1)

    def conditionals(self, X: Array, feature: int) -> Conditionals:
        """The components' conditionals, weighted row by row."""
        X = without_feature(self, X, feature)
        parts = [part.conditionals(X, feature) for part in self.components]
        snap = self.on(np.array([feature])).snap
        return Blend(softmax(self._log_terms(X), axis=0), parts, snap)

    def ends(self) -> tuple[float, float]:
        """The outermost ends of the components."""
        lows, highs = zip(*(part.ends() for part in self.components), strict=True)
        return min(lows), max(highs)

    def marginal(self, features: Array) -> "Mixture":
        """Law of these distinct features, in that order."""
        parts = [part.marginal(features) for part in self.components]
        return Mixture(self.weights, parts)

    def conditional(self, features: Array, values: Array) -> "Mixture":
        """The components' conditionals, weighted by Bayes' rule."""
        row = np.full((1, self.n_features), np.nan)
        row[0, features] = values
        weights = posterior_weights(self._log_terms(row)[:, 0], values)
        kept = np.flatnonzero(weights).tolist()
        parts = [self.components[k].conditional(features, values) for k in kept]
        return Mixture(weights[kept], parts)
