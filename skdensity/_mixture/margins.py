"""Fitting the warps of a column: from a straight line to fine normal scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import expit, ndtr, ndtri, stdtrit

from .._typing import Array

# Tuned on real tables: knots of the smooth normal scores for each cube root of a row,
_KNOTS = 1.2
# and the nats that a step in the fine ones must gain.
_STEP_COST = 5.5
# A convention: an end is heaped once its value holds between this share and twice as much.
_HEAPED_END = 0.04
# The scores are those of a Student law, since a mixture has longer tails than a normal law.
_SCORE_DEGREES = 20
_N_QUANTILES = 64
_FAR = 20.0  # robust standard deviations
_GRID = np.linspace(-3.6, 3.6, 49)
_CENTERS = np.sinh(np.linspace(-2.5, 2.5, 15))[:, None, None]
_WIDTHS = np.exp(np.linspace(-3, 2.5, 12))[:, None]


@dataclass(eq=False)
class Margin:
    """One column's distribution function, linear between ``edges``.

    ``edges`` are in robust standard units: the column is ``center + unit * edges``.
    ``below`` is the number of rows under each edge.
    """

    center: float
    unit: float
    edges: Array
    below: Array

    @property
    def size(self) -> float:
        """Number of rows."""
        return float(self.below[-1])

    def quantile(self, levels: Array) -> Array:
        """Quantiles, in standard units."""
        return np.interp(levels * self.size, self.below, self.edges)

    @staticmethod
    def scores(below: Array) -> Array:
        """Nearly normal scores, which leave about half a row beyond each end."""
        return stdtrit(_SCORE_DEGREES, (below + 0.5) / (below[-1] + 1))

    @cached_property
    def _johnson(self) -> tuple[float, float, float, float]:
        """Centre and width of the asinh that makes the quantiles likeliest to be normal."""
        q = self.quantile((np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES)
        centers = np.r_[_CENTERS, q[:1, None, None]]
        u = (q - centers) / _WIDTHS
        spreads = np.arcsinh(u).std(axis=2)
        loss = np.log(spreads * _WIDTHS.T) + np.log1p(u * u).mean(axis=2) / 2
        i, j = np.unravel_index(loss.argmin(), loss.shape)
        center, width = centers[i, 0, 0], _WIDTHS[j, 0]
        return center, width, np.arcsinh(-center / width), spreads[i, j]

    def asinh(self, u: Array) -> Array:
        """Johnson's transformation, with median 0 and unit spread."""
        center, width, middle, spread = self._johnson
        return (np.arcsinh((u - center) / width) - middle) / spread

    @cached_property
    def grid(self) -> Array:
        """Points from end to end, dense in both the quantiles and the asinh."""
        center, width, _, _ = self._johnson
        ends = np.arcsinh((self.edges[[0, -1]] - center) / width)
        even = center + width * np.sinh(np.linspace(ends[0], ends[1], 24)[1:-1])
        levels = ndtr(_GRID)
        levels = levels[np.minimum(levels, 1 - levels) * self.size > 1]
        return _distinct(np.r_[self.edges[[0, -1]], even, self.quantile(levels)])

    @cached_property
    def smooth(self) -> PchipInterpolator:
        """Normal scores as a function of the asinh, through a few quantiles."""
        reach = -ndtri(min(6 / self.size, 0.25))
        count = max(2, int(_KNOTS * self.size ** (1 / 3)))
        levels = np.r_[0, ndtr(np.linspace(-reach, reach, count)), 1]
        t = self.asinh(
            np.r_[self.edges[0], self.quantile(levels[1:-1]), self.edges[-1]]
        )
        apart = np.diff(t, prepend=-np.inf) > 1e-13
        return PchipInterpolator(t[apart], self.scores(levels[apart] * self.size))

    def _knots(self, u: Array, z: Array) -> Array:
        """A warp's knots through these points, continued at its mean slope near each end."""
        x, z = self.center + self.unit * u, np.maximum.accumulate(z)
        apart = (np.diff(x, prepend=-np.inf) > 0) & (np.diff(z, prepend=-np.inf) > 1e-9)
        x, z = x[apart], z[apart]
        inner = np.interp(z[[0, -1]] + [0.5, -0.5], z, x)
        x = np.r_[2 * x[0] - inner[0], x, 2 * x[-1] - inner[1]]
        return np.array([x, np.r_[z[0] - 0.5, z, z[-1] + 0.5]])

    def _with_full_ends(self, z: Array) -> Array:
        """Give the whole tail to an end that is heaped, as the zeros of a count are."""
        shares = np.diff(self.below[[0, 1, -2, -1]])[::2] / self.size
        heaped = np.clip(shares / _HEAPED_END - 1, 0, 1) * (shares * self.size > 3)
        ends, z = self.scores(self.below[[0, -1]]), z.copy()
        z[0] += heaped[0] * min(ends[0] - z[0], 0)
        z[-1] += heaped[1] * max(ends[1] - z[-1], 0)
        return self._knots(self.grid, z)

    def straight(self) -> Array:
        """A change of units, but for far outliers, which it draws in."""
        u = self.grid
        return self._with_full_ends(
            u.clip(-_FAR, _FAR) + np.arcsinh(u - u.clip(-_FAR, _FAR))
        )

    def johnson(self) -> Array:
        """The inverse of Johnson's S_U transformation."""
        return self._with_full_ends(self.asinh(self.grid))

    def coarse(self) -> Array:
        """Smooth normal scores."""
        t = self.asinh(self.grid)
        return self._knots(self.grid, 0.98 * self.smooth(t) + 0.02 * t)

    def fine(self) -> Array:
        """Normal scores that follow the steps, spikes and heaps that the rows bear out."""

        def level(u: Array) -> Array:
            t = self.asinh(u)
            return 0.9 * expit(1.7 * t) + 0.1 * t / (2 + 2 * np.abs(t)) + 1e-3 * t

        kept = _steps(level(self.edges), self.below)
        u = _distinct(np.r_[self.edges[kept], self.grid])
        below = np.interp(level(u), level(self.edges[kept]), self.below[kept])
        # A gap keeps a little mass.
        below = below + np.interp(u, self.edges[kept], np.arange(len(kept)) * 0.5)
        return self._knots(u, self.scores(below))


