"""A few kernels of any widths on one feature: each is added to the queries that it reaches."""

import numpy as np

from .._typing import Array
from .centers import Centers
from .window import pair_batches

# The cubic through five values a cell apart, and last the fourth difference that it omits.
_STENCIL = (
    np.array(
        [
            [0, 0, 12, 0, 0],
            [1, -8, 0, 8, -1],
            [-0.5, 8, -15, 8, -0.5],
            [-1, 2, 0, -2, 1],
            [12, -48, 72, -48, 12],
        ]
    )
    / 12
)


def sums(
    wide: Centers, q: Array, rtol: float, origin: float = 0.0
) -> tuple[Array, float]:
    """The sums at increasing queries, measured from ``origin``, and a bound on their errors."""
    drop, out = 20 - np.log(rtol), np.zeros(len(q))
    x, widths = wide.points[:, 0] - origin, wide.row_scales * wide.bandwidth.scale
    reach = widths * wide.kernel.reach(drop) * (1 + 1e-8)
    heights = wide.row_weights * wide.bandwidth.scale / widths
    start, stop = q.searchsorted(x - reach), q.searchsorted(x + reach, "right")
    for rows, lengths, _, at in pair_batches(start, stop):
        u = q.take(at) - x[rows].repeat(lengths)
        u /= widths[rows].repeat(lengths)
        np.add.at(out, at, wide.kernel.pdf(u) * heights[rows].repeat(lengths))
    return out, heights.sum() * np.exp(-drop) * np.isinf(wide.kernel.radius)


def cubics(
    wide: Centers, origin: float, step: float, n_cells: int, rtol: float
) -> tuple[Array, Array]:
    """Coefficients (4, cells) of the sum on cells much finer than a kernel, and their errors."""
    values, cut = sums(wide, np.arange(-2, n_cells + 3) * step, rtol, origin)
    table = _STENCIL @ np.lib.stride_tricks.sliding_window_view(values, 5).T
    omitted = 0.004 * np.abs(table[4, :-1]) + 0.03 * np.abs(np.diff(table[4]))
    return table[:4, :-1], omitted + 2 * cut
