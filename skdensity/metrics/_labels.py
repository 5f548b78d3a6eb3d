"""One encoding for two tables, each of which numbers its labels in its own way."""

from dataclasses import replace

import numpy as np

from .._core.codecs import Codec, Labels, Times
from .._core.schema import Schema
from .._typing import Array


def _contents(codec: Codec) -> str:
    if isinstance(codec, Times):
        return "dates" if codec.are_dates else "durations"
    return "labels" if isinstance(codec, Labels) else "numbers"


def common_schema(first: Schema, second: Schema) -> Schema:
    """The first schema, with the labels of the second after its own."""
    names, others = first.names or [], second.names or []
    if names != others and set(names) == set(others):
        raise ValueError(
            f"The columns are in different orders, {names} and {others}. Reorder them."
        )
    codecs = []
    for a, b, label in zip(first.codecs, second.codecs, first.labels, strict=True):
        if _contents(a) != _contents(b):
            raise ValueError(
                f"Cannot compare {_contents(a)} with {_contents(b)} in {label}. Give it "
                "the same dtype on both sides."
            )
        if isinstance(a, Labels) and isinstance(b, Labels):
            labels = np.fromiter(dict.fromkeys([*a.labels, *b.labels]), object)
            a = Labels(replace(a.blank, values=labels))
        codecs.append(a)
    return replace(first, codecs=tuple(codecs))


def recode(X: Array, source: Schema, target: Schema) -> Array:
    """Rows that one schema has encoded, as another would encode them."""
    X = X.copy()
    for j, codec in enumerate(source.codecs):
        if isinstance(codec, Labels):
            X[:, j] = target.codecs[j].encode(codec.decode(X[:, j]), source.labels[j])
    return X
