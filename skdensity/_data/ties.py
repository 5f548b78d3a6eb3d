"""What repeated values mean: rounding, duplicates, or an atom.

Ties that rounding explains are real observations. Other ties add no information, and
lower the effective number of rows. Everything here depends on the number of rows at
each value alone, so weights and repeated rows give the same answer.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._typing import Array
from .column import Column

_MAX_ATOMS = 3


@dataclass(frozen=True, eq=False)
class Ties:
    """The ties of one feature.

    Attributes
    ----------
    rest : Column
        The distinct values, without the atoms.
    n_effective : float
        Effective number of independent rows in ``rest``.
    step : float
        The rounding step, or 0.
    aligned : bool
        Whether the values are multiples of ``step`` apart. The logarithms of rounded
        values have a step, but are not aligned.
    atoms, atom_shares : ndarray
        Values that hold a point mass, and the share of the rows at each.
    """

    rest: Column
    n_effective: float
    step: float = 0.0
    aligned: bool = False
    atoms: Array = field(default_factory=lambda: np.empty(0))
    atom_shares: Array = field(default_factory=lambda: np.empty(0))

    @property
    def n_values(self) -> int:
        """Number of distinct values."""
        return len(self.rest) + len(self.atoms)

    @property
    def anchor(self) -> float:
        """The commonest value, which lies on the lattice if there is one."""
        return self.rest.values[np.argmax(self.rest.weights)]

    def over_heaps(self, joint_size: float) -> "Ties":
        """The same ties, with a step that also spans the gaps between any heaps.

        Few effective rows say nothing of detail finer than a few of their spacings. If
        other features make them ``joint_size`` rows, it takes a bandwidth to hide the heaps.
        """
        if self.n_effective >= self.rest.total / 2 or len(self.rest) < 3:
            return self
        step = 10 * self.rest.unit / self.n_effective
        if self.n_effective / self.share < joint_size / 2:
            step = max(step, 1.5 * self.rest.unit * self.n_effective**-0.2)
        if step < 1.5 * self.step:
            return self
        if self.aligned:  # an odd number of steps, so that edges stay between values
            step = self.step * (2 * np.rint(step / self.step / 2 - 0.499) + 1)
        return replace(self, step=step, aligned=True)

    @property
    def share(self) -> float:
        """Share of the rows outside the atoms."""
        return float(1 - self.atom_shares.sum())


def find_ties(column: Column) -> Ties:
    """Explain the ties of one feature."""
    column = _distinct(column)
    counts = column.counts
    if (
        column.total < 2
    ):  # one row has nearly all the weight, which leaves no spread to weigh
        return Ties(Column(column.values), column.total)
    # Relative weights sum to Kish's size, and so do their squares until rows merge.
    if counts is None or counts @ counts <= column.total * (1 + 1e-9):
        return Ties(column, column.total)
    if len(column) == 1:
        return Ties(column, 1.0)

    is_atom = _find_atoms(counts)
    rest = column[~is_atom] if is_atom.any() else column
    step = _lattice_step(column.values) or _lattice_step(rest.values)
    size = _size(rest, step)
    aligned = step > 0
    if local_step := _graded_step(rest):
        graded_size = _size(Column(np.arange(len(rest)) * 1.0, rest.counts), 1.0)
        if graded_size > 2 * size:
            size, step, aligned = graded_size, local_step, False
    return Ties(
        rest,
        size,
        step,
        aligned,
        column.values[is_atom],
        counts[is_atom] / column.total,
    )


def effective_size(total: float, tied: Any, one_step: Any, two_steps: Any) -> float:
    """Number of independent rows, from the pairs that are 0, 1 and 2 steps apart.

    Rounding ties about as many pairs as it leaves one step apart. ``tied`` includes
    the pairs of a row with itself.
    """
    explained = max(one_step, 2 * one_step - two_steps)
    return total**2 / max(total, tied - explained)


def _size(column: Column, step: float) -> float:
    counts, values = column.weights, column.values
    pairs = [0.0, 0.0]
    if step:
        for lag in 1, 2:
            with np.errstate(over="ignore"):
                steps = (values[lag:] - values[:-lag]) / step
            products = counts[lag:] * counts[:-lag]
            for k in range(lag, 3):
                pairs[k - 1] += products @ (np.abs(steps - k) < 0.1)
    return effective_size(column.total, counts @ counts, *pairs)


def _distinct(column: Column) -> Column:
    """Merge equal values, and values that differ by floating-point noise alone."""
    if tolerance := _noise_level(column):
        return column.merge(np.diff(column.values) > tolerance)
    return column.distinct


def _noise_level(column: Column) -> float:
    """Size under which a gap is noise: many gaps lie below it, and none just above."""

    def is_void(gaps: Array, level: float) -> bool:
        n_above = np.count_nonzero(gaps > level)
        n_below = np.count_nonzero(gaps > 0) - n_above
        return bool(n_above - np.count_nonzero(gaps > 30 * level) < 0.01 * n_below)

    x, stride = column.values, 1 + len(column) // 2**13
    probes = x[1::stride] - x[:-1:stride]
    # Where most of many gaps are positive, a few of them show any noise that matters.
    telling = np.count_nonzero(probes) > 2**11
    gaps = None
    # The larger the level, the more must the groups look like copies, not clusters.
    for level, max_copies, min_groups in (
        (1e-5 * column.spread, 8, 2),
        (1e-9 * column.spread, np.inf, 5),
        (64 * np.spacing(abs(column.median) + column.spread), 64, 1),
    ):
        if telling and not is_void(probes, level):
            continue
        gaps = np.diff(x) if gaps is None else gaps
        if is_void(gaps, level):
            n_groups = 1 + np.count_nonzero(gaps > level)
            if min_groups <= n_groups >= np.count_nonzero(gaps) / max_copies:
                return float(level)
    return 0.0


def _find_atoms(counts: Array) -> Array:
    """Mark the few values that dwarf their neighbours and stand out among all others."""
    total = counts.sum()
    if counts.max() >= (least := max(10, 0.01 * total)):
        padded = np.pad(counts, 1)
        peaks = (counts >= least) & (counts >= 5 * np.maximum(padded[:-2], padded[2:]))
        largest = np.sort(counts)[::-1]
        for k in range(min(_MAX_ATOMS, len(counts) - 2), 0, -1):
            # Heaps come in numbers, so among them it takes a large share to stand out.
            large = k == 1 and len(counts) > 10 and largest[0] >= 0.15 * total
            atoms = peaks & (counts >= largest[k - 1])
            if atoms.any() and largest[k - 1] >= (2 if large else 5) * largest[k]:
                return atoms
    return np.zeros(len(counts), bool)


def _lattice_step(x: Array) -> float:
    """The step of which most small gaps are multiples, or 0.

    A few values off the lattice, such as an imputed mean, do not hide it.
    """
    if len(x) == 2:
        return float(x[1] - x[0])
    stride = 1 + len(x) // 4096
    gaps = np.sort(x[1::stride] - x[:-1:stride])
    for guess in gaps[[len(gaps) // 2, len(gaps) // 4, len(gaps) // 10, 0]]:
        small = gaps[gaps <= 12.5 * guess]
        steps = small / guess
        whole = np.rint(steps)
        fits = (np.abs(steps - whole) < 0.07) & (whole > 0)
        if fits.sum() >= max(2, 0.75 * len(small), 0.1 * len(gaps)):
            return float(small[fits].sum() / whole[fits].sum())
    return 0.0


def _graded_step(column: Column) -> float:
    """The larger gaps of a lattice whose step drifts, or 0 if there is none.

    Rounding to significant digits, converting units and taking logarithms make one.
    """
    if len(column) < 8:
        return 0.0
    middle = np.arange(1, len(column) - 1, 1 + len(column) // 2**13)
    gaps, counts = (
        np.diff(column.values[middle + np.array([[-1], [0], [1]])], axis=0),
        column.weights[middle],
    )
    shorter, longer = gaps.min(axis=0), gaps.max(axis=0)
    even = longer < 1.8 * shorter  # true of 29% of the values of continuous data
    if counts @ even < 0.8 * counts.sum():
        return 0.0
    return float(Column.sort(longer[even], counts[even]).quantile(0.9))
