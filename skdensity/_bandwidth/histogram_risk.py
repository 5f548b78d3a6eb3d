"""The unbiased estimate of a histogram's risk, on a geometric grid of widths."""

import numpy as np

from .._cells.axes import MARGIN, RegularAxis, is_coarse, place_axis
from .._cells.counting import Cells
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._typing import Array
from .result import Selection, geometric_grid, normal_reference


def admissible_widths(sample: Sample, support: Support, widths: Array) -> Array:
    """The nearest widths (M, d) that fit the rounding step, or else tile the bounds."""
    widths = widths.copy()
    for column, ties, span in zip(widths.T, sample.ties, support.width, strict=True):
        # Uneven steps cannot be aligned with, so a cell must average over several.
        column.clip(ties.step, None, out=column)
        for k, width in enumerate(column):
            if is_coarse(ties, width):
                column[k] = ties.step * np.rint(width / ties.step + 1e-6)
            elif np.isfinite(span):
                column[k] = span / max(1, np.rint(span / width))
    return widths


def _size(sample: Sample) -> float:
    """Effective number of rows; a single feature's atoms are not among them."""
    return sample.n_effective if sample.n_features > 1 else sample.ties[0].n_effective


def candidate_widths(sample: Sample, support: Support, ratio: float) -> Array:
    """Widths (M, d) that cut the bounds, or else the bulk, in geometrically many cells."""
    size, d, columns = _size(sample), sample.n_features, [t.rest for t in sample.ties]
    first, last = np.transpose([column.bulk.values[[0, -1]] for column in columns])
    low = np.where(np.isfinite(support.low), support.low, first)
    high = np.where(np.isfinite(support.high), support.high, last)
    closed = np.isfinite(support.width)
    span = (high - low) * np.where(closed, 1, 1 + 2 * MARGIN)
    length = span / [column.unit for column in columns]
    if closed.all() and length.max() < 30:
        # floor(n / ratio**m) cells, in all directions alike.
        most = np.rint(size) if d == 1 else min(np.rint(size), 16 * size ** (1 / d))
        m = np.arange(int(np.log(most) / np.log(ratio) + 1e-9) + 1)
        counts = np.floor(most / ratio**m + 1e-9)[:, None]
    else:
        peak = min(1, *(column.peak_scale / column.unit for column in columns))
        best = peak * normal_reference(size, d, None)
        finest = max(best / (50 if d == 1 else 8), min(length.max() / size, best / 4))
        # The risk of very few rows favours one flat bin: Terrell and Scott's least number.
        fewest = np.ceil(np.cbrt(2 * size)) if size < 30 and d == 1 else 1
        longest = length.max()
        # Anchored at the whole range, which moves less than any scale does.
        widths = geometric_grid(finest, longest / fewest, ratio)
        counts = np.ceil(length / widths[widths <= max(100, widths[0]), None] - 1e-6)
    return np.unique(admissible_widths(sample, support, span / counts.clip(1)), axis=0)


def _risk(
    sample: Sample, support: Support, widths: Array, real: float, groups: Array | None
) -> float:
    """The estimated risk times the product of the widths, which keeps it in range.

    With cell shares p, volumes v and n effective rows, the risk is the sum over cells of
    ``(2 p - (n + 1) p**2) / ((n - 1) v)``. The share ``real`` of the squares is a gain,
    and the rest is the comb that ties make, which is a loss.
    """
    axes = [*map(place_axis, sample.ties, widths, support.low, support.high)]
    if groups is not None:
        unit = RegularAxis(-0.5, 1.0)
        cells = Cells.count([*axes, unit], np.c_[sample.X, groups], sample.counts)
    elif len(axes) == 1:
        cells = Cells.count_sorted(axes[0], sample.ties[0].rest)
    else:
        cells = Cells.count(axes, sample.X, sample.counts)
    size, shares = max(_size(sample), 2), cells.counts / cells.counts.sum()
    terms = shares * (2 - (size + 1) * (2 * real - 1) * shares) / (size - 1)
    for j in np.flatnonzero(support.bounded):
        terms *= widths[j] / axes[j].widths(cells.numbers[:, j])
    return float(terms.sum())


def select_widths(
    sample: Sample,
    support: Support,
    ratio: float,
    given: Array | None,
    groups: Array | None,
) -> Selection:
    """The widths of least risk, among those given or on the geometric grid.

    Rows of different ``groups`` never share a cell.
    """
    widths = candidate_widths(sample, support, ratio) if given is None else given
    risks, may_stop = (
        np.full(len(widths), np.nan),
        given is None and sample.n_features > 2,
    )
    combs = [
        t.comb(w, sample.n_effective)
        for t, w in zip(sample.ties, widths.T, strict=True)
    ]
    real = np.prod(1 - np.array(combs), axis=0)
    for k in range(len(widths))[::-1]:
        risks[k] = _risk(sample, support, widths[k], real[k], groups)
        # With many features, a positive risk means cells of one row: finer is only worse.
        if may_stop and risks[k] > 0 > np.nanmin(risks):
            widths, risks = widths[k:], risks[k:]
            break
    log_volumes = np.log(widths).sum(axis=1)
    best = np.argmin(risks * np.exp(log_volumes.min() - log_volumes))
    risks *= np.exp(-log_volumes.clip(-700))
    return Selection(Bandwidth(widths[best]), tried=widths, risk=risks)


def widen_over_heaps(sample: Sample, support: Support, found: Selection) -> Selection:
    """A plug-in's widths, each widened as far as that takes out more comb than it adds bias."""
    if not any(ties.artefacts for ties in sample.ties):
        return found
    rows, ratios = found.rows(), np.geomspace(1, 8, 32)[:, None]
    widths = admissible_widths(sample, support, rows[-1] * ratios)
    for j, (ties, w) in enumerate(zip(sample.ties, widths.T, strict=True)):
        # Over the squared norm of the density, which is that of a normal law of this scale.
        variance = 3.5 * ties.rest.unit / (w[0] * ties.n_effective)
        error = variance * (w[0] / w + (w / w[0]) ** 2 / 2)
        rows[-1, j] = w[np.argmin(error + ties.comb(w, sample.n_effective))]
    return found.with_rows(rows, None)
