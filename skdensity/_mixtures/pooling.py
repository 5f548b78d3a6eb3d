"""Folds that respect ties, and the weights of a pool of densities."""

from collections.abc import Iterator

import numpy as np

from .._sample import Sample
from .._typing import Array


def merge_rows(sample: Sample) -> Sample:
    """The distinct rows in sorted order, so that neither order nor repeats matter."""
    X, which = np.unique(sample.X, axis=0, return_inverse=True)
    counts = np.bincount(which.ravel(), sample.counts).astype(float)
    return Sample(X, None if np.all(counts == 1) else counts, sample.whole)


def deal_folds(
    sample: Sample, n_folds: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Yield the training and the held-out count of each distinct row, fold by fold.

    Copies of a row stay together, or each would vouch for the other. But rows that are
    equal through rounding or an atom are separate observations, and are dealt apart:
    holding out a whole value would leave a hole in the lattice.
    """
    counts = sample.weights
    held = np.eye(n_folds)[rng.permutation(len(sample)) % n_folds] * counts[:, None]
    explained = np.all(
        [
            np.isin(x, ties.atoms) | (ties.step > 0)
            for x, ties in zip(sample.X.T, sample.ties, strict=True)
        ],
        axis=0,
    )
    observations = np.rint(counts * sample.size / sample.total).clip(1, 2**53)
    if (split := explained & (observations > 1)).any():
        dealt = rng.multinomial(
            observations[split].astype(int), [1 / n_folds] * n_folds
        )
        ends = dealt.cumsum(axis=1) / observations[split, None] * counts[split, None]
        held[split] = np.diff(np.rint(ends) if sample.whole else ends, prepend=0)
    for test in held.T:
        yield np.where(test < counts * (1 - 1e-12), counts - test, 0), test


def pool_weights(log_densities: Array, counts: Array, prior: float = 0.5) -> Array:
    """Weights that maximise the likelihood of held-out rows under the pooled density.

    ``log_densities`` has shape (n_members, n_rows). Each member also gets ``prior``
    rows of its own, which keeps its weight positive and the optimum unique.
    """
    top = log_densities.max(axis=0)
    usable = np.isfinite(top)
    densities, counts = np.exp(log_densities[:, usable] - top[usable]), counts[usable]
    weights = np.full(len(densities), 1 / len(densities))
    # Newton's method on the cone, where the maximum sums to 1 by itself.
    total = counts.sum() + prior * len(weights)
    for _ in range(200):
        ratios = densities / (weights @ densities)
        gradient = ratios @ counts + prior / weights - total
        hessian = (ratios * counts) @ ratios.T + np.diag(prior / weights**2)
        step = np.linalg.solve(hessian, gradient)
        weights = weights + step / max(1, 2 * np.max(-step / weights))
        if step @ gradient < 1e-14:
            break
    return weights / weights.sum()
