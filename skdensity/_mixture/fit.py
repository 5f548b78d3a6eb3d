"""From a table to its fitted law."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.column import Column
from .._data.kinds import CONTINUOUS, Kind
from .._data.layout import Layout
from .._data.sample import Sample
from .._data.support import Support
from .._data.table import Table
from .._distributions.base import Distribution
from .._distributions.mixed import mix
from .._typing import Array
from .columns import Axis
from .distribution import TableMixture
from .lattice import find_lattice
from .rows import prepare
from .search import Settings, search
from .univariate import fit_univariate

# A discrete column is a state unless it has more levels than this, or the table has more
# than so many such columns: among states only the components can carry dependence.
_MAX_LEVELS, _MAX_DISCRETE_STATES = 24, 8
# A column with atoms is one lattice if its spread is under this many steps, as for counts.
_COARSE = 20


class TableFit(NamedTuple):
    """A table's law, the kind that each column was given, and the fit's own folds.

    ``folds`` (n_samples,) has a fold that held each row out, and ``law_of`` gives that
    fold's law. Rows that took no part in any fold have -1, which stands for ``law``.
    """

    law: Distribution
    kinds: list[str]
    folds: Array
    law_of: Callable[[int], Distribution]


def fit_mixture(
    sample: Sample,
    support: Support,
    rng: np.random.Generator,
    settings: Settings = Settings(),  # noqa: B008
) -> TableMixture:
    """Fit continuous columns, which may have missing cells. Draws keep only to ``support``."""
    axes = [
        Axis.of(_observed(sample, j), support.low[j], support.high[j])
        for j in range(sample.n_features)
    ]
    columns, deck = prepare(sample, [], axes, support, rng)
    return TableMixture.of(search(columns, deck, rng, settings).ensemble())


def fit_table(
    table: Table,
    rng: np.random.Generator,
    settings: Settings,
    target: int | None = None,
) -> TableFit:
    """Fit columns of any kind.

    With a ``target``, the members are weighted for that feature given the others.
    """
    kinds, lattices = zip(*_plan(table, target), strict=True)
    layout = Layout(kinds)
    k = layout.n_states
    X = layout.split(table.sample.X)[0] if k else table.sample.X
    sample, bounds = (
        table.sample.with_values(X),
        layout.coordinate_support(table.support),
    )
    signs = layout.coordinate_support(_signs(table, target))
    axes = []
    for i, j in enumerate(layout.with_coordinate):
        step, anchor = lattices[j]
        if np.isnan(X[:, k + i]).all():  # an outer estimator's kind, with no rows here
            X[0, k + i] = kinds[j].squeeze(table.column(j).values[:1])[0]
        column = _observed(sample, k + i) if kinds[j].has_levels else table.column(j)
        anchor = kinds[j].squeeze(np.array([anchor]))[0]
        axes.append(Axis.of(column, signs.low[i], signs.high[i], step, anchor))
    n_states = [kinds[j].n_states for j in layout.with_state]
    columns, deck = prepare(sample, n_states, axes, bounds, rng)

    names = [
        "discrete" if step and not kind.has_levels else kind.name
        for kind, (step, _) in zip(kinds, lattices, strict=True)
    ]
    if not k and len(axes) == 1 and len(table.column(0).distinct) > 2:
        alone = fit_univariate(columns, deck, table.column(0), rng, settings)
        law = mix(alone, layout, table.support)
        return TableFit(law, names, np.full(len(sample), -1), lambda _: law)
    if target is not None:
        settings = replace(settings, target=layout.columns([target]))
    standings = search(columns, deck, rng, settings)

    def law_of(fold: int) -> Distribution:
        return mix(TableMixture.of(standings.ensemble(fold)), layout, table.support)

    return TableFit(law_of(-1), names, standings.folds, law_of)


def _observed(sample: Sample, j: int) -> Column:
    seen = ~np.isnan(sample.X[:, j])
    return Column.sort(
        sample.X[seen, j], None if sample.counts is None else sample.counts[seen]
    )


def _signs(table: Table, target: int | None) -> Support:
    """The bounds, narrowed to the sign of each column that has only one.

    The features of a regression get none: a warp runs off near a bound, and would take
    the prediction with it.
    """
    support, X = table.support, table.sample.X
    least, most = np.fmin.reduce(X), np.fmax.reduce(X)
    if target is not None and table.kinds[target].name != "categorical":
        features = np.arange(len(least)) != target
        least[features], most[features] = -np.inf, np.inf
    low = np.where(least >= 0, np.maximum(support.low, 0), support.low)
    high = np.where(
        (most <= 0) & (least < 0), np.minimum(support.high, 0), support.high
    )
    return replace(support, low=low, high=high)


def _plan(
    table: Table, target: int | None
) -> Sequence[tuple[Kind, tuple[float, float]]]:
    """Each column's kind as the layout sees it, and the lattice of its coordinate."""
    discrete = [k for k in table.kinds if k.name == "discrete" and len(k.levels) > 2]
    most_levels = 2 if len(discrete) > _MAX_DISCRETE_STATES else _MAX_LEVELS
    plan = []
    for j, (kind, requested) in enumerate(
        zip(table.kinds, table.requested, strict=True)
    ):
        lattice = 0.0, 0.0
        if kind.name == "discrete":
            if len(kind.levels) > (_MAX_LEVELS if j == target else most_levels):
                lattice = find_lattice(Column(kind.levels))
                kind = CONTINUOUS if lattice[0] else kind
        elif kind.name == "inflated":
            column = table.column(j)
            rest = column[kind.states(column.values) == len(kind.levels)]
            lattice = find_lattice(rest if len(rest.distinct) > 2 else column)
            if lattice[0]:
                kind, lattice = _inflated_lattice(kind, lattice, rest, requested)
        elif kind.name == "continuous" and requested == "auto":
            lattice = find_lattice(table.column(j))
        plan.append((kind, lattice))
    return plan


def _inflated_lattice(
    kind: Kind, lattice: tuple[float, float], rest: Column, requested: str
) -> tuple[Kind, tuple[float, float]]:
    """Give the atoms cells of the lattice, so that cutting them out leaves a lattice."""
    step, anchor = lattice
    places = (kind.levels - anchor) / step
    on_lattice = np.abs(places - np.rint(places)).max() < 0.02
    coarse = not len(rest) or rest.spread < _COARSE * step
    if on_lattice and requested == "auto" and coarse:
        return CONTINUOUS, lattice
    if not on_lattice:
        return kind, (0.0, 0.0)
    low, high = kind.ends
    change = (step - kind.step) / 2
    return replace(kind, step=step, ends=(low + change, high - change)), lattice
