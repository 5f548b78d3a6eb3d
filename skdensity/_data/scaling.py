"""A bandwidth, and the change of coordinates that makes its kernel a standard one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh

from .._typing import Array

# Whitened coordinates stop here, so that their squares stay finite.
_FAR = 1e145


@dataclass(frozen=True, eq=False)
class Bandwidth:
    """A kernel's standard deviations (d,), and its correlation matrix unless diagonal.

    They are kept apart because the covariance overflows long before the data do.
    """

    scale: Array
    correlation: Array | None = None

    @classmethod
    def from_matrix(cls, matrix: Array, unit: Array | float = 1.0) -> Self:
        """From a covariance matrix, measured in ``unit`` along each feature."""
        scale = np.sqrt(np.diag(matrix))
        correlation = (matrix + matrix.T) / 2 / scale / scale[:, None]
        np.fill_diagonal(correlation, 1)
        diagonal = np.abs(correlation - np.eye(len(scale))).max() < 1e-12
        return cls(scale * unit, None if diagonal else correlation)

    def __mul__(self, factor: Array | float) -> Self:
        return type(self)(self.scale * factor, self.correlation)

    def __getitem__(self, features: Any) -> Self:
        if self.correlation is None:
            return type(self)(self.scale[features])
        return self.from_matrix(
            self.correlation[np.ix_(features, features)], self.scale[features]
        )

    def matrix(self, unit: Array | float = 1.0) -> Array:
        """The covariance matrix, measured in ``unit`` along each feature."""
        scale = self.scale / unit
        with np.errstate(over="ignore"):
            if self.correlation is None:
                return np.diag(scale**2) if len(scale) > 1 else scale[None] ** 2
            return self.correlation * scale * scale[:, None]

    def at_least(self, floor: "Bandwidth") -> Self:
        """Widened to ``floor`` in every direction; if it is diagonal, along every feature."""
        if self.correlation is None:
            return type(self)(np.maximum(self.scale, floor.scale))
        # As shares of their sum, both stay within 1 however much they differ.
        unit = np.maximum(self.scale, floor.scale)
        least = floor.matrix(unit)
        both = self.matrix(unit) + least
        shares, vectors = eigh(least, both)
        directions = both @ vectors
        larger = np.maximum(shares, 1 - shares)
        return self.from_matrix((directions * larger) @ directions.T, unit)

    @cached_property
    def root(self) -> Array:
        """Cholesky factor of the correlation matrix."""
        if self.correlation is None:
            return np.eye(len(self.scale))
        return np.linalg.cholesky(self.correlation)

    @cached_property
    def _inverse_root(self) -> Array:
        return np.linalg.inv(self.root)

    @cached_property
    def log_volume(self) -> float:
        """Log of the Jacobian of `color`."""
        slant = 0 if self.correlation is None else np.log(np.diag(self.root)).sum()
        return float(np.log(self.scale).sum() + slant)

    def whiten(self, X: Array, origin: Array) -> Array:
        """Coordinates (n, d) of rows, about an origin and in bandwidths; column-major."""
        Z = np.empty(X.shape[::-1])
        with np.errstate(over="ignore"):
            np.subtract(X.T, origin[:, None], out=Z)
            Z /= self.scale[:, None]
        Z.clip(-_FAR, _FAR, out=Z)
        return (Z if self.correlation is None else self._inverse_root @ Z).T

    def color(self, Z: Array) -> Array:
        """Turn whitened offsets back into offsets in the data's units."""
        return (Z if self.correlation is None else Z @ self.root.T) * self.scale
