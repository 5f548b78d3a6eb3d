"""Classification by Bayes' rule on one density per class."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y

from .._bandwidth.dispatch import Plugin
from .._core.reading import check_values, read_queries, read_table, settle
from .._core.validation import atomic, warn
from .._data.fallback import Fallback
from .._data.sample import Sample
from .._data.support import Support
from .._parzen.estimator import ParzenDensity
from .._typing import Array
from ..kernels import GAUSSIAN
from .foreign import check_normalized
from .members import fit_member


class DensityClassifier(ClassifierMixin, BaseEstimator):
    """Generative classifier: a density for each class, combined by Bayes' rule.

    Parameters
    ----------
    estimator : density estimator, default=None
        Cloned for each class; its ``score_samples`` must be a log density. None is
        `ParzenDensity` with each class's own bandwidth. But if a column is constant,
        binary or has an atom within some class, that class's density has no natural
        height, and all classes share the bandwidth of the pooled rows.
    priors : array-like of shape (n_classes,), default=None
        Class probabilities, in the order of `classes_`. None uses the weighted shares.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_prior_ : ndarray of shape (n_classes,)
        The probability of each class.
    estimators_ : list of n_classes estimators
        The fitted densities.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdensity import DensityClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> from sklearn.model_selection import cross_val_score
    >>> cross_val_score(DensityClassifier(), X, y).mean().round(2)
    np.float64(0.98)
    """

    def __init__(self, estimator: Any = None, *, priors: ArrayLike | None = None):
        self.estimator = estimator
        self.priors = priors

    @atomic
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit one density to the rows of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeats of a row. Any other weights are relative.

        Returns
        -------
        self
            The fitted classifier.
        """
        schema, table = read_table(self, X, sample_weight)
        pooled, table = (
            table.sample,
            settle(table, schema, schema.continuous_numbers(table.requested)),
        )
        labels = check_X_y(pooled.as_given()[0], y, estimator=self)[1]
        check_classification_targets(labels)
        if pooled.dropped is not None:
            labels = labels[~pooled.dropped[0]]
        self.classes_, codes = np.unique(labels, return_inverse=True)
        shares = np.bincount(codes, pooled.counts) / pooled.total
        self.class_prior_ = self._check_priors(shares)
        classes = [
            table.with_sample(pooled.take(codes == k)) for k in range(len(shares))
        ]
        self._fallbacks = [*map(Fallback.of, classes)]

        if (template := self.estimator) is None:
            template = _default_estimator(pooled, [part.sample for part in classes])
        check_normalized("estimator", template)
        members = [fit_member(template, schema, part) for part in classes]
        self.estimators_ = [member.estimator for member in members]
        self._laws = [member.law for member in members]
        for member in members if self.estimator is not None else []:
            for warning in member.warnings:
                warn(warning)
        return self

    def _check_priors(self, shares: Array) -> Array:
        if self.priors is None:
            return shares
        priors = np.asarray(self.priors, dtype=float)
        if priors.shape != shares.shape or not (
            np.all(priors >= 0) and np.isclose(priors.sum(), 1)
        ):
            raise ValueError(
                f"priors must be {len(shares)} non-negative numbers that sum to 1, one for "
                f"each of the classes {self.classes_.tolist()}; got {self.priors!r}."
            )
        return priors

    def predict_joint_log_proba(self, X: ArrayLike) -> Array:
        """Compute the log of each class's prior times its density.

        Where every density is 0, each is replaced as in the densities' ``score``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The joint log densities.
        """
        check_is_fitted(self)
        X = read_queries(self, X)
        check_values(X, self._schema, missing="Drop or impute such rows.")
        with np.errstate(divide="ignore"):
            log_prior = np.log(self.class_prior_)
        # Column-major, since reductions over a few classes are much faster that way.
        joint = np.array([law.log_pdf(X) for law in self._laws]).T
        joint += log_prior
        if (empty := np.isneginf(joint).all(axis=1)).any():
            backstops = [fallback.log_pdf(X[empty]) for fallback in self._fallbacks]
            joint[empty] = np.transpose(backstops) + log_prior
        return joint

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Compute the log probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Log probabilities, in the order of `classes_`.
        """
        return log_softmax(self.predict_joint_log_proba(X), axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Compute the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        """Give the most probable class of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_[best]


def _default_estimator(pooled: Sample, classes: list[Sample]) -> ParzenDensity:
    if not any(
        t.n_values < 3 or len(t.atoms) for sample in classes for t in sample.ties
    ):
        return ParzenDensity()
    support = Support.everywhere(pooled.n_features)
    found = Plugin(GAUSSIAN, structure="diagonal").select(pooled, support)
    # A narrow kernel would let a column that is nearly always at its atom veto a class.
    floor = [
        len(ties.atoms) and np.ptp(ties.rest.bulk.values) / 4 for ties in pooled.ties
    ]
    return ParzenDensity(bandwidth=np.maximum(found.bandwidth.scale, floor))
