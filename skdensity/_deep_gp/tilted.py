"""A mixture reweighted by a bounded function, with its integrals by importance sampling.

The mixture is nearly the law itself, so its draws are good nodes and good proposals.

References
----------
Efron and Tibshirani, "Using specially designed exponential families for density
estimation".
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.special import logsumexp, ndtr, softmax

from .._distributions.base import Distribution, weighted_moments
from .._distributions.dominance import count_dominated
from .._mixture.distribution import TableMixture
from .._numerics.adaptive import integrate
from .._numerics.caches import without_caches
from .._numerics.empirical import SLICES, tabulated_cdf
from .._typing import Array
from .base_measure import log_mean_over_missing
from .grid import grid_points
from .quantile_map import QuantileMap
from .rows import systematic_resample

LogTilt = Callable[[Array], Array]

# Draws of the base that stand in for integrals: a cdf has a standard error near 0.002.
_N_NODES = 2**16
# Those that normalise a law of several features, to about 0.5%.
_N_MASS_NODES = 2**13
# The mass that rejection sampling may misplace, where the tilt passes its envelope.
_MISPLACED = 1e-3
# For a marginal of one and of two features: nodes on each axis of the table of its tilt,
# and the sd of the smoothing, in steps. Derived: a few hundred draws fall under a kernel.
_TABLE = {1: (513, 2.0), 2: (129, 1.6)}


@dataclass(eq=False)
class Tilted(Distribution):
    """The law whose density is proportional to ``exp(log_tilt(x))`` times that of ``base``."""

    base: TableMixture
    log_tilt: LogTilt

    def __post_init__(self) -> None:
        self.support = self.base.support

    def __getstate__(self) -> dict[str, object]:
        return without_caches(self) | {"support": self.support}

    def _weighted_draws(self, n: int) -> tuple[Array, Array]:
        points = self.base.sample(n, np.random.default_rng(0))
        return points, self.log_tilt(points)

    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        """Seeded draws of the base, and the log tilt at each."""
        return self._weighted_draws(_N_NODES)

    @cached_property
    def _few_nodes(self) -> tuple[Array, Array]:
        return self._weighted_draws(_N_MASS_NODES)

    @cached_property
    def _quadrature(self) -> tuple[Array, Array]:
        """For one feature: knots, and the unnormalised mass between each and the next."""
        draws = self.base.sample(2048, np.random.default_rng(0))
        x = np.quantile(draws, ndtr(np.linspace(-3.5, 3.5, 65)))
        tail = np.ptp(x) * 2.0 ** np.arange(-8, 24)
        x = np.r_[x[0] - tail, x, x[-1] + tail].clip(
            self.support.low, self.support.high
        )

        def density(x: Array) -> Array:
            return np.exp(self.base.log_pdf(x[:, None]) + self.log_tilt(x[:, None]))

        return integrate(density, np.unique(x), 1e-6)

    @cached_property
    def _cumulative(self) -> tuple[Array, Array]:
        knots, masses = self._quadrature
        return knots, np.r_[0, masses.cumsum()] / masses.sum()

    def knots(self) -> Array:
        """For one feature: points that span the mass and resolve the density."""
        return self._quadrature[0]

    @cached_property
    def log_mass(self) -> float:
        """Log of the mean tilt under the base."""
        if self.n_features == 1:
            return float(np.log(self._quadrature[1].sum()))
        return float(logsumexp(self._few_nodes[1]) - np.log(_N_MASS_NODES))

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        return self.base.log_pdf(X) + self.log_tilt(X) - self.log_mass

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, by rejection from the base."""
        tilts = np.sort(np.exp(self._few_nodes[1] - self.log_mass))[::-1]
        excess = tilts.cumsum() - tilts * np.arange(1, len(tilts) + 1)
        envelope = tilts[excess <= _MISPLACED * tilts.sum()][-1]
        parts, missing = [np.empty((0, self.n_features))], n
        while missing > 0:
            X = self.base.sample(min(int(1.1 * envelope * missing) + 8, _N_NODES), rng)
            tilt = np.exp(self.log_tilt(X) - self.log_mass)
            parts.append(X[envelope * rng.random(len(X)) < tilt])
            missing -= len(parts[-1])
        return np.concatenate(parts)[:n]

    def typical_points(self) -> Array:
        """The nodes, resampled in proportion to their tilt."""
        points, log_tilt = self._nodes
        return points[systematic_resample(softmax(log_tilt), len(points))]

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row."""
        if self.n_features > 1:
            return _empirical_cdf(self, X)
        knots, below = self._cumulative
        # In standard units, since the cubics would overflow in some others.
        start, stop = np.interp([0.25, 0.75], below, knots)
        x, knots = (
            (v - start) / (stop - start) for v in (X[:, 0].clip(*knots[[0, -1]]), knots)
        )
        apart = np.diff(knots, append=np.inf) > 0
        with np.errstate(
            over="ignore"
        ):  # the harmonic mean of slopes that are nearly 0
            return PchipInterpolator(knots[apart], below[apart])(x)

    def moments(self) -> tuple[Array, Array]:
        """The mean and the covariance."""
        if self.n_features == 1:
            return super().moments()
        return weighted_moments(self.typical_points())

    def marginal(self, features: Array) -> Distribution:
        """The base's marginal, times the mean of the tilt over the other features."""
        if len(features) == self.n_features or len(features) not in _TABLE:
            return _Marginal(self, features)
        points, log_tilt = self._nodes
        row = np.median(points, axis=0)
        log_slice = partial(_log_slice, self.log_tilt, row, features)
        tilt = _TabulatedTilt.of(points[:, features], log_tilt, log_slice)
        return Tilted(self.base.marginal(features), tilt)

    def conditional(self, features: Array, values: Array) -> Distribution:
        """The base's conditional, times a slice of the tilt."""
        row = np.full(self.n_features, np.nan)
        row[features] = values
        log_tilt = partial(_log_slice, self.log_tilt, row, self.others(features))
        return Tilted(self.base.conditional(features, values), log_tilt)


