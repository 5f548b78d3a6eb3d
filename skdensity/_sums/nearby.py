"""The few points that matter to a few scattered queries, found without a tree."""

import numpy as np
from scipy.ndimage import binary_dilation

from .._typing import Array

_CELLS_PER_RADIUS, _MAX_CELLS = 2, 2**18


def rows_near(points: Array, queries: Array, radius: float) -> Array:
    """Rows of points (n, d) that include all those within ``radius`` of a query (m, d)."""
    step, margin = radius / _CELLS_PER_RADIUS, _CELLS_PER_RADIUS + 1
    # Everything beyond the box of cells falls into its outermost layer.
    side = int(_MAX_CELLS ** (1 / points.shape[1]))
    low = np.maximum(queries.min(axis=0) / step - margin, -side // 2)
    shape = ((queries.max(axis=0) / step + margin - low).clip(0, side) + 1).astype(int)

    def cells(Z: Array) -> Array:
        flat = np.zeros(len(Z), np.intp)
        for z, start, size in zip(Z.T, low, shape, strict=True):
            flat *= size
            flat += (z * (1 / step) - start).clip(0, size - 1).astype(np.intp)
        return flat

    marked = np.zeros(shape, bool)
    marked.flat[cells(queries)] = True
    marked = binary_dilation(marked, np.ones((2 * _CELLS_PER_RADIUS + 1,) * len(shape)))
    return np.flatnonzero(marked.take(cells(points)))
