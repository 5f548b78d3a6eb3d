"""A convex mixture of density estimators, weighted by cross-validation."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from joblib import delayed
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import Bunch

from .._core.progress import run_tasks
from .._core.schema import Schema
from .._core.validation import check_count, check_rng
from .._data.folds import deal_folds, merge_rows, shuffle_rows
from .._data.sample import Sample
from .._data.table import Table
from .._deep_gp.estimator import DeepGPDensity
from .._distributions.base import Distribution
from .._distributions.mixture import Mixture
from .._mixture.estimator import MixtureDensity
from .._numerics.pooling import pool_weights
from .._parzen.estimator import ParzenDensity
from .._typing import Array, RandomState
from ..base import BaseDensity
from .foreign import check_normalized, seeded_clone
from .members import Member, fit_member

# The deep GP is a default member with at most this many columns, and this many rows for
# each. With more columns it is built on the mixture, and would add little but time.
_DEEP_GP_FEATURES, _DEEP_GP_ROWS = 2, 25
# Rows credited to each member beforehand. Where held-out rows cannot tell the members
# apart, the finite mixture has the fewest parameters, and so the least error. Tuned on
# the densities of the accuracy benchmark.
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
        `MixtureDensity` and, with one or two columns, a `DeepGPDensity`. On incomplete
        rows it is the mixture alone.
    cv : int, cross-validation splitter or iterable of splits, default=5
        Number of random folds. They do not depend on the order of the rows, and keep
        the copies of a row together. A splitter, such as ``TimeSeriesSplit()``, gets
        the rows as they were given.
    bounds : (low, high) or one such pair per feature, default=None
        Where the density lives; None or infinity leaves a side open. Members that
        take ``bounds`` get them, and the others are cut off there.
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical": one for all columns, or a
        dict by column name or position. "auto" goes by dtype, and then by the values.
        The members share these kinds.
    n_jobs : int, default=None
        Number of fits run at once. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=0
        Source of the folds, and of the seeds of members that have none.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    estimators_ : list of estimators
        The members, fitted on all the rows.
    named_estimators_ : Bunch
        The same, by name.
    weights_ : ndarray of shape (n_estimators,)
        Their weights: positive, with sum 1.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if `X` had any.

    References
    ----------
    P. Smyth and D. Wolpert, "Linearly combining density estimators via stacking", 1999.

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
        feature_kinds: Any = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = 0,
        verbose: bool = False,
    ):
        self.estimators = estimators
        self.cv = cv
        self.bounds = bounds
        self.feature_kinds = feature_kinds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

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

    @property
    def _fits_missing(self) -> bool:  # type: ignore[override]
        return self.estimators is None

    def _fit_columns(self, table: Table) -> Distribution:
        rng, sample, folds = check_rng(self.random_state), table.sample, []
        members = {
            name: seeded_clone(member, int(rng.integers(2**31)))
            for name, member in self._members(table).items()
        }
        if len(members) > 1:
            sample = _in_label_free_order(merge_rows(sample), table)
            folds = self._folds(table.sample, sample, rng)
        trials = dict(members)
        if self.estimators is None and "deep_gp" in members:
            trials["deep_gp"] = clone(members["deep_gp"]).set_params(
                n_draws=_FOLD_DRAWS
            )
        fits = [
            delayed(_fit_on)(m, self._schema, table, sample) for m in members.values()
        ]
        fits += [
            delayed(_score_held_out)(m, self._schema, table, train, test.X)
            for m in trials.values()
            for train, test in folds
        ]
        results = run_tasks(fits, len(fits), self.n_jobs, bool(self.verbose), "fit")
        parts: list[Member] = results[: len(members)]
        fitted = [part.estimator for part in parts]
        scores = np.concatenate([[], *results[len(members) :]])
        counts = np.concatenate([[], *(test.weights for _, test in folds)])
        self.estimators_ = fitted
        self.named_estimators_ = Bunch(**dict(zip(members, fitted, strict=True)))
        favoured = np.array([isinstance(member, MixtureDensity) for member in fitted])
        self.weights_ = pool_weights(
            scores.reshape(len(members), -1),
            counts * (sample.n_effective / sample.total if folds else 1),
            np.where(favoured, _MIXTURE_PRIOR_ROWS, _PRIOR_ROWS),
        )
        self._repeat_one_warning(parts)
        return Mixture(self.weights_, [part.law for part in parts])

    def _members(self, table: Table) -> dict[str, Any]:
        if self.estimators is None:
            return _default_members(table)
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
        self, given: Sample, sample: Sample, rng: np.random.Generator
    ) -> list[_Fold]:
        """Folds of the merged rows in ``sample``; a splitter gets them as they were given."""
        if self.cv is None or np.isscalar(self.cv):
            n_folds = 5 if self.cv is None else check_count("cv", self.cv, 2, 1000)
            rows, splits = sample.X, deal_folds(sample, n_folds, rng)
        else:
            rows, counts = given.as_given()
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

    def _repeat_one_warning(self, parts: list[Member]) -> None:
        """Pass on the first warning of the heaviest member that counts and had any."""
        for k in np.argsort(-self.weights_):
            if parts[k].warnings and self.weights_[k] >= _WARNING_WEIGHT:
                self._warnings.append(parts[k].warnings[0])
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


def _default_members(table: Table) -> dict[str, Any]:
    if not table.is_complete:
        return {"mixture": MixtureDensity()}
    members: dict[str, Any] = {"parzen": ParzenDensity()}
    d = table.sample.n_features
    if d <= _DEEP_GP_FEATURES and table.sample.n_effective >= _DEEP_GP_ROWS * d:
        members["deep_gp"] = DeepGPDensity()
    return members | {"mixture": MixtureDensity()}


def _in_label_free_order(sample: Sample, table: Table) -> Sample:
    """Sorted rows, sorted again with each label replaced by its frequency."""
    keys = sample.X.T.copy()
    for x, kind in zip(keys, table.kinds, strict=True):
        if kind.name == "categorical":
            which = np.unique(x, return_inverse=True)[1]
            x[:] = np.bincount(which, sample.counts)[which]
    order = np.lexsort(keys[::-1])
    counts = None if sample.counts is None else sample.counts[order]
    return Sample(sample.X[order], counts, sample.whole)


def _part(rows: Array, counts: Array, whole: bool) -> Sample:
    return merge_rows(Sample(rows[counts > 0], counts[counts > 0], whole))


def _fit_on(member: Any, schema: Schema, table: Table, rows: Sample) -> Member:
    return fit_member(member, schema, table.with_sample(shuffle_rows(rows)))


def _score_held_out(
    member: Any, schema: Schema, table: Table, train: Sample, X: Array
) -> Array:
    return _fit_on(member, schema, table, train).law.log_pdf_observed(X)
