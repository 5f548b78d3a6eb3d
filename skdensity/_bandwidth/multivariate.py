"""Several features, standardised for selection: robustly scaled, and sphered if need be."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._data.findings import collinear_features
from .._data.neighbors import N_REFERENCES, thinned
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._sums.folding import MAX_FOLDED
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from .likelihood import likelihood_scale, local_scatter
from .pairs import Pairs
from .result import normal_reference
from .spectrum import Spectrum, close_gaps, grid_spectrum

#: Up to this many features, pair sums come from a binned transform.
MAX_BINNED = 3
_MAX_PAIRED = 1500
#: In robust standard deviations: rows further out are left out of the covariance, and longer
#: gaps are closed. Derived: a normal law reaches neither.
_FAR, _LONG_GAP = 8, 12
#: The rows that it takes to follow correlation, for each feature. Tuned on normal samples.
_ROWS_FOR_FULL = 5
#: Neighbours that share a coarse feature's value would give it no width at all.
_LEAST_LOCAL = 0.01


def _without_gaps(sample: Sample) -> tuple[Array, Array]:
    """Rows about their medians with the long gaps of each feature closed, and their unit."""
    unit = np.array([ties.rest.unit for ties in sample.ties])
    Z = Bandwidth(unit).whiten(sample.X, sample.center)
    for j, column in enumerate(sample.columns):
        x, longest = column.values, _LONG_GAP * unit[j]
        if x[-1] - x[0] > longest and np.diff(x).max() > longest:
            closed = close_gaps(x, longest) / unit[j]
            Z[np.argsort(Z[:, j]), j] = (
                closed - closed[x.searchsorted(sample.center[j])]
            )
    return Z, unit


def _covariance(Z: Array, weights: Array) -> Array:
    """Covariance of robustly scaled rows, without the outliers."""
    far = np.abs(Z) > _FAR
    if (kept := weights * ~far.any(axis=1)).sum() > 0.8 * weights.sum():
        weights = kept
    Z = Z.clip(-_FAR, _FAR)
    Z = Z - weights @ Z / weights.sum()
    covariance = (Z.T * weights) @ Z / max(weights.sum() - 1, weights.sum() / 2)
    return covariance + np.diag(np.diag(covariance) < 1e-6)


@dataclass(frozen=True, eq=False)
class Multivariate:
    """Rows ``Z`` whose identity bandwidth matrix is ``shape`` in the data's units.

    ``scaled`` is the same rows with each feature in its own robust unit.
    """

    sample: Sample
    support: Support
    shape: Bandwidth
    Z: Array
    scaled: Array

    @classmethod
    def standardize(cls, sample: Sample, support: Support, full: bool) -> Self:
        """Scale the features, and remove their correlation if ``full`` and if it can be."""
        Z, unit = _without_gaps(sample)
        spread = Bandwidth.from_matrix(_covariance(Z, sample.weights))
        spread = Bandwidth(np.minimum(spread.scale, 2), spread.correlation)
        if full and spread.correlation is not None:
            # Fewer rows than features leave it singular too.
            regular = np.linalg.eigvalsh(spread.correlation)[0] > 1e-12
            full = regular and not len(collinear_features(sample))
        spread = spread if full else Bandwidth(spread.scale)
        return cls(
            sample, support, spread * unit, spread.whiten(Z, np.zeros(len(unit))), Z
        )

    @property
    def is_full(self) -> bool:
        """Whether the bandwidth matrix is to be full."""
        return self.shape.correlation is not None

    @property
    def n_features(self) -> int:
        """Number of features."""
        return self.Z.shape[1]

    @property
    def reference(self) -> float:
        """The normal reference bandwidth."""
        return normal_reference(self.sample.n_effective, self.n_features)

    def to_bandwidth(self, matrix: Array) -> Bandwidth:
        """A covariance matrix of standardised rows, as a bandwidth for the data."""
        root = self.shape.root
        return Bandwidth.from_matrix(root @ matrix @ root.T, self.shape.scale)

    @cached_property
    def covariance(self) -> Bandwidth:
        """The spread that is left in ``Z``, without the outliers."""
        return Bandwidth.from_matrix(_covariance(self.Z, self.sample.weights))

    def spectrum(self, step: float) -> Spectrum:
        """The spectrum on cells of about ``step``. Only a diagonal shape sees the bounds."""
        sample, scale, support = self.sample, self.shape.scale, self.support
        if self.is_full:
            support = Support.everywhere(self.n_features)
        else:
            first, last = np.transpose([c.values[[0, -1]] for c in sample.columns])
            low = self.Z.min(axis=0) - (first - support.low) / scale
            high = self.Z.max(axis=0) + (support.high - last) / scale
            support = Support(low, high, support.periodic)
        periods = 1 / (scale * [ties.cutoff for ties in sample.ties])
        cutoffs = np.diag(periods)[periods > 0] @ np.linalg.inv(self.shape.root).T
        return grid_spectrum(sample, self.Z, support, cutoffs, step)

    def _thinned(self, most: int) -> tuple[Array, Array, float]:
        """Some of the distinct rows, their counts, and the share that they are of all."""
        rows, counts, _ = self.sample.distinct
        kept = thinned(self.scaled[rows], most)
        return rows[kept], counts[kept], len(kept) / len(rows)

    def pairs(self) -> Pairs:
        """The pairs among the rows, or among some of them if they are many."""
        rows, counts, share = self._thinned(_MAX_PAIRED)
        size, thinning = (
            self.sample.n_effective * share,
            share ** (1 / (self.n_features + 4)),
        )
        return Pairs(self.Z[rows], counts / counts.sum(), size, thinning)

    @cached_property
    def likeliest(self) -> tuple[float, float]:
        """The best multiple of the shape by likelihood, and that likelihood in data units."""
        rows, counts, share = self._thinned(N_REFERENCES)
        size, units = self.sample.n_effective, [t.rest.unit for t in self.sample.ties]
        # One more row, spread as a Cauchy density on each feature.
        log_floor = -np.log(np.pi * (1 + self.scaled[rows] ** 2) * units).sum(axis=1)
        log_floor += self.shape.log_volume - np.log(size)
        n_fitted = size if self.is_full else np.inf
        scale, score = likelihood_scale(self.Z[rows], counts, log_floor, n_fitted)
        return scale * share ** (
            1 / (self.n_features + 4)
        ), score - self.shape.log_volume

    def localized(self, full: bool) -> Self:
        """The same rows, standardised by the shape of their neighbourhoods."""
        scatter = local_scatter(self.Z[self._thinned(N_REFERENCES)[0]])
        scatter += _LEAST_LOCAL * np.eye(self.n_features)
        shape = self.to_bandwidth(scatter)
        shape = shape if full else Bandwidth(shape.scale)
        Z = shape.whiten(self.shape.color(self.Z), np.zeros(self.n_features))
        return replace(self, shape=shape, Z=Z)


def _presses_on_bounds(sample: Sample, support: Support) -> bool:
    """Whether enough rows lie at a bound to call for reflection."""
    reach = sample.scale * normal_reference(sample.n_effective, sample.n_features) / 4
    for j in np.flatnonzero(support.bounded):
        low, high = sample.columns[j].quantile(np.array([0.02, 0.98]))
        if min(low - support.low[j], support.high[j] - high) < reach[j]:
            return True
    return False


def standardize_features(
    sample: Sample,
    support: Support,
    kernel: Kernel,
    structure: str,
    local: bool = False,
) -> Multivariate:
    """Standardise for a full or a diagonal matrix, as ``structure`` asks or allows.

    With many features the likeliest shape wins, and with ``local`` that of the rows'
    neighbourhoods takes part.
    """
    if structure != "auto":
        return Multivariate.standardize(sample, support, structure == "full")
    d, size = sample.n_features, sample.n_effective
    full = (
        kernel == GAUSSIAN
        and size >= _ROWS_FOR_FULL * d
        and support.bounded.sum() <= MAX_FOLDED
    )
    data = Multivariate.standardize(
        sample, support, full and not _presses_on_bounds(sample, support)
    )
    found = [data]
    if d > MAX_BINNED and data.is_full:
        found.append(Multivariate.standardize(sample, support, False))
    if d > MAX_BINNED and local and size >= _ROWS_FOR_FULL * d:
        found.append(data.localized(data.is_full))
    return max(found, key=lambda data: data.likeliest[1]) if len(found) > 1 else data
