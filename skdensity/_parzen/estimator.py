"""The kernel density estimator."""

from numbers import Integral
from typing import Any

import numpy as np

from .._bandwidth.selectors import PluginBandwidth
from .._bandwidth.smoother import BaseSmoother
from .._core.validation import check_number, check_option, check_support, column_labels
from .._data.boundary import boundary_factors
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._sums.centers import Centers
from .._sums.choose import ALGORITHMS, Engine, fast_algorithm
from .._sums.folding import MAX_FOLDED
from .._sums.leave_one_out import leave_one_out
from .._typing import Array
from ..kernels import Kernel, get_kernel
from .abramson import Abramson
from .distribution import KernelMixture
from .intervals import kernel_interval

# A wider kernel would fold over its bounds too many times.
_MAX_WIDTHS = 20


class ParzenDensity(BaseSmoother):
    """Kernel density estimate, with an automatic bandwidth and exact tails.

    Parameters
    ----------
    bandwidth : float, array-like, str or selector, default="auto"
        The kernel's standard deviation in the data's units: one number, one per
        feature, or a covariance matrix. Or a selector, or a ``method`` of
        `PluginBandwidth`. "auto" uses the selector that precedes the estimator in a
        pipeline, and otherwise ``PluginBandwidth()``.
    bandwidth_factor : float, default=1.0
        Multiplies the bandwidth, so that a search can run around the automatic one.
    kernel : str, default="gaussian"
        "gaussian", "epanechnikov", "biweight", "triweight", "triangular", "tophat",
        "cosine" or "exponential". With several features it is a product over the axes
        that the Cholesky factor of the bandwidth matrix whitens.
    adaptive : float, default=0.0
        Abramson's sensitivity, in [0, 1]. Each row's bandwidth is proportional to the
        fixed estimate at that row, to the power ``-adaptive``.
    bounds : (low, high) or a pair per feature, default=None
        The support; None leaves a side open. Mass that spills over is reflected back,
        and the rows near a bound are reweighted to follow the slope there.
    periodic : bool or one per feature, default=False
        Whether a feature wraps around its bounds instead, like an angle.
    algorithm : {"auto", "blocked", "pruned", "grid", "running"}, default="auto"
        "blocked" sums every pair, and "pruned" only those that matter. "grid" is for
        the Gaussian kernel in up to three features, and "running" for the others in
        one. All keep to `rtol`; "auto" picks the cheapest for each call.
    rtol : float, default=1e-6
        Largest error of the log density at any point. 0 is exact to rounding.
    n_jobs : int, default=None
        Threads of the "pruned" engine, with several features. Results do not depend on it.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The kernel's standard deviations.
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The kernel's covariance.
    selector_ : selector or None
        The fitted selector, if the bandwidth was selected.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import ParzenDensity
    >>> X = np.random.default_rng(0).normal(size=(500, 1))
    >>> density = ParzenDensity().fit(X)
    >>> density.pdf([[0.0], [2.0]]).round(2)
    array([0.36, 0.06])
    """

    distribution_: KernelMixture
    _default_selector = PluginBandwidth

    def __init__(
        self,
        *,
        bandwidth: Any = "auto",
        bandwidth_factor: float = 1.0,
        kernel: str = "gaussian",
        adaptive: float = 0.0,
        bounds: Any = None,
        periodic: Any = False,
        algorithm: str = "auto",
        rtol: float = 1e-6,
        n_jobs: int | None = None,
    ):
        self.bandwidth = bandwidth
        self.bandwidth_factor = bandwidth_factor
        self.kernel = kernel
        self.adaptive = adaptive
        self.bounds = bounds
        self.periodic = periodic
        self.algorithm = algorithm
        self.rtol = rtol
        self.n_jobs = n_jobs

    def _fit(self, sample: Sample) -> KernelMixture:
        kernel, support = get_kernel(self.kernel), check_support(self, sample)
        engine = self._check_engine(kernel, sample.n_features)
        sensitivity = check_number("adaptive", self.adaptive, 0, 1)
        bandwidth = self._resolve_bandwidth(sample, support, kernel.name)
        self._check_folding(bandwidth, support)
        self.bandwidth_ = bandwidth.scale.copy()
        self.bandwidth_matrix_ = bandwidth.matrix()

        self._factors = boundary_factors(sample, support, bandwidth.scale)
        weights, column = sample.counts, None
        if self._factors is not None:
            weights = sample.weights * self._factors
        elif sample.n_features == 1 and self.selector_ is not None:
            column = sample.columns[0]  # selection has sorted it already
        centers = Centers(sample.X, kernel, bandwidth, weights, column=column)
        self._rule, mixture = None, KernelMixture(centers, support, engine)
        if sensitivity:
            self._rule, mixture = Abramson.adapt(mixture, sensitivity)
        return mixture

    def _check_engine(self, kernel: Kernel, d: int) -> Engine:
        algorithm = check_option("algorithm", self.algorithm, ALGORITHMS)
        if algorithm in {"grid", "running"} and algorithm != fast_algorithm(kernel, d):
            raise ValueError(
                f"algorithm={algorithm!r} does not serve the {kernel.name} kernel with {d} "
                "features. Use algorithm='auto'."
            )
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, Integral) or self.n_jobs == 0
        ):
            raise ValueError(
                f"n_jobs must be None or a whole number other than 0; got {self.n_jobs!r}."
            )
        return Engine(algorithm, check_number("rtol", self.rtol, 0), self.n_jobs)

    def _check_folding(self, bandwidth: Bandwidth, support: Support) -> None:
        if bandwidth.correlation is not None and support.bounded.sum() > MAX_FOLDED:
            raise ValueError(
                f"A full bandwidth matrix allows bounds on at most {MAX_FOLDED} features. "
                "Use one bandwidth per feature."
            )
        if len(wide := np.flatnonzero(bandwidth.scale > _MAX_WIDTHS * support.width)):
            raise ValueError(
                f"The bandwidth of {column_labels(self)[wide[0]]} is more than {_MAX_WIDTHS} "
                "times the width of its bounds, where the estimate is flat. Use a smaller one."
            )

    def _leave_one_out(self, sample: Sample) -> Array:
        own = sample.own_counts * (1 if self._factors is None else self._factors)
        return leave_one_out(self.distribution_.total, self.distribution_.support, own)

    def _interval(self, X: Array, level: float) -> tuple[Array, Array]:
        size = self._sample.n_effective
        return kernel_interval(self.distribution_, X, size, level, self._rule)
