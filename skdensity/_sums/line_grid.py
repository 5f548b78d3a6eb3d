"""The fast Gaussian engine for one feature: a cubic on each cell of a grid.

Each cell's points are reduced to four moments, one FFT convolves them with the kernel,
and four inverse ones give the cubics. The grid covers only the stretches where
queries are dense enough to repay it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from .._numerics.binning import cell_moments
from .._typing import Array
from . import scatter, window
from .centers import Centers, Reader

_REACH = 9.5  # in bandwidths; a kernel is 3e-20 of its peak there
_MAX_CELLS = 2**20
# With cells of s bandwidths, the error is at most _ERROR * s**4 times the same sum
# under a kernel _ENVELOPE times as wide.
_ENVELOPE, _ERROR = 1.3, 0.008
# Nanoseconds for a cell, a query in a window, a pair in a window, a binned point.
_CELL, _QUERY, _PAIR, _POINT, _SETUP = 70, 150, 5, 3, 1e5


@dataclass(frozen=True, eq=False)
class _Layout:
    """Stretches laid end to end, each with ``pad`` cells at both ends that hold no query."""

    origins: Array
    offsets: Array
    step: float
    pad: int

    def cells(self, k: int) -> slice:
        """The cells of a stretch that answer queries."""
        return slice(self.offsets[k] + self.pad, self.offsets[k + 1] - self.pad)

    def reader(self, table: Array, errors: Array, q: Array) -> Reader:
        """Evaluate the polynomial, and look up the error bound, of each query's cell."""
        last, several = np.diff(self.offsets) - 1.0, len(self.origins) > 1

        def read(rows: slice) -> tuple[Array, Array]:
            k = self.origins[1:].searchsorted(q[rows]) if several else 0
            with np.errstate(over="ignore"):
                s = q[rows] - self.origins[k]
                s *= 1 / self.step
            middle = np.rint(s.clip(0, last[k], out=s))
            s -= middle
            cell = middle.astype(np.intp)
            if several:
                cell += self.offsets[k]
            value = table[-1].take(cell)
            for coefficient in table[-2::-1]:
                value *= s
                value += coefficient.take(cell)
            return value, errors.take(cell)

        return read


