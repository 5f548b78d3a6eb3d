"""A continuous law of ``scipy.stats`` as a distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from .._data.support import Support
from .._typing import Array
from .base import Distribution


@dataclass(eq=False)
class ScipyLaw(Distribution):
    """One feature, with the law of a frozen ``rv_continuous``."""

    law: Any

    def __post_init__(self) -> None:
        self.support = Support.parse(self.law.support(), 1)

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        with np.errstate(over="ignore", divide="ignore"):
            return self.law.logpdf(X[:, 0])

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row."""
        with np.errstate(over="ignore"):
            return self.law.cdf(X[:, 0])

    def ppf(self, q: Array) -> Array:
        """Quantiles at levels strictly between 0 and 1."""
        return self.law.ppf(q)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, 1)."""
        return self.law.rvs(size=(n, 1), random_state=rng)

    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance, which may be infinite or NaN."""
        return np.array([self.law.mean()]), np.array([[self.law.var()]])

    def entropy(self) -> float:
        """Minus the expected log density."""
        return float(self.law.entropy())

    def knots(self) -> Array:
        """Quantiles, even in the bulk and geometric in the tails, and finite ends."""
        levels = np.r_[expit(np.arange(-30, -3, 0.5)), np.arange(2, 17) / 32]
        points = np.r_[self.ends(), self.law.ppf(levels), self.law.isf(levels[:-1])]
        return np.unique(points[np.isfinite(points)])
