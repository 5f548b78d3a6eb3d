"""Mixtures of normal laws, for which nearly everything has a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from .._data.support import Support
from .._numerics.chunks import chunks
from .._numerics.normals import Normals, bivariate_cdf
from .._typing import Array
from .base import Distribution, draw_indices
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
