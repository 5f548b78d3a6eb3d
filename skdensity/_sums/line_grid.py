"""The fast Gaussian engine for one feature: a polynomial on each panel of a grid.

Each panel's points are reduced to moments, and one matrix product turns the moments of
the panels within reach into its polynomial. A few kernels of any widths are instead
summed at each panel's nodes.
"""

from math import exp

import numpy as np

from .._numerics.binning import cell_moments
from .._numerics.chunks import chunks
from .._typing import Array
from . import blocked, panels, scatter, window
from .centers import Centers, Reader, reader
from .line_plan import Layout, lay_out


def _tolerance(rtol: float) -> float:
    return min(rtol / 20, 1e-5)


def _reader(
    layout: Layout, powers: Array, errors: Array, q: Array, rtol: float
) -> Reader:
    """Evaluate the polynomial, and look up the error bound, of each query's panel."""
    n_panels, order = powers.shape
    cells = panels.cheapest_cells(len(q), n_panels, order, _tolerance(rtol))
    count, table = cells.count, np.ascontiguousarray(powers.T)
    if cells.order < len(table):
        table = (powers @ cells.restriction).reshape(cells.order, -1)
        errors = (errors + np.abs(powers) @ cells.residuals).repeat(count)
    origins, offsets = np.array(layout.origins), np.array(layout.offsets) * count
    last, several = offsets[1:] - offsets[:-1] - float(count), len(origins) > 1

    def read(rows: slice) -> tuple[Array, Array]:
        k = origins[1:].searchsorted(q[rows]) if several else 0
        with np.errstate(over="ignore"):
            s = q[rows] - origins[k]
            s *= count / layout.width
        middle = np.rint(s.clip(0, last[k], out=s))
        s -= middle
        cell = middle.astype(np.intp)
        if several:
            cell += offsets[k]
        value = table[-1, count // 2 :].take(cell, mode="wrap")  # the quickest mode
        for coefficient in table[-2::-1, count // 2 :]:
            value *= s
            value += coefficient.take(cell, mode="wrap")
        return value, errors[count // 2 :].take(cell, mode="wrap")

    return read


def _moments(
    x: Array, weights: Array | None, layout: Layout, cells: panels.Cells
) -> Array:
    """The moments (panels, order) of sorted points."""
    count, step = cells.count, layout.width / cells.count
    out = np.zeros((layout.offsets[-1] * count, cells.order))
    for origin, start, stop in layout.stretches:
        end = origin + (stop - start - 1) * layout.width
        rows = slice(*x.searchsorted([origin, end]))
        part = None if weights is None else weights[rows]
        for numbers, moments in cell_moments(x[rows], part, origin, step, cells.order):
            out[numbers + (start * count + count // 2)] += moments.T
    restriction = cells.restriction.transpose(2, 0, 1).reshape(count * cells.order, -1)
    return out.reshape(layout.offsets[-1], -1) @ restriction


def _convolved(band: Centers, layout: Layout, rtol: float) -> tuple[Array, Array]:
    """The polynomial (panels, order) of each panel, and a bound on its error."""
    x, (narrow, wide), tolerance = band.points[:, 0], band.scale_range, _tolerance(rtol)
    n_panels, reach = layout.offsets[-1], layout.pad - 1
    order = panels.order_for(tolerance)
    cells = panels.cheapest_cells(len(x), n_panels, order, tolerance)
    powers, mass = np.zeros((n_panels, order)), np.zeros(n_panels)
    shifts = np.arange(-reach, reach + 1)
    for scale, weights in band.scale_nodes(tolerance / 4):
        moments = _moments(x, weights, layout, cells)
        transfer = panels.transfer(order, scale / narrow, reach)
        for rows in chunks(n_panels, len(transfer)):
            numbers = np.arange(rows.start, rows.stop)[:, None] + shifts
            near = moments.take(numbers, axis=0, mode="clip")
            powers[rows] += near.reshape(len(near), -1) @ transfer
        mass += moments[:, 0]
    errors = np.convolve(np.abs(mass), panels.envelope(wide / narrow, reach), "same")
    errors *= (cells.error + (band.scales is not None) * 2 * tolerance + 1e-14) / narrow
    errors += exp(-(panels.REACH**2) / 2) * band.total / narrow
    return powers / narrow, errors


def _sampled(kernels: Centers, layout: Layout, rtol: float) -> tuple[Array, Array]:
    """The same for a few kernels no narrower than a panel, from their sums at its nodes."""
    order = panels.order_for(_tolerance(rtol))
    values, cut = np.empty((layout.offsets[-1], order)), 0.0
    for origin, start, stop in layout.stretches:
        at = (np.arange(stop - start)[:, None] + panels.nodes(order)) * layout.width
        sums, cut = scatter.sums(kernels, at.ravel(), rtol, origin)
        values[start:stop] = sums.reshape(at.shape)
    powers = panels.interpolate(values)
    # The last terms of the Chebyshev series exceed those left out.
    last = np.abs(powers[:, -2:]) @ [0.25 * 4.0 ** (2 - order), 2 * 4.0 ** (1 - order)]
    return powers, last + 1e-14 * values[:, order // 2] + 3 * cut


def estimate(
    band: Centers, q: Array, rtol: float, force: bool, wide: Centers | None = None
) -> Reader | None:
    """Sums and bounds on their errors; None if windows would be cheaper.

    The sums include the kernels of ``wide``, which are no narrower than the band's.
    """
    if (layout := lay_out(band, q, force)) is None:
        return None
    powers, errors = _convolved(band, layout, rtol)
    least = errors.min()
    layout.shut(errors)
    if wide is not None and powers.size < len(q):
        more, error = _sampled(wide, layout, rtol)
        return _reader(layout, powers + more, errors + error, q, rtol)
    # Beyond the last point, the sum is as good as 0 however far the query lies.
    x, pad, width = band.points[:, 0], layout.pad, layout.width
    origin, start, stop = layout.stretches[-1]
    if layout.origins[0] + (2 * pad - 1) * width <= x[0]:
        powers[:pad], errors[:pad] = 0, least
    if origin + (stop - start - 2 * pad) * width >= x[-1]:
        powers[-pad:], errors[-pad:] = 0, least
    read = _reader(layout, powers, errors, q, rtol)
    if wide is None:
        return read
    (value, error), (more, cut) = read(slice(None)), scatter.sums(wide, q, rtol)
    return reader(value + more, error + cut)


def cumulative(band: Centers, q: Array, wide: Centers | None = None) -> Reader | None:
    """Weight at or below each query, and an error that is finite where it is known."""
    rtol = 2e-7
    if (layout := lay_out(band, q, False)) is None:
        return None
    density = _convolved(band, layout, rtol)[0]
    anchors = np.array(layout.origins) + layout.pad * layout.width
    before = window.cumulative(band, anchors)
    if wide is not None:
        density += _sampled(wide, layout, rtol)[0]
        before += blocked.cumulative(wide, anchors[:, None])
    degrees = np.arange(density.shape[1] + 1)
    powers, errors = np.zeros((len(density), len(degrees))), np.zeros(len(density))
    powers[:, 1:] = density * (band.scale_range[0] / degrees[1:])
    left, right = (powers @ s**degrees for s in (-0.5, 0.5))
    for k, (origin, start, stop) in enumerate(layout.stretches):
        rows, s = slice(start, stop), (anchors[k] - origin) / layout.width - layout.pad
        powers[rows, 0] = (right[rows] - left[rows]).cumsum() - right[rows]
        powers[rows, 0] += before[k] - powers[start + layout.pad] @ s**degrees
    layout.shut(errors)
    return _reader(layout, powers, errors, q, rtol / 20)
