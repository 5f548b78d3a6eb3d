"""Any fitted scikit-learn density estimator, seen as a distribution."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._core.validation import column_labels, warn
from .._data.sample import Sample
from .._data.support import Support
from .._distributions.base import Distribution
from .._distributions.normal import NormalMixture
from .._numerics.adaptive import integrate, lobatto
from .._typing import Array
from ..exceptions import UnsupportedError

MAX_REPEATED_ROWS = 10**7


def check_density_estimator(name: str, estimator: Any) -> None:
    """Check that something can be fitted and then give log densities."""
    if isinstance(estimator, type) or not all(
        hasattr(estimator, method) for method in ("fit", "score_samples")
    ):
        raise ValueError(
            f"{name} must be a density estimator, an instance with fit and "
            f"score_samples such as ParzenDensity(); got {estimator!r}."
        )


def check_normalized(name: str, estimator: Any) -> None:
    """Check also that the scores are of a density of mass 1, in the units of the rows."""
    check_density_estimator(name, estimator)
    steps, last = final_step(estimator)
    if not all(map(_is_selector, steps)):
        raise ValueError(
            f"{name} is a Pipeline that transforms the rows, so its scores are not a "
            "density in their units. Use TransformedDensity(transformer, estimator)."
        )
    if isinstance(last, OutlierMixin):
        raise ValueError(
            f"{name} must be a density estimator, such as ParzenDensity(); "
            f"{type(last).__name__} is an outlier detector, whose scores only rank rows."
        )
    if hasattr(last, "cv") and hasattr(last, "estimator"):  # a search, not yet fitted
        check_normalized(name, last.estimator)


def name_columns(message: object, owner: Any) -> str:
    """An inner estimator's message, with the names that its owner has for the columns."""
    labels = {f"column {j}": label for j, label in enumerate(column_labels(owner))}
    return re.sub(r"column \d+", lambda m: labels.get(m[0], m[0]), str(message))


@contextmanager
def named_warnings(owner: Any, prefix: str = "") -> Iterator[None]:
    """Pass on the warnings of an inner estimator, which sees no column names."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    texts = {prefix + name_columns(w.message, owner): w.category for w in caught}
    for text, category in texts.items():
        warn(text, category)


def _fill_in(estimator: Any, name: str, value: Any) -> None:
    """Set the parameters of that name that are None, at any depth."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [
        k for k, v in parameters.items() if v is None and k.split("__")[-1] == name
    ]
    if unset:
        estimator.set_params(**dict.fromkeys(unset, value))


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Clone an estimator, and give the seed to every ``random_state`` left at None."""
    estimator = clone(estimator, safe=False)
    _fill_in(estimator, "random_state", seed)
    return estimator


def set_bounds(estimator: Any, bounds: Any) -> None:
    """Fill in every ``bounds`` left at None, but for those behind a transformer."""
    last = final_step(estimator)[1]
    parameters = last.get_params() if hasattr(last, "get_params") else {}
    # There, the same numbers would mean other bounds.
    if not any(key.split("__")[-1] == "transformer" for key in parameters):
        _fill_in(last, "bounds", bounds)


def _is_selector(step: Any) -> bool:
    """Whether a step selects a bandwidth, and so leaves the values unchanged."""
    return hasattr(step, "family") and hasattr(step, "bounds")


def fit_to_sample(estimator: Any, sample: Sample) -> Any:
    """Fit to the sample, by repeating its rows if the estimator takes no weights."""
    X = sample.X
    if sample.counts is None or np.all(sample.counts == 1):
        return estimator.fit(X)
    if keyword := _weight_keyword(estimator):
        # Under routing, a Pipeline would refuse a keyword that names a step.
        with config_context(enable_metadata_routing=False):
            return estimator.fit(X, **{keyword: sample.counts})
    if not sample.whole or sample.total > MAX_REPEATED_ROWS:
        raise ValueError(
            f"{type(estimator).__name__}.fit takes no sample_weight, so weights must "
            f"be whole numbers that sum to at most {MAX_REPEATED_ROWS:,}. Round them, "
            "or use an estimator that takes weights."
        )
    return estimator.fit(X.repeat(sample.counts.astype(np.intp), axis=0))


def _weight_keyword(estimator: Any) -> str | None:
    """The argument of ``fit`` through which weights reach all that is learned, if any."""
    if not isinstance(estimator, Pipeline):
        takes_weights = has_fit_parameter(estimator, "sample_weight")
        return "sample_weight" if takes_weights else None
    name, last = estimator.steps[-1]
    inner = _weight_keyword(last)
    plain = all(map(_is_selector, final_step(estimator)[0]))
    return f"{name}__{inner}" if inner and plain else None


def final_step(estimator: Any) -> tuple[list[Any], Any]:
    """Unwrap searches and pipelines into transformers and a last estimator."""
    if hasattr(estimator, "best_estimator_"):
        return final_step(estimator.best_estimator_)
    if not isinstance(estimator, Pipeline):
        return [], estimator
    *steps, last = (step for _, step in estimator.steps)
    inner, last = final_step(last)
    return [step for step in steps if step not in (None, "passthrough")] + inner, last


def as_distribution(estimator: Any, rows: Array) -> Distribution:
    """The distribution of a fitted estimator; ``rows`` show where its mass may lie."""
    if isinstance(estimator, BaseEstimator):
        check_is_fitted(estimator)
    steps, last = final_step(estimator)
    if all(map(_is_selector, steps)):
        if hasattr(last, "distribution_"):
            return last.distribution_
        if isinstance(last, GaussianMixture | BayesianGaussianMixture):
            return _normal_mixture(last)
    return Foreign(estimator, rows)


def _normal_mixture(model: Any) -> NormalMixture:
    """The fitted components. A Bayesian mixture's own scores have a mass below 1."""
    n_components, n_features = model.means_.shape
    covariances = model.covariances_.astype(float)
    if model.covariance_type in {"diag", "spherical"}:
        covariances = covariances.reshape(n_components, -1, 1) * np.eye(n_features)
    covariances = np.broadcast_to(covariances, (n_components, n_features, n_features))
    weights = model.weights_.astype(float)
    return NormalMixture(weights / weights.sum(), model.means_, covariances)


