"""How sparse the data are around each row: the mean distance to its nearest neighbours."""

import numpy as np
from scipy.spatial.distance import cdist

from .._numerics.chunks import chunks
from .._typing import Array

#: With many features, neighbours are sought among so many rows.
N_REFERENCES = 2048
#: With many features, this share of the rows keeps the selected bandwidth, and the others
#: widen with the distance to their neighbours. Tuned on the likelihood of 60 real tables.
DENSE_SHARE = 0.4


def n_neighbors(n_rows: int, d: int) -> int:
    """How many neighbours count. Tuned on real columns, and for few rows on normal ones."""
    return max(min(16 if d == 1 else 8, n_rows // 8), 1)


def thinned(Z: Array, most: int) -> Array:
    """Positions of at most so many rows, spread evenly, whatever their order."""
    direction = np.random.default_rng(0).standard_normal(Z.shape[1])
    return np.argsort(Z @ direction)[:: -(-len(Z) // most)]


def smallest(distances: Array, k: int) -> Array:
    """The k least positive entries (m, k) of each row, with the greatest of them last."""
    distances = np.where(distances > 0, distances, np.inf)
    distances.partition(k - 1, axis=1)
    return distances[:, :k]


def mean_distances(Z: Array, references: Array, k: int) -> Array:
    """From each row to its k nearest among the references, itself apart."""
    out = np.empty(len(Z))
    for rows in chunks(len(Z), len(references), 2**17):
        squares = cdist(Z[rows], references, "sqeuclidean")
        out[rows] = np.sqrt(smallest(squares, k)).mean(axis=1)
    return out
