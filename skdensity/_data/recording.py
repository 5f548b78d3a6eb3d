"""How a feature was recorded: which values are equal but for float noise, and their step."""

from math import isqrt

import numpy as np

from .._typing import Array
from .column import Column

#: A group of values is tight if it is this narrow beside the gaps around it. Derived:
#: single precision keeps within it, and under `_BY_CHANCE` of continuous values do.
_TIGHT, _BY_CHANCE = 3e-3, 0.01
#: Noise shows in many groups at once, and clusters in few. Each tight group counts for the
#: log of its tightness, up to `_STRONG`; it takes five barely tight groups, or three.
_EVIDENCE, _STRONG = 29, 12
#: Smaller values count as one: among them, gaps underflow and a density overflows.
TINY = 1e-302
# So many values are enough to show noise, or a lattice.
_PROBES = 2**12
#: The share of the rows that may lie off a lattice, such as imputed values. A convention.
STRAYS = 0.03
#: How far from a whole number of steps a gap may be. Tuned on converted units.
_OFF_STEP = 0.15


def merge_near_ties(column: Column) -> Column:
    """The distinct values, where those that differ by float noise alone are one."""
    column = _merge_underflows(column.distinct)
    x = column.values
    level = _noise_level(x[:: 1 + len(x) // _PROBES])
    if len(x) >= _PROBES:
        # Thinning keeps the large groups, and a stretch the small ones.
        level = level or _noise_level(x[len(x) // 2 :][: 4 * isqrt(len(x))])
        if not level and column.counts is None:
            return column
    gaps = x[1:] - x[:-1]
    # 0.1 + 0.2 is 0.3, whether or not other values show noise.
    last_digits = np.minimum(4e-16 * np.abs(x[1:]), _TIGHT * gaps.max(initial=0))
    apart = gaps > np.maximum(last_digits, level)
    return column if apart.all() else column.merge(apart)


def _merge_underflows(column: Column) -> Column:
    start, stop = column.values.searchsorted([-TINY, TINY])
    if stop - start < 2:
        return column
    apart = np.ones(len(column) - 1, bool)
    apart[start : stop - 1] = False
    return column.merge(apart)


def _noise_level(x: Array) -> float:
    """The gap that best parts increasing values into tight groups, or 0 if none does."""
    gaps = x[1:] - x[:-1]
    ordered, few = np.sort(gaps), 1 + int(_BY_CHANCE * len(gaps))
    # Noise leaves a void among the sizes of the gaps, and takes up little of the range.
    below = ordered[few:-1]
    above = np.concatenate([ordered[3 * few : -1], ordered[-2:-1].repeat(2 * few)])
    if not len(void := (above[: len(below)] > 10 * below).nonzero()[0]):
        return 0.0
    void = void[ordered.cumsum()[void + few] < 10 * _TIGHT * (x[-1] - x[0])]
    best, found = 0, 0.0
    for level in np.exp(np.unique(np.ceil(np.log(below[void]))) + 0.5):
        cuts = (gaps > level).nonzero()[0]
        width = x[np.append(cuts, -1)] - x[np.append(0, cuts + 1)]
        around = np.concatenate([[np.inf], gaps[cuts], [np.inf]])
        room = np.minimum(around[:-1], around[1:])[width > 0]
        tightness = np.log(room) - np.log(width[width > 0])
        tight = tightness[tightness > -np.log(_TIGHT)].clip(max=_STRONG)
        if tight.sum() >= _EVIDENCE and (lead := 2 * len(tight) - len(room)) > best:
            best, found = lead, level
    return found


def is_common(column: Column) -> Array:
    """Whether each value is none of the rarest that together hold `STRAYS` of the rows."""
    counts = np.sort(column.weights)
    rare = counts[counts.cumsum().searchsorted(STRAYS * column.total)]
    return column.weights >= min(rare, counts[-2:][0])


def lattice_step(column: Column) -> float:
    """The largest usual gap on whose multiples most of the rows lie, or 0."""
    stride = 1 + len(column) // _PROBES
    x, counts = column.values[:-1:stride], column.weights[:-1:stride]
    gaps = column.values[1::stride] - x
    for gap in np.sort(gaps)[len(gaps) // np.array([2, 4, 10, 30])] if len(x) else []:
        step = gap
        # Its likes refine it, and then its small multiples.
        for reach, slack in (1.3, 2 * _OFF_STEP), (12.5, _OFF_STEP):
            steps = gaps[gaps < reach * step] / step
            whole = np.rint(steps)
            fits = (np.abs(steps - whole) < slack) & (whole > 0)
            step *= 1 + fits @ (steps - whole) / max(fits @ whole, 1)
        turns = (x - x[counts.argmax()]).clip(-1e9 * step, 1e9 * step) / step
        if counts @ (np.cos(2 * np.pi * turns) - 0.8) > 0:
            return float(step)
    return 0.0
