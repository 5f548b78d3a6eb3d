"""The exact engine for several features: skip the leaves too far away to matter.

Queries are grouped in blocks. Bounds over a whole block shortlist the leaves; where its
queries differ much, bounds at each of them shorten the list.
"""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

import numpy as np

from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._numerics.threads import thread_map
from .._typing import Array
from ..kernels import GAUSSIAN
from . import blocked
from .tree import MANY_FEATURES, Tree, split

_BATCH = 2**17  # terms at a time
# By the bytes of a float: exponents within this neither overflow a sum nor slow exp down.
_EXPONENT_LIMITS = {4: 70.0, 8: 690.0}
# Expanding a squared distance loses this much of the squared norm, in single precision and
# in double.
_ROUNDING = 1e-6, 2e-15


def _needed(log_shares: Array, rtol: float) -> Array:
    """Mask (..., leaves) without the leaves whose shares add up to less than ``rtol``."""
    shares = np.exp(log_shares.clip(-100, 0))
    ascending = np.sort(shares)
    ascending[ascending.cumsum(axis=-1) < rtol] = np.inf
    return shares >= ascending.min(axis=-1, keepdims=True)


def _refine(
    lower: Array, upper: Array, floor: Array, rtol: float
) -> tuple[Array, Array]:
    """From bounds (m, leaves): the leaves that some query needs, and each one's lower bound.

    ``upper`` becomes relative to that bound.
    """
    known = np.maximum(lower.max(axis=1), floor).clip(-1e300, np.inf)
    upper -= known[:, None]
    return _needed(upper.max(axis=0), rtol), known


def _matrix_products(
    factors: Array, Z: Array, leaves: Array, shift: Array, clip: bool, buffer: Array
) -> Array:
    """Gaussian log sums over some leaves, with the exponents shifted by a lower bound.

    With ``clip``, they may be too far from it for the precision of ``factors``.
    """
    size, limit = factors.shape[1], _EXPONENT_LIMITS[factors.dtype.itemsize]
    power, unit = (np.exp2, np.log(2)) if factors.itemsize == 4 else (np.exp, 1.0)
    queries = np.empty((Z.shape[1] + 3, len(Z)), factors.dtype)
    queries[:-3], queries[-2], queries[-1] = Z.T, 1, shift
    queries[-3] = np.einsum("md,md->m", Z, Z)
    batches = list(chunks(len(leaves), len(Z) * size, _BATCH))

    def block(batch: slice) -> Array:
        return factors.take(leaves[batch], axis=0).reshape(-1, len(queries))

    def log_sums(queries: Array) -> Array:
        total = np.full(queries.shape[1], 1e-300)
        ones = np.ones(batches[0].stop * size, factors.dtype)
        for batch in batches:
            length = (batch.stop - batch.start) * size
            terms = buffer[: length * len(total)].reshape(length, -1)
            np.matmul(block(batch), queries, out=terms)
            if clip:
                terms.clip(-float(limit / unit), float(limit / unit), out=terms)
            total += ones[:length] @ power(terms, out=terms)
        return np.log(total)

    out = log_sums(queries)
    if clip and len(
        redo := np.flatnonzero(out > limit - 1)
    ):  # the bound was far too low
        tops = [(block(batch) @ queries[:, redo]).max(axis=0) for batch in batches]
        queries[-1, redo] += unit * np.max(tops, axis=0)
        out[redo] = log_sums(queries[:, redo])
    return out + queries[-1]


