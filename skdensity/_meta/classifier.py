"""Classification by Bayes' rule on one density per class."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, logsumexp
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y
from tqdm import trange

from .._core.batches import in_batches
from .._core.frozen import FrozenDensity
from .._core.schema import Schema
from .._core.validation import atomic
from .._data.fallback import Fallback
from .._data.table import Table
from .._distributions.base import Distribution
from .._mixture.estimator import MixtureDensity
from .._mixture.fit import TableFit
from .._numerics.chunks import chunks
from .._typing import Array
from .correction import MIN_ROWS, Correction
from .foreign import check_normalized
from .members import Member, fit_member, settle_for
from .observations import supervised_observations
from .tasks import (
    DensityTask,
    completed_for,
    issue_warnings,
    labelled_columns,
    with_target,
)


class DensityClassifier(ClassifierMixin, DensityTask):
    """Generative classifier: a density for each class, combined by Bayes' rule.

    By default the label is one more column of a `MixtureDensity`, and the probabilities
    that this gives are corrected on held-out rows, so that they need no calibration.
    Columns may be of any kind, cells may be missing, and nothing needs scaling.

    Parameters
    ----------
    estimator : density estimator, default=None
        None is ``MixtureDensity()``, whose log odds are then pooled with those of logistic
        models and of boosted trees. An estimator that you give is used by Bayes' rule alone.
        Unless it is a `MixtureDensity` it is cloned for each class, and its
        ``score_samples`` must be a log density.
    priors : array-like of shape (n_classes,), default=None
        Class probabilities, in the order of `classes_`. None uses the weighted shares.
    n_jobs : int, default=None
        Number of processes with which the default estimator is fitted.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_prior_ : ndarray of shape (n_classes,)
        The probability of each class. It is 0 for a class whose rows have no weight.
    estimators_ : list of n_classes densities
        The density of each class, or None if its rows have no weight.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skdensity import DensityClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = DensityClassifier().fit(X, y)
    >>> classifier.predict([[5.0, 3.4, 1.5, 0.2], [float("nan"), 3.0, 5.9, 2.2]])
    array([0, 2])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        priors: ArrayLike | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ):
        self.estimator = estimator
        self.priors = priors
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _template(self) -> Any:
        default = MixtureDensity(n_jobs=self.n_jobs, verbose=self.verbose)
        return default if self.estimator is None else self.estimator

    @atomic
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the density of each class.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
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
        check_normalized("estimator", template := self._template())
        schema, table = self._read(X, sample_weight)
        counts = table.sample.as_given()[1]
        labels = check_X_y(counts[:, None], y, estimator=self)[1]
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        shares = np.bincount(codes, counts) / counts.sum()
        self.class_prior_ = self._check_priors(shares)
        self._present, codes = np.unique(codes[counts > 0], return_inverse=True)

        table = settle_for(template, schema, table)
        self._densities: Callable[[Array], Array]
        self._correction = None
        if together := isinstance(template, MixtureDensity):
            joint = _fit_together(template, schema, table, codes)
            members = [_of_class(joint, schema, k) for k in range(len(self._present))]
            self._densities = partial(_all_at_once, joint.law, len(members))
            if self.estimator is None and len(members) > 1:
                self._correction = _fit_correction(
                    joint, schema, table, codes, self.verbose
                )
        else:
            members = _fit_apart(template, schema, table, codes, self.verbose)
            self._densities = partial(_each, [member.law for member in members])
        fitted = dict(zip(self._present, members, strict=True))
        self.estimators_ = [
            fitted[k].estimator if k in fitted else None for k in range(len(shares))
        ]
        self._fallbacks = [
            Fallback.of(table if together else _rows_of(table, codes == k))
            for k in range(1 if together else len(members))
        ]
        issue_warnings(members)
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
        if not (priors := priors * (shares > 0)).any():
            raise ValueError("priors are 0 for every class whose rows have a weight.")
        return priors if shares.all() else priors / priors.sum()

    def predict_joint_log_proba(self, X: ArrayLike) -> Array:
        """Compute the log of each class's prior times its density.

        Where every density is 0, each is replaced as in the densities' ``score``. With the
        default estimator, a row's total is shared among the classes by their corrected
        probabilities.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The joint log densities.
        """
        X = self._queries(X)
        return in_batches(self._log_joint, X, self.verbose)

    def _log_joint(self, X: Array) -> Array:
        with np.errstate(divide="ignore"):
            log_prior = np.log(self.class_prior_[self._present, None])
        terms = log_prior + (densities := self._densities(X))
        if (empty := np.isneginf(terms).all(axis=0)).any():
            terms[:, empty] = log_prior + [f.log_pdf(X[empty]) for f in self._fallbacks]
        if self._correction is not None:
            ratios = self._correction(X, densities.T.clip(-1e300)).T
            terms = logsumexp(terms, axis=0) + log_softmax(log_prior + ratios, axis=0)
        # Column-major, since reductions over a few classes are much faster that way.
        joint = np.full((len(self.classes_), len(X)), -np.inf)
        joint[self._present] = terms
        return joint.T

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Compute the log probability of each class.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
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
        X : array-like or data frame of shape (n_samples, n_features)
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
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_[best]


