"""The two steps of EM for a weighted mixture of Student laws, or of normal ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Array
from .moments import Moments
from .students import invert, log_student_constant

# Single precision serves while no squared mean over a conditional variance is above this.
_SINGLE_CONDITION = 1e4
# What rounding may take from the variances, relative to the second moments and for each
# root of a column, in single precision and in double. It is added back.
_ROUNDING = {True: 1.5e-6, False: 1e-10}


class Components(NamedTuple):
    """Sizes (k,) in rows, means (k, d), scale matrices, their inverses and log determinants."""

    sizes: Array
    means: Array
    covariances: Array
    precisions: Array
    log_dets: Array


class Shares(NamedTuple):
    """What the E-step finds, for k components and n rows.

    ``responsibilities`` (k, n) include the rows' counts. ``pulls`` are those times the
    expected precision of each row, by which a Student law discounts the far ones.
    """

    responsibilities: Array
    pulls: Array
    log_density: Array = np.empty(0)
    single: bool = False


def maximise(
    moments: Moments, shares: Shares, regularise: Callable[[Array, Array], Array]
) -> Components:
    """The M-step. ``regularise`` turns scatter matrices and sizes into covariances."""
    totals, means, scatters = moments.sums(shares.pulls, shares.single)
    sizes = shares.responsibilities.sum(axis=1).astype(float) + 1e-9
    d, squares = means.shape[1], scatters.diagonal(axis1=1, axis2=2)
    floors = (
        _ROUNDING[shares.single]
        * d**0.5
        * (np.abs(squares) + totals[:, None] * (0.1 + means**2))
    )
    # The errors of equal terms add up, so a component that has just collapsed needs more digits.
    if shares.single and (squares < 10 * floors).any():
        return maximise(moments, shares._replace(single=False), regularise)
    covariances = regularise(scatters + floors[:, None] * np.eye(d), sizes)
    return Components(
        sizes, means, covariances, *invert(np.linalg.cholesky(covariances))
    )


def expect(
    moments: Moments,
    counts: Array,
    components: Components,
    log_priors: Array,
    degrees: float,
    n_mixtures: int = 1,
) -> Shares:
    """The E-step, with ``log_priors`` that broadcast to (k, n).

    The components may be those of several mixtures of one size, one after the other. Then
    the log density has a line for each. Student laws run in single precision, for speed.
    """
    means, precisions = components.means, components.precisions
    d, log_dets = means.shape[1], components.log_dets[:, None]
    if degrees == np.inf:
        single, constant = False, -d / 2 * np.log(2 * np.pi)
        terms = moments.distances(means, precisions)
        terms *= -0.5
    else:
        condition = precisions.diagonal(axis1=1, axis2=2) * (1 + means**2)
        single = bool(condition.max(initial=0) < _SINGLE_CONDITION)
        spans = moments.distances(means, precisions, single).astype(
            np.float32, copy=False
        )
        spans += degrees
        terms = np.log(spans)
        terms *= -(degrees + d) / 2
        constant = log_student_constant(d, degrees) + (degrees + d) / 2 * np.log(
            degrees
        )
    if log_priors.shape[1] > 1:
        terms += log_priors
        log_priors = np.zeros(1)
    terms += (log_priors + constant - log_dets / 2).astype(terms.dtype)
    stacked = terms.reshape(n_mixtures, -1, len(counts))
    top = stacked.max(axis=1, keepdims=True)
    stacked -= top
    np.exp(np.maximum(stacked, -40, out=stacked), out=stacked)  # denormals are slow
    total = stacked.sum(axis=1, keepdims=True)
    stacked *= (counts / total).astype(terms.dtype)
    log_density = (top + np.log(total))[:, 0]
    if degrees == np.inf:
        return Shares(terms, terms, log_density)
    pulls = np.divide(terms, spans, out=spans)
    pulls *= degrees + d
    return Shares(terms, pulls, log_density, single)
