"""The interface of every fitted distribution, with its general numerical routes."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._data.layout import patterns
from .._data.support import Support
from .._numerics.adaptive import integrate, lobatto
from .._numerics.chunks import chunks
from .._numerics.empirical import SLICES, tabulated_cdf
from .._numerics.quadrature import gauss_legendre, invert
from .._typing import Array
from . import conditionals
from .dominance import count_dominated

# Sizes of the seeded samples that stand in for integrals over several features.
CDF_POINTS = 2**18
_MEAN_POINTS = 2**15


class Distribution(ABC):
    """A fitted probability density, on plain arrays that are already checked.

    A subclass needs `log_pdf` and `sample`. Every other method has a numerical route
    through those two, to be overridden where there is a closed form. Arguments are
    finite float64 arrays; ``X`` has shape (m, d).

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity.base import Distribution
    >>> class Laplace(Distribution):
    ...     def log_pdf(self, X):
    ...         return -np.abs(X[:, 0]) - np.log(2)
    ...
    ...     def sample(self, n, rng):
    ...         return rng.laplace(size=(n, 1))
    >>> Laplace().ppf(np.array([0.75])).round(6)
    array([0.693147])
    """

    support: Support

    if not TYPE_CHECKING:  # a default as a property would become a dataclass's default

        def __getattr__(self, name: str) -> Support:
            if name != "support":
                return super().__getattribute__(name)
            d = self.sample(1, np.random.default_rng(0)).shape[1]
            return vars(self).setdefault(name, Support.everywhere(d))

    @property
    def n_features(self) -> int:
        """Number of features."""
        return len(self.support)

    @abstractmethod
    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""

    def log_pdf_observed(self, X: Array) -> Array:
        """Log density of the cells of each row that are not NaN, of shape (m,)."""
        if len(X) and not np.isnan(X.max()):
            return self.log_pdf(X)
        out = np.zeros(len(X))
        for rows, features in patterns(X):
            if len(features):
                out[rows] = self.on(features).log_pdf(X[rows][:, features])
        return out

    def marginal(self, features: Array) -> "Distribution":
        """Law of these distinct features, in that order."""
        from .numerical import Integrated

        return Integrated(self, features)

    def conditional(self, features: Array, values: Array) -> "Distribution":
        """Law of the other features, given values of these, in increasing order."""
        from .numerical import Sliced

        return Sliced(self, features, values)

    def conditionals(self, X: Array, feature: int) -> conditionals.Conditionals:
        """For each row, the law of one feature given the other cells that are not NaN."""
        return conditionals.tabulate(self, X, feature)

    def on(self, features: Array) -> "Distribution":
        """The `marginal`, which is the law itself if all features are listed in order."""
        everything = np.array_equal(features, np.arange(self.n_features))
        return self if everything else self.marginal(features)

    def others(self, features: Array) -> Array:
        """The features that are not listed, in order."""
        return np.setdiff1d(np.arange(self.n_features), features)

    def keeps_to(self, box: Support) -> bool:
        """Whether every draw lies in a box."""
        return self.support.lies_in(box)

    def affine_image(self, origin: Array, matrix: Array) -> "Distribution | None":
        """Law of ``(x - origin) @ matrix``, if it belongs to the same family."""
        return None

    def _pdf(self, x: Array) -> Array:
        return np.exp(self.log_pdf(x[:, None]))

    def _landmarks(self) -> Array:
        """For one feature: values near which all the mass lies."""
        return self.sample(2048, np.random.default_rng(0))[:, 0]

    def knots(self) -> Array:
        """For one feature: sorted points that span the mass and resolve the density."""
        x = np.unique(self._landmarks())
        # Thin the bulk, but keep each point that may be alone under a narrow peak.
        gaps = np.diff(x, prepend=-np.inf, append=np.inf)
        alone = np.maximum(gaps[:-1], gaps[1:]) > 8 * np.median(gaps)
        x = np.union1d(x[:: 1 + len(x) // 256], np.r_[x[0], x[alone], x[-1]])
        tail = (np.ptp(x) or 1.0) * 2.0 ** np.arange(-12, 24)
        knots = np.r_[x[0] - tail, x, x[-1] + tail]
        knots = np.unique(knots.clip(self.support.low, self.support.high))
        return integrate(self._pdf, knots)[0]

    @cached_property
    def _cumulative(self) -> tuple[Array, Array]:
        """For one feature: fine knots, and the mass below each."""
        knots, masses = integrate(self._pdf, self.knots())
        return knots, np.r_[0, masses.cumsum()]

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row.

        Here by quadrature for one feature, and else from seeded draws, with a standard
        error of at most 1e-3.
        """
        d, rng = self.n_features, np.random.default_rng(0)
        if d == 1:
            knots, below = self._cumulative
            x = X[:, 0].clip(knots[0], knots[-1])
            left = knots.searchsorted(x, "right") - 1
            return (below[left] + lobatto(self._pdf, knots[left], x)) / below[-1]
        if d in SLICES:
            return tabulated_cdf(self.sample(CDF_POINTS, rng).T.copy(), X)
        out = np.zeros(len(X))
        for batch in chunks(CDF_POINTS, d, 2**22):
            out += count_dominated(self.sample(batch.stop - batch.start, rng), X)
        return out / CDF_POINTS

    def ppf(self, q: Array) -> Array:
        """For one feature: quantiles at levels strictly between 0 and 1."""
        tolerance = np.minimum(1e-9, 1e-6 * np.minimum(q, 1 - q))
        x = invert(lambda x: self.cdf(x[:, None]), q, self.knots(), tolerance)
        return self.snap(x)

    def levels(self) -> Array:
        """For one feature: the increasing values that hold a mass of their own."""
        return np.empty(0)

    def snap(self, x: Array) -> Array:
        """For one feature: move the values that are all but on an atom onto it."""
        return x

    def ends(self) -> tuple[float, float]:
        """For one feature: the quantiles at levels 0 and 1."""
        return self.support.low[0], self.support.high[0]

    def typical_points(self) -> Array:
        """Fixed points whose mean approximates an expectation."""
        if self.n_features == 1:
            return self.ppf((np.arange(_MEAN_POINTS) + 0.5) / _MEAN_POINTS)[:, None]
        return self.sample(_MEAN_POINTS, np.random.default_rng(0))

    def moments(self) -> tuple[Array, Array]:
        """The mean (d,) and the covariance (d, d); by quadrature or from seeded draws."""
        if self.n_features > 1:
            return weighted_moments(self.sample(CDF_POINTS, np.random.default_rng(0)))
        nodes, weights = gauss_legendre(self._cumulative[0])
        return weighted_moments(nodes[:, None], weights * self._pdf(nodes))

    def entropy(self) -> float:
        """Minus the expected log density."""
        return float(-self.log_pdf(self.typical_points()).mean())

    def log_hdr_level(self, mass: Array) -> Array:
        """Log of the density above which that much mass lies."""
        return np.quantile(
            self.log_pdf(self.typical_points()), 1 - mass, method="lower"
        )

    def squared_norm(self) -> float:
        """Integral of the squared density."""
        if self.n_features == 1:
            nodes, weights = gauss_legendre(self.knots())
            return float(weights @ np.exp(2 * self.log_pdf(nodes[:, None])))
        return float(np.exp(self.log_pdf(self.typical_points())).mean())


def weighted_moments(X: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The mean and the covariance of weighted points."""
    covariance = np.cov(X.T, aweights=weights, ddof=0)
    return np.average(X, axis=0, weights=weights), np.atleast_2d(covariance)


def no_density_at(values: Array) -> ValueError:
    """The error for conditioning on values that cannot occur."""
    return ValueError(
        f"Cannot condition on {values.tolist()}: the density there is 0. Choose values "
        "nearer to the data."
    )


def draw_indices(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """Draw n positions in proportion to the weights, in time linear in both."""
    if n < len(weights) // 16:
        return rng.choice(len(weights), n, p=weights / weights.sum())
    repeats = rng.multinomial(n, weights / weights.sum())
    return rng.permutation(np.repeat(np.arange(len(weights)), repeats))
