"""The kernel estimate at each of its own rows, without that row."""

import numpy as np

from .._data.support import Support
from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._typing import Array
from . import blocked
from .centers import Centers
from .choose import Engine, KernelSum
from .folding import folded_log_sum

# Where a row's own kernel is more than this share of the sum, subtracting it cancels.
ISOLATED = 0.8


def leave_one_out(total: KernelSum, support: Support, own: Array) -> Array:
    """Log density at each point, once ``own`` is taken from that point's weight."""
    centers, points = total.centers, total.centers.points
    weights = np.ones(len(centers)) if centers.weights is None else centers.weights
    total = total.with_tolerance(total.engine.rtol / 8)
    log_own = np.log(own) + log_self_terms(centers, support)

    # With many features nearly every row is isolated, and the full sum is of no use.
    probes = slice(None, None, 1 + len(centers) // 64)
    probe_shares = log_own[probes] - folded_log_sum(total, points[probes], support)
    if np.any(weights > own) or np.mean(probe_shares < np.log(ISOLATED)) > 0.3:
        out = folded_log_sum(total, points, support)
    else:
        out = log_own.copy()
    own_share = np.exp(np.minimum(log_own - out, 0))
    isolated = own_share > ISOLATED
    out[~isolated] += np.log1p(-own_share[~isolated])
    if isolated.any():
        out[isolated] = _log_sum_of_others(centers[isolated], support, total.engine)
    if isolated.any() and not isolated.all():
        rest = folded_log_sum(
            KernelSum(centers[~isolated], total.engine), points[isolated], support
        )
        out[isolated] = np.logaddexp(out[isolated], rest)

    remaining, heaviest = centers.total - own, np.argmax(own)
    remaining[heaviest] = np.delete(weights, heaviest).sum() + (weights - own)[heaviest]
    return out - np.log(remaining) - centers.bandwidth.log_volume


def log_self_terms(centers: Centers, support: Support) -> Array:
    """Log of each point's folded kernel at that point, for a weight of 1."""
    kernel, d = centers.kernel, centers.n_features
    scales = np.ones(len(centers)) if centers.scales is None else centers.scales
    out = d * (kernel.log_pdf(0.0) - np.log(scales))
    if not support.has_bounds:
        return out
    separable = centers.bandwidth.correlation is None
    for features in (
        np.flatnonzero(support.bounded)[:, None] if separable else [np.arange(d)]
    ):
        for rows in chunks(len(centers)):
            points, bandwidth = (
                centers.points[rows][:, features],
                centers.bandwidth[features],
            )
            part = Centers(points, kernel, bandwidth, None, scales[rows])
            ratio = np.zeros(len(points))
            for image in blocked.all_images(part, points, support[features]):
                u = (
                    bandwidth.whiten(image - points, np.zeros(len(features)))
                    / scales[rows, None]
                )
                ratio += (kernel.pdf(u.clip(-30, 30)) / kernel.pdf(0.0)).prod(axis=1)
            out[rows] += np.log(ratio)
    return out


def _log_sum_of_others(centers: Centers, support: Support, engine: Engine) -> Array:
    """Log sum at each point over all the other points: within its half, then across."""
    if len(centers) <= 256:
        terms = blocked.folded_terms(centers, centers.points, support)
        np.fill_diagonal(terms, -np.inf)
        return log_sum_exp(terms)
    out, half = np.empty(len(centers)), len(centers) // 2
    order = np.argsort(centers.whitened[:, np.argmax(np.ptp(centers.whitened, axis=0))])
    for ours, theirs in (order[:half], order[half:]), (order[half:], order[:half]):
        within = _log_sum_of_others(centers[ours], support, engine)
        across = KernelSum(centers[theirs], engine).with_tolerance(engine.rtol / 4)
        out[ours] = np.logaddexp(
            within, folded_log_sum(across, centers.points[ours], support, within)
        )
    return out
