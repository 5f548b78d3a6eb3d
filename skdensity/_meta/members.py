"""Fitting any density estimator on rows that an outer estimator has encoded."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._core.methods import DistributionMethods
from .._core.reading import MAX_VALUE, check_values, missing_advice, settle
from .._core.schema import Schema
from .._data.table import Table
from .._distributions.base import Distribution
from .._distributions.mixed import Mixed
from .._distributions.strata import combine_strata, stratify
from .._distributions.truncated import truncate
from .._mixture.estimator import MixtureDensity
from ..base import BaseDensity
from .foreign import as_distribution, final_step, fit_to_sample, is_ours, set_columns


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted clone, its law of the encoded rows, and the warnings that it held back."""

    estimator: Any
    law: Distribution
    warnings: list[Warning] = field(default_factory=list)


def fits_missing(template: Any) -> bool:
    """Whether an estimator can be fitted on incomplete rows."""
    frozen = isinstance(template, FrozenEstimator)
    return frozen or (isinstance(template, BaseDensity) and template._fits_missing)


def settle_for(template: Any, schema: Schema, table: Table) -> Table:
    """The table with the kinds that an estimator would find, for its parts to share."""
    if isinstance(template, BaseDensity):
        return clone(template)._settle(schema, table)
    if is_ours(template):
        return settle(table, schema)
    return settle(table, schema, schema.continuous_numbers(table.requested))


def fit_member(
    template: Any, schema: Schema, table: Table, target: int | None = None
) -> Member:
    """Fit a clone. It keeps the table's bounds, and its kinds if they are settled.

    The library's estimators also take the schema, so they go by the user's names and labels.
    ``target`` is a feature whose law given the others is all that will be asked for.
    """
    if isinstance(template, FrozenEstimator):
        return Member(template, _frozen_law(template, schema, table))
    if not fits_missing(template):
        check_values(table.sample.X, schema, MAX_VALUE, missing_advice(template))
    estimator = clone(template, safe=False)
    if isinstance(estimator, BaseDensity):
        if isinstance(estimator, MixtureDensity) and target is not None:
            estimator._fit_for(target, schema, table)
        else:
            estimator._fit_table(schema, table)
        law = truncate(estimator.distribution_, table.support)
        return Member(estimator, law, estimator._warnings)
    if is_ours(
        estimator
    ):  # inside a pipeline or a search, which sees an array of codes
        table = table if table.settled else settle(table, schema)
        kinds = [kind.name if kind.has_levels else "auto" for kind in table.kinds]
        set_columns(estimator, "feature_kinds", kinds, "auto")
        return _fit_foreign(estimator, table)
    if not table.settled:
        table = settle(table, schema, schema.continuous_numbers(table.requested))
    if table.is_continuous:
        return _fit_foreign(estimator, table)
    fitted: list[Member] = []

    def fit(part: Table) -> Distribution:
        fitted.append(_fit_foreign(clone(template, safe=False), part))
        return fitted[-1].law

    law = Mixed(
        combine_strata(table, stratify(table), fit), table.layout, table.support
    )
    return Member(fitted[-1].estimator if fitted else estimator, law)


def _fit_foreign(estimator: Any, table: Table) -> Member:
    box = table.support
    if box.bounded.any():
        set_columns(estimator, "bounds", np.c_[box.low, box.high].tolist())
    fit_to_sample(estimator, table.sample)
    return Member(estimator, truncate(as_distribution(estimator, table.sample.X), box))


def _frozen_law(frozen: FrozenEstimator, schema: Schema, table: Table) -> Distribution:
    last = final_step(frozen)[1]
    if getattr(last, "n_features_in_", len(schema)) != len(schema) or (
        isinstance(last, DistributionMethods) and not last._schema.encodes_like(schema)
    ):
        raise ValueError(
            "The frozen estimator was fitted on other columns, or on other labels. Give "
            "both tables the same columns, with the same categorical dtypes."
        )
    return truncate(as_distribution(frozen, table.sample.X, schema), table.support)
