"""Pair sums from the distances between rows, where a grid would be too large."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import eval_genlaguerre

from .._typing import Array
from .spectrum import into_shells


@dataclass(frozen=True, eq=False)
class Pairs:
    """Distinct rows (n, d) with their shares of the weight, and their effective number.

    They may be part of a larger sample, whose best bandwidth is ``thinning`` times theirs.
    """

    Z: Array
    shares: Array
    size: float
    thinning: float

    @property
    def n_features(self) -> int:
        """Number of features."""
        return self.Z.shape[1]

    @cached_property
    def mass(self) -> Array:
        """Weight of the rows paired with themselves, then of each pair as in `pdist`."""
        products = np.outer(self.shares, self.shares)
        return np.append(
            products.trace(), 2 * products[np.triu_indices_from(products, 1)]
        )

    @cached_property
    def shells(self) -> tuple[Array, Array]:
        """Squared distances in shells 0.1% thick, and their weights, beginning at 0."""
        squares = pdist(self.Z, "sqeuclidean").clip(1e-12, 1e12)
        squares, mass = into_shells(squares, self.mass[1:] + 1e-300, 0.001)
        return np.append(0, squares), np.append(self.mass[0], mass)

    def log_roughness(self, order: int, log_pilot: Array) -> Array:
        """Log of the estimated integral of the squared derivative of that order."""
        (squares, mass), d = self.shells, self.n_features
        t = np.multiply.outer(np.exp(-2 * log_pilot), squares / 2).clip(0, 600)
        total = (eval_genlaguerre(order, d / 2 - 1, t) * np.exp(-t)) @ mass
        log_peak = order * log(2) + lgamma(order + 1) - d / 2 * log(2 * pi)
        return (
            np.log(np.maximum(total, 1e-300)) + log_peak - (2 * order + d) * log_pilot
        )
