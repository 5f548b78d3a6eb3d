"""The fast Gaussian engine for one feature: a polynomial on each panel of a grid.

Each panel's points are reduced to moments, and one matrix product turns the moments of
the panels within reach into its polynomial. A few kernels of any widths are instead
summed at each panel's nodes. The grid covers only the stretches that repay it.
"""

from dataclasses import dataclass
from math import ceil, exp, ulp

import numpy as np

from .._numerics.binning import cell_moments
from .._numerics.chunks import chunks
from .._typing import Array
from . import blocked, panels, scatter, window
from .centers import Centers, Reader, reader

_MAX_PANELS = 2**16
# Nanoseconds for a panel, a query in a window, a pair in a window, a binned point, finding
# a query's stretch, and a grid as such.
_PANEL, _QUERY, _PAIR, _POINT, _SEARCH, _SETUP = 600, 150, 7, 3, 8, 1e5


@dataclass(frozen=True, eq=False)
class _Layout:
    """Stretches laid end to end, each with ``pad`` panels at both ends that hold no query.

    A stretch begins at the panel numbered in ``offsets``, whose middle is its origin.
    """

    origins: list[float]
    offsets: list[int]
    width: float
    pad: int

    @classmethod
    def over(cls, ends: list[list[float]], width: float, pad: int) -> "_Layout":
        """From the first and the last query of each stretch."""
        offsets = [0]
        for low, high in ends:
            offsets.append(offsets[-1] + ceil((high - low) / width) + 1 + 2 * pad)
        return cls([low - pad * width for low, _ in ends], offsets, width, pad)

    @property
    def stretches(self) -> list[tuple[float, int, int]]:
        """Each one's origin, first panel, and the panel after its last."""
        return [*zip(self.origins, self.offsets, self.offsets[1:], strict=False)]

    def shut(self, errors: Array) -> None:
        """Mark the panels that answer no query."""
        for _, start, stop in self.stretches:
            errors[start : start + self.pad] = errors[stop - self.pad : stop] = np.inf

    def reader(self, powers: Array, errors: Array, q: Array, rtol: float) -> Reader:
        """Evaluate the polynomial, and look up the error bound, of each query's panel."""
        n_panels, order = powers.shape
        cells = panels.cheapest_cells(len(q), n_panels, order, _tolerance(rtol))
        count, table = cells.count, np.ascontiguousarray(powers.T)
        if cells.order < len(table):
            table = (powers @ cells.restriction).reshape(cells.order, -1)
            errors = (errors + np.abs(powers) @ cells.residuals).repeat(count)
        origins, offsets = np.array(self.origins), np.array(self.offsets) * count
        last, several = offsets[1:] - offsets[:-1] - float(count), len(origins) > 1

        def read(rows: slice) -> tuple[Array, Array]:
            k = origins[1:].searchsorted(q[rows]) if several else 0
            with np.errstate(over="ignore"):
                s = q[rows] - origins[k]
                s *= count / self.width
            middle = np.rint(s.clip(0, last[k], out=s))
            s -= middle
            cell = middle.astype(np.intp)
            if several:
                cell += offsets[k]
            value = table[-1, count // 2 :].take(cell)
            for coefficient in table[-2::-1, count // 2 :]:
                value *= s
                value += coefficient.take(cell)
            return value, errors[count // 2 :].take(cell)

        return read


def _tolerance(rtol: float) -> float:
    return min(rtol / 20, 1e-5)


def _lay_out(band: Centers, q: Array, force: bool) -> _Layout | None:
    """Choose the stretches on which a grid costs less than windows."""
    x, (narrow, wide) = band.points[:, 0], band.scale_range
    width = float(narrow * band.bandwidth.scale[0])
    pad = ceil(panels.REACH * wide / narrow) + 1
    reach, passes = pad * width, 1 if band.scales is None else 10
    ends = float(x[0]) - reach, float(x[-1]) + reach
    low, high = (min(max(float(v), ends[0]), ends[1]) for v in (q.min(), q.max()))
    whole = passes * (_PANEL * (high - low) / width + _POINT * len(x))
    affordable = min(2 * _SETUP + _QUERY * len(q) / 8, _PANEL * _MAX_PANELS)
    if whole < affordable and 16 * ulp(max(-low, high)) < width:
        return _Layout.over(
            [[low, high]], width, pad
        )  # a plan would cost more than it saves

    probes = np.sort(q[:: 1 + len(q) // 4096])
    marks = np.concatenate(
        [[low], probes[:: 1 + len(probes) // 1024], probes[-1:], [high]]
    )
    marks = marks.clip(low, high)
    nearby = x.searchsorted(marks + 0.7 * reach) - x.searchsorted(marks - 0.7 * reach)
    saving = (
        len(q) / (len(marks) - 1) * (_QUERY + _PAIR * (nearby[1:] + nearby[:-1]) / 2)
    )
    with np.errstate(over="ignore"):
        lengths = (marks[1:] - marks[:-1]) / width + 0.1
    # Best value first, within the budget.
    order, chosen = np.argsort(lengths / saving), np.zeros(len(saving), bool)
    chosen[order] = lengths[order].clip(0, _MAX_PANELS + 1).cumsum() <= _MAX_PANELS
    chosen &= 16 * np.spacing(np.abs(marks[1:])) < width  # or floats are too coarse
    chosen &= force or saving > _PANEL * lengths
    if not chosen.any():
        return None
    first, last = marks[:-1][chosen] - 0.7 * reach, marks[1:][chosen] + 0.7 * reach
    # A short gap costs less to cover than to look around.
    short = 2 * pad + 2 + min(_SEARCH / _PANEL * len(q), _MAX_PANELS) / 8
    breaks = (first[1:] - last[:-1] > short * width).nonzero()[0]
    first, last = first[np.append(0, breaks + 1)], last[np.append(breaks, -1)]
    layout = _Layout.over(np.transpose([first, last]).tolist(), width, pad)
    n_binned = (x.searchsorted(last + reach) - x.searchsorted(first - reach)).sum()
    cost = _SETUP + _PANEL * layout.offsets[-1] + _POINT * n_binned
    return layout if force or saving[chosen].sum() > passes * cost else None


def _moments(
    x: Array, weights: Array | None, layout: _Layout, cells: panels.Cells
) -> Array:
    """The moments (panels, order) of sorted points."""
    count, step = cells.count, layout.width / cells.count
    out = np.zeros((layout.offsets[-1] * count, cells.order))
    for origin, start, stop in layout.stretches:
        rows = slice(
            *x.searchsorted([origin, origin + (stop - start - 1) * layout.width])
        )
        part = None if weights is None else weights[rows]
        for numbers, moments in cell_moments(x[rows], part, origin, step, cells.order):
            out[numbers + (start * count + count // 2)] += moments.T
    restriction = cells.restriction.transpose(2, 0, 1).reshape(count * cells.order, -1)
    return out.reshape(layout.offsets[-1], -1) @ restriction


def _convolved(band: Centers, layout: _Layout, rtol: float) -> tuple[Array, Array]:
    """The polynomial (panels, order) of each panel, and a bound on its error."""
    x, (narrow, wide), tolerance = band.points[:, 0], band.scale_range, _tolerance(rtol)
    n_panels, reach = layout.offsets[-1], layout.pad - 1
    order = panels.order_for(tolerance)
    cells = panels.cheapest_cells(len(x), n_panels, order, tolerance)
    powers, mass = np.zeros((n_panels, order)), np.zeros(n_panels)
    for scale, weights in band.scale_nodes(tolerance / 4):
        moments = _moments(x, weights, layout, cells)
        transfer = panels.transfer(order, scale / narrow, reach)
        for rows in chunks(n_panels, len(transfer)):
            near = np.arange(rows.start, rows.stop)[:, None] + np.arange(
                -reach, reach + 1
            )
            powers[rows] += (
                moments.take(near, 0, mode="clip").reshape(len(near), -1) @ transfer
            )
        mass += moments[:, 0]
    errors = np.convolve(np.abs(mass), panels.envelope(wide / narrow, reach), "same")
    errors *= (cells.error + (band.scales is not None) * 2 * tolerance + 1e-14) / narrow
    errors += exp(-(panels.REACH**2) / 2) * band.total / narrow
    return powers / narrow, errors


def _sampled(kernels: Centers, layout: _Layout, rtol: float) -> tuple[Array, Array]:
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
    if (layout := _lay_out(band, q, force)) is None:
        return None
    powers, errors = _convolved(band, layout, rtol)
    least = errors.min()
    layout.shut(errors)
    if wide is not None and powers.size < len(q):
        more, error = _sampled(wide, layout, rtol)
        return layout.reader(powers + more, errors + error, q, rtol)
    # Beyond the last point, the sum is as good as 0 however far the query lies.
    x, pad, width = band.points[:, 0], layout.pad, layout.width
    origin, start, stop = layout.stretches[-1]
    if layout.origins[0] + (2 * pad - 1) * width <= x[0]:
        powers[:pad], errors[:pad] = 0, least
    if origin + (stop - start - 2 * pad) * width >= x[-1]:
        powers[-pad:], errors[-pad:] = 0, least
    read = layout.reader(powers, errors, q, rtol)
    if wide is None:
        return read
    (value, error), (more, cut) = read(slice(None)), scatter.sums(wide, q, rtol)
    return reader(value + more, error + cut)


def cumulative(band: Centers, q: Array, wide: Centers | None = None) -> Reader | None:
    """Weight at or below each query, and an error that is finite where it is known."""
    rtol = 2e-7
    if (layout := _lay_out(band, q, False)) is None:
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
    return layout.reader(powers, errors, q, rtol / 20)
