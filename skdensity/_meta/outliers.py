"""Outlier detection by a threshold on held-out log densities."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._bandwidth.multivariate import MAX_BINNED
from .._core.reading import check_values, read_queries, read_table
from .._core.schema import Schema
from .._core.validation import (
    atomic,
    check_count,
    check_number,
    warn,
)
from .._data.column import Column
from .._data.fallback import Fallback
from .._data.folds import deal_folds, merge_rows, shuffle_rows
from .._data.sample import Sample
from .._data.table import Table
from .._numerics.rows import group_rows, look_up
from .._parzen.estimator import ParzenDensity
from .._typing import Array
from .foreign import check_density_estimator
from .members import fit_member


class DensityOutlierDetector(OutlierMixin, BaseEstimator):
    """Flag the rows at which a density is lowest.

    A density flatters its own training rows, by far with many features. The threshold
    therefore comes from held-out scores, and a training row is always given its
    held-out score. So about `contamination` of the training rows is flagged, and as
    much of fresh rows from the same law.

    Parameters
    ----------
    estimator : density estimator, default=None
        Anything with ``fit`` and ``score_samples``. None is ``ParzenDensity()``.
    contamination : float, default=0.1
        Share of ordinary rows to flag, in (0, 0.5].
    n_folds : int, default=10
        Number of folds, used where leaving one row out is not enough: the estimator has
        no ``loo_score_samples``, rows are duplicated, or a large bandwidth matrix was
        fitted to them.

    Attributes
    ----------
    estimator_ : estimator
        The density, fitted to all the rows.
    offset_ : float
        The log density below which a row is an outlier.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import DensityOutlierDetector
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> DensityOutlierDetector(contamination=0.05).fit(X).predict([[0, 0], [4, 4]])
    array([ 1, -1])
    """

    def __init__(
        self, estimator: Any = None, *, contamination: float = 0.1, n_folds: int = 10
    ):
        self.estimator = estimator
        self.contamination = contamination
        self.n_folds = n_folds

    @atomic
    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the density and set the threshold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeats of a row. Any other weights are relative.

        Returns
        -------
        self
            The fitted detector.
        """
        contamination = check_number("contamination", self.contamination, 1e-12, 0.5)
        n_folds = check_count("n_folds", self.n_folds, 2, 1000)
        template = ParzenDensity() if self.estimator is None else self.estimator
        check_density_estimator("estimator", template)
        schema, table = read_table(self, X, sample_weight)
        sample, self._fallback = table.sample, Fallback.of(table)
        if np.all(sample.X[0] == sample.X):
            raise ValueError("Held-out scores need two distinct rows; got 1 sample.")
        member = fit_member(template, schema, table)
        self._sample, self.estimator_, self._law = sample, member.estimator, member.law
        for warning in member.warnings:
            warn(warning)

        if self._one_row_is_enough():
            scores = self.estimator_.loo_score_samples()
        else:
            sample, template = merge_rows(sample), _with_same_structure(self.estimator_)
            scores = _cross_validate(
                template, schema, table.with_sample(sample), n_folds
            )
        scores = self._fallback.fill(sample.X, scores)
        self.offset_ = float(Column.sort(scores, sample.counts).quantile(contamination))
        if np.count_nonzero(np.abs(scores - self.offset_) < 1e-12) > 2:
            # A histogram's fresh rows at this level are over n rows, not n - 1: spare them too.
            self.offset_ -= 1 / (sample.total - 1) + 1e-9
        self._keys, first, _ = group_rows(sample.X, None)
        self._held_out = scores[first]
        return self

    def _one_row_is_enough(self) -> bool:
        sample, fitted = self._sample, self.estimator_
        matrix = getattr(fitted, "bandwidth_matrix_", np.eye(1))
        overfitted = (
            getattr(fitted, "selector_", None) is not None
            and len(matrix) > MAX_BINNED
            and np.triu(matrix, 1).any()
            and sample.n_effective < 10 * matrix.size
        )
        return (
            hasattr(fitted, "loo_score_samples")
            and sample.n_effective > 0.9 * sample.total
            and not overfitted
        )

    def score_samples(self, X: ArrayLike) -> Array:
        """Compute the log density at each row; the lower, the more unusual.

        A training row gets its held-out score. A density of 0 is replaced as in the
        densities' ``score``, so that such rows are still ranked by distance.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores.
        """
        check_is_fitted(self)
        X = read_queries(self, X)
        check_values(X, self._schema, missing="Drop or impute such rows.")
        scores = look_up(self._keys, self._held_out, X, np.nan)
        if (fresh := np.isnan(scores)).any():
            scores[fresh] = self._fallback.fill(X[fresh], self._law.log_pdf(X[fresh]))
        return scores

    def decision_function(self, X: ArrayLike) -> Array:
        """Compute `score_samples` less `offset_`, which is negative for outliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The shifted scores.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """Tell outliers from ordinary rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 for an outlier, and 1 otherwise.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)


def _with_same_structure(fitted: Any) -> Any:
    """A clone that keeps a selected matrix full or diagonal, on however many rows."""
    template = clone(fitted)
    if isinstance(fitted, ParzenDensity) and fitted.selector_ is not None:
        structure = "full" if np.triu(fitted.bandwidth_matrix_, 1).any() else "diagonal"
        template.set_params(
            bandwidth=clone(fitted.selector_).set_params(structure=structure)
        )
    return template


def _cross_validate(template: Any, schema: Schema, table: Table, n_folds: int) -> Array:
    """The score of each distinct row under a density fitted without it."""
    sample = table.sample
    scores = np.empty(len(sample))
    for train, test in deal_folds(sample, n_folds, np.random.default_rng(0)):
        if train.any() and test.any():
            part = shuffle_rows(Sample(sample.X, train, sample.whole).take(train > 0))
            law = fit_member(template, schema, table.with_sample(part)).law
            scores[test > 0] = law.log_pdf(sample.X[test > 0])
    return scores
