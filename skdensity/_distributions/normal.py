"""Mixtures of normal laws, for which nearly everything has a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from .._data.layout import patterns
from .._data.support import Support
from .._numerics.chunks import chunks
from .._numerics.normals import Normals, bivariate_cdf
from .._typing import Array
from ..kernels import GAUSSIAN
from .base import Distribution, draw_indices, weighted_moments
from .conditionals import Conditionals, KernelConditionals, without_feature
from .mixture import posterior_weights
from .warped import Linear, Warped


@dataclass(eq=False)
class NormalMixture(Normals, Distribution):
    """Positive weights (k,) that sum to 1, means (k, d) and covariances (k, d, d)."""

    def __post_init__(self) -> None:
        self.support = Support.everywhere(self.means.shape[1])

    @property
    def _stds(self) -> Array:
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))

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
                masses = bivariate_cdf(z[..., 0], z[..., 1], rho)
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

    def conditional(self, features: Array, values: Array) -> "NormalMixture":
        """Law of the other features, given the values of these."""
        log_evidence, means, covariances = self._given(features, values)
        weights = posterior_weights(log_evidence, values)
        kept = weights > 0
        return NormalMixture(weights[kept], means[kept], covariances[kept])

    def conditionals(self, X: Array, feature: int) -> Conditionals:
        """For each row, the normal mixture of one feature given the other cells."""
        X = without_feature(self, X, feature)
        terms, means, variances = np.empty((3, len(X), len(self.weights)))
        for rows, given in patterns(X):
            fixed, values = self.marginal(given), X[rows][:, given]
            cross = self.covariances[:, given, feature]
            slopes = np.linalg.solve(fixed.covariances, cross[..., None])[..., 0]
            terms[rows] = fixed.log_terms(values).T
            means[rows] = (
                values @ slopes.T
                + self.means[:, feature]
                - (slopes * fixed.means).sum(1)
            )
            variances[rows] = self.covariances[:, feature, feature] - (
                slopes * cross
            ).sum(1)
        return KernelConditionals(
            GAUSSIAN, softmax(terms, axis=1), means, np.sqrt(variances)
        )

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance."""
        mean, between = weighted_moments(self.means, self.weights)
        return mean, between + np.tensordot(self.weights, self.covariances, 1)

    def entropy(self) -> float:
        """Minus the expected log density; in closed form for one component."""
        if len(self.weights) > 1:
            return super().entropy()
        return float(np.linalg.slogdet(2 * np.pi * np.e * self.covariances[0])[1] / 2)

    def affine_image(self, origin: Array, matrix: Array) -> "NormalMixture":
        """Law of ``(x - origin) @ matrix``."""
        covariances = matrix.T @ self.covariances @ matrix
        return NormalMixture(self.weights, (self.means - origin) @ matrix, covariances)

    def rescaled(self, center: Array, unit: Array) -> Distribution:
        """The law of ``center + unit * x``, kept apart lest variances overflow."""
        return Warped(
            self, [Linear(c, 1 / u) for c, u in zip(center, unit, strict=True)]
        )

    def squared_norm(self) -> float:
        """The density at 0 of the difference of two independent draws."""
        terms = [
            NormalMixture(self.weights, self.means, self.covariances + own).log_pdf(
                mean[None]
            )[0]
            for mean, own in zip(self.means, self.covariances, strict=True)
        ]
        return float(self.weights @ np.exp(terms))
