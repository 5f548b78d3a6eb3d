"""The columns that an estimator was fitted on: their names, and how each is encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._data.kinds import KINDS
from .._data.support import Support
from .._typing import Array
from .codecs import Codec, Labels, Numbers, Times, learn_codec
from .containers import (
    column_names,
    from_array,
    library_of,
    put_together,
    row_values,
    take_apart,
)
from .validation import check_option


def _is_float_array(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind == "f" and not np.ma.is_masked(X)


@dataclass(frozen=True, eq=False)
class Schema:
    """Turns frames and arrays into float64 of shape (n, d), and back.

    Attributes
    ----------
    codecs : tuple of Codec
    names : list or None
        The frame's column names, which need not be text.
    library : str or None
        The library of that frame.
    """

    codecs: tuple[Codec, ...]
    names: list[Any] | None = None
    library: str | None = None

    @classmethod
    def numeric(cls, n_features: int, names: Any = None) -> Self:
        """The schema of plain numbers."""
        return cls((Numbers(),) * n_features, None if names is None else list(names))

    @classmethod
    def learn(cls, X: Any, feature_kinds: Any = "auto") -> tuple[Self, Array]:
        """The schema of a frame or a 2-D array, and its encoded values."""
        schema = cls.numeric(X.shape[1], column_names(X))
        if _is_float_array(X):
            return schema, np.asarray(X, dtype=float)
        columns, kinds = take_apart(X), schema.requested_kinds(feature_kinds)
        codecs = tuple(
            learn_codec(column, label, kind in {"continuous", "inflated"})
            for column, label, kind in zip(columns, schema.labels, kinds, strict=True)
        )
        schema = replace(schema, codecs=codecs, library=library_of(X))
        return schema, schema.encode_columns(columns)

    def __len__(self) -> int:
        return len(self.codecs)

    def __getitem__(self, features: Any) -> Self:
        names = None if self.names is None else [self.names[j] for j in features]
        return replace(
            self, codecs=tuple(self.codecs[j] for j in features), names=names
        )

    @property
    def labels(self) -> list[str]:
        """How messages name each column."""
        return [f"column {name!r}" for name in self.names or range(len(self))]

    @property
    def feature_names(self) -> Array | None:
        """The names, if scikit-learn would keep them: when all are text."""
        if self.names is None or not all(isinstance(n, str) for n in self.names):
            return None
        return np.array(self.names, dtype=object)

    @property
    def is_numeric(self) -> bool:
        """Whether every column holds numbers."""
        return all(isinstance(codec, Numbers) for codec in self.codecs)

    def encodes_like(self, other: "Schema") -> bool:
        """Whether both give the same floats for the same rows."""

        def keys(schema: Schema) -> list[Any]:
            return [
                c.labels.tolist() if isinstance(c, Labels) else type(c)
                for c in schema.codecs
            ]

        named = self.names is None or other.names is None or self.names == other.names
        return named and keys(self) == keys(other)

    def as_floats(self) -> Self:
        """The same columns, with numbers that decode as floats whatever their dtype was."""
        codecs = [Numbers() if isinstance(c, Numbers) else c for c in self.codecs]
        return replace(self, codecs=tuple(codecs))

    def encode(self, X: Any) -> Array:
        """The values of a frame or a 2-D array that has these columns."""
        if _is_float_array(X) and self.is_numeric:
            return np.asarray(X, dtype=float)
        return self.encode_columns(take_apart(X))

    def encode_columns(self, columns: Sequence[Any]) -> Array:
        """The values of these columns, once taken apart."""
        X = np.empty((len(self), len(row_values(columns[0]))))
        for x, codec, column, label in zip(
            X, self.codecs, columns, self.labels, strict=True
        ):
            x[:] = codec.encode(column, label)
        return X.T

    def encode_values(self, feature: int, values: Sequence[Any]) -> Array:
        """Some values of one feature, given as Python objects."""
        column = from_array(np.fromiter(values, object, len(values)))
        return self.codecs[feature].encode(column, self.labels[feature]).astype(float)

    def encode_condition(self, feature: int, value: Any) -> float:
        """A value to condition on: finite or missing, and no label that was never seen."""
        codec, x = self.codecs[feature], self.encode_values(feature, [value])[0]
        where = f"Cannot condition on {value!r} in {self.labels[feature]}"
        if np.isinf(x):
            raise ValueError(f"{where}: values must be finite.")
        if isinstance(codec, Labels) and x >= len(codec.labels) > 0:
            raise ValueError(
                f"{where}: fit saw no such label, only such as {list(codec.labels[:8])}."
            )
        return float(x)

    def decode(self, X: Array, as_frame: bool | str = "auto") -> Any:
        """Rows as the user gave them: a frame if asked for, or if not all are numbers."""
        if self.is_numeric and as_frame is not True:
            return X
        columns = [codec.decode(x) for codec, x in zip(self.codecs, X.T, strict=True)]
        library = self.library or ("pandas" if as_frame is True else None)
        if as_frame is False and library:
            library, columns = None, [replace(c, dtype=object) for c in columns]
        return put_together(columns, self.names or [*range(len(self))], library)

    def decode_values(self, feature: int, x: Array) -> Array:
        """Some values of one feature, as an array of the same shape."""
        codec = self.codecs[feature]
        if isinstance(codec, Numbers):
            return x
        if isinstance(codec, Times) and codec.blank.zoned and self.library == "pandas":
            values = self[[feature]].decode(x.reshape(-1, 1)).to_numpy()
        else:
            values = row_values(codec.decode(x.ravel()))
        return values.reshape(x.shape)

    def positions(self, features: Any) -> Array:
        """Distinct positions of one or more features, given by position or name."""
        d, names, positions = len(self), self.names or [], []
        for feature in [features] if np.isscalar(features) else features:
            if isinstance(feature, Integral) and -d <= int(feature) < d:
                positions.append(int(feature) % d)
            elif feature in names:
                positions.append(names.index(feature))
            else:
                known = f" or a name in {names}" if names else ""
                raise ValueError(
                    f"Unknown feature {feature!r}: give a position below {d}{known}."
                )
        if not positions or len(set(positions)) < len(positions):
            raise ValueError(
                f"Give at least one feature, and none twice; got {features!r}."
            )
        return np.array(positions)

    def per_feature(self, given: Mapping[Any, Any], default: Any) -> list[Any]:
        """A dict by column as a list, with a default for the other columns."""
        values = [default] * len(self)
        for j, value in zip(
            self.positions(list(given)) if given else [], given.values(), strict=True
        ):
            values[j] = value
        return values

    def requested_kinds(self, feature_kinds: Any) -> list[str]:
        """The ``feature_kinds`` parameter as a kind, or "auto", for each column."""
        if isinstance(feature_kinds, Mapping):
            kinds = self.per_feature(feature_kinds, "auto")
        elif isinstance(feature_kinds, list | tuple) and len(feature_kinds) == len(
            self
        ):
            kinds = list(feature_kinds)
        else:
            kinds = [feature_kinds] * len(self)
        return [check_option("feature_kinds", k, ("auto", *KINDS)) for k in kinds]

    def label_kind(self, feature: int) -> str | None:
        """The kind that a column of labels has by its dtype; None for other columns."""
        codec = self.codecs[feature]
        if not isinstance(codec, Labels):
            return None
        return "discrete" if codec.blank.ordered else "categorical"

    def continuous_numbers(self, kinds: Sequence[str]) -> list[str]:
        """The same kinds, with "continuous" for the "auto" of all but labels."""
        return [
            "continuous" if kind == "auto" and not self.label_kind(j) else kind
            for j, kind in enumerate(kinds)
        ]

    def support(self, bounds: Any, periodic: Any = False) -> Support:
        """Read ``bounds`` and ``periodic``. One value for all passes over the labels."""
        if bounds is None and periodic is False:
            return Support.everywhere(len(self))
        free = [self.label_kind(j) is None for j in range(len(self))]
        if isinstance(periodic, Mapping):
            periodic = self.per_feature(periodic, False)
        elif periodic is True:
            periodic = free
        if isinstance(bounds, Mapping):
            bounds = self.per_feature(bounds, None)
        elif _is_pair(bounds):
            bounds = [bounds if is_free else None for is_free in free]
        if hasattr(bounds, "__len__") and len(bounds) == len(self):
            bounds = [self._encode_bounds(j, pair) for j, pair in enumerate(bounds)]
        return Support.parse(bounds, len(self), periodic)

    def _encode_bounds(self, feature: int, pair: Any) -> Any:
        if isinstance(self.codecs[feature], Numbers) or not _is_pair(pair):
            return pair
        if self.label_kind(feature) and any(side is not None for side in pair):
            raise ValueError(
                f"{self.labels[feature]} holds labels, which have no bounds."
            )
        return [s if s is None else self.encode_values(feature, [s])[0] for s in pair]


def _is_pair(bounds: Any) -> bool:
    sized = hasattr(bounds, "__len__") and not isinstance(bounds, str)
    return sized and len(bounds) == 2 and all(np.ndim(side) == 0 for side in bounds)
