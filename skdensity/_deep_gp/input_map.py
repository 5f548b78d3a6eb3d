"""The increasing map of each feature onto [-1, 1], where the prior lives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import exprel

from .._data.support import Support
from .._typing import Array

#: Standardised values are clipped here, so that their squares are finite.
FAR = 1e150


@dataclass(frozen=True, eq=False)
class Axis:
    """The map from x to u, through the standardised ``z = (x - center) / unit``.

    The log of du/dz is linear between the knots, and beyond them, so the map and its
    inverse have closed forms.

    Attributes
    ----------
    knots : ndarray of shape (k,)
        Sorted values of z.
    log_slope : ndarray of shape (k,)
        Log of du/dz at the knots, up to a constant.
    log_zoom : ndarray of shape (k,)
        The part of it that magnifies narrow peaks. The base measure takes it out again.
    tails : pair of float
        Distance in z over which du/dz falls by e beyond each end; 0 at a bound.
    """

    center: float
    unit: float
    knots: Array
    log_slope: Array
    log_zoom: Array
    tails: tuple[float, float]

    @cached_property
    def _segments(self) -> tuple[Array, Array, Array]:
        """At the knots, u and log du/dz; and the rate of the latter on each segment."""
        widths, rises = np.diff(self.knots), np.diff(self.log_slope)
        slope = np.exp(self.log_slope)
        inner = slope[:-1] * widths * exprel(rises)
        u = np.cumsum([slope[0] * self.tails[0], *inner, slope[-1] * self.tails[1]])
        left, right = (1 / tail if tail else 0.0 for tail in self.tails)
        rates = np.array([left, *(rises / widths), -right])
        return 2 * u[:-1] / u[-1] - 1, self.log_slope + np.log(2 / u[-1]), rates

    def standardise(self, x: Array) -> Array:
        """The values of z."""
        with np.errstate(over="ignore"):
            return np.clip((x - self.center) / self.unit, -FAR, FAR)

    def forward(self, z: Array) -> tuple[Array, Array]:
        """The image u of standardised values, and the log of du/dz."""
        u, log_slope, rates = self._segments
        segment = self.knots.searchsorted(z)
        knot = np.maximum(segment - 1, 0)
        distance = z - self.knots[knot]
        rise = rates[segment] * distance
        image = u[knot] + np.exp(log_slope[knot]) * distance * exprel(rise)
        return image.clip(-1, 1), log_slope[knot] + rise

    def inverse(self, image: Array) -> Array:
        """The standardised values with these images; finite even at ±1."""
        u, log_slope, rates = self._segments
        segment = u.searchsorted(image)
        knot = np.maximum(segment - 1, 0)
        linear = (image - u[knot]) * np.exp(-log_slope[knot])
        rise = np.log1p(np.maximum(rates[segment] * linear, 1e-15 - 1))
        rate = np.where(rise == 0, 1, rates[segment])
        return self.knots[knot] + np.where(rise == 0, linear, rise / rate)

    def log_base(self, image: Array) -> Array:
        """Log density, in u and up to a constant, of the base measure."""
        return -np.interp(image, self._segments[0], self.log_zoom)


@dataclass(frozen=True, eq=False)
class InputMap:
    """One `Axis` per feature, and the support that they carry into [-1, 1]^d."""

    axes: list[Axis]
    support: Support

    def __getitem__(self, features: Any) -> Self:
        return type(self)([self.axes[j] for j in features], self.support[features])

    @cached_property
    def limits(self) -> Array:
        """Images of the lower and upper bounds, of shape (2, d)."""
        return self.forward(np.array([self.support.low, self.support.high]))[0]

    def forward(self, X: Array) -> tuple[Array, Array]:
        """Images of the rows, and the log of the Jacobian."""
        U, log_jacobian = np.empty(X.shape), np.zeros(len(X))
        for j, axis in enumerate(self.axes):
            U[:, j], log_slope = axis.forward(axis.standardise(X[:, j]))
            log_jacobian += log_slope - np.log(axis.unit)
        return U, log_jacobian

    def inverse(self, U: Array) -> Array:
        """The rows with these images."""
        pairs = zip(self.axes, U.T, strict=True)
        X = np.column_stack([a.center + a.unit * a.inverse(u) for a, u in pairs])
        return X.clip(self.support.low, self.support.high)

    def log_base(self, U: Array) -> Array:
        """Log density of the base measure, up to a constant."""
        pairs = zip(self.axes, U.T, strict=True)
        return np.sum([axis.log_base(u) for axis, u in pairs], axis=0)
