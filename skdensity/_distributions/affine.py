"""The law of x, when an invertible affine function of it has a known law."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.support import Support
from .._typing import Array
from ..exceptions import UnsupportedError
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

    def knots(self) -> Array:
        """There are none with several features."""
        raise UnsupportedError("Knots need one feature.")

    def squared_norm(self) -> float:
        """Integral of the squared density."""
        return float(self.base.squared_norm() * np.exp(self._log_jacobian))

    @cached_property
    def _normal(self) -> Distribution | None:
        """The same law without the map, if it is made of normal laws."""
        return self.base.affine_image(self.offset, self._inverse)

    def _closed_form(self) -> Distribution:
        if self._normal is None:
            raise UnsupportedError(
                "Behind a transformer that mixes the features, only Gaussian kernels "
                "without bounds and Gaussian mixtures have marginals and conditionals. "
                "Use one of those, or a transformer that keeps the features apart."
            )
        return self._normal

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row."""
        return super().cdf(X) if self._normal is None else self._normal.cdf(X)

    def marginal(self, features: Array) -> Distribution:
        """Law of these distinct features, in that order."""
        return self._closed_form().marginal(features)

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Law of the other features, given the values of these."""
        return self._closed_form().conditional(features, values)
