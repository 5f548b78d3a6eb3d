"""One column of numbers: an average of small mixtures, unless its heaps need more."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, stdtrit

from .._data.column import Column
from .._distributions.base import Distribution
from .._distributions.mixture import Mixture
from .._distributions.truncated import truncate
from .._typing import Array
from .assembly import assemble
from .average import average_mixtures
from .columns import Axis, Columns
from .distribution import TableMixture
from .member import Member
from .rows import Deck
from .search import Settings, search
from .students import DEGREES, Students
from .warps import Warp

# A rounded column is spread over this many points a cell, since corners fit themselves to
# anything coarser, unless it has so many values that its rounding cannot show.
_SPREAD, _MANY_VALUES = 16, 512
_LEVELS = expit(np.sinh(np.linspace(-3.2, 3.2, 1025)))


def fit_univariate(
    columns: Columns,
    deck: Deck,
    column: Column,
    rng: np.random.Generator,
    settings: Settings,
) -> Distribution:
    """The law of the one coordinate, whose sorted values are ``column``."""
    (axis,), size, width = columns.axes, deck.rows.counts.sum(), deck.rows.resolution[0]
    column = column.distinct
    if width and len(column) < _MANY_VALUES:
        offsets = width * ((np.arange(_SPREAD) + 0.5) / _SPREAD - 0.5)
        values = np.ravel(column.values[:, None] + offsets).clip(*axis.edges)
        column = Column.sort(values, column.weights.repeat(_SPREAD) / _SPREAD).distinct
    box = replace(columns.bounds, low=columns.edges[0], high=columns.edges[1])
    shapes = truncate(average_mixtures(column, size), box)
    if not axis.step:
        share = 0.5 / (size + 1)
        broad = TableMixture.of(assemble(columns, deck.rows))
        return Mixture(np.array([1 - share, share]), [shapes, broad])
    member = _as_member(shapes, axis, columns.starts)
    if not axis.tied:
        return TableMixture.of(assemble(columns, deck.rows, [1], [member]))
    return TableMixture.of(search(columns, deck, rng, settings, member).ensemble())


def _as_member(law: Distribution, axis: Axis, starts: Array) -> Member:
    """The same law on the lattice, as one Student component behind a warp."""
    x = np.unique(axis.place(law.ppf(_LEVELS)) + np.array([[-0.5], [0.5]]) * axis.step)
    z = stdtrit(DEGREES, law.cdf(x[:, None]).clip(1e-12, 1 - 1e-12))
    apart = (np.diff(x, prepend=-np.inf) > axis.step / 2) & (
        np.diff(z, prepend=-np.inf) > 0
    )
    x, z = x[apart], z[apart]
    reach = np.ptp(x) / np.ptp(z)
    knots = np.array(
        [np.r_[x[0] - reach, x, x[-1] + reach], np.r_[z[0] - 1, z, z[-1] + 1]]
    )
    one = np.ones((1, 1))
    return Member(
        Warp([knots]), Students.pack(one[0], 0 * one, one[None], one[:, :0], starts)
    )
