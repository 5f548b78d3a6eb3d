"""Centers grouped in the leaves of a k-d tree, with bounds on each leaf's sum."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._numerics.logs import log_sum_exp
from .._typing import Array
from .centers import Centers

_EPS = np.finfo(float).eps
#: From so many features on, balls fit leaves better than boxes, and cuts are oblique.
MANY_FEATURES = 6
_COMPONENTS, _FAR = 8, 1e6


def split(Z: Array, size: int) -> Array:
    """Row numbers of the leaves of a k-d tree, shape (leaves, at most ``size``).

    All leaves have the same size, for which a few rows appear twice.
    """
    n = len(Z)
    depth = max(0, int(np.ceil(np.log2(n / size))))
    index = (np.arange(-(-n // 2**depth) * 2**depth) % n)[None]
    if Z.shape[1] >= MANY_FEATURES and depth:
        along = partial(_along_longest, _principal_components(Z))
    else:
        along = partial(_along_widest, np.ascontiguousarray(Z.T))
    for _ in range(depth):
        nodes, length = index.shape
        order = along(index).argpartition(length // 2, axis=1)
        order += length * np.arange(nodes)[:, None]
        index = index.take(order).reshape(2 * nodes, -1)
    return index


def _along_widest(features: Array, index: Array) -> Array:
    """Each node's rows, on the one of the features (d, n) that spreads them most."""
    probes = features.take(index[:, :: 1 + index.shape[1] // 24].T, axis=1)
    widest = (probes.max(axis=1) - probes.min(axis=1)).argmax(axis=0)
    return features.take(index + features.shape[1] * widest[:, None])


def _along_longest(Z: Array, index: Array) -> Array:
    """Each node's rows, on about their principal axis: one power step from the furthest."""
    P, ones = Z.take(index, axis=0), np.ones((1, index.shape[1]), Z.dtype)
    mean = (ones / index.shape[1]) @ P
    squares = np.einsum("nld,nld->nl", P, P) - 2 * (P @ mean.mT)[..., 0]
    axis = P[np.arange(len(P)), squares.argmax(axis=1), None] - mean
    axis = (axis @ P.mT - axis @ mean.mT) @ P
    return (axis @ P.mT)[:, 0]


def _principal_components(Z: Array) -> Array:
    """The rows in single precision, on the few axes along which a sample spreads most."""
    if Z.shape[1] > 2 * _COMPONENTS:
        probes = Z[:: 1 + len(Z) // 256].clip(-_FAR, _FAR)
        probes -= probes.mean(axis=0)
        Z = Z @ np.linalg.qr(probes.T @ (probes @ probes[:_COMPONENTS].T))[0]
    return Z.clip(-_FAR, _FAR).astype(np.float32, order="C")


@dataclass(frozen=True, eq=False)
class Tree:
    """Centers grouped in leaves. Per-row arrays are (leaves, size)."""

    centers: Centers

    @cached_property
    def rows(self) -> Array:
        """Row numbers in each leaf."""
        return split(self.centers.whitened, 64)

    @cached_property
    def points(self) -> Array:
        """Whitened points, of shape (d, leaves, size)."""
        return self.centers.whitened.T.take(self.rows, axis=1)

    @cached_property
    def leaves(self) -> Centers:
        """The centers in leaf order; a row that appears twice has half its weight."""
        rows, centers = self.rows.ravel(), self.centers
        leaves = centers[rows]
        return replace(leaves, weights=leaves.row_weights / np.bincount(rows)[rows])

    @cached_property
    def log_heights(self) -> Array:
        """Log of each term at its own point."""
        log_peak = self.centers.n_features * self.centers.kernel.log_pdf(0.0)
        return (self.leaves.log_heights + log_peak).reshape(self.rows.shape)

    @cached_property
    def log_height(self) -> Array:
        """Log of the sum of the peaks in each leaf."""
        return log_sum_exp(self.log_heights.copy())

    @cached_property
    def scale_range(self) -> tuple[Array, Array]:
        """Smallest and largest scale in each leaf."""
        if self.centers.scales is None:
            return np.ones(len(self.rows)), np.ones(len(self.rows))
        scales = self.centers.scales[self.rows]
        return scales.min(axis=1), scales.max(axis=1)

    @cached_property
    def boxes(self) -> tuple[Array, Array]:
        """Lower and upper corners, of shape (d, leaves), padded for rounding."""
        slack = 4 * _EPS * np.abs(self.points).max(axis=2).sum(axis=0)
        return self.points.min(axis=2) - slack, self.points.max(axis=2) + slack

    @cached_property
    def balls(self) -> tuple[Array, Array, Array, Array]:
        """Mean (d, leaves), its squared norm, radius, and mean squared radius."""
        shares = np.exp(self.log_heights - self.log_height[:, None])
        mean = np.einsum("dls,ls->dl", self.points, shares)
        offsets = self.points - mean[:, :, None]
        squares = np.einsum("dls,dls->ls", offsets, offsets)
        norms = (mean**2).sum(axis=0)
        slack = 64 * _EPS * norms
        radius = np.sqrt(squares.max(axis=1)) + np.sqrt(slack)
        return mean, norms, radius, np.einsum("ls,ls->l", squares, shares) + slack

    @cached_property
    def factors(self) -> Array:
        """Rows whose product with ``[z, |z|**2, 1, shift]`` is a shifted Gaussian log term."""
        d, scales = len(self.points), self.centers.scales
        precision = 1.0 if scales is None else scales[self.rows] ** -2
        squares = np.einsum("dls,dls->ls", self.points, self.points)
        out = np.empty((*self.rows.shape, d + 3))
        np.multiply(self.points, precision, out=np.moveaxis(out[..., :d], -1, 0))
        out[..., d] = -0.5 * precision
        out[..., d + 1] = self.log_heights - 0.5 * precision * squares
        out[..., d + 2] = -1
        return out

    @cached_property
    def single_factors(self) -> Array:
        """The `factors` in single precision."""
        return self.factors.clip(-1e30, 1e30).astype(np.float32)

    def ball_bounds(
        self, Z: Array, radius: Array | None, leaves: Array | slice
    ) -> tuple[Array, Array]:
        """Bounds (m, leaves) on each leaf's log sum of Gaussians within ``radius`` of Z.

        The lower one is Jensen's inequality, which stays tight in any dimension.
        """
        mean, norms, radii, mean_square = self.balls
        narrow, wide = self.scale_range
        # In place, since fresh arrays of this size cost more than the arithmetic.
        lower = (-2 * Z) @ mean[:, leaves]
        lower += norms[leaves]
        lower += np.einsum("md,md->m", Z, Z)[:, None]
        upper = np.sqrt(np.abs(lower, out=lower))
        if radius is not None:
            np.square(np.add(upper, radius[:, None], out=lower), out=lower)
            upper -= radius[:, None]
        upper -= radii[leaves]
        np.square(upper.clip(0, np.inf, out=upper), out=upper)
        upper *= -0.5 / wide[leaves] ** 2
        upper += self.log_height[leaves]
        lower *= (rate := -0.5 / narrow[leaves] ** 2)
        lower += self.log_height[leaves] + rate * mean_square[leaves]
        return lower, upper

    def tangents(self, leaves: Array, gap: float) -> Array:
        """Columns whose product with ``[z, |z|**2, 1]`` bounds each leaf's log sum above.

        The squared distance to a ball is convex in the one to its centre, so above its
        tangent. The two touch ``gap`` bandwidths from the ball.
        """
        mean, norms, radii, _ = (part[..., leaves] for part in self.balls)
        wide = self.scale_range[1][leaves]
        rate = -0.5 * gap / (wide * (radii + gap * wide))
        constant = self.log_height[leaves] + rate * norms + 0.5 * gap * radii / wide
        return np.concatenate([-2 * rate * mean, [rate, constant]])

    def box_upper(self, low: Array, high: Array, leaves: Array) -> Array:
        """The upper of the `box_bounds` for Gaussians, from corners of shape (d, m)."""
        start, stop = (corner.take(leaves, axis=1)[:, None] for corner in self.boxes)
        low, high = (np.ascontiguousarray(side)[..., None] for side in (low, high))
        gaps = start - high
        np.maximum(gaps, low - stop, out=gaps).clip(0, np.inf, out=gaps)
        out = np.einsum("dml,dml->ml", gaps, gaps)
        out *= -0.5 / self.scale_range[1][leaves] ** 2
        out += self.log_height[leaves]
        return out

    def box_bounds(
        self, low: Array, high: Array, leaves: Array | slice
    ) -> tuple[Array, Array]:
        """Bounds (m, leaves) on each leaf's log sum over m boxes, for any kernel."""
        kernel, (narrow, wide) = self.centers.kernel, self.scale_range
        slack = 4 * _EPS * np.maximum(-low, high).sum(axis=1, keepdims=True)
        low, high = low - slack, high + slack
        lower = upper = self.log_height[leaves] - len(self.points) * kernel.log_pdf(0.0)
        for j, (start, stop) in enumerate(zip(*self.boxes, strict=True)):
            a, b, start, stop = low[:, [j]], high[:, [j]], start[leaves], stop[leaves]
            gap, span = np.maximum(start - b, a - stop), np.maximum(stop - a, b - start)
            lower = lower + kernel.log_pdf(span / narrow[leaves])
            upper = upper + kernel.log_pdf(gap.clip(0, np.inf) / wide[leaves])
        return lower, upper
