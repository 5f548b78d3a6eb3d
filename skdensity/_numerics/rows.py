"""Grouping equal rows through one integer key per row."""

import numpy as np

from .._typing import Array


def row_keys(X: Array) -> Array:
    """A 64-bit hash of each row of a float array. Every NaN is the same value.

    One column hashes without collision.
    """
    keys = np.zeros(len(X), np.uint64)
    for column in X.T:
        values = column + 0.0  # which turns -0.0 into 0.0
        values[np.isnan(values)] = np.nan
        keys ^= values.view(np.uint64)
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
            keys ^= keys >> np.uint64(31)
            keys *= np.uint64(multiplier)
    return keys


def _runs(X: Array) -> tuple[Array, Array, Array]:
    """The sorted keys, the order that sorts them, and where each run of equal ones starts."""
    keys = row_keys(X)
    order = np.argsort(keys)
    keys = keys[order]
    new = np.concatenate([[True], keys[1:] != keys[:-1]])[: len(keys)]
    return keys, order, np.flatnonzero(new)


def group_rows(X: Array, counts: Array | None) -> tuple[Array, Array, Array]:
    """Sorted keys of the distinct rows, a row number for each, and its total count."""
    keys, order, starts = _runs(X)
    totals = np.add.reduceat(
        np.ones(len(X)) if counts is None else counts[order], starts
    )
    return keys[starts], order[starts], totals


def number_rows(X: Array) -> tuple[Array, Array]:
    """The first of each set of equal rows, in order, and for each row its set."""
    _, order, starts = _runs(X)
    if len(starts) == len(X):
        return np.arange(len(X)), np.arange(len(X))
    first, which = np.minimum.reduceat(order, starts), np.empty_like(order)
    which[order] = first.argsort().argsort().repeat(np.diff(starts, append=len(X)))
    return np.sort(first), which


def look_up(keys: Array, values: Array, X: Array, missing: float) -> Array:
    """The value stored for each row of X under sorted ``keys``."""
    wanted = row_keys(X)
    order, at = np.argsort(wanted), np.empty(len(X), np.intp)
    # In order, the search stays in cache.
    at[order] = keys[:-1].searchsorted(wanted[order])
    return np.where(keys[at] == wanted, values[at], missing)
