"""Folds that respect ties, and the weights of a pool of densities."""

from collections.abc import Iterator

import numpy as np

from .._data.sample import Sample
from .._typing import Array


def merge_rows(sample: Sample) -> Sample:
    """The same sample, in a form that depends on neither row order nor repeats.

    Rows of relative weight are not merged, since that would change Kish's size.
    """
    if not sample.whole:
        order = np.lexsort([sample.weights, *sample.X.T[::-1]])
        return Sample(sample.X[order], sample.weights[order], whole=False)
    X, which = np.unique(sample.X, axis=0, return_inverse=True)
    counts = np.bincount(which.ravel(), sample.counts).astype(float)
    return Sample(X, None if np.all(counts == 1) else counts)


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
    observations = np.rint(counts * sample.size / sample.total).astype(np.int64)
    if sample.whole and (split := explained & (observations > 1)).any():
        dealt = rng.multinomial(observations[split], [1 / n_folds] * n_folds)
        ends = dealt.cumsum(axis=1) / observations[split, None] * counts[split, None]
        held[split] = np.diff(np.rint(ends), prepend=0)
    for test in held.T:
        yield counts - test, test


def pool_weights(log_densities: Array, counts: Array, prior: Array) -> Array:
    """Weights that maximise the likelihood of held-out rows under the pooled density.

    ``log_densities`` has shape (n_members, n_rows). Each member also gets its ``prior``
    number of rows, which keeps its weight positive and the optimum unique.
    """
    top = log_densities.max(axis=0)
    usable = np.isfinite(top)
    densities, counts = np.exp(log_densities[:, usable] - top[usable]), counts[usable]
    weights = np.full(len(densities), 1 / len(densities))
    # Newton's method on the cone, where the maximum sums to 1 by itself.
    total = counts.sum() + prior.sum()
    for _ in range(200):
        ratios = densities / (weights @ densities)
        gradient = ratios @ counts + prior / weights - total
        hessian = (ratios * counts) @ ratios.T + np.diag(prior / weights**2)
        step = np.linalg.solve(hessian, gradient)
        weights = weights + step / max(1, 2 * np.max(-step / weights))
        if step @ gradient < 1e-14:
            break
    return weights / weights.sum()
