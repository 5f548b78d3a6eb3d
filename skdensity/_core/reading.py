"""The one place where an estimator's input is checked and encoded."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._data.kinds import CONTINUOUS
from .._data.sample import Sample
from .._data.table import Table
from .._typing import Array
from ..exceptions import DegenerateDataWarning
from .codecs import Labels
from .containers import as_container, library_of
from .schema import Schema
from .validation import check_weights, warn

#: Largest magnitude of a training value: differences must not overflow.
MAX_VALUE = 1e300
# A column of at least this many labels, and fewer than two rows for each, names its
# rows. A convention: no law over such labels can be learned.
_MIN_IDENTIFIERS = 20


def _checked_container(estimator: Any, X: Any, reset: bool) -> Any:
    """X as a frame or an array, once its names and width are recorded or checked."""
    X = as_container(X, estimator)
    if library_of(X) or hasattr(estimator, "feature_names_in_"):
        if not all(X.shape):
            as_container(np.empty(X.shape), estimator)
    elif reset:  # scikit-learn's check takes longer than a small fit
        estimator.n_features_in_ = X.shape[1]
        return X
    elif X.shape[1] == estimator.n_features_in_:
        return X
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def record_columns(estimator: Any, schema: Schema) -> None:
    """Give an estimator the columns that it is fitted on."""
    estimator._schema, estimator.n_features_in_ = schema, len(schema)
    if (names := schema.feature_names) is not None:
        estimator.feature_names_in_ = names


def check_values(
    X: Array, schema: Schema, limit: float = np.finfo(float).max, missing: str = ""
) -> None:
    """Refuse values above a limit. With ``missing``, refuse NaN too and give that advice."""
    flat = X.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(flat @ flat):  # the quickest pass over the values
            return
    if (bad := (np.abs(X) > limit) | (np.isnan(X) & bool(missing))).any():
        row, j = np.argwhere(bad)[0]
        where = f"in {schema.labels[j]}, row {row}"
        if np.isnan(X[row, j]):
            raise ValueError(
                f"X contains NaN {where}: a missing or masked cell. {missing}"
            )
        raise ValueError(
            f"X contains {X[row, j]:g} {where}. Values must be finite, and at most "
            f"{limit:.2g} in size."
        )


def read_queries(estimator: Any, X: Any, *, finite: bool = True) -> Array:
    """Rows for a fitted estimator, as float64 of shape (m, d) with NaN where missing."""
    X = estimator._schema.encode(_checked_container(estimator, X, reset=False))
    if finite:
        check_values(X, estimator._schema)
    return X


def read_rows(
    estimator: Any, X: Any, feature_kinds: Any = "auto", *, allow_missing: bool = False
) -> tuple[Schema, Array]:
    """The schema and the encoded values of training rows. It records their names."""
    schema, rows = Schema.learn(_checked_container(estimator, X, True), feature_kinds)
    estimator._schema = schema
    advice = "" if allow_missing else missing_advice(estimator)
    check_values(rows, schema, MAX_VALUE, advice)
    return schema, rows


def missing_advice(estimator: Any) -> str:
    """What to do about incomplete rows, for an estimator that cannot fit on them."""
    return (
        f"{type(estimator).__name__} fits on complete rows only: drop or impute the "
        "others, or use MixtureDensity, which fits on them."
    )


def read_table(
    estimator: Any,
    X: Any,
    sample_weight: Any = None,
    feature_kinds: Any = "auto",
    *,
    allow_missing: bool = False,
) -> tuple[Schema, Table]:
    """Check and encode training rows and their weights; the kinds are not settled yet.

    With ``allow_missing``, a column of identifiers is left out, as if it were missing.
    """
    schema, rows = read_rows(estimator, X, feature_kinds, allow_missing=allow_missing)
    sample = Sample.weigh(rows, check_weights(sample_weight, len(rows)))
    schema, table = tabulate(schema, sample, feature_kinds, allow_missing=allow_missing)
    estimator._schema = schema
    return schema, table


def tabulate(
    schema: Schema, sample: Sample, feature_kinds: Any, *, allow_missing: bool = False
) -> tuple[Schema, Table]:
    """Refuse the columns that have nothing to learn from, and make the table."""
    labels, codecs = schema.labels, list(schema.codecs)
    if allow_missing and (empty := np.isnan(sample.X).all(axis=0)).any():
        j = int(empty.argmax())
        raise ValueError(
            f"Every value of {labels[j]} is missing (NaN). Drop that column."
        )
    for j, kind in enumerate(schema.requested_kinds(feature_kinds)):
        codec = codecs[j]
        if kind == "auto" and isinstance(codec, Labels) and _names_rows(sample, j):
            cause = f"Most rows have a label of their own in {labels[j]}: identifiers."
            if not allow_missing:
                raise ValueError(
                    f"{cause} Drop that column, or make it categorical in feature_kinds."
                )
            warn(DegenerateDataWarning(f"{cause} That column is left out."))
            codecs[j] = codec.forget()
            sample.X[:, j] = 0
    d = len(schema)
    table = Table(
        sample, (CONTINUOUS,) * d, schema.support(None), labels, ("auto",) * d
    )
    return replace(schema, codecs=tuple(codecs)), table


def _names_rows(sample: Sample, j: int) -> bool:
    seen = ~np.isnan(x := sample.X[:, j])
    n_labels = np.count_nonzero(np.bincount(x[seen].astype(np.intp)))
    n_rows = sample.weights @ seen if sample.whole else seen.sum()
    return bool(n_labels >= _MIN_IDENTIFIERS and n_labels > n_rows / 2)


def settle(
    table: Table,
    schema: Schema,
    feature_kinds: Any = "auto",
    bounds: Any = None,
    periodic: Any = False,
) -> Table:
    """Give a table its bounds and the kind of each column.

    What is left at its default keeps what an outer estimator has settled.
    """
    if bounds is not None or periodic is not False:
        table = replace(table, support=schema.support(bounds, periodic))
        table.check_support()
    requested = schema.requested_kinds(feature_kinds)
    for j, kind in enumerate(requested):
        if by_dtype := schema.label_kind(j):
            requested[j] = kind if kind in {"discrete", "categorical"} else by_dtype
        elif kind == "auto" and table.support.periodic[j]:
            requested[j] = "continuous"
    coded = [schema.label_kind(j) is not None for j in range(len(schema))]
    return table.with_kinds(requested, coded)
