"""The kernel density estimator."""

from numbers import Integral
from typing import Any

import numpy as np

from .._bandwidth.selectors import PluginBandwidth
from .._bandwidth.smoother import BaseSmoother
from .._core.validation import check_number, check_option
from .._data.boundary import boundary_factors
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.table import Table
from .._distributions.base import Distribution
from .._sums.centers import Centers, Widened
from .._sums.choose import ALGORITHMS, Engine, fast_algorithm
from .._sums.folding import MAX_FOLDED
from .._sums.leave_one_out import leave_one_out
from .._typing import Array
from ..kernels import Kernel, get_kernel
from .abramson import adapt, max_scale
from .distribution import KernelMixture
from .intervals import kernel_interval
from .level_smoothing import add_levels
from .levels import LevelMixture
from .tails import row_scales, univariate_scales

# A wider kernel would fold over its bounds too many times.
_MAX_WIDTHS = 20


class ParzenDensity(BaseSmoother):
    """Kernel density estimate, with an automatic bandwidth and exact tails.

    Parameters
    ----------
    bandwidth : float, array-like, str, selector or callable, default="auto"
        The kernel's standard deviation in the data's units: one number, one per
        feature, or a covariance matrix. Or a selector, or a ``method`` of
        `PluginBandwidth`. "auto" uses the selector that precedes the estimator in a
        pipeline, and otherwise ``PluginBandwidth()``. A function of the rows, or an
        object whose ``fit`` sets ``bandwidth_``, may also supply the value.
    bandwidth_factor : float, default=1.0
        Multiplies the bandwidth, so that a search can run around the automatic one.
    kernel : str, default="gaussian"
        "gaussian", "epanechnikov", "biweight", "triweight", "triangular", "tophat",
        "cosine" or "exponential". With several features it is a product over the axes
        that the Cholesky factor of the bandwidth matrix whitens.
    adaptive : "auto" or float, default="auto"
        "auto" widens the kernels of rows whose neighbours are far, so that tails are
        smooth, if ``PluginBandwidth(method="auto")`` chooses the bandwidth; any other
        bandwidth is the same for all rows. A number in [0, 1] is Abramson's sensitivity:
        each row's bandwidth is proportional to the fixed estimate at that row, to the
        power ``-adaptive``.
    bounds : (low, high), a pair per feature or a dict by column, default=None
        The support; None leaves a side open. Mass that spills over is reflected back,
        and the rows near a bound are reweighted to follow the slope there.
    periodic : bool, one per feature or a dict by column, default=False
        Whether a feature wraps around its bounds instead, like an angle.
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical": one for all columns, or a
        dict by column name or position. "auto" goes by dtype, and then by the values.
        With a bandwidth that you give, it leaves every number continuous.
    algorithm : {"auto", "blocked", "pruned", "grid", "running"}, default="auto"
        "blocked" sums every pair, and "pruned" only those that matter. "grid" is for
        the Gaussian kernel in up to three features, and "running" for the others in
        one. All keep to `rtol`; "auto" picks the cheapest for each call.
    rtol : float, default=1e-6
        Largest error of the log density at any point. 0 is exact to rounding.
    n_jobs : int, default=None
        Threads of the "pruned" engine, with several features. Results do not depend on it.
    n_effective : float, default=None
        How many independent rows the data are worth, if the rows depend on each other, as
        in a Markov chain. By default only weights and duplicates lower it.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The kernel's standard deviations; for a column of levels, that of its cells.
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The kernel's covariance.
    selector_ : selector or None
        The fitted selector, if the bandwidth was selected.
    level_smoothing_ : ndarray of shape (n_features,)
        How far each column's levels are blended, from 0 (not at all, as for a continuous
        column) to 1 (the column is independent of the others).
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    References
    ----------
    Parzen, "On estimation of a probability density function and mode".

    Breiman, Meisel and Purcell, "Variable kernel estimates of multivariate densities".

    Abramson, "On bandwidth variation in kernel estimates: a square root law".

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import ParzenDensity
    >>> X = np.random.default_rng(0).normal(size=(500, 1))
    >>> density = ParzenDensity().fit(X)
    >>> density.pdf([[0.0], [2.0]]).round(2)
    array([0.36, 0.06])
    """

    _default_selector = PluginBandwidth

    def __init__(
        self,
        *,
        bandwidth: Any = "auto",
        bandwidth_factor: float = 1.0,
        kernel: str = "gaussian",
        adaptive: float | str = "auto",
        bounds: Any = None,
        periodic: Any = False,
        feature_kinds: Any = "auto",
        algorithm: str = "auto",
        rtol: float = 1e-6,
        n_jobs: int | None = None,
        n_effective: float | None = None,
    ):
        self.bandwidth = bandwidth
        self.bandwidth_factor = bandwidth_factor
        self.kernel = kernel
        self.adaptive = adaptive
        self.bounds = bounds
        self.periodic = periodic
        self.feature_kinds = feature_kinds
        self.algorithm = algorithm
        self.rtol = rtol
        self.n_jobs = n_jobs
        self.n_effective = n_effective

    def _fit_levels(self, table: Table) -> Distribution:
        part, continuous = table.continuous_part(), None
        if part.kinds:
            continuous = self._fit_continuous(part)
        else:
            self._factors = None
            self._record_bandwidth(part, Bandwidth(np.empty(0)))
        law = add_levels(table, continuous)
        self.level_smoothing_[table.layout.with_state] = [
            k.smoothing for k in law.kernels
        ]
        return law

    def _record_bandwidth(self, part: Table, bandwidth: Bandwidth) -> None:
        spread = part.with_cells(bandwidth, widths=False)
        self.bandwidth_, self.bandwidth_matrix_ = spread.scale.copy(), spread.matrix()
        self.level_smoothing_ = np.zeros(len(spread.scale))

    def _fit_continuous(self, table: Table) -> KernelMixture:
        kernel, sample, support = get_kernel(self.kernel), table.sample, table.support
        engine = self._check_engine(kernel, sample.n_features)
        automatic = isinstance(self.adaptive, str) and self.adaptive == "auto"
        sensitivity = 0 if automatic else check_number("adaptive", self.adaptive, 0, 1)
        bandwidth = self._resolve_bandwidth(table, kernel.name)
        self._check_folding(bandwidth, table)
        self._record_bandwidth(table, bandwidth)

        self._factors = boundary_factors(sample, support, bandwidth.scale)
        selector = self.selector_
        tails = (
            automatic
            and isinstance(selector, PluginBandwidth)
            and selector.method == "auto"
        )
        # Selection has sorted a lone feature already, and its rows may stay in that order.
        alone = table.whole is None and sample.n_features == 1
        self._sorted = alone and selector is not None and self._factors is None
        # The tails follow the selected bandwidth, so that its factor multiplies them too.
        selected = bandwidth * (1 / self.bandwidth_factor)
        scales: Array | Widened | None = None
        most = max_scale(support, bandwidth)
        if self._sorted:
            column = sample.columns[0]
            if tails:
                scales = univariate_scales(
                    sample.ties[0], selected.scale[0], column.values, most
                )
            centers = Centers(
                column.values[:, None], kernel, bandwidth, column.counts, scales, column
            )
        else:
            weights = (
                sample.counts
                if self._factors is None
                else sample.weights * self._factors
            )
            if tails:
                scales = row_scales(sample, selected, most)
            centers = Centers(sample.X, kernel, bandwidth, weights, scales)
        mixture = KernelMixture(centers, support, engine)
        return adapt(mixture, sensitivity) if sensitivity else mixture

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

    def _check_folding(self, bandwidth: Bandwidth, table: Table) -> None:
        support = table.support
        if bandwidth.correlation is not None and support.bounded.sum() > MAX_FOLDED:
            raise ValueError(
                f"A full bandwidth matrix allows bounds on at most {MAX_FOLDED} features. "
                "Use one bandwidth per feature."
            )
        if len(wide := np.flatnonzero(bandwidth.scale > _MAX_WIDTHS * support.width)):
            raise ValueError(
                f"The bandwidth of {table.labels[wide[0]]} is more than {_MAX_WIDTHS} "
                "times the width of its bounds, where the estimate is flat. Use a smaller one."
            )

    def _shows_rounding(self, steps: float) -> float:
        if self.kernel != "gaussian":
            return super()._shows_rounding(steps)
        # Its ripple is 3e-5 at three quarters of a step.
        return min(max(3 - 4 * steps, 0), 1)

    def _leave_one_out(self, law: Any, sample: Sample, rows: Array) -> Array:
        own = sample.own_counts * (1 if self._factors is None else self._factors)
        if isinstance(law, LevelMixture):
            return law.leave_one_out(rows, own[rows])
        order = np.argsort(sample.X[:, 0]) if self._sorted else np.arange(len(own))
        out = np.empty(len(own))
        out[order] = leave_one_out(law.total, law.support, own[order])
        return out[rows]

    def _band(
        self, law: Any, X: Array, size: float, level: float
    ) -> tuple[Array, Array]:
        return kernel_interval(law, X, size, level)