def _gaussian_blocks(tree: Tree, Z: Array, floor: Array, rtol: float) -> Array:
    """Log sums at blocks (B, m, d) of queries, with the squared distances expanded."""
    middle, boxes = Z.mean(axis=1), Z.shape[2] < MANY_FEATURES and Z.shape[1] > 1
    offsets = Z - middle[:, None]
    radius = np.sqrt(np.einsum("bmd,bmd->bm", offsets, offsets).max(axis=1))
    lower, upper = tree.ball_bounds(middle, radius, slice(None))
    if boxes:
        upper = np.minimum(
            upper, tree.box_upper(Z.min(axis=1), Z.max(axis=1), slice(None))
        )
    known = np.maximum(log_sum_exp(lower.copy()), floor.min(axis=1))
    needed = _needed(upper - known[:, None], rtol / 2)
    # Leaves that weigh at the block's middle are summed without further ado.
    typical = tree.ball_bounds(middle, None, slice(None))[0]
    typical -= np.maximum(typical.max(axis=1), floor.min(axis=1))[:, None]
    near = needed & (typical > P_NEAR * np.log(rtol) - P_ADD)
    slack = upper.max(axis=1) - known
    depth = known - np.where(near, lower, np.inf).min(axis=1)
    norms = np.einsum("bmd,bmd->bm", Z, Z).max(axis=1)
    rounding = _ROUNDING[0] * (
        norms / tree.centers.scale_range[0] ** 2 + np.abs(known) + 1
    )

    out = np.full(floor.shape, -np.inf)
    buffer = np.empty(max(_BATCH, Z.shape[1] * tree.rows.shape[1]))
    for k, block in enumerate(Z):
        factors = tree.single_factors if rounding[k] < rtol / 8 else tree.factors
        limit, scratch = _EXPONENT_LIMITS[factors.itemsize], buffer.view(factors.dtype)
        if len(leaves := near[k].nonzero()[0]):
            shift, above = known[k : k + 1], slack[k]
            if above > limit:
                best = leaves[np.argsort(typical[k, leaves])[-8:]]
                shift = np.maximum(
                    tree.ball_bounds(block, None, best)[0].max(axis=1), shift
                )
            # The lower bound is a leaf's mean term, so some lie further below.
            clip = max(1.5 * (depth[k] + shift.max() - known[k]), above) > limit
            out[k] = _matrix_products(factors, block, leaves, shift, clip, scratch)
        if len(leaves := (needed[k] & ~near[k]).nonzero()[0]):
            shift = np.maximum(np.maximum(out[k], floor[k]), known[k])
            if boxes and slack[k] < _SCATTERED:
                high = tree.box_upper(block, block, leaves)
            else:
                low, high = tree.ball_bounds(block, None, leaves)
                shift = np.maximum(shift, low.max(axis=1))
            high -= shift[:, None]
            high = high.max(axis=0)
            if len(leaves := leaves[_needed(high, rtol / 2)]):
                below = shift.max() - lower[k, leaves].min()
                clip = max(1.5 * below, high.max()) > limit
                more = _matrix_products(factors, block, leaves, shift, clip, scratch)
                np.logaddexp(out[k], more, out=out[k])
    return out


P_NEAR, P_ADD, _SCATTERED = 1.0, 12.0, 100


def _general_blocks(tree: Tree, Q: Array, Z: Array, floor: Array, rtol: float) -> Array:
    """Log sums at blocks (B, m, d) for any kernel and any query, from differences."""
    lower, upper = tree.box_bounds(Z.min(axis=1), Z.max(axis=1), slice(None))
    known = np.maximum(lower.max(axis=1), floor.min(axis=1)).clip(-1e300, np.inf)
    out, size = np.full(floor.shape, -np.inf), tree.rows.shape[1]
    for k, needed in enumerate(_needed(upper - known[:, None], rtol / 2)):
        if len(leaves := needed.nonzero()[0]) > 1:
            leaves = leaves[
                _refine(*tree.box_bounds(Z[k], Z[k], leaves), floor[k], rtol / 2)[0]
            ]
        rows = (leaves[:, None] * size + np.arange(size)).ravel()
        out[k] = blocked.log_sum(tree.leaves[rows], Q[k])
    return out


def _group(tree: Tree, Q: Array, rtol: float) -> tuple[Array, Array, list[Array]]:
    """Whitened queries, whether each can use matrix products, and shares of their blocks.

    Blocks go in shares, so that threads spend little time in the interpreter.
    """
    centers, shares = tree.centers, []
    Z = centers.bandwidth.whiten(Q, centers.origin)
    # Expanding the square cancels digits in proportion to the squared norm.
    rounding = np.einsum("md,md->m", Z, Z) * (
        _ROUNDING[1] / centers.scale_range[0] ** 2
    )
    expand = (rounding < rtol / 8) & (centers.kernel == GAUSSIAN)
    for rows in filter(len, (expand.nonzero()[0], (~expand).nonzero()[0])):
        size = 128 if centers.n_features < MANY_FEATURES else 256
        # Beside few points, a block's fixed cost outweighs what smaller ones would prune.
        size = 512 if len(centers) < min(len(Q) / 8, 2**13) else size
        blocks = rows[split(Z if len(rows) == len(Z) else Z[rows], size)]
        per_share = 1 + min(len(blocks) // 100, 2**22 // len(centers))
        shares += [blocks[part] for part in chunks(len(blocks), values=per_share)]
    return Z, expand, shares


def log_sum(
    tree: Tree, Q: Array, floor: Array, rtol: float, n_jobs: int | None
) -> Array:
    """Log of the sum at each query, to ``rtol`` times the sum plus ``exp(floor)``."""
    tasks: list[Callable[[], Any]] = [partial(_group, tree, Q, rtol)]
    if len(Q) > 1024:  # meanwhile, another thread can build the tree
        tasks.append(
            lambda: tree.factors if tree.centers.kernel == GAUSSIAN else tree.boxes
        )
    Z, expand, shares = thread_map(call, tasks, n_jobs)[0]

    def evaluate(rows: Array) -> Array:
        if expand[rows[0, 0]]:
            return _gaussian_blocks(tree, Z[rows], floor[rows], 0.85 * rtol)
        return _general_blocks(tree, Q[rows], Z[rows], floor[rows], rtol)

    out = np.empty(len(Q))
    for rows, sums in zip(shares, thread_map(evaluate, shares, n_jobs), strict=True):
        out[rows] = sums
    return out
