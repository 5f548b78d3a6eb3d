"""The fast Gaussian engine for two and three features: B-splines on a grid.

Points are spread onto the grid with B-splines, an FFT convolves them with the kernel
and divides the spline's transform out twice, and the same splines read the result.
"""

from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from scipy import fft
from scipy.spatial.distance import cdist

from .._binning import gather, spline_transform, spline_weights, spread
from .._scaling import Bandwidth
from .._typing import Array
from . import blocked
from .centers import Centers

MAX_FEATURES = 3
_MAX_CELLS = 5 * 10**6
# The error is bounded by a multiple of the same sum under a kernel this much wider.
_ENVELOPE = 1.4
# Orders of the spline, and the cells in bandwidths that are tried with each.
_CELLS = {
    4: (0.5, 0.4, 0.3),
    6: (0.5, 0.4, 0.3, 0.2),
    8: (0.4, 0.35, 0.3, 0.25),
    10: (0.35, 0.3, 0.2),
}
# Nanoseconds for a cell, a tap of a spline, a query and a pair in the pruned engine.
_CELL, _TAP, _QUERY, _PAIR, _SETUP = 18, 1.2, 1500, 0.9, 4e5
_TRIMS = np.array([0, 0.0005, 0.002, 0.006, 0.02, 0.05, 0.1])


@dataclass(frozen=True)
class _Design:
    order: int
    cell: float
    error: float  # of one axis, relative to the envelope

    @property
    def ringing(self) -> float:
        """Error, relative to the largest sum, from the frequencies that the grid lacks."""
        return (
            2e-15
            + np.exp(-0.5 * (np.pi / self.cell) ** 2)
            * (np.pi / 2) ** (2 * self.order)
            / 10
        )


def _filter(frequency: Array, cell: float, order: int) -> Array:
    """Transform of a Gaussian, over that of the two splines, along one axis."""
    return (
        np.exp(-0.5 * (2 * np.pi * frequency / cell) ** 2)
        / spline_transform(frequency, 2 * order)
        / cell
    )


