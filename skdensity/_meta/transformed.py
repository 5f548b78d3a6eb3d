"""A density in the original units, estimated on transformed data."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import RobustScaler

from .._data.sample import Sample
from .._data.support import Support
from .._distributions.base import Distribution
from .._parzen.estimator import ParzenDensity
from .._typing import Array
from ..base import BaseDensity
from .foreign import (
    MAX_REPEATED_ROWS,
    as_distribution,
    check_normalized,
    fit_to_sample,
    named_warnings,
    set_bounds,
)
from .jacobians import check_transformer, image, pull_back, read_stages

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

    Attributes
    ----------
    transformer_ : transformer
        The fitted transformer. It is fitted without relative weights, and with whole
        ones as repeats: the density has mass 1 behind any invertible map.
    estimator_ : estimator
        The fitted density of the transformed rows.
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

    def __init__(self, transformer: Any = None, estimator: Any = None):
        self.transformer = transformer
        self.estimator = estimator

    def _fit(self, sample: Sample) -> Distribution:
        transformer = RobustScaler() if self.transformer is None else self.transformer
        estimator = ParzenDensity() if self.estimator is None else self.estimator
        check_normalized("estimator", estimator)
        check_transformer(transformer)
        self.transformer_ = _fit_transformer(clone(transformer), sample)
        stages, Z = read_stages(self.transformer_, sample)
        box = image(stages, sample.n_features)

        self.estimator_ = clone(estimator)
        if bounds := _near_bounds(box, Z):
            set_bounds(self.estimator_, bounds)
        try:
            with named_warnings(self, "After the transformer: "):
                fit_to_sample(self.estimator_, Sample(Z, sample.counts, sample.whole))
        except ValueError as error:
            error.add_note("The estimator sees the rows in their transformed units.")
            raise
        law = as_distribution(self.estimator_, Z)
        return pull_back(law, stages)


def _fit_transformer(transformer: Any, sample: Sample) -> Any:
    """Fit on a copy of the rows, which a transformer with ``copy=False`` overwrites."""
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
