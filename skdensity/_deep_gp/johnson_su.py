"""Johnson's transformation, which makes one skewed bell nearly normal.

The prior shrinks towards a normal density, so the box map starts with this bend
wherever it explains the data.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from .._typing import Array
from .input_map import Axis

_OFFSETS = 2.0 ** np.arange(-8, 3, 0.2)
_WIDTHS = 2.0 ** np.arange(-8, 2, 1 / 3)
# A bend must lower the divergence from a normal law by this much over the number of
# rows, and leave no more than so much on top of the sampling noise.
_GAIN = 7.0
_MISFIT = 0.015
# Normal scores past which the extreme rows are outliers, and no part of the bell.
_OUTLIER = 8.0
# Least normal score of the centre. The hidden layer does better on a symmetric bell.
_SKEW = 0.5
_N_KNOTS = 257


@dataclass(frozen=True)
class Bend:
    """The map ``y = gain * asinh((z - center) / width)``."""

    center: float
    width: float
    gain: float

    def __call__(self, z: Array) -> Array:
        """The values of y."""
        return self.gain * np.arcsinh((z - self.center) / self.width)

    def before(self, axis: Axis) -> Axis:
        """Turn a map of y onto the box into a map of z."""
        y = np.union1d(axis.knots, np.linspace(axis.knots[0], axis.knots[-1], _N_KNOTS))
        y = y[np.diff(y, prepend=-np.inf) > 1e-6]
        stretch = self.width / self.gain * np.cosh(y / self.gain)
        return replace(
            axis,
            knots=self.center + self.width * np.sinh(y / self.gain),
            log_slope=axis.to_box(y)[1] - np.log(stretch),
            log_zoom=0 * y,
            tails=(axis.tails[0] * stretch[0], axis.tails[1] * stretch[-1]),
        )


def fit_bend(quantiles: Array, extremes: Array, size: float) -> Bend | None:
    """The bend that makes evenly spaced quantiles normal, if one is needed and does.

    It keeps the distance between the first quantile and the last.
    """
    if np.any(np.diff(quantiles) <= 0):
        return None
    centers = np.r_[quantiles[0] - _OFFSETS, quantiles, quantiles[-1] + _OFFSETS]
    center, width = (grid.ravel() for grid in np.meshgrid(centers, _WIDTHS))
    bent = np.arcsinh((quantiles - center[:, None]) / width[:, None])
    misfits = _misfits(bent)
    best = misfits.argmin()
    bend = Bend(center[best], width[best], np.ptp(quantiles) / np.ptp(bent[best]))
    y = bend(quantiles)
    needed = _misfits(quantiles[None])[0] - misfits[best] > _GAIN / size
    fits = misfits[best] < _MISFIT + 0.75 * len(quantiles) / size
    whole = np.abs(bend(extremes) - y.mean()).max() < _OUTLIER * y.std()
    skewed = abs(y.mean()) > _SKEW * y.std()
    return bend if needed and fits and whole and skewed else None


def _misfits(quantiles: Array) -> Array:
    """Divergence, on the bins between each row's quantiles, from its normal law."""
    n_bins = quantiles.shape[1] + 1
    scores = ndtri(np.arange(1, n_bins) / n_bins)
    centred = quantiles - quantiles.mean(axis=1, keepdims=True)
    sd = centred @ scores / (scores @ scores)
    masses = np.diff(ndtr(centred / sd[:, None]), prepend=0, append=1)
    return -np.log(n_bins * masses + 1e-300).mean(axis=1)