@cache
def _design(order: int, cell: float) -> _Design:
    """Measure the error of one kernel along one axis, at all offsets within a cell."""
    size = int(20 / cell) + order
    t = np.arange(0, size - order, 1 / 8)
    first, weights = spline_weights(t, order)
    splines = np.zeros((len(t), size))
    splines[np.arange(len(t)), first + np.arange(order)[:, None]] = weights
    sources = slice(len(t) // 2, len(t) // 2 + 8)
    response = fft.irfft(
        fft.rfft(splines[sources]) * _filter(fft.rfftfreq(size), cell, order), size
    )
    u = np.abs(t - t[sources, None]) * cell
    error = np.abs(np.sqrt(2 * np.pi) * response @ splines.T - np.exp(-0.5 * u**2))
    # The envelope is read at the nearest node, which is up to half a cell further.
    envelope = np.exp(-0.5 * ((u + cell / 2) / _ENVELOPE) ** 2)
    return _Design(order, cell, 1.1 * (error / envelope)[u < 6.5].max())


def _designs(band: Centers, rtol: float) -> list[_Design]:
    """For each order, the coarsest grid on which the bulk is well within ``rtol``."""
    d, (narrow, wide) = band.n_features, band.scale_range
    allowed = rtol / (2 * d * (_ENVELOPE * wide / narrow) ** d)
    found = (
        next(
            (
                design
                for cell in cells
                if (design := _design(order, cell)).error <= allowed
            ),
            None,
        )
        for order, cells in _CELLS.items()
    )
    return [design for design in found if design]


def _inside(Z: Array, low: Array, high: Array) -> Array:
    return ((low[:, None] <= Z) & (high[:, None] >= Z)).all(axis=0)


def _trimmed_boxes(Z: Array) -> tuple[Array, Array]:
    """Corners (trims, d) of ever smaller boxes around the bulk of points (d, n)."""
    probes = np.sort(Z[:, :: 1 + Z.shape[1] // 4096], axis=1)
    skip = (_TRIMS * probes.shape[1]).astype(int)
    low, high = probes[:, skip].T, probes[:, -1 - skip].T
    low[0], high[0] = Z.min(axis=1), Z.max(axis=1)
    return low, high


def _shape(lengths: Array, order: int) -> tuple[int, ...]:
    return tuple(
        fft.next_fast_len(int(length) + order + 2, real=True) for length in lengths
    )


def _frequencies(shape: tuple[int, ...]) -> list[Array]:
    """Frequencies of a real FFT along each axis, shaped to broadcast."""
    axes = [*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1])]
    return list(np.ix_(*axes))


def _evaluate(
    band: Centers, Z: Array, low: Array, high: Array, reach: float, design: _Design
) -> tuple[Array, Array]:
    """Sums and error bounds at queries (d, m) that lie in a box."""
    d, order, (narrow, wide) = band.n_features, design.order, band.scale_range
    step, corner = design.cell * narrow, (low - reach)[:, None]
    points, ceiling = band.whitened.T, band.log_ceiling
    if not (near := _inside(points, low - reach, high + reach)).all():
        band, points = band[near], points.compress(near, axis=1)
    shape = _shape((high - low + 2 * reach) / step, order)
    positions, frequencies = (points - corner) / step, _frequencies(shape)

    def smooth(spectrum: Array, scale: float, spline_order: int) -> Array:
        *first, last = (
            _filter(f, step / scale, spline_order) / scale for f in frequencies
        )
        spectrum = spectrum * last
        spectrum *= reduce(np.multiply, first)
        return spectrum

    cut = np.exp(ceiling - 0.5 * (reach / wide) ** 2)
    if not len(band):
        return np.zeros(Z.shape[1]), np.full(Z.shape[1], cut)
    unsigned: Array | float = 0.0
    for k, (scale, weights) in enumerate(band.scale_nodes(design.error)):
        transform = fft.rfftn(spread(positions, weights, shape, order))
        if k == 0:
            spectrum, unsigned = smooth(transform, scale, order), transform
        else:
            spectrum += smooth(transform, scale, order)
            unsigned += transform
    coefficients = fft.irfftn(spectrum, shape, overwrite_x=True)
    del spectrum, transform
    queries = (Z - corner) / step
    value = gather(coefficients, queries, order)
    noise = cut + d * design.ringing * coefficients.max()
    del coefficients
    envelope = fft.irfftn(
        smooth(unsigned, _ENVELOPE * wide, order // 2), shape, overwrite_x=True
    )
    nearest = (queries + (order - 1) / 2).astype(np.intp)
    factor = (
        (d + (band.scales is not None))
        * design.error
        * (_ENVELOPE * wide / narrow) ** d
    )
    return value, factor * np.abs(envelope[tuple(nearest)]) + noise


def estimate(
    band: Centers, Q: Array, rtol: float, force: bool
) -> tuple[Array, Array] | None:
    """Sums and bounds on their errors; None if the pruned engine would be cheaper."""
    if not (designs := _designs(band, rtol)):
        return None
    d, (narrow, wide) = band.n_features, band.scale_range
    # Neither a kernel that wraps around the grid nor all those left off it may matter.
    reach = wide * np.sqrt(
        max(4.1 * np.log(20 / rtol), 2 * np.log(100 * len(band) / rtol))
    )
    points, Z = band.whitened.T, band.bandwidth.whiten(Q, band.origin).T
    hull = points.min(axis=1) - reach, points.max(axis=1) + reach
    value, error = (
        np.zeros(len(Q)),
        np.full(len(Q), np.exp(band.log_ceiling - 0.5 * (reach / wide) ** 2)),
    )
    probes = points[:, :: 1 + len(band) // 512]
    passes = 1 if band.scales is None else 13
    precise = rtol / (1e3 * np.finfo(float).eps) * narrow

    def cover(rows: Array, queries: Array) -> bool:
        """Grid the bulk of these queries if that pays, or else each of their halves."""
        tested = queries[:, :: 1 + len(rows) // 128]
        neighbors = (
            cdist(tested.T, probes.T, "sqeuclidean") < (1.1 * reach) ** 2
        ).mean(axis=1) * len(band)
        saving = (_QUERY + _PAIR * neighbors) * len(rows) / len(neighbors)
        lows, highs = _trimmed_boxes(queries)
        best, plan = -np.inf if force else 0.0, None
        for trim, low, high in zip(_TRIMS, lows, highs, strict=True):
            if max(-low.min(), high.max()) > precise:
                continue
            # A query left out is a scattered one, which costs the pruned engine most.
            gain = (
                saving[_inside(tested, low, high)].sum()
                - 2 * d * trim * len(rows) * 5 * _QUERY
            )
            n_points = _inside(probes, low - reach, high + reach).mean() * len(band)
            for design in designs:
                cells = np.prod(
                    (high - low + 2 * reach) / (design.cell * narrow) + design.order
                )
                taps = design.order**d * (passes * n_points + len(rows))
                net = gain - _SETUP - _CELL * cells * (2 + passes) / 3 - _TAP * taps
                if cells <= _MAX_CELLS and net > best:
                    best, plan = net, (low, high, design)
        # Halves have smaller boxes, which helps if much of the cost is still there.
        least = _SETUP + _TAP * designs[0].order ** d * len(rows) * (1 + passes)
        if len(rows) > 256 and saving.sum() - max(best, 0) > max(
            10 * _SETUP, 0.25 * saving.sum() + 2 * least
        ):
            axis = np.argmax(highs[-1] - lows[-1])
            left = queries[axis] <= (lows[-1, axis] + highs[-1, axis]) / 2
            if (
                0 < left.sum() < len(rows)
                and (plan is None or best < 0.5 * saving.sum())
                and not (force and plan)
            ):
                return any(
                    [
                        cover(rows[side], queries.compress(side, axis=1))
                        for side in (left, ~left)
                    ]
                )
        if plan is None:
            return False
        low, high, design = plan
        if not (boxed := _inside(queries, low, high)).all():
            rows, queries = rows[boxed], queries.compress(boxed, axis=1)
        value[rows], error[rows] = _evaluate(band, queries, low, high, reach, design)
        return True

    within = _inside(Z, *hull)
    rows = np.flatnonzero(within)
    error[rows] = np.inf
    if len(rows) and not cover(rows, Z.compress(within, axis=1)):
        return None
    return value, error


def cumulative(band: Centers, Q: Array) -> Array:
    """Weight at or below each query, for two features, to about 1e-7 of the total.

    The integral of a spline is a spline of the next order, on summed coefficients. The
    grid follows the features, not the whitened axes. Outliers are summed one by one.
    """
    order, (narrow, wide) = 6, band.scale_range
    rho = (
        0.0 if band.bandwidth.correlation is None else band.bandwidth.correlation[0, 1]
    )
    step, reach = 0.4 * narrow * np.sqrt(1 - abs(rho)), 6.5 * wide
    unit = Bandwidth(band.bandwidth.scale)
    points = unit.whiten(band.points, band.origin).T
    boxes = zip(*_trimmed_boxes(points), strict=True)
    low, high = next(
        ((a, b) for a, b in boxes if np.prod((b - a + 2 * reach) / step) < _MAX_CELLS),
        (None, None),
    )
    if low is None or high is None:
        return blocked.cumulative(band, Q)
    boxed = _inside(points, low, high)
    corner, lengths = (low - reach)[:, None], (high - low + 2 * reach) / step
    shape = _shape(lengths + 1, order + 1)
    f, g = _frequencies(shape)
    exponent = -2 * (np.pi / step) ** 2 * (f**2 + 2 * rho * f * g + g**2)
    positions = (points.compress(boxed, axis=1) - corner) / step
    spectrum = sum(
        fft.rfftn(spread(positions, weights, shape, order))
        * np.exp((scale**2 * exponent).clip(-200, 0))
        for scale, weights in band[boxed].scale_nodes(1e-7)
    ) / (spline_transform(f, 2 * order) * spline_transform(g, 2 * order))
    summed = np.pad(
        fft.irfftn(spectrum, shape).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0))
    )
    queries = ((unit.whiten(Q, band.origin).T - corner) / step).clip(
        0, lengths[:, None]
    )
    out = gather(summed, queries, order + 1)
    return out if boxed.all() else out + blocked.cumulative(band[~boxed], Q)
