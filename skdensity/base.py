"""What to subclass for a density estimator of your own.

Write ``_fit`` in a subclass of `BaseDensity`, and have it return a `Distribution` with
``log_pdf`` and ``sample``. :func:`skdensity.testing.check_density` checks the result.
"""

import copy
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._core.methods import DistributionMethods
from ._core.reading import read_queries, read_table, record_columns, settle
from ._core.schema import Schema
from ._core.validation import atomic, warn
from ._data.fallback import Fallback
from ._data.table import Table
from ._distributions.base import Distribution
from ._distributions.mixed import Mixed
from ._distributions.strata import combine_strata, loses_dependence, stratify
from ._distributions.truncated import truncate
from ._typing import Array
from .exceptions import DegenerateDataWarning

__all__ = ["BaseDensity", "Distribution"]


class BaseDensity(DistributionMethods, DensityMixin, BaseEstimator):
    """A density estimator, given a method that fits a `Distribution` to plain arrays.

    A subclass defines ``_fit(X, weights)``. ``X`` is a finite float64 array of shape
    (n, d). ``weights`` has shape (n,), and counts rows: repeats as they were given, or
    relative weights scaled so that their sum is the effective number of rows. Columns of
    labels never reach ``_fit``: the rows are cut into a few strata by them, and it is
    called on each.

    If the subclass has the parameters ``feature_kinds`` or ``bounds``, they work as for
    the library's estimators. Without the first, every number is continuous.

    Attributes
    ----------
    distribution_ : Distribution
        The fitted law, to which every other method delegates.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity.base import BaseDensity, Distribution
    >>> class Box(Distribution):
    ...     def __init__(self, low, high):
    ...         self.low, self.high = low, high
    ...
    ...     def log_pdf(self, X):
    ...         inside = ((self.low <= X) & (X <= self.high)).all(axis=1)
    ...         return np.where(inside, -np.log(self.high - self.low).sum(), -np.inf)
    ...
    ...     def sample(self, n, rng):
    ...         return rng.uniform(self.low, self.high, (n, len(self.low)))
    >>> class BoxDensity(BaseDensity):
    ...     def _fit(self, X, weights):
    ...         return Box(X.min(axis=0), X.max(axis=0))
    >>> BoxDensity().fit([[0.0], [1.0], [4.0]]).cdf([[3.0]]).round(4)
    array([0.75])
    """

    #: Whether ``fit`` takes incomplete rows.
    _fits_missing: ClassVar[bool] = False

    @atomic
    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Estimate the density of the rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training rows: numbers, times or labels.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeats of a row. Any other weights are relative.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit_table(*self._read(X, sample_weight))
        for warning in self._warnings:
            warn(warning)
        return self

    def _fit(self, X: Array, weights: Array) -> Distribution:
        """Fit continuous columns: the one method that a subclass must define."""
        raise NotImplementedError

    # The steps of a fit, outermost first. The library's estimators override some of them.

    def _read(self, X: Any, sample_weight: Any) -> tuple[Schema, Table]:
        kinds = getattr(self, "feature_kinds", "auto")
        return read_table(
            self, X, sample_weight, kinds, allow_missing=self._fits_missing
        )

    def _settle(self, schema: Schema, table: Table) -> Table:
        """The table under this estimator's kinds and bounds."""
        record_columns(self, schema)
        bounds, periodic = (
            getattr(self, "bounds", None),
            getattr(self, "periodic", False),
        )
        return settle(table, schema, self._requested_kinds(table), bounds, periodic)

    def _fit_table(self, schema: Schema, table: Table) -> None:
        """Fit encoded rows. Warnings go to ``_warnings``, for the caller to issue."""
        self._warnings: list[Warning] = []
        table = self._settle(schema, table)
        self.feature_kinds_ = [kind.name for kind in table.kinds]
        self._remember(table)
        self.distribution_ = self._fit_columns(table)

    def _requested_kinds(self, table: Table) -> list[str]:
        kinds = self._schema.requested_kinds(getattr(self, "feature_kinds", "auto"))
        if self._numbers_are_continuous(table):
            return self._schema.continuous_numbers(kinds)
        return kinds

    def _numbers_are_continuous(self, table: Table) -> bool:
        """Whether "auto" leaves every column of numbers continuous."""
        return not (table.settled or hasattr(self, "feature_kinds"))

    def _remember(self, table: Table) -> None:
        """Keep what `score` needs of the training rows."""
        self._fallback = Fallback.of(table)

    def _fit_columns(self, table: Table) -> Distribution:
        """The law of columns of any kind."""
        if table.is_continuous:
            return self._fit_continuous(table)
        return Mixed(self._fit_levels(table), table.layout, table.support)

    def _fit_levels(self, table: Table) -> Distribution:
        """The law of the states and coordinates of ``table.layout``.

        Each stratum is fitted by a copy, but for the heaviest, whose attributes stay.
        """
        if loses_dependence(strata := stratify(table)):
            named = ", ".join(table.labels[j] for j in table.layout.with_state)
            self._warnings.append(
                DegenerateDataWarning(
                    f"The levels of {named} split the rows too finely for "
                    f"{type(self).__name__}, which misses part of how the other columns "
                    "depend on them. MixtureDensity and ParzenDensity model all of it."
                )
            )

        def fit(part: Table) -> Distribution:
            fitter = self if part is strata[-1].table else copy.copy(self)
            return fitter._fit_continuous(part)

        return combine_strata(table, strata, fit)

    def _fit_continuous(self, table: Table) -> Distribution:
        """The law of continuous columns."""
        law = self._fit(table.sample.X, table.sample.weights)
        if not isinstance(law, Distribution):
            raise TypeError(
                f"_fit must return a skdensity.base.Distribution; got {law!r}."
            )
        return truncate(law, table.support)

    def _fitted(self) -> Distribution:
        if "distribution_" not in vars(self):
            check_is_fitted(self, "distribution_")
        return self.distribution_

    def _check_queries(self, X: ArrayLike, finite: bool = True) -> Array:
        return read_queries(self, X, finite=finite)

    def _finite_scores(self, X: Array, log_density: Array) -> Array:
        return self._fallback.fill(X, log_density)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._fits_missing
        return tags
