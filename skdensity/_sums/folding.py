"""Kernel sums on a bounded support: the method of images, on any engine."""

from math import prod

import numpy as np

from .._data.support import Support
from .._typing import Array
from . import blocked
from .centers import Centers
from .choose import KernelSum

#: The number of images grows exponentially, so beyond this many bounded features each
#: is folded on its own, pair by pair. That takes a diagonal bandwidth.
MAX_FOLDED = 4


def has_few_images(centers: Centers, support: Support) -> bool:
    """Whether it is cheaper to sum over images than to fold feature by feature."""
    bounded = np.flatnonzero(support.bounded).tolist()
    if not 1 < len(bounded) <= MAX_FOLDED:
        return len(bounded) <= 1
    return prod(len(blocked.mirrors(centers, support, j)) for j in bounded) <= 1000


def folded_log_sum(
    total: KernelSum, Q: Array, support: Support, floor: Array | None = None
) -> Array:
    """Log of the sum over all the points that fold onto each query."""
    if not support.has_bounds:
        return total.log(Q, floor)
    if not (inside := support.contains(Q)).all():
        out = np.full(len(Q), -np.inf)
        floor = None if floor is None else floor[inside]
        out[inside] = folded_log_sum(total, Q[inside], support, floor)
        return out
    separable = total.centers.bandwidth.correlation is None
    if separable and not has_few_images(total.centers, support):
        return blocked.log_sum(total.centers, Q, support)
    rtol = 0.0 if total.is_exact(len(Q)) else total.engine.rtol / 3
    total = total.with_tolerance(rtol)
    out = total.log(Q, floor)
    known = out if floor is None else np.maximum(out, floor)
    negligible = known + np.log(max(rtol, 1e-16))
    images, owners = _images(total.centers, Q, support, negligible)
    if len(owners):
        shares = np.log(np.bincount(owners)[owners])
        extra = total.log(images, known[owners] - shares)
        np.logaddexp.at(out, owners, extra)
    return out


def _images(
    centers: Centers, Q: Array, support: Support, negligible: Array
) -> tuple[Array, Array]:
    """The mirror images at which the sum can exceed ``negligible``, and their queries."""
    copies = {
        j: blocked.mirrors(centers, support, j)[1:]
        for j in np.flatnonzero(support.bounded).tolist()
    }
    ceiling = centers.log_ceiling + np.log([len(c) + 1 for c in copies.values()]).sum()

    def radius(level: Array, j: int) -> Array:
        """How far beyond the points, along feature j, the sum can exceed a level."""
        reach = centers.kernel.reach(np.maximum(ceiling - level, 0))
        return reach / centers.kernel.reach(1.0) * centers.extent(1.0)[j]

    images, owners = Q[:0], np.empty(0, np.intp)
    for j, mirrors in copies.items():
        low, high, found = support.low[j], support.high[j], [(images, owners)]
        first, last = (side[j] for side in centers.hull)
        overhang = max(low - first, last - high, 0)
        margin = radius(negligible.min(initial=np.inf), j) + overhang
        rows = np.flatnonzero((Q[:, j] <= low + margin) | (Q[:, j] >= high - margin))
        sources, rows = np.vstack([Q[rows], images]), np.concatenate([rows, owners])
        limit = radius(negligible[rows], j)
        for sign, source, target in mirrors:
            moved = target + sign * (sources[:, j] - source)
            kept = np.flatnonzero(np.maximum(first - moved, moved - last) <= limit)
            found.append((sources[kept], rows[kept]))
            found[-1][0][:, j] = moved[kept]
        images, owners = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return images, owners
