"""The law of x, when an invertible affine function of it has a known law."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.support import Support
from .._typing import Array
from .base import Distribution


@dataclass(eq=False)
class Affine(Distribution):
    """``base`` is the law of ``x @ matrix + offset``, with two or more features."""

    base: Distribution
    matrix: Array
    offset: Array

    def __post_init__(self) -> None:
        self.support = Support.everywhere(len(self.matrix))
        self._inverse = np.linalg.inv(self.matrix)
        self._log_jacobian = np.linalg.slogdet(self.matrix)[1]

    def log_pdf(self, X: Array) -> Array:
        """The base's log density, plus the log Jacobian."""
        with np.errstate(over="ignore", invalid="ignore"):
            Z = np.nan_to_num(X @ self.matrix + self.offset, nan=np.finfo(float).max)
        return self.base.log_pdf(Z) + self._log_jacobian

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""
        return (self.base.sample(n, rng) - self.offset) @ self._inverse

    def squared_norm(self) -> float:
        """Integral of the squared density."""
        return float(self.base.squared_norm() * np.exp(self._log_jacobian))

    @cached_property
    def _normal(self) -> Distribution | None:
        """The same law without the map, if it is made of normal laws."""
        return self.base.affine_image(self.offset, self._inverse)

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row."""
        if self._normal is None:
            return super().cdf(X)
        return self._normal.cdf(X)

    def marginal(self, features: Array) -> Distribution:
        """Law of these distinct features, in that order."""
        if self._normal is None:
            return super().marginal(features)
        return self._normal.marginal(features)

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Law of the other features, given the values of these."""
        if self._normal is None:
            return super().conditional(features, values)
        return self._normal.conditional(features, values)

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance."""
        (mean, covariance), inverse = self.base.moments(), self._inverse
        return (mean - self.offset) @ inverse, inverse.T @ covariance @ inverse
