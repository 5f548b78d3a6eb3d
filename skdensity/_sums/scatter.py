"""A few kernels of any widths on one feature: each is added to the queries that it reaches."""

from math import exp, isinf, log

import numpy as np

from .._numerics.chunks import chunks
from .._typing import Array
from .centers import Centers
from .window import pair_batches

# Up to so many pairs, finding those within reach costs more than it saves.
_FEW_PAIRS = 2**16


def sums(
    wide: Centers, q: Array, rtol: float, origin: float = 0.0
) -> tuple[Array, float]:
    """The sums at queries measured from ``origin``, and a bound on their errors."""
    kernel, h, out = wide.kernel, wide.bandwidth.scale, np.zeros(len(q))
    x, widths = wide.points[:, 0] - origin, wide.row_scales * h.repeat(len(wide))
    heights, drop = wide.row_weights * h / widths, 20 - log(rtol)
    reach, cut = kernel.reach(drop) * (1 + 1e-8), heights.sum() * exp(-drop)
    with np.errstate(over="ignore"):
        if len(x) * len(q) > _FEW_PAIRS:
            q = q[order := q.argsort()]
            start = q.searchsorted(x - widths * reach)
            stop = q.searchsorted(x + widths * reach, "right")
            for rows, lengths, _, at in pair_batches(start, stop):
                u = q.take(at)
                u -= x[rows].repeat(lengths)
                u /= widths[rows].repeat(lengths)
                u = kernel.pdf(u)
                u *= heights[rows].repeat(lengths)
                np.add.at(out, at, u)
            out[order] = out.copy()
        else:
            for rows in chunks(len(x), len(q), 2**14):
                u = q - x[rows, None]
                u /= widths[rows, None]
                out += heights[rows] @ kernel.pdf(u.clip(-reach, reach, out=u))
    return out, cut * isinf(kernel.radius)
