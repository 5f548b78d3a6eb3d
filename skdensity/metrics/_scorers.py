"""Scorers of held-out rows, for ``scoring=``."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_array, column_or_1d

from .._core.methods import DistributionMethods
from .._core.validation import check_weights
from .._distributions.conditionals import Conditionals, Repeated
from .._meta.foreign import as_distribution, final_step
from .._meta.regression.estimator import DensityRegressor
from .._typing import Array

# The quantile levels of the CRPS, which crowd into the tails, and the mass of each.
_ANGLES = (np.arange(128) + 0.5) * np.pi / 128
_LEVELS, _MASSES = (1 - np.cos(_ANGLES)) / 2, np.sin(_ANGLES) / np.sin(_ANGLES).sum()


class _Scorer:
    """A scoring function that also takes part in metadata routing."""

    __wrapped__: Callable[..., float]
    __name__: str

    def __init__(self, function: Callable[..., float], request: Any = True):
        functools.update_wrapper(self, function)
        self._request = request

    def __call__(self, *args: Any, **kwargs: Any) -> float:
        return self.__wrapped__(*args, **kwargs)

    def __repr__(self) -> str:
        return self.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.__name__, self._request)

    def set_score_request(self, *, sample_weight: bool | str | None) -> "_Scorer":
        """A copy that asks for weights (as it does by default), an alias, or nothing."""
        return _Scorer(self.__wrapped__, sample_weight)

    def get_metadata_routing(self) -> MetadataRequest:
        """What a search passes on to this scorer."""
        routing = MetadataRequest(owner=self.__name__)
        routing.score.add_request(param="sample_weight", alias=self._request)
        return routing

    def _accept_sample_weight(self) -> bool:
        """Asked by searches with several scorers, when routing is off."""
        return True


def _restore(name: str, request: Any) -> _Scorer:
    return globals()[name].set_score_request(sample_weight=request)


def _mean(scores: Array, sample_weight: ArrayLike | None) -> float:
    if (weights := check_weights(sample_weight, len(scores))) is None:
        return float(scores.mean())
    kept = weights > 0
    return float(np.average(scores[kept], weights=weights[kept] / weights.max()))


def _last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The last estimator of a pipeline or a search, and the rows that reach it."""
    steps, last = final_step(estimator)
    for step in steps:
        X = step.transform(X)
    return last, X


def _complete_rows(density: Any, X: Any, scorer: str) -> Array:
    """The encoded rows of a fitted density."""
    if not isinstance(density, DistributionMethods):
        return check_array(X, ensure_2d=False).reshape(len(X), -1)
    density._fitted()
    if np.isnan(rows := density._check_queries(X)).any():
        raise ValueError(
            f"{scorer} needs complete rows, and X has missing cells. Drop those rows, or "
            "use log_likelihood_scorer."
        )
    return rows


@_Scorer
def l2_scorer(
    estimator: Any,
    X: ArrayLike,
    y: None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Score held-out rows by 2·mean g(x) - ∫g².

    Its expectation is a constant minus the integrated squared error. Unlike the mean
    log density it is bounded, so outliers cannot move it. Pass it as ``scoring=``.

    Parameters
    ----------
    estimator : object
        A fitted density estimator, or a pipeline that ends in one. As with ``score``,
        the density is that of the rows that reach the last step.
    X : array-like of shape (n_samples, n_features)
        Complete rows that the estimator was not fitted on.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the mean.

    Returns
    -------
    float
        The score; higher is better.

    Examples
    --------
    >>> from skdensity.datasets import beta
    >>> round(l2_scorer(beta(2, 2), [[0.5], [7.0]]), 6)
    0.3
    """
    last, X = _last_step(estimator, X)
    rows = _complete_rows(last, X, "l2_scorer")
    law = as_distribution(last, rows)
    return 2 * _mean(np.exp(law.log_pdf(rows)), sample_weight) - law.squared_norm()


@_Scorer
def log_likelihood_scorer(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Score held-out rows by their mean log density, or that of y given them.

    Parameters
    ----------
    estimator : object
        A fitted `DensityRegressor`, a classifier with probabilities or a density
        estimator; or a pipeline that ends in one.
    X : array-like of shape (n_samples, n_features)
        Rows that the estimator was not fitted on.
    y : array-like of shape (n_samples,), default=None
        Their targets or labels. A density estimator ignores it.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the mean.

    Returns
    -------
    float
        The score, in nats for each row; higher is better. For a density of skdensity it
        is ``score``.

    Examples
    --------
    >>> from skdensity.datasets import marron_wand
    >>> round(log_likelihood_scorer(marron_wand(1), [[0.0]]), 4)
    -0.9189
    """
    last, X = _last_step(estimator, X)
    if isinstance(last, DistributionMethods):
        return last.score(X, sample_weight=sample_weight)
    if isinstance(last, DensityRegressor):
        laws, truth = last._laws_and_targets(X, y)
        return _mean(laws.log_pdf(truth)[:, 0], sample_weight)
    if is_classifier(last):
        right = column_or_1d(y)[:, None] == last.classes_
        with np.errstate(divide="ignore"):
            scores = np.log((last.predict_proba(X) * right).sum(axis=1))
        return _mean(scores, sample_weight)
    if not hasattr(last, "score_samples"):
        raise ValueError(
            f"{type(last).__name__} gives no density. Use DensityRegressor(regressor=...)."
        )
    rows = _complete_rows(last, X, "log_likelihood_scorer")
    return _mean(as_distribution(last, rows).log_pdf(rows), sample_weight)


@_Scorer
def crps_scorer(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Score predicted laws by minus their continuous ranked probability score.

    For a law of cdf F it is ∫(F(t) - 1[y ≤ t])² dt: the absolute error, if the law is
    a single point. It is computed as twice the mean pinball loss of 128 quantiles.

    Parameters
    ----------
    estimator : object
        A fitted `DensityRegressor` or a density estimator of one feature; or a pipeline
        that ends in one.
    X : array-like of shape (n_samples, n_features)
        Rows that the estimator was not fitted on.
    y : array-like of shape (n_samples,), default=None
        Their targets. A density estimator ignores it, and is scored at `X`.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the mean.

    Returns
    -------
    float
        The score, in the units of the target (days for times); higher is better.

    References
    ----------
    T. Gneiting and A. E. Raftery, "Strictly proper scoring rules, prediction, and
    estimation".

    Examples
    --------
    >>> from skdensity.datasets import marron_wand
    >>> round(crps_scorer(marron_wand(1), [[0.0]]), 3)
    -0.234
    """
    last, X = _last_step(estimator, X)
    laws: Conditionals
    if isinstance(last, DensityRegressor):
        laws, truth = last._laws_and_targets(X, y)
    elif hasattr(last, "score_samples") and getattr(last, "n_features_in_", 1) == 1:
        if "categorical" in getattr(last, "feature_kinds_", ()):
            raise ValueError("Labels have no distances. Use log_likelihood_scorer.")
        truth = _complete_rows(last, X, "crps_scorer")
        laws = Repeated(as_distribution(last, truth), 1)
    else:
        raise ValueError(
            "crps_scorer needs a DensityRegressor, or a density of one feature; got "
            f"{last!r}."
        )
    errors = truth - laws.ppf(np.tile(_LEVELS, (len(laws), 1)))
    return -2 * _mean(errors * (_LEVELS - (errors < 0)) @ _MASSES, sample_weight)
