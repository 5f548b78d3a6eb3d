"""The public methods of a distribution, shared by estimators and frozen densities."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from .._distributions.base import Distribution
from .._typing import Array, RandomState
from .validation import check_count, check_number, check_rng, check_weights

Feature = int | str


class DistributionMethods:
    """Checks the arguments, then delegates to ``distribution_``."""

    distribution_: Distribution

    def _fitted(self) -> Distribution:
        return self.distribution_

    def _check_queries(self, X: ArrayLike) -> Array:
        raise NotImplementedError

    def _finite_scores(self, X: Array, log_density: Array) -> Array:
        """What `score` averages in place of the log density."""
        return log_density

    def score_samples(self, X: ArrayLike) -> Array:
        """Compute the log density at each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.

        Returns
        -------
        ndarray of shape (n_samples,)
            Log of a density that integrates to 1 in the units of `X`. It is ``-inf``
            only where the density is 0.
        """
        return self._fitted().log_pdf(self._check_queries(X))

    def score(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Compute the mean log density of the rows.

        For a fitted estimator, a row of density 0 counts as ``log(g(x) / (n + 1))``,
        where g is a Cauchy density with the training data's location and spread.
        Searches over histograms and compact kernels therefore have finite scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the mean.

        Returns
        -------
        float
            The weighted mean; higher is better.
        """
        distribution, X = self._fitted(), self._check_queries(X)
        weights = check_weights(sample_weight, len(X))
        if weights is None:
            shares = np.full(len(X), 1 / len(X))
        else:
            shares = weights / weights.max()
            X, shares = X[shares > 0], shares[shares > 0] / shares.sum()
        return float(shares @ self._finite_scores(X, distribution.log_pdf(X)))

    def pdf(self, X: ArrayLike) -> Array:
        """Compute the density at each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.

        Returns
        -------
        ndarray of shape (n_samples,)
            The exponential of `score_samples`.
        """
        return np.exp(self.score_samples(X))

    def cdf(self, X: ArrayLike) -> Array:
        """Compute the probability that every feature is at most its value in a row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.

        Returns
        -------
        ndarray of shape (n_samples,)
            The cumulative distribution function.
        """
        return np.clip(self._fitted().cdf(self._check_queries(X)), 0, 1)

    def ppf(self, q: ArrayLike) -> Array:
        """Compute quantiles of a density of one feature.

        Parameters
        ----------
        q : float or array-like
            Levels in [0, 1].

        Returns
        -------
        float or ndarray, shaped like `q`
            The values at which `cdf` equals `q`.
        """
        distribution = self._fitted()
        if distribution.n_features != 1:
            raise ValueError(
                f"ppf needs one feature, and this density has {distribution.n_features}. "
                "Use marginal(feature).ppf(q)."
            )
        q = _check_probabilities("q", q)
        inner = (q > 0) & (q < 1)
        out = np.empty(q.shape)
        if not inner.all():
            out[...] = np.where(q == 0, *distribution.ends())
        if inner.any():
            out[inner] = distribution.ppf(q[inner])
        return out[()]

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Array:
        """Draw independent rows from the density.

        Parameters
        ----------
        n_samples : int, default=1
            Number of rows.
        random_state : int, RandomState, Generator or None, default=None
            Source of randomness.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The draws.
        """
        n_samples = check_count("n_samples", n_samples, 0)
        return self._fitted().sample(n_samples, check_rng(random_state))

    def marginal(self, features: Feature | Sequence[Feature]) -> "FrozenDensity":
        """Integrate the other features out.

        Parameters
        ----------
        features : int, str or a sequence of them
            Positions or column names of the features to keep.

        Returns
        -------
        FrozenDensity
            The law of those features, in the order given.
        """
        distribution, kept = self._fitted(), self._positions(features)
        if not np.array_equal(kept, np.arange(distribution.n_features)):
            distribution = distribution.marginal(kept)
        return FrozenDensity(distribution, self._names(kept))

    def conditional(self, given: Mapping[Feature, float]) -> "FrozenDensity":
        """Fix the values of some features.

        Parameters
        ----------
        given : dict
            The value of each fixed feature, by position or column name.

        Returns
        -------
        FrozenDensity
            The law of the other features, in their order.
        """
        distribution = self._fitted()
        if not isinstance(given, Mapping):
            raise ValueError(
                f"conditional takes a dict {{feature: value}}; got {given!r}."
            )
        fixed = self._positions(list(given))
        values = np.array(
            [check_number(f"Feature {k!r}", v, -np.inf) for k, v in given.items()]
        )
        free = distribution.others(fixed)
        if not len(free):
            raise ValueError(
                "conditional needs one feature left free. Use pdf for a point."
            )
        order = np.argsort(fixed)
        if not distribution.support[fixed].contains(values[None])[0]:
            raise ValueError(
                f"Cannot condition on {dict(given)}: it is outside the bounds."
            )
        return FrozenDensity(
            distribution.conditional(fixed[order], values[order]), self._names(free)
        )

    def hdr_level(self, mass: ArrayLike) -> Array:
        """Compute the density above which a given mass lies.

        The region ``pdf(X) >= hdr_level(mass)`` is the smallest that holds that mass.
        With several features the level comes from 32,768 seeded draws, and the
        region's mass has a standard error of at most 0.003.

        Parameters
        ----------
        mass : float or array-like
            Masses in [0, 1].

        Returns
        -------
        float or ndarray, shaped like `mass`
            The density levels.
        """
        mass = _check_probabilities("mass", mass)
        return np.where(mass == 1, 0.0, np.exp(self._fitted().log_hdr_level(mass)))[()]

    def _names(self, positions: Array) -> Array | None:
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else names[positions]

    def _positions(self, features: Any) -> Array:
        """Distinct positions of features given by position or name."""
        n_features = self._fitted().n_features
        names = list(getattr(self, "feature_names_in_", []))
        positions = []
        for feature in [features] if np.isscalar(features) else features:
            if (
                isinstance(feature, Integral)
                and -n_features <= int(feature) < n_features
            ):
                positions.append(int(feature) % n_features)
            elif feature in names:
                positions.append(names.index(feature))
            else:
                known = f" or a name in {names}" if names else ""
                raise ValueError(
                    f"Unknown feature {feature!r}: give a position below {n_features}{known}."
                )
        if not positions or len(set(positions)) < len(positions):
            raise ValueError(
                f"Give at least one feature, and none twice; got {features!r}."
            )
        return np.array(positions)


