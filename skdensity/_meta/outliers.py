"""Outlier detection by a threshold on held-out log densities."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from .._core.batches import in_batches
from .._core.reading import settle
from .._core.validation import atomic, check_count, check_number
from .._data.column import Column
from .._data.kinds import Kind
from .._data.table import Table
from .._distributions.base import Distribution
from .._mixture.estimator import MixtureDensity
from .._mixture.margins import Margin
from .._mixture.search import Settings
from .._typing import Array
from .foreign import check_density_estimator
from .held_out import HeldOutScores
from .tasks import DensityTask, issue_warnings

# The threshold leaves about this many held-out rows below it, where there are as many:
# the share that is flagged then has a relative standard error of a tenth, at most.
_ROWS_BELOW = 100
# Tuned on real tables: larger mixtures score higher, but rank odd rows no better.
_MAX_COMPONENTS = 100


class SmoothMixtureDensity(MixtureDensity):
    """A `MixtureDensity` that follows neither atoms nor heaps in a continuous column.

    The height of such a spike says how values were recorded, not how ordinary a row is.
    And where labels often occur just once, a new one is hardly stranger than those.
    """

    _settings = Settings(
        max_components=_MAX_COMPONENTS, warps=(Margin.straight, Margin.johnson)
    )

    def _fit_columns(self, table: Table) -> Distribution:
        smoothed = [
            "continuous" if kind.name == "inflated" else "auto" for kind in table.kinds
        ]
        table = settle(table, self._schema, smoothed)
        kinds = [_expecting_new_labels(table, j) for j in range(len(table.kinds))]
        return super()._fit_columns(replace(table, kinds=kinds))


def _expecting_new_labels(table: Table, j: int) -> Kind:
    """A column's kind, in which a new label is worth up to one row.

    As Good and Turing found, the labels that were seen once tell how likely a new one is.
    """
    kind = table.kinds[j]
    if kind.name != "categorical":
        return kind
    column = table.column(j).distinct
    if not (once := np.count_nonzero(column.weights < 1.5)):
        return kind
    return replace(kind, log_unseen=np.log(once / (once + 1) / (column.total + 1)))


class DensityOutlierDetector(OutlierMixin, DensityTask):
    """Flag the rows at which a density is lowest, and tell which cells are to blame.

    A density flatters its own training rows, by far with many features. The threshold
    therefore comes from held-out scores, and a training row is given its held-out
    score. So about `contamination` of the training rows is flagged, and as much of fresh
    rows from the same law. Columns may be of any kind, and cells may be missing.

    Parameters
    ----------
    estimator : density estimator, default=None
        Anything with ``fit`` and ``score_samples``. None is a `MixtureDensity` that
        smooths over the atoms and heaps of continuous columns.
    contamination : float, default=0.1
        Share of ordinary rows to flag, in (0, 0.5].
    n_folds : int, default=10
        Number of folds. On a long table only the first few are fitted, if they show that
        the density flatters its rows little. The other rows then get their own scores,
        less that flattery. A `MixtureDensity` of more rows than it looks at needs no
        folds: it is fitted once, without the 10,000 or so that set the threshold.
    n_jobs : int, default=None
        Number of processes with which the default estimator is fitted.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    estimator_ : estimator
        The density, which scores fresh rows.
    offset_ : float
        The score below which a row is an outlier.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import DensityOutlierDetector
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> detector = DensityOutlierDetector(contamination=0.05).fit(X)
    >>> detector.predict([[0, 0], [0, 5]])
    array([ 1, -1])
    >>> detector.explain([[0, 5]]).argmax(axis=1)
    array([1])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        contamination: float = 0.1,
        n_folds: int = 10,
        n_jobs: int | None = None,
        verbose: bool = False,
    ):
        self.estimator = estimator
        self.contamination = contamination
        self.n_folds = n_folds
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _template(self) -> Any:
        default = SmoothMixtureDensity(n_jobs=self.n_jobs, verbose=self.verbose)
        return default if self.estimator is None else self.estimator

    @atomic
    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the density and set the threshold.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeats of a row. Any other weights are relative.

        Returns
        -------
        self
            The fitted detector.
        """
        contamination = check_number("contamination", self.contamination, 1e-12, 0.5)
        n_folds = check_count("n_folds", self.n_folds, 2, 1000)
        check_density_estimator("estimator", template := self._template())
        schema, table = self._read(X, sample_weight)
        self._scores, member, (rows, weights) = HeldOutScores.fit(
            template, schema, table, n_folds, _ROWS_BELOW / contamination, self.verbose
        )
        self.estimator_ = member.estimator
        scores = self._scores(rows)
        self.offset_ = float(Column.sort(scores, weights).quantile(contamination))
        issue_warnings([member])
        return self

    def score_samples(self, X: ArrayLike) -> Array:
        """Compute the log density at each row; the lower, the more unusual.

        A training row gets its held-out score. A missing cell counts as a typical one.
        A density of 0 is replaced as in the densities' ``score``, so that such rows are
        still ranked by distance.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The scores.
        """
        X = self._queries(X)
        return in_batches(self._scores, X, self.verbose)

    def decision_function(self, X: ArrayLike) -> Array:
        """Compute `score_samples` less `offset_`, which is negative for outliers.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The shifted scores.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """Tell outliers from ordinary rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 for an outlier, and 1 otherwise.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: ArrayLike) -> Array:
        """Compute how much each cell adds to its row's strangeness.

        It is the cell's surprise given the rest of its row, ``-log p(cell | rest)``, less
        the usual surprise of its column: how far the row's score would rise if the cell
        were an ordinary one. It does not depend on the units. Where two cells contradict
        each other and nothing else decides, both stand out.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In nats: near 0 for an ordinary cell, and 0 for a missing one.
        """
        X = self._queries(X)
        return in_batches(self._scores.surprises, X, self.verbose)
