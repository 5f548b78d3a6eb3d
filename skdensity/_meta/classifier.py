"""Classification by Bayes' rule on one density per class."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y

from .._bandwidth.dispatch import Plugin
from .._core.validation import atomic, check_rows, check_weights
from .._data.sample import Sample
from .._data.support import Support
from .._parzen.estimator import ParzenDensity
from .._typing import Array
from ..exceptions import DegenerateDataWarning
from ..kernels import GAUSSIAN
from .foreign import check_normalized
from .members import fit_member, score_member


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
        rows, labels = check_X_y(check_rows(self, X, reset=True), y, estimator=self)
        check_classification_targets(labels)
        pooled = Sample.weigh(rows, check_weights(sample_weight, len(rows)))
        if pooled.dropped is not None:
            labels = labels[~pooled.dropped[0]]
        self.classes_, codes = np.unique(labels, return_inverse=True)
        shares = np.bincount(codes, pooled.counts) / pooled.total
        self.class_prior_ = self._check_priors(shares)
        self._samples = [pooled.take(codes == k) for k in range(len(shares))]

        with warnings.catch_warnings():
            if (template := self.estimator) is None:
                template = _default_estimator(pooled, self._samples)
                # It has dealt with any degenerate column.
                warnings.simplefilter("ignore", DegenerateDataWarning)
            check_normalized("estimator", template)
            self.estimators_ = [fit_member(template, s, self) for s in self._samples]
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
        X = check_rows(self, X, reset=False)
        with np.errstate(divide="ignore"):
            log_prior = np.log(self.class_prior_)
        # Column-major, since reductions over a few classes are much faster that way.
        joint = np.array([score_member(density, X) for density in self.estimators_]).T
        joint += log_prior
        if (empty := np.isneginf(joint).all(axis=1)).any():
            backstops = [
                sample.log_fallback_density(X[empty]) for sample in self._samples
            ]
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
    if not any(sample.degeneracies([""] * sample.n_features) for sample in classes):
        return ParzenDensity()
    support = Support.everywhere(pooled.n_features)
    found = Plugin(GAUSSIAN, structure="diagonal").select(pooled, support)
    # A narrow kernel would let a column that is nearly always at its atom veto a class.
    floor = [
        len(ties.atoms) and np.ptp(ties.rest.bulk.values) / 4 for ties in pooled.ties
    ]
    return ParzenDensity(bandwidth=np.maximum(found.bandwidth.scale, floor))
