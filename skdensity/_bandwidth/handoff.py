"""How a fitted selector reaches the next step of a plain pipeline.

A selector cannot rescale its output, since a pipeline applies no Jacobian. It passes
the values on unchanged, tagged with itself and a checksum, and the estimator reads the
tag. A tag that nobody read makes the selector warn at its next ``transform``.
"""

import copy
import zlib
from dataclasses import dataclass
from types import MethodType
from typing import Any, Self

import numpy as np

from .._core.validation import warn
from .._data.table import Table
from .._typing import Array
from ..exceptions import UnusedSelectionWarning

_KEY = "skdensity_selection"


@dataclass
class Receipt:
    """Shared by a fitted selector and its snapshots.

    ``weights`` is the checksum of the weights that it got. ``pending`` says that it has
    sent a tag that nobody has read.
    """

    weights: tuple[int, ...] | None = None
    pending: bool = False


class Tag(str):
    """A snapshot of a fitted selector, and the checksum of the values that it emitted.

    It is text that describes the selection, since a frame's attributes must go into
    JSON. ``table`` is those values as the selector sorted them, if it was fitted on them.
    """

    selector: Any
    checksum: tuple[int, ...] | None
    table: Table | None

    def __new__(cls, selector: Any, checksum: Any, table: Table | None = None) -> Self:
        """Describe the selection."""
        text = f"{type(selector).__name__} {selector.bandwidth_.tolist()}"
        tag = super().__new__(cls, text)
        tag.selector, tag.checksum, tag.table = selector, checksum, table
        return tag

    def __reduce__(self) -> Any:
        return Tag, (self.selector, self.checksum)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # pandas deep-copies attrs, which would detach the receipt


class _Strides(tuple[int, ...]):
    """Strides that carry a selection into joblib's hash, which skips attributes."""

    selection: Any


class _TaggedArray(np.ndarray):
    """An array with an attribute. Nothing derived from it inherits the tag."""

    @property  # type: ignore[misc]
    def strides(self) -> tuple[int, ...]:
        strides, tag = _Strides(super().strides), read(self)
        strides.selection = tag and (str(tag), tag.selector.get_params())
        return strides

    def __array_wrap__(
        self, array: Array, context: Any = None, return_scalar: bool = False
    ) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        return attach, (np.asarray(self), read(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def checksum(values: Array | None) -> tuple[int, ...] | None:
    """A fingerprint of a float array's shape and values, in any memory layout."""
    if values is None:
        return None
    # Long arrays are first summed into lanes, which is ten times faster than hashing.
    lanes = 4093
    whole = len(values) // lanes * lanes
    with np.errstate(over="ignore", invalid="ignore"):
        sums = values[:whole].reshape(-1, lanes, *values.shape[1:]).sum(axis=0)
    return zlib.crc32(
        np.concatenate([sums[:whole], values[whole:]]).tobytes()
    ), *values.shape


def attach(X: Any, tag: Tag | None) -> Any:
    """Tag an array or a data frame."""
    if isinstance(X, np.ndarray):
        X = X.view(_TaggedArray)
    if hasattr(X, "attrs"):
        X.attrs[_KEY] = tag
    else:
        setattr(X, _KEY, tag)
        if not isinstance(X, np.ndarray):  # polars pickles its columns alone
            X.__reduce_ex__ = MethodType(_reduce_frame, X)
    return X


def _reduce_frame(frame: Any, protocol: int) -> Any:
    return attach, (copy.copy(frame), read(frame))


def read(X: Any) -> Tag | None:
    """The tag that X carries, whether or not its values have changed since."""
    tag = getattr(X, "attrs", {}).get(_KEY) or getattr(X, _KEY, None)
    return tag if isinstance(tag, Tag) else None


def send(selector: Any, Xt: Any, rows: Array, table: Table | None = None) -> Any:
    """Tag a selector's output, whose encoded values are ``rows``.

    ``table`` is given when the selector was just fitted on them, and a reader is due.
    """
    if table is None and selector._receipt.pending:
        _warn_unused(
            selector, "no ParzenDensity or HistogramDensity was fitted on its output"
        )
    selector._receipt.pending = table is not None
    return attach(Xt, Tag(copy.copy(selector), checksum(rows), table))


def receive(
    tag: Tag, estimator: Any, rows: Array, weights: Array | None, wanted: bool
) -> tuple[Any, Table | None]:
    """The selector that an estimator should use, if any, and its table if that serves."""
    sent, name = tag.selector, type(estimator).__name__
    if not wanted:
        _warn_unused(sent, f"{name} has a bandwidth or bins of its own")
    elif tag.checksum != checksum(rows):
        _warn_unused(sent, "a step before this estimator changed the values")
    elif sent._receipt.weights not in {None, checksum(weights)}:
        raise ValueError(
            f"{type(sent).__name__} got a sample_weight that {name} did not. Pass the "
            "same weights to both steps, or to the last one only."
        )
    else:
        sent._receipt.pending = False
        if sent._receipt.weights is None and weights is not None:
            return sent._unfitted(), None
        return copy.copy(sent), tag.table
    return None, None


def _warn_unused(selector: Any, cause: str) -> None:
    selector._receipt.pending = False
    name = type(selector).__name__
    warn(
        UnusedSelectionWarning(
            f"The bandwidth that {name} selected went unused: {cause}. Put it directly "
            f"before such an estimator with bandwidth='auto', or give that estimator "
            f"bandwidth={name}(), which also works inside another."
        )
    )
