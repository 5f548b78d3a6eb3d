"""What repeated values mean: rounding and heaps, copies of a row, or an atom.

Everything here depends on the number of rows at each value alone, so weights and repeated
rows give the same answer, and it changes little when those numbers change little.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter1d

from .._typing import Array
from .artefacts import Artefacts
from .column import Column
from .recording import drifts, lattice_counts, lattice_step, merge_near_ties

#: Ties that multiply the variance by less than this are not looked into.
_FEW_TIES = 1.02
#: An atom has this many times the rows of its neighbours, and of the fourth commonest
#: value. Tuned on real columns, where heaps come in numbers and so fall short of it.
_ATOM = 4
#: Between these multiples a spike is cut down by degrees, so that it shows as a bump
#: instead of widening every kernel. The first is the top of a normal law rounded to its sd.
_SPIKE = 1.6, 2.6
#: A count whose squared residual is this many times the median one is a feature of the
#: density. Derived: noise passes it once in 2000 times.
_OUTLYING = 26
#: A factor that so many counts share is no chance (1 in 256). Up to as much it is taken for
#: copies of the whole sample, and beyond for a balanced design.
_COMMON = 8


@dataclass(frozen=True, eq=False)
class Ties:
    """The ties of one feature.

    Attributes
    ----------
    column : Column
        The distinct values, with near-ties merged.
    rest : Column
        The same, with each atom or spike left out or cut down to the rows of an ordinary value.
    atoms : ndarray
        The values that hold a point mass.
    step : float
        The step of the lattice on which nearly all the rows lie, or 0.
    artefacts : Artefacts or None
        What the ties of ``rest`` add to its spectrum; None if it has none to speak of.
    copies : float
        How many rows carry the information of one.
    """

    column: Column
    rest: Column
    atoms: Array
    step: float = 0.0
    artefacts: Artefacts | None = None
    copies: float = 1.0

    @classmethod
    def of(cls, column: Column) -> Self:
        """Explain the ties of a sorted feature."""
        column = merge_near_ties(column)
        if (
            column.total < 2
        ):  # one row has nearly all the weight, which leaves no spread
            return cls(column, Column(column.values), np.empty(0))
        if len(column) == 1:
            return cls(column, column, np.empty(0), copies=column.total)
        # Relative weights are scaled so that their squares sum to their total.
        if (
            counts := column.counts
        ) is None or counts @ counts < _FEW_TIES * column.total:
            return cls(column, column, np.empty(0))
        factor = int(np.gcd.reduce(counts.astype(np.int64)))
        if 1 < factor <= _COMMON <= len(counts) and not (counts % factor).any():
            once = cls.of(Column(column.values, counts / factor))
            rest = (
                column
                if once.rest is once.column
                else Column(column.values, once.rest.weights * factor)
            )
            return replace(once, column=column, rest=rest, copies=once.copies * factor)
        beside = maximum_filter(counts, footprint=[1, 1, 0, 1, 1], mode="constant")
        ordinary = np.maximum(beside, np.sort(counts)[-4:][0])
        kept = np.interp(counts / ordinary, _SPIKE, [_SPIKE[0], 1])
        kept = np.minimum(counts, kept * ordinary)
        rest = Column(column.values, kept) if (kept < counts).any() else column
        least = np.maximum(_ATOM * ordinary, max(8 * counts.min(), 0.01 * column.total))
        step = lattice_step(column)
        artefacts = Artefacts.of(rest, step)
        atoms = column.values[counts >= least * (1 - 1e-9)]
        return cls(column, rest, atoms, step, artefacts, _copies(rest, step, artefacts))

    @property
    def n_values(self) -> int:
        """Number of distinct values."""
        return len(self.column)

    @property
    def share(self) -> float:
        """Share of the rows outside the atoms."""
        return min(self.rest.total / self.column.total, 1)

    @property
    def anchor(self) -> float:
        """A commonest value, which lies on the lattice if there is one."""
        return self.rest.mode

    @property
    def aligned(self) -> bool:
        """Whether cells of ``step`` about the anchor suit the values; not if their step drifts."""
        return self.step > 0 and not (
            lattice_step(self.rest) == 0 and drifts(self.rest)
        )

    def over_heaps(self, size: float) -> Self:
        """The same ties with a step that spans any heaps, in an odd number of steps."""
        step = 2 * self.resolution(size)
        if self.step:
            step = self.step * (2 * np.rint(step / self.step / 2 - 0.499) + 1)
        return replace(self, step=step)

    @property
    def n_effective(self) -> float:
        """Effective number of independent rows in ``rest``."""
        return max(self.rest.total / self.copies, 1)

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

    def on_atoms(self, x: Array) -> Array:
        """Whether each value of the feature lies on an atom."""
        return np.isin(self.column.values, self.atoms)[self.index(x)]

    def resolution(self, size: float) -> float:
        """The least Gaussian bandwidth that hides the ties among ``size`` independent rows."""
        if self.artefacts is None:
            return 0.0
        return max(self.step / 2, self.artefacts.resolution(size * self.share))


def _copies(column: Column, step: float, artefacts: Artefacts) -> float:
    """How much noisier than Poisson's the counts are.

    Copies make them so everywhere and at every frequency. Spikes and jumps do so in a
    few places, and heaps at a few frequencies, so the lesser of two estimates counts.
    """
    column = column.bulk
    counts = lattice_counts(column, step)
    lattice = step or counts.all()
    padded = counts if lattice and len(counts) > 2 else np.pad(counts, 2)
    expected = np.convolve(padded, [1, 4, 1], "valid")
    ratios = np.convolve(padded, [1, -2, 1], "valid") ** 2 / expected.clip(1e-300)
    usual = np.sort(ratios)[len(ratios) // 2] + 0.5 * counts[counts > 0].min()
    weights = expected * (ratios <= _OUTLYING * usual)
    if lattice:  # the tails tell as much as the middle
        weights /= uniform_filter1d(expected, 15).clip(1e-300)
    by_place = weights @ ratios / weights.sum()
    by_frequency = 1.3 * artefacts.floor * column.total
    # On a coarse lattice, the curvature of the law swamps the noise.
    trust = min(max((column.scale / step - 2) / 4, 0), 1) if step else 1
    return float(max(min(by_place, by_frequency), 1) ** trust)
