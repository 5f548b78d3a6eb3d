"""The two bandwidth selectors: transformers that pass their input on unchanged."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._core.containers import as_container, library_of, put_together, take_apart
from .._core.reading import (
    check_values,
    read_queries,
    read_table,
    record_columns,
    settle,
)
from .._core.schema import Schema
from .._core.validation import (
    atomic,
    check_count,
    check_number,
    check_option,
    check_weights,
    warn,
)
from .._data.findings import Findings
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._data.table import Table
from .._typing import Array
from ..exceptions import DegenerateDataWarning
from ..kernels import KERNELS, Kernel
from . import handoff
from .dispatch import METHODS, STRUCTURES, Plugin, UnbiasedRisk
from .result import Selection


def stating(table: Table, n_effective: Any) -> Table:
    """The table, worth so many independent rows unless that is None or has been stated."""
    if n_effective is None:
        return table
    return table.with_sample(
        table.sample.worth(check_number("n_effective", n_effective, 1))
    )


class _Identity(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Lets ``set_output`` build its container before a subclass tags it."""

    _schema: Schema

    def transform(self, X: ArrayLike, rows: Array) -> Any:
        if self._schema.is_numeric:
            return rows
        if library_of(X) == "pyarrow":  # whose tables can carry no tag
            columns = [replace(c, dtype=object) for c in take_apart(as_container(X))]
            return put_together(columns, [], None)
        return copy.copy(as_container(X))


