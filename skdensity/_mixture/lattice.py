"""The lattice that a column's values lie on from end to end, so that draws can keep to it."""

from collections.abc import Iterator

import numpy as np

from .._data.column import Column
from .._typing import Array

# Conventions: the share of the rows that lie on the lattice, and how near, in steps.
_COVERED, _NEAR = 0.985, 0.02
# Derived: the log odds against chance that the fit must show, given the steps tried.
_EVIDENCE = 16.0
_MAX_DIVISOR, _N_PROBES = 64, 64
# A lattice finer than this, for the size of its values, may be that of single precision.
_FINEST = 4e-7


def find_lattice(column: Column) -> tuple[float, float]:
    """The largest step and a value of the lattice, or two zeros if there is none."""
    column = column.distinct
    x, counts = column.values, column.weights
    if len(x) < 3:
        return 0.0, 0.0
    middle = np.abs(np.arange(len(x)) - len(x) / 2) / len(x)
    anchor = x[np.argmax(counts * (1 - 1e-6 * middle))]
    for step in _candidates(x, counts, _FINEST * (abs(anchor) + column.spread)):
        with np.errstate(over="ignore", invalid="ignore"):
            step, errors = _refine(x - anchor, step)
        if counts @ (near := errors < _NEAR) >= _COVERED * column.total:
            odds = -np.log(2 * max(np.median(errors[near]), 1e-9))
            if (near.sum() - 2) * odds > _EVIDENCE:
                return float(step), float(anchor)
    return (1.0, 0.0) if np.all(x == np.rint(x)) and abs(anchor) < 2**50 else (0.0, 0.0)


def _candidates(x: Array, counts: Array, finest: float) -> Iterator[float]:
    """Fractions of a few small gaps, of which most other small gaps are multiples."""
    gaps, weights = np.diff(x), np.minimum(counts[1:], counts[:-1])
    order = np.argsort(gaps)
    order = order[gaps[order] > 1e-3 * finest]
    if not len(order):
        return
    gaps, cumulative = gaps[order], weights[order].cumsum()
    levels = (np.arange(_N_PROBES) + 0.5) / _N_PROBES
    probes = gaps[cumulative.searchsorted(0.75 * levels * cumulative[-1])]
    steps = np.ravel(probes[[0, 8, 40], None] / np.arange(1, _MAX_DIVISOR + 1))
    steps = np.sort(steps[steps > finest])[::-1]
    ratios = probes / steps[:, None]
    fits = (np.abs(ratios - np.rint(ratios)) < 2 * _NEAR) & (ratios > 0.5)
    steps = steps[fits.mean(axis=1) > 0.6]
    yield from steps[np.diff(steps, prepend=np.inf) < -1e-3 * steps][:8]


def _refine(offsets: Array, step: float) -> tuple[float, Array]:
    """The step by least squares, ever further from the anchor, and each value's error."""
    for reach in 16, 256, 4096, 2**16, 2**24:
        whole = np.rint(offsets / step)
        fits = (np.abs(offsets / step - whole) < 2 * _NEAR) & (np.abs(whole) <= reach)
        if (own := whole[fits]).any():
            # The median keeps the step exact, whatever strays lie near the lattice.
            step = float(np.median(offsets[fits][own != 0] / own[own != 0]))
    return step, np.abs(offsets / step - np.rint(offsets / step))
