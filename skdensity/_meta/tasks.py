"""What the classifier, the regressor, the imputer and the outlier detector share."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.reading import read_queries, read_table, settle, tabulate
from .._core.schema import Schema
from .._core.validation import warn
from .._data.table import Table
from .._distributions.base import Distribution
from .._distributions.conditionals import Conditionals
from .._mixture.estimator import MixtureDensity
from .._typing import Array
from .members import Member, fit_member, fits_missing


class DensityTask(BaseEstimator):
    """An estimator that reads any table, and puts a density of it to some use."""

    estimator: Any
    _schema: Schema

    def _read(self, X: Any, sample_weight: Any) -> tuple[Schema, Table]:
        kinds = getattr(self.estimator, "feature_kinds", "auto")
        return read_table(self, X, sample_weight, kinds, allow_missing=True)

    def _queries(self, X: Any) -> Array:
        check_is_fitted(self)
        return read_queries(self, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def issue_warnings(members: Iterable[Member]) -> None:
    """Issue what the members held back, each message once."""
    for warning in {str(w): w for member in members for w in member.warnings}.values():
        warn(warning)


def labelled_columns(schema: Schema) -> list[bool]:
    """Whether each column holds labels that have no order."""
    return [schema.label_kind(j) == "categorical" for j in range(len(schema))]


def beside(
    schema: Schema, table: Table, other_schema: Schema, other: Table
) -> tuple[Schema, Table]:
    """The columns of two tables of the same rows. A name that is taken gets a suffix."""
    names = None if schema.names is None else [*schema.names]
    for name in other_schema.names or ["y"]:
        if names is not None:
            while name in names:
                name = f"{name}_"
            names.append(name)
    schema = replace(schema, codecs=schema.codecs + other_schema.codecs, names=names)
    return schema, replace(
        table,
        sample=table.sample.with_values(np.c_[table.sample.X, other.sample.X]),
        kinds=[*table.kinds, *other.kinds],
        support=table.support.beside(other.support),
        labels=schema.labels,
        requested=[*table.requested, *other.requested],
    )


def with_target(
    schema: Schema, table: Table, target: Schema, y: Array, kind: str = "auto"
) -> tuple[Schema, Table]:
    """The table with one more column, last."""
    alone = tabulate(target, table.sample.with_values(y[:, None]), kind)[1]
    if table.settled:
        alone = settle(alone, target, kind)
    return beside(schema, table, target, alone)


def fill_cells(
    law: Distribution,
    X: Array,
    choose: Callable[[Conditionals, int], Array],
    *,
    in_turn: bool,
) -> Array:
    """Give each missing cell the value chosen from its law given the rest of its row.

    With ``in_turn``, the rest includes the cells that were filled before it.
    """
    filled = X.copy()
    for j in np.flatnonzero(np.isnan(X).any(axis=0)).tolist():
        rows = np.isnan(X[:, j])
        filled[rows, j] = choose(
            law.conditionals((filled if in_turn else X)[rows], j), j
        )
    return filled


def draw_cells(law: Distribution, X: Array, rng: np.random.Generator) -> Array:
    """Draw the missing cells of each row together, given its other cells."""
    return fill_cells(law, X, lambda laws, _: laws.sample(1, rng)[:, 0], in_turn=True)


def completed_for(template: Any, schema: Schema, table: Table) -> Table:
    """The table, with its missing cells drawn if the estimator needs complete rows.

    Dropping those rows would bias the fit, and might leave none.
    """
    if table.is_complete or fits_missing(template):
        return table
    law = fit_member(MixtureDensity(), schema, table).law
    X = draw_cells(law, table.sample.X, np.random.default_rng(0))
    return table.with_sample(table.sample.with_values(X))
