"""A permutation test on the means of functions of one column, two, or the whole row."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtri

from .._numerics.chunks import chunks
from .._typing import Array

# These trade power against work; none of them bears on the level.
#: Functions of one column: cosines of its ranks, or its commonest labels.
_N_COSINES, _MAX_LABELS = 12, 40
#: The leading functions of each column that enter products, and the most pairs.
_PAIR_COSINES, _PAIR_LABELS, _MAX_PAIRS = 3, 6, 1000
#: Random waves over the whole row.
_N_WAVES = 256
#: Long tables are permuted in groups of rows: about so many, and at most so many a side.
_GROUPS, _MAX_GROUPS = 1000, 8000


def permutation_test(
    A: Array,
    B: Array,
    labelled: Sequence[bool],
    n_permutations: int,
    rng: np.random.Generator,
) -> tuple[float, float, Array]:
    """The statistic, its p-value, and each column's share in it.

    Under the null hypothesis, equal groups of rows are as exchangeable as rows are.
    """
    size = max(1, min(len(A), len(B)) // _GROUPS)
    counts = [min(len(X) // size, _MAX_GROUPS) for X in (A, B)]
    X = np.vstack(
        [
            X[rng.permutation(len(X))[: k * size]]
            for X, k in zip((A, B), counts, strict=True)
        ]
    )
    sides = np.tile(np.repeat([True, False], counts), (n_permutations + 1, 1))
    rng.permuted(sides[1:], axis=1, out=sides[1:])

    members, norms = [], []
    for columns, sums in _blocks(X, labelled, size, rng):
        sums = sums - sums.mean(axis=0)
        members.append(columns)
        norms.append(
            np.concatenate(
                [
                    np.square(sides[rows] @ sums).sum(axis=1, dtype=float)
                    for rows in chunks(len(sides), len(sums), 2**22)
                ]
            )
        )
    d = X.shape[1]
    norms.append(np.sum(norms[:d], axis=0))  # for small changes in many columns
    members.append(())
    # Columns, pairs and whole rows weigh the same, however many there are of each.
    orders = np.array([*map(len, members)])
    evidence = _surprise(np.array(norms)) - np.log(np.bincount(orders)[orders, None])
    statistics = logsumexp(evidence, axis=0) - np.log(len(set(orders)))
    pvalue = np.mean(statistics >= statistics[0] - 1e-4)  # ties, in single precision
    return float(statistics[0]), float(pvalue), _shares(members, evidence[:, 0], d)


def _surprise(norms: Array) -> Array:
    """Minus the log p-values of each row, under the chi-squared law with its moments."""
    mean = norms.mean(axis=1, keepdims=True)
    ratio = norms / mean.clip(1e-12)
    variance = ratio.var(axis=1, keepdims=True).clip(1e-6)
    # Wilson and Hilferty's cube root, which never underflows.
    z = (np.cbrt(ratio) - 1 + variance / 9) * 3 / np.sqrt(variance)
    return -stats.norm.logsf(z)


def _shares(members: Sequence[tuple[int, ...]], evidence: Array, d: int) -> Array:
    """Split the evidence among the columns.

    A column that changes on its own changes its pairs too, so a pair counts only for
    what it adds to its two columns.
    """
    strength = np.logaddexp(0, evidence)
    shares = strength[:d].copy()
    for columns, value in zip(members, strength, strict=True):
        if len(columns) == 2:
            shares[[*columns]] += max(0, value - strength[[*columns]].sum()) / 2
    return shares / shares.sum()


def _blocks(
    X: Array, labelled: Sequence[bool], size: int, rng: np.random.Generator
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Yield some columns, and the sums (groups, functions) of their functions."""
    leading, places, d = [], [], X.shape[1]
    for j, (x, has_labels) in enumerate(zip(X.T, labelled, strict=True)):
        functions = _indicators(x) if has_labels else _cosines(x)
        functions = functions.reshape(len(X) // size, size, -1)
        yield (j,), functions.sum(axis=1)
        leading.append(
            functions[..., : _PAIR_LABELS if has_labels else _PAIR_COSINES].copy()
        )
        places.append(leading[-1] / 2 if has_labels else leading[-1][..., :1])
    pairs = np.array([*combinations(range(d), 2)])
    for i, j in pairs[rng.permutation(len(pairs))[:_MAX_PAIRS]]:
        products = leading[i].transpose(0, 2, 1) @ leading[j]
        yield (i, j), products.reshape(len(products), -1)
    if d > 1:
        yield (), _waves(np.concatenate(places, axis=2), d, rng)


def _standardized(functions: Array) -> Array:
    functions -= functions.mean(axis=0)
    functions /= functions.std(axis=0).clip(1e-3)
    return functions


def _indicators(x: Array) -> Array:
    """One function for each common label, the commonest first; missing is a label."""
    _, first, which, counts = np.unique(x, True, True, True)
    common = np.lexsort([first, -counts])[:_MAX_LABELS]
    return _standardized((which[:, None] == common).astype(np.float32))


def _cosines(x: Array) -> Array:
    """Functions of the ranks, weighted less as they get rougher.

    Normal scores and their squares lead, since they see shifts and tails best.
    """
    seen = ~np.isnan(x)
    functions = np.zeros((len(x), _N_COSINES + 3), np.float32)
    functions[:, -1] = ~seen
    if seen.any():
        values, which, counts = np.unique(x[seen], False, True, True)
        # Values that only float noise keeps apart are tied.
        apart = np.diff(values, prepend=-np.inf) > 4 * np.spacing(np.abs(values))
        which, counts = (
            (apart.cumsum() - 1)[which],
            np.add.reduceat(counts, apart.nonzero()[0]),
        )
        u = (counts.cumsum() - counts / 2) / counts.sum()
        z = ndtri(u).astype(np.float32)
        waves = np.cos(
            (np.pi * u[:, None] * np.arange(3, _N_COSINES + 3)).astype(np.float32)
        )
        own = np.c_[z, z * z, waves][which]
        functions[seen, :-1] = own - own.mean(axis=0, dtype=float)
    decay = np.r_[1 / np.sqrt(np.arange(1, _N_COSINES + 3)), 1]
    return _standardized(functions) * decay.astype(np.float32)


def _waves(Z: Array, d: int, rng: np.random.Generator) -> Array:
    """Group sums of random Fourier features, for Gaussian kernels of several widths."""
    scales = np.geomspace(0.7, 3, _N_WAVES) / np.sqrt(d)
    frequencies = (rng.normal(size=(Z.shape[2], _N_WAVES)) * scales).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, _N_WAVES).astype(np.float32)
    return np.vstack(
        [
            np.cos(Z[groups] @ frequencies + phases).sum(axis=1)
            for groups in chunks(len(Z), Z.shape[1] * _N_WAVES, 2**18)
        ]
    )
