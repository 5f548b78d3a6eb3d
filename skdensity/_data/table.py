"""Encoded training rows, with the kind, the bounds and the name of each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._numerics.rows import number_rows
from .._typing import Array
from .column import Column
from .kinds import CONTINUOUS, Kind, label_kind, number_kind
from .layout import Layout
from .sample import Sample
from .scaling import Bandwidth
from .support import Support
from .ties import Ties


@dataclass(frozen=True, eq=False)
class Table:
    """What an estimator is fitted on.

    Attributes
    ----------
    sample : Sample
        Labels are codes and times are days. Missing cells are NaN, if they are allowed.
    kinds : sequence of Kind
    support : Support
    labels : sequence of str
        How messages name each column.
    requested : sequence of str
        The kind that the dtype or the user gave each column, or "auto".
    settled : bool
        Whether `kinds` has been worked out.
    whole : Table or None
        The table of which this is the continuous part.
    """

    sample: Sample
    kinds: Sequence[Kind]
    support: Support
    labels: Sequence[str]
    requested: Sequence[str]
    settled: bool = False
    whole: "Table | None" = None

    @cached_property
    def layout(self) -> Layout:
        """The states and coordinates of the columns."""
        return Layout(self.kinds)

    @property
    def is_continuous(self) -> bool:
        """Whether no column has levels."""
        return not any(kind.has_levels for kind in self.kinds)

    @cached_property
    def is_complete(self) -> bool:
        """Whether no cell is missing."""
        return not np.isnan(self.sample.X.max())

    def observed(self, feature: int) -> Sample:
        """One feature, on the rows that have it."""
        sample = self.sample
        alone = sample.with_values(sample.X[:, [feature]])
        seen = ~np.isnan(alone.X[:, 0])
        return alone if seen.all() else alone.take(seen)

    def _without_gaps(self, feature: int) -> tuple[Sample, int]:
        """A sample in which one feature has no missing cell, and its position there."""
        if self.is_complete:
            return self.sample, feature
        return self.observed(feature), 0

    def column(self, feature: int) -> Column:
        """The sorted values of one feature, without its missing cells."""
        sample, j = self._without_gaps(feature)
        return sample.columns[j]

    def with_kinds(self, requested: Sequence[str], coded: Sequence[bool]) -> Self:
        """Work the kinds out. ``coded`` marks the columns that hold codes of labels."""
        kinds, names = list(self.kinds), list(self.requested)
        for j, name in enumerate(requested):
            if self.settled and name in {"auto", names[j]}:
                continue
            names[j] = name
            if name == "continuous":
                kinds[j] = CONTINUOUS
            elif coded[j] or name == "categorical":
                kinds[j] = label_kind(name, self.observed(j).columns[0])
            else:
                sample, k = self._without_gaps(j)
                kinds[j] = number_kind(name, sample.ties[k], sample.columns[k])
        return replace(self, kinds=kinds, requested=names, settled=True)

    def with_sample(self, sample: Sample) -> Self:
        """Other rows, such as a fold or a class, under the same kinds and bounds."""
        return replace(self, sample=sample)

    def select(self, features: Any) -> Self:
        """Some of the columns."""
        sample = self.sample
        kinds, labels, requested = (
            [items[j] for j in features]
            for items in (self.kinds, self.labels, self.requested)
        )
        part = sample.with_values(sample.X[:, features])
        support = self.support[features]
        return type(self)(part, kinds, support, labels, requested, self.settled)

    @cached_property
    def _coordinates(self) -> Self:
        layout, sample = self.layout, self.sample
        support = layout.coordinate_support(self.support)
        X = layout.coordinates(sample.X).clip(support.low, support.high)
        part = sample.with_values(X)
        if self.is_complete:
            vars(part)["ties"] = [
                *map(self._coordinate_ties, layout.with_coordinate, X.T)
            ]
        return replace(
            self.select(layout.with_coordinate),
            sample=part,
            kinds=[CONTINUOUS] * len(support),
            support=support,
            whole=replace(self),  # a copy without caches, which would make a cycle
        )

    def _coordinate_ties(self, feature: int, u: Array) -> Ties:
        """The ties of a coordinate, in which the rows on atoms have no part."""
        kind, sample = self.kinds[feature], self.sample
        if not kind.has_levels:
            return sample.ties[feature]
        whole, free = (
            sample.with_values(u[:, None]),
            kind.states(sample.X[:, feature]) == len(kind.levels),
        )
        if not free.any() or (rest := whole.take(free).ties[0]).n_values < 2:
            return whole.ties[0]
        column = Column.sort(u, sample.counts).distinct
        return replace(rest, column=column, atoms=np.unique(u[~free]))

    def continuous_part(self) -> Self:
        """The table of the coordinates, where a row on an atom has the atom's place."""
        return self if self.is_continuous else self._coordinates

    def level_cells(self) -> Array | None:
        """A number for each row's combination of the levels in `whole`, atoms apart."""
        if self.whole is None:
            return None
        layout = self.whole.layout
        without = [not layout.kinds[j].has_continuum for j in layout.with_state]
        if not any(without):
            return None
        states = layout.split(self.whole.sample.X)[0][:, : layout.n_states]
        return number_rows(states[:, without])[1]

    def own_entries(self, values: Array, axes: Sequence[int]) -> Array:
        """A parameter given for every column of `whole`, on this table's columns."""
        if self.whole is not None:
            for axis in axes:
                if values.shape[axis] == len(self.whole.kinds):
                    values = values.take(self.whole.layout.with_coordinate, axis)
        return values

    def with_cells(self, bandwidth: Bandwidth, widths: bool) -> Bandwidth:
        """A bandwidth for every column of `whole`, from one for this table's columns.

        A column of levels gets its cell's standard deviation, or with ``widths`` its width.
        """
        if self.whole is None:
            return bandwidth
        own, correlation = self.whole.layout.with_coordinate, None
        scale = np.array([kind.step for kind in self.whole.kinds]) / (
            1 if widths else 12**0.5
        )
        scale[own] = bandwidth.scale
        if bandwidth.correlation is not None:
            correlation = np.eye(len(scale))
            correlation[np.ix_(own, own)] = bandwidth.correlation
        return Bandwidth(scale, correlation)

    def check_support(self) -> None:
        """Check that the bounds hold the training rows."""
        for j in np.flatnonzero(self.support.bounded).tolist():
            x, low, high = (
                self.sample.X[:, j],
                self.support.low[j],
                self.support.high[j],
            )
            if np.fmin.reduce(x) < low or np.fmax.reduce(x) > high:
                outside = x[(x < low) | (x > high)]
                raise ValueError(
                    f"{len(outside)} training rows are outside bounds=({low}, {high}) in "
                    f"{self.labels[j]}, such as {outside[0]}. Widen the bounds, or drop, "
                    "clip or wrap those rows."
                )
