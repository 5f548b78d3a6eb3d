"""Several features, standardised for selection: robustly scaled, and sphered if need be."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi
from typing import Self

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import eval_genlaguerre

from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._numerics.rows import group_rows
from .._typing import Array
from .selection import normal_reference
from .spectrum import Spectrum, close_gaps, grid_spectrum

#: Up to this many features, pair sums come from a binned transform.
MAX_BINNED = 3


def _squeezed(sample: Sample) -> tuple[Array, Array]:
    """Rows about their medians with the long gaps of each feature closed, and their unit."""
    unit = np.minimum(sample.scale, [8 * ties.rest.peak_scale for ties in sample.ties])
    Z = Bandwidth(unit).whiten(sample.X, sample.center)
    for z, column, center, scale in zip(
        Z.T, sample.columns, sample.center, unit, strict=True
    ):
        x = column.values
        if x[-1] - x[0] > 12 * scale and np.diff(x).max() > 12 * scale:
            closed = close_gaps(x, 12 * scale) / scale
            z[np.argsort(z, kind="stable")] = closed - closed[x.searchsorted(center)]
    return Z, unit


def _covariance(Z: Array, weights: Array) -> Array:
    """Covariance of robustly scaled rows, without the outliers."""
    far = np.abs(Z) > 8
    if (kept := weights * ~far.any(axis=1)).sum() > 0.8 * weights.sum():
        weights = kept
    Z = np.where(far, Z.clip(-8, 8), Z)
    Z = Z - weights @ Z / weights.sum()
    covariance = (Z.T * weights) @ Z / max(weights.sum() - 1, weights.sum() / 2)
    return covariance + np.diag(np.diag(covariance) < 1e-6)


@dataclass(frozen=True, eq=False)
class Cloud:
    """Rows ``Z`` whose identity bandwidth matrix is ``shape`` in the data's units."""

    sample: Sample
    support: Support
    shape: Bandwidth
    Z: Array
    collinear: Array

    @classmethod
    def standardize(cls, sample: Sample, support: Support, full: bool) -> Self:
        """Scale the features, and remove their correlation if ``full`` and if it can be."""
        Z, unit = _squeezed(sample)
        spread = Bandwidth.from_matrix(_covariance(Z, sample.weights))
        spread = Bandwidth(np.minimum(spread.scale, 2), spread.correlation)
        collinear = np.empty(0, int)
        if full and spread.correlation is not None:
            eigenvalues, vectors = np.linalg.eigh(spread.correlation)
            flat = eigenvalues < 1e-9
            full = not flat.any()
            if sample.size > 2 * sample.n_features:
                collinear = np.flatnonzero((vectors[:, flat] ** 2).sum(axis=1) > 1e-6)
        spread = spread if full else Bandwidth(spread.scale)
        return cls(
            sample,
            support,
            spread * unit,
            spread.whiten(Z, np.zeros(len(unit))),
            collinear,
        )

    def reshape(self, matrix: Array) -> Self:
        """The same rows, standardised by a further covariance matrix."""
        Z = Bandwidth.from_matrix(matrix).whiten(self.Z, np.zeros(len(matrix)))
        return type(self)(
            self.sample, self.support, self.to_bandwidth(matrix), Z, self.collinear
        )

    @property
    def n_features(self) -> int:
        """Number of features."""
        return self.Z.shape[1]

    @property
    def reference(self) -> float:
        """The normal reference bandwidth."""
        return normal_reference(self.sample.size, self.n_features)

    def to_bandwidth(self, matrix: Array) -> Bandwidth:
        """A covariance matrix of standardised rows, as a bandwidth for the data."""
        return Bandwidth.from_matrix(
            self.shape.root @ matrix @ self.shape.root.T, self.shape.scale
        )

    @cached_property
    def covariance(self) -> Bandwidth:
        """The spread that is left in ``Z``, without the outliers."""
        return Bandwidth.from_matrix(_covariance(self.Z, self.sample.weights))

    def spectrum(self, step: float) -> Spectrum:
        """The spectrum on cells of about ``step``. Only a diagonal shape sees the bounds."""
        sample, scale, support = self.sample, self.shape.scale, self.support
        if self.shape.correlation is None:
            first, last = np.transpose(
                [column.values[[0, -1]] for column in sample.columns]
            )
            low = self.Z.min(axis=0) - (first - support.low) / scale
            support = Support(
                low,
                self.Z.max(axis=0) + (support.high - last) / scale,
                support.periodic,
            )
        else:
            support = Support.everywhere(self.n_features)
        steps = np.diag(sample.steps / scale)[sample.steps > 0]
        return grid_spectrum(
            sample, self.Z, support, steps @ np.linalg.inv(self.shape.root).T, step
        )

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The distinct rows and their counts, in an order that the input's cannot change."""
        _, rows, counts = group_rows(self.sample.X, self.sample.counts)
        order = np.argsort(
            self.Z[rows] @ np.random.default_rng(0).standard_normal(self.n_features)
        )
        return self.Z[rows[order]], counts[order]

    def pairs(self, most: int = 1500) -> "Pairs":
        """The pairs among at most that many of the rows."""
        Z, counts = self.distinct
        stride = -(-len(Z) // most)
        return Pairs(
            Z[::stride],
            counts[::stride] / counts[::stride].sum(),
            self.sample.size / stride,
        )


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pair sums from the distances between rows, where a grid would be too large."""

    Z: Array
    shares: Array
    size: float

    @property
    def n_features(self) -> int:
        """Number of features."""
        return self.Z.shape[1]

    @cached_property
    def mass(self) -> Array:
        """Weight of each pair of distinct rows, in the order of `pdist`."""
        return (
            2 * np.outer(self.shares, self.shares)[np.triu_indices(len(self.shares), 1)]
        )

    @cached_property
    def shells(self) -> tuple[Array, Array]:
        """Squared distances in shells 0.1% thick, and their weights; a row's own comes first."""
        squares = pdist(self.Z, "sqeuclidean").clip(1e-12, 1e12)
        shell = (500 * np.log(squares / 1e-12)).astype(np.intp)
        mass, moment = (
            np.bincount(shell, self.mass),
            np.bincount(shell, self.mass * squares),
        )
        used = mass > 0
        return np.append(0, moment[used] / mass[used]), np.append(
            self.shares @ self.shares, mass[used]
        )

    def log_roughness(self, order: int, log_pilot: Array) -> Array:
        """Log of the estimated integral of the squared derivative of that order."""
        (squares, mass), d = self.shells, self.n_features
        t = np.multiply.outer(np.exp(-2 * log_pilot), squares / 2).clip(0, 600)
        total = (eval_genlaguerre(order, d / 2 - 1, t) * np.exp(-t)) @ mass
        constant = order * log(2) + lgamma(order + 1) - d / 2 * log(2 * pi)
        return (
            np.log(np.maximum(total, 1e-300)) + constant - (2 * order + d) * log_pilot
        )