def _log_slice(log_tilt: LogTilt, row: Array, features: Array, X: Array) -> Array:
    """The log tilt at a row, with each row of X in place of these features."""
    full = np.tile(row, (len(X), 1))
    full[:, features] = X
    return log_tilt(full)


def _empirical_cdf(law: Distribution, X: Array) -> Array:
    points = law.typical_points()
    if law.n_features in SLICES:
        return tabulated_cdf(points.T.copy(), X)
    return count_dominated(points, X) / len(points)


@dataclass(frozen=True, eq=False)
class _TabulatedTilt:
    """The mean of a tilt given one or two features, on a grid of their ranks."""

    quantile_map: QuantileMap
    log_values: Array

    @classmethod
    def of(cls, points: Array, log_tilt: Array, log_slice: LogTilt) -> Self:
        """A slice of the tilt, times the kernel regression of the tilt over the slice.

        The slice holds the detail, which the regression alone would blur.
        """
        quantile_map, d = QuantileMap.of(points), points.shape[1]
        size, smoothing = _TABLE[d]
        nodes = quantile_map.inverse(grid_points([np.linspace(-1, 1, size)] * d))
        first = cls(quantile_map, log_slice(nodes).reshape((size,) * d))
        ratios = np.exp(log_tilt - first(points))
        cells = np.rint((quantile_map(points).T + 1) * (size // 2)).astype(np.intp)
        index = np.ravel_multi_index(tuple(cells), (size,) * d)
        total, count = (
            gaussian_filter(
                np.bincount(index, w, size**d).reshape((size,) * d), smoothing
            )
            for w in (ratios, np.ones(len(ratios)))
        )
        # One more draw under each kernel, of the mean ratio, serves where none fall.
        prior = (np.sqrt(4 * np.pi) * smoothing) ** -d
        regression = (total + prior * ratios.mean()) / (count + prior)
        return cls(quantile_map, first.log_values + np.log(regression))

    def __call__(self, X: Array) -> Array:
        position = (self.quantile_map(X).T + 1) * (len(self.log_values) // 2)
        return map_coordinates(self.log_values, position, order=1, mode="nearest")


@dataclass(eq=False)
class _Marginal(Distribution):
    """The law of some features of ``joint``, whose tilt is averaged row by row."""

    joint: Tilted
    features: Array

    def __post_init__(self) -> None:
        self.support = self.joint.support[self.features]

    def log_pdf(self, X: Array) -> Array:
        joint, rows = self.joint, np.full((len(X), self.joint.n_features), np.nan)
        rows[:, self.features] = X
        log_tilt = log_mean_over_missing(joint.log_tilt, joint.base, rows)[0]
        return joint.base.log_pdf_observed(rows) + log_tilt - joint.log_mass

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.joint.sample(n, rng)[:, self.features]

    def typical_points(self) -> Array:
        return self.joint.typical_points()[:, self.features]

    def cdf(self, X: Array) -> Array:
        return _empirical_cdf(self, X)

    def moments(self) -> tuple[Array, Array]:
        return weighted_moments(self.typical_points())

    def marginal(self, features: Array) -> Distribution:
        return self.joint.on(self.features[features])

    def conditional(self, features: Array, values: Array) -> Distribution:
        given, free = self.features[features], self.features[self.others(features)]
        law = self.joint.conditional(given, values)
        return law.on(self.joint.others(given).searchsorted(free))
