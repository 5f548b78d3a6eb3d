"""Cross-validation folds that respect ties and weights."""

from collections.abc import Iterator

import numpy as np

from .._typing import Array
from .sample import Sample


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """A position of each distinct row in sorted order, and which of them each row is."""
    order = np.argsort(X[:, 0])
    if (np.diff(X[order, 0]) > 0).all():  # which saves a sort for each other column
        return order, order.argsort()
    order = np.lexsort(X.T[::-1])
    rows, which = np.nan_to_num(X[order], nan=np.inf), np.empty(len(X), np.intp)
    new = np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)]
    which[order] = new.cumsum() - 1
    return order[new], which


def merge_rows(sample: Sample) -> Sample:
    """The same sample, in a form that depends on neither row order nor repeats.

    Rows of relative weight are not merged, since that would change Kish's size.
    """
    if not sample.whole:
        order = np.lexsort([sample.weights, *sample.X.T[::-1]])
        return Sample(sample.X[order], sample.weights[order], whole=False)
    first, which = distinct_rows(sample.X)
    counts = np.bincount(which, sample.counts).astype(float)
    return Sample(sample.X[first], None if np.all(counts == 1) else counts)


def shuffle_rows(sample: Sample) -> Sample:
    """The rows in a fixed random order: sorted, they would mislead an inner search."""
    order = np.random.default_rng(0).permutation(len(sample))
    counts = None if sample.counts is None else sample.counts[order]
    return Sample(sample.X[order], counts, sample.whole)


def deal_folds(
    sample: Sample, n_folds: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield the training and the held-out count of each sorted row, fold by fold.

    Copies of a row stay together, or each would vouch for the other. But rows that are
    equal through rounding or an atom are separate observations, and are dealt apart:
    holding out a whole value would leave a hole in the lattice.
    """
    X, counts = sample.X, sample.weights
    explained = np.all(
        [
            np.isin(x, ties.atoms) | (ties.step > 0)
            for x, ties in zip(X.T, sample.ties, strict=True)
        ],
        axis=0,
    )
    groups = np.r_[0, np.cumsum((X[1:] != X[:-1]).any(axis=1) | explained[1:])]
    folds = rng.permutation(groups[-1] + 1)[groups] % n_folds
    held = np.eye(n_folds)[folds] * counts[:, None]
    observations = np.rint(counts * sample.n_effective / sample.total).astype(np.int64)
    if sample.whole and (split := explained & (observations > 1)).any():
        dealt = rng.multinomial(observations[split], [1 / n_folds] * n_folds)
        ends = dealt.cumsum(axis=1) / observations[split, None] * counts[split, None]
        held[split] = np.diff(np.rint(ends), prepend=0)
    for test in held.T:
        yield counts - test, test
