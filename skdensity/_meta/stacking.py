"""A convex mixture of density estimators, weighted by cross-validation."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import Bunch
from sklearn.utils.parallel import Parallel, delayed

from .._core.validation import (
    atomic,
    check_count,
    check_rng,
    check_rows,
    check_support,
    check_weights,
    warn,
)
from .._data.folds import deal_folds, merge_rows, shuffle_rows
from .._data.sample import Sample
from .._data.support import Support
from .._data.weights import as_counts
from .._deep_gp.estimator import DeepGPDensity
from .._distributions.base import Distribution
from .._distributions.mixture import Mixture
from .._distributions.truncated import truncate
from .._mixture.estimator import MixtureDensity
from .._numerics.pooling import pool_weights
from .._parzen.estimator import ParzenDensity
from .._typing import Array, RandomState
from ..base import BaseDensity
from .foreign import (
    as_distribution,
    check_normalized,
    fit_to_sample,
    name_columns,
    seeded_clone,
    set_bounds,
)

# What a default member needs: at most these features, and these rows for each.
_DEEP_GP_FEATURES, _DEEP_GP_ROWS = 5, 25
_MIXTURE_FEATURES, _MIXTURE_ROWS = 30, 12
# Rows credited to each member beforehand. Where held-out rows cannot tell the members
# apart, the finite mixture has the fewest parameters, and so the least error.
_PRIOR_ROWS, _MIXTURE_PRIOR_ROWS = 0.5, 3.0
# Held-out scores need fewer posterior draws than the final estimate does.
_FOLD_DRAWS = 50
# The troubles of a member lighter than this are not the stack's.
_WARNING_WEIGHT = 0.05

#: The training rows and the held-out rows.
_Fold = tuple[Sample, Sample]


class StackedDensity(BaseDensity):
    """A convex mixture of density estimators, weighted by cross-validation.

    The weights maximise the likelihood of held-out rows under the mixture. Every
    member is then fitted again on all the rows.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        The members: anything whose ``score_samples`` is a log density of the rows as
        they are given. The names may be left out. The default is a `ParzenDensity`, a
        `DeepGPDensity` and an average of finite mixtures; the last two are left out
        where the data are degenerate, or too few for their number of features.
    cv : int, cross-validation splitter or iterable of splits, default=5
        Number of random folds. They do not depend on the order of the rows, and keep
        the copies of a row together. A splitter, such as ``TimeSeriesSplit()``, gets
        the rows as they were given.
    bounds : (low, high) or one such pair per feature, default=None
        Where the density lives; None or infinity leaves a side open. Members that
        take ``bounds`` get them, and the others are cut off there.
    n_jobs : int, default=None
        Number of fits run at once. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Source of the folds, and of the seeds of members that have none.

    Attributes
    ----------
    estimators_ : list of estimators
        The members, fitted on all the rows.
    named_estimators_ : Bunch
        The same, by name.
    weights_ : ndarray of shape (n_estimators,)
        Their weights: positive, with sum 1.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if `X` had any.

    Examples
    --------
    >>> from sklearn.mixture import GaussianMixture
    >>> from skdensity.datasets import marron_wand
    >>> X = marron_wand(7).sample(300, random_state=0)
    >>> members = [("one", GaussianMixture(1)), ("two", GaussianMixture(2))]
    >>> StackedDensity(members, random_state=0).fit(X).weights_.round(1)
    array([0., 1.])
    """

    def __init__(
        self,
        estimators: Any = None,
        *,
        cv: Any = 5,
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ):
        self.estimators = estimators
        self.cv = cv
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters; if `deep`, also each member and its own, by name.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include the members.

        Returns
        -------
        dict
            The value of each parameter.
        """
        parameters = super().get_params(deep)
        for name, member in _named(self.estimators) if deep else []:
            if hasattr(member, "get_params") and not isinstance(member, type):
                parameters[name] = member
                parameters |= {
                    f"{name}__{k}": v for k, v in member.get_params().items()
                }
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, members by name, or theirs as ``name__parameter``.

        Parameters
        ----------
        **parameters : dict
            The new values.

        Returns
        -------
        self
            The estimator.
        """
        self.estimators = parameters.pop("estimators", self.estimators)
        members = _named(self.estimators)
        if any(name in parameters for name, _ in members):
            self.estimators = [(name, parameters.pop(name, m)) for name, m in members]
        return super().set_params(**parameters)

    @atomic
    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Weigh the members by cross-validation, and fit them on all the rows.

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
        self._sample = sample = merge_rows(Sample.weigh(rows, weights))
        support, rng = check_support(self, sample), check_rng(self.random_state)
        members = self._members(sample, support)
        for name, member in members.items():
            members[name] = seeded_clone(member, int(rng.integers(2**31)))
            if self.bounds is not None:
                set_bounds(members[name], self.bounds)
        folds = self._folds(rows, weights, rng)
        self.distribution_ = self._stack(members, folds, support)
        return self

    def _stack(
        self, members: dict[str, Any], folds: list[_Fold], support: Support
    ) -> Distribution:
        sample = self._sample
        if len(members) == 1:
            folds = []
        trials = dict(members)
        if self.estimators is None and "deep_gp" in members:
            trials["deep_gp"] = clone(members["deep_gp"]).set_params(
                n_draws=_FOLD_DRAWS
            )
        results = Parallel(n_jobs=self.n_jobs)(
            [delayed(_fit_member)(m, sample, support) for m in members.values()]
            + [
                delayed(_score_held_out)(m, train, test.X, support)
                for m in trials.values()
                for train, test in folds
            ]
        )
        fitted, parts, caught = zip(*results[: len(members)], strict=True)
        scores = np.concatenate([[], *results[len(members) :]])
        counts = np.concatenate([[], *(test.weights for _, test in folds)])
        self.estimators_ = list(fitted)
        self.named_estimators_ = Bunch(**dict(zip(members, fitted, strict=True)))
        favoured = np.array([isinstance(member, MixtureDensity) for member in fitted])
        self.weights_ = pool_weights(
            scores.reshape(len(members), -1),
            counts * sample.n_effective / sample.total,
            np.where(favoured, _MIXTURE_PRIOR_ROWS, _PRIOR_ROWS),
        )
        self._repeat_one_warning(caught)
        return Mixture(self.weights_, parts)

    def _members(self, sample: Sample, support: Support) -> dict[str, Any]:
        if self.estimators is None:
            return _default_members(sample, support)
        members = _named(self.estimators)
        if not members:
            raise ValueError(
                "estimators must be a list of (name, estimator), or None for the "
                f"default; got {self.estimators!r}."
            )
        names = [*self.get_params(deep=False), *(name for name, _ in members)]
        for name, member in members:
            check_normalized(f"The member {name!r}", member)
            if names.count(name) > 1 or "__" in name:
                raise ValueError(
                    f"Rename the member {name!r}: names must differ from each other "
                    "and from the parameters, and hold no double underscore."
                )
        return dict(members)

    def _folds(
        self, rows: Array, weights: Array | None, rng: np.random.Generator
    ) -> list[_Fold]:
        sample = self._sample
        if self.cv is None or np.isscalar(self.cv):
            n_folds = 5 if self.cv is None else check_count("cv", self.cv, 2, 1000)
            rows, splits = sample.X, deal_folds(sample, n_folds, rng)
        else:
            counts = np.ones(len(rows)) if weights is None else as_counts(weights)
            splits = (
                (
                    counts * np.bincount(train, minlength=len(rows)),
                    counts * np.bincount(test, minlength=len(rows)),
                )
                for train, test in check_cv(self.cv).split(rows)
            )
        return [
            (_part(rows, train, sample.whole), _part(rows, test, sample.whole))
            for train, test in splits
            if train.any() and test.any()
        ]

    def _repeat_one_warning(self, caught: tuple[list[Warning], ...]) -> None:
        """Pass on the first warning of the heaviest member that counts and had any."""
        for k in np.argsort(-self.weights_):
            if caught[k] and self.weights_[k] >= _WARNING_WEIGHT:
                first = caught[k][0]
                warn(name_columns(first, self), type(first))
                return


def _named(estimators: Any) -> list[tuple[str, Any]]:
    """The members with their names; none if the parameter is not a collection."""
    if isinstance(estimators, Mapping):
        estimators = list(estimators.items())
    if not isinstance(estimators, list | tuple):
        return []
    return [
        (str(item[0]), item[1])
        if isinstance(item, list | tuple) and len(item) == 2
        else (f"{type(item).__name__.lower()}-{k}", item)
        for k, item in enumerate(estimators)
    ]


def _default_members(sample: Sample, support: Support) -> dict[str, Any]:
    members: dict[str, Any] = {"parzen": ParzenDensity()}
    d = sample.n_features
    # Where there is no density, cross-validation would reward the tallest spike.
    if d > _MIXTURE_FEATURES or sample.degeneracies([""] * d) or _collinear(sample):
        return members
    if d <= _DEEP_GP_FEATURES and sample.n_effective >= _DEEP_GP_ROWS * d:
        members["deep_gp"] = DeepGPDensity()
    # Cut off along several features, a mixture would have no marginals.
    if sample.n_effective >= _MIXTURE_ROWS * d and (
        d == 1 or not support.bounded.any()
    ):
        members["mixture"] = MixtureDensity()
    return members


def _collinear(sample: Sample) -> bool:
    Z = (sample.X - sample.center) / sample.scale
    Z = Z[(np.abs(Z) < 100).all(axis=1)]
    return len(Z) < 2 or np.linalg.matrix_rank(Z - Z[0], rtol=1e-6) < Z.shape[1]


def _part(rows: Array, counts: Array, whole: bool) -> Sample:
    return merge_rows(Sample(rows[counts > 0], counts[counts > 0], whole))


def _fit_member(
    member: Any, sample: Sample, support: Support
) -> tuple[Any, Distribution, list[Any]]:
    """A fitted clone, its distribution within the bounds, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        member = fit_to_sample(clone(member, safe=False), shuffle_rows(sample))
    part = truncate(as_distribution(member, sample.X), support)
    return member, part, [record.message for record in caught]


def _score_held_out(member: Any, train: Sample, X: Array, support: Support) -> Array:
    return _fit_member(member, train, support)[1].log_pdf(X)
