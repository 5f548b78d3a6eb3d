"""The fast Gaussian engine for two and three features: B-splines on a grid.

Points are spread onto the grid with B-splines, an FFT convolves them with the kernel
and divides the spline's transform out twice, and the same splines read the result.
"""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import fft

from .._data.scaling import Bandwidth
from .._numerics.splines import SplineGrid, spline_transform
from .._typing import Array
from . import blocked
from .centers import Centers, Reader, reader
from .grid_design import ENVELOPE, designs_for, spline_filter
from .grid_plan import MAX_CELLS, Patch, Planner, inside, trimmed_boxes

MAX_FEATURES = 3


def _splines(low: Array, high: Array, step: float, order: int) -> SplineGrid:
    lengths = ((high - low) / step).astype(int) + order + 2
    shape = tuple(fft.next_fast_len(length, real=True) for length in lengths)
    return SplineGrid(low, step, shape, order)


def _evaluate(band: Centers, patch: Patch, reach: float) -> tuple[Array, Array]:
    """Sums and error bounds at a patch's queries."""
    d, design, (narrow, wide) = band.n_features, patch.design, band.scale_range
    low, high, order = patch.low - reach, patch.high + reach, design.order
    # Points out of reach are harmless on the grid's edge, but if many, not worth moving.
    points, step = band.whitened.T, design.cell * narrow
    if 0 < (near := inside(points, low, high)).mean() < 0.95:
        band, points = band[near], points.compress(near, axis=1)
    splines = _splines(low, high, step, order)

    def smooth(transform: Array, scale: float, spline_order: int) -> Array:
        cell = step / scale
        filters = (
            spline_filter(f, cell, spline_order) / scale for f in splines.frequencies()
        )
        return transform * reduce(np.multiply, filters)

    for k, (scale, weights) in enumerate(band.scale_nodes(design.error)):
        transform = fft.rfftn(splines.spread(points, weights))
        if k == 0:
            spectrum, unsigned = smooth(transform, scale, order), transform
        else:
            spectrum += smooth(transform, scale, order)
            unsigned += transform
    grid = fft.irfftn(spectrum, splines.shape, overwrite_x=True)
    del spectrum, transform
    value, noise = splines.gather(grid, patch.queries), d * design.ringing * grid.max()
    del grid

    spectrum = smooth(unsigned, ENVELOPE * wide, order // 2)
    envelope = fft.irfftn(spectrum, splines.shape, overwrite_x=True)
    error = np.abs(splines.nearest(envelope, patch.queries))
    n_sources = d + (band.scales is not None)  # each axis, and the scales
    error *= n_sources * design.error * (ENVELOPE * wide / narrow) ** d
    error += noise
    return value, error


def estimate(band: Centers, Q: Array, rtol: float, force: bool) -> Reader | None:
    """Sums and bounds on their errors; None if the pruned engine would be cheaper."""
    if not (designs := designs_for(band, rtol)):
        return None
    narrow, wide = band.scale_range
    # Neither a kernel that wraps around the grid nor all those left off it may matter.
    drop = max(2.05 * np.log(20 / rtol), np.log(100 * len(band) / rtol))
    reach, furthest = wide * np.sqrt(2 * drop), 1e12 * rtol * narrow
    planner = Planner(band, designs, reach, furthest, force)
    Z = band.bandwidth.whiten(Q, band.origin).T
    if not (patches := planner.plan(Z)):
        return None
    if isinstance(patches[0].rows, slice):  # all of the queries
        value, error = _evaluate(band, patches[0], reach)
        rest = np.flatnonzero(~inside(Z, patches[0].low, patches[0].high))
        value[rest], error[rest] = (
            0,
            np.where(inside(Z[:, rest], *planner.hull), np.inf, 0),
        )
    else:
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
    order, (narrow, wide), correlation = 6, band.scale_range, band.bandwidth.correlation
    rho = 0.0 if correlation is None else correlation[0, 1]
    step, reach = 0.4 * narrow * np.sqrt(1 - abs(rho)), 6.5 * wide
    unit = Bandwidth(band.bandwidth.scale)
    points, queries = (unit.whiten(X, band.origin).T for X in (band.points, Q))
    lows, highs = trimmed_boxes(points)
    lengths = ((highs - lows + 2 * reach) / step).clip(0, MAX_CELLS)
    if not (fits := lengths.prod(axis=1) < MAX_CELLS).any():
        return blocked.cumulative(band, Q)
    low, high = lows[fits][0], highs[fits][0]
    boxed, splines = (
        inside(points, low, high),
        _splines(low - reach, high + reach, step, order),
    )

    f, g = splines.frequencies()
    exponent = -2 * (np.pi / step) ** 2 * (f**2 + 2 * rho * f * g + g**2)
    spectrum = np.zeros(exponent.shape, complex)
    for scale, weights in band[boxed].scale_nodes(1e-7):
        transform = fft.rfftn(splines.spread(points.compress(boxed, axis=1), weights))
        spectrum += transform * np.exp((scale**2 * exponent).clip(-200, 0))
    spectrum /= spline_transform(f, 2 * order) * spline_transform(g, 2 * order)
    summed = np.pad(fft.irfftn(spectrum, splines.shape).cumsum(0).cumsum(1), (1, 0))
    out = replace(splines, shape=summed.shape, order=order + 1).gather(summed, queries)
    return out if boxed.all() else out + blocked.cumulative(band[~boxed], Q)
