"""Training rows in a form that depends on neither their order, their units nor their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._data.column import Column
from .._data.folds import count_observations
from .._data.sample import Sample
from .._data.support import Support
from .._typing import Array
from .columns import Axis, Columns

#: The search sees at most this many distinct rows, and cells.
MAX_ROWS, _MAX_CELLS = 32_000, 1_600_000


@dataclass(frozen=True, eq=False)
class Rows:
    """Distinct rows, and how many independent observations each stands for.

    Attributes
    ----------
    slots : ndarray of shape (n, s)
    U : ndarray of shape (n, d)
    counts : ndarray of shape (n,)
    resolution : ndarray of shape (d,)
        The width of the interval that a value stands for, lest components collapse on ties.
    """

    slots: Array
    U: Array
    counts: Array
    resolution: Array

    def __len__(self) -> int:
        return len(self.counts)

    def weigh(self, counts: Array) -> Self:
        """The rows that have a positive one of these counts."""
        kept = counts > 0
        return replace(
            self, slots=self.slots[kept], U=self.U[kept], counts=counts[kept]
        )


@dataclass(frozen=True, eq=False)
class Deck:
    """Rows to deal into folds.

    Attributes
    ----------
    rows : Rows
    separate : ndarray of shape (n,)
        How many observations each row may be cut into.
    places : ndarray of shape (n_samples,)
        Which of the rows each row of the sample is, or -1 if it was thinned out.
    """

    rows: Rows
    separate: Array
    places: Array

    def deal(self, n_folds: int, rng: np.random.Generator) -> Array:
        """The count (n_folds, n) of each row that each fold holds out."""
        n = len(self.rows)
        shares = np.eye(n_folds)[rng.permutation(n) % n_folds]
        several = self.separate > 1
        dealt = rng.multinomial(self.separate[several], [1 / n_folds] * n_folds)
        shares[several] = dealt / self.separate[several, None]
        return shares.T * self.rows.counts


def prepare(
    sample: Sample,
    n_states: Sequence[int],
    axes: Sequence[Axis],
    bounds: Support,
    rng: np.random.Generator,
) -> tuple[Columns, Deck]:
    """Number the states, merge and sort the rows, and keep no more than a search needs."""
    X, k, counts = sample.X, len(n_states), sample.weights
    keys, spreads = _coordinate_keys(X[:, k:], counts)
    ranks = _rank_states(X[:, :k], n_states, counts, keys)
    starts = np.cumsum([0, *n_states])
    columns = Columns([start + own for start, own in zip(starts, ranks)], axes, bounds)  # noqa: B905
    for j, own in enumerate(columns.slots):
        keys += np.sin(2.0 + np.append(own, -1 - j))[_codes(X[:, j])]
    order = keys.argsort()
    first = np.flatnonzero(np.diff(keys[order], prepend=-np.inf))
    counts, repeats = (
        np.add.reduceat(counts[order], first),
        np.diff(first, append=len(X)),
    )
    kept, weights = _thin(counts, max_rows(X.shape[1]), rng)
    slots, U = columns.split(X[order[first[kept]]])
    repeats = np.rint(counts[kept]).astype(np.int64) if sample.whole else repeats[kept]

    separate = count_observations(np.c_[slots, U], repeats)
    observed = np.r_[
        U, U[separate > 1]
    ]  # with the ties that merging the rows has hidden
    steps = np.array(
        [_resolution(*a) for a in zip(observed.T, columns.steps, spreads, strict=True)]
    )
    effective = weights.sum() / (weights**2 / separate).sum()
    numbers, places = np.full(len(first), -1), np.empty(len(X), np.intp)
    numbers[kept] = np.arange(len(kept))
    places[order] = numbers.repeat(np.diff(first, append=len(X)))
    return columns, Deck(Rows(slots, U, weights * effective, steps), separate, places)


def max_rows(n_columns: int) -> int:
    """The most distinct rows that a search sees."""
    return min(MAX_ROWS, _MAX_CELLS // n_columns)


def _thin(counts: Array, limit: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """At most so many rows, and weights with which they stand for all the rows.

    This is the priority sampling of Duffield, Lund and Thorup: heavy rows are always kept.
    """
    order = rng.permutation(len(counts))
    if len(counts) <= limit:
        return np.arange(len(counts)), counts
    priorities = np.empty(len(counts))
    priorities[order] = counts[order] * len(counts) / np.arange(1, len(counts) + 1)
    top = np.argpartition(-priorities, limit)
    kept = np.sort(top[:limit])
    return kept, np.maximum(counts[kept], priorities[top[limit]])


def _codes(states: Array) -> Array:
    return np.nan_to_num(states, nan=-1).astype(np.intp)


def _coordinate_keys(U: Array, counts: Array) -> tuple[Array, Array]:
    """A number for each row that tells it from the others, and each column's spread."""
    keys, spreads = np.zeros(len(U)), np.ones(U.shape[1])
    for j, u in enumerate(U.T):
        seen = ~np.isnan(u)
        column = Column.sort(u[seen], None if (counts == 1).all() else counts[seen])
        spreads[j] = column.spread or 1
        with np.errstate(over="ignore"):
            z = np.arcsinh(((u - column.median) / spreads[j]).clip(-1e300, 1e300))
        # The offset keeps rows that mirror each other about the medians apart.
        keys += np.where(seen, z + 0.1 * np.abs(z), np.e) * (1.5 + np.sin(1.0 + j))
    return keys, spreads


def _rank_states(
    states: Array, n_states: Sequence[int], counts: Array, keys: Array
) -> list[Array]:
    """Order each column's states by their counts, and then by the rows that they are in."""
    codes = [_codes(column) + 1 for column in states.T]
    shares = counts / counts.sum()
    totals = [
        np.bincount(c, shares, n + 1) for c, n in zip(codes, n_states, strict=True)
    ]
    context = keys + sum(
        np.sqrt(j + 2 * total)[c]
        for j, (total, c) in enumerate(zip(totals, codes, strict=True))
    )
    ranks = []
    for own, total in zip(codes, totals, strict=True):
        signature = np.bincount(own, shares * np.sin(7 * context), len(total))
        order = np.lexsort([signature[1:].round(11), total[1:].round(11)])
        ranks.append(order.argsort())
        context = context + np.sqrt(np.append(0, ranks[-1] + 2))[own]
    return ranks


def _resolution(u: Array, step: float, spread: float) -> float:
    """The width of the cells or, if values are tied without any, their usual gap."""
    gaps = np.diff(np.sort(u[~np.isnan(u)]))
    apart = gaps > 1e-9 * spread
    if step or apart.all():
        return step
    return float(np.median(gaps[apart])) if apart.any() else spread
