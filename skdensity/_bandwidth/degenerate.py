"""Selection on data with constant features, atoms or ties.

Constant features and atoms are set aside before a method runs. Afterwards its bandwidth
is widened until it hides the ties, and the constant features get one too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from .histogram_risk import admissible_widths
from .result import Selection

#: The rows on atoms are left out if so many others remain for each feature. A convention.
_ROWS_PER_FEATURE = 10


@dataclass(frozen=True, eq=False)
class RegularPart:
    """The part of a sample that has a density.

    Attributes
    ----------
    features : ndarray
        The features that vary; ``varying`` and ``support`` are on those.
    sample : Sample
        The rows of ``varying`` that lie on no atom.
    fallback : ndarray of shape (d,)
        A bandwidth for every feature, should it be constant.
    """

    features: Array
    varying: Sample
    sample: Sample
    support: Support
    fallback: Array

    @classmethod
    def of(cls, sample: Sample, support: Support) -> Self:
        """Set the constant features and the atoms of a sample aside."""
        features = np.array([ties.n_values > 1 for ties in sample.ties]).nonzero()[0]
        fallback = np.minimum(sample.scale, support.width)
        if 0 < len(features) < sample.n_features:
            sample, support = sample.select(features), support[features]
        return cls(features, sample, _without_atoms(sample), support, fallback)

    def arbitrary(self) -> Selection:
        """The answer where no feature varies."""
        return Selection(Bandwidth(self.fallback))

    def adjust(
        self, found: Selection, kernel: Kernel | None, floor: Array
    ) -> Selection:
        """Fit a method's bandwidth, and those it tried, to the ties and the bounds."""
        rows, correlation = found.rows(), found.bandwidth.correlation
        if kernel is None:
            rows = admissible_widths(self.varying, self.support, rows.clip(floor))
            return found.with_rows(rows, None)
        if correlation is not None:
            lifted = Bandwidth(rows[-1], correlation).at_least(Bandwidth(floor))
            rows, correlation = rows * (lifted.scale / rows[-1]), lifted.correlation
        rows = np.maximum(np.minimum(rows, self.support.width), floor)
        if kernel != GAUSSIAN:
            _remove_ripple(rows, self.varying, kernel)
        return found.with_rows(rows, correlation)

    def complete(self, found: Selection) -> Selection:
        """Put the constant features back."""
        if len(self.features) == len(self.fallback):
            return found
        rows, correlation = np.tile(self.fallback, (len(found.rows()), 1)), None
        rows[:, self.features] = found.rows()
        if found.bandwidth.correlation is not None:
            correlation = np.eye(len(self.fallback))
            block = np.ix_(self.features, self.features)
            correlation[block] = found.bandwidth.correlation
        return found.with_rows(rows, correlation)


def _without_atoms(sample: Sample) -> Sample:
    """The rows that lie on no atom, if enough do. One feature is read through its ties."""
    if sample.n_features > 1 and (kept := sample.off_atoms) is not None and kept.any():
        rest = sample.take(kept)
        varies = all(ties.n_values > 1 for ties in rest.ties)
        if varies and rest.n_effective >= _ROWS_PER_FEATURE * sample.n_features:
            return rest
    return sample


def _remove_ripple(rows: Array, sample: Sample, kernel: Kernel) -> None:
    """Widen bandwidths a little where the kernel would pass the lattice's frequency."""
    for h, ties in zip(rows.T, sample.ties, strict=True):
        if ties.step and kernel.name == "tophat":  # flat over an odd number of steps
            unit = ties.step / (2 * kernel.radius)
            h[:] = unit * np.maximum(2 * np.rint((h / unit - 1) / 2) + 1, 3)
        elif ties.step:
            ladder = h[:, None] + ties.step * np.linspace(0, 0.8, 81)
            ripple = np.abs(kernel.characteristic(2 * np.pi * ladder / ties.step))
            h[:] = ladder[np.arange(len(h)), np.maximum(ripple, 0.01).argmin(axis=1)]
