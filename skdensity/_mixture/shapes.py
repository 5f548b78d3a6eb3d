"""Families of laws of one variable that a mixture's component may come from.

Each has a location, a log scale and up to two shape parameters. All are unconstrained,
and at 0 the law is a bump of about zero mean and unit variance, so that it can take the
place of a normal component.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import (
    betaln,
    digamma,
    expit,
    gamma,
    gammaincc,
    gammainccinv,
    gammaln,
    log_expit,
    zeta,
)

from .._typing import Array

_TINY = 1e-300
# Below this exponent a two-piece law is flat. With a high power the exponent underflows.
_FLAT = 1e-17


@dataclass(frozen=True)
class Family:
    """A ``scipy.stats`` family, and a quick form of its standard log density.

    ``arguments`` maps the free shape parameters to scipy's: shapes, location, scale.
    ``leaning`` is the direction in which they skew the law to the right.
    """

    law: Any
    leaning: tuple[float, ...]
    arguments: Callable[..., tuple[Any, ...]]
    standard_log_pdf: Callable[..., Array]

    @property
    def n_shapes(self) -> int:
        """Number of shape parameters."""
        return len(self.leaning)

    def start(
        self, x: Array, shares: Array, counts: Array, center: float, log_width: float
    ) -> Array:
        """Parameters that lean as a component's rows do, and leave none of them out."""
        z = (x - center) / np.exp(log_width)
        lean = 2 * np.tanh(np.average(z**3, weights=shares * counts + _TINY) / 2)
        free = lean * np.array(self.leaning)
        if np.isfinite(self.law.b) and (shares > 0.5).any():
            *_, loc, scale = self.arguments(*free)
            owned = z[shares > 0.5]
            low, high = min(loc, owned.min() - 0.1), max(loc + scale, owned.max() + 0.1)
            stretch = (high - low) / scale
            center += np.exp(log_width) * (low - loc * stretch)
            log_width += np.log(stretch)
        return np.r_[center, log_width, free, np.zeros(2 - len(free))]

    def _scipy_arguments(self, parameters: Array) -> tuple[Any, ...]:
        center, log_width, *free = parameters
        *shapes, loc, scale = self.arguments(*free)
        return *shapes, center + np.exp(log_width) * loc, np.exp(log_width) * scale

    def log_pdf(self, x: Array, parameters: Array) -> Array:
        """Log density of shape (s, n), for parameters of shape (s, 2 + n_shapes)."""
        *shapes, loc, scale = self._scipy_arguments(parameters.T[..., None])
        return self.standard_log_pdf((x - loc) / scale, *shapes) - np.log(scale)

    def freeze(self, parameters: Array, center: float, unit: float) -> Any:
        """The law of ``center + unit * x``."""
        *shapes, loc, scale = self._scipy_arguments(parameters)
        return self.law(*shapes, center + unit * loc, unit * scale)


def _two_piece(z: Array, power: Array, left: Array) -> Array:
    distance = np.maximum(-z / left, z / (1 - left))
    return -(distance**power) - gammaln(1 + 1 / power)


class _TwoPiece(stats.rv_continuous):
    """exp(-|z|^power), stretched on each side so that the left has mass ``left``."""

    def _logpdf(self, z: Array, power: Array, left: Array) -> Array:
        return _two_piece(z, power, left)

    def _pdf(self, z: Array, power: Array, left: Array) -> Array:
        return np.exp(_two_piece(z, power, left))

    def _cdf(self, z: Array, power: Array, left: Array) -> Array:
        distance = np.maximum(-z / left, z / (1 - left))
        exponent = distance**power
        beyond = np.where(
            exponent < _FLAT,
            1 - distance / gamma(1 + 1 / power),
            gammaincc(1 / power, exponent),
        )
        return np.where(z < 0, left * beyond, 1 - (1 - left) * beyond)

    def _ppf(self, q: Array, power: Array, left: Array) -> Array:
        beyond = np.minimum(q / left, (1 - q) / (1 - left))
        exponent = gammainccinv(1 / power, beyond)
        distance = np.where(
            exponent < _FLAT,
            (1 - beyond) * gamma(1 + 1 / power),
            exponent ** (1 / power),
        )
        return distance * np.where(q < left, -left, 1 - left)


def _two_piece_arguments(tail: Array, skew: Array) -> tuple[Any, ...]:
    power, left = 0.7 + 1.1 * np.exp(tail), expit(-skew)
    scale = 2 * np.exp((gammaln(1 / power) - gammaln(3 / power)) / 2)
    return power, left, 1.5 * (2 * left - 1), scale


