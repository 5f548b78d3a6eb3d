"""A density in the original units, estimated on transformed data."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import RobustScaler

from .._core.schema import Schema
from .._core.weighting import MAX_REPEATED_ROWS
from .._data.sample import Sample
from .._data.support import Support
from .._data.table import Table
from .._distributions.base import Distribution
from .._distributions.truncated import truncate
from .._parzen.estimator import ParzenDensity
from .._typing import Array
from ..base import BaseDensity
from .foreign import check_normalized
from .jacobians import (
    check_transformer,
    image,
    knows_its_columns,
    pull_back,
    read_stages,
)
from .members import fit_member

# Bounds further than this many data ranges from the data hold back no real mass.
_FAR = 20


class TransformedDensity(BaseDensity):
    """Estimate a density on transformed data, and give it in the original units.

    With z = T(x), the density is p(x) = q(T(x)) ``|det T'(x)|``. A plain ``Pipeline``
    leaves the second factor out, so its scores are those of z.

    Parameters
    ----------
    transformer : transformer, default=None
        An invertible affine transformer, such as a scaler or PCA with all its
        components; a ``PowerTransformer``; a ``FunctionTransformer`` that is strictly
        monotone in each feature, such as a logarithm; or a ``Pipeline`` of those. Any
        other is refused. The default is a ``RobustScaler``.
    estimator : density estimator, default=None
        Fitted on the transformed rows; ``ParzenDensity()`` by default. Its own
        ``bandwidth`` and ``bounds`` are in the transformed units. Where the
        transformer's values are bounded, as a square root's are, it gets those
        ``bounds`` if it takes any, and is otherwise cut off there.
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical": one for all columns, or a
        dict by column name or position. "auto" goes by dtype, and then by the values.
        The transformer sees the continuous values only, and is fitted for each common
        combination of levels. With several columns, a ``FunctionTransformer`` or a frozen
        one is written for them all, so "auto" then leaves every number continuous.

    Attributes
    ----------
    transformer_ : transformer
        The fitted transformer. It is fitted without relative weights, and with whole
        ones as repeats: the density has mass 1 behind any invertible map.
    estimator_ : estimator
        The fitted density of the transformed rows.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if `X` had any.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> from skdensity.datasets import lognormal
    >>> X = lognormal().sample(1000, random_state=0)
    >>> model = TransformedDensity(FunctionTransformer(np.log)).fit(X)
    >>> model.pdf([[-1.0], [1.0]]).round(1)
    array([0. , 0.4])
    """

    def __init__(
        self,
        transformer: Any = None,
        estimator: Any = None,
        *,
        feature_kinds: Any = "auto",
    ):
        self.transformer = transformer
        self.estimator = estimator
        self.feature_kinds = feature_kinds

    def _numbers_are_continuous(self, table: Table) -> bool:
        return len(table.kinds) > 1 and knows_its_columns(self.transformer)

    def _fit_continuous(self, table: Table) -> Distribution:
        sample, d = table.sample, table.sample.n_features
        transformer = RobustScaler() if self.transformer is None else self.transformer
        estimator = ParzenDensity() if self.estimator is None else self.estimator
        check_normalized("estimator", estimator)
        check_transformer(transformer)
        self.transformer_ = _fit_transformer(clone(transformer), sample)
        stages, Z = read_stages(self.transformer_, table, self._warnings)

        schema = Schema.numeric(d)
        inner = replace(
            table,
            sample=Sample(Z, sample.counts, sample.whole),
            support=schema.support(_near_bounds(image(stages, table.support), Z)),
            labels=[f"{label}, after the transformer" for label in table.labels],
            whole=None,
        )
        try:
            member = fit_member(estimator, schema, inner)
        except ValueError as error:
            error.add_note("The estimator sees the rows in their transformed units.")
            raise
        self.estimator_ = member.estimator
        self._warnings += member.warnings
        return truncate(pull_back(member.law, stages), table.support)


def _fit_transformer(transformer: Any, sample: Sample) -> Any:
    """Fit on a copy of the rows, which a transformer with ``copy=False`` overwrites."""
    if isinstance(transformer, FrozenEstimator):
        return transformer
    if sample.whole and sample.counts is not None and sample.total <= MAX_REPEATED_ROWS:
        return transformer.fit(sample.X.repeat(sample.counts.astype(int), axis=0))
    return transformer.fit(sample.X.copy())


def _near_bounds(box: Support, Z: Array) -> list[tuple[float, float]] | None:
    """The sides of the box that the density of the rows may reach, if there are any."""
    reach = _FAR * np.ptp(Z, axis=0)
    low = np.where(box.low > Z.min(axis=0) - reach, box.low, -np.inf)
    high = np.where(box.high < Z.max(axis=0) + reach, box.high, np.inf)
    if np.isinf(low).all() and np.isinf(high).all():
        return None
    # Rounding may leave a row just outside.
    low, high = np.minimum(low, Z.min(axis=0)), np.maximum(high, Z.max(axis=0))
    return list(zip(low.tolist(), high.tolist(), strict=True))
