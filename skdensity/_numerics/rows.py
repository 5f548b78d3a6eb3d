"""Grouping equal rows through one integer key per row."""

import numpy as np

from .._typing import Array


def row_keys(X: Array) -> Array:
    """A 64-bit hash of each row of a float array. One column hashes without collision."""
    keys = np.zeros(len(X), np.uint64)
    for column in X.T:
        keys ^= (column + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            keys ^= keys >> np.uint64(31)
            keys *= np.uint64(multiplier)
    return keys


def group_rows(X: Array, counts: Array | None) -> tuple[Array, Array, Array]:
    """Sorted keys of the distinct rows, a row number for each, and its total count."""
    keys = row_keys(X)
    order = np.argsort(keys)
    keys = keys[order]
    starts = np.flatnonzero(
        np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)]
    )
    totals = np.add.reduceat(
        np.ones(len(X)) if counts is None else counts[order], starts
    )
    return keys[starts], order[starts], totals


def look_up(keys: Array, values: Array, X: Array, missing: float) -> Array:
    """The value stored for each row of X under sorted ``keys``."""
    wanted = row_keys(X)
    order, at = np.argsort(wanted), np.empty(len(X), np.intp)
    at[order] = keys[:-1].searchsorted(
        wanted[order]
    )  # in order, the search stays in cache
    return np.where(keys[at] == wanted, values[at], missing)
