"""The terms of a kernel sum."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.column import Column
from .._data.scaling import Bandwidth
from .._numerics.caches import without_caches
from .._typing import Array
from ..kernels import Kernel

#: What a fast engine returns: it gives the sums at a slice of the queries, and bounds on
#: their errors. Reading slice by slice keeps the work in cache.
Reader = Callable[[slice], tuple[Array, Array]]


def reader(value: Array, error: Array) -> Reader:
    """The reader of sums that are computed already."""
    return lambda rows: (value[rows], error[rows])


class Widened(NamedTuple):
    """Some increasing row numbers and their scales, above 1; the other rows have 1."""

    rows: Array
    scales: Array

    def full(self, n_rows: int) -> Array:
        """The scale of every row."""
        out = np.ones(n_rows)
        out[self.rows] = self.scales
        return out


def _kept(values: Any, rows: Array | list[slice]) -> Any:
    """The rows that a mask marks, or that some slices cover."""
    if values is None:
        return None
    if isinstance(rows, list):
        parts = [values[part] for part in rows]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    return values.compress(rows, axis=0)


@dataclass(frozen=True, eq=False)
class Centers:
    """The sum over rows of ``weight * K(whiten(x - point) / scale) / scale**d``.

    Attributes
    ----------
    points : ndarray of shape (n, d)
    weights : ndarray of shape (n,), or None for all ones
    widening : ndarray of shape (n,), Widened or None
        The `scales`, in full or where they are not 1.
    column : Column or None
        With one feature: the same rows, if they are sorted already. With scales, the
        points must be in that order, and equal ones have the same scale.
    """

    points: Array
    kernel: Kernel
    bandwidth: Bandwidth
    weights: Array | None = None
    widening: Array | Widened | None = None
    column: Column | None = None

    def __len__(self) -> int:
        return len(self.points)

    def __getstate__(self) -> dict[str, object]:
        return without_caches(self)

    def __getitem__(self, rows: Array | slice) -> Self:
        if isinstance(rows, slice):
            points = self.points[rows]
        else:  # several times faster than indexing
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows
            points = self.points.take(rows, axis=0)
        weights, scales = (
            a if a is None else a[rows] for a in (self.weights, self.scales)
        )
        return type(self)(points, self.kernel, self.bandwidth, weights, scales)

    @property
    def n_features(self) -> int:
        """Number of features."""
        return self.points.shape[1]

    @cached_property
    def scales(self) -> Array | None:
        """What multiplies each row's bandwidth; None for all ones."""
        given = self.widening
        return given.full(len(self)) if isinstance(given, Widened) else given

    @property
    def row_weights(self) -> Array | float:
        """The weights, as a factor in every case."""
        return 1.0 if self.weights is None else self.weights

    @property
    def row_scales(self) -> Array | float:
        """The scales, as a factor in every case."""
        return 1.0 if self.scales is None else self.scales

    @cached_property
    def _line(self) -> Column:
        return Column(self.points[:, 0], self.weights)

    def weight_before(self, positions: Array) -> Array:
        """The weight of the points stored before each position."""
        return self._line.count_before(positions)

    @cached_property
    def hull(self) -> tuple[Array, Array]:
        """The least and the greatest value of each feature."""
        return np.array([*map(np.min, self.points.T)]), np.array(
            [*map(np.max, self.points.T)]
        )

    @cached_property
    def total(self) -> float:
        """Sum of the weights."""
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def scale_range(self) -> tuple[float, float]:
        """The smallest and the largest scale."""
        if isinstance(given := self.widening, Widened) and len(given.rows) < len(self):
            return 1.0, given.scales.max()
        return (
            (1.0, 1.0)
            if self.scales is None
            else (self.scales.min(), self.scales.max())
        )

    @cached_property
    def log_heights(self) -> Array | None:
        """Log of ``weight / scale**d``; None if it is 0 throughout."""
        log_weights = None if self.weights is None else np.log(self.weights)
        if self.scales is None:
            return log_weights
        return (0 if log_weights is None else log_weights) - self.n_features * np.log(
            self.scales
        )

    @property
    def log_ceiling(self) -> float:
        """A bound on the log of the sum anywhere."""
        log_peak = self.kernel.log_pdf(0.0) - np.log(self.scale_range[0])
        return float(np.log(self.total) + self.n_features * log_peak)

    def extent(self, drop: float) -> Array:
        """Distance along each feature beyond which any term is ``drop`` below its peak."""
        compact = np.isfinite(self.kernel.radius)
        slant = np.abs(self.bandwidth.root).sum(axis=1) if compact else 1.0
        return (
            self.kernel.reach(drop) * slant * self.scale_range[1] * self.bandwidth.scale
        )

    @cached_property
    def origin(self) -> Array:
        """A point amid the bulk."""
        probes = self.points[:: 1 + len(self) // 256]
        return np.sort(probes, axis=0)[len(probes) // 2]

    @cached_property
    def whitened(self) -> Array:
        """The points about `origin`, in bandwidths."""
        return self.bandwidth.whiten(self.points, self.origin)

    @cached_property
    def split(self) -> "tuple[Centers, Centers] | None":
        """The rows of scale 1 and the wider ones, if those are few and in few features."""
        if self.widening is None or self.n_features > 3 or self.scale_range[0] != 1:
            return None
        if isinstance(self.widening, Widened):
            wide, scales = self.widening
        else:
            scales = self.widening[wide := (self.widening > 1).nonzero()[0]]
        if not 0 < len(wide) < 0.9 * len(self):
            return None
        if self.column and (merged := self.column.distinct) is not self.column:
            at = merged.values.searchsorted(self.points[wide, 0])
            first = np.concatenate([[True], at[1:] > at[:-1]])
            points, widening = merged.values[:, None], Widened(at[first], scales[first])
            common = self.kernel, self.bandwidth
            return Centers(points, *common, merged.counts, widening, merged).split
        # Sorted rows have their wide ones in a few runs, which are quicker to copy around.
        kept: Any = np.ones(len(self), bool)
        kept[wide] = False
        if len(self) > 50 * len(wide) + 2**15:
            starts, stops = np.append(0, wide + 1), np.append(wide, len(self))
            kept = [*map(slice, starts[starts < stops], stops[starts < stops])]
        points, weights = _kept(self.points, kept), _kept(self.weights, kept)
        column = self.column and self.column.part(points[:, 0], weights)
        heavy = None if self.weights is None else self.weights[wide]
        return (
            Centers(points, self.kernel, self.bandwidth, weights, None, column),
            Centers(
                self.points.take(wide, 0), self.kernel, self.bandwidth, heavy, scales
            ),
        )

    @cached_property
    def bands(self) -> list["Centers"]:
        """Groups whose scales lie within a factor of 2, the widest first.

        With one feature, each is sorted.
        """
        if self.scales is None:
            return [self[:] if self.n_features > 1 else self._merged()]
        if self.split:
            return self.split[1].bands + self.split[0].bands
        octave = np.floor(np.log2(self.scales / self.scale_range[0]))
        groups = [np.flatnonzero(octave == k) for k in np.unique(octave)[::-1]]
        if self.n_features == 1 and self.column is None:
            groups = [rows[np.argsort(self.points[rows, 0])] for rows in groups]
        return [self[rows] for rows in groups]

    def _merged(self) -> "Centers":
        column = (self.column or Column.sort(self.points[:, 0], self.weights)).distinct
        return Centers(
            column.values[:, None], self.kernel, self.bandwidth, column.counts
        )

    def scale_nodes(self, tolerance: float) -> Iterator[tuple[float, Array | None]]:
        """Write a band of smooth kernels as a few sums that have one scale each.

        Yields each scale with signed weights, which interpolate in the log scale at
        Chebyshev nodes. The error is below ``tolerance`` times a wider kernel.
        """
        low, high = self.scale_range
        if self.scales is None or high <= low * (1 + 1e-14):
            yield low, self.weights
            return
        count = int(np.ceil(np.log(4 / tolerance) / np.log(4)))
        nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
        position = 2 * np.log(self.scales / low) / np.log(high / low) - 1
        for k, node in enumerate(nodes):
            others = np.delete(nodes, k)
            weights = np.full(len(self), 1 / np.prod(node - others))
            for other in others:
                weights *= position - other
            if self.weights is not None:
                weights *= self.weights
            yield low * (high / low) ** ((node + 1) / 2), weights
