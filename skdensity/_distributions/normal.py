"""Mixtures of normal laws, for which nearly everything has a closed form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, owens_t

from .._data.support import Support
from .._numerics.chunks import chunks
from .._typing import Array
from .base import Distribution, draw_indices
from .mixture import posterior_weights
from .warped import Line, Warped


@dataclass(eq=False)
class NormalMixture(Distribution):
    """Positive weights (k,) that sum to 1, means (k, d) and covariances (k, d, d)."""

    weights: Array
    means: Array
    covariances: Array

    def __post_init__(self) -> None:
        self.support = Support.everywhere(self.means.shape[1])

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _whiteners(self) -> Array:
        return np.linalg.inv(self._roots)

    @property
    def _stds(self) -> Array:
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))

    def log_terms(self, X: Array) -> Array:
        """Log of each component's weighted density, of shape (k, m)."""
        diagonals = self._roots.diagonal(axis1=1, axis2=2)
        peaks = np.log(self.weights) - np.log(np.sqrt(2 * np.pi) * diagonals).sum(1)
        with np.errstate(over="ignore", invalid="ignore"):
            z = self._whiteners @ (X.T - self.means[:, :, None])
            return peaks[:, None] - np.fmin((z * z).sum(axis=1), np.inf) / 2

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        out = np.empty(len(X))
        for rows in chunks(len(X), self.means.size, 2**17):
            out[rows] = np.logaddexp.reduce(self.log_terms(X[rows]))
        return out

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row; exact for one or two features."""
        if self.n_features > 2:
            return super().cdf(X)
        out, stds = np.empty(len(X)), self._stds
        for rows in chunks(len(X), self.means.size):
            with np.errstate(over="ignore"):
                z = ((X[rows, None] - self.means) / stds).clip(-40, 40)
            if self.n_features == 1:
                masses = ndtr(z[..., 0])
            else:
                rho = self.covariances[:, 0, 1] / stds.prod(axis=1)
                masses = _bivariate_cdf(z[..., 0], z[..., 1], rho)
            out[rows] = masses @ self.weights
        return out

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""
        which = draw_indices(self.weights, n, rng)
        X = rng.standard_normal((n, self.n_features))
        for rows in chunks(n, self.n_features**2):
            k = which[rows]
            X[rows] = self.means[k] + np.einsum("nij,nj->ni", self._roots[k], X[rows])
        return X

    def knots(self) -> Array:
        """Points half a standard deviation apart in each component, then its tails."""
        steps = np.r_[-38, -24, -16, -12, np.linspace(-9, 9, 37), 12, 16, 24, 38]
        return np.unique(self.means + self._stds * steps)

    def marginal(self, features: Array) -> "NormalMixture":
        """Law of these distinct features, in that order."""
        block = self.covariances[:, features][:, :, features]
        return NormalMixture(self.weights, self.means[:, features], block)

    def conditional(self, features: Array, values: Array) -> "NormalMixture":
        """Law of the other features, given the values of these."""
        fixed, free = self.marginal(features), self.marginal(self.others(features))
        cross = self.covariances[:, features][:, :, self.others(features)]
        slopes = np.linalg.solve(fixed.covariances, cross).mT
        weights = posterior_weights(fixed.log_terms(values[None])[:, 0], values)
        means = free.means + np.einsum("kij,kj->ki", slopes, values - fixed.means)
        kept = weights > 0
        covariances = free.covariances - slopes @ cross
        return NormalMixture(weights[kept], means[kept], covariances[kept])

    def rescaled(self, center: Array, unit: Array) -> Distribution:
        """The law of ``center + unit * x``, kept apart lest variances overflow."""
        return Warped(self, [Line(c, 1 / u) for c, u in zip(center, unit, strict=True)])

    def squared_norm(self) -> float:
        """The density at 0 of the difference of two independent draws."""
        terms = [
            NormalMixture(self.weights, self.means, self.covariances + own).log_pdf(
                mean[None]
            )[0]
            for mean, own in zip(self.means, self.covariances, strict=True)
        ]
        return float(self.weights @ np.exp(terms))


def _bivariate_cdf(h: Array, k: Array, rho: Array) -> Array:
    """The standard bivariate normal distribution function, by Owen's T function."""
    h, k = (np.where(np.abs(z) < 1e-100, 1e-100, z) for z in (h, k))
    root = np.sqrt(1 - rho**2)
    return (
        (ndtr(h) + ndtr(k) - (h * k < 0)) / 2
        - owens_t(h, (k / h - rho) / root)
        - owens_t(k, (h / k - rho) / root)
    )
