"""The unbiased estimate of a histogram's risk, on a geometric grid of widths."""

import numpy as np

from .._cells.axes import is_coarse, place_axis
from .._cells.counting import Cells
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._typing import Array
from .selection import Selection, normal_reference


def admissible_widths(sample: Sample, support: Support, widths: Array) -> Array:
    """The nearest widths (M, d) that fit the rounding step, or else tile the bounds."""
    widths = widths.copy()
    for column, ties, span in zip(widths.T, sample.ties, support.width, strict=True):
        # Uneven steps cannot be aligned with, so a cell must average over several.
        column.clip(ties.step * (1 if ties.aligned else 2), None, out=column)
        for k, width in enumerate(column):
            if is_coarse(ties, width):
                column[k] = ties.step * np.rint(width / ties.step + 1e-6)
            elif np.isfinite(span):
                column[k] = span / max(1, np.rint(span / width))
    return widths


def candidate_widths(sample: Sample, support: Support, ratio: float) -> Array:
    """Widths (M, d) that cut the bounds, or else the bulk, in geometrically many cells."""
    size, d = (
        sample.size if sample.n_features > 1 else sample.ties[0].size,
        sample.n_features,
    )
    first, last = np.transpose([ties.rest.bulk.values[[0, -1]] for ties in sample.ties])
    low, high = (
        np.where(np.isfinite(side), side, end)
        for side, end in ((support.low, first), (support.high, last))
    )
    closed = np.isfinite(support.width)
    # The margin keeps the largest value inside the last cell.
    span = (high - low) * np.where(closed, 1, 1 + 1e-6)
    unit = np.minimum(sample.scale, [8 * ties.rest.peak_scale for ties in sample.ties])
    peak = np.minimum(unit, [ties.rest.peak_scale for ties in sample.ties])
    reference = normal_reference(size, d, None)
    if closed.all() and np.all(span < 30 * unit):
        # The grid of the risk notes: floor(n / ratio**m) cells, in all directions alike.
        most = np.rint(size) if d == 1 else min(np.rint(size), 16 * size ** (1 / d))
        counts = np.floor(
            most / ratio ** np.arange(int(np.log(most) / np.log(ratio) + 1e-9) + 1)
            + 1e-9
        )
        counts = np.repeat(counts.clip(1)[:, None], d, axis=1)
    else:
        finest = (peak / unit).min() * reference / (50 if d == 1 else 8)
        finest = max(
            finest, min((span / unit).max() / size, (peak / unit).min() * reference / 4)
        )
        # The risk of very few rows favours one flat bin: Terrell and Scott's least number.
        fewest = np.ceil(np.cbrt(2 * size)) if size < 30 and d == 1 else 1
        coarsest = min((span / unit).max() / fewest, 100)
        factors = coarsest / ratio ** np.arange(
            max(np.log(coarsest / finest) / np.log(ratio), 1)
        )
        counts = np.ceil(span / unit / factors[:, None] - 1e-6).clip(1)
    return np.unique(admissible_widths(sample, support, span / counts), axis=0)


def histogram_risk(sample: Sample, support: Support, widths: Array) -> float:
    """The estimate of ``E integral (estimate - f)**2 - integral f**2`` for these widths.

    It is multiplied by the product of the widths, which keeps it in range. With cell shares p, volumes v and n effective rows it is the sum over cells of
    ``(2 p - (n + 1) p**2) / ((n - 1) v)``.
    """
    axes = [
        place_axis(*args)
        for args in zip(sample.ties, widths, support.low, support.high, strict=True)
    ]
    if len(axes) == 1:
        cells, size = (
            Cells.count_sorted(axes[0], sample.ties[0].rest),
            sample.ties[0].size,
        )
    else:
        cells, size = Cells.count(axes, sample.X, sample.counts), sample.size
    size, shares = max(size, 2), cells.counts / cells.counts.sum()
    terms = shares * (2 - (size + 1) * shares) / (size - 1)
    for axis, k in zip(axes, cells.numbers.T, strict=True):
        if np.isfinite(axis.low) or np.isfinite(axis.high):
            terms *= axis.width / axis.widths(k)
    return float(terms.sum())


def select_widths(
    sample: Sample, support: Support, ratio: float, candidates: Array | None
) -> Selection:
    """The widths of least risk, among the candidates or on the geometric grid."""
    widths = (
        candidate_widths(sample, support, ratio) if candidates is None else candidates
    )
    risks = np.full(len(widths), np.nan)
    for k in range(len(widths))[::-1]:
        risks[k] = histogram_risk(sample, support, widths[k])
        # With many features, a positive risk means cells of one row: finer is only worse.
        if (
            candidates is None
            and sample.n_features > 2
            and risks[k] > 0 > np.nanmin(risks)
        ):
            widths, risks = widths[k:], risks[k:]
            break
    log_volumes = np.log(widths).sum(axis=1)
    best = np.argmin(risks * np.exp(log_volumes.min() - log_volumes))
    if risks.min() >= 0:  # too few rows: the least bad is the widest
        best = np.argmax(log_volumes)
    risks *= np.exp(-log_volumes.clip(-700))
    return Selection(Bandwidth(widths[best]), tried=widths, risk=risks)
