"""An average of finite mixtures of one feature, weighted by their penalised likelihoods."""

import numpy as np
from scipy.special import softmax

from .._data.column import Column
from .._distributions.mixture import Mixture
from .._distributions.normal import NormalMixture
from .._typing import Array
from .growth import grow_mixtures
from .reshape import Shaped, reshape

_MAX_COMPONENTS = 16
_MAX_RESHAPED = 4
_MAX_ROWS = 4096
_FENCE = 1e4  # robust standard deviations; beyond it, second moments lose the bulk
# Tuned on 32 known densities. A parameter costs a little under BIC's 0.5 log n, and the
# weights are flattened: averaging a few models does better than trusting the best.
_COST, _TEMPERATURE = 0.42, 1.3
# Tuned likewise: the nats that other shapes pay for being so many to choose from.
_CHOICE = 3.0
_NEGLIGIBLE = 0.01
_FLOOR = 1e-5  # the narrowest component, in robust standard deviations


def average_mixtures(column: Column, size: float) -> Mixture:
    """Fit mixtures of several sizes and shapes to a column of ``size`` independent rows."""
    center, unit = column.median, column.scale
    x, counts = _condense((column.values - center) / unit, column.weights)
    size = max(2.0, min(size, 4 * _MAX_ROWS))
    prior = float(np.float32(min(1, 4 * column.peak_scale / unit) * np.sqrt(2 / size)))
    # Single precision drops the last bits, which depend on the units, lest EM amplify them.
    counts = (counts * size / counts.sum()).astype(np.float32).astype(float)
    cost = _COST * np.log(max(counts.sum(), 200))

    normals: list[NormalMixture] = []
    scores: list[float] = []
    for k, (normal, fit) in enumerate(grow_mixtures(x, counts, _FLOOR, prior), 1):
        normals.append(normal)
        scores.append(fit - cost * 3 * k)
        if k == _MAX_COMPONENTS or k > np.argmax(scores) + 2:
            break
    models: list[NormalMixture | Shaped] = [*normals]
    for normal in normals[: min(int(np.argmax(scores)) + 2, _MAX_RESHAPED)]:
        for shaped, fit in reshape(normal, x, counts, _FLOOR, prior, cost):
            models.append(shaped)
            scores.append(fit - cost * shaped.free.sum() - _CHOICE)

    weights = softmax(np.array(scores) / _TEMPERATURE)
    kept = np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
    parts = [models[k].rescaled(np.array([center]), np.array([unit])) for k in kept]
    return Mixture(weights[kept] / weights[kept].sum(), parts)


def _condense(x: Array, counts: Array) -> tuple[Array, Array]:
    """Distinct values without far outliers, and no more of them than a fit needs."""
    inside = np.abs(x) < _FENCE
    x, which = np.unique(np.rint(x[inside] * 2**26) / 2**26, return_inverse=True)
    counts = np.bincount(which, counts[inside])
    if len(x) <= _MAX_ROWS:
        return x, counts
    # Runs of neighbours, shorter towards the tails, are replaced by their means.
    levels = (1 - np.cos(np.linspace(0, np.pi, _MAX_ROWS, endpoint=False))) / 2
    starts = np.unique((levels * len(x)).astype(np.intp))
    totals = np.add.reduceat(counts, starts)
    return np.add.reduceat(x * counts, starts) / totals, totals
