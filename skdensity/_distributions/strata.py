"""Levels for any estimator of continuous columns: one fit for each stratum of the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from .._data.layout import equal_rows
from .._data.sample import Sample
from .._data.support import Support
from .._data.table import Table
from .._numerics.rows import group_rows, look_up, row_keys
from .._typing import Array
from .base import Distribution, draw_indices, no_density_at
from .mixture import Mixture
from .normal import NormalMixture

# Conventions that bound the cost and the noise: at most this many combinations of levels
# get a fit of their own, and each needs this many rows for each continuous feature.
MAX_STRATA, _ROWS_PER_FEATURE = 8, 10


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
    pooled : bool
        Whether these are the combinations that have too few rows for a fit each.
    """

    states: Frequencies
    coordinates: Array
    table: Table | None
    pooled: bool = False

    @cached_property
    def weight(self) -> float:
        """Number of rows."""
        return float(self.states.counts.sum())


def stratify(table: Table) -> list[Stratum]:
    """The well-filled combinations of levels, and the pool of the others; heaviest last."""
    sample, k, part = table.sample, table.layout.n_states, table.continuous_part
    Z = table.layout.split(sample.X)[0]
    states, U, weights = Z[:, :k], Z[:, k:], sample.weights
    if not U.shape[1]:
        return [Stratum(Frequencies(states, weights), np.empty(0, np.intp), None)]

    def stratum(rows: Array, source: Array, values: Array, pooled: bool) -> Stratum:
        present = np.flatnonzero(~np.isnan(U[rows]).all(axis=0))
        frequencies = Frequencies(states[rows], weights[rows])
        if not len(present):
            return Stratum(frequencies, present, None)
        own = Sample(values[:, present], sample.counts, sample.whole).take(source)
        return Stratum(
            frequencies, present, part().select(present).with_sample(own), pooled
        )

    groups = sorted(equal_rows(row_keys(states)), key=lambda rows: -weights[rows].sum())
    strata, rest, n_fits = [], [], 0
    for rows in groups:
        d = int(np.isfinite(U[rows[0]]).sum())
        if not d or (
            n_fits < MAX_STRATA and weights[rows].sum() >= _ROWS_PER_FEATURE * d
        ):
            strata.append(stratum(rows, rows, U, False))
            n_fits += d > 0
        else:
            rest.append(rows)
    if rest:
        rows = source = np.sort(np.concatenate(rest))
        if weights[rows].sum() < _ROWS_PER_FEATURE * U.shape[1]:
            source = np.flatnonzero(~np.isnan(U).all(axis=1))
        strata.append(stratum(rows, source, _fill_absent(U, sample), True))
    return sorted(strata, key=lambda s: (s.table is not None, s.weight))


def mostly_pooled(strata: Sequence[Stratum]) -> bool:
    """Whether most rows share one continuous law although their levels differ."""
    pooled = sum(s.weight for s in strata if s.pooled and len(s.states.cells) > 1)
    return pooled > sum(s.weight for s in strata) / 2


def _fill_absent(U: Array, sample: Sample) -> Array:
    """Give each absent coordinate a value from its column; it is integrated out later."""
    U, absent = U.copy(), np.isnan(U)
    for j in np.flatnonzero(absent.any(axis=0) & ~absent.all(axis=0)):
        # The rank of a row stands in for a random number, in any order and any units.
        ranks = np.unique(sample.X[absent[:, j]], axis=0, return_inverse=True)[
            1
        ].ravel()
        levels = (0.5 + ranks * (np.sqrt(5) - 1) / 2) % 1
        seen = ~absent[:, j]
        U[~seen, j] = np.quantile(
            U[seen, j], levels, weights=sample.weights[seen], method="inverted_cdf"
        )
    return U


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
