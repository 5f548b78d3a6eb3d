"""The exact engine for one feature: sum the sorted points near each query."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev

from .._numerics.chunks import CACHE_VALUES
from .._numerics.logs import UNDERFLOW
from .._typing import Array
from .centers import Centers

_NODES = chebyshev.chebpts2(13)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
# Interpolation pays for at least this many queries, with windows at least this long.
_CROWD = 48


def pair_batches(
    start: Array, stop: Array
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """Batches of windows, none empty: their lengths, offsets and point numbers."""
    lengths = stop - start
    ends = np.cumsum(lengths)
    first = 0
    while first < len(ends):
        done = ends[first] - lengths[first]
        rows = slice(first, max(first + 1, ends.searchsorted(done + CACHE_VALUES)))
        offsets = ends[rows] - lengths[rows] - done
        points = np.repeat(start[rows] - offsets, lengths[rows])
        points += np.arange(len(points))
        yield rows, lengths[rows], offsets, points
        first = rows.stop


def _offsets(
    band: Centers, q: Array, points: Array, nudge: Array | None = None
) -> Array:
    with np.errstate(over="ignore"):
        u = q - band.points[:, 0].take(points)
        if nudge is not None:
            u += nudge
        u /= band.bandwidth.scale[0]
        if band.scales is not None:
            u /= band.scales.take(points)
    return u.clip(-1e145, 1e145, out=u)


def _log_terms(band: Centers, u: Array, points: Array) -> Array:
    terms = band.kernel.log_pdf(u)
    if band.weights is not None:
        terms += np.log(band.weights.take(points))
    if band.scales is not None:
        terms -= np.log(band.scales.take(points))
    return terms


def _windows(
    band: Centers, q: Array, radius: Array, neighbors: Array
) -> tuple[Array, Array]:
    """The range of points within a radius of each query, with both its neighbours."""
    x = band.points[:, 0]
    with np.errstate(over="ignore"):
        radius = radius * (band.scale_range[1] * band.bandwidth.scale[0] * (1 + 1e-12))
        start, stop = x.searchsorted(q - radius), x.searchsorted(q + radius, "right")
    return np.minimum(start, neighbors[0]), np.maximum(stop, neighbors[1] + 1)


def _neighbors(band: Centers, q: Array) -> Array:
    return (band.points[:, 0].searchsorted(q) - np.array([[1], [0]])).clip(
        0, len(band) - 1
    )


def _plan(
    band: Centers, q: Array, floor: Array | float, rtol: float
) -> tuple[Array, Array, Array]:
    """Windows that hold all but ``rtol`` of each sum, and the gap that holds each query."""
    neighbors = _neighbors(band, q)
    known = _log_terms(band, _offsets(band, q, neighbors), neighbors).max(axis=0)
    drop = band.log_ceiling - np.maximum(known, floor) - np.log(rtol / 2)
    return *_windows(
        band, q, band.kernel.reach(drop.clip(0, None)), neighbors
    ), neighbors.sum(axis=0)


def _sum_windows(
    band: Centers, q: Array, start: Array, stop: Array, nudge: Array | None = None
) -> Array:
    out = np.empty(len(q))
    for rows, lengths, offsets, points in pair_batches(start, stop):
        moved = None if nudge is None else nudge[rows].repeat(lengths)
        terms = _log_terms(
            band, _offsets(band, q[rows].repeat(lengths), points, moved), points
        )
        top = np.maximum.reduceat(terms, offsets)
        terms -= np.maximum(top, -1e308).repeat(lengths)
        np.exp(terms.clip(UNDERFLOW, 0, out=terms), out=terms)
        out[rows] = np.log(np.add.reduceat(terms, offsets)) + top
    return out


def _interpolate(
    band: Centers, q: Array, first: Array, last: Array, rtol: float, out: Array
) -> None:
    """Fill in runs of queries that share a gap between points, where that is cheaper.

    There the log sum is smooth, so a few exact values give all the others. Without
    this, a crowd of queries beside a dense edge would each sum the same long window.
    """
    while len(first):
        half = (q[last] / 2 - q[first] / 2)[:, None]
        # Nodes stay offsets from a query, since their sum could round.
        base, nudge = q[first].repeat(len(_NODES)), (half * (_NODES + 1)).ravel()
        start, stop, _ = _plan(band, base + nudge, -np.inf, rtol / 50)
        values = _sum_windows(band, base, start, stop, nudge).reshape(len(first), -1)
        series = (values - values[:, :1]) @ _TO_SERIES.T
        smooth = np.abs(series[:, -3:]).sum(axis=1) < rtol / 8 + 1e-14 * np.abs(
            values
        ).min(axis=1)
        for k in np.flatnonzero(smooth):
            run = slice(first[k], last[k] + 1)
            position = (q[run] - q[first[k]]) / (half[k, 0] or 1.0) - 1
            out[run] = values[k, 0] + chebyshev.chebval(position, series[k])
        divide = ~smooth & (last - first >= 2 * _CROWD)
        first, last = first[divide], last[divide]
        middle = (first + last) // 2
        first, last = (
            np.concatenate([first, middle + 1]),
            np.concatenate([middle, last]),
        )


def log_sum(band: Centers, q: Array, floor: Array, rtol: float) -> Array:
    """Log of the sum at sorted queries, to ``rtol`` times the sum plus ``exp(floor)``."""
    start, stop, gap = _plan(band, q, floor, rtol)
    out = np.full(len(q), np.nan)
    if np.isinf(band.kernel.radius) and rtol > 1e-12 and len(q) > _CROWD:
        first = np.flatnonzero(np.diff(gap, prepend=-1))
        last = np.append(first[1:], len(q)) - 1
        size = last - first + 1
        crowded = (size >= _CROWD) & (
            np.add.reduceat(stop - start, first) >= _CROWD * size
        )
        _interpolate(band, q, first[crowded], last[crowded], rtol, out)
    rest = np.flatnonzero(np.isnan(out))
    out[rest] = _sum_windows(band, q[rest], start[rest], stop[rest])
    return out


def cumulative(band: Centers, q: Array) -> Array:
    """Weight at or below each query."""
    start, stop = _windows(band, q, band.kernel.reach(45.0), _neighbors(band, q))
    out = band.weight_before(start)
    for rows, lengths, offsets, points in pair_batches(start, stop):
        mass = band.kernel.cdf(_offsets(band, q[rows].repeat(lengths), points))
        if band.weights is not None:
            mass *= band.weights.take(points)
        out[rows] += np.add.reduceat(mass, offsets)
    return out


def are_long(band: Centers, q: Array) -> bool:
    """Whether windows would hold more pairs than running sums have work."""
    x, probes, reach = band.points[:, 0], q[:: 1 + len(q) // 128], band.extent(20.0)[0]
    with np.errstate(over="ignore"):
        lengths = x.searchsorted(probes + reach) - x.searchsorted(probes - reach)
    return bool(len(q) * lengths.mean() > 10 * len(band) + 5e4)
