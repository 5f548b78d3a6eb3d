"""Selecting the smoothing of each column of levels, by leave-one-out likelihood.

References
----------
Hall, Racine and Li, "Cross-validation and the estimation of conditional probability
densities".
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data.sample import Sample
from .._data.table import Table
from .._numerics.rows import group_rows
from .._sums import blocked
from .._typing import Array
from .distribution import KernelMixture
from .levels import LevelKernel, LevelMixture

# The likelihood is that of so many rows, under the kernels of so many.
_QUERIES, _CENTERS = 600, 3000
_CANDIDATES = np.r_[np.geomspace(1e-4, 0.1, 10), np.linspace(0.15, 1, 18)]
_N_SWEEPS = 2


def add_levels(table: Table, continuous: KernelMixture | None) -> LevelMixture:
    """The product estimate of a table, given the estimate of its coordinates."""
    layout, sample = table.layout, table.sample
    states = layout.split(sample.X)[0][:, : layout.n_states].astype(np.intp)
    kernels = []
    for j, s in zip(layout.with_state, states.T, strict=True):
        kind = table.kinds[j]
        frequencies = np.bincount(s, sample.counts, kind.n_states) / sample.total
        kernels.append(
            LevelKernel(frequencies, kind.name == "discrete", _CANDIDATES[0])
        )
    weights = sample.weights
    if continuous is not None and continuous.centers.weights is not None:
        weights = continuous.centers.weights
    law = LevelMixture(states, kernels, weights, continuous)
    if sample.n_features == 1:  # alone, a column's frequencies are all there is to it
        return law.with_smoothing(np.array([1e-12]))
    return law.with_smoothing(_select(law, sample))


def _distinct_rows(law: LevelMixture, sample: Sample) -> tuple[Array, Array]:
    """One of each distinct row, and its count, in an order free of labels and units."""
    _, rows, counts = group_rows(sample.X, sample.counts)
    pairs = zip(law.kernels, law.states[rows].T, strict=True)
    traits = np.transpose([kernel.frequencies[s] for kernel, s in pairs])
    if law.continuous is not None:
        centers = law.continuous.centers
        traits = np.c_[
            traits, (centers.points[rows] - centers.origin) / centers.bandwidth.scale
        ]
    order = np.argsort(traits @ np.random.default_rng(0).normal(size=traits.shape[1]))
    return rows[order], counts[order]


def _select(law: LevelMixture, sample: Sample) -> Array:
    """Maximise the likelihood in one column's smoothing after another."""
    rows, counts = _distinct_rows(law, sample)
    smoothing = np.full(len(law.kernels), 0.3)
    if len(rows) < 2:
        return smoothing
    stride = -(-len(rows) // _CENTERS)
    rows, counts = rows[::stride], counts[::stride]
    held = np.arange(0, len(rows), -(-len(rows) // _QUERIES))
    # A row's copies leave with it, unless coarse values explain them.
    coarse = law.continuous is None or sample.n_effective > 0.9 * sample.total
    others = np.tile(counts, (len(held), 1))
    others[np.arange(len(held)), held] = (counts[held] - 1) * (coarse and sample.whole)
    with np.errstate(divide="ignore"):
        terms = np.log(others)
    if law.continuous is not None:
        centers = replace(law.continuous.centers[rows], weights=None)
        terms += blocked.folded_terms(
            centers, centers.points[held], law.continuous.support
        )
    terms = np.exp((terms - terms.max(axis=1, keepdims=True).clip(-1e300)).clip(-300))

    def factor(j: int) -> Array:
        kernel, s = replace(law.kernels[j], smoothing=smoothing[j]), law.states[rows, j]
        levels, which = np.unique(s[held], return_inverse=True)
        return np.maximum(kernel.transitions(levels[:, None], s), 1e-30)[which]

    for j in range(len(smoothing)):
        terms *= factor(j)
    for j in [*range(len(smoothing))] * _N_SWEEPS:
        terms /= factor(j)
        terms /= terms.max(axis=1, keepdims=True).clip(1e-300)
        s = law.states[rows, j]
        levels, which = np.unique(s, return_inverse=True)
        by_level = terms @ sparse.csr_array(
            (np.ones(len(s)), (np.arange(len(s)), which))
        )
        fits = [
            (
                replace(law.kernels[j], smoothing=rate).transitions(
                    s[held, None], levels
                )
                * by_level
            ).sum(axis=1)
            for rate in _CANDIDATES
        ]
        likelihoods = np.log(np.maximum(fits, 1e-300)) @ counts[held]
        smoothing[j] = _CANDIDATES[np.argmax(likelihoods >= likelihoods.max() - 1e-6)]
        terms *= factor(j)
    return smoothing
