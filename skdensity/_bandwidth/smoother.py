"""What the histogram and Parzen estimators share: a bandwidth, given or selected."""

import copy
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from .._core.validation import check_number, column_labels
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._typing import Array
from ..base import BaseDensity, IntervalMixin
from . import handoff
from .dispatch import METHODS
from .selectors import BaseSelector, PluginBandwidth


class BaseSmoother(IntervalMixin, BaseDensity):
    """A density estimator with ``bandwidth``, ``bandwidth_factor`` and ``bounds``."""

    bandwidth: Any
    bandwidth_factor: float
    bounds: Any
    _default_selector: ClassVar[type[BaseSelector]]

    def loo_score_samples(self) -> Array:
        """Compute the log density at each training row, with that row left out.

        The bandwidth stays as it is. A row with a whole weight loses one of its
        repeats; a row with a relative weight is left out altogether.

        Returns
        -------
        ndarray of shape (n_samples,)
            One value for each row given to `fit`, in order.
        """
        distribution, sample = self._fitted(), self._sample
        if len(sample) == 1 and sample.total < 2:
            raise ValueError("loo_score_samples needs at least two training rows.")
        scores = self._leave_one_out(sample)
        if sample.dropped is None:
            return scores
        is_dropped, rows = sample.dropped
        out = np.empty(len(is_dropped))
        out[~is_dropped], out[is_dropped] = scores, distribution.log_pdf(rows)
        return out

    def _leave_one_out(self, sample: Sample) -> Array:
        raise NotImplementedError

    def _receive(self, X: Any, rows: Array, weights: Array | None) -> Sample | None:
        """Take the selector that the previous step of a pipeline sent with X."""
        self.selector_ = None
        if (tag := handoff.read(X)) is None:
            return None
        sent = tag.selector
        if not self._is_automatic():
            sent._warn_unused(
                f"{type(self).__name__} has a bandwidth or bins of its own"
            )
        elif tag.checksum != handoff.checksum(rows):
            sent._warn_unused("a step before this estimator changed the values")
        elif sent._weights_checksum not in {None, handoff.checksum(weights)}:
            raise ValueError(
                f"{type(sent).__name__} got a sample_weight that {type(self).__name__} did "
                "not. Pass the same weights to both steps, or to the last one only."
            )
        else:
            sent._receipt.pending = False
            if sent._weights_checksum is None and weights is not None:
                self.selector_ = clone(sent)
            else:
                self.selector_ = copy.copy(sent)
                return tag.sample
        return None

    def _is_automatic(self) -> bool:
        return isinstance(self.bandwidth, str) and self.bandwidth == "auto"

    def _resolve_bandwidth(
        self, sample: Sample, support: Support, family: str
    ) -> Bandwidth:
        """Select or read the bandwidth, apply its factor, and set ``selector_``."""
        factor = check_number("bandwidth_factor", self.bandwidth_factor, 0, strict=True)
        if isinstance(self.bandwidth, str | BaseSelector):
            self.selector_ = self._run_selector(sample, support, family)
            bandwidth = self.selector_._bandwidth
        else:
            allow_matrix = family != "histogram"
            bandwidth = _read_bandwidth(self.bandwidth, sample.n_features, allow_matrix)
        if self.selector_ is None or factor < 1:
            self._check_resolution(sample, bandwidth * factor)
        return bandwidth * factor

    def _check_resolution(self, sample: Sample, bandwidth: Bandwidth) -> None:
        # Below the spacing of floats, no point could be told from a kernel's centre.
        probes = np.abs(sample.X[:: 1 + len(sample) // 64])
        typical = np.sort(probes, axis=0)[(len(probes) - 1) // 2]
        least = np.maximum(np.spacing(typical), 1e-305)
        if len(narrow := np.flatnonzero(bandwidth.scale < least)):
            j = narrow[0]
            raise ValueError(
                f"A bandwidth of {bandwidth.scale[j]:.3g} is below the limit of {least[j]:.3g} "
                f"for {column_labels(self)[j]}, the spacing of floats at its values. Use a "
                "larger bandwidth, or subtract the column's offset."
            )

    def _run_selector(
        self, sample: Sample, support: Support, family: str
    ) -> BaseSelector:
        """The selector, run for this estimator's family, bounds and weights."""
        if isinstance(self.bandwidth, BaseSelector):
            selector = clone(self.bandwidth)
        elif self.bandwidth not in METHODS:
            raise ValueError(
                f"bandwidth must be numeric, a selector or one of {list(METHODS)}; got "
                f"{self.bandwidth!r}."
            )
        elif self.bandwidth != "auto":
            selector = PluginBandwidth(method=self.bandwidth)
        elif (sent := self.selector_) is None:
            selector = self._default_selector()
        elif sent.family == family and getattr(sent, "_support", None) == support:
            return sent
        else:
            selector = clone(sent)
        selector.family, selector.bounds = family, self.bounds
        selector.periodic = getattr(self, "periodic", False)
        selector.n_features_in_ = self.n_features_in_
        if hasattr(self, "feature_names_in_"):
            selector.feature_names_in_ = self.feature_names_in_
        selector._fit_sample(sample, support)
        return selector


def _read_bandwidth(given: Any, d: int, allow_matrix: bool) -> Bandwidth:
    try:
        value = np.array(given, dtype=float)
    except (TypeError, ValueError):
        value = np.array(np.nan)
    if value.shape in {(), (1,), (d,)} and np.all((value > 0) & (value < 1e300)):
        return Bandwidth(np.broadcast_to(value, d).copy())
    if allow_matrix and value.shape == (d, d) and np.isfinite(value).all():
        if np.all(np.diag(value) > 0):
            scale = np.sqrt(np.diag(value))
            unit = value / scale / scale[:, None]
            if np.allclose(unit, unit.T) and np.linalg.eigvalsh(unit)[0] > 1e-14:
                return Bandwidth.from_matrix(value)
        raise ValueError("A bandwidth matrix must be symmetric and positive definite.")
    matrix = f", a ({d}, {d}) covariance matrix" if allow_matrix else ""
    raise ValueError(
        f"bandwidth must be a positive number, one for each of the {d} features{matrix}, "
        f"a selector or a method's name; got {given!r}."
    )
