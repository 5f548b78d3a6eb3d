"""Taking arrays and the frames of pandas, polars and pyarrow apart, and building them."""

import datetime as dt
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from .._typing import Array

_LIBRARIES = ("pandas", "polars", "pyarrow")


@dataclass(frozen=True, eq=False)
class RawColumn:
    """One column in numpy's terms.

    Attributes
    ----------
    values : ndarray
        Numbers or times, one for each row; or else the distinct labels.
    codes : ndarray of shape (n,) or None
        For labels: each row's position in ``values``, or -1 if it is missing.
    dtype : object
        The container's own dtype.
    declared, ordered : bool
        Whether the dtype lists the labels, and whether it ranks them.
    zoned : bool or None
        Whether times have a zone; None if the container cannot say.
    """

    values: Array
    codes: Array | None = None
    dtype: Any = None
    declared: bool = False
    ordered: bool = False
    zoned: bool | None = None


def library_of(X: Any) -> str | None:
    """The name of the data frame library that X comes from, if any."""
    return _library_of_class(X.__class__)


@lru_cache(32)
def _library_of_class(kind: type) -> str | None:
    packages = (cls.__module__.partition(".")[0] for cls in kind.__mro__)
    return next((name for name in packages if name in _LIBRARIES), None)


def as_container(X: Any, estimator: Any = None) -> Any:
    """X as a frame or a 2-D array, without converting its values."""
    if library := library_of(X):
        if len(getattr(X, "shape", ())) == 2:
            return X
        if library == "pyarrow":
            return X.to_numpy(zero_copy_only=False)[:, None]
        if hasattr(X, "to_frame"):
            return X.to_frame()
        X = np.asarray(X)[..., None]
    if not sparse.issparse(X) and not isinstance(X, np.ndarray):
        array = np.asarray(X)  # which would turn the numbers beside text into text
        X = np.asarray(X, dtype=object) if array.dtype.kind in "US" else array
    if sparse.issparse(X) or X.ndim != 2 or not X.size or X.dtype.kind == "c":
        check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator)
    return X


def column_names(X: Any) -> list[Any] | None:
    """The names of a frame's columns, which need not be text."""
    library = library_of(X)
    if library is None:
        return None
    return list(X.column_names if library == "pyarrow" else X.columns)


def take_apart(X: Any) -> list[RawColumn]:
    """The columns of a frame or a 2-D array."""
    match library_of(X):
        case "pandas":
            return [_from_pandas(column) for _, column in X.items()]
        case "polars":
            return [*map(_from_polars, X.get_columns())]
        case "pyarrow":
            return [*map(_from_arrow, X.columns)]
    return [replace(from_array(column), dtype=X.dtype) for column in X.T]


def from_array(values: Array) -> RawColumn:
    """A flat array, masked or not, of any dtype."""
    if np.ma.is_masked(values):
        blank = {"M": "NaT", "m": "NaT", "f": np.nan}.get(values.dtype.kind)
        values = values if blank else values.astype(object)
        values = np.where(values.mask, np.array(blank, values.dtype), values)  # type: ignore[attr-defined]
    values = np.asarray(values).ravel()
    if values.dtype.kind in "fiuMm":
        return RawColumn(values)
    items = values.tolist()
    try:
        positions = {item: k for k, item in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise TypeError(
            f"Each cell of the argument must be a string or a number, or a time: {error}."
        ) from None
    codes = np.fromiter(map(positions.__getitem__, items), np.intp, len(items))
    return _from_objects(list(positions), codes)


def _is_missing(item: Any) -> bool:
    return item is None or not any((item == item) is true for true in (True, np.True_))


def _from_objects(distinct: list[Any], codes: Array) -> RawColumn:
    """Numbers, times or labels, by what the distinct objects are."""
    present = np.array([not _is_missing(item) for item in distinct] + [False])
    items = [item for item, kept in zip(distinct, present, strict=False) if kept]
    codes = np.where(present, present.cumsum() - 1, -1)[codes]
    types = set(map(type, items))

    def all_are(*classes: type) -> bool:
        return all(issubclass(cls, classes) and cls is not bool for cls in types)

    if all_are(Real, Decimal) and np.timedelta64 not in types:
        return RawColumn(np.array([*items, np.nan], dtype=float)[codes])
    if all_are(dt.timedelta, np.timedelta64):
        unit = "m8" if types == {np.timedelta64} else "m8[us]"
        return _from_times(np.array(items, dtype=unit), codes)
    if all_are(dt.date, np.datetime64):
        unit = "M8" if types in ({dt.date}, {np.datetime64}) else "M8[us]"
        return _from_times(np.array([*map(_in_utc, items)], dtype=unit), codes)
    return RawColumn(np.fromiter(items, object, len(items)), codes)


def _from_times(times: Array, codes: Array) -> RawColumn:
    return RawColumn(np.append(times, np.array("NaT", times.dtype))[codes])


def _in_utc(time: Any) -> Any:
    if getattr(time, "tzinfo", None) is None:
        return time
    return time.astimezone(dt.UTC).replace(tzinfo=None)


def _categories(labels: Any, codes: Any, dtype: Any, ordered: bool) -> RawColumn:
    labels = np.fromiter(labels, object, len(labels))
    codes = np.nan_to_num(np.asarray(codes, float), nan=-1).astype(np.intp)
    return RawColumn(labels, codes, dtype, declared=True, ordered=ordered)


def _from_pandas(column: Any) -> RawColumn:
    dtype = column.dtype
    if hasattr(dtype, "categories"):
        labels = dtype.categories.tolist()
        return _categories(labels, column.array.codes, dtype, bool(dtype.ordered))
    if dtype.kind in "Mm":
        zoned = dtype.kind == "M" and _pandas_zone(dtype) is not None
        tick = "ns" if "[ns" in str(dtype) else "us"
        unit = np.dtype(f"{dtype.kind}8[{tick}]")
        values = column.to_numpy(unit, na_value=unit.type("NaT", tick))
        return RawColumn(values, dtype=dtype, zoned=zoned)
    if dtype.kind in "fiuc":
        plain = isinstance(dtype, np.dtype)
        values = column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan)
        return RawColumn(values, dtype=dtype)
    codes, distinct = column.factorize()
    return replace(_from_objects(distinct.tolist(), codes), dtype=dtype)


