"""The lattice that a column's values lie on from end to end, so that draws can keep to it."""

import numpy as np

from .._data.column import Column
from .._typing import Array

# Conventions: the share of the rows that may be off the lattice, though one row always
# may; and how near the others are, in steps.
_STRAYS, _NEAR = 0.015, 0.02
# Derived: the log odds against chance that a fit must show, given the steps that are tried.
_EVIDENCE = 16.0
_N_PROBES, _MAX_GAPS, _MAX_DIVISOR = 64, 2**13, 1000
# Relative to the values, a finer lattice may be that of single, or of double, precision.
_FINEST = 4e-7, 1e-11


def find_lattice(column: Column) -> tuple[float, float]:
    """The largest step and a value of the lattice, or two zeros if there is none."""
    column = column.distinct
    x, counts = column.values, column.weights
    if len(x) < 3:
        return 0.0, 0.0
    off_centre = np.abs(np.arange(len(x)) / len(x) - 0.4999)
    anchor = x[np.argmax(counts * (1 - 1e-6 * off_centre))]
    with np.errstate(over="ignore", invalid="ignore"):
        double = np.any(x.astype(np.float32) != x)
        finest = _FINEST[int(double)] * (abs(anchor) + column.spread)
        step = _common_step(x, counts, finest)
        while step > finest:
            step, places = _refine(x - anchor, step)
            errors = np.abs(places - np.rint(places))
            near = errors < _NEAR
            if counts @ ~near <= max(_STRAYS * column.total, counts.min()):
                if _log_odds(errors[near], free=2) > _EVIDENCE:
                    return float(step), float(anchor)
                break
            # That was the step of the heaps; the other values tell the finer one.
            others = places[~near]
            step /= _divisor(others[:: 1 + len(others) // _N_PROBES] % 1, free=0)
    return (1.0, 0.0) if np.all(x == np.rint(x)) and abs(anchor) < 2**50 else (0.0, 0.0)


def _log_odds(errors: Array, free: int) -> Array:
    """Against the chance that values, all but ``free`` of them, come this near a lattice."""
    typical = np.quantile(errors, 0.6, axis=-1, method="higher")
    return (0.6 * errors.shape[-1] - free + 1) * -np.log(2 * typical.clip(1e-9))


def _divisor(ratios: Array, free: int) -> float:
    """The least whole number that makes most of the ratios whole, or else infinity."""
    multiples = np.arange(1, _MAX_DIVISOR + 1)[:, None] * ratios
    errors = np.abs(multiples - np.maximum(np.rint(multiples), 1))
    fits = ((errors < _NEAR).mean(axis=1) >= 0.6) & (
        _log_odds(errors, free) > _EVIDENCE
    )
    return fits.argmax() + 1 if fits.any() else np.inf


def _common_step(x: Array, counts: Array, finest: float) -> float:
    """The largest step of which most gaps are multiples, or 0."""
    stride = 1 + len(x) // _MAX_GAPS
    gaps = x[1::stride] - x[:-1:stride]
    order = np.argsort(gaps)
    order = order[gaps[order] > finest]
    if not len(order):
        return 0.0
    cumulative = np.minimum(counts[1::stride], counts[:-1:stride])[order].cumsum()
    levels = 0.75 * (np.arange(_N_PROBES) + 0.5) / _N_PROBES
    probes = gaps[order[np.unique(cumulative.searchsorted(levels * cumulative[-1]))]]
    guesses = probes[len(probes) // np.array([2, 8, _N_PROBES + 1])]
    return max(guess / _divisor(probes / guess, free=1) for guess in guesses)


def _refine(offsets: Array, step: float) -> tuple[float, Array]:
    """The step, measured ever further from the anchor, and each value's place in steps."""
    for reach in 16, 256, 4096, 2**16, 2**24:
        whole = np.rint(offsets / step)
        fits = (
            (np.abs(offsets / step - whole) < _NEAR)
            & (np.abs(whole) <= reach)
            & (whole != 0)
        )
        if fits.any():
            # The median keeps the step exact, whatever strays lie near the lattice.
            step = float(np.median(offsets[fits] / whole[fits]))
    return step, offsets / step