def _rows_of(table: Table, rows: Array) -> Table:
    """Some rows. A column that is empty in them gets cells spread like the other rows'."""
    part = table.sample.take(rows)
    for j in np.flatnonzero(np.isnan(part.X).all(axis=0)).tolist():
        values = table.column(j).values
        part.X[:, j] = np.random.default_rng(0).choice(values, len(part))
    return table.with_sample(part)


def _fit_apart(
    template: Any, schema: Schema, table: Table, codes: Array, verbose: bool
) -> list[Member]:
    """A clone for each class."""
    classes = trange(codes.max() + 1, unit="class", disable=not verbose)
    parts = (_rows_of(table, codes == k) for k in classes)
    return [
        fit_member(template, schema, completed_for(template, schema, part))
        for part in parts
    ]


def _fit_together(
    template: MixtureDensity, schema: Schema, table: Table, codes: Array
) -> TableFit:
    """One density of the columns and, last, the label."""
    # The table has its kinds and bounds already, and they do not apply to the label.
    plain = clone(template).set_params(feature_kinds="auto", bounds=None)
    labelled = with_target(schema, table, Schema.numeric(1), codes * 1.0, "categorical")
    return plain._fit_for(len(schema), *labelled)


def _of_class(joint: TableFit, schema: Schema, code: int) -> Member:
    """The density of the columns, given one label."""
    law = joint.law.conditional(np.array([len(schema)]), np.array([float(code)]))
    density = FrozenDensity(law, schema)
    density.feature_kinds_ = joint.kinds[:-1]
    return Member(density, law)


def _each(laws: list[Distribution], X: Array) -> Array:
    """The log density (n_classes, m) of each class."""
    return np.array([law.log_pdf_observed(X) for law in laws])


def _all_at_once(joint: Distribution, n_classes: int, X: Array) -> Array:
    """The same from a law whose last feature is the label, which shares work among them."""
    X, out = np.vstack([X, np.full(X.shape[1], np.nan)]), []
    for rows in chunks(len(X), n_classes * X.shape[1], 2**22):
        labels = np.tile(np.arange(n_classes), rows.stop - rows.start)
        out.append(
            joint.log_pdf_observed(np.c_[X[rows].repeat(n_classes, axis=0), labels])
        )
    terms = np.concatenate(out).reshape(-1, n_classes)
    return (terms[:-1] - terms[-1]).T


def _fit_correction(
    joint: TableFit, schema: Schema, table: Table, codes: Array, verbose: bool
) -> Correction | None:
    """The correction of the mixture's probabilities, if there are rows enough for one."""
    labelled = labelled_columns(schema)
    source, rows = supervised_observations(table.sample, codes, labelled)
    if len(source) < MIN_ROWS:
        return None
    folds, codes = joint.folds[source], codes[source]
    log_counts = np.log(np.bincount(codes, rows.weights))

    def held_out(test: Array) -> Array:
        out = np.empty((len(log_counts), len(test)))
        for fold in np.unique(folds[test]).tolist():
            own = folds[test] == fold
            out[:, own] = _all_at_once(joint.law_of(fold), len(out), rows.X[test[own]])
        return log_softmax(out.T.clip(-1e300) + log_counts, axis=1)

    return Correction.fit(rows, codes, labelled, held_out, verbose)
