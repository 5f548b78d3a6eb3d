"""Choosing the input map from the data.

The map is affine on the core of the data. It shrinks tails and wide gaps, so that
outliers cost no resolution, and magnifies peaks far narrower than the core. One
skewed bell is first made nearly normal by Johnson's transformation.

Hamiltonian dynamics amplify the last bit of their input. So the map depends only on
coarsely rounded, standardised quantiles, which a change of units leaves identical.

The constants are tuned on the densities of one feature in `skdensity.datasets`.
"""

from dataclasses import replace

import numpy as np

from .._data.column import Column
from .._data.sample import Sample
from .._data.support import Support
from .._typing import Array
from .input_map import Axis, InputMap
from .johnson_su import fit_johnson_su

# Length of the core in z. It is irrational so that rounded data never fall on a tie of
# the rounding below.
_CORE = np.pi
_PAD = _CORE / 4
#: An atom counts as an interval of this width in z.
ATOM_WIDTH = _CORE / 16
# A peak is magnified once it is this many times as high as the uniform law on [-1, 1]:
# the first for a line on a background, the second for a peak that holds many rows,
# which the hidden layer widens well enough.
_PEAK = (10.0, 36.0)
# Between those, it must pass the median window, and its neighbours, this many times.
_PROMINENCE = (3.0, 1.8)
# Length of [-1, 1] that a peak gains, per fraction of the rows and log of excess height.
_ZOOM = 2.0
# Width of the magnifier over that of the peak. A narrow one would follow the noise.
_SPREAD = 4.0
# A gap parts two clusters if it passes the sum of the smaller gaps this many times: at
# least the first number, and the second over the number of those gaps.
_GAP = (1.51, 20.1)
# Shortest distance over which a tail falls by e, as a fraction of the core.
_TAIL = 0.1


def fit_input_map(sample: Sample, support: Support) -> InputMap:
    """Fit the map of each feature."""
    axes = [_fit_axis(sample, support, j) for j in range(sample.n_features)]
    return InputMap(axes, support)


def snap(values: Array, bits: int) -> Array:
    """Round to multiples of ``2**-bits``."""
    return np.rint(values * 2.0**bits) / 2.0**bits


