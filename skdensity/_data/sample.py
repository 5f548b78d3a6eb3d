"""Training data as the mathematics sees them, with what is known of each feature."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._numerics.rows import number_rows
from .._typing import Array
from .column import Column
from .ties import Ties
from .weights import are_whole, as_counts


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of positive weight. Summaries are computed when first asked for.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        A private float64 copy, in the order given.
    counts : ndarray of shape (n,) or None
        The number of rows that each stands for; None when it is always one.
    whole : bool
        Whether the counts are repeats, rather than rescaled relative weights.
    largest_weight : float
        The largest weight as it was given.
    dropped : (ndarray, ndarray) or None
        Which of the given rows had no weight, and those rows.
    copies : float or None
        How many rows carry the information of one, if the user has said.
    """

    X: Array
    counts: Array | None = None
    whole: bool = True
    largest_weight: float = 1.0
    dropped: tuple[Array, Array] | None = None
    copies: float | None = None

    @classmethod
    def weigh(cls, X: Array, weights: Array | None) -> Self:
        """Apply the weight rule to checked rows and weights."""
        if weights is None:
            return cls(X.copy(order="K"))
        counts = as_counts(weights)
        kept = counts > 0
        dropped = None if kept.all() else (~kept, X[~kept])
        X, counts = X.compress(kept, axis=0), counts[kept]
        unequal = None if np.all(counts == 1) else counts
        return cls(X, unequal, are_whole(weights), weights.max(), dropped)

    def __len__(self) -> int:
        return len(self.X)

    def as_given(self) -> tuple[Array, Array]:
        """All the rows in their order, and their counts, which are 0 for the dropped."""
        if self.dropped is None:
            return self.X, self.weights
        is_dropped, rows = self.dropped
        X, counts = (
            np.empty((len(is_dropped), self.n_features)),
            np.zeros(len(is_dropped)),
        )
        X[is_dropped], X[~is_dropped], counts[~is_dropped] = rows, self.X, self.weights
        return X, counts

    def take(self, rows: Array) -> Self:
        """Some of the rows, as a sample of their own."""
        counts = None if self.counts is None else self.counts[rows]
        part = self.weigh(self.X[rows], counts)
        return replace(part, whole=self.whole, copies=self.copies)

    def with_values(self, X: Array) -> Self:
        """The same rows, with other columns."""
        return type(self)(X, self.counts, self.whole, copies=self.copies)

    def worth(self, n_effective: float | None) -> Self:
        """The same sample, stated to be worth so many independent rows unless it has been."""
        if n_effective is None or self.copies is not None:
            return self
        return replace(self, copies=max(self.total / n_effective, 1))

    def select(self, features: Any) -> Self:
        """The same rows on some of the features, with the summaries that they have."""
        part = self.with_values(self.X[:, features])
        vars(part).update(
            columns=[self.columns[j] for j in features],
            ties=[self.ties[j] for j in features],
        )
        return part

    @property
    def n_features(self) -> int:
        """Number of columns."""
        return self.X.shape[1]

    @property
    def weights(self) -> Array:
        """The counts, as an array in every case."""
        return np.ones(len(self)) if self.counts is None else self.counts

    @cached_property
    def total(self) -> float:
        """Number of rows: the sum of whole weights, or else Kish's size."""
        return float(len(self) if self.counts is None else self.counts.sum())

    @property
    def own_counts(self) -> Array:
        """What leaving a row out removes: one repeat, or its whole relative weight."""
        return np.ones(len(self)) if self.whole else self.weights

    @cached_property
    def columns(self) -> list[Column]:
        """Each feature, sorted."""
        return [Column.sort(values, self.counts) for values in self.X.T]

    @cached_property
    def ties(self) -> list[Ties]:
        """What the ties of each feature mean."""
        found = [Ties.of(column) for column in self.columns]
        return [replace(t, copies=self.copies) for t in found] if self.copies else found

    @cached_property
    def off_atoms(self) -> Array | None:
        """Whether each row lies on no atom; None if there is none."""
        pairs = zip(self.ties, self.X.T, strict=True)
        on = [ties.on_atoms(x) for ties, x in pairs if len(ties.atoms)]
        return ~np.any(on, axis=0) if on else None

    @cached_property
    def steps(self) -> Array:
        """The rounding step of each feature, or 0."""
        return np.array([ties.step for ties in self.ties])

    @cached_property
    def center(self) -> Array:
        """The median of each feature, atoms apart."""
        return np.array([ties.rest.median for ties in self.ties])

    @cached_property
    def scale(self) -> Array:
        """A robust standard deviation of each feature; arbitrary if it is constant."""
        scale = np.array([ties.rest.scale for ties in self.ties])
        return np.where(scale > 0, scale, np.maximum(1, 1e-6 * np.abs(self.center)))

    @cached_property
    def n_effective(self) -> float:
        """Effective number of independent rows: duplicates count once."""
        # Copies of a row are copies in every feature, so the one with the fewest decides.
        size: float = max(self.total / ties.copies for ties in self.ties)
        if self.n_features == 1 or size == self.total or self.copies:
            return size
        counts = self.distinct[1]
        return max(size, self.total**2 / max(float(counts @ counts), self.total))

    @cached_property
    def distinct(self) -> tuple[Array, Array, Array]:
        """A position and a count for each distinct row, and each row's number among those."""
        if any(ties.n_values == len(self) for ties in self.ties):
            return np.arange(len(self)), self.weights, np.arange(len(self))
        codes = np.column_stack([*map(Ties.index, self.ties, self.X.T)])
        rows, which = number_rows(codes.astype(float))
        return rows, np.bincount(which, self.weights), which
