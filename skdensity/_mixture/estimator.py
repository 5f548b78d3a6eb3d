"""The estimator for tables."""

from dataclasses import replace
from typing import Any

from .._core.schema import Schema
from .._core.validation import check_rng
from .._data.table import Table
from .._distributions.base import Distribution
from .._typing import RandomState
from ..base import BaseDensity
from .fit import TableFit, fit_table
from .search import Settings


class MixtureDensity(BaseDensity):
    """A stacked ensemble of finite mixtures, for tables with columns of any kind.

    Student mixtures of 1, 2, 4, ... components are fitted behind several transformations
    of each column, on the folds of a cross-validation, and weighted by the likelihood of
    the held-out rows. Nothing needs tuning, incomplete rows are used, and no training row
    is kept. Draws keep to the labels, the atoms, the recording lattice and the sign of
    each column. A single continuous feature gets an average of small mixtures whose
    components may be skewed, cornered or bounded.

    Parameters
    ----------
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical", for all the columns or by
        name or position. With "auto", numbers on a lattice of any step are discrete.
    bounds : (low, high), one such pair per feature, or a dict by column, default=None
        Where the density lives; None or infinity leaves a side open.
    n_jobs : int, default=None
        Number of members fitted at once, by joblib. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=0
        Source of the folds and of the starts of EM.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    distribution_ : Distribution
        The fitted law.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if `X` had any.

    References
    ----------
    P. Smyth and D. Wolpert, "Linearly combining density estimators via stacking", 1999.

    D. Peel and G. J. McLachlan, "Robust mixture modelling using the t distribution", 2000.

    O. Ledoit and M. Wolf, "Quadratic shrinkage for large covariance matrices", 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import MixtureDensity
    >>> rng = np.random.default_rng(0)
    >>> size = rng.lognormal(size=500)
    >>> X = np.c_[size, rng.poisson(10 * size)]
    >>> X[:50, 0] = np.nan
    >>> density = MixtureDensity().fit(X)
    >>> density.feature_kinds_
    ['continuous', 'discrete']
    >>> bool(17 <= density.conditional({0: 2.0}).ppf(0.5) <= 23)
    True
    """

    _fits_missing = True
    #: What the search starts from; an estimator that builds on this one may ask for less.
    _settings = Settings()

    def __init__(
        self,
        *,
        feature_kinds: Any = "auto",
        bounds: Any = None,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
        verbose: bool = False,
    ):
        self.feature_kinds = feature_kinds
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit_columns(self, table: Table) -> Distribution:
        return self._search(table).law

    def _fit_for(self, target: int, schema: Schema, table: Table) -> TableFit:
        """Like `_fit_table`, with members weighted for one feature given the others."""
        self._warnings = []
        self._remember(table := self._settle(schema, table))
        self.distribution_ = (found := self._search(table, target)).law
        return found

    def _search(self, table: Table, target: int | None = None) -> TableFit:
        settings = replace(
            self._settings, n_jobs=self.n_jobs, verbose=bool(self.verbose)
        )
        found = fit_table(table, check_rng(self.random_state), settings, target)
        self.feature_kinds_ = found.kinds
        return found
