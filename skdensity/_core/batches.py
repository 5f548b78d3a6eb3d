"""A progress bar for work on many rows."""

from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from .._numerics.chunks import chunks
from .._typing import Array

_ROWS = 2**15


def in_batches(function: Callable[[Array], Array], X: Array, verbose: bool) -> Array:
    """Apply a function of each row; with ``verbose``, to many rows batch by batch."""
    if not verbose or len(X) <= _ROWS:
        return function(X)
    parts = []
    with tqdm(total=len(X), unit="row") as bar:
        for rows in chunks(len(X), 1, _ROWS):
            parts.append(function(X[rows]))
            bar.update(len(parts[-1]))
    return np.concatenate(parts)
