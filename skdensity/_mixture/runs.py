"""Ragged arrays, held flat with a run of equal labels 0, 1, ... for each row."""

import numpy as np

from .._typing import Array


def places_in_runs(lengths: Array) -> Array:
    """The position of each element within its run."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)


def log_sum_runs(terms: Array, runs: Array) -> Array:
    """Log of the sum of the exponentials within each run."""
    if runs[-1] + 1 == len(runs):
        return terms
    starts = runs.searchsorted(np.arange(runs[-1] + 1))
    top = np.maximum.reduceat(terms, starts)
    return top + np.log(np.add.reduceat(np.exp((terms - top[runs]).clip(-700)), starts))


def draw_in_runs(
    log_weights: Array, runs: Array, wanted: Array, rng: np.random.Generator
) -> Array:
    """For each ``wanted`` run, the position of an element drawn by its weight."""
    cumulative = np.exp(
        (log_weights - log_sum_runs(log_weights, runs)[runs]).clip(-700)
    ).cumsum()
    picks = cumulative.searchsorted(wanted + rng.random(len(wanted)), "right")
    return picks.clip(runs.searchsorted(wanted), runs.searchsorted(wanted, "right") - 1)


def draw_columns(log_weights: Array, rows: Array, rng: np.random.Generator) -> Array:
    """For each of ``rows``, a column drawn by the weights in that row."""
    m, k = log_weights.shape
    return (
        draw_in_runs(log_weights.ravel(), np.arange(m).repeat(k), rows, rng) - rows * k
    )
