"""Training rows as independent observations, which folds may be dealt from."""

import numpy as np

from .._data.folds import count_observations, distinct_rows
from .._data.sample import Sample
from .._typing import Array

# The rows that repeats are expanded to, at most.
_MAX_EXPANDED = 40_000


def observations(X: Array, sample: Sample) -> tuple[Array, Sample]:
    """A position in the sample for each observation, and those rows with their counts.

    ``X`` is what tells the rows apart. Neither row order nor weights for repeats change
    the result.
    """
    first, which = distinct_rows(X)
    counts = np.bincount(which, sample.weights)
    repeats = counts if sample.whole else np.bincount(which)
    if (repeats == 1).all():
        return first, sample.take(first)
    separate = count_observations(X[first], repeats)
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


def supervised_observations(
    sample: Sample, y: Array, labelled: list[bool]
) -> tuple[Array, Sample]:
    """The same for rows with a target, in an order that the names of labels hardly touch."""
    keys = np.c_[y, sample.X[:, np.argsort(labelled, kind="stable")]]
    return observations(keys, sample)
