"""What is drawn of a fitted estimator: its law, its rows, and which part of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from .._core.codecs import Labels
from .._core.containers import as_container, column_names, library_of, take_apart
from .._core.frozen import FrozenDensity
from .._core.reading import check_values
from .._core.schema import Schema
from .._distributions.base import Distribution
from .._meta.foreign import Foreign, as_distribution, final_step, is_ours, thaw
from .._typing import Array
from ._blurred import N_DRAWS, Blurred
from ._feature import MAX_BARS, Feature, describe, level_texts, likeliest
from ._laws import drawable, foreign_law, integrates, is_rough

_MAX_ROWS = 2000
#: One group for each colour of matplotlib's cycle.
_MAX_GROUPS = 10
#: Labels that an axis shows, however many groups there are.
_MIN_LABELS = 8
#: A region's mass then has a standard error of at most 0.004.
_FEW_DRAWS = 20_000


def feature_labels(names: Any, n_features: int) -> list[str]:
    """The column names, or else x, or x0, x1 and so on."""
    if names is None or list(names) == list(range(n_features)):
        return ["x"] if n_features == 1 else [f"x{j}" for j in range(n_features)]
    return [str(name) for name in names]


@dataclass(frozen=True, eq=False)
class View:
    """A law of encoded features, the rows to show, and the same for each group."""

    exact: Distribution
    schema: Schema
    kinds: Sequence[str]
    labels: Sequence[str]
    rows: Array | None
    groups: Mapping[str, "View"] = field(default_factory=dict)
    by: str | None = None
    #: A view of more features, and where these are in it. Its draws serve.
    parent: tuple["View", Array] | None = None

    @classmethod
    def of(cls, estimator: Any, X: Any, features: Any = None, by: Any = None) -> Self:
        """The marginal on some features of any fitted density estimator."""
        law, schema, kinds, rows = _read(estimator, X)
        whole = cls(law, schema, kinds, feature_labels(schema.names, len(schema)), rows)
        if by is not None and not isinstance(by, str | Integral):
            raise ValueError(
                "by must be the name or the position of one of the density's columns; got "
                f"a {type(by).__name__}."
            )
        if isinstance(by, str) and by not in (schema.names or []):
            raise ValueError(
                f"Unknown feature {by!r}: by names a column of the density, so fit it on "
                "a table that has that column as well."
            )
        column = [] if by is None else schema.positions(by).tolist()
        if features is None:
            left_out = column + [
                j
                for j, codec in enumerate(schema.codecs)
                if isinstance(codec, Labels) and not len(codec.labels)
            ]
            kept = [j for j in range(len(schema)) if j not in left_out]
        else:
            kept = schema.positions(features).tolist()
        if not kept or set(kept) & set(column):
            raise ValueError(f"by={by!r} makes the groups, so draw another feature.")
        view = replace(whole[kept + column], parent=None)
        return view._grouped() if column else view

    def __getitem__(self, features: Sequence[int]) -> Self:
        kept = np.array(features)
        return type(self)(
            self.exact.on(kept),
            self.schema[kept],
            [self.kinds[j] for j in kept],
            [self.labels[j] for j in kept],
            None if self.rows is None else self.rows[:, kept],
            {text: group[features] for text, group in self.groups.items()},
            self.by,
            (self, kept),
        )

    def _grouped(self) -> Self:
        """The other features, with a group for each of the last one's likeliest levels."""
        d = len(self.labels) - 1
        column, rest, name = (
            self[[d]],
            replace(self[range(d)], parent=None),
            self.labels[d],
        )
        levels = column.law.levels()
        if self.kinds[d] not in {"categorical", "discrete"} or not len(levels):
            raise ValueError(
                f"by needs a column of labels or levels, and {name!r} is {self.kinds[d]}. "
                "Cut it into bins before the fit, or set its kind in feature_kinds."
            )
        shown, groups = likeliest(column.law, levels, _MAX_GROUPS), {}
        for level, text in zip(
            shown, level_texts(self.schema.codecs[d], shown), strict=True
        ):
            rows = self.rows
            if rows is not None:
                rows = rows[column.law.snap(rows[:, d]) == level, :d]
            law = self.exact.conditional(np.array([d]), np.array([level]))
            groups[text] = replace(rest, exact=law, rows=rows)
        if len(shown) < len(levels):
            name = f"{name} ({len(shown)} of {len(levels)})"
        return replace(rest, groups=groups, by=name)

    @cached_property
    def law(self) -> Distribution:
        """The law that is drawn, of one feature."""
        return drawable(self.exact, self.kinds)

    @cached_property
    def draws(self) -> Array:
        """Seeded draws, which show where the mass is."""
        if self.parent is not None:
            return self.parent[0].draws[:, self.parent[1]]
        return self.exact.sample(_FEW_DRAWS, np.random.default_rng(0))

    @cached_property
    def _many_draws(self) -> Array:
        if self.parent is not None:
            return self.parent[0]._many_draws[:, self.parent[1]]
        return self.exact.sample(N_DRAWS, np.random.default_rng(1))

    def pair_law(self, features: Sequence[Feature]) -> Distribution:
        """The law of two features or, if a grid of it is dear or rough, a blur of its draws."""
        curved = any(feature.span is not None for feature in features)
        if integrates(self.exact) or (curved and is_rough(self.exact)):
            return Blurred(self._many_draws, features)
        return self.exact

    def require(self, n_features: int, mend: str) -> Self:
        """Check the number of features."""
        if len(self.labels) != n_features:
            raise ValueError(
                f"This display shows {n_features} of the features, not "
                f"{len(self.labels)}. {mend}"
            )
        return self

    def shown_rows(self, share: float = 1.0) -> Array | None:
        """The complete rows, or a fixed random part of them if they would blot the page."""
        if self.rows is None:
            return None
        rows = self.rows[~np.isnan(self.rows).any(axis=1)]
        if len(rows) <= (most := int(share * _MAX_ROWS)):
            return rows
        return np.random.default_rng(0).choice(rows, most, replace=False)

    def share_of(self, group: "View") -> float:
        """The share of the rows that a group has."""
        if self.rows is None or group.rows is None:
            return 1.0
        return len(group.rows) / len(self.rows)

    def features(
        self, limits: Any = None, most: tuple[int, int] = (MAX_BARS, MAX_BARS)
    ) -> list[Feature]:
        """How each feature is drawn, within limits that are in the user's own values."""
        d, parts = len(self.labels), list(self.groups.values()) or [self]
        # Groups stand side by side at each label, so they share the room.
        most = min(most[0], max(2 * most[0] // len(parts), _MIN_LABELS)), most[1]
        return [
            describe(
                self.labels[j],
                self.law
                if d == 1
                else drawable(self.exact.on(np.array([j])), [self.kinds[j]]),
                self.schema.codecs[j],
                self.kinds[j],
                [part.draws[:, j] for part in parts],
                pair,
                most,
            )
            for j, pair in enumerate(self._encode_limits(limits))
        ]

    def _encode_limits(self, given: Any) -> list[Any]:
        d = len(self.labels)
        if given is None:
            return [None] * d
        error = ValueError(
            f"limits must be a finite (low, high) per axis; got {given!r}."
        )
        try:
            flat = len(given) == 2 * d
            pairs = [given[2 * j : 2 * j + 2] for j in range(d)] if flat else given
            pairs = [
                None
                if pair is None
                else tuple(self.schema.encode_values(j, list(pair)))
                for j, pair in zip(range(d), pairs, strict=True)
            ]
        except (TypeError, ValueError) as cause:
            raise error from cause
        for pair in pairs:
            if pair is not None and not (
                len(pair) == 2 and -np.inf < pair[0] < pair[1] < np.inf
            ):
                raise error
        return pairs


def _read(
    estimator: Any, X: Any
) -> tuple[Distribution, Schema, list[str], Array | None]:
    """The law of any fitted density estimator, its columns, their kinds, and the rows."""
    if isinstance(estimator, OutlierMixin):
        raise ValueError(
            "An outlier detector is not a density. To draw that of a "
            "DensityOutlierDetector, pass its estimator_."
        )
    if hasattr(estimator, "fit"):
        check_is_fitted(estimator)
    d, (steps, last) = estimator.n_features_in_, final_step(estimator)
    law = as_distribution(estimator, np.zeros((1, d)))
    is_table = tuple(getattr(X, "shape", ()))[1:] == (d,)
    if is_ours(estimator):
        schema, kinds = thaw([*steps, last][0])._schema, list(last.feature_kinds_)
    else:
        schema = Schema.numeric(d, getattr(estimator, "feature_names_in_", None))
        if isinstance(law, Foreign) and is_table and library_of(X):
            schema = replace(Schema.learn(X)[0], names=schema.names)
        kinds = [schema.label_kind(j) or "continuous" for j in range(d)]
    if schema.names is None and is_table:
        schema = replace(schema, names=column_names(X))
    rows = None if X is None else _encode_rows(law, schema, X)
    if isinstance(
        law, Foreign
    ):  # it is known by its scores, and looked for around the rows
        if rows is None:
            raise ValueError(
                f"Pass X, to show where {type(estimator).__name__} has its mass."
            )
        law = foreign_law(estimator, rows[~np.isnan(rows).any(axis=1)], schema, kinds)
    return law, schema, kinds, rows


def _encode_rows(law: Distribution, schema: Schema, X: Any) -> Array:
    """The rows to show. A frame may have more columns than the law, or fewer."""
    frame = as_container(X) if library_of(X) else None
    given = column_names(frame) or []
    shared = [j for j, name in enumerate(schema.names or []) if name in given]
    if not shared or given == schema.names:
        return FrozenDensity(law, schema)._check_queries(X)
    columns, part = dict(zip(given, take_apart(frame), strict=True)), schema[shared]
    rows = np.full((len(X), len(schema)), np.nan)
    rows[:, shared] = part.encode_columns([columns[name] for name in part.names or []])
    check_values(rows, schema)
    return rows
