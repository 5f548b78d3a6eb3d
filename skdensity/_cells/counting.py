"""The occupied cells of a histogram: counting rows into them, and looking rows up.

The cells around the bulk go through a dense table, and all others through a hash. So
time is linear in the rows, and memory does not depend on outliers or on the dimension.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from .._data.column import Column
from .._numerics.chunks import chunks
from .._numerics.rows import group_rows, look_up
from .._typing import Array
from .axes import Axis, EdgesAxis, RegularAxis

_MAX_TABLE = 2**22


def cell_numbers(axes: Sequence[Axis], X: Array) -> Array:
    """The cell (n, d) of each row."""
    return np.array([axis.index(x) for axis, x in zip(axes, X.T, strict=True)]).T


@dataclass(frozen=True, eq=False)
class _Table:
    """A box of cells, whose outermost layer stands for every cell beyond, unless it has all."""

    low: Array
    shape: tuple[int, ...]
    has_all: bool = False

    @classmethod
    def around(cls, axes: Sequence[Axis], cells: Array, budget: int) -> Self | None:
        """The box of all cells, of these, or of their bulk: the first that fits the budget."""
        sizes = [len(axis.edges) - 1 for axis in axes if isinstance(axis, EdgesAxis)]
        if len(sizes) == len(axes) and prod(sizes) <= min(budget, _MAX_TABLE):
            return cls(np.zeros(len(axes)), tuple(sizes), has_all=True)
        cells = np.sort(cells, axis=0)
        for skip in 0, len(cells) // 200, len(cells) // 20:
            span = cells[-1 - skip] - cells[skip]
            for margin in np.floor(span / 4) + 2, np.ones(len(span)):
                shape = span + 1 + 2 * margin
                fits = np.log(shape).sum() <= np.log(min(budget, _MAX_TABLE))
                if fits and np.abs(cells[skip]).max() < 2**52:
                    return cls(cells[skip] - margin, tuple(shape.astype(int)))
        return None

    @cached_property
    def border(self) -> Array:
        """Flat mask of the outermost layer."""
        mask = np.full(self.shape, not self.has_all)
        mask[(slice(1, -1),) * len(self.shape)] = False
        return mask.ravel()

    def position(self, cells: Sequence[Array]) -> Array:
        """Flat position of cells given axis by axis, which are overwritten."""
        for j, k in enumerate([] if self.has_all else cells):
            k -= self.low[j]
            k.clip(0, self.shape[j] - 1, out=k)
        flat = cells[0]
        for k, size in zip(cells[1:], self.shape[1:], strict=True):
            flat *= size
            flat += k
        return flat.astype(np.intp)

    def locate(self, axes: Sequence[Axis], X: Array) -> Array:
        """Flat position of rows."""
        return self.position([axis.index(x) for axis, x in zip(axes, X.T, strict=True)])


@dataclass(frozen=True, eq=False)
class Cells:
    """Occupied cells (K, d), in no particular order, and the count (K,) in each."""

    axes: tuple[Axis, ...]
    numbers: Array
    counts: Array

    @classmethod
    def merge(cls, axes: Sequence[Axis], numbers: Array, counts: Array | None) -> Self:
        """From cell numbers that may repeat."""
        _, rows, totals = group_rows(numbers, counts)
        return cls(tuple(axes), numbers[rows], totals)

    @classmethod
    def count(cls, axes: Sequence[Axis], X: Array, counts: Array | None) -> Self:
        """Count rows into cells."""
        probes = cell_numbers(axes, X[:: 1 + len(X) // 2048])
        table = _Table.around(axes, probes, 4096 + 8 * len(X))
        if table is None:
            return cls.merge(axes, cell_numbers(axes, X), counts)
        totals = np.zeros(len(table.border))
        beyond = [np.empty(0, np.intp)]
        border = (
            np.flatnonzero(table.border)
            if len(totals) < 2**12 or table.has_all
            else None
        )
        for rows in chunks(len(X)):
            position = table.locate(axes, X[rows])
            np.add.at(totals, position, 1.0 if counts is None else counts[rows])
            # A small table tells more quickly than the rows that none of them is beyond it.
            if border is None or totals[border].any():
                beyond.append(np.flatnonzero(table.border.take(position)) + rows.start)
        occupied = np.flatnonzero((totals > 0) & ~table.border)
        numbers = np.transpose(np.unravel_index(occupied, table.shape)) + table.low
        if not len(rest := np.concatenate(beyond)):
            return cls(tuple(axes), numbers, totals[occupied])
        counts = None if counts is None else counts[rest]
        others = cls.merge(axes, cell_numbers(axes, X[rest]), counts)
        numbers = np.vstack([numbers, others.numbers])
        return cls(tuple(axes), numbers, np.append(totals[occupied], others.counts))

    @classmethod
    def count_sorted(cls, axis: RegularAxis, column: Column) -> Self:
        """Count one sorted feature: by searching for edges, where cells are fewer than rows."""
        x, n = column.values, len(column)
        start, stop = n // 200, n - 1 - n // 200
        first, last = axis.index(x[[start, stop]])
        if last - first < n / 8 and abs(first) < 2**52:
            inner = x.searchsorted(axis.left(np.arange(first + 1, last + 1) - 1e-9))
            parts = [(0, x[: start + 1]), (stop, x[stop:])]
        else:
            inner, parts = np.empty(0, np.intp), [(0, x)]
        outer = [
            offset + 1 + np.flatnonzero(np.diff(axis.index(part)))
            for offset, part in parts
        ]
        starts = np.concatenate([[0], outer[0], inner, *outer[1:], [n]])
        counts = np.diff(column.count_before(starts))
        if len(inner):
            starts, counts = starts[:-1][counts > 0], counts[counts > 0]
        return cls((axis,), axis.index(x[starts[: len(counts)]])[:, None], counts)

    @cached_property
    def log_volumes(self) -> Array:
        """Log volume of each cell."""
        widths = [axis.widths(self.numbers[:, j]) for j, axis in enumerate(self.axes)]
        return np.log(widths).sum(axis=0)

    @cached_property
    def _hashed(self) -> tuple[Array, Array]:
        return group_rows(self.numbers, None)[:2]

    def find(self, numbers: Array) -> Array:
        """Row of each cell among the occupied ones, or -1."""
        return look_up(*self._hashed, numbers, -1)

    def read(self, values: Array, X: Array) -> Array:
        """The value of each row's cell. ``values`` has one more, last, for empty cells."""
        probes = self.numbers[:: 1 + len(self.numbers) // 2048]
        table = _Table.around(self.axes, probes, 32 * len(X)) if len(X) > 256 else None
        if table is None:
            return values[self.find(cell_numbers(self.axes, X))]
        dense, out = np.full(len(table.border), values[-1]), np.empty(len(X))
        dense[table.position(list(self.numbers.T.copy()))] = values[:-1]
        dense[table.border] = np.nan
        for rows in chunks(len(X), values=2**14):
            dense.take(table.locate(self.axes, X[rows]), out=out[rows], mode="wrap")
        if len(beyond := np.flatnonzero(np.isnan(out))):
            out[beyond] = values[self.find(cell_numbers(self.axes, X[beyond]))]
        return out
