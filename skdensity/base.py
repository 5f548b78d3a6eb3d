"""What every density estimator shares."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from ._core.methods import DistributionMethods
from ._core.validation import atomic, check_number, check_rows, check_weights
from ._data.sample import Sample
from ._distributions.base import Distribution
from ._typing import Array


class BaseDensity(DistributionMethods, DensityMixin, BaseEstimator):
    """An estimator whose ``fit`` builds ``distribution_``, to which all else delegates."""

    @atomic
    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Estimate the density of the rows.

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
            The fitted estimator.
        """
        rows = check_rows(self, X, reset=True)
        weights = check_weights(sample_weight, len(rows))
        self._sample = self._receive(X, rows, weights) or Sample.weigh(rows, weights)
        self.distribution_ = self._fit(self._sample)
        return self

    def _receive(self, X: Any, rows: Array, weights: Array | None) -> Sample | None:
        """Take what the previous step of a pipeline sent with X, and its sample if any."""
        return None

    def _fit(self, sample: Sample) -> Distribution:
        """Check the parameters, set the fitted attributes and return the distribution."""
        raise NotImplementedError

    def _fitted(self) -> Distribution:
        if "distribution_" not in vars(self):
            check_is_fitted(self, "distribution_")
        return self.distribution_

    def _check_queries(self, X: ArrayLike) -> Array:
        return check_rows(self, X, reset=False)

    def _finite_scores(self, X: Array, log_density: Array) -> Array:
        return self._sample.fill_empty(X, log_density)


class IntervalMixin:
    """Pointwise intervals, for a density whose distribution has ``interval``."""

    _fitted: Any
    _check_queries: Any

    def density_interval(
        self, X: ArrayLike, level: float = 0.95
    ) -> tuple[Array, Array]:
        """Compute a pointwise interval for the true density.

        It is a confidence interval corrected for smoothing bias for the histogram and
        Parzen estimators, and a credible interval for the deep Gaussian process.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        level : float, default=0.95
            Probability that the interval holds the density at one point.

        Returns
        -------
        lower, upper : ndarray of shape (n_samples,)
            The ends of the interval, as densities; never negative.
        """
        self._fitted()
        level = check_number("level", level, 0, 1, strict=True)
        return self._interval(self._check_queries(X), level)

    def _interval(self, X: Array, level: float) -> tuple[Array, Array]:
        raise NotImplementedError
