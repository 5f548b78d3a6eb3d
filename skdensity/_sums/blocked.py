"""The reference engine: every pair, in blocks of bounded size."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from .._data.support import Support
from .._numerics.chunks import chunks
from .._numerics.logs import UNDERFLOW, log_sum_exp
from .._numerics.normals import bivariate_cdf
from .._typing import Array
from ..kernels import GAUSSIAN, CompactKernel
from .centers import Centers

BLOCK = 2**16
#: The most Gaussian kernels that are summed by one matrix product.
MAX_EXPANDED = 2**13
# Queries further than this many bandwidths from the origin would lose digits.
_NEAR = 1e4
# Up to this squared distance from the origin, expanding the squares loses under 1e-12.
_EXPANDED = 2000.0
# So few pairs do not repay that expansion.
_FEW_PAIRS = 2**13


def log_terms(centers: Centers, Q: Array) -> Array:
    """Log of each term at each query, of shape (m, n)."""
    parts, rows = [], np.arange(len(Q))
    origin, points = centers.origin, centers.whitened
    while True:
        Z = centers.bandwidth.whiten(Q[rows], origin)
        near = np.abs(Z).max(axis=1) <= _NEAR
        parts.append((rows[near], _whitened_terms(centers, Z[near], points)))
        if not len(rows := rows[~near]):
            break
        origin = Q[rows[0]]
        points = centers.bandwidth.whiten(centers.points, origin)
    if len(parts) == 1:
        return parts[0][1]
    terms = np.empty((len(Q), len(centers)))
    for rows, part in parts:
        terms[rows] = part
    return terms


def _whitened_terms(centers: Centers, Z: Array, points: Array) -> Array:
    kernel, scales, d = centers.kernel, centers.scales, centers.n_features

    def offsets(j: int) -> Array:
        u = np.subtract.outer(Z[:, j], points[:, j])
        return u if scales is None else u / scales

    if kernel == GAUSSIAN:
        terms = cdist(Z, points, "sqeuclidean") if d > 1 else np.square(Z - points.T)
        terms *= -0.5 if scales is None else -0.5 / scales**2
        terms += d * kernel.log_pdf(0.0)
    elif isinstance(kernel, CompactKernel):
        terms = np.zeros((len(Z), len(points)))
        for features in chunks(d, values=5):  # five factors cannot underflow
            product = kernel.pdf(offsets(features.start))
            for j in range(features.start + 1, features.stop):
                product *= kernel.pdf(offsets(j))
            nothing = np.full_like(product, -np.inf)
            terms += np.log(product, out=nothing, where=product > 0)
    else:
        distance = cdist(Z, points, "cityblock")
        terms = kernel.log_pdf(distance if scales is None else distance / scales)
        terms += (d - 1) * kernel.log_pdf(0.0)
    if centers.log_heights is not None:
        terms += centers.log_heights
    return terms


def folded_terms(centers: Centers, Q: Array, support: Support) -> Array:
    """`log_terms` with the mass that spills over the bounds folded back."""
    if not support.has_bounds:
        return log_terms(centers, Q)
    if centers.n_features == 1 or centers.bandwidth.correlation is not None:
        images = all_images(centers, Q, support)
        return log_sum_exp(np.array([log_terms(centers, P) for P in images]), axis=0)
    terms = np.zeros((len(Q), len(centers)))
    for j in range(centers.n_features):
        points, bandwidth = centers.points[:, [j]], centers.bandwidth[[j]]
        axis = Centers(points, centers.kernel, bandwidth, widening=centers.scales)
        terms += folded_terms(axis, Q[:, [j]], support[[j]])
    return terms if centers.weights is None else terms + np.log(centers.weights)


def mirrors(
    centers: Centers, support: Support, feature: int
) -> list[tuple[float, float, float]]:
    """The copies of one feature's interval that can matter to any query."""
    if np.isinf(support.width[feature]):
        return support.mirrors(feature, 0.0)
    first, last = (side[feature] for side in centers.hull)
    # No query is further than this from its nearest point.
    furthest = max(support.high[feature] - first, last - support.low[feature])
    return support.mirrors(feature, furthest + centers.extent(40.0)[feature])


