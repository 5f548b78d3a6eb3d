"""Training rows in a form that does not depend on their order, repeats or units."""

import numpy as np

from .._data.sample import Sample
from .._numerics.rows import group_rows
from .._typing import Array
from .input_map import InputMap
from .input_map_fit import ATOM_WIDTH, coarsen, snap

# Repeats of a rounded row are spread one by one, until the table has this many rows.
_MAX_COPIES = 2**16


def systematic_resample(weights: Array, n: int) -> Array:
    """Positions of n evenly spread picks, in proportion to the weights."""
    levels = (np.arange(n) + 1 / np.pi) / n
    return np.cumsum(weights).searchsorted(levels * weights.sum())


def thin_rows(rows: Array, counts: Array, limit: int) -> tuple[Array, Array]:
    """At most ``limit`` rows, and counts that sum to no more than it if any are left out."""
    if len(rows) <= limit:
        return rows, counts
    picks = np.bincount(systematic_resample(counts, limit), minlength=len(rows))
    return rows[picks > 0], picks[picks > 0] * min(1.0, counts.sum() / limit)


def weighted_normal(U: Array, weights: Array, floor: float) -> tuple[Array, Array]:
    """Weighted mean and covariance, with ``floor`` added to the variances."""
    mean = weights @ U / weights.sum()
    covariance = (weights * (U - mean).T) @ (U - mean) / weights.sum()
    return mean, covariance + floor * np.eye(U.shape[1])


def dequantized_rows(
    sample: Sample,
    input_map: InputMap,
    rng: np.random.Generator,
    limit: int | None = None,
) -> tuple[Array, Array]:
    """Distinct rows (n, d), and counts that sum to the effective number of rows.

    A rounded value becomes a random point of its interval, lest a peak be put on it.
    """
    pairs = zip(input_map.axes, sample.X.T, strict=True)
    keys = np.column_stack([snap(axis.standardise(x), 22) for axis, x in pairs])
    _, first, counts = group_rows(keys, sample.counts)
    # Rounding hides the order of the rows in the sums of relative weights.
    counts = coarsen(counts * (sample.n_effective / sample.total), 22)
    X, counts = thin_rows(sample.X[first], counts, limit or len(first))
    widths = _interval_widths(sample, input_map, X)
    if not widths.any():
        return X, counts
    scale = min(1.0, max(len(X), limit or _MAX_COPIES) / counts.sum())
    copies = np.rint(scale * counts + 1e-4).clip(1).astype(np.intp)
    X, widths = X.repeat(copies, axis=0), widths.repeat(copies, axis=0)
    low = np.maximum(X - widths / 2, input_map.support.low)
    high = np.minimum(X + widths / 2, input_map.support.high)
    return rng.uniform(low, high), (counts / copies).repeat(copies)


def _interval_widths(sample: Sample, input_map: InputMap, X: Array) -> Array:
    """The width of the interval that each cell of X stands for."""
    widths = np.empty(X.shape)
    for j, (axis, ties) in enumerate(zip(input_map.axes, sample.ties, strict=True)):
        interval = ties.interval(sample.n_effective)
        on_atom = ties.on_atoms(X[:, j]) | (ties.n_values == 1)
        widths[:, j] = np.maximum(interval, on_atom * (ATOM_WIDTH * axis.unit))
    return widths
