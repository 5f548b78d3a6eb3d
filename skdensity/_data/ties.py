"""What repeated values mean: rounding and heaps, copies of a row, or an atom.

Everything here depends on the number of rows at each value alone, so weights and repeated
rows give the same answer, and it changes little when those numbers change little.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import Array
from .artefacts import Artefacts
from .column import Column
from .recording import is_common, lattice_step, merge_near_ties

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
    column, rest : Column
        The distinct values, with near-ties merged; and with atoms and spikes cut down too.
    atoms : ndarray
        The values that hold a point mass.
    copies : float
        How many rows carry the information of one.
    step : float
        The step of the lattice on which nearly all the rows lie, or 0.
    rounded : bool
        Whether the values were rounded, to that step or to one that drifts along them.
    artefacts : Artefacts or None
        What the ties of ``rest`` add to its spectrum; None if it has none to speak of.
    """

    column: Column
    rest: Column
    atoms: Array
    copies: float = 1.0
    step: float = 0.0
    rounded: bool = False
    artefacts: Artefacts | None = None

    @classmethod
    def of(cls, column: Column) -> Self:
        """Explain the ties of a sorted feature."""
        column, none = merge_near_ties(column), np.empty(0)
        counts, total = column.counts, column.total
        if total < 2:  # one row has nearly all the weight, which leaves no spread
            return cls(column, Column(column.values), none)
        if counts is None or len(column) == 1:
            return cls(column, column, none, total / len(column))
        factor = 1
        if len(counts) >= _MANY and not (counts % 1).any():
            factor = int(np.gcd.reduce((counts % 6).astype(np.intp), initial=6))
        # Relative weights are scaled so that their squares sum to their total.
        if counts @ counts < _FEW_TIES * total * factor:
            return cls(column, column, none, factor)
        rest, atoms = _cut_spikes(column, factor)
        once = rest if factor == 1 else Column(rest.values, rest.weights / factor)
        common = once.bulk[is_common(once.bulk)]
        step = lattice_step(common)
        artefacts, (noise, even) = Artefacts.of(once, step), _noise(common, step)
        noise = max(min(noise, _DOUBT * artefacts.floor * once.total), 1)
        trust = float(np.interp(once.scale / step, _COARSE, (0, 1))) if step else 1
        rounded = even or step > 0
        return cls(column, rest, atoms, factor * noise**trust, step, rounded, artefacts)

    @property
    def n_values(self) -> int:
        """Number of distinct values."""
        return len(self.column)

    @property
    def share(self) -> float:
        """Share of the rows outside the atoms."""
        return min(self.rest.total / self.column.total, 1)

    @property
    def n_effective(self) -> float:
        """Effective number of independent rows in ``rest``."""
        return max(self.rest.total / self.copies, 1)

    @property
    def cutoff(self) -> float:
        """The angular frequency from which the spectrum shows ties, not the density."""
        return self.artefacts.cutoff if self.artefacts else np.inf

    def comb(self, widths: Array, size: float) -> Array:
        """The share of a histogram's squared heights that ties make, for each width."""
        found = self.artefacts
        return found.comb(widths, size * self.share) if found else np.zeros(len(widths))

    def resolution(self, size: float) -> float:
        """The least Gaussian bandwidth that hides the ties among ``size`` independent rows."""
        found = self.artefacts
        return max(self.step / 2, found.resolution(size * self.share)) if found else 0.0

    def interval(self, size: float) -> float:
        """What a value stands for: on a lattice, the odd number of steps that spans any heaps."""
        width, step = 2 * self.resolution(size), self.step
        return step * (2 * np.rint(width / step / 2 - 0.499) + 1) if step else width

    def index(self, x: Array) -> Array:
        """The position in ``column`` of each value of the feature."""
        return self.column.values.searchsorted(x, "right") - 1

    def on_atoms(self, x: Array) -> Array:
        """Whether each value of the feature lies on an atom."""
        return np.isin(self.column.values, self.atoms)[self.index(x)]


def _cut_spikes(column: Column, factor: int) -> tuple[Column, Array]:
    """The column with each spike cut down to the rows of an ordinary value, and its atoms."""
    counts = column.weights
    ordinary = np.full(len(counts), np.sort(counts)[-4:][0])
    if counts.max() <= _SPIKE[0] * ordinary[0]:
        return column, np.empty(0)
    common = is_common(column)  # a stray is no neighbour
    padded = np.concatenate([[0, 0], counts[common], [0, 0]])
    beside = padded[:-4], padded[1:-3], padded[3:-1], padded[4:], ordinary[common]
    ordinary[common] = np.max(beside, axis=0)
    least = np.maximum(_ATOM * ordinary, max(8 * counts.min(), 0.01 * column.total))
    kept = ordinary * np.interp(counts / ordinary, _SPIKE, [_SPIKE[0], 1])
    kept = factor * np.ceil(kept / factor - 1e-9)  # whole rows have symmetric quantiles
    rest = Column(column.values, np.minimum(kept, counts))
    rest = rest if rest.total >= 2 else Column(column.values)
    atoms = column.values[counts >= least * (1 - 1e-9)]
    return rest if (kept < counts).any() else column, atoms


def _noise(column: Column, step: float) -> tuple[float, bool]:
    """How much noisier than Poisson's the counts are; and whether the gaps are even.

    Copies add noise everywhere and at every frequency, spikes and jumps in a few places,
    and heaps at a few frequencies. So this and the floor of the spectrum both bound the copies.
    """
    if len(column) < 3:
        return 1.0, False
    counts, gaps = column.weights, column.values[1:] - column.values[:-1]
    # Values are neighbours if a step apart, or in a run of even gaps; a fifth are by chance.
    even = (gaps[1:] / 1.45 < gaps[:-1]) & (gaps[:-1] / 1.45 < gaps[1:])
    even &= _running_mean(even, 4) > 0.5
    own, near = counts[1:-1], gaps < 1.5 * step
    beside = counts[2:] * (even | near[1:]) + counts[:-2] * (even | near[:-1])
    expected = 4 * own + beside
    ratios = (2 * own - beside) ** 2 / expected
    usual = np.sort(ratios)[len(ratios) // 2] + 0.5 * counts.min()
    # The tails tell as much as the middle.
    weights = expected / _running_mean(expected, 7) * (ratios <= _OUTLYING * usual)
    drifts = len(own) > 5 and own @ even > 0.7 * own.sum()
    return float(weights @ ratios / weights.sum()), bool(drifts)


def _running_mean(x: Array, reach: int) -> Array:
    window, kept = np.ones(2 * reach + 1), slice(reach, -reach)
    return np.convolve(x, window)[kept] / np.convolve(np.ones(len(x)), window)[kept]
