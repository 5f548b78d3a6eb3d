"""Levels for any estimator of continuous columns: one fit for each stratum of the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from .._data.column import Column
from .._data.partition import ROWS_PER_FEATURE, partition
from .._data.support import Support
from .._data.table import Table
from .._numerics.rows import group_rows, look_up
from .._typing import Array
from .base import Distribution, draw_indices, no_density_at
from .mixture import Mixture
from .normal import NormalMixture

# A loss of this many nats for each row is worth a warning. A convention.
_NOTABLE_LOSS = 0.03


@dataclass(eq=False)
class Frequencies(Distribution):
    """The law of states that gives each distinct row (C, k) its share of the counts."""

    cells: Array
    counts: Array

    def __post_init__(self) -> None:
        self.support = Support.everywhere(self.cells.shape[1])
        self._keys, rows, self.counts = group_rows(self.cells, self.counts)
        self.cells = self.cells[rows]

    def log_pdf(self, X: Array) -> Array:
        """Log probability."""
        return look_up(self._keys, np.log(self.counts / self.counts.sum()), X, -np.inf)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        return self.cells[draw_indices(self.counts, n, rng)]

    def marginal(self, features: Array) -> Distribution:
        """Law of these distinct features, in that order."""
        return Frequencies(self.cells[:, features], self.counts)

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Law of the other features, in the rows that have these values."""
        if not (rows := (self.cells[:, features] == values).all(axis=1)).any():
            raise no_density_at(values)
        return Frequencies(
            self.cells[rows][:, self.others(features)], self.counts[rows]
        )


@dataclass(eq=False)
class Product(Distribution):
    """Independent blocks of features: ``laws[b]`` is the law of ``blocks[b]``."""

    blocks: Sequence[Array]
    laws: Sequence[Distribution]

    def __post_init__(self) -> None:
        order = np.argsort(np.concatenate(self.blocks))
        self.support = reduce(Support.beside, [law.support for law in self.laws])[order]

    def log_pdf(self, X: Array) -> Array:
        """Log density. A row that one block rules out is not shown to the next."""
        out, rows = np.zeros(len(X)), np.arange(len(X))
        for block, law in zip(self.blocks, self.laws, strict=True):
            if len(rows := rows[out[rows] > -np.inf]):
                out[rows] += law.log_pdf(X[np.ix_(rows, block)])
        return out

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        X = np.empty((n, self.n_features))
        for block, law in zip(self.blocks, self.laws, strict=True):
            X[:, block] = law.sample(n, rng)
        return X

    def marginal(self, features: Array) -> Distribution:
        """Law of these distinct features, in that order."""
        blocks, laws = [], []
        for block, law in zip(self.blocks, self.laws, strict=True):
            own, places = np.nonzero(block[:, None] == features)
            if len(own):
                blocks.append(places)
                laws.append(law.on(own))
        return _product(blocks, laws)

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Law of the other features, given values of these."""
        blocks, laws, free = [], [], self.others(features)
        for block, law in zip(self.blocks, self.laws, strict=True):
            own, places = np.nonzero(block[:, None] == features)
            if len(own) < len(block):
                blocks.append(free.searchsorted(np.delete(block, own)))
                laws.append(law.conditional(own, values[places]) if len(own) else law)
        return _product(blocks, laws)


def _product(blocks: list[Array], laws: list[Distribution]) -> Distribution:
    return (
        laws[0].on(np.argsort(blocks[0])) if len(laws) == 1 else Product(blocks, laws)
    )


@dataclass(frozen=True, eq=False)
class Stratum:
    """Some combinations of levels, and the rows that their continuous law is fitted on.

    Attributes
    ----------
    states : Frequencies
    coordinates : ndarray
        The coordinates that those rows have; the others are absent, on atoms.
    table : Table or None
        Those coordinates, if there are any.
    unexplained : float
        The log likelihood lost by giving all those combinations one law.
    """

    states: Frequencies
    coordinates: Array
    table: Table | None
    unexplained: float = 0.0

    @cached_property
    def weight(self) -> float:
        """Number of rows."""
        return float(self.states.counts.sum())


def stratify(table: Table) -> list[Stratum]:
    """Group the combinations of levels into a few strata; the heaviest is last."""
    sample, k, part = table.sample, table.layout.n_states, table.continuous_part()
    Z = table.layout.split(sample.X)[0]
    states, U, weights = Z[:, :k], Z[:, k:], sample.weights
    strata, bare = [], np.isnan(U).all(axis=1)
    if bare.any():
        law = Frequencies(states[bare], weights[bare])
        strata.append(Stratum(law, np.empty(0, np.intp), None))
    rest = np.flatnonzero(~bare)
    for leaf in partition(states[rest], U[rest], weights[rest]) if len(rest) else []:
        rows = rest[leaf.rows]
        present = np.flatnonzero(~np.isnan(U[rows]).all(axis=0))
        filled = sample.with_values(_fill_absent(U[:, present], weights, rows))
        own = part.select(present).with_sample(filled.take(rows))
        law = Frequencies(states[rows], weights[rows])
        strata.append(Stratum(law, present, own, leaf.unexplained))
    return sorted(strata, key=lambda s: (s.table is not None, s.weight))


def loses_dependence(strata: Sequence[Stratum]) -> bool:
    """Whether the levels within the strata still say much about the coordinates."""
    lost, total = np.sum([(s.unexplained, s.weight) for s in strata], axis=0)
    return bool(lost > _NOTABLE_LOSS * total)


def _fill_absent(U: Array, weights: Array, rows: Array) -> Array:
    """Give these rows' absent coordinates values like the others', to be integrated out."""
    out, absent = U.copy(), np.isnan(U)
    for j in np.flatnonzero(absent[rows].any(axis=0)):
        gaps, donors = rows[absent[rows, j]], rows[~absent[rows, j]]
        if weights[donors].sum() < ROWS_PER_FEATURE:
            donors = np.flatnonzero(~absent[:, j])
        # The rank of a row stands in for a random number, in any order and any units.
        _, ranks = np.unique(
            np.nan_to_num(U[gaps], nan=np.inf), axis=0, return_inverse=True
        )
        levels = (0.5 + ranks.ravel() * (np.sqrt(5) - 1) / 2) % 1
        out[gaps, j] = Column.sort(U[donors, j], weights[donors]).quantile(levels)
    return out


def combine_strata(
    table: Table, strata: Sequence[Stratum], fit: Callable[[Table], Distribution]
) -> Distribution:
    """The law of the table's states and coordinates, with ``fit`` called on each stratum."""
    k, n_coordinates = table.layout.n_states, len(table.layout.with_coordinate)
    parts = []
    for stratum in strata:
        blocks, laws = [np.arange(k)], list[Distribution]([stratum.states])
        if stratum.table is not None:
            blocks.append(k + stratum.coordinates)
            laws.append(fit(stratum.table))
        absent = np.setdiff1d(np.arange(n_coordinates), stratum.coordinates)
        if d := len(absent):  # any law will do, since no row of the stratum shows them
            blocks.append(k + absent)
            laws.append(NormalMixture(np.ones(1), np.zeros((1, d)), np.eye(d)[None]))
        parts.append(_product(blocks, laws))
    weights = np.array([stratum.weight for stratum in strata])
    return Mixture(weights / weights.sum(), parts)
