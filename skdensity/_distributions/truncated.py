"""A distribution restricted to a box, and scaled back to mass 1."""

from dataclasses import dataclass

import numpy as np

from .._data.support import Support
from .._typing import Array
from ..exceptions import UnsupportedError
from .base import Distribution

# A mass that may be lost without any correction.
_NEGLIGIBLE = 1e-9
_N_DRAWS = 2**18


def truncate(base: Distribution, box: Support) -> Distribution:
    """Restrict a distribution to a box, unless it lies there already."""
    return base if base.keeps_to(box) else Truncated(base, box)


def _lost_masses(base: Distribution, box: Support) -> Array:
    """Each feature's mass outside its interval."""
    lost = np.zeros(len(box))
    for j in np.flatnonzero(box.bounded):
        law = base if len(box) == 1 else base.marginal(np.array([j]))
        ends = np.array([box.low[j], box.high[j]])
        levels, finite = np.array([0.0, 1.0]), np.isfinite(ends)
        levels[finite] = law.cdf(ends[finite, None])
        lost[j] = max(0, 1 - (levels[1] - levels[0]))
    return lost


@dataclass(eq=False)
class Truncated(Distribution):
    """The law of ``base``, given that it falls in ``box``."""

    base: Distribution
    box: Support

    def __post_init__(self) -> None:
        own = self.base.support
        self.support = Support(
            np.maximum(own.low, self.box.low),
            np.minimum(own.high, self.box.high),
            own.periodic,
        )
        try:
            self._lost = _lost_masses(self.base, self.box)
        except UnsupportedError:
            self._lost = self._outside().mean(axis=0)
        self._mass = 1 - self._lost.sum()
        if np.count_nonzero(self._lost > _NEGLIGIBLE) > 1:
            # What lies outside on several features was taken away several times.
            self._mass += np.maximum(self._outside().sum(axis=1) - 1, 0).mean()
        if self._mass < _NEGLIGIBLE:
            raise ValueError(
                "The estimator puts next to no mass within the bounds, so it cannot be "
                "cut off there. Use one that takes bounds, such as ParzenDensity."
            )

    def _outside(self) -> Array:
        X = self.base.sample(_N_DRAWS, np.random.default_rng(0))
        return (self.box.low > X) | (self.box.high < X)

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        inside = self.base.log_pdf(X) - np.log(self._mass)
        return np.where(self.box.contains(X), inside, -np.inf)

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row."""
        if self.n_features > 1 and self._lost.sum() <= 1e-6:
            return self.base.cdf(X)
        if self.n_features > 1:
            return super().cdf(X)
        low, high = self.box.low, self.box.high
        below = self.base.cdf(low[None])[0] if np.isfinite(low[0]) else 0.0
        return (self.base.cdf(X.clip(low, high)) - below) / self._mass

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws: by rejection, or as quantiles where that is wasteful."""
        if self.n_features == 1 and self._mass < 0.1 and n:
            return self.ppf(rng.uniform(1e-12, 1, n))[:, None]
        X = np.empty((0, self.n_features))
        while len(X) < n:
            wanted = int((n - len(X)) / self._mass) + 1
            draws = self.base.sample(min(wanted, max(2 * n, _N_DRAWS)), rng)
            X = np.r_[X, draws[self.box.contains(draws)]]
        return X[:n]

    def knots(self) -> Array:
        """The knots of the base that lie in the box, and the ends that cut it."""
        return np.unique(self.base.knots().clip(self.box.low, self.box.high))

    def ends(self) -> tuple[float, float]:
        """The quantiles at levels 0 and 1."""
        low, high = np.clip(self.base.ends(), self.box.low, self.box.high)
        return low, high

    def marginal(self, features: Array) -> Distribution:
        """Law of these features; in closed form if the box cuts nothing off the others."""
        if self._lost[self.others(features)].sum() > 1e-6:
            return super().marginal(features)
        return truncate(self.base.marginal(features), self.box[features])

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Law of the other features, given the values of these."""
        box = self.box[self.others(features)]
        return truncate(self.base.conditional(features, values), box)
