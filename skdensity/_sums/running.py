"""The fast engines for one feature and every kernel but the Gaussian: running sums.

Langrené and Warin, "Fast and stable multivariate kernel density estimation by fast sum
updating". Here each point adds its polynomial to a range of the sorted queries, so
points may differ in scale.
"""

from math import sqrt

import numpy as np
from numpy.polynomial import Polynomial
from scipy.linalg.lapack import dtbtrs
from scipy.special import comb

from .._numerics.chunks import chunks
from .._typing import Array
from ..kernels import CompactKernel
from .centers import Centers, Reader, reader

_EPS = np.finfo(float).eps
_FAR = 1e9  # in radii; beyond, local coordinates have too few digits


def estimate(
    band: Centers, q: Array, rtol: float, *, integrate: bool = False
) -> Reader:
    """Sums, or the weight at or below each query, and bounds on their errors."""
    order = np.argsort(q)
    value, error = np.empty(len(q)), np.empty(len(q))
    for block in chunks(len(q), values=max(2**15, len(q) // 16)):
        rows = order[block]
        if isinstance(band.kernel, CompactKernel):
            found = _polynomial(band, band.kernel, q[rows], integrate)
        else:
            found = _exponential(band, q[rows], rtol, integrate)
        value[rows], error[rows] = found
    return reader(value, error)


def _near(band: Centers, q: Array, drop: float) -> tuple[Centers, float]:
    """The points that reach sorted queries, and the weight to the left of those."""
    x, reach = band.points[:, 0], band.extent(drop)[0]
    with np.errstate(over="ignore"):
        start = x.searchsorted(q[0] - reach)
        stop = x.searchsorted(q[-1] + reach, "right")
    return band[start:stop], band[:start].total


def _shifted(polynomial: Polynomial, size: int) -> Array:
    """Matrix that takes the powers of c to the coefficients of ``polynomial(s + c)``."""
    k, p = np.ogrid[:size, :size]
    return comb(k + p, k) * np.pad(polynomial.coef, (0, 2 * size))[k + p]


def _polynomial(
    band: Centers, kernel: CompactKernel, q: Array, integrate: bool
) -> tuple[Array, Array]:
    """Running sums of coefficients, in coordinates that restart in every cell.

    A point's support overlaps the cells beside its own. Odd and even cells therefore
    keep separate sums, and in each of the two a query belongs to one cell only.
    """
    (narrow, wide), radius = band.scale_range, kernel.radius * band.bandwidth.scale[0]
    right = kernel.polynomial
    left = right(Polynomial([0, -1]))
    if integrate:
        left, right = (0.5 + kernel.radius * side.integ() for side in (left, right))
    size, m, width, origin = len(right), len(q), 2.02 * wide, q[len(q) // 2]
    jumps = [(-1, left), (0, right - left), (1, -right)]
    matrices = [(side, _shifted(jump, size)) for side, jump in jumps if jump.coef.any()]

    def locate(x: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((x - origin) / radius).clip(-2 * _FAR, 2 * _FAR)

    (near, before), queries = _near(band, q, np.inf), locate(q)
    sums, (started, ended) = np.zeros((size, 2 * m + 2)), np.zeros((2, m + 1))
    for rows in chunks(len(near), size, 2**16):
        part = near[rows]
        x, scales = locate(part.points[:, 0]), part.row_scales
        cell = np.floor(x / width)
        offset = ((cell + 0.5) * width - x) / scales
        powers = np.empty((size, len(x)))
        powers[0] = part.row_weights if integrate else part.row_weights / scales
        for p in range(1, size):
            np.multiply(powers[p - 1], offset, out=powers[p])
        parity = (cell.astype(np.intp) & 1) * (m + 1)
        for side, matrix in matrices:
            at = queries.searchsorted(
                x + (side + abs(side) * kernel.edge_shift) * scales,
                "left" if side > 0 else "right",
            )
            if side:
                np.add.at(ended if side > 0 else started, at, powers[0])
            at += parity
            for k, coefficient in enumerate(matrix @ powers):
                np.add.at(sums[k], at, coefficient * scales**-k)

    sums = sums.reshape(size, 2, m + 1).cumsum(axis=2)[..., :m]
    started, ended, parities = (
        started.cumsum()[:m],
        ended.cumsum()[:m],
        np.array([[0], [1]]),
    )
    cell = 2 * np.floor((queries / width - parities + 0.5) / 2) + parities
    s, value = queries - (cell + 0.5) * width, sums[-1]
    for coefficient in sums[-2::-1]:
        value *= s
        value += coefficient
    value = value.sum(axis=0) + (before + ended if integrate else 0)
    # The cosine is a polynomial only to 1e-13.
    cancellation = Polynomial(np.abs(right.coef))(3.1 * wide / narrow)
    rounding = 4 * _EPS * (cancellation + np.abs(queries) / narrow) + 1e-13
    return value, np.where(np.abs(queries) < _FAR, started * rounding + 1e-300, np.inf)


def _exponential(
    band: Centers, q: Array, rtol: float, integrate: bool
) -> tuple[Array, Array]:
    """The sums to the left and to the right of each point are two linear recurrences."""
    drop = 60.0
    near, before = _near(band, q, drop)
    cut = np.exp(band.log_ceiling - drop)
    if not len(near):
        return np.full(len(q), before * integrate), np.full(len(q), cut)
    x, h = near.points[:, 0], band.bandwidth.scale[0]
    at = x.searchsorted(q)
    with np.errstate(over="ignore"):
        gaps = np.diff(x, append=x[-1]) / h
        to_left = (q - np.append(-np.inf, x)[at]) / h
        to_right = (np.append(x, np.inf)[at] - q) / h

    def sides(scale: float, weights: Array | None) -> tuple[Array, Array]:
        def decay(distance: Array) -> Array:
            return np.exp(distance.clip(0, 200 * scale) * (-sqrt(2) / scale))

        weights = np.ones(len(x)) if weights is None else weights
        matrix = np.stack([np.ones(len(x)), -decay(gaps)], axis=1).T
        left, right = (dtbtrs(matrix, weights, "L", trans, "U")[0] for trans in "NT")
        left, right = np.append(0, left)[at], np.append(right, 0)[at]
        return left * decay(to_left), right * decay(to_right)

    value = np.zeros(len(q))
    for scale, weights in near.scale_nodes(rtol / 20):
        left, right = sides(scale, weights)
        value += (right - left) / 2 if integrate else (left + right) / (sqrt(2) * scale)
    if integrate:
        value += before + near.weight_before(at)
    error = cut + _EPS * len(x) * np.abs(value)
    if near.scales is not None:
        narrow, wide = near.scale_range
        error += rtol / 20 * np.add(*sides(2 * wide, near.weights)) / (4 * narrow)
    return value, error
