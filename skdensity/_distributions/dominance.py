"""How many points of a large sample lie at or below each row, in every feature."""

import numpy as np

from .._numerics.chunks import chunks
from .._typing import Array

# Points in a block: its table of bits, 128 kB for each feature, then stays in the cache.
_BLOCK = 1024
# Fewer rows do not repay the tables, and are compared with every point.
_FEW_ROWS = 64


def count_dominated(points: Array, X: Array) -> Array:
    """The number of points (n, d) at or below each row of X (m, d).

    Within a block, the points below a row in one feature are a set of bits, which is
    looked up by the row's rank. Intersecting the sets handles 64 points at a time.
    """
    if len(X) < _FEW_ROWS:
        columns = points.T.copy()
        return np.array([(columns <= x[:, None]).all(axis=0).sum() for x in X], np.intp)
    # Blocks then cover a narrow range of the first feature, and many rows skip them.
    points = points[points[:, 0].argsort()]
    out = np.zeros(len(X), np.intp)
    for rows in chunks(len(X), 1, 2**14):
        orders = X[rows].T.argsort(axis=1)
        ordered, ranks = (
            np.take_along_axis(X[rows].T, orders, 1),
            orders.argsort(axis=1),
        )
        for block in chunks(len(points), 1, _BLOCK):
            alive, bits = _dominated_in(points[block], ordered, ranks)
            out[rows][alive] += np.einsum(
                "ij->i", np.bitwise_count(bits), dtype=np.intp
            )
    return out


def _dominated_in(points: Array, ordered: Array, ranks: Array) -> tuple[Array, Array]:
    """The rows that may be above some points, and for each the set of those points.

    ``ordered`` (d, m) has the rows' sorted values in each feature, and ``ranks`` their places.
    """
    n, m = len(points), ranks.shape[1]
    alive = np.flatnonzero(ranks[0] >= ordered[0].searchsorted(points[:, 0].min()))
    bits = np.full((len(alive), -(-n // 64)), ~np.uint64(0))
    for j, x in enumerate(points.T):
        if not len(alive):
            break
        order = x.argsort()
        table = np.zeros((n + 1, bits.shape[1]), np.uint64)
        table[np.arange(1, n + 1), order // 64] = 1 << (order % 64).astype(np.uint64)
        # The number of points at or below each of the sorted values.
        edges = ordered[j].searchsorted(x[order])
        below = np.arange(n + 1).repeat(np.diff(edges, prepend=0, append=m))
        bits &= table.cumsum(axis=0).take(below[ranks[j, alive]], axis=0)
        if j % 8 == 7:  # with many features, most rows are soon above no point
            kept = bits.any(axis=1)
            alive, bits = alive[kept], bits[kept]
    return alive, bits