def _pandas_zone(dtype: Any) -> Any:
    return getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)


def _from_polars(column: Any) -> RawColumn:
    dtype = column.dtype
    if dtype == import_module("polars").Enum:
        codes = column.to_physical().to_numpy()
        return _categories(dtype.categories.to_list(), codes, dtype, True)
    zoned = getattr(dtype, "time_zone", None) is not None
    return replace(from_array(column.to_numpy()), dtype=dtype, zoned=zoned)


def _from_arrow(column: Any) -> RawColumn:
    dtype = column.type
    if import_module("pyarrow").types.is_dictionary(dtype):
        column = column.combine_chunks()
        labels, codes = column.dictionary.to_pylist(), column.indices.to_numpy(False)
        return _categories(labels, codes, dtype, dtype.ordered)
    zoned = getattr(dtype, "tz", None) is not None
    values = column.to_numpy(zero_copy_only=False)
    return replace(from_array(values), dtype=dtype, zoned=zoned)


def row_values(column: RawColumn) -> Array:
    """One value for each row, with None for a missing label."""
    if column.codes is None:
        return column.values
    return np.append(column.values, [None])[column.codes]


def put_together(
    columns: list[RawColumn], names: list[Any], library: str | None
) -> Any:
    """A frame with the columns' own dtypes; without a library, an array."""
    if library is None:
        arrays = [row_values(column) for column in columns]
        if columns[0].dtype != object and all(
            None not in a for a in arrays if a.dtype == object
        ):
            return np.column_stack(arrays).astype(columns[0].dtype)
        return np.column_stack([*map(_as_objects, arrays)])
    module = import_module(library)
    if library == "pandas":
        series = [_to_pandas(module, column) for column in columns]
        return module.concat(series, axis=1).set_axis(names, axis=1)
    build = _to_polars if library == "polars" else _to_arrow
    series = [build(module, column) for column in columns]
    frame = module.DataFrame if library == "polars" else module.table
    return frame(dict(zip(names, series, strict=True)))


def _as_objects(values: Array) -> Array:
    """Python's own objects, but for nanoseconds, which it would make integers."""
    if values.dtype.name.endswith("[ns]"):
        return np.fromiter(values, object, len(values))
    return values.astype(object)


def _to_pandas(pandas: Any, column: RawColumn) -> Any:
    values, dtype = row_values(column), column.dtype
    series = pandas.Series(values.astype(object) if str(dtype) == "object" else values)
    if column.zoned:
        series = series.dt.tz_localize("UTC").dt.tz_convert(_pandas_zone(dtype))
    holds_gaps = not isinstance(dtype, np.dtype) or dtype.kind not in "biu"
    keep = dtype is None or (not holds_gaps and series.hasnans)
    return series if keep else series.astype(dtype)


def _to_polars(polars: Any, column: RawColumn) -> Any:
    values = row_values(column)
    if values.dtype == object:
        return polars.Series(values.tolist(), dtype=column.dtype)
    series = polars.Series(values, nan_to_null=True)
    return series if column.dtype is None else series.cast(column.dtype)


def _to_arrow(pyarrow: Any, column: RawColumn) -> Any:
    if column.declared and column.codes is not None:
        dtype, codes = column.dtype, column.codes
        indices = pyarrow.array(codes, dtype.index_type, mask=codes < 0)
        labels = pyarrow.array(column.values, dtype.value_type)
        return pyarrow.DictionaryArray.from_arrays(
            indices, labels, ordered=dtype.ordered
        )
    values = pyarrow.array(row_values(column), from_pandas=True)
    return values if column.dtype is None else values.cast(column.dtype, safe=False)
