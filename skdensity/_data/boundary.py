"""Weights that remove most of the bias that reflection leaves at a bound.

A reflected estimate is flat at the bound, so it is too low there by about 0.8 bandwidths
times the slope of the density. Tilting the weights of the nearest rows makes up for
that, and leaves a mixture of kernels: positive, of mass 1, and with its closed forms.
"""

import numpy as np

from .._typing import Array
from .sample import Sample
from .support import Support

# In bandwidths: the stretch on which the slope is fitted, and the tilt is felt.
_WINDOW = 4.0
# Each tilted feature adds variance, so many bounded features get reflection alone.
_MAX_FEATURES = 4


def boundary_factors(
    sample: Sample, support: Support, bandwidth: Array
) -> Array | None:
    """What multiplies each row's weight; None if no bound has a clear slope."""
    features = (support.bounded & ~support.periodic).nonzero()[0]
    factors = None
    for j in features if len(features) <= _MAX_FEATURES else []:
        x, h, ties = sample.X[:, j], bandwidth[j], sample.ties[j]
        # A value that is rounded onto the bound, or an atom, would pass for a slope.
        if ties.step > h / 4 or len(ties.atoms) or support.width[j] < _WINDOW * h:
            continue
        low, high = support.low[j], support.high[j]
        for bound, near in (low, x < low + _WINDOW * h), (high, x > high - _WINDOW * h):
            rows = np.flatnonzero(near)
            t = np.abs(x[rows] - bound) / h
            counts = (
                np.ones(len(rows)) if sample.counts is None else sample.counts[rows]
            )
            if slope := _log_slope(t, counts * (ties.n_effective / sample.total)):
                factors = np.ones(len(x)) if factors is None else factors
                factors[rows] *= np.exp(-slope * _tilt(t))
    return factors


def _log_slope(t: Array, counts: Array) -> float:
    """Slope of the log density per bandwidth, shrunk to 0 where noise could explain it."""
    if counts.sum() < 10:
        return 0.0
    slope = 12 * (np.average(t, weights=counts) / _WINDOW - 0.5) / _WINDOW
    variance = 12 / counts.sum() / _WINDOW**2
    return (
        float(np.clip(slope - 2 * variance / slope, -0.2, 0.2))
        if slope**2 > 2 * variance
        else 0.0
    )


def _tilt(t: Array) -> Array:
    """Smoothed by a kernel, this is most of reflection's bias ``E|t + U| - t``."""
    u = (t / 0.8) ** 2
    return (1.7 - 1.3 * u) * np.exp(-u / 2)
