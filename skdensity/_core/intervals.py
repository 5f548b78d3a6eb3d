"""The public method for pointwise intervals."""

from typing import Any

from numpy.typing import ArrayLike

from .._typing import Array
from .validation import check_number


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
