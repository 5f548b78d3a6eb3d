"""What a mixture knows of its columns: which are states, lattices and bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._data.column import Column
from .._data.support import Support
from .._numerics.caches import without_caches
from .._typing import Array

# A value on the edge of two cells goes to the upper one, whatever its last bits.
_HALF = 0.5 + 1e-7


@dataclass(frozen=True, eq=False)
class Axis:
    """One coordinate.

    Attributes
    ----------
    step, anchor : float
        The lattice ``anchor + step * k`` on which it is recorded; the step may be 0.
    tied : bool
        Whether rows share cells. If none do, a cell's middle stands for all of it.
    low, high : float
        The least and the greatest value that may be drawn.
    inner : (float, float)
        Where a value exactly on either limit is scored, since the warps end there.
    """

    step: float = 0.0
    anchor: float = 0.0
    low: float = -np.inf
    high: float = np.inf
    inner: tuple[float, float] = (-np.inf, np.inf)
    tied: bool = False

    @classmethod
    def of(
        cls, column: Column, low: float, high: float, step: float = 0, anchor: float = 0
    ) -> Self:
        """From the sorted values, their limits and their lattice."""
        if not step:
            x = column.distinct.values
            inside = x[(low < x) & (x < high)]
            first, last = inside[[0, -1]] if len(inside) else (x.mean(), x.mean())
            inner = (
                first if x[0] == low else low / 4 + 3 * (first / 4),
                last if x[-1] == high else high / 4 + 3 * (last / 4),
            )
            return cls(0.0, 0.0, low, high, inner)
        step, anchor = _as_decimals(step, anchor)
        lattice = cls(step, anchor)
        # A limit within noise of the lattice is one of its values.
        low = max(float(lattice.value(np.ceil((low - anchor) / step - 0.02))), low)
        high = min(float(lattice.value(np.floor((high - anchor) / step + 0.02))), high)
        return cls(
            step, anchor, low, high, tied=len(column.distinct) < column.total - 0.5
        )

    @property
    def edges(self) -> tuple[float, float]:
        """The ends of the outermost cells."""
        return self.low - self.step / 2, self.high + self.step / 2

    def index(self, x: Array) -> Array:
        """The number of the cell in which each value lies."""
        with np.errstate(over="ignore"):
            return np.floor((x - self.anchor) / self.step + _HALF).clip(-1e100, 1e100)

    def value(self, index: Array) -> Array:
        """The values of the lattice, as near to their decimals as floats can be."""
        scale = 10.0 ** max(_decimals(self.step), _decimals(self.anchor))
        if scale > 1e12:
            return self.anchor + self.step * index
        return (
            np.rint(self.anchor * scale) + np.rint(self.step * scale) * index
        ) / scale

    def snap(self, x: Array) -> Array:
        """The nearest values that may be drawn."""
        return (self.value(self.index(x)) if self.step else x).clip(self.low, self.high)

    def place(self, x: Array) -> Array:
        """Where values are scored: at the middle of their cells, and off the limits."""
        if self.step:
            return self.anchor + self.step * self.index(x)
        first, last = self.inner
        return np.where(x == self.low, first, np.where(x == self.high, last, x))

    def upper_edge(self, x: Array) -> Array:
        """The point up to which the mass counts as at or below each value."""
        if not self.step:
            return x
        # Single precision may have moved a value of the lattice down a little.
        slack = np.minimum(2e-7 * np.abs(x) + 1e-6 * self.step, self.step / 4)
        return self.anchor + self.step * (self.index(x + slack - self.step / 2) + 0.5)


def _decimals(x: float) -> int:
    return len(np.format_float_positional(x, trim=".").partition(".")[2])


def _as_decimals(step: float, anchor: float) -> tuple[float, float]:
    """The short decimals of which both are noisy copies, or else themselves."""
    short = round(float(step), 2 - int(np.floor(np.log10(step))))
    near = round(float(anchor), _decimals(short) + 1)
    slack = min(2e-7 * abs(anchor), 0.02 * step) + 1e-9 * step
    # The two lattices must agree as far off as 0, where a bound may be.
    drift = abs(short - step) * max(abs(anchor) / step, 1000)
    if drift <= 0.002 * step and abs(near - anchor) <= slack:
        return short, near
    return step, anchor


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns of a table: first those of states, then the coordinates.

    Attributes
    ----------
    slots : sequence of ndarray
        For each column of states, the slot of each state. Slots run through all these
        columns, in an order that does not depend on how the states were numbered.
    axes : sequence of Axis
    bounds : Support
        Where the coordinates have a density. An axis may keep its draws to less.
    """

    slots: Sequence[Array]
    axes: Sequence[Axis]
    bounds: Support

    __getstate__ = without_caches

    @property
    def n_states(self) -> int:
        """Number of columns of states."""
        return len(self.slots)

    @cached_property
    def starts(self) -> Array:
        """The first slot of each column of states, and then the number of slots."""
        return np.cumsum([0, *map(len, self.slots)])

    @cached_property
    def steps(self) -> Array:
        """The width of the cells over which each coordinate is integrated, or 0."""
        return np.array([axis.step * axis.tied for axis in self.axes])

    @cached_property
    def edges(self) -> Array:
        """The lower and the upper end of each coordinate's mass, of shape (2, d)."""
        return np.reshape([axis.edges for axis in self.axes], (-1, 2)).T

    @cached_property
    def support(self) -> Support:
        """The bounds of all the columns, widened to hold whole cells."""
        free = np.full(self.n_states, np.inf)
        low = np.r_[-free, np.minimum(self.bounds.low, self.edges[0])]
        high = np.r_[free, np.maximum(self.bounds.high, self.edges[1])]
        return Support(low, high, np.zeros(len(low), bool))

    def split(self, X: Array) -> tuple[Array, Array]:
        """The slots of the rows, and their coordinates where they are scored."""
        k = self.n_states
        slots, U = np.empty((len(X), k), np.intp), np.empty((len(X), len(self.axes)))
        for j, own in enumerate(self.slots):
            slots[:, j] = np.append(own, -1)[
                np.nan_to_num(X[:, j], nan=-1).astype(np.intp)
            ]
        for j, axis in enumerate(self.axes):
            U[:, j] = axis.place(X[:, k + j])
        return slots, U

    def join(self, slots: Array, U: Array) -> Array:
        """Rows from their slots and coordinates, on the lattices and within the limits."""
        states = np.hstack([np.empty(0), *(own.argsort() for own in self.slots)])
        numbers = [axis.snap(u) for axis, u in zip(self.axes, U.T, strict=True)]
        return np.column_stack([states[slots], *numbers])
