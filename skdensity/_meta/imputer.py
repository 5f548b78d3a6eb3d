"""Filling missing cells from their laws given the rest of their rows."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._core.containers import (
    RawColumn,
    as_container,
    column_names,
    library_of,
    put_together,
    row_values,
    take_apart,
)
from .._core.validation import atomic, check_option, check_rng
from .._distributions.conditionals import Conditionals
from .._mixture.estimator import MixtureDensity
from .._typing import Array, RandomState
from .foreign import check_normalized
from .members import fit_member
from .tasks import DensityTask, completed_for, draw_cells, fill_cells, issue_warnings


class DensityImputer(OneToOneFeatureMixin, TransformerMixin, DensityTask):
    """Fill each missing cell from its law given the other cells of its row.

    One density is fitted to the whole table, incomplete rows included. Cells that are
    present stay as they are. Missing is NaN, None, NaT, ``pd.NA``, a null or a mask.

    Parameters
    ----------
    estimator : density estimator, default=None
        None is ``MixtureDensity()``. One that needs complete rows is fitted on rows that
        a `MixtureDensity` has completed by draws.
    strategy : {"median", "mean", "sample"}, default="median"
        The median has the least absolute error, and is a value that the column can take.
        The mean has the least squared error. With either, a label is the likeliest one.
        "sample" draws the cells of a row together, which keeps the table's spread and
        dependence, as multiple imputation needs.
    random_state : int, RandomState, Generator or None, default=0
        Source of the draws of "sample", at each call of `transform`.
    verbose : bool, default=False
        Whether to show the progress of the default density's fit.

    Attributes
    ----------
    estimator_ : estimator
        The fitted density.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    References
    ----------
    Z. Ghahramani and M. I. Jordan, "Supervised learning from incomplete data via an EM
    approach".

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import DensityImputer
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-3, 3, 500)
    >>> imputer = DensityImputer().fit(np.c_[x, x**2 + rng.normal(0, 0.2, 500)])
    >>> imputer.transform([[-2.0, np.nan]]).round()
    array([[-2.,  4.]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        strategy: str = "median",
        random_state: RandomState = 0,
        verbose: bool = False,
    ):
        self.estimator = estimator
        self.strategy = strategy
        self.random_state = random_state
        self.verbose = verbose

    def _template(self) -> Any:
        default = MixtureDensity(verbose=self.verbose)
        return default if self.estimator is None else self.estimator

    @atomic
    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the density of the table.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training rows, which may have missing cells.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers count as repeats of a row. Any other weights are relative.

        Returns
        -------
        self
            The fitted imputer.
        """
        self._check_strategy()
        check_normalized("estimator", template := self._template())
        schema, table = self._read(X, sample_weight)
        member = fit_member(template, schema, completed_for(template, schema, table))
        self.estimator_, self._law = member.estimator, member.law
        kinds = getattr(self.estimator_, "feature_kinds_", [])
        declared = kinds if len(kinds) == len(schema) else [None] * len(schema)
        self._labelled = [
            kind == "categorical" or schema.label_kind(j) is not None
            for j, kind in enumerate(declared)
        ]
        issue_warnings([member])
        return self

    def _check_strategy(self) -> str:
        return check_option("strategy", self.strategy, ("median", "mean", "sample"))

    def transform(self, X: ArrayLike) -> Any:
        """Fill the missing cells.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            An array of floats if every column holds numbers, unless ``set_output`` asks
            for a frame. Otherwise a table like `X`, with its dtypes.
        """
        rows = self._queries(X)
        if self._check_strategy() == "sample":
            filled = draw_cells(self._law, rows, check_rng(self.random_state))
        else:
            filled = fill_cells(self._law, rows, self._choose, in_turn=False)
        if self._schema.is_numeric:
            return filled
        return self._patch(as_container(X), filled, np.isnan(rows))

    def _choose(self, laws: Conditionals, feature: int) -> Array:
        if self._labelled[feature]:
            levels = self._law.on(np.array([feature])).levels()
            return levels[laws.log_pdf(np.tile(levels, (len(laws), 1))).argmax(axis=1)]
        if self.strategy == "mean":
            return laws.mean()
        return laws.ppf(np.full((len(laws), 1), 0.5))[:, 0]

    def _patch(self, X: Any, filled: Array, missing: Array) -> Any:
        """Write into the table as given, since decoding would lose labels never seen."""
        columns, library = take_apart(X), library_of(X)
        changed = np.flatnonzero(missing.any(axis=0)).tolist()
        for j in changed:
            found = self._schema.codecs[j].decode(filled[:, j])
            columns[j] = _merge(columns[j], found, missing[:, j], library)
        out = put_together(columns, column_names(X) or [], library)
        if library != "pandas":
            return out
        X = X.copy()
        for j in changed:
            X.isetitem(j, out.iloc[:, j].set_axis(X.index))
        return X


def _merge(
    given: RawColumn, found: RawColumn, missing: Array, library: str | None
) -> RawColumn:
    """The given column, with the found values where it has none."""
    if missing.all() and library:  # its dtype may be anything
        return found
    if found.codes is None and given.codes is None and not missing.all():
        values = np.where(missing, found.values, given.values)
        return replace(given, values=values)
    cells = np.where(missing, row_values(found).astype(object), row_values(given))
    if found.codes is None or not given.declared:
        return RawColumn(cells, dtype=given.dtype)
    # The categories of the rows may lack a label that the training rows had.
    if {*cells[missing]} <= {*given.values, None}:
        positions = {label: k for k, label in enumerate(given.values)} | {None: -1}
        return replace(given, codes=np.array([*map(positions.get, cells)]))
    return RawColumn(cells)