def all_images(centers: Centers, Q: Array, support: Support) -> list[Array]:
    """Every set of points that folds onto the queries, the queries first."""
    per_feature = [mirrors(centers, support, j) for j in range(centers.n_features)]
    maps = (np.transpose(choice) for choice in itertools.product(*per_feature))
    return [target + sign * (Q - source) for sign, source, target in maps]


def log_sum(centers: Centers, Q: Array, support: Support | None = None) -> Array:
    """Log of the sum at each query, folded onto ``support`` if there is one."""
    if (
        support is None
        and centers.kernel == GAUSSIAN
        and len(Q) * len(centers) > _FEW_PAIRS
    ):
        out = _expanded_log_sum(centers, Q)
        if len(rest := np.flatnonzero(np.isnan(out))):
            out[rest] = _log_sum_of_terms(centers, Q[rest], None)
        return out
    return _log_sum_of_terms(centers, Q, support)


def _expanded_log_sum(centers: Centers, Q: Array) -> Array:
    """Gaussian sums by one matrix product; NaN where that would lose digits or underflow."""
    Z, X = centers.bandwidth.whiten(Q, centers.origin), centers.whitened
    norms, out = np.einsum("md,md->m", Z, Z), np.full(len(Q), np.nan)
    near = np.flatnonzero(norms < _EXPANDED * centers.scale_range[0] ** 2)
    if not len(near) or len(centers) > MAX_EXPANDED:
        return out
    d, heights = centers.n_features, centers.log_heights
    top, precision = 0.0 if heights is None else heights.max(), centers.row_scales**-2.0
    factors, queries = np.empty((d + 2, len(X))), np.ones((d + 2, len(near)))
    factors[:d], factors[d] = X.T * precision, -0.5 * precision
    factors[-1] = factors[d] * np.einsum("nd,nd->n", X, X) + (
        0 if heights is None else heights - top
    )
    queries[:d], queries[d] = Z.T.take(near, axis=1), norms[near]
    # Half a squared distance is at most the sum of the squared norms.
    clip = 2 * (factors[-1].min() + factors[d].min() * queries[d].max()) < UNDERFLOW
    sums, ones = np.empty(len(near)), np.ones(len(X))
    for rows in chunks(len(near), len(X), BLOCK // 2):
        terms = factors.T @ queries[:, rows]
        if clip:
            terms.clip(UNDERFLOW, 0, out=terms)
        sums[rows] = ones @ np.exp(terms, out=terms)
    sums[sums < np.exp(UNDERFLOW + 60)] = np.nan
    out[near] = np.log(sums) + (top + d * GAUSSIAN.log_pdf(0.0))
    return out


def _log_sum_of_terms(centers: Centers, Q: Array, support: Support | None) -> Array:
    out = np.full(len(Q), -np.inf)
    # Square-ish blocks spread the cost of preparing the centers over many queries.
    for columns in chunks(len(centers), min(len(Q), 32), BLOCK):
        part = centers if columns == slice(0, len(centers)) else centers[columns]
        for rows in chunks(len(Q), len(part), BLOCK):
            if support is None:
                terms = log_terms(part, Q[rows])
            else:
                terms = folded_terms(part, Q[rows], support)
            out[rows] = np.logaddexp(out[rows], log_sum_exp(terms))
    return out


def cumulative(centers: Centers, Q: Array) -> Array:
    """Weight at or below each query: for a diagonal bandwidth, or a Gaussian pair."""
    out = np.zeros(len(Q))
    correlation = centers.bandwidth.correlation
    for rows in chunks(len(Q), centers.points.size, BLOCK):
        with np.errstate(over="ignore"):
            offsets = Q[rows].T[..., None] - centers.points.T[:, None]
            offsets /= centers.bandwidth.scale[:, None, None] * centers.row_scales
        offsets.clip(-1e3, 1e3, out=offsets)
        if correlation is None:
            mass = centers.kernel.cdf(offsets).prod(axis=0)
        else:
            mass = _pair_cdf(offsets[0], offsets[1], correlation[0, 1])
        out[rows] = (mass * centers.row_weights).sum(axis=1)
    return out


def _pair_cdf(u: Array, v: Array, rho: float) -> Array:
    """The bivariate normal cdf, sparing Owen's slow T function for the far pairs."""
    out = ndtr(np.minimum(u, v))
    both = (np.abs(u) < 8) & (np.abs(v) < 8)
    out[both] = bivariate_cdf(u[both], v[both], rho)
    return out