def call_on_array(method: Any, X: Array, *arguments: Any) -> Any:
    """Call a method of an estimator that may have been fitted on named columns."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return method(X, *arguments)


@dataclass(eq=False)
class Foreign(Distribution):
    """An estimator known only by ``score_samples`` and, if it has one, ``sample``."""

    estimator: Any
    rows: Array

    def __post_init__(self) -> None:
        self.support = Support.everywhere(self.rows.shape[1])

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        with np.errstate(divide="ignore"):
            return np.asarray(call_on_array(self.estimator.score_samples, X), float)

    def _pdf(self, x: Array) -> Array:
        return np.exp(self.log_pdf(x[:, None]))

    def _own_draws(self, n: int, seed: int) -> Array | None:
        # Some have no such method, some no seed, some sample for a few kernels only.
        with suppress(AttributeError, TypeError, NotImplementedError):
            return np.asarray(self.estimator.sample(n, random_state=seed), dtype=float)
        return None

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """The estimator's own draws or, for one feature, random quantiles."""
        if n == 0:
            return np.empty((0, self.n_features))
        if (draws := self._own_draws(n, int(rng.integers(2**31)))) is not None:
            return draws
        if self.n_features == 1:
            return self.ppf(rng.uniform(1e-12, 1, n))[:, None]
        raise UnsupportedError(
            f"{type(self.estimator).__name__} cannot draw samples of several features. "
            "Use an estimator that can, such as ParzenDensity."
        )

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """Knots that resolve the density, and the mass below each."""
        draws = self._own_draws(2048, 0)
        x = np.unique(self.rows if draws is None else np.r_[self.rows, draws])
        # Thin the bulk, but keep each point that may be alone under a narrow peak.
        gaps = np.diff(x, prepend=-np.inf, append=np.inf)
        alone = np.maximum(gaps[:-1], gaps[1:]) > 8 * np.median(gaps)
        x = np.union1d(x[:: 1 + len(x) // 256], np.r_[x[0], x[alone], x[-1]])
        tail = (np.ptp(x) or 1.0) * 2.0 ** np.arange(-12, 24)
        knots = np.unique(np.r_[x[0] - tail, x, x[-1] + tail])
        knots, masses = integrate(self._pdf, knots)
        return knots, np.r_[0, masses.cumsum()]

    def knots(self) -> Array:
        """Sorted points that span the mass and resolve the density."""
        return self._table[0]

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row; for one feature, by quadrature."""
        if self.n_features > 1:
            return super().cdf(X)
        knots, below = self._table
        x = X[:, 0].clip(knots[0], knots[-1])
        left = knots.searchsorted(x, "right") - 1
        return below[left] + lobatto(self._pdf, knots[left], x)

    def marginal(self, features: Array) -> Distribution:
        """Refuse: the estimator offers no way to integrate features out."""
        raise UnsupportedError(
            f"{type(self.estimator).__name__} has no marginals or conditionals. Use an "
            "skdensity estimator or a GaussianMixture."
        )

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Refuse, since a conditional is normalised by a marginal."""
        return self.marginal(features)
