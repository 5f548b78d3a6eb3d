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
from .recording import (
    drifts,
    lattice_counts,
    lattice_step,
    merge_near_ties,
    without_strays,
)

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
#: About two standard errors of the noise that a spectrum shows.
_DOUBT = 1.3
#: Counts show no copies if the scale spans so few steps, and show them well if so many.
#: Derived: at 2 steps, a normal law's curvature passes for noise from 1000 rows on.
_COARSE = 2, 6
#: So many counts that are all even, or all multiples of 3, are copies: chance is 1 in 256.
_MANY = 8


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
    drifting : bool
        Whether the values were rounded to a step that varies along them.
    """

    column: Column
    rest: Column
    atoms: Array
    step: float = 0.0
    artefacts: Artefacts | None = None
    copies: float = 1.0
    drifting: bool = False

    @classmethod
    def of(cls, column: Column) -> Self:
        """Explain the ties of a sorted feature."""
        column, none = merge_near_ties(column), np.empty(0)
        counts, total = column.counts, column.total
        if total < 2:  # one row has nearly all the weight, which leaves no spread
            return cls(column, Column(column.values), none)
        if len(column) == 1:
            return cls(column, column, none, copies=total)
        # Relative weights are scaled so that their squares sum to their total.
        if counts is None or counts @ counts < _FEW_TIES * total:
            return cls(column, column, none)
        shared = [
            k for k in (6, 3, 2) if len(counts) >= _MANY and not (counts % k).any()
        ]
        factor = max(shared, default=1)
        if counts @ counts < _FEW_TIES * total * factor:
            return cls(column, column, none, copies=factor)

        beside = maximum_filter(counts, footprint=[1, 1, 0, 1, 1], mode="constant")
        ordinary = np.maximum(beside, np.sort(counts)[-4:][0])
        least = np.maximum(_ATOM * ordinary, max(8 * counts.min(), 0.01 * total))
        atoms = column.values[counts >= least * (1 - 1e-9)]
        kept = ordinary * np.interp(counts / ordinary, _SPIKE, [_SPIKE[0], 1])
        kept = factor * np.ceil(
            kept / factor - 1e-9
        )  # whole rows have symmetric quantiles
        cut = kept < counts
        rest = (
            Column(column.values, np.where(cut, kept, counts)) if cut.any() else column
        )
        rest = rest if rest.total >= 2 else Column(column.values)
        once = rest if factor == 1 else Column(rest.values, rest.weights / factor)
        drifting = drifts(column.bulk, step := lattice_step(column.bulk))
        step *= not drifting
        artefacts, bulk = Artefacts.of(once, step), once.bulk
        cells = without_strays(bulk).weights if drifting else lattice_counts(bulk, step)
        noise = min(
            _noise(cells, step > 0 or drifting), _DOUBT * artefacts.floor * once.total
        )
        trust = float(np.interp(bulk.scale / step, _COARSE, (0, 1))) if step else 1
        return cls(
            column,
            rest,
            atoms,
            step,
            artefacts,
            factor * max(noise, 1) ** trust,
            drifting,
        )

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
        return self.step > 0 and not self.drifting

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


def _noise(counts: Array, lattice: bool) -> float:
    """How much noisier than Poisson's some counts are, but for a few places.

    Copies make them so everywhere and at every frequency, spikes and jumps in a few places,
    and heaps at a few frequencies. So this and the floor of the spectrum both bound the copies.
    """
    padded = counts if lattice and len(counts) > 2 else np.pad(counts, 2)
    expected = np.convolve(padded, [1, 4, 1], "valid")
    ratios = np.convolve(padded, [1, -2, 1], "valid") ** 2 / expected.clip(1e-300)
    usual = np.sort(ratios)[len(ratios) // 2] + 0.5 * counts[counts > 0].min()
    weights = expected * (ratios <= _OUTLYING * usual)
    if lattice:  # the tails tell as much as the middle
        weights /= uniform_filter1d(expected, 15).clip(1e-300)
    return float(weights @ ratios / weights.sum())
