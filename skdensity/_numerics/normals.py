"""The algebra of weighted normal laws."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, owens_t

from .._typing import Array
from .chunks import chunks


@dataclass(eq=False)
class Normals:
    """Positive weights (k,), means (k, d) and covariances (k, d, d)."""

    weights: Array
    means: Array
    covariances: Array

    @cached_property
    def _roots(self) -> Array:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def _whiteners(self) -> Array:
        return np.linalg.inv(self._roots)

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

    def marginal(self, features: Array) -> Self:
        """Law of these distinct features, in that order."""
        block = self.covariances[:, features][:, :, features]
        return replace(self, means=self.means[:, features], covariances=block)

    def _given(self, features: Array, values: Array) -> tuple[Array, Array, Array]:
        """Each component's log evidence, then its mean and covariance for the rest."""
        others = np.setdiff1d(np.arange(self.means.shape[1]), features)
        fixed, free = self.marginal(features), self.marginal(others)
        cross = self.covariances[:, features][:, :, others]
        slopes = np.linalg.solve(fixed.covariances, cross).mT
        means = free.means + np.einsum("kij,kj->ki", slopes, values - fixed.means)
        log_evidence = fixed.log_terms(values[None])[:, 0]
        return log_evidence, means, free.covariances - slopes @ cross


def bivariate_cdf(h: Array, k: Array, rho: Array | float) -> Array:
    """The standard bivariate normal distribution function, by Owen's T function."""
    h, k = (np.where(np.abs(z) < 1e-100, 1e-100, z) for z in (h, k))
    root = np.sqrt(1 - rho**2)
    return (
        (ndtr(h) + ndtr(k) - (h * k < 0)) / 2
        - owens_t(h, (k / h - rho) / root)
        - owens_t(k, (h / k - rho) / root)
    )
