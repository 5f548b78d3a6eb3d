"""Mahalanobis distances of rows with missing cells, and draws of those cells."""

from collections.abc import Iterator

import numpy as np

from .._data.layout import equal_rows
from .._numerics.chunks import chunks
from .._numerics.rows import number_rows
from .._typing import Array
from .moments import Moments

# Factorising a small matrix costs about as much as this many elementwise operations.
_FACTORISATION = 20_000


def observed_distances(
    Z: Array, means: Array, covariances: Array, precisions: Array, log_dets: Array
) -> tuple[Array, Array]:
    """Squared distances on the observed cells, and the log determinants of those blocks.

    Both broadcast to (k, m). Rows of a common pattern share one factorisation for each
    component. The others are solved all at once, on their missing cells or on their
    observed ones, whichever are fewer.
    """
    missing, d = np.isnan(Z), Z.shape[1]
    if not missing.any():
        return Moments(Z).distances(means, precisions), log_dets[:, None]
    n_missing = missing.sum(axis=1)
    pattern = number_rows(np.packbits(missing, axis=1).astype(float))[1]
    repeats = np.bincount(pattern)[pattern]
    work = repeats * (np.minimum(n_missing, d - n_missing) + 2) ** 3
    shared = (work > _FACTORISATION + 50 * (d - n_missing) ** 2) | (n_missing == 0)
    distances, volumes = np.empty((2, len(means), len(Z)))
    for rows in _groups(pattern, shared):
        seen = np.flatnonzero(~missing[rows[0]])
        inverses, own = precisions, log_dets
        if len(seen) < d:
            blocks = covariances[:, seen[:, None], seen]
            inverses, own = np.linalg.inv(blocks), np.linalg.slogdet(blocks)[1]
        distances[:, rows] = Moments(Z[rows][:, seen]).distances(
            means[:, seen], inverses
        )
        volumes[:, rows] = own[:, None]
    for rows in _groups(n_missing, ~shared):
        if 2 * n_missing[rows[0]] < d:
            q, log_pivots = _by_missing_cells(Z[rows], means, precisions)
            log_pivots += log_dets
        else:
            q, log_pivots = _by_observed_cells(Z[rows], means, covariances)
        distances[:, rows], volumes[:, rows] = q.T, log_pivots.T
    return np.maximum(distances, 0, out=distances), volumes


def _groups(keys: Array, among: Array) -> Iterator[Array]:
    rows = np.flatnonzero(among)
    return (rows[group] for group in equal_rows(keys[rows]))


def _positions(mask: Array) -> Array:
    """The columns that are marked, for rows that have equally many."""
    return mask.nonzero()[1].reshape(len(mask), -1)


def _by_observed_cells(
    Z: Array, means: Array, covariances: Array
) -> tuple[Array, Array]:
    cells = _positions(~np.isnan(Z))
    offsets = np.take_along_axis(Z, cells, 1).T[..., None] - means.T[cells.T]
    return _eliminate(covariances, cells, offsets)


def _by_missing_cells(Z: Array, means: Array, precisions: Array) -> tuple[Array, Array]:
    """The distance is the least over the missing cells; start from 0 in them."""
    missing = np.isnan(Z)
    cells, filled = _positions(missing), np.where(missing, 0, Z)
    gradients = np.empty((*cells.T.shape, len(means)))
    for j in np.unique(cells):
        slots, rows = (j == cells.T).nonzero()
        own = precisions[:, j]
        gradients[slots, rows] = filled[rows] @ own.T - np.vecdot(own, means)
    explained, log_pivots = _eliminate(precisions, cells, gradients)
    return Moments(filled).distances(means, precisions).T - explained, log_pivots


def _eliminate(matrices: Array, cells: Array, vectors: Array) -> tuple[Array, Array]:
    """For each row and matrix, ``v' inv(B) v`` and ``log det B``, of shape (m, k).

    B is the matrix's block on the row's ``cells`` (m, s), and ``vectors`` is (s, m, k).
    This is Cholesky's method, with every entry an array.
    """
    (m, size), k = cells.shape, len(matrices)
    entries = np.ascontiguousarray(matrices.transpose(1, 2, 0))
    forms, log_dets = np.zeros((2, m, k))
    for rows in chunks(m, k * size * size, 2**18):
        own, v = cells[rows].T, vectors[:, rows]
        # Row i of the upper triangle.
        upper = [entries[own[i], own[i:]] for i in range(size)]
        for i, line in enumerate(upper):
            ratios = line[1:] / line[0]
            forms[rows] += v[i] ** 2 / line[0]
            log_dets[rows] += np.log(line[0])
            v[i + 1 :] -= ratios * v[i]
            for j, ratio in enumerate(ratios, 1):
                upper[i + j] -= ratio * line[j:]
    return forms, log_dets


def draw_missing(
    Z: Array,
    means: Array,
    precisions: Array,
    components: Array,
    degrees: float,
    rng: np.random.Generator,
    which: Array | None = None,
) -> Array:
    """Complete each row by a draw from its own Student component, given its other cells.

    With ``which``, the result has a row for each of its entries, which name rows of Z.
    """
    missing, d = np.isnan(Z), Z.shape[1]
    which = np.arange(len(Z)) if which is None else which
    out, n_missing = Z[which], missing.sum(axis=1)[which]
    for group in _groups(n_missing, n_missing > 0):
        group = group[np.argsort(which[group], kind="stable")]
        size = n_missing[group[0]]
        for part in chunks(len(group), d * d, 2**20):
            draws = group[part]
            rows, own = np.unique(which[draws], return_inverse=True)
            k, cells = components[rows], _positions(missing[rows])
            offsets = np.where(missing[rows], 0, Z[rows] - means[k])
            pulls = np.vecdot(precisions[k], offsets[:, None])
            blocks = precisions[k[:, None, None], cells[:, :, None], cells[:, None]]
            roots = _inverse_roots(blocks)
            white = np.vecdot(roots, np.take_along_axis(pulls, cells, 1)[:, None])
            q = np.maximum(np.vecdot(pulls, offsets) - np.vecdot(white, white), 0)
            scales = (degrees + q[own]) / rng.chisquare(degrees + d - size, len(draws))
            noise = rng.standard_normal((len(draws), size)) * np.sqrt(scales)[:, None]
            moves = np.einsum("ni,nij->nj", noise - white[own], roots[own])
            out[draws[:, None], cells[own]] = means[k[:, None], cells][own] + moves
    return out


def _inverse_roots(blocks: Array) -> Array:
    if blocks.shape[1] == 1:
        return blocks**-0.5
    return np.linalg.inv(np.linalg.cholesky(blocks))
