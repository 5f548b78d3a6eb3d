"""Training rows as independent observations, which folds may be dealt from."""

import numpy as np

from .._data.column import Column
from .._data.folds import distinct_rows
from .._data.sample import Sample
from .._data.ties import Ties
from .._typing import Array

# Equal rows are separate observations if independent columns would give this share of
# them. A convention: dependence makes a row likelier than that, hence the low value.
_COINCIDENCE = 0.02
# The rows that repeats are expanded to, at most.
_MAX_EXPANDED = 40_000


def observations(X: Array, sample: Sample) -> tuple[Array, Sample]:
    """A position in the sample for each observation, and those rows with their counts.

    ``X`` is what tells the rows apart. Copies of a row become one observation, or each
    would vouch for the other. Rows that are equal by chance stay apart, or a fold would
    lack that value altogether. Neither row order nor weights for repeats change the result.
    """
    first, which = distinct_rows(X)
    counts = np.bincount(which, sample.weights)
    repeats = counts if sample.whole else np.bincount(which)
    if (repeats == 1).all():
        return first, sample.take(first)
    expected = repeats.sum() * np.prod(
        [_chance(x, repeats) for x in X[first].T], axis=0
    )
    separate = np.where(expected > _COINCIDENCE * repeats, repeats, 1)
    room = min(1, _MAX_EXPANDED / max(1, separate[separate > 1].sum()))
    pieces = np.ceil(separate * room).astype(np.intp)

    row = np.arange(len(first)).repeat(pieces)
    rank = np.arange(len(row)) - (pieces.cumsum() - pieces)[row]
    ends = counts[row] * np.array([rank, rank + 1]) / pieces[row]
    weights = np.diff(np.rint(ends) if sample.whole else ends, axis=0)[0]
    sizes = np.bincount(which)
    places = (sizes.cumsum() - sizes)[row] + rank * sizes[row] // pieces[row]
    source = np.argsort(which, kind="stable")[places]
    even = np.all(weights == 1)
    return source, Sample(sample.X[source], None if even else weights, sample.whole)


def _chance(x: Array, repeats: Array) -> Array:
    """How likely each value is to recur. Off lattices and atoms, only other rows show it."""
    seen, which = ~np.isnan(x), np.unique(x, return_inverse=True)[1]
    recurs = ~seen
    if seen.any():
        ties = Ties.of(Column.sort(x[seen], repeats[seen].astype(float)))
        rounded = ties.step > 0 or ties.drifting or ties.n_values <= 2
        recurs[seen] = rounded | ties.on_atoms(x[seen])
    return (np.bincount(which, repeats)[which] - repeats * ~recurs) / repeats.sum()


def supervised_observations(
    sample: Sample, y: Array, labelled: list[bool]
) -> tuple[Array, Sample]:
    """The same for rows with a target, in an order that the names of labels hardly touch."""
    keys = np.c_[y, sample.X[:, np.argsort(labelled, kind="stable")]]
    return observations(keys, sample)