class FrozenDensity(DistributionMethods):
    """A fixed density, with the evaluation methods of a fitted estimator.

    ``marginal``, ``conditional`` and :mod:`skdensity.datasets` return one; there is no
    need to build one. With a single feature it also takes flat arrays of points.

    Parameters
    ----------
    distribution : object
        The ``distribution_`` of a fitted estimator.
    feature_names : ndarray of shape (n_features,), default=None
        Column names.

    Attributes
    ----------
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if there are any.

    Examples
    --------
    >>> from skdensity import ParzenDensity
    >>> joint = ParzenDensity(bandwidth=1.0).fit([[0.0, 5.0], [2.0, 7.0]])
    >>> joint.marginal(1).cdf([6.0])
    array([0.5])
    """

    def __init__(self, distribution: Distribution, feature_names: Array | None = None):
        self.distribution_ = distribution
        self.n_features_in_ = distribution.n_features
        if feature_names is not None:
            self.feature_names_in_ = feature_names

    def __repr__(self) -> str:
        features = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return f"FrozenDensity(features={list(features)})"

    def _check_queries(self, X: Any) -> Array:
        names = list(getattr(self, "feature_names_in_", []))
        if names and list(getattr(X, "columns", names)) != names:
            raise ValueError(f"X must have the columns {names}; got {list(X.columns)}.")
        if self.n_features_in_ == 1 and np.ndim(X) < 2:
            X = np.reshape(np.asarray(X), (-1, 1))
        with np.errstate(over="ignore"):
            X = check_array(X, dtype=np.float64, input_name="X")
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but this density has {self.n_features_in_}."
            )
        return X


def _check_probabilities(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values, dtype=float)
    if not np.all((array >= 0) & (array <= 1)):
        raise ValueError(
            f"{name} must hold probabilities between 0 and 1; got {values!r}."
        )
    return array
