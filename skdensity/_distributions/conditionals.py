"""Many laws of one feature at once, one for each row of a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre, polynomial
from scipy.special import expit

from .._numerics.chunks import chunks
from .._numerics.quadrature import gauss_legendre
from .._typing import Array
from ..kernels import Kernel

_MAX_STEPS, _TOLERANCE = 100, 1e-10
#: Values that one batch of rows may hold.
BATCH_VALUES = 2**22
# The general route cuts the feature's range at this many quantiles, and as many knots.
_N_KNOTS = 200
# From a cubic's values at the four Gauss nodes of [0, 1] to its integral's coefficients.
_TO_INTEGRAL = polynomial.polyint(
    np.linalg.inv(polynomial.polyvander((legendre.leggauss(4)[0] + 1) / 2, 3))
)


class Conditionals(ABC):
    """m laws of one feature. Arguments and results have shape (m, k): k points for each."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def log_pdf(self, y: Array) -> Array:
        """Log density."""

    @abstractmethod
    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""

    def bracket(self, q: Array) -> tuple[Array, Array]:
        """Finite values below and above each quantile, for the default `ppf`."""
        raise NotImplementedError

    def _slope(self, y: Array) -> Array:
        return np.exp(self.log_pdf(y))

    def ppf(self, q: Array) -> Array:
        """Quantiles at levels strictly between 0 and 1, by Newton's method in a bracket."""
        low, high = (np.broadcast_to(end, q.shape) for end in self.bracket(q))
        y, stride = low / 2 + high / 2, high - low
        for _ in range(_MAX_STEPS):
            excess = self.cdf(y) - q
            low, high = np.where(excess < 0, y, low), np.where(excess < 0, high, y)
            middle = low / 2 + high / 2
            open_ = (np.abs(excess) > _TOLERANCE) & (low < middle) & (middle < high)
            if not open_.any():
                break
            with np.errstate(all="ignore"):
                newton = y - excess / self._slope(y)
                quick = (
                    (low < newton) & (newton < high) & (abs(newton - y) < stride / 2)
                )
            moved = np.where(open_, np.where(quick, newton, middle), y)
            y, stride = moved, np.where(quick, abs(moved - y), high - low)
        return y

    def mean(self) -> Array:
        """Each law's mean, of shape (m,); here the integral of its quantiles."""
        t, weights = gauss_legendre(np.linspace(-12, 12, 25))
        q = expit(t)
        weights = weights * q * (1 - q)
        return self.ppf(np.tile(q, (len(self), 1))) @ (weights / weights.sum())

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """N draws from each law."""
        return self.ppf(rng.uniform(1e-12, 1, (len(self), n)))


@dataclass(frozen=True, eq=False)
class Repeated(Conditionals):
    """One `Distribution` of one feature, for each of ``n_rows`` rows."""

    law: Any
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        return self.law.log_pdf(y.reshape(-1, 1)).reshape(y.shape)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        return self.law.cdf(y.reshape(-1, 1)).reshape(y.shape)

    def ppf(self, q: Array) -> Array:
        """Quantiles."""
        return self.law.ppf(q.ravel()).reshape(q.shape)

    def mean(self) -> Array:
        """The law's mean."""
        return np.repeat(self.law.moments()[0], self.n_rows)


class InParts(Conditionals):
    """Laws that hand each request on to other laws, some rows to each."""

    @abstractmethod
    def _apply(self, method: str, *arguments: Array) -> Array:
        """Call that method of the parts, and put the results together."""

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        return self._apply("log_pdf", y)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        return self._apply("cdf", y)

    def ppf(self, q: Array) -> Array:
        """Quantiles."""
        return self._apply("ppf", q)

    def mean(self) -> Array:
        """Each law's mean."""
        return self._apply("mean")


@dataclass(frozen=True, eq=False)
class Batched(InParts):
    """Laws that are built batch by batch when asked, since all at once would not fit."""

    build: Callable[[Array], Conditionals]
    X: Array
    row_size: int

    @classmethod
    def over(
        cls, build: Callable[[Array], Conditionals], X: Array, row_size: int
    ) -> Conditionals:
        """The laws that ``build`` makes of the rows, each of ``row_size`` values."""
        return (
            build(X) if len(X) * row_size <= BATCH_VALUES else cls(build, X, row_size)
        )

    def __len__(self) -> int:
        return len(self.X)

    def _apply(self, method: str, *arguments: Array) -> Array:
        parts = [
            getattr(self.build(self.X[rows]), method)(*(a[rows] for a in arguments))
            for rows in chunks(len(self), self.row_size, BATCH_VALUES)
        ]
        return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class KernelConditionals(Conditionals):
    """For each row, a mixture of one kernel. Shapes are (m, K), and weights sum to 1."""

    kernel: Kernel
    weights: Array
    locations: Array
    scales: Array

    def __len__(self) -> int:
        return len(self.weights)

    def _sum(
        self, function: Callable[[Array], Array], weights: Array, y: Array
    ) -> Array:
        out = np.empty(y.shape)
        for rows in chunks(len(y), weights.shape[1] * y.shape[1], 2**17):
            with np.errstate(over="ignore"):
                u = (y[rows, :, None] - self.locations[rows, None]) / self.scales[
                    rows, None
                ]
            out[rows] = (function(u.clip(-1e3, 1e3)) @ weights[rows, :, None])[..., 0]
        return out

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        out = np.empty(y.shape)
        with np.errstate(divide="ignore", over="ignore"):
            heights = np.log(self.weights / self.scales)
            for k, points in enumerate(y.T):
                u = ((points[:, None] - self.locations) / self.scales).clip(
                    -1e145, 1e145
                )
                out[:, k] = np.logaddexp.reduce(
                    heights + self.kernel.log_pdf(u), axis=1
                )
        return out

    def _slope(self, y: Array) -> Array:
        return self._sum(self.kernel.pdf, self.weights / self.scales, y)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        return self._sum(self.kernel.cdf, self.weights, y)

    def bracket(self, q: Array) -> tuple[Array, Array]:
        """By Cantelli's inequality."""
        mean = self.mean()[:, None]
        spread = np.hypot(self.locations - mean, self.scales) * np.sqrt(self.weights)
        std = np.hypot.reduce(spread, axis=1, keepdims=True)
        return mean - std * np.sqrt((1 - q) / q), mean + std * np.sqrt(q / (1 - q))

    def mean(self) -> Array:
        """Each law's mean."""
        return (self.weights * self.locations).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Blend(Conditionals):
    """For each row, a mixture of other laws, with weights (parts, m).

    ``snap`` moves values that are all but on an atom onto it.
    """

    weights: Array
    parts: Sequence[Conditionals]
    snap: Callable[[Array], Array]

    def __len__(self) -> int:
        return self.weights.shape[1]

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        with np.errstate(divide="ignore"):
            terms = np.log(self.weights)[..., None] + [p.log_pdf(y) for p in self.parts]
        return np.logaddexp.reduce(terms)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        return (self.weights[..., None] * [p.cdf(y) for p in self.parts]).sum(axis=0)

    def bracket(self, q: Array) -> tuple[Array, Array]:
        """The least and the greatest of the parts' quantiles."""
        quantiles = np.array([part.ppf(q) for part in self.parts])
        low, high = quantiles.min(axis=0), quantiles.max(axis=0)
        return low - 1e-6 * np.maximum(high - low, np.abs(low)), high

    def ppf(self, q: Array) -> Array:
        """Quantiles."""
        return self.snap(super().ppf(q).ravel()).reshape(q.shape)

    def mean(self) -> Array:
        """Each law's mean."""
        return (self.weights * [part.mean() for part in self.parts]).sum(axis=0)


