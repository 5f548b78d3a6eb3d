"""Monotone functions of one feature: power transforms, and functions only callable."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, boxcox1p, inv_boxcox, inv_boxcox1p, xlogy

from .._numerics.quadrature import invert
from .._typing import Array
from .warped import Curve

_HUGE = np.finfo(float).max


@dataclass(eq=False)
class BoxCox(Curve):
    """The function (x^power - 1) / power of positive numbers."""

    power: float
    domain = (0.0, np.inf)

    def forward(self, x: Array) -> Array:
        """Its values."""
        return boxcox(x, self.power)

    def inverse(self, z: Array) -> Array:
        """The points at which it takes these values."""
        return inv_boxcox(z, self.power)

    def log_slope(self, x: Array) -> Array:
        """Log of its derivative."""
        return xlogy(self.power - 1, x)


@dataclass(eq=False)
class YeoJohnson(Curve):
    """Box and Cox's function of 1 + |x|, with the power 2 - power for negative x."""

    power: float

    def _powers(self, x: Array) -> Array:
        return np.where(x < 0, 2 - self.power, self.power)

    def forward(self, x: Array) -> Array:
        """Its values."""
        return np.sign(x) * boxcox1p(np.abs(x), self._powers(x))

    def inverse(self, z: Array) -> Array:
        """The points at which it takes these values."""
        return np.sign(z) * inv_boxcox1p(np.abs(z), self._powers(z))

    def log_slope(self, x: Array) -> Array:
        """Log of its derivative."""
        return (self._powers(x) - 1) * np.log1p(np.abs(x))


@dataclass(eq=False)
class Opaque(Curve):
    """Feature ``j`` of a function of rows, with its other features held at ``row``.

    The domain is the interval around ``row[j]`` on which it is not NaN. The inverse is
    by bisection and the slope by differences, on the data's ``scale``.
    """

    function: Callable[[Array], Array]
    row: Array
    j: int
    scale: float

    def __post_init__(self) -> None:
        ends, start = np.array([-_HUGE, _HUGE]), np.full(2, self.row[self.j])
        edges = _bisect(lambda x: ~np.isnan(self.forward(x)), start, ends)
        low, high = np.where(np.isnan(self.forward(ends)), edges, [-np.inf, np.inf])
        self.domain = low + 0.0, high + 0.0
        first, last = self.forward(np.array(self.domain))
        self._sign = 1 if last > first else -1

    @property
    def rises(self) -> bool:
        """Whether it is increasing."""
        return self._sign > 0

    def forward(self, x: Array) -> Array:
        """Its values."""
        X = np.tile(self.row, (len(x), 1))
        X[:, self.j] = x
        with np.errstate(all="ignore"):
            z = self.function(X)[:, self.j]
        # A formula such as x / (1 + x) has a limit at infinity, but no value there.
        if (endless := np.isinf(x) & np.isnan(z)).any():
            z[endless] = self.forward(np.sign(x[endless]) * _HUGE)
        return z

    def inverse(self, z: Array) -> Array:
        """The points at which it takes these values."""
        if len(z) > 4096 and np.isfinite(z).all():
            # A few exact points bracket all the others, for secant steps.
            marks = np.r_[z.min(), z[:: len(z) // 1024], z.max()]
            knots, tolerance = (
                np.sort(self.inverse(marks)),
                1e-14 * (np.abs(z) + np.ptp(marks[1:-1])),
            )
            return invert(
                lambda x: self._sign * self.forward(x), self._sign * z, knots, tolerance
            )
        low, high = (np.full(len(z), end).clip(-_HUGE, _HUGE) for end in self.domain)
        return _bisect(lambda x: self._sign * (self.forward(x) - z) <= 0, low, high)

    def log_slope(self, x: Array) -> Array:
        """Log of the size of its derivative, by central differences."""
        low, high = self.domain
        room = np.minimum(x - low, high - x)
        step = 1e-5 * np.minimum(room, self.scale + np.abs(x - self.row[self.j]))
        step = np.maximum(step, 4 * np.spacing(np.abs(x)))
        left, right = np.maximum(x - step, low), np.minimum(x + step, high)
        rise = np.abs(self.forward(right) - self.forward(left))
        return np.log(rise) - np.log(right - left)


def _bisect(holds: Callable[[Array], Array], good: Array, bad: Array) -> Array:
    """The last float from ``good`` towards ``bad`` at which a condition holds.

    Floats are ordered as their bits are, so 64 halvings reach it at any magnitude.
    """

    def rank(x: Array) -> Array:
        return np.abs(x).view(np.int64) * np.where(x < 0, -1, 1)

    def value(ranks: Array) -> Array:
        return np.abs(ranks).view(float) * np.sign(ranks)

    good, bad = rank(good), rank(bad)
    for _ in range(64):
        middle = (good & bad) + ((good ^ bad) >> 1)  # the mean, without overflow
        ok = holds(value(middle))
        good, bad = np.where(ok, middle, good), np.where(ok, bad, middle)
    return value(good)
