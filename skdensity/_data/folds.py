"""Cross-validation folds that respect ties and weights."""

from collections.abc import Iterator

import numpy as np

from .._typing import Array
from .column import Column
from .sample import Sample
from .ties import Ties

# Equal rows are separate observations if independent columns would give this share of
# them. A convention: dependence makes a row likelier than that, hence the low value.
_COINCIDENCE = 0.02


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


def count_observations(X: Array, repeats: Array) -> Array:
    """How many independent observations each of these distinct rows stands for.

    Copies of a row are one observation, or each would vouch for the other in a fold. Rows
    that are equal by chance, through rounding or an atom, are as many as their repeats:
    holding them out together would leave a hole in the lattice.
    """
    if (repeats == 1).all():
        return repeats
    expected = np.full(len(X), float(repeats.sum()))
    for x in X.T:
        expected *= _chance(x, repeats)
    return np.where(expected > _COINCIDENCE * repeats, repeats, 1)


def _chance(x: Array, repeats: Array) -> Array:
    """How likely each value is to recur. Off lattices and atoms, only other rows show it."""
    seen, which = ~np.isnan(x), np.unique(x, return_inverse=True)[1]
    recurs = ~seen
    if seen.any():
        ties = Ties.of(Column.sort(x[seen], repeats[seen].astype(float)))
        rounded = ties.rounded or ties.n_values <= 2
        recurs[seen] = rounded | ties.on_atoms(x[seen])
    return (np.bincount(which, repeats)[which] - repeats * ~recurs) / repeats.sum()


def deal_folds(
    sample: Sample, n_folds: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield the training and the held-out count of each merged row, fold by fold.

    The copies of a row stay together, and its separate observations are dealt apart.
    """
    X, counts = sample.X, sample.weights
    first, which = distinct_rows(X)
    repeats = np.bincount(which, sample.counts if sample.whole else None)
    explained = (count_observations(X[first], repeats) > 1)[which]
    groups = np.r_[0, np.cumsum((np.diff(which) != 0) | explained[1:])]
    folds = rng.permutation(groups[-1] + 1)[groups] % n_folds
    held = np.eye(n_folds)[folds] * counts[:, None]
    observations = np.rint(counts * sample.n_effective / sample.total).astype(np.int64)
    if sample.whole and (split := explained & (observations > 1)).any():
        dealt = rng.multinomial(observations[split], [1 / n_folds] * n_folds)
        ends = dealt.cumsum(axis=1) / observations[split, None] * counts[split, None]
        held[split] = np.diff(np.rint(ends), prepend=0)
    for test in held.T:
        yield counts - test, test
