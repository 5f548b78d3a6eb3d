"""Inputs for a process that tilts a base measure: a function of each feature's rank."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from .._typing import Array

_SCORES = np.linspace(-3, 3, 25)
# A normal score s goes to 2 Φ(s / _SPREAD) - 1. Plain ranks would leave the tails no
# room, and plain scores waste it on them; tuned on real tables.
_SPREAD = 1.3
_IMAGES = (2 * ndtr(_SCORES / _SPREAD) - 1) / (2 * ndtr(_SCORES[-1] / _SPREAD) - 1)


@dataclass(frozen=True, eq=False)
class QuantileMap:
    """Maps onto [-1, 1] that are linear between ``knots`` (d, k), and constant beyond."""

    knots: Array

    @classmethod
    def of(cls, points: Array) -> Self:
        """Put the knots at quantiles of some draws (n, d)."""
        return cls(np.quantile(points, ndtr(_SCORES), axis=0).T)

    def __call__(self, X: Array) -> Array:
        """The images (m, d) of the rows."""
        pairs = zip(X.T, self.knots, strict=True)
        return np.array([np.interp(x, knots, _IMAGES) for x, knots in pairs]).T

    def inverse(self, U: Array) -> Array:
        """Rows (m, d) that have these images."""
        pairs = zip(U.T, self.knots, strict=True)
        return np.array([np.interp(u, _IMAGES, knots) for u, knots in pairs]).T
