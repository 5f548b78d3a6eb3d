"""Numbers, times and labels as float64, with NaN for a missing cell; and back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._typing import Array
from .containers import RawColumn, row_values

# A column must span this many floats, or its values cannot be told apart.
_MIN_FLOATS = 1000
_DAY = np.timedelta64(1, "D")


class Codec(ABC):
    """How one column is written as floats. ``label`` names it in messages."""

    @abstractmethod
    def encode(self, column: RawColumn, label: str) -> Array:
        """The floats that stand for a column, of shape (n,)."""

    @abstractmethod
    def decode(self, x: Array) -> RawColumn:
        """The column that some floats stand for."""


def learn_codec(column: RawColumn, label: str, numeric: bool) -> Codec:
    """The codec of a training column. ``numeric`` reads even its labels as numbers."""
    if column.codes is not None and not numeric:
        labels = column.values.tolist()
        if not column.declared:
            labels.sort(key=_sorting_key)
        blank = replace(column, values=np.fromiter(labels, object, len(labels)))
        return Labels(replace(blank, codes=None))
    if column.codes is not None:
        return Numbers(None)
    if column.values.dtype.kind in "Mm":
        codec = Times(replace(column, values=column.values[:0].copy()))
        if len(times := column.values[~np.isnat(column.values)]):
            ends = np.array([times.min(), times.max()])
            low, high = codec.encode(RawColumn(ends), label)
            _check_precision(low, high, ends[0] < ends[1], label)
        return codec
    if column.values.dtype.kind in "iu":
        low, high = int(column.values.min()), int(column.values.max())
        if max(-low, high) > 2**53:
            _check_precision(low, high, low < high, label)
    return Numbers(column.dtype)


def _sorting_key(label: Any) -> tuple[str, Any]:
    return type(label).__name__, label if isinstance(label, int | float) else str(label)


def _check_precision(low: float, high: float, varies: bool, label: str) -> None:
    if varies and high - low < _MIN_FLOATS * np.spacing(float(max(-low, high))):
        raise ValueError(
            f"The values of {label} are so close together, for their size, that as floats "
            "they would lose their precision. Subtract an offset first."
        )


@dataclass(frozen=True, eq=False)
class Numbers(Codec):
    """Numbers stand for themselves. ``dtype`` is the container's own, if known."""

    dtype: Any = None

    def encode(self, column: RawColumn, label: str) -> Array:
        """The values; labels must read as numbers."""
        if column.codes is None and column.values.dtype.kind in "fiu":
            return column.values
        try:
            if column.codes is not None:
                return np.append(column.values.astype(float), np.nan)[column.codes]
        except (TypeError, ValueError):
            pass
        raise ValueError(
            f"X has values that are not numbers in {label}, such as "
            f"{column.values[0]!r}, but that column is read as numbers."
        )

    def decode(self, x: Array) -> RawColumn:
        """The values; whole and within range for an integer dtype."""
        name = str(self.dtype).lower().removesuffix("[pyarrow]")
        if name.startswith(("int", "uint")):
            limits = np.iinfo(name)
            x = np.rint(x.clip(limits.min, np.nextafter(limits.max + 0.5, 0)))
        return RawColumn(x, dtype=self.dtype)


@dataclass(frozen=True, eq=False)
class Times(Codec):
    """Dates are days since 1970 in UTC, and durations are days."""

    blank: RawColumn

    @property
    def _zero(self) -> Any:
        return np.zeros((), f"{self.blank.values.dtype.kind}8[D]")

    @property
    def are_dates(self) -> bool:
        """Whether they are points in time, rather than durations."""
        return self.blank.values.dtype.kind == "M"

    def encode(self, column: RawColumn, label: str) -> Array:
        """Days; text is read as ISO 8601."""
        values, kind = row_values(column), self.blank.values.dtype.kind
        if values.dtype.kind == "f" and np.all(~np.isfinite(values)):
            return values
        if values.dtype == object and self.are_dates:
            values = values.astype("M8[us]")
        if values.dtype.kind != kind:
            wanted = "dates" if self.are_dates else "durations"
            raise ValueError(f"X must hold {wanted} in {label}; got {values[0]!r}.")
        if {column.zoned, self.blank.zoned} == {True, False}:
            raise ValueError(
                f"The times of {label} have a zone in only one of the training rows and "
                "X, so they cannot be compared. Give both a zone, or neither."
            )
        return (values - self._zero) / _DAY

    def decode(self, x: Array) -> RawColumn:
        """Times, to the day for plain dates and otherwise to the microsecond or finer."""
        unit = np.datetime_data(self.blank.values.dtype)[0]
        tick = np.ones((), f"m8[{unit}]" if unit in {"D", "ns"} else "m8[us]")
        with np.errstate(over="ignore"):
            ticks = np.rint(x * (_DAY / tick))
        spans = np.where(np.abs(ticks) < 9e18, ticks, np.nan).astype(tick.dtype)
        return replace(self.blank, values=self._zero + spans)


@dataclass(frozen=True, eq=False)
class Labels(Codec):
    """A label is its position among the known ones, and any other label comes last."""

    blank: RawColumn

    @property
    def labels(self) -> Array:
        """The known labels, in order."""
        return self.blank.values

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: k for k, label in enumerate(self.labels.tolist())}

    def forget(self) -> "Labels":
        """The codec that knows no label, and so tells none apart."""
        dtype = None if self.blank.declared else self.blank.dtype
        return Labels(RawColumn(self.labels[:0].copy(), dtype=dtype))

    def encode(self, column: RawColumn, label: str) -> Array:
        """Positions."""
        values, codes = column.values, column.codes
        if codes is None:  # the categories may be numbers or times
            values, codes = np.unique(values, return_inverse=True)
            codes[values[codes] != values[codes]] = -1
        other = len(self.labels)
        positions = [self._positions.get(value, other) for value in values.tolist()]
        return np.array([*positions, np.nan])[codes]

    def decode(self, x: Array) -> RawColumn:
        """Labels; a position that has none is missing."""
        codes = np.where((x >= 0) & (x < len(self.labels)), np.rint(x), -1)
        return replace(self.blank, codes=codes.astype(np.intp))
