"""How a fitted selector reaches the next step of a plain pipeline.

A selector cannot rescale its output, since a pipeline applies no Jacobian. It passes
the values on unchanged, tagged with itself and a checksum, and the estimator reads the
tag. A tag that nobody read makes the selector warn at its next ``transform``.
"""

import copy
import zlib
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np

from .._typing import Array

_KEY = "skdensity_selection"


@dataclass
class Receipt:
    """Shared by a selector and its snapshots; the estimator signs it."""

    pending: bool = False


@dataclass(frozen=True, eq=False)
class Tag:
    """A snapshot of a fitted selector, and the checksum of the values that it emitted.

    ``sample`` is those values as the selector sorted them, if it was fitted on them.
    """

    selector: Any
    checksum: tuple[int, ...] | None
    sample: Any = None

    def __reduce__(self) -> Any:
        return Tag, (self.selector, self.checksum)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Tag":
        return self  # pandas deep-copies attrs, which would detach the receipt


class _TaggedArray(np.ndarray):
    """An array with an attribute. Nothing derived from it inherits the tag."""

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
