"""The eight smoothing kernels, each a symmetric density of variance 1.

A bandwidth is therefore the kernel's standard deviation whatever its shape.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import gamma, inf, log, pi, sqrt

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import ArrayLike
from scipy import special

from ._numerics.quadrature import gauss_legendre
from ._typing import Array

__all__ = ["KERNELS", "Kernel", "get_kernel"]


class Kernel(ABC):
    """A symmetric density of variance 1. Get one from :func:`get_kernel`.

    Its functions act element by element on arrays of any shape.

    Attributes
    ----------
    name : str
        The name that ``ParzenDensity(kernel=...)`` takes.
    radius : float
        Half the length of the support; infinite if there is no end to it.

    Examples
    --------
    >>> from skdensity.kernels import get_kernel
    >>> kernel = get_kernel("epanechnikov")
    >>> round(kernel.radius**2), float(kernel.cdf(0.0))
    (5, 0.5)
    """

    name: str
    radius: float = inf

    @abstractmethod
    def pdf(self, u: ArrayLike) -> Array:
        """Density at ``u``."""

    @abstractmethod
    def cdf(self, u: ArrayLike) -> Array:
        """Mass below ``u``."""

    @abstractmethod
    def characteristic(self, omega: ArrayLike) -> Array:
        """Fourier transform at the angular frequency ``omega``."""

    @abstractmethod
    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Draw an array of that shape."""

    def log_pdf(self, u: ArrayLike) -> Array:
        """Log density at ``u``."""
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(u))

    def reach(self, drop: ArrayLike) -> Array:
        """Distance beyond which the log density is ``drop`` or more below its peak."""
        return np.full(np.shape(drop), self.radius)

    def overlap(self, shift: ArrayLike = 0.0, scale: float = 1.0) -> Array:
        """Integral of the kernel times a shifted and widened copy of itself."""
        shift = np.asarray(shift, dtype=float)[..., None]
        end = float(self.reach(40.0))
        kinks = np.concatenate([shift - scale * end, shift, shift + scale * end], -1)
        own = np.broadcast_to([-end, 0, end], kinks.shape)
        knots = np.sort(np.clip(np.concatenate([kinks, own], -1), -end, end))
        nodes, weights = gauss_legendre(np.array([0.0, 1.0]), 32)
        length = np.diff(knots)[..., None]
        u = knots[..., :-1, None] + length * nodes
        product = self.pdf(u) * self.pdf((u - shift[..., None]) / scale) / scale
        return (length * product).sum(-2) @ weights

    @cached_property
    def roughness(self) -> float:
        """Integral of the squared density."""
        return float(self.overlap())


_LOG_ROOT_TAU = 0.5 * log(2 * pi)


@dataclass(frozen=True)
class _Gaussian(Kernel):
    name: str

    def pdf(self, u: ArrayLike) -> Array:
        return np.exp(self.log_pdf(u))

    def log_pdf(self, u: ArrayLike) -> Array:
        out = np.square(u, dtype=float)
        out *= -0.5
        out -= _LOG_ROOT_TAU
        return out

    def cdf(self, u: ArrayLike) -> Array:
        return special.ndtr(u)

    def characteristic(self, omega: ArrayLike) -> Array:
        return np.exp(-0.5 * np.square(omega))

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape)

    def reach(self, drop: ArrayLike) -> Array:
        return sqrt(2) * np.sqrt(drop)


@dataclass(frozen=True)
class _Exponential(Kernel):
    name: str

    def pdf(self, u: ArrayLike) -> Array:
        return np.exp(self.log_pdf(u))

    def log_pdf(self, u: ArrayLike) -> Array:
        return -sqrt(2) * np.abs(u) - 0.5 * np.log(2)

    def cdf(self, u: ArrayLike) -> Array:
        tail = self.pdf(u) / sqrt(2)
        return np.where(np.less(u, 0), tail, 1 - tail)

    def characteristic(self, omega: ArrayLike) -> Array:
        return 1 / (1 + 0.5 * np.square(omega))

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.laplace(0, sqrt(0.5), shape)

    def reach(self, drop: ArrayLike) -> Array:
        return np.divide(drop, sqrt(2))


class CompactKernel(Kernel):
    """A kernel that is a polynomial in ``|u| / radius``, and 0 beyond the radius."""

    #: How far its edges lie to the right of the radius, in radii.
    edge_shift = 0.0

    @property
    @abstractmethod
    def polynomial(self) -> Polynomial:
        """The density at ``t * radius``, for t in [0, 1]."""

    @cached_property
    def _half_mass(self) -> Polynomial:
        return self.radius * self.polynomial.integ()

    def cdf(self, u: ArrayLike) -> Array:
        """Mass below ``u``."""
        t = np.minimum(np.abs(u) / self.radius, 1)
        return 0.5 + np.sign(u) * np.where(
            t < 1, np.minimum(self._half_mass(t), 0.5), 0.5
        )