def coarsen(values: Array | float, bits: int) -> Array:
    """Round to so many significant bits."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(snap(mantissa, bits), exponent)


def order_statistics(column: Column, n_levels: int) -> Array:
    """The data values at evenly spaced levels, ends excluded."""
    # The small excess keeps a level from falling exactly between two rows.
    ranks = np.arange(1, n_levels) / n_levels * column.total * (1 + 1e-9)
    if column.counts is None:
        return column.values[ranks.astype(np.intp)]
    return column.values[np.cumsum(column.counts).searchsorted(ranks)]


def _fit_axis(sample: Sample, support: Support, j: int) -> Axis:
    ties, column = sample.ties[j], sample.columns[j]
    quantiles = order_statistics(ties.rest, 40)
    starts, stops = _clusters(np.unique(np.concatenate([quantiles, ties.atoms])))
    length = max((stops - starts).sum(), 2 * ties.step) or 2 * sample.scale[j]
    empty = np.empty(0)
    axis = Axis(quantiles[19], length / _CORE, empty, empty, empty, (0, 0))

    half_step = max(ties.step / axis.unit, ATOM_WIDTH * bool(len(ties.atoms))) / 2
    extremes = axis.standardise(column.values[[0, -1]]).clip(-1e100, 1e100)
    extremes += half_step * np.array([-1, 1])
    core = axis.standardise(np.array([starts, stops]))
    johnson = None
    # Transforming several features apart would curve the relations between them.
    if sample.n_features == 1 and not (support.bounded[j] or len(ties.atoms)):
        summary = snap(axis.standardise(quantiles), 10), coarsen(extremes, 5)
        johnson = fit_johnson_su(*summary, float(coarsen(sample.n_effective, 8)))
    if johnson:
        core, extremes = johnson(core), johnson(extremes)
    core = core[:, np.abs(core).max(axis=0) < 1e9] + [[-_PAD], [_PAD]]
    core = snap(core.clip(*extremes), 5)
    beyond = coarsen(snap(np.abs(extremes - [core.min(), core.max()]), 5), 5)
    bounds = axis.standardise(np.array([support.low[j], support.high[j]]))
    axis = _shrink(axis, core, beyond, bounds)
    if johnson:
        return johnson.before(axis)
    return _magnify(axis, *_peaks(axis, sample, j))


def _clusters(points: Array) -> tuple[Array, Array]:
    """Cut sorted points at the gaps that dwarf all the smaller gaps together."""
    gaps = np.diff(points)
    ordered, rank = np.sort(gaps), np.arange(1, len(gaps))
    dwarfs = ordered[1:] / np.maximum(_GAP[0], _GAP[1] / rank) > np.cumsum(ordered)[:-1]
    wide = ordered[1:][dwarfs & (rank >= max(2, len(gaps) / 2))]
    cuts = np.flatnonzero(gaps >= wide.min(initial=np.inf))
    return points[np.append(0, cuts + 1)], points[np.append(cuts, -1)]


def _shrink(axis: Axis, core: Array, beyond: Array, bounds: Array) -> Axis:
    """A slope that is 1 on the core, falls as 1/z² off it, and dies past the data.

    ``core`` holds the starts and stops of its intervals, and ``beyond`` how far the
    data reach past it on each side.
    """
    side = np.array([-1, 1])
    extremes = np.array([core.min(), core.max()]) + side * beyond
    tails = np.maximum(_TAIL * _CORE, beyond / 2)
    ends = extremes + side * 4 * tails
    # A bound is rounded outwards. One that is far from the data needs no knot.
    near = side * (bounds - ends) < 0
    reach = coarsen(np.abs(bounds), 12) * np.sign(bounds)
    ends = np.where(near, reach + side * np.abs(reach) * 2.0**-11, ends)

    n_rungs = int(np.log(100 * (ends[1] - ends[0] + 1)) / np.log(1.2)) + 2
    ladder = np.append(0, 0.05 * 1.2 ** np.arange(n_rungs))
    past = extremes + side * tails * np.linspace(0, 4, 17)[:, None]
    parts = [core[0, :, None] - ladder, core[1, :, None] + ladder, past, ends]
    knots = np.unique(np.concatenate(parts, axis=None).clip(*ends))

    off_core = np.maximum(core[0] - knots[:, None], knots[:, None] - core[1])
    excess = (side * (knots[:, None] - extremes) / tails).max(axis=1).clip(0)
    log_slope = -np.log1p((off_core.min(axis=1).clip(0) / _PAD) ** 2)
    log_slope -= np.hypot(1, excess) - 1
    left, right = np.where(near, 0.0, tails)
    return replace(
        axis, knots=knots, log_slope=log_slope, log_zoom=0 * knots, tails=(left, right)
    )


def _peaks(axis: Axis, sample: Sample, j: int) -> tuple[Array, Array, Array]:
    """Centre and width of the windows of rows that are peaks, and their gain in u."""
    column, ties = sample.columns[j], sample.ties[j]
    n_levels = int(min(sample.n_effective / 8 + 1e-6, 128))
    if n_levels < 6 or ties.n_values < 3:
        return np.empty(0), np.empty(0), np.empty(0)
    x = order_statistics(column, n_levels)
    z = axis.standardise(x)
    # A rounded value or an atom is as wide as its interval.
    blur = np.full(len(z), max(ties.interval(sample.n_effective) / axis.unit, 1e-6))
    for atom in axis.standardise(ties.atoms):
        blur[np.abs(z - atom) < ATOM_WIDTH / 2] += ATOM_WIDTH

    def window(half: int) -> tuple[Array, Array, Array]:
        """Ends and height of the windows of so many levels on each side."""
        middle = np.arange(2, len(z) - 2)
        low = (z - blur / 2).take(middle - half, mode="clip")
        high = (z + blur / 2).take(middle + half, mode="clip")
        levels = z.searchsorted(high, "right") - z.searchsorted(low) - 1
        span = axis.forward(high)[0] - axis.forward(low)[0]
        return low, high, 2 * levels / n_levels / np.maximum(span, 1e-12)

    low, high, height = window(2)
    # It must stand out of its neighbours too: the noisy top of a wider peak does not.
    neighbours = window(max(n_levels // 10, 3))[2]
    levels = _PROMINENCE[0] * np.median(height), _PROMINENCE[1] * neighbours
    threshold = np.maximum(*levels).clip(*_PEAK)
    gain = snap(np.log(np.maximum(height / threshold, 1)).clip(max=3), 3)
    peak = (gain > 0) & (np.abs(low) < 1e9) & (high - low < _CORE)

    width = coarsen((high - low)[peak], 3)
    grain = np.ldexp(0.125, np.frexp(width)[1])
    center = grain * np.rint((low + high)[peak] / 2 / grain)
    return center, width, 2 * _ZOOM * gain[peak] / n_levels


def _magnify(axis: Axis, center: Array, width: Array, gain: Array) -> Axis:
    """Add to the slope a smooth bump at each peak, whose integral is its gain."""
    if not len(center):
        return axis
    width = _SPREAD * width
    around = center + width * np.sinh(np.linspace(-4, 4, 17))[:, None]
    knots = np.union1d(axis.knots, around.clip(*axis.knots[[0, -1]]))
    log_slope = axis.forward(knots)[1]
    distance = np.hypot(1, (knots[:, None] - center) / width)
    zoom = (distance**-3 @ (gain / (2 * width))) / np.exp(axis.forward(center)[1].max())
    log_zoom = np.log1p(zoom)
    return replace(axis, knots=knots, log_slope=log_slope + log_zoom, log_zoom=log_zoom)