def read_margin(x: Array, counts: Array, step: float) -> Margin:
    """The margin of a column's observed values, each spread over its cell or its gaps."""
    values, which = np.unique(x, return_inverse=True)
    below = np.r_[0, np.bincount(which, counts).cumsum()]
    center = values[below[1:].searchsorted(below[-1] * 0.5000001)]
    gaps = np.diff(values)
    if step:
        half = np.maximum(step / 2, 1e-12 * np.abs(values - center))  # never empty
        lows = np.maximum(values - half, np.r_[-np.inf, values[1:] - gaps / 2])
        highs = np.minimum(values + half, np.r_[lows[1:], np.inf])
        edges, below = np.c_[lows, highs].ravel(), np.repeat(below, 2)[1:-1]
    else:
        reach = gaps[[0, -1]] / 2 if len(gaps) else np.full(2, max(abs(center), 1) / 2)
        reach = np.minimum(reach, np.median(gaps) * 5) if len(gaps) else reach
        edges = np.r_[
            values[0] - reach[0], values[1:] - gaps / 2, values[-1] + reach[1]
        ]
    q = np.interp(np.array([0.02, 0.25, 0.75, 0.98]) * below[-1], below, edges)
    unit = max((q[2] - q[1]) / 1.35, (q[3] - q[0]) / 8)
    with np.errstate(over="ignore"):
        edges = ((edges - center) / unit).clip(-1e30, 1e30)
    apart = np.diff(edges, append=np.inf) > 1e-9 * (step / unit if step else 1e-3)
    below = below[apart]
    return Margin(center, unit, edges[apart], below - below[0])


def _distinct(u: Array) -> Array:
    u = np.sort(u)
    return u[np.diff(u, prepend=-np.inf) > 1e-10 * (np.abs(u) + 1e-3)]


def _steps(levels: Array, below: Array) -> Array:
    """The edges of a histogram of ``levels``, by merging bins while it costs little."""
    kept = np.unique(np.maximum.accumulate(levels), return_index=True)[1]
    for limit in _STEP_COST * np.array([1 / 16, 1 / 4, 1 / 2, 1]):
        while len(kept) > 2:
            counts, widths = np.diff(below[kept]), np.diff(levels[kept])
            pairs = counts[1:] + counts[:-1]
            fits = counts * np.log((counts + 1e-9) / widths)
            merged = pairs * np.log((pairs + 1e-9) / (widths[1:] + widths[:-1]))
            # Few rows say little, however close together they are.
            loss = np.minimum(fits[1:] + fits[:-1] - merged, pairs * 0.7)
            loss += 1e-7 * (np.arange(len(loss)) % 3)
            padded = np.r_[np.inf, loss, np.inf]
            cheap = (loss < limit) & (loss < padded[:-2]) & (loss <= padded[2:])
            if not cheap.any():
                break
            kept = kept[np.r_[True, ~cheap, True]]
    return kept
