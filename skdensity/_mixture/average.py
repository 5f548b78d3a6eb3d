"""An average of finite mixtures, weighted by their penalised likelihoods."""

import numpy as np
from scipy.special import softmax

from .._data.sample import Sample
from .._distributions.mixture import Mixture
from .._distributions.normal import NormalMixture
from .._numerics.rows import row_keys
from .._typing import Array
from .em import grow_mixtures
from .reshape import Shaped, reshape

_MAX_COMPONENTS = 16
_MAX_RESHAPED = 4
_MAX_ROWS = 4096
_FENCE = 1e4  # robust standard deviations; beyond it, second moments lose the bulk
# A parameter costs 0.43 log n, a little under BIC's 0.5 log n, and the weights are
# flattened: averaging a few models does better than trusting the best.
_COST, _TEMPERATURE = 0.43, 1.5
_NEGLIGIBLE = 0.01


def average_mixtures(sample: Sample) -> Mixture:
    """Fit mixtures of several sizes and, with one feature, of several shapes."""
    center, unit = sample.center, sample.scale
    X, counts = _condense((sample.X - center) / unit, sample.weights)
    size = max(
        2.0, min(sample.n_effective, 4 * _MAX_ROWS if X.shape[1] == 1 else _MAX_ROWS)
    )
    peaks = np.array([ties.rest.peak_scale for ties in sample.ties])
    # A component narrower than 0.6 rounding steps would show the lattice.
    floor = _snap(np.maximum(0.6 * sample.steps / unit, 1e-5))
    prior = _snap(np.minimum(1, 4 * peaks / unit) * np.sqrt(2 / size))
    counts = _snap(counts * size / counts.sum())
    cost = _COST * np.log(max(counts.sum(), 200))

    d = X.shape[1]
    models: list[NormalMixture | Shaped] = []
    scores: list[float] = []
    for k, (normal, fit) in enumerate(grow_mixtures(X, counts, floor, prior), 1):
        models.append(normal)
        scores.append(fit - cost * k * (d + 1) * (d + 2) / 2)
        if k == _MAX_COMPONENTS or k > np.argmax(scores) + 2:
            break
    # Corners and cliffs would fit themselves to a coarse lattice.
    if d == 1 and sample.steps[0] < 0.15 * min(unit[0], peaks[0]):
        for model in models[: min(int(np.argmax(scores)) + 2, _MAX_RESHAPED)]:
            assert isinstance(model, NormalMixture)
            trials = reshape(model, X[:, 0], counts, floor[0], prior[0], cost)
            for shaped, fit in trials:
                models.append(shaped)
                scores.append(fit - cost * shaped.free.sum())

    weights = softmax(np.array(scores) / _TEMPERATURE)
    kept = np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
    parts = [models[k].rescaled(center, unit) for k in kept]
    return Mixture(weights[kept] / weights[kept].sum(), parts)


def _snap(values: Array) -> Array:
    """Drop the last bits, which depend on the units, lest the search amplify them."""
    return values.astype(np.float32).astype(float)


def _condense(X: Array, counts: Array) -> tuple[Array, Array]:
    """Distinct rows without far outliers, and no more of them than a fit needs."""
    inside = (np.abs(X) < _FENCE).all(axis=1)
    X, which = np.unique(
        np.rint(X[inside] * 2**26) / 2**26, axis=0, return_inverse=True
    )
    counts = np.bincount(which.ravel(), counts[inside])
    if len(X) <= _MAX_ROWS:
        return X, counts
    if X.shape[1] > 1:
        rows = np.sort(np.argsort(row_keys(X))[:_MAX_ROWS])
        return X[rows], counts[rows]
    # Runs of neighbours, shorter towards the tails, are replaced by their means.
    levels = (1 - np.cos(np.linspace(0, np.pi, _MAX_ROWS, endpoint=False))) / 2
    starts = np.unique((levels * len(X)).astype(np.intp))
    totals = np.add.reduceat(counts, starts)
    return np.add.reduceat(X * counts[:, None], starts) / totals[:, None], totals
