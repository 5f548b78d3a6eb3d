"""Wider kernels on sparse rows: each is at least as wide as its neighbours are far.

Abramson's rule cannot do this, since all isolated rows have the same pilot density.

References
----------
Breiman, Meisel and Purcell, "Variable kernel estimates of multivariate densities".
"""

import numpy as np
from scipy.spatial import KDTree

from .._bandwidth.multivariate import MAX_BINNED
from .._data import neighbors
from .._data.column import Column
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.ties import Ties
from .._sums.centers import Widened
from .._sums.nearby import rows_near
from .._typing import Array

#: Up to `MAX_BINNED` features, a row is sparse if its neighbours lie this many bandwidths
#: away on average. Tuned on the held-out likelihood of real columns and tables.
_SPARSE = 2.0
# Many rows of many features get fewer references, so that a fit takes seconds.
_MAX_PAIRS = 10**8
# The cells a side of the box in which crowded rows are found without a search.
_SIDE = {2: 1024, 3: 100}


def _damped(scales: Array, own: Array | float, k: int, most: float) -> Array:
    """Scales from 1 to ``most``. The ``own`` independent rows at a value are neighbours too."""
    damping = np.minimum(1 + (1 - own) / k, 1)
    return np.minimum(np.maximum(scales.clip(0, 1e300) * damping, 1), most)


def univariate_scales(ties: Ties, h: float, x: Array, most: float) -> Widened | None:
    """Which of a feature's increasing values x get wider kernels, if any do."""
    values, counts, n = ties.column.values, ties.column.counts, ties.n_values
    k = neighbors.n_neighbors(n, 1)
    # A row is no further from its neighbours than its block of k + 1 values is long.
    ends = values[::k]
    long = np.ones(len(ends), bool)  # and so are the first and the last
    long[1:-1] = ends[2:] - ends[1:-1] > _SPARSE * h
    blocks = long.nonzero()[0]
    rows = (k * blocks[:, None] + np.arange(k)).ravel()
    rows = rows[: rows.searchsorted(n)]
    # The k least of two increasing lists are the lesser of each pair, once one is reversed.
    before, own_values = rows - np.arange(1, k + 1)[:, None], values[rows]
    left = own_values - values.take(before, mode="clip")
    right = values.take(before + (k + 1), mode="clip") - own_values
    left[before < 0] = right[before >= n - k - 1] = np.inf
    with np.errstate(over="ignore"):
        scales = np.minimum(left, right).sum(axis=0) / (k * _SPARSE * h)
    # What lies past the extremes is unknown, however dense the data are there.
    least = ties.rest.std * n**-0.2 / h
    scales[0], scales[-1] = max(scales[0], least), max(scales[-1], least)
    own = 1.0 if counts is None else counts[rows] / ties.copies
    scales = _damped(scales, own, k, most)
    if n == 1 or not (wide := scales > 1).any():
        return None
    rows, scales = rows[wide], scales[wide]
    if len(x) > n:
        start = x.searchsorted(values[rows])
        sizes = (
            np.where(
                rows < n - 1, x.searchsorted(values.take(rows + 1, mode="clip")), len(x)
            )
            - start
        )
        rows = np.repeat(start + sizes - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        scales = scales.repeat(sizes)
    return Widened(rows, scales)


def row_scales(sample: Sample, bandwidth: Bandwidth, most: float) -> Array | None:
    """The scale of each row, in the sample's order; None if all are 1."""
    if sample.n_features == 1:
        ties, x = sample.ties[0], sample.X[:, 0]
        found = univariate_scales(ties, bandwidth.scale[0], ties.column.values, most)
        return None if found is None else found.full(ties.n_values)[ties.index(x)]
    rows, counts, which = sample.distinct
    Z = bandwidth.whiten(sample.X.take(rows, axis=0), sample.center)
    if len(Z) < 2:
        return None
    k = neighbors.n_neighbors(len(Z), sample.n_features)
    # A row that is far out in one feature must not spread past the range of another.
    ranges = np.array([c.values[-1] - c.values[0] for c in sample.columns])
    with np.errstate(over="ignore"):
        most = min(most, max((ranges / bandwidth.scale).min(), 1))
    if sample.n_features <= MAX_BINNED:
        scales = _distances_where_sparse(Z, k) / _SPARSE
    else:
        count = min(max(_MAX_PAIRS // len(Z), 128), neighbors.N_REFERENCES)
        references = neighbors.thinned(Z.clip(-1e6, 1e6), count)
        scales = neighbors.mean_distances(Z, Z[references], k)
        scales /= Column.sort(scales[references]).quantile(neighbors.DENSE_SHARE)
    scales = _damped(scales, counts * (sample.n_effective / sample.total), k, most)
    return scales[which] if scales.max() > 1 else None


def _distances_where_sparse(Z: Array, k: int) -> Array:
    """The mean distance from each row to its k neighbours; 0 where it is surely small."""
    (n, d), out = Z.shape, np.zeros(len(Z))
    rows = near = np.arange(n)
    if n > neighbors.N_REFERENCES:
        # Within a cell, no two rows are further apart than the limit.
        half = _SIDE[d] // 2
        cells = np.floor(Z.T * (np.sqrt(d) / _SPARSE)).clip(-half, half)
        flat = (2 * half + 1.0) ** np.arange(d) @ (cells + half)
        flat = flat.astype(np.intp)
        crowded = (np.bincount(flat)[flat] > k) & (np.abs(cells).max(axis=0) < half)
        if not len(rows := np.flatnonzero(~crowded)):
            return out
        near = rows_near(Z, Z[rows], 2 * _SPARSE)
        near = near if len(near) > k else np.arange(n)
    tree = KDTree(Z[near], balanced_tree=False)
    out[rows] = tree.query(Z[rows], k + 1)[0][:, 1:].mean(axis=1)
    return out
