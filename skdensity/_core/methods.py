"""The public methods of a distribution, shared by estimators and frozen densities."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._distributions.base import Distribution
from .._distributions.boxes import cdf_anywhere
from .._typing import Array, RandomState
from .batches import in_batches
from .summaries import SummaryMethods
from .validation import check_count, check_rng, check_weights

if TYPE_CHECKING:
    from .frozen import FrozenDensity

#: Most values that one call of ``sample`` may draw.
MAX_DRAWN = 10**10

Feature = int | str


class DistributionMethods(SummaryMethods):
    """Checks the arguments, then delegates to ``distribution_``."""

    def _check_queries(self, X: ArrayLike, finite: bool = True) -> Array:
        raise NotImplementedError

    def _finite_scores(self, X: Array, log_density: Array) -> Array:
        """What `score` averages in place of the log density."""
        return log_density

    def score_samples(self, X: ArrayLike) -> Array:
        """Compute the log density at each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points. A row with missing cells gets the density of its other cells.

        Returns
        -------
        ndarray of shape (n_samples,)
            Log of a density that integrates to 1 in the units of `X`. It is ``-inf``
            only where the density is 0.
        """
        distribution, X = self._fitted(), self._check_queries(X)
        verbose = getattr(self, "verbose", False)
        return in_batches(distribution.log_pdf_observed, X, verbose)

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
            relative = np.full(len(X), 1 / len(X))
        else:
            relative = weights / weights.max()
            X, relative = X[relative > 0], relative[relative > 0] / relative.sum()
        return float(
            relative @ self._finite_scores(X, distribution.log_pdf_observed(X))
        )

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
            The points, which may be infinite. A missing cell sets no limit, and labels
            count in their sorted or declared order.

        Returns
        -------
        ndarray of shape (n_samples,)
            The cumulative distribution function.
        """
        return cdf_anywhere(self._fitted(), self._check_queries(X, finite=False))

    def sf(self, X: ArrayLike) -> Array:
        """Compute the probability above each value, for a density of one feature.

        Parameters
        ----------
        X : array-like of shape (n_samples, 1)
            The points.

        Returns
        -------
        ndarray of shape (n_samples,)
            One minus `cdf`.
        """
        self._univariate("sf")
        return 1 - self.cdf(X)

    def _univariate(self, method: str) -> Distribution:
        distribution = self._fitted()
        if distribution.n_features != 1:
            raise ValueError(
                f"{method} needs one feature, and this density has "
                f"{distribution.n_features}. Use marginal(feature).{method}."
            )
        return distribution

    def ppf(self, q: ArrayLike) -> Array:
        """Compute quantiles of a density of one feature.

        Parameters
        ----------
        q : float or array-like
            Levels in [0, 1].

        Returns
        -------
        float or ndarray, shaped like `q`
            The least values at which `cdf` reaches `q`: numbers, times or labels.
        """
        distribution = self._univariate("ppf")
        q = check_probabilities("q", q)
        inner = (q > 0) & (q < 1)
        out = np.empty(q.shape)
        if not inner.all():
            out[...] = np.where(q == 0, *distribution.ends())
        if inner.any():
            out[inner] = distribution.ppf(q[inner])
        return self._schema.decode_values(0, out)[()]

    def sample(
        self,
        n_samples: int = 1,
        random_state: RandomState = None,
        as_frame: bool | str = "auto",
    ) -> Any:
        """Draw independent rows from the density.

        Parameters
        ----------
        n_samples : int, default=1
            Number of rows.
        random_state : int, RandomState, Generator or None, default=None
            Source of randomness.
        as_frame : bool or "auto", default="auto"
            Whether to return a frame of the kind that `fit` saw, with its names and
            dtypes; after an array, a pandas one. "auto" returns what `fit` saw if some
            column is not a number, and otherwise an array of floats.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            The draws.
        """
        distribution = self._fitted()
        most = MAX_DRAWN // distribution.n_features
        n_samples = check_count("n_samples", n_samples, 0, most)
        if as_frame not in (True, False, "auto"):
            raise ValueError(
                f"as_frame must be True, False or 'auto'; got {as_frame!r}."
            )
        draws = distribution.sample(n_samples, check_rng(random_state))
        return self._schema.decode(
            draws, as_frame if as_frame == "auto" else bool(as_frame)
        )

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
        distribution, kept = self._fitted(), self._schema.positions(features)
        return self._freeze(distribution.on(kept), kept)

    def _freeze(self, distribution: Distribution, features: Array) -> "FrozenDensity":
        from .frozen import FrozenDensity

        frozen = FrozenDensity(distribution, self._schema[features])
        frozen.feature_kinds_ = [self.feature_kinds_[j] for j in features]
        return frozen

    def conditional(self, given: Mapping[Feature, Any]) -> "FrozenDensity":
        """Fix the values of some features.

        Parameters
        ----------
        given : dict or pandas Series
            The number, time or label of each fixed feature, by position or column name.
            A feature whose value is missing is integrated out.

        Returns
        -------
        FrozenDensity
            The law of the other features, in their order.
        """
        distribution = self._fitted()
        if not hasattr(given, "items"):
            raise ValueError(
                f"conditional takes a dict {{feature: value}}; got {given!r}."
            )
        given, schema = dict(given.items()), self._schema
        fixed = schema.positions(list(given))
        values = np.array([*map(schema.encode_condition, fixed, given.values())])
        free = distribution.others(fixed)
        if not len(free):
            raise ValueError(
                "conditional needs one feature left free. Use pdf for a point."
            )
        known = np.argsort(fixed)
        known = known[~np.isnan(values[known])]
        fixed, values = fixed[known], values[known]
        if not distribution.support[fixed].contains(values[None])[0]:
            raise ValueError(f"Cannot condition on {given}: it is outside the bounds.")
        kept = np.union1d(fixed, free)
        law = distribution.on(kept)
        if len(fixed):
            law = law.conditional(kept.searchsorted(fixed), values)
        return self._freeze(law, free)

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
        mass = check_probabilities("mass", mass)
        return np.where(mass == 1, 0.0, np.exp(self._fitted().log_hdr_level(mass)))[()]


def check_probabilities(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values, dtype=float)
    if not np.all((array >= 0) & (array <= 1)):
        raise ValueError(
            f"{name} must hold probabilities between 0 and 1; got {values!r}."
        )
    return array
