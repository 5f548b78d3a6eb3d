"""A table's columns as states and continuous coordinates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._typing import Array
from .kinds import Kind
from .support import Support


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns that models see: first the states, then the coordinates.

    A column with levels has a state, a whole number from 0. A column with a continuum
    has a coordinate. An inflated column has both, and its coordinate is absent on an atom.
    """

    kinds: Sequence[Kind]

    def __getitem__(self, features: Any) -> Self:
        return type(self)([self.kinds[j] for j in features])

    @cached_property
    def with_state(self) -> Array:
        """The feature of each state."""
        return np.flatnonzero([kind.has_levels for kind in self.kinds])

    @cached_property
    def with_coordinate(self) -> Array:
        """The feature of each coordinate."""
        return np.flatnonzero([kind.has_continuum for kind in self.kinds])

    @property
    def n_states(self) -> int:
        """Number of state columns."""
        return len(self.with_state)

    def columns(self, features: Any) -> Array:
        """The model's columns for these features, in the order of ``self[features]``."""
        states = [
            self.with_state.searchsorted(j)
            for j in features
            if self.kinds[j].has_levels
        ]
        coordinates = [
            self.n_states + self.with_coordinate.searchsorted(j)
            for j in features
            if self.kinds[j].has_continuum
        ]
        return np.array(states + coordinates, dtype=np.intp)

    def split(self, X: Array) -> tuple[Array, Array]:
        """The model's columns, and what to add to its log density to get that of X.

        A cell that is missing, absent or never seen is NaN, to be integrated out.
        """
        k = self.n_states
        Z, log_factor = (
            np.empty((k + len(self.with_coordinate), len(X))),
            np.zeros(len(X)),
        )
        Z[k:] = X.T[self.with_coordinate]
        for j, states in zip(self.with_state, Z, strict=False):
            kind = self.kinds[j]
            states[:] = kind.states(X[:, j])
            log_factor += np.append(-kind.log_widths, kind.log_unseen)[
                np.nan_to_num(states, nan=len(kind.levels)).astype(np.intp)
            ]
            states[states < 0] = np.nan
            if kind.has_continuum:
                free = states == len(kind.levels)
                Z[self.columns([j])[1]] = np.where(free, kind.squeeze(X[:, j]), np.nan)
        return Z.T, log_factor

    def join(self, Z: Array) -> Array:
        """Rows of the table from the model's columns."""
        X = np.empty((len(Z), len(self.kinds)))
        for j, u in zip(self.with_coordinate, Z.T[self.n_states :], strict=True):
            X[:, j] = self.kinds[j].unsqueeze(u)
        for j, states in zip(self.with_state, Z.T, strict=False):
            levels, k = self.kinds[j].levels, np.rint(states).astype(np.intp)
            X[:, j] = np.where(k < len(levels), levels.take(k, mode="clip"), X[:, j])
        return X

    def coordinates(self, X: Array) -> Array:
        """The coordinates alone, where a row on an atom has the atom's place."""
        columns = [self.kinds[j].squeeze(X[:, j]) for j in self.with_coordinate]
        return np.reshape(columns, (len(columns), len(X))).T

    def coordinate_support(self, support: Support) -> Support:
        """The support of the coordinates, from that of the table."""
        ends = np.array([kind.ends for kind in self.kinds]).T
        box = np.array([support.low, support.high]).clip(*ends)
        low, high = self.coordinates(box)
        return Support(low, high, support.periodic[self.with_coordinate])


def patterns(X: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the rows that have the same cells missing, and the features that they have."""
    missing = np.isnan(X)
    keys = np.ascontiguousarray(np.packbits(missing, axis=1))
    for rows in equal_rows(keys.view(f"V{keys.shape[1]}").ravel()):
        yield rows, np.flatnonzero(~missing[rows[0]])


def equal_rows(keys: Array) -> list[Array]:
    """The positions of each distinct key."""
    order = np.argsort(keys, kind="stable")
    changes = np.flatnonzero(keys[order[1:]] != keys[order[:-1]]) + 1
    return np.split(order, changes) if len(keys) else []
