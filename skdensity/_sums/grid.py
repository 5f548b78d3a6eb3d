"""The fast Gaussian engine for two and three features: B-splines on a grid.

Points are spread onto the grid with B-splines, an FFT convolves them with the kernel
and divides the spline's transform out twice, and the same splines read the result.
"""

from functools import reduce

import numpy as np
from scipy import fft

from .._binning import gather, spline_transform, spread
from .._scaling import Bandwidth
from .._typing import Array
from . import blocked
from .centers import Centers, Reader, reader
from .grid_design import ENVELOPE, designs_for, spline_filter
from .grid_plan import MAX_CELLS, Patch, Planner, inside, trimmed_boxes

MAX_FEATURES = 3


def _shape(lengths: Array, order: int) -> tuple[int, ...]:
    return tuple(
        fft.next_fast_len(int(length) + order + 2, real=True) for length in lengths
    )


def _frequencies(shape: tuple[int, ...]) -> list[Array]:
    """Frequencies of a real FFT along each axis, shaped to broadcast."""
    axes = [*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1])]
    return list(np.ix_(*axes))


def _evaluate(band: Centers, patch: Patch, reach: float) -> tuple[Array, Array]:
    """Sums and error bounds at a patch's queries, from the points within reach."""
    d, design, (narrow, wide) = band.n_features, patch.design, band.scale_range
    low, high, order = patch.low - reach, patch.high + reach, design.order
    points, step = band.whitened.T, design.cell * narrow
    if not (near := inside(points, low, high)).all():
        band, points = band[near], points.compress(near, axis=1)
    if not len(band):
        return np.zeros(patch.queries.shape[1]), np.zeros(patch.queries.shape[1])
    shape = _shape((high - low) / step, order)
    frequencies = _frequencies(shape)
    points, queries = ((Z - low[:, None]) / step for Z in (points, patch.queries))

    def smooth(transform: Array, scale: float, spline_order: int) -> Array:
        filters = (
            spline_filter(f, step / scale, spline_order) / scale for f in frequencies
        )
        return transform * reduce(np.multiply, filters)

    for k, (scale, weights) in enumerate(band.scale_nodes(design.error)):
        transform = fft.rfftn(spread(points, weights, shape, order))
        if k == 0:
            spectrum, unsigned = smooth(transform, scale, order), transform
        else:
            spectrum += smooth(transform, scale, order)
            unsigned += transform
    grid = fft.irfftn(spectrum, shape, overwrite_x=True)
    del spectrum, transform
    value, noise = gather(grid, queries, order), d * design.ringing * grid.max()
    del grid
    envelope = fft.irfftn(
        smooth(unsigned, ENVELOPE * wide, order // 2), shape, overwrite_x=True
    )
    nearest = np.ravel_multi_index(
        tuple((queries + (order - 1) / 2).astype(np.intp)), shape
    )
    factor = (
        (d + (band.scales is not None)) * design.error * (ENVELOPE * wide / narrow) ** d
    )
    return value, factor * np.abs(envelope.take(nearest)) + noise


def estimate(band: Centers, Q: Array, rtol: float, force: bool) -> Reader | None:
    """Sums and bounds on their errors; None if the pruned engine would be cheaper."""
    if not (designs := designs_for(band, rtol)):
        return None
    narrow, wide = band.scale_range
    # Neither a kernel that wraps around the grid nor all those left off it may matter.
    drop = max(2.05 * np.log(20 / rtol), np.log(100 * len(band) / rtol))
    reach, furthest = wide * np.sqrt(2 * drop), 1e12 * rtol * narrow
    planner, Z = (
        Planner(band, designs, reach, furthest, force),
        band.bandwidth.whiten(Q, band.origin).T,
    )
    if not (patches := list(planner.cover(Z))):
        return None
    value, error = np.zeros(len(Q)), np.where(inside(Z, *planner.hull), np.inf, 0)
    for patch in patches:
        value[patch.rows], error[patch.rows] = _evaluate(band, patch, reach)
    error += np.exp(band.log_ceiling - drop)
    return reader(value, error)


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
    lows, highs = trimmed_boxes(points)
    fits = ((highs - lows + 2 * reach) / step).clip(0, MAX_CELLS).prod(
        axis=1
    ) < MAX_CELLS
    if not fits.any():
        return blocked.cumulative(band, Q)
    low, high = lows[fits][0], highs[fits][0]
    boxed = inside(points, low, high)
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
