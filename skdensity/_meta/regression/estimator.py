"""Regression that predicts the whole law of the target."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_consistent_length, column_or_1d

from ..._core.containers import as_container, library_of
from ..._core.methods import check_probabilities
from ..._core.progress import run_tasks
from ..._core.reading import MAX_VALUE, read_table, settle, tabulate
from ..._core.schema import Schema
from ..._core.validation import atomic, check_rng
from ..._data.table import Table
from ..._distributions.conditionals import Conditionals
from ..._mixture.estimator import MixtureDensity
from ..._mixture.search import Settings
from ..._numerics.chunks import chunks
from ..._typing import Array, RandomState
from ..design import Design
from ..foreign import check_normalized
from ..members import fit_member
from ..observations import supervised_observations
from ..tasks import (
    DensityTask,
    beside,
    completed_for,
    issue_warnings,
    labelled_columns,
    with_target,
)
from .gaps import Donors
from .given import GivenRegressor, check_regressor
from .laws import PredictedDistribution, Target
from .summary import Blend, Spread, assign_folds, choose_scale

# With fewer observations, predictions out of fold say nothing: two for each fold.
_MIN_ROWS = 8
#: Components of the default density. Tuned on real tables, for accuracy against work.
MAX_COMPONENTS = 24
# A mixture also gets the columns themselves if there are so few, to see how the law's
# shape changes. A limit on the work.
_FEW_COLUMNS = 3


class SmallMixtureDensity(MixtureDensity):
    """A `MixtureDensity` of few components, which is enough beside a good prediction."""

    _settings = Settings(max_components=MAX_COMPONENTS)


class DensityRegressor(RegressorMixin, DensityTask):
    """Predict the whole law of a target: its mean, quantiles, intervals and density.

    A regressor predicts each training row out of fold, and trees predict the size of its
    error. A density is then fitted to those two numbers and the target, and a row's law is
    the conditional of that density. So intervals have the width that held-out errors
    show, and keep to the target's sign, whole numbers and atoms. Columns may be of any
    kind, cells may be missing, and nothing needs scaling. A gap in a column that seldom had
    one in training is averaged over the values of similar rows, which widens the law.

    Parameters
    ----------
    estimator : density estimator, default=None
        None is a `MixtureDensity`. Its last column is the target, so bounds on that are
        ``MixtureDensity(bounds={-1: (0, 100)})``.
    regressor : "auto", None or regressor, default="auto"
        "auto" blends an additive model, extra trees, a kernel machine and gradient
        boosting. With None there are no predictions: the density is that of the columns
        and the target, as it also is for a frozen `estimator`. A pipeline gets the table as
        it is. So does a bare regressor, unless it would meet labels, times or missing cells
        that it cannot take: then it gets standardised numbers and indicators. A frozen
        regressor must not have seen the training rows.
    n_jobs : int, default=None
        Number of folds fitted at once, by joblib. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=0
        Source of the folds, the trees and the default density's starts.
    verbose : bool, default=False
        Whether to show the progress of the folds and of the default density's fit.

    Attributes
    ----------
    estimator_ : estimator
        The fitted density of the prediction, its spread and the target. With
        ``regressor=None`` the table's columns take the place of the first two; a mixture
        gets them as well if there are at most three.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    References
    ----------
    L. Breiman, "Stacked regressions".

    H. G. Sung, "Gaussian mixture regression and classification".

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import DensityRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 3, (500, 1))
    >>> model = DensityRegressor().fit(X, rng.poisson(np.exp(X[:, 0])))
    >>> model.predict_quantiles([[0.2]], [0.05, 0.5])
    array([[0., 1.]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        regressor: Any = "auto",
        n_jobs: int | None = None,
        random_state: RandomState = 0,
        verbose: bool = False,
    ):
        self.estimator = estimator
        self.regressor = regressor
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _template(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        default = MixtureDensity if self.regressor is None else SmallMixtureDensity
        return default(
            n_jobs=self.n_jobs, random_state=self.random_state, verbose=self.verbose
        )

    @atomic
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the law of the target given the columns.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets: numbers or times.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeats of a row. Any other weights are relative.

        Returns
        -------
        self
            The fitted regressor.
        """
        check_normalized("estimator", template := self._template())
        automatic = isinstance(self.regressor, str) and self.regressor == "auto"
        if not (automatic or self.regressor is None):
            check_regressor(self.regressor)
        schema, table = read_table(self, X, sample_weight, allow_missing=True)
        target, values = _read_target(y, counts := table.sample.as_given()[1])
        values = values[counts > 0]

        self._predictor: Blend | GivenRegressor | None = None
        self._donors: Donors | None = None
        frozen = isinstance(template, FrozenEstimator)
        if self.regressor is not None and not (automatic and frozen):
            schema, table, values = self._summarize(X, schema, table, values)
        elif frozen:  # whose last column may have any name
            schema = replace(schema, names=None) if target.names is None else schema
        schema, table = with_target(schema, table, target, values)
        table = completed_for(template, schema, table)
        member = fit_member(template, schema, table, target=len(schema) - 1)
        self.estimator_, edge = member.estimator, None
        if values.min() >= 0 and not isinstance(template, MixtureDensity):
            edge = -1e-6 * values[values > 0].min(initial=values.max() or 1)
        self._target = Target(member.law, target, edge)
        issue_warnings([member])
        return self

    def _summarize(
        self, X: Any, schema: Schema, table: Table, y: Array
    ) -> tuple[Schema, Table, Array]:
        """The table of held-out predictions and spreads, and the targets of its rows."""
        rng, labelled = check_rng(self.random_state), labelled_columns(schema)
        source, sample = supervised_observations(table.sample, y, labelled)
        if len(source) < _MIN_ROWS:
            return schema, table, y
        rows, y, weights = sample.X, y[source], sample.weights
        design, folds = Design.of(rows, weights, labelled), assign_folds(len(y), rng)
        self._scale = choose_scale(design, rows, y, weights, rng)
        z, held = self._scale(y), folds >= 0
        run = partial(run_tasks, n_jobs=self.n_jobs, verbose=self.verbose, unit="fold")

        if isinstance(self.regressor, str):
            self._predictor, prediction = Blend.fit(
                design, rows, z, weights, folds, rng, run
            )
        else:
            self._predictor = GivenRegressor(self.regressor, schema, table, design)
            encoded, counts = table.sample.as_given()
            inputs = self._predictor.inputs(X, encoded)
            inputs = _safe_indexing(inputs, np.flatnonzero(counts)[source])
            seed = int(rng.integers(2**31))
            prediction = self._predictor.fit(inputs, y, sample, folds, seed, run)
            prediction = self._scale(prediction[held])
        if self._predictor.design is not None:  # else it reads the table, gaps and all
            self._donors = Donors.of(design, rows, weights)
        self._spread, summary = Spread.fit(
            design, rows[held], z[held], prediction, weights[held], rng
        )
        own, sample = Schema.numeric(2, ["prediction", "spread"]), sample.take(held)
        short = tabulate(own, sample.with_values(summary), "auto")[1]
        short = settle(short, own, "continuous")
        mixture = isinstance(self._template(), MixtureDensity)
        self._n_kept = len(schema) if mixture and len(schema) <= _FEW_COLUMNS else 0
        if self._n_kept:
            own, short = beside(
                schema, settle(table.with_sample(sample), schema), own, short
            )
        return own, short, y[held]

    def predict_distribution(self, X: ArrayLike) -> PredictedDistribution:
        """Predict the law of each row's target.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        PredictedDistribution
            One law for each row, with ``pdf``, ``logpdf``, ``cdf``, ``sf``, ``ppf``,
            ``interval``, ``mean`` and ``sample``.
        """
        rows = self._queries(X)
        given, places = self._conditions(X, rows), np.full(len(rows), -1)
        completions = np.empty((0, 1, given.shape[1]))
        if self._donors is not None and (open_ := self._donors.needed(rows)).any():
            parts, gapped = [], rows[open_]
            for part in chunks(len(gapped), 1, 2**10):
                completed = self._donors.complete(gapped[part])
                conditions = self._conditions(None, np.concatenate(completed))
                parts.append(conditions.reshape(*completed.shape[:2], -1))
            completions, places[open_] = np.concatenate(parts), np.arange(len(gapped))
        return PredictedDistribution(self._target, given, completions, places)

    def _conditions(self, X: Any, rows: Array) -> Array:
        """What the density is given of some rows, which come both as given and encoded."""
        if self._predictor is None:
            return rows.copy()
        if isinstance(self._predictor, Blend):
            prediction = self._predictor(rows)
        else:
            prediction = self._scale(self._predictor(X, rows))
        spread = self._spread(rows, prediction)
        return np.c_[rows[:, : self._n_kept], prediction, spread]

    def _laws_and_targets(self, X: Any, y: Any) -> tuple[Conditionals, Array]:
        """The predicted laws, and the encoded targets as a column, for the scorers."""
        laws = self.predict_distribution(X)._laws
        return laws, _read_target(y, np.empty(len(laws)))[1][:, None]

    def predict(self, X: ArrayLike) -> Array:
        """Predict the mean of each row's target.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The means.
        """
        return self.predict_distribution(X).mean()

    def predict_quantiles(self, X: ArrayLike, q: ArrayLike) -> Array:
        """Predict quantiles of each row's target. They never cross.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.
        q : float or array-like of shape (n_levels,)
            Levels in [0, 1].

        Returns
        -------
        ndarray of shape (n_samples, n_levels)
            The quantiles; of shape (n_samples,) if `q` is one number.
        """
        if (levels := check_probabilities("q", q)).ndim > 1:
            raise ValueError(f"q must be a level or a flat list of them; got {q!r}.")
        return self.predict_distribution(X).ppf(levels[None] if levels.ndim else levels)

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Array:
        """Predict an interval for each row's target, with equal tails.

        Its ends are included, so for whole numbers it holds somewhat more than `level`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.
        level : float, default=0.9
            The probability that the interval holds, in (0, 1).

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper ends.
        """
        return self.predict_distribution(X).interval(level)


def _read_target(y: Any, like: Array) -> tuple[Schema, Array]:
    """The schema of the target, and its values as floats, as many as ``like`` has."""
    if y is None:
        raise ValueError(
            "DensityRegressor requires y to be passed, but the target y is None."
        )
    if not (library_of(y) and np.ndim(y) == 1):
        mask = np.ma.getmask(y) if isinstance(y, np.ndarray) else False
        y = np.ma.array(column_or_1d(y, warn=True), mask=mask)[:, None]
    try:
        schema, values = Schema.learn(as_container(y), "continuous")
    except ValueError as error:
        raise ValueError(
            "y must hold numbers or times. For labels, use DensityClassifier."
        ) from error
    check_consistent_length(like, values)
    if (bad := ~(np.abs(values[:, 0]) <= MAX_VALUE)).any():
        raise ValueError(
            f"y contains NaN, infinity or a value too large, in row {bad.argmax()}. Drop "
            "the rows that have no target."
        )
    named = schema.feature_names is not None and all(schema.feature_names)
    return replace(schema.as_floats(), names=schema.names if named else None), values[
        :, 0
    ]
