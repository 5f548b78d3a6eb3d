"""How a histogram divides one feature into cells. Cell numbers are floats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.ties import Ties
from .._typing import Array

# A value this close to an edge, in cells, lies on it: 0.3 / 0.1 is 2.9999999999999996.
_ON_EDGE = 1e-9
#: The room that selected cells leave beyond the extreme values, as a share of the range.
MARGIN = 1e-5


@dataclass(frozen=True)
class RegularAxis:
    """Cells of one width from an origin, without end unless ``low`` or ``high`` cuts them."""

    origin: float
    width: float
    low: float = -np.inf
    high: float = np.inf

    @cached_property
    def _limits(self) -> tuple[float, float]:
        first = np.floor((self.low - self.origin) / self.width + _ON_EDGE)
        last = np.ceil((self.high - self.origin) / self.width - 100 * _ON_EDGE) - 1
        return max(first, -1e300), min(max(first, last), 1e300)

    def index(self, x: Array) -> Array:
        """The cell of each value; a value outside the bounds gets the nearest."""
        with np.errstate(over="ignore"):
            k = x - self.origin
            k /= self.width
        k += _ON_EDGE
        return np.floor(k, out=k).clip(*self._limits, out=k)

    def left(self, k: Array) -> Array:
        """The lower edge of each cell."""
        return (self.origin + k * self.width).clip(self.low, self.high)

    def widths(self, k: Array) -> Array:
        """The width of each cell."""
        out = np.full(len(k), self.width)
        if np.isfinite(self.low) or np.isfinite(self.high):
            cut = np.flatnonzero((k == self._limits[0]) | (k == self._limits[1]))
            cut = cut[np.abs(k[cut]) < 2**50]  # beyond, an edge is lost in rounding
            start, stop = (
                (self.low - self.origin) / self.width,
                (self.high - self.origin) / self.width,
            )
            out[cut] *= np.minimum(stop - k[cut], 1) - np.maximum(start - k[cut], 0)
        return out


@dataclass(frozen=True, eq=False)
class EdgesAxis:
    """Cells between given edges. The last is closed, as in `numpy.histogram`."""

    edges: Array

    @property
    def low(self) -> float:
        """The first edge."""
        return self.edges[0]

    @property
    def high(self) -> float:
        """The last edge."""
        return self.edges[-1]

    @property
    def width(self) -> float:
        """The mean width."""
        return (self.high - self.low) / (len(self.edges) - 1)

    @cached_property
    def _arithmetic(self) -> tuple[float, float, float]:
        """An origin and a factor that take edge k to k or a little more, and how much more."""
        factor, numbers = 1 / self.width, np.arange(len(self.edges))
        lag = np.max(numbers - (self.edges - self.low) * factor) + 1e-7
        origin = self.low - lag * self.width - np.spacing(abs(self.low))
        return origin, factor, np.max((self.edges - origin) * factor - numbers)

    def index(self, x: Array) -> Array:
        """The cell of each value; a value outside the edges gets the nearest."""
        origin, factor, excess = self._arithmetic
        # Arithmetic settles all but the values near an edge, or all if edges are uneven.
        if not excess < 0.5:
            return self.edges[1:-1].searchsorted(x, "right").astype(float)
        with np.errstate(over="ignore"):
            position = x - origin
            position *= factor
        k = np.floor(position.clip(0.5, len(self.edges) - 1.5, out=position))
        position -= k
        if position.min(initial=1) <= excess:
            close = np.flatnonzero(position <= excess)
            k[close] = self.edges[1:-1].searchsorted(x[close], "right")
        return k

    def left(self, k: Array) -> Array:
        """The lower edge of each cell."""
        return self.edges.take(k.astype(np.intp), mode="clip")

    def widths(self, k: Array) -> Array:
        """The width of each cell."""
        return np.diff(self.edges).take(k.astype(np.intp), mode="clip")


Axis = RegularAxis | EdgesAxis


def is_coarse(ties: Ties, width: float) -> bool:
    """Whether cells of this width would show the rounding as a comb unless aligned."""
    # The comb is a step in a width, which the noise of a cell with few rows hides.
    return ties.step > 0 and width < ties.step * min(
        20 + 2 * ties.rest.weights.max(), 200
    )


def fixed_axis(width: float, low: float, high: float) -> RegularAxis:
    """Cells of a given width from a bound or from 0, the same for any batch of data."""
    origin = next(edge for edge in (low, high, 0.0) if np.isfinite(edge))
    return RegularAxis(origin, width, low, high)


def place_axis(ties: Ties, width: float, low: float, high: float) -> RegularAxis:
    """Choose the origin for a selected width, from the bounds or the bulk of the data.

    The cells overhang the data on their thin side, so that mirrored data get mirrored cells.
    """
    bulk, coarse = ties.rest.bulk, is_coarse(ties, width)
    first, last = bulk.values[0], bulk.values[-1]
    if ties.n_values == 1:
        return RegularAxis(first - width / 2, width, low, high)
    lean = (ties.rest.mean - first) / (last - first) - 0.5
    if coarse:
        step, anchor = ties.step, ties.rest.mode
        first, last = anchor + step * np.rint((np.array([first, last]) - anchor) / step)
    else:  # a bound, unless it is so far away that cell numbers would lose digits
        for bound in low, high:
            if abs(bound - first) < 1e7 * width:
                return RegularAxis(bound, width, low, high)
    margin = step / 2 if coarse else MARGIN / 2 * (last - first)
    cells = (last - first + 2 * margin) / width
    overhang = (np.ceil(cells - 1e-6) - cells) * width
    overhang *= min(max(0.5 + 50 * lean, 0), 1)
    if coarse:
        overhang = step * np.rint(overhang / step)
    # Cells are numbered from the median, so that their numbers keep every digit there.
    middle = ties.rest.median
    origin = middle - (middle - first + margin + overhang) % width
    return RegularAxis(origin, width, low, high)
