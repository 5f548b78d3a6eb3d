"""Kernel sums on a bounded support: the method of images, on any engine."""

import itertools
from dataclasses import replace
from math import prod

import numpy as np

from .._data.scaling import Bandwidth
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
    if not support.bounded.any():
        return total.log(Q, floor)
    if not (inside := support.contains(Q)).all():
        out = np.full(len(Q), -np.inf)
        out[inside] = folded_log_sum(
            total, Q[inside], support, None if floor is None else floor[inside]
        )
        return out
    separable = total.centers.bandwidth.correlation is None
    if separable and not has_few_images(total.centers, support):
        return blocked.log_sum(total.centers, Q, support)
    rtol = 0.0 if total.is_exact(len(Q)) else total.engine.rtol / 3
    total = total.with_tolerance(rtol)
    out = total.log(Q, floor)
    known = out if floor is None else np.maximum(out, floor)
    images, owners = _images(
        total.centers, Q, support, known + np.log(max(rtol, 1e-16))
    )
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
        reach = centers.kernel.reach(
            np.maximum(ceiling - level, 0)
        ) / centers.kernel.reach(1.0)
        return reach * centers.extent(1.0)[j]

    images, owners = Q[:0], np.empty(0, np.intp)
    for j, mirrors in copies.items():
        x, low, high = centers.points[:, j], support.low[j], support.high[j]
        first, last, found = x.min(), x.max(), [(images, owners)]
        margin = radius(negligible.min(initial=np.inf), j) + max(
            low - first, last - high, 0
        )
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


def folded_cumulative(total: KernelSum, Q: Array, support: Support) -> Array:
    """Weight at or below each query, from the centers and their mirror images."""
    if not support.bounded.any():
        return total.cumulative(Q)
    centers = total.centers
    points, rows, signs = centers.points, np.arange(len(centers)), np.ones(len(centers))
    for j in np.flatnonzero(support.bounded).tolist():
        reach, found = centers.extent(40.0)[j], []
        for sign, source, target in blocked.mirrors(centers, support, j):
            moved = source + sign * (points[:, j] - target)
            kept = np.flatnonzero(
                (moved >= support.low[j] - reach) & (moved <= support.high[j] + reach)
            )
            found.append((points[kept], rows[kept], sign * signs[kept]))
            found[-1][0][:, j] = moved[kept]
        points, rows, signs = (
            np.concatenate(parts) for parts in zip(*found, strict=True)
        )
    unfolded = replace(centers[rows], points=points)
    groups = [unfolded]
    if (correlation := centers.bandwidth.correlation) is not None and (signs < 0).any():
        # A reflection turns the correlation of a pair of features around.
        mirrored = Bandwidth(centers.bandwidth.scale, 2 * np.eye(2) - correlation)
        groups = [unfolded[signs > 0], replace(unfolded[signs < 0], bandwidth=mirrored)]

    # The mass of the box between the lower corner and each query.
    out, top = np.zeros(len(Q)), Q.clip(support.low, support.high)
    sides = [(False, True) if np.isfinite(low) else (False,) for low in support.low]
    for group in filter(len, groups):
        part = KernelSum(group, total.engine)
        for lowered in itertools.product(*sides):
            corners = np.where(lowered, support.low, top[:1] if all(lowered) else top)
            out += (-1) ** sum(lowered) * part.cumulative(corners)
    out[(top <= support.low).any(axis=1)] = 0
    out[(top >= support.high).all(axis=1)] = centers.total
    return out