def _lay_out(band: Centers, q: Array, cell: float, force: bool) -> _Layout | None:
    """Choose the stretches on which a grid costs less than windows."""
    x, h, (narrow, wide) = band.points[:, 0], band.bandwidth.scale[0], band.scale_range
    step, reach = cell * narrow * h, _REACH * wide * h
    pad = int(_REACH * wide / (cell * narrow)) + 2
    probes = np.sort(q[:: 1 + len(q) // 4096])
    marks = np.r_[q.min(), probes[:: 1 + len(probes) // 256], probes[-1], q.max()]
    marks = marks.clip(x[0] - reach, x[-1] + reach)
    per_mark = len(q) / (len(marks) - 1)
    nearby = x.searchsorted(marks + 0.7 * reach) - x.searchsorted(marks - 0.7 * reach)
    saving = per_mark * (_QUERY + _PAIR * (nearby[1:] + nearby[:-1]) / 2)
    with np.errstate(over="ignore"):
        n_cells = np.diff(marks) / step + 1
    # Best value first, within the budget; a step must be visible at that magnitude.
    order = np.argsort(n_cells / saving)
    chosen = np.zeros(len(saving), bool)
    chosen[order] = np.cumsum(n_cells[order].clip(0, _MAX_CELLS + 1)) <= _MAX_CELLS
    chosen &= np.spacing(np.abs(marks[1:])) < step
    chosen &= force or saving > _CELL * n_cells
    if not chosen.any():
        return None
    margin = 0.7 * reach
    low, high = marks[:-1][chosen] - margin, marks[1:][chosen] + margin
    breaks = np.flatnonzero(low[1:] - high[:-1] > 2 * (pad + 2) * step)
    low, high = low[np.append(0, breaks + 1)], high[np.append(breaks, -1)]
    offsets = np.append(0, np.cumsum(((high - low) / step).astype(int) + 2 * pad + 2))
    n_binned = (x.searchsorted(high + reach) - x.searchsorted(low - reach)).sum()
    cost = _SETUP + _CELL * offsets[-1] + _POINT * n_binned
    if not force and saving[chosen].sum() < cost * (1 if band.scales is None else 10):
        return None
    return _Layout(low - pad * step, offsets, step, pad)


def _moments(band: Centers, weights: Array | None, layout: _Layout) -> Array:
    x, out = band.points[:, 0], np.zeros((4, layout.offsets[-1]))
    for k, length in enumerate(np.diff(layout.offsets)):
        origin, offset = layout.origins[k], layout.offsets[k]
        rows = slice(*x.searchsorted([origin, origin + (length - 2) * layout.step]))
        part = None if weights is None else weights[rows]
        for cells, moments in cell_moments(x[rows], part, origin, layout.step, 4):
            for row, moment in zip(out, moments, strict=True):
                np.add.at(row, cells + offset, moment)
    return out


def _tabulate(
    band: Centers, layout: _Layout, tolerance: float
) -> tuple[Array, Array, float]:
    """Coefficients (4, cells) of each cell's cubic, a bound on its error, and the least such."""
    h, (narrow, wide) = band.bandwidth.scale[0], band.scale_range
    cell, n_cells = layout.step / h, layout.offsets[-1]
    size = fft.next_fast_len(n_cells, real=True)
    # The kernel's transform vanishes long before the grid's highest frequency.
    n_kept = min(size // 2, int(1.6 * size * cell / narrow)) + 1
    theta = np.arange(n_kept) * (2 * np.pi / size)
    # exp(i theta s) as a cubic on |s| <= 1/2, with s**4 replaced by its best quadratic.
    quartic = theta**4 / 24
    even = 1 - quartic / 128, quartic / 4 - theta**2 / 2
    series = np.array([even[0], 1j * theta, even[1], -1j * theta**3 / 6])

    def gaussian(scale: float) -> Array:
        return np.exp(-0.5 * (theta * scale / cell) ** 2) / cell

    spectrum, unsigned = np.zeros((2, n_kept), complex)
    for scale, weights in band.scale_nodes(tolerance / 4):
        transforms = fft.rfft(_moments(band, weights, layout), size)[:, :n_kept]
        spectrum += (transforms * series.conj()).sum(axis=0) * gaussian(scale)
        unsigned += transforms[0]
    spectra = np.vstack([series * spectrum, unsigned * gaussian(_ENVELOPE * wide)])
    tables = fft.irfft(spectra, size)[:, :n_cells]

    noise = 2e-15 * tables[0].max() + np.exp(band.log_ceiling - _REACH**2 / 2)
    factor = tolerance * (1 if band.scales is None else 2.5)
    errors = np.full(n_cells, np.inf)
    for cells in map(layout.cells, range(len(layout.origins))):
        errors[cells] = factor * np.abs(tables[4, cells]) + noise
    return tables[:4], errors, noise


def _close_ends(
    band: Centers, layout: _Layout, table: Array, errors: Array, noise: float
) -> None:
    """Beyond the last point, the sum is as good as 0 however far the query lies."""
    x, pad, n_cells = band.points[:, 0], layout.pad, layout.offsets[-1]
    reach = (_REACH - 0.01) * band.scale_range[1] * band.bandwidth.scale[0]
    if layout.origins[0] + pad * layout.step <= x[0] - reach:
        table[:, :pad], errors[:pad] = 0, 2 * noise
    last = layout.origins[-1] + (n_cells - layout.offsets[-2] - pad) * layout.step
    if last >= x[-1] + reach:
        table[:, -pad:], errors[-pad:] = 0, 2 * noise


def estimate(
    band: Centers, q: Array, rtol: float, force: bool, wide: Centers | None = None
) -> Reader | None:
    """Sums and bounds on their errors; None if windows would be cheaper.

    The sums include the kernels of ``wide``, which are no narrower than the band's.
    """
    tolerance = min(rtol / 20, 1e-5)
    layout = _lay_out(band, q, (tolerance / _ERROR) ** 0.25, force)
    if layout is None:
        return None
    table, errors, noise = _tabulate(band, layout, tolerance)
    if wide is None:
        _close_ends(band, layout, table, errors, noise)
        return layout.reader(table, errors, q)
    for k, origin in enumerate(layout.origins):
        cells = slice(*layout.offsets[k : k + 2])
        more = scatter.cubics(wide, origin, layout.step, cells.stop - cells.start, rtol)
        table[:, cells] += more[0]
        errors[cells] += more[1]
    return layout.reader(table, errors, q)


def cumulative(band: Centers, q: Array) -> Reader | None:
    """Weight at or below each query, and an error that is finite where it is known."""
    tolerance = 1e-8
    layout = _lay_out(band, q, (tolerance / _ERROR) ** 0.25, False)
    if layout is None:
        return None
    cubics = _tabulate(band, layout, tolerance)[0]
    table = np.zeros((5, cubics.shape[1]))
    table[1:] = (
        cubics / np.arange(1, 5)[:, None] * (layout.step / band.bandwidth.scale[0])
    )
    left, right = (s ** np.arange(5) @ table for s in (-0.5, 0.5))
    starts = layout.origins + (layout.pad - 0.5) * layout.step
    errors = np.full(len(left), np.inf)
    for k, before in enumerate(window.cumulative(band, starts)):
        cells = layout.cells(k)
        table[0, cells] = before + np.cumsum((right - left)[cells]) - right[cells]
        errors[cells] = 0
    return layout.reader(table, errors, q)
