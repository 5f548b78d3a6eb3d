"""A law of two features at the resolution of a picture, from its draws alone."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from .._distributions.base import Distribution
from .._typing import Array
from ._feature import Feature, bulk, nearest

#: The draws that a picture needs, and the blur's standard deviation with that many, as a
#: share of the axis. Tuned by eye on normal laws; a violin needs half of it.
N_DRAWS, _BLUR = 2**17, 0.016
_N_BINS = 256


class _Bins:
    """One slot for each level or atom of a feature, and then bins for its continuum."""

    def __init__(self, feature: Feature, x: Array):
        self.feature, self.n_values = feature, len(feature.values)
        self.widths, self.least_blur = feature.widths, 0.0
        if feature.span is not None and len(x := x[feature.on_curve(x)]):
            # The blur is reflected at the ends, which may be bounds.
            step = (
                np.median(np.diff(feature.lattice)) if len(feature.lattice) > 1 else 0
            )
            low, high = bulk(x) if np.ptp(x) else feature.span
            self.low = min(max(low, x.min()), max(feature.span[0], x.min())) - step / 2
            high = max(min(high, x.max()), min(feature.span[1], x.max())) + step / 2
            self.width = (high - self.low or 1.0) / _N_BINS
            self.widths = np.r_[self.widths, np.full(_N_BINS, self.width)]
            self.least_blur = 0.7 * step / self.width  # which hides the lattice

    def positions(self, x: Array, reach: float = 0.0) -> Array:
        """The fractional slot of each value, or NaN if it is beyond reach of the bins."""
        out = np.full(len(x), np.nan)
        if len(self.widths) > self.n_values:
            bins = (x - self.low) / self.width
            inside = (bins >= -reach) & (bins <= _N_BINS + reach)
            out[inside] = self.n_values + (bins[inside] - 0.5).clip(0, _N_BINS - 1)
        on_value = np.isin(x, self.feature.values)
        out[on_value] = nearest(self.feature.values, x[on_value])
        return out

    def blur(self, counts: Array, axis: int, n_dimensions: int) -> None:
        """Blur one part in place, more so if it has few of the draws."""
        if n := counts.sum():
            sigma = _BLUR * _N_BINS * (N_DRAWS / n) ** (1 / (4 + n_dimensions))
            sigma = max(sigma / (3 - n_dimensions), self.least_blur)
            counts[:] = gaussian_filter1d(counts, sigma, axis)


class Blurred(Distribution):
    """Binned and blurred draws (n, 2). Levels and atoms keep their shares."""

    def __init__(self, draws: Array, features: Sequence[Feature]):
        self.draws, self.bins = draws, [*map(_Bins, features, draws.T)]
        (x, y), slots = self.bins, self._positions(draws)
        i, j = np.rint(slots[:, ~np.isnan(slots).any(axis=0)]).astype(np.intp)
        counts = np.zeros((len(x.widths), len(y.widths)))
        np.add.at(counts, (i, j), 1)
        for row in counts[: x.n_values, y.n_values :]:
            y.blur(row, 0, 1)
        for column in counts[x.n_values :, : y.n_values].T:
            x.blur(column, 0, 1)
        for axis, bins in enumerate(self.bins):
            bins.blur(counts[x.n_values :, y.n_values :], axis, 2)
        self.density = counts / len(draws) / np.outer(x.widths, y.widths)

    def _positions(self, X: Array, reach: float = 0.0) -> Array:
        pairs = zip(self.bins, X.T, strict=True)
        return np.array([bins.positions(x, reach) for bins, x in pairs])

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        slots, out = self._positions(X, reach=1), np.zeros(len(X))
        if (inside := ~np.isnan(slots).any(axis=0)).any():
            out[inside] = map_coordinates(self.density, slots[:, inside], order=1)
        with np.errstate(divide="ignore"):
            return np.log(out)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Some of the draws."""
        return rng.choice(self.draws, n)
