"""One feature in sorted order, with its location and scales that ignore outliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from .._numerics.chunks import chunks
from .._typing import Array

# Rows further than this many interquartile ranges from the median are outliers.
_FENCE = 50
_QUARTILES = np.array([0.25, 0.5, 0.75])


@dataclass(frozen=True, eq=False)
class Column:
    """Sorted values, and the number of rows at each (None when it is always one)."""

    values: Array
    counts: Array | None = None

    @classmethod
    def sort(cls, values: Array, counts: Array | None = None) -> Self:
        """Build a column from values in any order."""
        if counts is None:
            return cls(np.sort(values))
        order = np.argsort(values)
        return cls(values[order], counts[order])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(
            self.values[rows], None if self.counts is None else self.counts[rows]
        )

    @cached_property
    def total(self) -> float:
        """Number of rows."""
        return float(len(self) if self.counts is None else self.counts.sum())

    @cached_property
    def _ends(self) -> Array:
        """Number of rows up to each value, itself included."""
        return self.weights.cumsum()

    @property
    def weights(self) -> Array:
        """The counts, as an array in every case."""
        return np.ones(len(self)) if self.counts is None else self.counts

    def count_before(self, positions: Array) -> Array:
        """Number of rows stored before each position."""
        return (
            positions.astype(float)
            if self.counts is None
            else np.where(positions > 0, self._ends[positions - 1], 0)
        )

    @cached_property
    def _merged(self) -> Self | None:
        apart = self.values[1:] != self.values[:-1]
        return None if apart.all() else self.merge(apart)

    @property
    def distinct(self) -> Self:
        """The column with equal values merged."""
        return self._merged or self

    def part(self, values: Array, counts: Array | None) -> Self:
        """A column of some of these rows, which need no search for ties if these have none."""
        part = type(self)(values, counts)
        if self._merged is None:
            vars(part)["_merged"] = None
        return part

    def merge(self, apart: Array) -> Self:
        """Merge each value into the one before it, unless they are marked as apart."""
        edges = np.concatenate([[True], apart, [True]]).nonzero()[0]
        starts = edges[:-1]
        if self.counts is None:
            return type(self)(self.values[starts], (edges[1:] - starts).astype(float))
        return type(self)(self.values[starts], np.add.reduceat(self.counts, starts))

    def quantile(self, q: Array | float) -> Array:
        """Quantiles, interpolated as `numpy.quantile` does on repeated rows."""
        position = np.asarray(q) * (self.total - 1)
        rank = np.floor(position)
        ranks = np.array([rank, rank + 1])
        rows = (
            ranks.astype(np.intp)
            if self.counts is None
            else self._ends.searchsorted(ranks + 0.5)
        )
        below, above = self.values.take(rows, mode="clip")
        return below + (position - rank) * (above - below)

    @cached_property
    def _quartiles(self) -> list[float]:
        return self.quantile(_QUARTILES).tolist()

    @property
    def median(self) -> float:
        """The middle value."""
        return self._quartiles[1]

    @cached_property
    def mode(self) -> float:
        """Of the commonest values, the nearest to the mean."""
        commonest = self.values[self.weights == self.weights.max()]
        return float(commonest[np.abs(commonest - self.mean).argmin()])

    @cached_property
    def spread(self) -> float:
        """Standard deviation of a normal law with the same quartiles.

        Where they coincide, quantiles further out stand in. It is 0 for a constant.
        """
        low, _, high = self._quartiles
        tail = 0.25
        while high == low and self.values[0] < self.values[-1]:
            tail /= 2
            ends = self.values[[0, -1]]
            low, high = (
                ends
                if tail * self.total < 1
                else self.quantile(np.array([tail, 1 - tail]))
            )
        return float((high - low) / (-2 * ndtri(tail)))

    @cached_property
    def _inliers(self) -> Self | None:
        fence = _FENCE * 1.349 * self.spread
        start = self.values.searchsorted(self.median - fence)
        stop = self.values.searchsorted(self.median + fence, "right")
        return self[start:stop] if 1 < stop - start < len(self) else None

    @property
    def bulk(self) -> Self:
        """The column without its far outliers."""
        return self._inliers or self

    @cached_property
    def _moments(self) -> tuple[float, float]:
        bulk, median, unit = self.bulk, self.median, self.spread
        if unit == 0:
            return median, 0.0
        first = second = 0.0
        for rows in chunks(len(bulk)):
            z = bulk.values[rows] - median
            z *= 1 / unit
            weighted = z if bulk.counts is None else z * bulk.counts[rows]
            first += float(weighted.sum())
            second += float(weighted @ z)
        squares = max(second - first**2 / bulk.total, 0)
        std = (squares / max(bulk.total - 1, 1)) ** 0.5
        return median + unit * first / bulk.total, unit * std

    @property
    def mean(self) -> float:
        """Mean of the bulk."""
        return self._moments[0]

    @property
    def std(self) -> float:
        """Standard deviation of the bulk."""
        return self._moments[1]

    @property
    def scale(self) -> float:
        """Silverman's scale of the bulk: the lesser of `std` and `spread`."""
        return min(self.std, self.bulk.spread)

    @property
    def unit(self) -> float:
        """The scale that selectors refer to, which clusters far apart do not inflate."""
        return min(self.scale, 8 * self.peak_scale)

    @cached_property
    def peak_scale(self) -> float:
        """Standard deviation of a normal law as tall as the densest part of the data.

        Clusters far apart inflate every other scale, but not this one.
        """
        n = len(self)
        window = max(n // 16, min(8, n - 1))
        stride = max(1, window // 256)
        first, last = slice(0, n - window, stride), slice(window, n, stride)
        rows: Any = window
        if self.counts is not None:
            middles = self._ends - self.counts / 2
            rows = middles[last] - middles[first]
        lengths = self.values[last] - self.values[first]
        return float(np.min(lengths * (0.4 * self.total / rows)))
