"""The two bandwidth selectors: transformers that pass their input on unchanged."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._core.validation import (
    atomic,
    check_count,
    check_number,
    check_option,
    check_rows,
    check_support,
    check_weights,
    column_labels,
    warn,
    warn_degenerate,
)
from .._data.sample import Sample
from .._data.support import Support
from .._typing import Array
from ..exceptions import UnusedSelectionWarning
from ..kernels import KERNELS, Kernel
from . import handoff
from .dispatch import METHODS, STRUCTURES, Plugin, UnbiasedRisk
from .result import Selection

_REMEDIES = {
    "a single value": "A constant column gets an arbitrary bandwidth.",
    "two values": "Two values get a bandwidth of half their distance or more.",
    "an atom": "An atom is left out of the selection, then smoothed like the other rows.",
    "collinear": "Collinear columns get a diagonal bandwidth.",
}


class _Identity(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Lets ``set_output`` build its container before a subclass tags it."""

    def transform(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return check_rows(self, X, reset=False)


class BaseSelector(_Identity):
    """A transformer that selects a bandwidth, and hands it to the next step."""

    family: str
    structure: str
    bounds: Any
    periodic: Any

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
    def _fit_rows(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Sample:
        rows = check_rows(self, X, reset=True)
        weights = check_weights(sample_weight, len(rows))
        sample = Sample.weigh(rows, weights)
        self._fit_sample(sample, check_support(self, sample))
        self._weights_checksum = handoff.checksum(weights)
        return sample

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
        sample = self._fit_rows(X, sample_weight)
        self._receipt.pending = True
        return self._tagged(super().transform(X), sample)

    def transform(self, X: ArrayLike) -> Any:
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
        Xt = super().transform(X)
        if self._receipt.pending:
            self._warn_unused(
                "no ParzenDensity or HistogramDensity was fitted on its output"
            )
        return self._tagged(Xt)

    def _tagged(self, Xt: Any, sample: Sample | None = None) -> Any:
        tag = handoff.Tag(copy.copy(self), handoff.checksum(np.asarray(Xt)), sample)
        return handoff.attach(Xt, tag)

    def _warn_unused(self, cause: str) -> None:
        self._receipt.pending = False
        name = type(self).__name__
        warn(
            f"The bandwidth that {name} selected went unused: {cause}. Put it directly "
            f"before such an estimator with bandwidth='auto', or give that estimator "
            f"bandwidth={name}(), which also works inside another.",
            UnusedSelectionWarning,
        )

    def _fit_sample(self, sample: Sample, support: Support) -> None:
        family = check_option("family", self.family, ["histogram", *KERNELS])
        check_option("structure", self.structure, STRUCTURES)
        found = self._select(sample, support, KERNELS.get(family))
        self._bandwidth, self._support = found.bandwidth, support
        self._receipt, self._weights_checksum = handoff.Receipt(), None
        self.bandwidth_ = found.bandwidth.scale
        self.bandwidth_matrix_ = found.bandwidth.matrix()

        labels = column_labels(self)
        phrases = sample.degeneracies(labels)
        if len(found.collinear):
            phrases.append(
                ", ".join(labels[j] for j in found.collinear) + ": collinear"
            )
        done = [
            text for kind, text in _REMEDIES.items() if any(kind in p for p in phrases)
        ]
        warn_degenerate(phrases, " ".join(done))

    def _select(
        self, sample: Sample, support: Support, kernel: Kernel | None
    ) -> Selection:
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
          structure. Beyond three, one scale factor by leave-one-out likelihood.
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
        ten rows or more per feature, unless the rows press against a bound.
    bounds : (low, high) or a pair per feature, default=None
        The support; None leaves a side open.
    periodic : bool or one per feature, default=False
        Whether a feature wraps around its bounds.
    max_iter : int, default=500
        Most steps of "iterative" and "analytic", which warn if they have not settled.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The kernel's standard deviations, or the bin widths.
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The kernel's covariance.
    n_iter_ : int
        Steps of the iteration or the root search; 1 for a method with neither.
    path_ : ndarray of shape (n_steps, n_features)
        The iterates of "iterative" and "analytic" on one feature; else `bandwidth_`.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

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
        max_iter: int = 500,
    ):
        self.method = method
        self.family = family
        self.structure = structure
        self.bounds = bounds
        self.periodic = periodic
        self.max_iter = max_iter

    def _select(
        self, sample: Sample, support: Support, kernel: Kernel | None
    ) -> Selection:
        method = check_option("method", self.method, METHODS)
        max_iter = check_count("max_iter", self.max_iter)
        found = Plugin(kernel, method, self.structure, max_iter).select(sample, support)
        self.n_iter_ = found.n_iter
        self.path_ = found.tried if len(found.tried) else found.bandwidth.scale[None]
        if not found.converged:
            warn(
                f"method={method!r} did not converge in max_iter={max_iter} steps. Raise "
                "max_iter, or use method='auto'.",
                ConvergenceWarning,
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
    bounds : (low, high) or a pair per feature, default=None
        The support; None leaves a side open.
    periodic : bool or one per feature, default=False
        Whether a feature wraps around its bounds.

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
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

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
    ):
        self.ratio = ratio
        self.candidates = candidates
        self.family = family
        self.structure = structure
        self.bounds = bounds
        self.periodic = periodic

    def _select(
        self, sample: Sample, support: Support, kernel: Kernel | None
    ) -> Selection:
        ratio = check_number("ratio", self.ratio, 1.01)
        given = _read_candidates(self.candidates, sample.n_features)
        found = UnbiasedRisk(kernel, self.structure, ratio, given).select(
            sample, support
        )
        self.candidates_, self.risk_ = found.tried, found.risk
        return found


def _read_candidates(given: ArrayLike | None, d: int) -> Array | None:
    if given is None:
        return None
    candidates = np.array(given, dtype=float)
    if candidates.ndim == 1:
        candidates = np.repeat(candidates[:, None], d, axis=1)
    positive = candidates.size and np.all((candidates > 0) & (candidates < np.inf))
    if candidates.shape[1:] != (d,) or not positive:
        raise ValueError(
            f"candidates must be positive numbers, of shape (M,) or (M, {d}); got "
            f"{given!r}."
        )
    return candidates
