"""How a feature was recorded: which values are equal but for float noise, and their step."""

from math import ceil, log

import numpy as np

from .._typing import Array
from .column import Column

#: A group of values is tight if it is this narrow beside the gaps around it. Derived:
#: single precision keeps within it, and under `_BY_CHANCE` of continuous values do.
_TIGHT, _BY_CHANCE = 3e-3, 0.01
#: Noise shows in many groups at once, and clusters in few. Each tight group counts for the
#: log of its tightness, up to `_STRONG`; it takes five barely tight groups, or three.
_EVIDENCE, _STRONG = 29, 12
# So many values are enough to show noise, or a lattice.
_PROBES = 2**12
#: The share of the rows that may lie off a lattice, such as imputed values. A convention.
STRAYS = 0.03
#: How far from a whole number of steps a gap may be. Tuned on converted units.
_OFF_STEP = 0.15


def merge_near_ties(column: Column) -> Column:
    """The distinct values, where those that differ by float noise alone are one."""
    column = column.distinct
    x = column.values
    level = _noise_level(x[:: 1 + len(x) // _PROBES])
    # Thinning keeps the large groups, and a stretch the small ones.
    if not level and len(x) >= _PROBES:
        level = _noise_level(x[len(x) // 2 :][:_PROBES])
    return column.merge(np.diff(x) > level) if level else column


def _noise_level(x: Array) -> float:
    """The gap that best parts increasing values into tight groups, or 0 if none does."""
    gaps = x[1:] - x[:-1]
    ordered, few = np.sort(gaps), 1 + int(_BY_CHANCE * len(gaps))
    # Noise leaves a void among the sizes of the gaps; only levels in a void are tried.
    below = ordered[few:-1]
    above = ordered[:-1].take(np.arange(len(below)) + 2 * few, mode="clip")
    levels = {ceil(log(gap)) for gap in below[above > 10 * below].tolist()}
    best, found = 0, 0.0
    if len(gaps) < 100:  # too few to show a void, but 0.1 + 0.2 is 0.3 all the same
        last_digits = np.minimum(4e-16 * np.abs(x[1:]), _TIGHT * ordered[-1:])
        found = gaps[gaps <= last_digits].max(initial=0)
    for level in np.exp([power + 0.5 for power in sorted(levels)]):
        cuts = (gaps > level).nonzero()[0]
        width = x[np.append(cuts, -1)] - x[np.append(0, cuts + 1)]
        around = np.concatenate([[np.inf], gaps[cuts], [np.inf]])
        room = np.minimum(around[:-1], around[1:])[width > 0]
        tightness = np.log(room) - np.log(width[width > 0])
        tight = tightness[tightness > -np.log(_TIGHT)].clip(max=_STRONG)
        if tight.sum() >= _EVIDENCE and (lead := 2 * len(tight) - len(room)) > best:
            best, found = lead, level
    return found


def without_strays(column: Column) -> Column:
    """Two or more distinct values, less the rarest while they hold `STRAYS` of the rows."""
    if column.counts is None:
        return column
    counts = np.sort(column.counts)
    rare = counts[counts.cumsum().searchsorted(STRAYS * column.total)]
    return column[column.counts >= min(rare, counts[-2:][0])]


def lattice_step(column: Column) -> float:
    """The largest step of which the gaps between distinct values are multiples, or 0."""
    if len(column := without_strays(column)) < 2:
        return 0.0
    x, counts, stride = column.values, column.weights, 1 + len(column) // _PROBES
    gaps = x[1::stride] - x[:-1:stride]
    weights = np.minimum(counts[1::stride], counts[:-1:stride])
    for gap in np.sort(gaps)[len(gaps) // np.array([2, 4, 10, 30])]:
        small = gaps < 12.5 * gap
        alike = np.abs(np.log(gaps) - np.log(gap)) < 2 * _OFF_STEP
        steps = gaps[small] / gaps[alike].mean()
        whole = np.rint(steps)
        fits = weights[small] * ((np.abs(steps - whole) < _OFF_STEP) & (whole > 0))
        if fits.sum() >= max(0.75 * (weights @ small), 0.1 * weights.sum()):
            step = float((fits > 0) @ gaps[small] / ((fits > 0) @ whole))
            # Gaps that drift fit too, but their values wander off the lattice.
            turns = (x[::stride] - column.mode).clip(-1e9 * step, 1e9 * step) / step
            if counts[::stride] @ (np.cos(2 * np.pi * turns) - 0.5) > 0:
                return step
    return 0.0


def drifts(column: Column, step: float) -> bool:
    """Whether the step grows along the values, as with significant digits or a logarithm."""
    common = without_strays(column)
    gaps, inner = np.diff(common.values), common.weights[1:-1]
    short, long = np.minimum(gaps[1:], gaps[:-1]), np.maximum(gaps[1:], gaps[:-1])
    even = (long < 1.45 * short) & (short > 1.45 * step)  # a fifth are, by chance
    return bool(len(inner) > 5 and inner @ even > 0.7 * inner.sum())


def lattice_counts(column: Column, step: float) -> Array:
    """The rows at each point of the lattice, with long runs of zeros cut to two."""
    jumps = np.full(len(column) - 1, 3)
    if step:
        with np.errstate(over="ignore"):
            cells = np.rint((column.values - column.mode) / step)
        jumps = np.diff(cells.clip(-1e300, 1e300)).clip(0, 3).astype(np.intp)
    return np.bincount(np.append(0, jumps.cumsum()), column.weights)
