"""Counts that grow batch by batch, under the same weight rule as a single fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.sample import Sample
from .counting import Cells


@dataclass(frozen=True, eq=False)
class Stream:
    """The cells so far, with weights in multiples of ``unit``, the largest one.

    ``squares`` is the sum of the rows' squared weights, in the same unit.
    """

    cells: Cells
    unit: float
    squares: float
    whole: bool

    @classmethod
    def start(cls, cells: Cells, sample: Sample) -> Self:
        """From one batch and its counts."""
        largest = sample.weights.max()
        relative = sample.weights / largest
        scaled = Cells(cells.axes, cells.numbers, cells.counts / largest)
        return cls(scaled, sample.largest_weight, relative @ relative, sample.whole)

    def extend(self, other: Self) -> Self:
        """Both streams as one."""
        unit = max(self.unit, other.unit)
        numbers = np.vstack([self.cells.numbers, other.cells.numbers])
        counts = np.concatenate(
            [part.cells.counts * (part.unit / unit) for part in (self, other)]
        )
        cells = Cells.merge(self.cells.axes, numbers[counts > 0], counts[counts > 0])
        squares = sum(part.squares * (part.unit / unit) ** 2 for part in (self, other))
        return type(self)(cells, unit, squares, self.whole and other.whole)

    @property
    def n_effective(self) -> float:
        """Kish's effective number of rows."""
        return float(self.cells.counts.sum() ** 2 / self.squares)

    def summary(self) -> Sample:
        """The middles of the cells, which stand in for the rows that were not kept."""
        cells = self.cells
        middles = [
            axis.left(k) + axis.widths(k) / 2
            for axis, k in zip(cells.axes, cells.numbers.T, strict=True)
        ]
        factor = self.unit if self.whole else self.n_effective / cells.counts.sum()
        return Sample(np.transpose(middles), cells.counts * factor)
