"""Any fitted scikit-learn density estimator, seen as a distribution."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._bandwidth.selectors import BaseSelector
from .._core.methods import DistributionMethods
from .._core.schema import Schema
from .._core.weighting import call_on_sample
from .._data.sample import Sample
from .._data.support import Support
from .._distributions.base import Distribution
from .._distributions.normal import NormalMixture
from .._typing import Array
from ..exceptions import UnsupportedError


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
    if _is_search(last):
        check_normalized(name, last.estimator)


def _is_search(estimator: Any) -> bool:
    return hasattr(estimator, "cv") and hasattr(estimator, "estimator")


def fill_in(estimator: Any, name: str, value: Any, default: str | None = None) -> None:
    """Set the parameters of that name that are at their default, at any depth."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [
        key
        for key, given in parameters.items()
        if key.split("__")[-1] == name
        and isinstance(given, type(default))
        and given == default
    ]
    if unset:
        estimator.set_params(**dict.fromkeys(unset, value))


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Clone an estimator, and give the seed to every ``random_state`` left at None."""
    estimator = clone(estimator, safe=False)
    fill_in(estimator, "random_state", seed)
    return estimator


def set_columns(
    estimator: Any, name: str, value: Any, default: str | None = None
) -> None:
    """Fill in a parameter about the columns, but not behind a transformer or once frozen."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    # Behind a transformer, the same numbers would mean other bounds.
    if not any(key.split("__")[-1] == "transformer" for key in parameters):
        fill_in(estimator, name, value, default)


def thaw(estimator: Any) -> Any:
    """The estimator inside a ``FrozenEstimator``, or else the estimator itself."""
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


def _is_selector(step: Any) -> bool:
    """Whether a step selects a bandwidth, and so leaves the values unchanged."""
    return isinstance(thaw(step), BaseSelector)


def fit_to_sample(estimator: Any, sample: Sample) -> Any:
    """Fit to the sample, by repeating its rows if the estimator takes no weights."""
    if isinstance(estimator, FrozenEstimator):
        return estimator
    # Under routing, a Pipeline would refuse a keyword that names a step.
    with config_context(enable_metadata_routing=False):
        call_on_sample(estimator.fit, sample, weight_argument(estimator))
    return estimator


def weight_argument(estimator: Any, every_step: bool = True) -> str | None:
    """The argument of ``fit`` through which weights reach all that is learned, if any.

    Without ``every_step``, it is enough that they reach the last step of a pipeline.
    """
    if _is_search(estimator):  # which passes them on to the fits and to the scores
        return weight_argument(estimator.estimator, every_step)
    if not isinstance(estimator, Pipeline):
        takes_weights = has_fit_parameter(estimator, "sample_weight")
        return "sample_weight" if takes_weights else None
    name, last = estimator.steps[-1]
    inner = weight_argument(last, every_step)
    plain = not every_step or all(map(_is_selector, final_step(estimator)[0]))
    return f"{name}__{inner}" if inner and plain else None


def final_step(estimator: Any) -> tuple[list[Any], Any]:
    """Unwrap searches and pipelines into transformers and a last estimator."""
    estimator = thaw(estimator)
    if hasattr(estimator, "best_estimator_"):
        return final_step(estimator.best_estimator_)
    if not isinstance(estimator, Pipeline):
        return [], estimator
    *steps, last = (step for _, step in estimator.steps)
    inner, last = final_step(last)
    return [step for step in steps if step not in (None, "passthrough")] + inner, last


def is_ours(estimator: Any) -> bool:
    """Whether it is one of the library's densities, behind selectors or a search at most."""
    steps, last = final_step(estimator)
    if _is_search(last):
        return is_ours(last.estimator)
    return isinstance(last, DistributionMethods) and all(map(_is_selector, steps))


def as_distribution(
    estimator: Any, rows: Array, schema: Schema | None = None
) -> Distribution:
    """The distribution of a fitted estimator; ``rows`` show where its mass may lie.

    ``schema`` decodes rows for an estimator that was fitted on a frame.
    """
    if isinstance(estimator, BaseEstimator):
        check_is_fitted(estimator)
    steps, last = final_step(estimator)
    if all(map(_is_selector, steps)):
        if isinstance(last, DistributionMethods):
            return last._fitted()
        if isinstance(last, GaussianMixture | BayesianGaussianMixture):
            return _normal_mixture(last)
    return Foreign(estimator, rows, schema)


def _normal_mixture(model: Any) -> NormalMixture:
    """The fitted components. A Bayesian mixture's own scores have a mass below 1."""
    n_components, n_features = model.means_.shape
    covariances = model.covariances_.astype(float)
    if model.covariance_type in {"diag", "spherical"}:
        covariances = covariances.reshape(n_components, -1, 1) * np.eye(n_features)
    covariances = np.broadcast_to(covariances, (n_components, n_features, n_features))
    weights = model.weights_.astype(float)
    return NormalMixture(weights / weights.sum(), model.means_, covariances)


def as_fitted_on(estimator: Any, X: Array, schema: Schema | None = None) -> Any:
    """Encoded rows as a frame, if the estimator was fitted on named columns."""
    if (names := getattr(estimator, "feature_names_in_", None)) is None:
        return X
    if schema is None or schema.names is None:
        schema = Schema.numeric(X.shape[1], names)
    return schema.as_floats().decode(X, as_frame=True)


@dataclass(eq=False)
class Foreign(Distribution):
    """An estimator known only by ``score_samples`` and, if it has one, ``sample``."""

    estimator: Any
    rows: Array
    schema: Schema | None = None

    def __post_init__(self) -> None:
        self.support = Support.everywhere(self.rows.shape[1])

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        with np.errstate(divide="ignore"):
            rows = as_fitted_on(self.estimator, X, self.schema)
            return np.asarray(self.estimator.score_samples(rows), float)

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

    def _landmarks(self) -> Array:
        draws = self._own_draws(2048, 0)
        return (self.rows if draws is None else np.r_[self.rows, draws])[:, 0]
