"""Several features, standardised for selection: robustly scaled, and sphered if need be."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._data.findings import collinear_features
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._numerics.rows import group_rows
from .._sums.folding import MAX_FOLDED
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from .likelihood import likelihood_scale
from .pairs import Pairs
from .result import ROWS_PER_FEATURE, normal_reference
from .spectrum import Spectrum, close_gaps, grid_spectrum

#: Up to this many features, pair sums come from a binned transform.
MAX_BINNED = 3
_MAX_PAIRED = 1500


def _squeezed(sample: Sample) -> tuple[Array, Array]:
    """Rows about their medians with the long gaps of each feature closed, and their unit."""
    unit = np.array([ties.rest.unit for ties in sample.ties])
    Z = Bandwidth(unit).whiten(sample.X, sample.center)
    for j, column in enumerate(sample.columns):
        x, longest = column.values, 12 * unit[j]
        if x[-1] - x[0] > longest and np.diff(x).max() > longest:
            closed = close_gaps(x, longest) / unit[j]
            Z[np.argsort(Z[:, j]), j] = (
                closed - closed[x.searchsorted(sample.center[j])]
            )
    return Z, unit


def _covariance(Z: Array, weights: Array) -> Array:
    """Covariance of robustly scaled rows, without the outliers."""
    far = np.abs(Z) > 8
    if (kept := weights * ~far.any(axis=1)).sum() > 0.8 * weights.sum():
        weights = kept
    Z = Z.clip(-8, 8)
    Z = Z - weights @ Z / weights.sum()
    covariance = (Z.T * weights) @ Z / max(weights.sum() - 1, weights.sum() / 2)
    return covariance + np.diag(np.diag(covariance) < 1e-6)


@dataclass(frozen=True, eq=False)
class Multivariate:
    """Rows ``Z`` whose identity bandwidth matrix is ``shape`` in the data's units."""

    sample: Sample
    support: Support
    shape: Bandwidth
    Z: Array

    @classmethod
    def standardize(cls, sample: Sample, support: Support, full: bool) -> Self:
        """Scale the features, and remove their correlation if ``full`` and if it can be."""
        Z, unit = _squeezed(sample)
        spread = Bandwidth.from_matrix(_covariance(Z, sample.weights))
        spread = Bandwidth(np.minimum(spread.scale, 2), spread.correlation)
        if full and spread.correlation is not None:
            # Fewer rows than features leave it singular too.
            regular = np.linalg.eigvalsh(spread.correlation)[0] > 1e-12
            full = regular and not len(collinear_features(sample))
        spread = spread if full else Bandwidth(spread.scale)
        Z = spread.whiten(Z, np.zeros(len(unit)))
        return cls(sample, support, spread * unit, Z)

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

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        """The distinct rows and their counts, in an order that the input's cannot change."""
        _, rows, counts = group_rows(self.sample.X, self.sample.counts)
        direction = np.random.default_rng(0).standard_normal(self.n_features)
        order = np.argsort((self.Z @ direction)[rows])
        return self.Z[rows[order]], counts[order]

    def pairs(self) -> Pairs:
        """The pairs among the rows, or among some of them if they are many."""
        Z, counts = self._distinct
        stride = -(-len(Z) // _MAX_PAIRED)
        shares = counts[::stride] / counts[::stride].sum()
        thinning = stride ** (-1 / (self.n_features + 4))
        return Pairs(Z[::stride], shares, self.sample.n_effective / stride, thinning)

    @cached_property
    def likeliest(self) -> tuple[float, float]:
        """The best multiple of the shape by likelihood, and that likelihood in data units."""
        sample = self.sample
        rounding_explains_copies = (
            sample.whole and sample.n_effective > 0.9 * sample.total
        )
        scale, score = likelihood_scale(*self._distinct, rounding_explains_copies)
        return scale, score - self.shape.log_volume


def _presses_on_bounds(sample: Sample, support: Support) -> bool:
    """Whether enough rows lie at a bound to call for reflection."""
    reach = sample.scale * normal_reference(sample.n_effective, sample.n_features) / 4
    for j in np.flatnonzero(support.bounded):
        low, high = sample.columns[j].quantile(np.array([0.02, 0.98]))
        if min(low - support.low[j], support.high[j] - high) < reach[j]:
            return True
    return False


def standardize_features(
    sample: Sample, support: Support, kernel: Kernel, structure: str
) -> Multivariate:
    """Standardise for a full or a diagonal matrix, as ``structure`` asks or allows."""
    if structure != "auto":
        return Multivariate.standardize(sample, support, structure == "full")
    d, size = sample.n_features, sample.n_effective
    full = (
        kernel == GAUSSIAN
        and size >= ROWS_PER_FEATURE * d
        and support.bounded.sum() <= MAX_FOLDED
    )
    data = Multivariate.standardize(
        sample, support, full and not _presses_on_bounds(sample, support)
    )
    if data.is_full and d > MAX_BINNED:
        # The correlations were fitted to these rows: charge for them as Akaike does.
        diagonal = Multivariate.standardize(sample, support, False)
        if data.likeliest[1] - d * (d - 1) / (2 * size) < diagonal.likeliest[1]:
            return diagonal
    return data
