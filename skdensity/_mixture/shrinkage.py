"""Covariance matrices of components, steadied by what all the components have in common."""

import numpy as np

from .._typing import Array

# Tuned on real tables. A component's variances are drawn towards the pooled ones by this
# many rows, and its correlations by this many for each entry of the matrix.
_VARIANCE_ROWS, _CORRELATION_ROWS = 0.3, 0.02
# Beyond this many columns, the passes that find their units repay the work.
_WIDE, _PASSES = 24, 2


def shrink(scatters: Array, sizes: Array, n_distinct: float) -> Array:
    """Covariances (k, d, d) from the scatter matrices of components of these sizes."""
    k, d, _ = scatters.shape
    pooled = scatters.sum(axis=0) / sizes.sum()
    n = max(min(sizes.sum(), n_distinct) - k, 1)
    # The floor lets collinear columns be as thin as the number of rows warrants.
    units = pooled.diagonal()
    pooled = pooled + np.diag(units * (0.01 * min(d / n, 1) ** 3 + 1e-10))
    common = clean(pooled, n, np.sqrt(units))
    # In units of what the other columns leave unexplained, the noise of a factor model has
    # a single eigenvalue, which is easier to estimate.
    for _ in range(_PASSES if d > _WIDE else 0):
        common = clean(pooled, n, np.linalg.inv(common).diagonal() ** -0.5)
    if k == 1 or not d:
        return np.broadcast_to(common, scatters.shape)
    ratios = scatters.diagonal(axis1=1, axis2=2) / common.diagonal()
    scales = np.sqrt((ratios + _VARIANCE_ROWS) / (sizes[:, None] + _VARIANCE_ROWS))
    rows = _CORRELATION_ROWS * d * d
    prior = rows * common * scales[:, :, None] * scales[:, None]
    return (scatters + prior) / (sizes + rows)[:, None, None]


def clean(covariance: Array, n: float, units: Array) -> Array:
    """Undo the spread that sampling n rows gives to the eigenvalues, in these units.

    This is the quadratic-inverse shrinkage of Ledoit and Wolf. It acts on eigenvalues of
    like size, so a thin direction that is real stays thin.
    """
    d = len(covariance)
    if d < 2:
        return covariance
    values, vectors = np.linalg.eigh(covariance / units / units[:, None])
    c, rank = d / n, min(d, int(n))
    inverses = 1 / values[-rank:].clip(1e-12)
    width = min(c * c, 1 / (c * c)) ** 0.35 / d**0.35
    gaps, own = inverses[:, None] - inverses, inverses[:, None]
    kernel = own / (gaps**2 + (width * own) ** 2)
    real, imaginary = (kernel * gaps).mean(axis=0), (kernel * width * own).mean(axis=0)
    squares = real**2 + imaginary**2
    if rank == d:
        values = 1 / (
            inverses * ((1 - c) ** 2 + 2 * c * (1 - c) * real + c * c * squares)
        )
    else:
        unseen = 1 / max((c - 1) * inverses.mean(), 1)
        values = np.r_[np.full(d - rank, unseen), 1 / (inverses * squares)]
    cleaned = (vectors * values) @ vectors.T
    stds = np.sqrt(covariance.diagonal() / cleaned.diagonal())
    return cleaned * stds * stds[:, None]