def without_feature(law: Any, X: Array, feature: int) -> Array:
    """The rows with that feature missing; wholly missing if their density is 0.

    Such a row says nothing that the law can use, so it gets the feature's marginal.
    """
    X = X.copy()
    X[:, feature] = np.nan
    X[np.isneginf(law.log_pdf_observed(X))] = np.nan
    return X


def tabulate(law: Any, X: Array, feature: int) -> Conditionals:
    """The conditionals of any continuous feature, from the joint density on a grid."""
    marginal = law.on(np.array([feature]))
    if law.n_features == 1:
        return Repeated(marginal, len(X))
    own, levels = marginal.knots(), np.linspace(0, 1, _N_KNOTS)[1:-1]
    levels = np.r_[levels, expit(np.r_[-20:-5, 6:21])]
    knots = np.union1d(
        marginal.ppf(levels), np.r_[own[:: 1 + len(own) // _N_KNOTS], own[-1]]
    )

    def build(rows: Array) -> Conditionals:
        return _Tabulated(law, without_feature(law, rows, feature), feature, knots)

    return Batched.over(build, X, 4 * len(knots))


@dataclass(frozen=True, eq=False)
class _Tabulated(Conditionals):
    """Each row's density is a cubic between one knot and the next."""

    law: Any
    X: Array
    feature: int
    knots: Array

    def __len__(self) -> int:
        return len(self.X)

    def _log_joint(self, y: Array) -> Array:
        out = np.empty(y.shape)
        for rows in chunks(len(y), y.shape[1] * self.X.shape[1], 2**20):
            points = self.X[rows].repeat(y.shape[1], axis=0)
            points[:, self.feature] = y[rows].ravel()
            out[rows] = self.law.log_pdf_observed(points).reshape(-1, y.shape[1])
        return out

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        """Densities (m, nodes), the mass below each knot, and the log normalisers."""
        nodes, weights = gauss_legendre(self.knots)
        values = self._log_joint(np.tile(nodes, (len(self), 1))).clip(-1e300)
        top = values.max(axis=1, keepdims=True)
        values = np.exp(values - top)
        below = np.pad((values * weights).cumsum(axis=1)[:, 3::4], [(0, 0), (1, 0)])
        total = below[:, -1:]
        return values / total, below / total, top + np.log(total)

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        return self._log_joint(y) - self._table[2]

    def _pieces(self, y: Array) -> tuple[Array, Array, Array]:
        """Each point's interval, its place in it, and that piece of the cdf."""
        k = self.knots[1:-1].searchsorted(y, "right")
        width, rows = np.diff(self.knots)[k], np.arange(len(y))[:, None]
        values = self._table[0].reshape(len(y), -1, 4)[rows, k] * width[..., None]
        with np.errstate(over="ignore"):
            t = ((y - self.knots[k]) / width).clip(0, 1)
        return k, t, np.moveaxis(values @ _TO_INTEGRAL.T, -1, 0)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        k, t, piece = self._pieces(y)
        start, stop = (np.take_along_axis(self._table[1], i, 1) for i in (k, k + 1))
        return (start + polynomial.polyval(t, piece, tensor=False)).clip(start, stop)

    def _slope(self, y: Array) -> Array:
        k, t, piece = self._pieces(y)
        slope = polynomial.polyval(t, polynomial.polyder(piece), tensor=False)
        return slope / np.diff(self.knots)[k]

    def bracket(self, q: Array) -> tuple[Array, Array]:
        """The knots on either side."""
        inner = self._table[1][:, 1:-1]
        k = np.array([(inner < level[:, None]).sum(axis=1) for level in q.T]).T
        return self.knots[k], self.knots[k + 1]

    def mean(self) -> Array:
        """Each law's mean."""
        nodes, weights = gauss_legendre(self.knots)
        return self._table[0] @ (nodes * weights)
