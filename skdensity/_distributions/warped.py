"""The law of x, when a monotone function of each feature has a known law."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.support import Support
from .._numerics.adaptive import integrate
from .._typing import Array
from .base import Distribution, no_density_at

_HUGE = np.finfo(float).max


class Curve(ABC):
    """A strictly monotone function on the interval ``domain``."""

    domain: tuple[float, float] = (-np.inf, np.inf)

    @property
    def rises(self) -> bool:
        """Whether it is increasing."""
        return True

    @abstractmethod
    def forward(self, x: Array) -> Array:
        """Its values, at points of the domain."""

    @abstractmethod
    def inverse(self, z: Array) -> Array:
        """The points at which it takes these values."""

    @abstractmethod
    def log_slope(self, x: Array) -> Array:
        """Log of the size of its derivative."""

    def image(self) -> Array:
        """The least and the greatest of its values."""
        with np.errstate(all="ignore"):
            return np.sort(self.forward(np.array(self.domain)))


@dataclass(eq=False)
class Linear(Curve):
    """The function ``slope * (x - center) + offset``."""

    center: float
    slope: float
    offset: float = 0.0

    @property
    def rises(self) -> bool:
        """Whether it is increasing."""
        return self.slope > 0

    def forward(self, x: Array) -> Array:
        """Its values."""
        return self.slope * (x - self.center) + self.offset

    def inverse(self, z: Array) -> Array:
        """The points at which it takes these values."""
        return (z - self.offset) / self.slope + self.center

    def log_slope(self, x: Array) -> Array:
        """Log of the size of its derivative."""
        return np.full(len(x), np.log(abs(self.slope)))


@dataclass(eq=False)
class Warped(Distribution):
    """``base`` is the law of the curves' values; it has no mass beyond their images."""

    base: Distribution
    curves: Sequence[Curve]

    def __post_init__(self) -> None:
        box = self.base.support
        low, high = np.sort(self._inverse(np.array([box.low, box.high])), axis=0)
        self.support = Support(low, high, box.periodic)

    def _forward(self, X: Array) -> Array:
        with np.errstate(all="ignore"):
            columns = [
                curve.forward(x.clip(*curve.domain))
                for curve, x in zip(self.curves, X.T, strict=True)
            ]
        return np.column_stack(columns).clip(-_HUGE, _HUGE)

    def _inverse(self, Z: Array) -> Array:
        columns = []
        for curve, z in zip(self.curves, Z.T, strict=True):
            least, greatest = curve.image()
            ends = curve.domain if curve.rises else curve.domain[::-1]
            with np.errstate(all="ignore"):
                columns.append(
                    np.select([z <= least, z >= greatest], ends, curve.inverse(z))
                )
        return np.column_stack(columns)

    def log_pdf(self, X: Array) -> Array:
        """The base's log density, plus the log Jacobian."""
        out = self.base.log_pdf(self._forward(X))
        with np.errstate(all="ignore"):
            for curve, x in zip(self.curves, X.T, strict=True):
                low, high = curve.domain
                out = out + curve.log_slope(x.clip(low, high))
                out[(x < low) | (x > high)] = -np.inf
        # At the end of a domain the density can be 0 times an infinite slope.
        return np.where(out < np.inf, out, -np.inf)

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row."""
        if all(curve.rises for curve in self.curves):
            return self.base.cdf(self._forward(X))
        if self.n_features == 1:
            return 1 - self.base.cdf(self._forward(X))
        return super().cdf(X)

    def ppf(self, q: Array) -> Array:
        """Quantiles at levels strictly between 0 and 1."""
        levels = q if self.curves[0].rises else np.minimum(1 - q, 1 - 2**-53)
        return self._inverse(self.base.ppf(levels)[:, None])[:, 0]

    def ends(self) -> tuple[float, float]:
        """The quantiles at levels 0 and 1."""
        low, high = np.sort(self._inverse(np.array([self.base.ends()]).T)[:, 0])
        return low, high

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""
        return self._inverse(self.base.sample(n, rng)).clip(-_HUGE, _HUGE)

    def knots(self) -> Array:
        """The base's knots, and more where the curve bends between them."""
        x = np.unique(self._inverse(self.base.knots()[:, None]))
        x = x[np.abs(x) < _HUGE / 4]
        if isinstance(self.curves[0], Linear):
            return x
        # Next to the end of an image, a short step in z is an endless one in x.
        reach = np.ptp(self.ppf(np.array([0.25, 0.75]))) * 2.0 ** np.arange(60)
        tails = np.r_[x[0] - reach, x[-1] + reach].clip(*self.ends())
        return integrate(
            lambda x: np.exp(self.log_pdf(x[:, None])), np.union1d(x, tails)
        )[0]

    def marginal(self, features: Array) -> "Warped":
        """Law of these distinct features, in that order."""
        return Warped(self.base.marginal(features), [self.curves[j] for j in features])

    def conditional(self, features: Array, values: Array) -> "Warped":
        """Law of the other features, given the values of these."""
        row = np.zeros((1, self.n_features))
        row[0, features] = values
        z = self._forward(row)[0, features]
        if np.any(np.abs(z) == _HUGE):
            raise no_density_at(values)
        base = self.base.conditional(features, z)
        return Warped(base, [self.curves[j] for j in self.others(features)])

    def squared_norm(self) -> float:
        """Integral of the squared density."""
        slopes = [
            abs(curve.slope) for curve in self.curves if isinstance(curve, Linear)
        ]
        if len(slopes) < self.n_features:
            return super().squared_norm()
        return float(np.prod(slopes) * self.base.squared_norm())
