"""What repeated values mean: rounding and heaps, copies of a row, or an atom.

Everything here depends on the number of rows at each value alone, so weights and repeated
rows give the same answer, and it changes little when those numbers change little.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._typing import Array
from .artefacts import Artefacts
from .column import Column
from .recording import lattice_counts, lattice_step, merge_near_ties

#: Ties that add less than this share to the variance are not looked into.
_NEGLIGIBLE = 0.02
#: An atom has this many times the rows of the fourth commonest value. Tuned on real
#: columns, where heaps come in numbers and so fall short of it.
_ATOM = 4
#: A count whose squared residual is this many times the median one is a feature of the
#: density. Derived: noise passes it once in 2000 times.
_OUTLYING = 26


@dataclass(frozen=True, eq=False)
class Ties:
    """The ties of one feature. Summaries are computed when first asked for.

    Attributes
    ----------
    column : Column
        The distinct values, with near-ties merged.
    rest : Column
        The same, with each atom cut down to the rows of an ordinary value.
    atoms, atom_shares : ndarray
        Values that hold a point mass, and the share of the rows at each.
    tied : bool
        Whether there are ties to speak of.
    """

    column: Column
    rest: Column
    atoms: Array
    atom_shares: Array
    tied: bool = False

    @classmethod
    def of(cls, column: Column) -> "Ties":
        """Explain the ties of a sorted feature."""
        column, none = merge_near_ties(column), np.empty(0)
        if column.total < 2:  # one row has nearly all the weight, which leaves no spread
            return cls(column, Column(column.values), none, none)
        if len(column) == 1 or _tied_rows(column) < 1 + _NEGLIGIBLE:
            return cls(column, column, none, none)
        counts = column.weights
        ordinary = np.sort(counts)[-4:][0]
        ratio = counts / ordinary
        # The cut sets in gradually, so that no threshold tips the bandwidth.
        kept = np.interp(ratio, [_ATOM - 1, _ATOM + 1], [_ATOM - 1, 1]) * ordinary
        rest = Column(column.values, np.minimum(counts, kept))
        least = max(_ATOM * ordinary, 8 * counts.min(), 0.01 * column.total)
        is_atom = counts >= least * (1 - 1e-9)
        atoms, shares = column.values[is_atom], counts[is_atom] / column.total
        return cls(column, rest, atoms, shares, tied=True)

    @property
    def n_values(self) -> int:
        """Number of distinct values."""
        return len(self.column)

    @property
    def share(self) -> float:
        """Share of the rows outside the atoms."""
        return min(self.rest.total / self.column.total, 1)

    @cached_property
    def step(self) -> float:
        """The step of the lattice on which nearly all the rows lie, or 0."""
        return lattice_step(self.column) if self.tied or self.n_values > 9 else 0.0

    @cached_property
    def artefacts(self) -> Artefacts | None:
        """What the ties of ``rest`` add to its spectrum."""
        return Artefacts.of(self.rest, self.step) if self.tied else None

    @property
    def aligned(self) -> bool:
        return self.step > 0

    def over_heaps(self, size: float) -> "Ties":
        step = self.resolution(size) * 2
        if step < 1.5 * self.step or not step:
            return self
        if self.step:
            step = self.step * (2 * np.rint(step / self.step / 2 - 0.499) + 1)
        out = replace(self)
        vars(out).update(step=step, copies=self.copies)
        return out

    @property
    def anchor(self) -> float:
        """A commonest value, which lies on the lattice if there is one."""
        counts = self.column.weights
        commonest = self.column.values[counts == counts.max()]
        return commonest[len(commonest) // 2]

    @cached_property
    def copies(self) -> float:
        """How many rows carry the information of one.

        Copies make the counts noisier than Poisson's everywhere and at every frequency.
        Spikes and jumps do so in a few places, and heaps at a few frequencies.
        """
        if self.artefacts is None:
            return 1.0
        rest, step = self.rest, self.step
        counts = lattice_counts(rest, step, self.anchor)
        lattice = step or counts.all()
        padded = np.pad(counts, 0 if lattice and len(counts) > 2 else 2)
        expected = np.convolve(padded, [1, 4, 1], "valid")
        ratios = np.convolve(padded, [1, -2, 1], "valid") ** 2 / expected.clip(1e-300)
        usual = np.median(ratios) + 0.5 * counts[counts > 0].min()
        weights = expected * (ratios <= _OUTLYING * usual)
        if lattice:  # the tails tell as much as the middle
            weights /= uniform_filter1d(expected, 15)
        by_place = weights @ ratios / weights.sum()
        by_frequency = 1.3 * self.artefacts.floor * rest.total
        # On a coarse lattice, the curvature of the law swamps the noise.
        trust = np.clip((rest.scale / step - 2) / 4, 0, 1) if step else 1
        return float(max(min(by_place, by_frequency), 1) ** trust)

    @property
    def n_effective(self) -> float:
        """Effective number of independent rows in ``rest``."""
        return 1.0 if self.n_values == 1 else self.rest.total / self.copies

    @property
    def cutoff(self) -> float:
        """The angular frequency from which the spectrum shows ties, not the density."""
        return np.inf if self.artefacts is None else self.artefacts.cutoff

    def comb(self, widths: Array, size: float) -> Array:
        """The share of a histogram's squared heights that ties make, for each width."""
        if self.artefacts is None:
            return np.zeros(len(widths))
        return self.artefacts.comb(widths, size * self.share)

    def index(self, x: Array) -> Array:
        """The position in ``column`` of each value of the feature."""
        return self.column.values.searchsorted(x, "right") - 1

    def resolution(self, size: float) -> float:
        """The least Gaussian bandwidth that hides the ties among ``size`` independent rows."""
        if self.artefacts is None:
            return 0.0
        return max(self.step / 2, self.artefacts.resolution(size * self.share))


def _tied_rows(column: Column) -> float:
    """The mean number of rows at a row's value. Relative weights are scaled to make it 1."""
    return 1.0 if column.counts is None else column.counts @ column.counts / column.total
