"""The exact engine for several features: skip the leaves too far away to matter.

Queries are grouped in blocks, and bounds over a whole block shortlist the leaves. The near
ones are summed first; against those sums, bounds at each query strike most others off.
"""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._numerics.threads import thread_map
from .._typing import Array
from ..kernels import GAUSSIAN
from . import blocked
from .tree import MANY_FEATURES, Tree, split

_BATCH, _STACK = 2**19, 8  # bytes of terms in a batch, and a thread's batches in a call
# By the bytes of a float: exponents within this neither overflow a sum nor slow exp down.
_EXPONENT_LIMITS = {4: 70.0, 8: 690.0}
# Expanding a squared distance loses this much of the squared norm, in single precision and
# in double.
_ROUNDING = 1e-6, 2e-15
# A leaf is near if its mean term, at a block's middle, is within rtol times exp(-_NEAR) of
# the best. A block is scattered if its log sums differ by more. Both are tuned for speed.
_NEAR, _SCATTERED = 20.0, 80.0
# A smaller block does not repay a second pass.
_FEW_QUERIES = 4


def _needed(log_shares: Array, rtol: float) -> Array:
    """Mask (..., leaves) without the leaves whose shares add up to less than ``rtol``."""
    shares = np.exp(log_shares.clip(-100, 0))
    ascending = np.sort(shares)
    ascending[ascending.cumsum(axis=-1) < rtol] = np.inf
    return shares >= ascending.min(axis=-1, keepdims=True)


