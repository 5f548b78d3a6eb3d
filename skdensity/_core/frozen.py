"""A density that needs no fitting."""

from typing import Any

import numpy as np

from .._distributions.base import Distribution
from .._typing import Array
from .containers import as_container, column_names, library_of
from .methods import DistributionMethods
from .reading import check_values
from .schema import Schema


class FrozenDensity(DistributionMethods):
    """A fixed density, with the evaluation methods of a fitted estimator.

    ``marginal``, ``conditional`` and :mod:`skdensity.datasets` return one; there is no
    need to build one. With a single feature it also takes flat arrays of points.

    Parameters
    ----------
    distribution : object
        The ``distribution_`` of a fitted estimator.
    feature_names : sequence of str, default=None
        Column names.

    Attributes
    ----------
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if there are any.

    Examples
    --------
    >>> from skdensity import ParzenDensity
    >>> joint = ParzenDensity(bandwidth=1.0).fit([[0.0, 5.0], [2.0, 7.0]])
    >>> joint.marginal(1).cdf([6.0])
    array([0.5])
    """

    def __init__(self, distribution: Distribution, feature_names: Any = None):
        d = distribution.n_features
        self.distribution_, self.n_features_in_ = distribution, d
        known = isinstance(feature_names, Schema)
        self._schema = feature_names if known else Schema.numeric(d, feature_names)
        self.feature_kinds_ = ["continuous"] * d
        if (names := self._schema.feature_names) is not None:
            self.feature_names_in_ = names

    def __repr__(self) -> str:
        features = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return f"FrozenDensity(features={list(features)})"

    def _check_queries(self, X: Any, finite: bool = True) -> Array:
        d, names = self.n_features_in_, list(getattr(self, "feature_names_in_", []))
        if library_of(X) and len(getattr(X, "shape", ())) == 2:
            if names and column_names(X) != names:
                raise ValueError(
                    f"X must have the columns {names}; got {column_names(X)}."
                )
        elif d == 1 and not library_of(X) and np.ndim(X) < 2:
            X = np.asanyarray(X).reshape(-1, 1)
        if (X := as_container(X)).shape[1] != d:
            raise ValueError(f"X has {X.shape[1]} features, but this density has {d}.")
        X = self._schema.encode(X)
        if finite:
            check_values(X, self._schema)
        return X