def _laplace_arguments(skew: Array) -> tuple[Any, ...]:
    left = expit(-skew)
    return np.ones_like(skew), left, 1.5 * (2 * left - 1), np.sqrt(2)


def _logistic(z: Array, c: Array) -> Array:
    return np.log(c) - z - (c + 1) * (np.maximum(-z, 0) + np.log1p(np.exp(-np.abs(z))))


class _Logistic(stats.rv_continuous):
    """scipy's ``genlogistic``, whose cdf and quantiles overflow when ``c`` is small."""

    def _logpdf(self, z: Array, c: Array) -> Array:
        return _logistic(z, c)

    def _pdf(self, z: Array, c: Array) -> Array:
        return np.exp(_logistic(z, c))

    def _cdf(self, z: Array, c: Array) -> Array:
        return np.exp(c * log_expit(z))

    def _ppf(self, q: Array, c: Array) -> Array:
        log_level = np.log(q) / c
        return log_level - np.log(-np.expm1(log_level))

    def _stats(self, c: Array) -> tuple[Any, ...]:
        return stats.genlogistic.stats(c, moments="mvsk")


def _logistic_arguments(skew: Array) -> tuple[Any, ...]:
    c = np.exp(1.5 * skew)
    scale = (np.pi**2 / 6 + zeta(2, c)) ** -0.5
    return c, -scale * (digamma(c) + np.euler_gamma), scale


def _johnson(z: Array, a: Array, b: Array) -> Array:
    return (
        np.log(b / np.sqrt(2 * np.pi * (1 + z * z))) - (a + b * np.arcsinh(z)) ** 2 / 2
    )


def _johnson_arguments(tail: Array, skew: Array) -> tuple[Any, ...]:
    b = 0.3 + 1.5 * np.exp(tail)
    return -skew * b, b, -0.85 * b * np.tanh(skew), 0.85 * b / np.cosh(skew)


def _symmetric_arguments(tail: Array) -> tuple[Any, ...]:
    return _johnson_arguments(tail, np.zeros_like(tail))


def _beta(z: Array, a: Array, b: Array) -> Array:
    left, right = np.log(np.maximum(z, _TINY)), np.log(np.maximum(1 - z, _TINY))
    inside = (a - 1) * left + (b - 1) * right - betaln(a, b)
    return np.where((z > 0) & (z < 1), inside, -np.inf)


def _beta_arguments(left: Array, right: Array) -> tuple[Any, ...]:
    a, b = 1 + 6 * np.exp(left), 1 + 6 * np.exp(right)
    scale = (a + b) * np.sqrt((a + b + 1) / (a * b))
    return a, b, -scale * a / (a + b), scale


def _trapezoid(z: Array, c: Array, d: Array) -> Array:
    height = np.minimum(np.minimum(z / c, (1 - z) / (1 - d)), 1) * 2 / (1 + d - c)
    return np.log(np.maximum(height, _TINY))


def _trapezoid_arguments(left: Array, right: Array) -> tuple[Any, ...]:
    rise, fall = 2 * np.exp(left), 2 * np.exp(right)  # beside a top of length 1
    length = 1 + rise + fall
    c, d = rise / length, 1 - fall / length
    return c, d, -1.6 - 0.8 * (c + d), 4.8


def _normal(z: Array) -> Array:
    return -(z * z + np.log(2 * np.pi)) / 2


def _normal_arguments() -> tuple[Any, ...]:
    return 0.0, 1.0


NORMAL = Family(stats.norm, (), _normal_arguments, _normal)
#: Corners, flat tops and cliffs: from Laplace's law to the uniform and the exponential.
TWO_PIECE = Family(
    _TwoPiece(name="two-piece"), (0, 0.7), _two_piece_arguments, _two_piece
)
#: Heavy tails and skew, as far as the lognormal law.
JOHNSON = Family(stats.johnsonsu, (0, 0.4), _johnson_arguments, _johnson)
#: Light tails and ends, as far as the gamma law.
BETA = Family(stats.beta, (-1.2, 0.3), _beta_arguments, _beta)
#: Ramps: from the triangle to the uniform law.
TRAPEZOID = Family(stats.trapezoid, (-1.5, 1), _trapezoid_arguments, _trapezoid)
# A family with one shape parameter has less variance wherever it is enough.
#: A corner between exponential tails.
LAPLACE = Family(TWO_PIECE.law, (0.7,), _laplace_arguments, _two_piece)
#: Skew with exponential tails: from the logistic law to Gumbel's.
LOGISTIC = Family(_Logistic(name="logistic"), (0.6,), _logistic_arguments, _logistic)
#: Heavy tails without skew.
SYMMETRIC = Family(stats.johnsonsu, (0,), _symmetric_arguments, _johnson)
