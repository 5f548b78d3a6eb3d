"""Marginals and conditionals of a law that offers only its density and its draws.

The hidden features are integrated by importance sampling. The proposal is a Student
copula with the law's own marginal quantiles, both read from its draws.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, softmax

from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._typing import Array
from .base import CDF_POINTS, Distribution, draw_indices, no_density_at

# Nodes for one hidden feature, and for several; and the draws that fit the proposal.
_N_NODES, _N_DRAWS = (2**9, 2**11), 2**14
# Tails heavier than the law's keep the importance weights bounded.
_FREEDOM = 4
_SCORES = np.linspace(-3, 3, 25)


class _Proposal:
    """Nodes for some features of a law, given values of the others."""

    def __init__(self, law: Distribution, given: Array):
        draws = law.sample(_N_DRAWS, np.random.default_rng(0))
        quantiles = np.quantile(draws, ndtr(_SCORES), axis=0).T
        self.given, self.hidden, self.quantiles = given, law.others(given), quantiles
        self.to_values = [make_interp_spline(_SCORES, x, 1) for x in quantiles]
        covariance = np.cov(self._scores(draws, np.arange(law.n_features)).T)
        covariance += 1e-9 * np.eye(len(covariance))
        cross = covariance[np.ix_(given, self.hidden)]
        self.slopes = np.linalg.solve(covariance[np.ix_(given, given)], cross)
        rest = covariance[np.ix_(self.hidden, self.hidden)] - cross.T @ self.slopes
        self.root = np.linalg.cholesky(rest)

    def _scores(self, X: Array, features: Array) -> Array:
        pairs = zip(X.T, self.quantiles[features], strict=True)
        return np.transpose([np.interp(x, knots, _SCORES) for x, knots in pairs])

    def nodes(self, values: Array, uniform: Array) -> tuple[Array, Array]:
        """Whole rows (m, k, d) for values (m, given), and the nodes' log density (m, k)."""
        noise = stats.t.ppf(uniform, _FREEDOM)
        scores = (self._scores(values, self.given) @ self.slopes)[
            :, None
        ] + noise @ self.root.T
        log_density = stats.t.logpdf(noise, _FREEDOM).sum(axis=1)
        log_density = log_density - np.log(self.root.diagonal()).sum()
        X = np.empty((*scores.shape[:2], len(self.quantiles)))
        X[..., self.given] = values[:, None]
        for j, z in zip(self.hidden, np.moveaxis(scores, -1, 0), strict=True):
            X[..., j] = self.to_values[j](z)
            log_density = log_density - np.log(self.to_values[j](z, 1))
        return X, log_density


@dataclass(eq=False)
class Integrated(Distribution):
    """The law of some features of ``base``."""

    base: Distribution
    features: Array

    def __post_init__(self) -> None:
        self.support = self.base.support[self.features]
        self.proposal = _Proposal(self.base, self.features)

    @cached_property
    def _uniform(self) -> Array:
        d = len(self.proposal.hidden)
        if d == 1:
            return (np.arange(_N_NODES[0])[:, None] + 0.5) / _N_NODES[0]
        return stats.qmc.Sobol(d, seed=0).random(_N_NODES[1])

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        d = self.base.n_features
        if self.n_features == d:
            return self.base.log_pdf(X[:, np.argsort(self.features)])
        out, k = np.empty(len(X)), len(self._uniform)
        for rows in chunks(len(X), k * d, 2**18):
            nodes, log_density = self.proposal.nodes(X[rows], self._uniform)
            joint = self.base.log_pdf(nodes.reshape(-1, d)).reshape(-1, k)
            out[rows] = log_sum_exp(joint - log_density) - np.log(k)
        return out

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        return self.base.sample(n, rng)[:, self.features]

    def marginal(self, features: Array) -> Distribution:
        """Law of these distinct features, in that order."""
        return Integrated(self.base, self.features[features])

    @cached_property
    def _polyline(self) -> tuple[Array, Array]:
        """For one feature: seeded draws in order, and their levels."""
        x = np.sort(self.sample(CDF_POINTS, np.random.default_rng(0))[:, 0])
        return x, np.linspace(0, 1, len(x))

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row, from seeded draws."""
        if self.n_features > 1:
            return super().cdf(X)
        return np.interp(X[:, 0], *self._polyline)

    def ppf(self, q: Array) -> Array:
        """Quantiles of those draws."""
        return np.interp(q, *self._polyline[::-1])

    def knots(self) -> Array:
        """Quantiles, and points beyond the last draws."""
        x = self.ppf(ndtr(np.linspace(-4.5, 4.5, 181)))
        tail = np.ptp(x) * 2.0 ** np.arange(-6, 3)
        knots = np.r_[x[0] - tail, x, x[-1] + tail]
        return np.unique(knots.clip(self.support.low, self.support.high))

    def moments(self) -> tuple[Array, Array]:
        """Those of the base."""
        mean, covariance = self.base.moments()
        return mean[self.features], covariance[np.ix_(self.features, self.features)]


@dataclass(eq=False)
class Sliced(Distribution):
    """The law of the other features of ``base``, given values of some."""

    base: Distribution
    features: Array
    values: Array

    def __post_init__(self) -> None:
        self._free = self.base.others(self.features)
        self.support = self.base.support[self._free]
        self._marginal = Integrated(self.base, self.features)
        self._log_mass = self._marginal.log_pdf(self.values[None])[0]
        if np.isneginf(self._log_mass):
            raise no_density_at(self.values)

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        rows = np.empty((len(X), self.base.n_features))
        rows[:, self.features], rows[:, self._free] = self.values, X
        return self.base.log_pdf(rows) - self._log_mass

    def _resample(self, n: int, rng: np.random.Generator) -> Array:
        out = np.empty((n, self.n_features))
        for rows in chunks(n, values=_N_DRAWS // 8):
            uniform = rng.uniform(1e-12, 1, (_N_DRAWS, self.n_features))
            (pool,), (log_density,) = self._marginal.proposal.nodes(
                self.values[None], uniform
            )
            weights = softmax(self.base.log_pdf(pool) - log_density)
            picks = draw_indices(weights, rows.stop - rows.start, rng)
            out[rows] = pool[picks][:, self._free]
        return out

    def _landmarks(self) -> Array:
        return self._resample(2048, np.random.default_rng(0))[:, 0]

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Random quantiles of one feature; for several, importance resampling."""
        if self.n_features == 1 and n:
            return self.ppf(rng.uniform(1e-12, 1, n))[:, None]
        return self._resample(n, rng)
