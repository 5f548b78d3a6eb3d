"""The interface of every fitted distribution, with its general numerical routes."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.ndimage import map_coordinates

from .._data.support import Support
from .._numerics.chunks import chunks
from .._numerics.quadrature import gauss_legendre, invert
from .._typing import Array
from ..exceptions import UnsupportedError

# Sizes of the seeded samples that stand in for integrals over several features.
_CDF_POINTS = 2**18
_MEAN_POINTS = 2**15
# With few features, those draws are counted into this many slices along each.
_CDF_SLICES = {2: 512, 3: 128}


class Distribution(ABC):
    """A probability density on ``support``.

    Arguments are finite float64 arrays, already checked: ``X`` is (m, d), and may lie
    outside the support. A subclass overrides whatever it has a closed form for.
    """

    support: Support

    @property
    def n_features(self) -> int:
        """Number of features."""
        return len(self.support)

    @abstractmethod
    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""

    @abstractmethod
    def knots(self) -> Array:
        """For one feature: sorted points that span the mass and resolve the density."""

    def marginal(self, features: Array) -> "Distribution":
        """Law of these distinct features, in that order."""
        raise UnsupportedError("This distribution has no marginals.")

    def conditional(self, features: Array, values: Array) -> "Distribution":
        """Law of the other features, where the density of these values is positive."""
        raise UnsupportedError("This distribution has no conditionals.")

    def affine_image(self, origin: Array, matrix: Array) -> "Distribution | None":
        """Law of ``(x - origin) @ matrix``, if it belongs to the same family."""
        return None

    def others(self, features: Array) -> Array:
        """The features that are not listed, in order."""
        return np.setdiff1d(np.arange(self.n_features), features)

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row; here by Monte Carlo, with a standard error of 1e-3."""
        points = self.sample(_CDF_POINTS, np.random.default_rng(0)).T.copy()
        if self.n_features in _CDF_SLICES:
            return _tabulated_cdf(points, X, _CDF_SLICES[self.n_features])
        out = np.empty(len(X))
        for rows in chunks(len(X), _CDF_POINTS, 2**20):
            below = points[0] <= X[rows, :1]
            for j in range(1, self.n_features):
                below &= points[j] <= X[rows, j : j + 1]
            out[rows] = [np.count_nonzero(row) for row in below]
        return out / _CDF_POINTS

    def ppf(self, q: Array) -> Array:
        """For one feature: quantiles at levels strictly between 0 and 1."""
        tolerance = np.minimum(1e-9, 1e-6 * np.minimum(q, 1 - q))
        return invert(lambda x: self.cdf(x[:, None]), q, self.knots(), tolerance)

    def ends(self) -> tuple[float, float]:
        """For one feature: the quantiles at levels 0 and 1."""
        return self.support.low[0], self.support.high[0]

    def typical_points(self) -> Array:
        """Fixed points whose mean approximates an expectation."""
        if self.n_features == 1:
            return self.ppf((np.arange(_MEAN_POINTS) + 0.5) / _MEAN_POINTS)[:, None]
        return self.sample(_MEAN_POINTS, np.random.default_rng(0))

    def log_hdr_level(self, mass: Array) -> Array:
        """Log of the density above which that much mass lies."""
        return np.quantile(
            self.log_pdf(self.typical_points()), 1 - mass, method="lower"
        )

    def squared_norm(self) -> float:
        """Integral of the squared density."""
        if self.n_features == 1:
            nodes, weights = gauss_legendre(self.knots())
            return float(weights @ np.exp(2 * self.log_pdf(nodes[:, None])))
        return float(np.exp(self.log_pdf(self.typical_points())).mean())


def _tabulated_cdf(points: Array, X: Array, n_slices: int) -> Array:
    """Share of points (d, n) at or below each row, interpolated between their quantiles."""
    n = points.shape[1]
    slices, position = np.empty(points.shape, np.intp), np.empty(X.shape[::-1])
    for j, order in enumerate(points.argsort(axis=1)):
        slices[j, order] = 1 + np.arange(n) * n_slices // n
        x = points[j, order]
        position[j] = np.interp(X[:, j], x, np.linspace(0, n_slices, n))
    table = np.zeros((n_slices + 1,) * len(points))
    np.add.at(table, tuple(slices), 1 / n)
    return cumulate_and_read(table, position)


def cumulate_and_read(masses: Array, position: Array) -> Array:
    """Sum a table along every axis, and interpolate it at positions (d, m)."""
    for axis in range(masses.ndim):
        masses = masses.cumsum(axis)
    return map_coordinates(masses, position, order=1, mode="nearest")


def draw_indices(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """Draw n positions in proportion to the weights, in time linear in both."""
    if n < len(weights) // 16:
        return rng.choice(len(weights), n, p=weights / weights.sum())
    repeats = rng.multinomial(n, weights / weights.sum())
    return rng.permutation(np.repeat(np.arange(len(weights)), repeats))