class BaseSelector(_Identity):
    """A transformer that selects a bandwidth, and hands it to the next step."""

    family: str
    structure: str
    bounds: Any
    periodic: Any
    feature_kinds: Any
    n_effective: float | None
    _warnings: list[Warning]

    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Select the bandwidth.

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
            The fitted selector.
        """
        self._fit_rows(X, sample_weight)
        return self

    @atomic
    def _fit_rows(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Table:
        schema, table = read_table(self, X, sample_weight, self.feature_kinds)
        table = settle(table, schema, self.feature_kinds, self.bounds, self.periodic)
        self._fit_coordinates(
            schema, stating(table, self.n_effective).continuous_part()
        )
        if sample_weight is not None:
            weights = check_weights(sample_weight, len(as_container(X)))
            self._receipt.weights = handoff.checksum(weights)
        for warning in self._warnings:
            warn(warning)
        return table

    def fit_transform(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        """Select the bandwidth, and pass X on with it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            As in `fit`.

        Returns
        -------
        array-like of shape (n_samples, n_features)
            The values of X, unchanged.
        """
        table = self._fit_rows(X, sample_weight)
        rows = read_queries(self, X, finite=False)
        return handoff.send(self, super().transform(X, rows), rows, table)

    def transform(self, X: ArrayLike) -> Any:  # type: ignore[override]
        """Pass X on, tagged so that an estimator fitted on it uses the bandwidth.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        array-like of shape (n_samples, n_features)
            The values of X, unchanged.
        """
        check_is_fitted(self)
        rows = read_queries(self, X, finite=False)
        advice = (
            f"To score such rows, give the estimator bandwidth={type(self).__name__}()."
        )
        check_values(rows, self._schema, missing=advice)
        return handoff.send(self, super().transform(X, rows), rows)

    def _unfitted(self) -> Self:
        """A clone that knows its columns by position, as the next step of a pipeline does."""
        twin = clone(self)
        if hasattr(self, "_schema") and self.feature_kinds != "auto":
            twin.feature_kinds = self._schema.requested_kinds(self.feature_kinds)
        return twin

    def _fitted_for(
        self, schema: Schema, part: Table, family: str, bounds: Any, periodic: Any
    ) -> Self:
        """The selector, run for an estimator's family and coordinates unless it has been.

        One that is not fitted yet is fitted in place.
        """
        kinds = [kind.name for kind in (part.whole or part).kinds]
        done = getattr(self, "feature_kinds_", None) == kinds and self.family == family
        if done and (self._support, self._copies) == (part.support, part.sample.copies):
            self._warnings = []  # it has issued them itself
            return self
        twin = self._unfitted() if hasattr(self, "_schema") else self
        twin.family, twin.bounds, twin.periodic = family, bounds, periodic
        twin._fit_coordinates(schema, part)
        return twin

    def _fit_coordinates(self, schema: Schema, part: Table) -> None:
        """Select on the continuous part of a table. Warnings go to ``_warnings``."""
        family = check_option("family", self.family, ["histogram", *KERNELS])
        check_option("structure", self.structure, STRUCTURES)
        record_columns(self, schema)
        self._warnings = []
        self._support: Support = part.support
        self._copies: float | None = part.sample.copies
        self._receipt = handoff.Receipt()
        self.feature_kinds_ = [kind.name for kind in (part.whole or part).kinds]

        self._bandwidth = self._select(part, KERNELS.get(family)).bandwidth
        spread = part.with_cells(self._bandwidth, family == "histogram")
        self.bandwidth_, self.bandwidth_matrix_ = spread.scale, spread.matrix()
        if findings := Findings.of(part.sample):
            message = findings.describe(
                part.labels,
                constant="A constant column gets an arbitrary bandwidth.",
                collinear="Collinear columns get a diagonal bandwidth.",
            )
            self._warnings.append(DegenerateDataWarning(message))

    def _on_all_columns(self, part: Table, rows: Array) -> Array:
        """Bandwidths (M, coordinates) with an entry for every column."""
        cells = self.family == "histogram"
        return np.array([part.with_cells(Bandwidth(row), cells).scale for row in rows])

    def _select(self, part: Table, kernel: Kernel | None) -> Selection:
        raise NotImplementedError


class PluginBandwidth(BaseSelector):
    """Select a bandwidth by plugging estimates of roughness into the asymptotic error.

    Pass it as an estimator's ``bandwidth``, or put it before one in a pipeline; the
    estimator then supplies `family`, `bounds` and `periodic`.

    Parameters
    ----------
    method : str, default="auto"
        - "auto": for one feature, the lesser of "sheather-jones" and "isj". For two or
          three features, and for histograms, "direct" unless "isj" finds much finer
          structure. Beyond three, the shape and the scale of best leave-one-out
          likelihood. Under 50 rows, it keeps near the normal reference.
        - "sheather-jones": their solve-the-equation rule.
        - "direct": the two-stage direct plug-in.
        - "isj": the improved Sheather-Jones rule of Botev, Grotowski and Kroese.
        - "silverman", "scott": rules of thumb, on a robust scale.
        - "iterative", "analytic": the two iterations of Troudi, Saoudi and Alimi,
          feature by feature.
    family : str, default="gaussian"
        "histogram", or the name of a kernel.
    structure : {"auto", "diagonal", "full"}, default="auto"
        Form of a kernel's bandwidth matrix. "auto" is full for a Gaussian kernel with
        five rows or more per feature, unless the rows press against a bound.
    bounds : (low, high), a pair per feature or a dict by column, default=None
        The support; None leaves a side open.
    periodic : bool, one per feature or a dict by column, default=False
        Whether a feature wraps around its bounds.
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical": one for all columns, or a
        dict by column name or position. "auto" goes by dtype, and then by the values.
    max_iter : int, default=500
        Most steps of "iterative" and "analytic", which warn if they have not settled.
    n_effective : float, default=None
        How many independent rows the data are worth, if the rows depend on each other, as
        in a Markov chain. By default only weights and duplicates lower it.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The kernel's standard deviations, or the bin widths.
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The kernel's covariance.
    n_iter_ : int
        Steps of "iterative" and "analytic"; 1 for the other methods.
    path_ : ndarray of shape (n_steps, n_features)
        The iterates of "iterative" and "analytic" on one feature; else `bandwidth_`.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    References
    ----------
    Sheather and Jones, "A reliable data-based bandwidth selection method for kernel
    density estimation".

    Botev, Grotowski and Kroese, "Kernel density estimation via diffusion".

    Duong and Hazelton, "Plug-in bandwidth matrices for bivariate kernel density
    estimation".

    Wand, "Data-based choice of histogram bin width".

    Troudi, Saoudi and Alimi, "Un algorithme rapide d'estimation des densités de
    probabilité basé sur le plug-in".

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import PluginBandwidth
    >>> X = np.random.default_rng(0).normal(size=(500, 1))
    >>> PluginBandwidth().fit(X).bandwidth_.round(2)
    array([0.31])
    """

    def __init__(
        self,
        *,
        method: str = "auto",
        family: str = "gaussian",
        structure: str = "auto",
        bounds: Any = None,
        periodic: Any = False,
        feature_kinds: Any = "auto",
        max_iter: int = 500,
        n_effective: float | None = None,
    ):
        self.method = method
        self.family = family
        self.structure = structure
        self.bounds = bounds
        self.periodic = periodic
        self.feature_kinds = feature_kinds
        self.max_iter = max_iter
        self.n_effective = n_effective

    def _select(self, part: Table, kernel: Kernel | None) -> Selection:
        method = check_option("method", self.method, METHODS)
        max_iter = check_count("max_iter", self.max_iter)
        found = _apply(
            Plugin(kernel, method, self.structure, max_iter, _cells(part, kernel)), part
        )
        self.n_iter_ = found.n_iter
        path = found.tried if len(found.tried) else found.bandwidth.scale[None]
        self.path_ = self._on_all_columns(part, path)
        if not found.converged:
            self._warnings.append(
                ConvergenceWarning(
                    f"method={method!r} did not converge in max_iter={max_iter} steps. "
                    "Raise max_iter, or use method='auto'."
                )
            )
        return found


class UnbiasedRiskSelector(BaseSelector):
    """Select the bandwidth that minimises an unbiased estimate of the squared error.

    For kernels that estimate is least-squares cross-validation. Pass the selector as an
    estimator's ``bandwidth``, or put it before one in a pipeline; the estimator then
    supplies `family`, `bounds` and `periodic`.

    Parameters
    ----------
    ratio : float, default=1.2
        Ratio of the geometric grid of candidates, at least 1.01. For a kernel, the
        minimum between the best candidate's neighbours is added to the grid.
    candidates : array-like of shape (M,) or (M, n_features), default=None
        Bandwidths to compare instead of the grid.
    family : str, default="histogram"
        "histogram", or the name of a kernel.
    structure : {"auto", "diagonal", "full"}, default="auto"
        Form of a kernel's bandwidth matrix, as in `PluginBandwidth`.
    bounds : (low, high), a pair per feature or a dict by column, default=None
        The support; None leaves a side open.
    periodic : bool, one per feature or a dict by column, default=False
        Whether a feature wraps around its bounds.
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical": one for all columns, or a
        dict by column name or position. "auto" goes by dtype, and then by the values.
    n_effective : float, default=None
        How many independent rows the data are worth, if the rows depend on each other, as
        in a Markov chain. By default only weights and duplicates lower it.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The candidate of least risk.
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The kernel's covariance.
    candidates_ : ndarray of shape (M, n_features)
        The bin widths, or the kernel's standard deviations, that were compared.
    risk_ : ndarray of shape (M,)
        Each one's estimated integrated squared error, less the integral of the squared
        true density.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    References
    ----------
    Rudemo, "Empirical choice of histograms and kernel density estimators".

    Bowman, "An alternative method of cross-validation for the smoothing of density
    estimates".

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import UnbiasedRiskSelector
    >>> X = np.random.default_rng(0).beta(2, 5, size=(1000, 1))
    >>> selector = UnbiasedRiskSelector(bounds=(0, 1)).fit(X)
    >>> bool(selector.bandwidth_ == selector.candidates_[selector.risk_.argmin()])
    True
    """

    def __init__(
        self,
        *,
        ratio: float = 1.2,
        candidates: ArrayLike | None = None,
        family: str = "histogram",
        structure: str = "auto",
        bounds: Any = None,
        periodic: Any = False,
        feature_kinds: Any = "auto",
        n_effective: float | None = None,
    ):
        self.ratio = ratio
        self.candidates = candidates
        self.family = family
        self.structure = structure
        self.bounds = bounds
        self.periodic = periodic
        self.feature_kinds = feature_kinds
        self.n_effective = n_effective

    def _select(self, part: Table, kernel: Kernel | None) -> Selection:
        ratio = check_number("ratio", self.ratio, 1.01)
        given = _read_candidates(self.candidates, part)
        rule = UnbiasedRisk(kernel, self.structure, ratio, given, _cells(part, kernel))
        found = _apply(rule, part)
        self.candidates_, self.risk_ = (
            self._on_all_columns(part, found.tried),
            found.risk,
        )
        return found


def _cells(part: Table, kernel: Kernel | None) -> Array | None:
    return part.level_cells() if kernel is None else None


def _apply(rule: Plugin | UnbiasedRisk, part: Table) -> Selection:
    if not part.kinds:  # every column has levels, so there is nothing to select
        return Selection(
            Bandwidth(np.empty(0)), tried=np.empty((1, 0)), risk=np.zeros(1)
        )
    return rule.select(part.sample, part.support)


def _read_candidates(given: ArrayLike | None, part: Table) -> Array | None:
    if given is None or not (d := len(part.kinds)):
        return None
    candidates = np.array(given, dtype=float)
    if candidates.ndim == 2:
        candidates = part.own_entries(candidates, [1])
    if candidates.ndim == 1:
        candidates = np.repeat(candidates[:, None], d, axis=1)
    positive = candidates.size and np.all((candidates > 0) & (candidates < np.inf))
    if candidates.shape[1:] != (d,) or not positive:
        raise ValueError(
            f"candidates must be positive numbers, of shape (M,) or (M, {d}); got "
            f"{given!r}."
        )
    return candidates
