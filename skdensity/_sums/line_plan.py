"""The stretches of one feature on which panels cost less than windows."""

from dataclasses import dataclass
from math import ceil, ulp
from typing import Self

import numpy as np

from .._typing import Array
from . import panels
from .centers import Centers

_MAX_PANELS = 2**16
# Nanoseconds for a panel, a query in a window, a pair in a window, a binned point, finding
# a query's stretch, and a grid as such.
_PANEL, _QUERY, _PAIR, _POINT, _SEARCH, _SETUP = 600, 150, 7, 3, 8, 1e5


@dataclass(frozen=True, eq=False)
class Layout:
    """Stretches laid end to end, each with ``pad`` panels at both ends that hold no query.

    A stretch begins at the panel numbered in ``offsets``, whose middle is its origin.
    """

    origins: list[float]
    offsets: list[int]
    width: float
    pad: int

    @classmethod
    def over(cls, ends: list[list[float]], width: float, pad: int) -> Self:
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


def lay_out(band: Centers, q: Array, force: bool) -> Layout | None:
    """Choose the stretches on which a grid costs less than windows."""
    x, (narrow, wide) = band.points[:, 0], band.scale_range
    width = float(narrow * band.bandwidth.scale[0])
    pad = ceil(panels.REACH * wide / narrow) + 1
    reach, passes = pad * width, 1 if band.scales is None else 10
    ends = float(x[0]) - reach, float(x[-1]) + reach
    low, high = (min(max(float(v), ends[0]), ends[1]) for v in (q.min(), q.max()))
    whole = passes * (_PANEL * (high - low) / width + _POINT * len(x))
    affordable = min(2 * _SETUP + _QUERY * len(q) / 8, _PANEL * _MAX_PANELS)
    # On a small grid, a plan would cost more than it could save.
    if whole < affordable and 16 * ulp(max(-low, high)) < width:
        return Layout.over([[low, high]], width, pad)

    probes = np.sort(q[:: 1 + len(q) // 4096])
    inner = probes[:: 1 + len(probes) // 1024]
    marks = np.concatenate([[low], inner, [probes[-1], high]]).clip(low, high)
    nearby = x.searchsorted(marks + 0.7 * reach) - x.searchsorted(marks - 0.7 * reach)
    per_query = _QUERY + _PAIR * (nearby[1:] + nearby[:-1]) / 2
    saving = per_query * (len(q) / len(per_query))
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
    layout = Layout.over(np.transpose([first, last]).tolist(), width, pad)
    n_binned = (x.searchsorted(last + reach) - x.searchsorted(first - reach)).sum()
    cost = _SETUP + _PANEL * layout.offsets[-1] + _POINT * n_binned
    return layout if force or saving[chosen].sum() > passes * cost else None