@dataclass(frozen=True)
class _Beta(CompactKernel):
    """Proportional to ``(1 - t**2) ** power``."""

    name: str
    power: int

    @property
    def radius(self) -> float:  # type: ignore[override]
        return sqrt(2 * self.power + 3)

    @property
    def _peak(self) -> float:
        return gamma(self.power + 1.5) / gamma(self.power + 1) / sqrt(pi) / self.radius

    @cached_property
    def polynomial(self) -> Polynomial:
        return self._peak * Polynomial([1, 0, -1]) ** self.power

    def pdf(self, u: ArrayLike) -> Array:
        base = np.maximum(self.radius**2 - np.square(u), 0)
        out = (base > 0) * (self._peak / self.radius ** (2 * self.power))
        for _ in range(self.power):
            out *= base
        return out

    def characteristic(self, omega: ArrayLike) -> Array:
        x = np.maximum(self.radius * np.abs(omega), 1e-8)
        odd_factorial = np.prod(np.arange(1, 2 * self.power + 2, 2))
        return odd_factorial * special.spherical_jn(self.power, x) / x**self.power

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.radius * (2 * rng.beta(self.power + 1, self.power + 1, shape) - 1)


@dataclass(frozen=True)
class _Tophat(_Beta):
    """Flat, with both edges moved a hair so that it holds just one of two values on them."""

    edge_shift = 1e-9

    def pdf(self, u: ArrayLike) -> Array:
        return super().pdf(np.subtract(u, self.edge_shift * self.radius))

    def reach(self, drop: ArrayLike) -> Array:
        return super().reach(drop) * (1 + 2 * self.edge_shift)


@dataclass(frozen=True)
class _Triangular(CompactKernel):
    name: str
    radius = sqrt(6)

    @cached_property
    def polynomial(self) -> Polynomial:
        return Polynomial([1, -1]) / self.radius

    def pdf(self, u: ArrayLike) -> Array:
        return np.maximum(self.radius - np.abs(u), 0) / 6

    def characteristic(self, omega: ArrayLike) -> Array:
        return np.sinc(np.multiply(omega, self.radius / (2 * pi))) ** 2

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.triangular(-self.radius, 0, self.radius, shape)


@dataclass(frozen=True)
class _Cosine(CompactKernel):
    name: str
    radius = 1 / sqrt(1 - 8 / pi**2)

    @cached_property
    def polynomial(self) -> Polynomial:
        # Within 1e-13 of the cosine.
        series = Chebyshev.interpolate(lambda t: self.pdf(t * self.radius), 12)
        coefficients = series.convert(kind=Polynomial).coef
        coefficients[1::2] = 0
        return Polynomial(coefficients)

    def pdf(self, u: ArrayLike) -> Array:
        to_edge = np.maximum(1 - np.abs(u) / self.radius, 0)
        return pi / (4 * self.radius) * np.sin(pi / 2 * to_edge)

    def characteristic(self, omega: ArrayLike) -> Array:
        x = np.multiply(omega, self.radius / pi)
        return pi / 4 * (np.sinc(x - 0.5) + np.sinc(x + 0.5))

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.radius * 2 / pi * np.arcsin(rng.uniform(-1, 1, shape))


#: Every kernel, by name.
KERNELS: dict[str, Kernel] = {
    kernel.name: kernel
    for kernel in (
        _Gaussian("gaussian"),
        _Beta("epanechnikov", 1),
        _Beta("biweight", 2),
        _Beta("triweight", 3),
        _Triangular("triangular"),
        _Tophat("tophat", 0),
        _Cosine("cosine"),
        _Exponential("exponential"),
    )
}
GAUSSIAN = KERNELS["gaussian"]


def get_kernel(name: str) -> Kernel:
    """Look a kernel up by name.

    Parameters
    ----------
    name : str
        One of "gaussian", "epanechnikov", "biweight", "triweight", "triangular",
        "tophat", "cosine" and "exponential".

    Returns
    -------
    Kernel
        The kernel, with variance 1.

    Examples
    --------
    >>> from skdensity.kernels import get_kernel
    >>> get_kernel("tophat").pdf([0.0, 2.0]).round(3)
    array([0.289, 0.   ])
    """
    if not isinstance(name, str) or name not in KERNELS:
        raise ValueError(f"kernel must be one of {list(KERNELS)}; got {name!r}.")
    return KERNELS[name]