def _matrix_products(
    factors: Array, rows: Array, leaves: Array, shift: Array, clip: bool, buffer: Array
) -> Array:
    """Gaussian log sums over some leaves, with the exponents shifted by a lower bound.

    ``rows`` (d + 3, m) are as `Tree.factors` wants them, but for the shift.
    With ``clip``, they may be too far from it for the precision of ``factors``.
    """
    size, limit = factors.shape[1], _EXPONENT_LIMITS[factors.dtype.itemsize]
    queries = rows.astype(factors.dtype)
    queries[-1] = shift
    # Batches are stacked as high as the buffer allows, which changes no rounding.
    leaf = rows.shape[1] * size
    length = min(max(_BATCH // (leaf * factors.itemsize), 1), len(leaves))
    whole = len(leaves) - len(leaves) % length
    batches, height = leaves[:whole].reshape(-1, length), len(buffer) // (length * leaf)
    stacks = [batches[k : k + height] for k in range(0, len(batches), height)]
    stacks += [leaves[None, whole:]] * (whole < len(leaves))

    def exponents(stack: Array, queries: Array) -> Array:
        block = factors.take(stack, axis=0).reshape(len(stack), -1, len(queries))
        terms = buffer[: stack.size * size * queries.shape[1]]
        return np.matmul(
            block, queries, out=terms.reshape(len(stack), block.shape[1], -1)
        )

    def log_sums(queries: Array) -> Array:
        sums, ones = [], np.ones(length * size, factors.dtype)
        for stack in stacks:
            terms = exponents(stack, queries)
            if clip:
                terms.clip(-limit, limit, out=terms)
            sums.append(ones[: terms.shape[1]] @ np.exp(terms, out=terms))
        return np.log(np.concatenate(sums).sum(axis=0, dtype=float) + 1e-300)

    out = log_sums(queries)
    # A sum near the limit means that the bound was far too low.
    if clip and len(redo := (out > limit - 1).nonzero()[0]):
        tops = [exponents(stack, queries[:, redo]).max(axis=(0, 1)) for stack in stacks]
        queries[-1, redo] += np.max(tops, axis=0)
        out[redo] = log_sums(queries[:, redo])
    return out + queries[-1]


def _block_bounds(tree: Tree, Z: Array) -> tuple[Array, Array, Array]:
    """Lower and upper bounds (B, leaves) over each block, and the lower one at its middle."""
    middle = np.einsum("bmd->bd", Z) / Z.shape[1]
    typical, upper = tree.ball_bounds(middle, None, slice(None))
    if Z.shape[1] == 1:
        return typical, upper, typical
    offsets = Z - middle[:, None]
    radius = np.sqrt(np.einsum("bmd,bmd->bm", offsets, offsets).max(axis=1))
    lower, upper = tree.ball_bounds(middle, radius, slice(None))
    if Z.shape[2] < MANY_FEATURES:
        corners = np.ascontiguousarray(Z.mT)
        boxed = tree.box_upper(
            corners.min(2).T, corners.max(2).T, np.arange(len(tree.rows))
        )
        upper = np.minimum(upper, boxed)
    return lower, upper, typical


def _far_bounds(
    tree: Tree, rows: Array, leaves: Array, known: Array, rtol: float
) -> tuple[Array, Array]:
    """A lower bound on each query's log sum, and the most that each leaf adds relative to it."""
    Z = rows[:-3]
    if known.max() - (least := known.min()) > _SCATTERED or least < -(_SCATTERED**2):
        lower, upper = tree.ball_bounds(Z.T, None, leaves)
        known = np.maximum(known, lower.max(axis=1))
    elif len(Z) < MANY_FEATURES:
        upper = tree.box_upper(Z, Z, leaves)
    else:
        drop = max(tree.log_height[0] - least - np.log(rtol), 1)
        upper = rows[:-1].T @ tree.tangents(leaves, np.sqrt(2 * drop))
    upper -= known[:, None]
    return known, upper.max(axis=0)


def _gaussian_blocks(
    tree: Tree, Z: Array, floor: Array, rtol: float, height: int
) -> Array:
    """Log sums at blocks (B, m, d) of queries, with the squared distances expanded."""
    lower, upper, typical = _block_bounds(tree, Z)
    least = floor.min(axis=1)
    known = np.maximum(log_sum_exp(lower.copy()), least)
    needed, slack = _needed(upper - known[:, None], rtol / 2), upper.max(axis=1) - known
    near = needed
    if Z.shape[1] >= _FEW_QUERIES:
        cut = np.maximum(typical.max(axis=1), least) + (np.log(rtol) - _NEAR)
        near = needed & (typical > cut[:, None])
    rows = np.ones((len(Z), Z.shape[2] + 3, Z.shape[1]))
    rows[:, :-3], rows[:, -3] = Z.mT, np.einsum("bmd,bmd->bm", Z, Z)
    norms = rows[:, -3].max(axis=1) / tree.centers.scale_range[0] ** 2
    single = _ROUNDING[0] * (norms + np.abs(known) + 1) < rtol / 8
    buffer = np.empty(max(height * _BATCH // 8, Z.shape[1] * tree.rows.shape[1]))

    def sums(k: int, leaves: Array, shift: Array, above: float) -> Array:
        factors = tree.single_factors if single[k] else tree.factors
        # The lower bound is a leaf's mean term, so some lie further below.
        below = 1.5 * (shift.max() - lower[k, leaves].min())
        clip = max(below, above) > _EXPONENT_LIMITS[factors.itemsize]
        scratch = buffer.view(factors.dtype)
        return _matrix_products(factors, rows[k], leaves, shift, clip, scratch)

    out = np.full(floor.shape, -np.inf)
    for k, block in enumerate(Z):
        shift = known[k : k + 1]
        if len(leaves := near[k].nonzero()[0]):
            if slack[k] > _EXPONENT_LIMITS[4 if single[k] else 8]:
                best = leaves[typical[k, leaves].argsort()[-8:]]
                shift = np.maximum(tree.ball_bounds(block, None, best)[0].max(1), shift)
            out[k] = sums(k, leaves, shift, slack[k])
        if len(leaves := (needed[k] > near[k]).nonzero()[0]):
            shift = np.maximum(np.maximum(out[k], floor[k]), shift)
            shift, shares = _far_bounds(tree, rows[k], leaves, shift, rtol)
            if len(leaves := leaves[_needed(shares, rtol / 2)]):
                out[k] = np.logaddexp(out[k], sums(k, leaves, shift, shares.max()))
    return out


def _general_blocks(tree: Tree, Q: Array, Z: Array, floor: Array, rtol: float) -> Array:
    """Log sums at blocks (B, m, d) for any kernel and any query, from differences."""
    lower, upper = tree.box_bounds(Z.min(axis=1), Z.max(axis=1), slice(None))
    known = np.maximum(lower.max(axis=1), floor.min(axis=1)).clip(-1e300, np.inf)
    out, size = np.full(floor.shape, -np.inf), tree.rows.shape[1]
    for k, needed in enumerate(_needed(upper - known[:, None], rtol / 2)):
        if len(leaves := needed.nonzero()[0]) > 1:
            low, high = tree.box_bounds(Z[k], Z[k], leaves)
            high -= np.maximum(low.max(axis=1), floor[k]).clip(-1e300, np.inf)[:, None]
            leaves = leaves[_needed(high.max(axis=0), rtol / 2)]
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
        # Beside few points, a block's fixed cost outweighs what smaller ones would prune.
        few = len(centers) < min(len(Q) / 8, 2**13)
        size = 512 if few or centers.n_features >= MANY_FEATURES else 128
        blocks = rows[split(Z if len(rows) == len(Z) else Z[rows], size)]
        per_share = 1 + min(len(blocks) // 24, 2**22 // len(centers))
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

    # Longer calls leave the cache, but spare threads from waiting for the interpreter.
    height = 1 if effective_n_jobs(n_jobs) == 1 else _STACK

    def evaluate(rows: Array) -> Array:
        if expand[rows[0, 0]]:
            return _gaussian_blocks(tree, Z[rows], floor[rows], 0.85 * rtol, height)
        return _general_blocks(tree, Q[rows], Z[rows], floor[rows], rtol)

    out = np.empty(len(Q))
    for rows, sums in zip(shares, thread_map(evaluate, shares, n_jobs), strict=True):
        out[rows] = sums
    return out
