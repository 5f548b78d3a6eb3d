"""What the histogram and Parzen estimators share: a bandwidth, given or selected."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._core.intervals import IntervalMixin
from .._core.reading import read_rows, tabulate
from .._core.schema import Schema
from .._core.validation import check_number, check_weights
from .._core.weighting import call_on_sample, weight_keyword
from .._data.fallback import Fallback
from .._data.layout import equal_rows, patterns
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.table import Table
from .._distributions.base import Distribution
from .._distributions.mixed import Mixed
from .._numerics.rows import row_keys
from .._typing import Array
from ..base import BaseDensity
from . import handoff
from .dispatch import METHODS
from .selectors import BaseSelector, PluginBandwidth, stating

# Where a rounded value is scored, in steps: the middles of the quarters of its interval.
_OFFSETS = np.array([-3, 1, 3, -1]) / 8
#: An edge's comb is worth under 1e-4 nats once a bandwidth spans so many steps. Derived.
_MANY_STEPS = 40


class BaseSmoother(IntervalMixin, BaseDensity):
    """A density estimator with ``bandwidth``, ``bandwidth_factor`` and ``bounds``."""

    bandwidth: Any
    bandwidth_factor: float
    bounds: Any
    feature_kinds: Any
    n_effective: float | None
    selector_: Any
    bandwidth_: Array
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
        distribution, sample = self._fitted(), self._table.sample
        if len(sample) == 1 and sample.total < 2:
            raise ValueError("loo_score_samples needs at least two training rows.")
        law, Z, scores = _without_cells(distribution, sample.X)
        for rows, columns in patterns(Z):
            part = Sample(Z[:, columns], sample.counts, sample.whole)
            scores[rows] += self._leave_one_out(law.on(columns), part, rows)
        if sample.dropped is None:
            return scores
        is_dropped, rows = sample.dropped
        out = np.empty(len(is_dropped))
        out[~is_dropped], out[is_dropped] = scores, distribution.log_pdf(rows)
        return out

    @abstractmethod
    def _leave_one_out(self, law: Any, sample: Sample, rows: Array) -> Array:
        """The left-out log density of ``law`` at some rows of its training sample."""

    @abstractmethod
    def _band(
        self, law: Any, X: Array, size: float, level: float
    ) -> tuple[Array, Array]:
        """The interval for a continuous law that rests on ``size`` independent rows."""

    @property
    def _n_effective(self) -> float:
        sample = self._table.sample
        if self._table.layout.with_coordinate.size:
            return sample.n_effective
        # Rows that share all their levels are no duplicates.
        return sample.total / (sample.copies or 1)

    def _interval(self, X: Array, level: float) -> tuple[Array, Array]:
        """An interval for each row's coordinates, among the rows that have its levels."""
        law, Z, log_factor = _without_cells(self.distribution_, X)
        band, n_states = np.ones((2, len(X))), self._table.layout.n_states
        keys = row_keys(np.c_[Z[:, :n_states], np.isnan(Z)])
        for rows in equal_rows(keys):
            if len(columns := np.flatnonzero(~np.isnan(Z[rows[0]]))):
                k = int(columns.searchsorted(n_states))
                band[:, rows] = self._band_in_cell(
                    law.on(columns), Z[rows][:, columns], k, level
                )
        box = self.distribution_.support
        lower, upper = (
            band * np.exp(log_factor) * ~((box.low > X) | (box.high < X)).any(axis=1)
        )
        return lower, upper

    def _band_in_cell(self, law: Distribution, Z: Array, k: int, level: float) -> Any:
        """The interval at rows whose first k columns are the same states."""
        states, size = np.arange(k), self._n_effective
        mass = np.exp(law.on(states).log_pdf(Z[:1, :k])) if k else np.ones(1)
        if k == Z.shape[1] or not mass[0]:
            return _wilson_interval(mass, size, level)
        law = law.conditional(states, Z[0, :k]) if k else law
        return mass * self._band(law, Z[:, k:], size * mass[0], level)

    def _shows_rounding(self, steps: float) -> float:
        """From 0 to 1, how far a bandwidth of so many steps shows the rounding."""
        return float(steps < _MANY_STEPS)

    def _finite_scores(self, X: Array, log_density: Array) -> Array:
        """Score a rounded value across its interval, where the estimate shows the rounding.

        Otherwise a search would reward a spike on each recorded value.
        """
        table, intervals = self._table, np.zeros(X.shape[1])
        selected = (
            isinstance(self.selector_, BaseSelector) and self.bandwidth_factor == 1
        )
        for j, ties in enumerate([] if selected else table.sample.ties):
            if ties.artefacts and not table.kinds[j].has_levels:
                interval = ties.interval(table.sample.n_effective)
                intervals[j] = interval and interval * self._shows_rounding(
                    self.bandwidth_[j] / interval
                )
        if not intervals.any():
            return super()._finite_scores(X, log_density)
        scores, support = np.zeros(len(X)), self.distribution_.support
        inside = ~((support.low > X) | (support.high < X)).any(axis=1, keepdims=True)
        for turn in range(len(_OFFSETS)):
            moved = X + intervals * _OFFSETS.take(
                turn + np.arange(X.shape[1]), mode="wrap"
            )
            moved = np.where(inside & (intervals > 0), support.fold(moved), X)
            scores += super()._finite_scores(
                moved, self.distribution_.log_pdf_observed(moved)
            )
        return scores / len(_OFFSETS)

    def _remember(self, table: Table) -> None:
        self._table = table
        self.__dict__.pop("_fallback", None)

    @cached_property
    def _fallback(self) -> Fallback:  # type: ignore[override]
        return Fallback.of(self._table)

    def _read(self, X: Any, sample_weight: Any) -> tuple[Schema, Table]:
        """Read the rows, and take the selector that a pipeline's last step sent with them."""
        schema, rows = read_rows(self, X, self.feature_kinds)
        weights, table = check_weights(sample_weight, len(rows)), None
        self._sent = None
        if tag := handoff.read(X):
            self._sent, table = handoff.receive(
                tag, self, rows, weights, self._is_automatic()
            )
        sample = Sample.weigh(rows, weights) if table is None else table.sample
        return tabulate(schema, sample, self.feature_kinds)

    def _fit_table(self, schema: Schema, table: Table) -> None:
        self.selector_ = None
        table = stating(table, self.n_effective)
        table = stating(table, getattr(self._selector(), "n_effective", None))
        super()._fit_table(schema, table)
        self._sent = None

    def _is_automatic(self) -> bool:
        return isinstance(self.bandwidth, str) and self.bandwidth == "auto"

    def _numbers_are_continuous(self, table: Table) -> bool:
        return not isinstance(self.bandwidth, str | BaseSelector)

    def _requested_kinds(self, table: Table) -> list[str]:
        """The estimator's own kinds, and for the other columns those of its selector."""
        kinds, selector = super()._requested_kinds(table), self._selector()
        if selector is None:
            return kinds
        given = selector._unfitted() if hasattr(selector, "_schema") else selector
        pairs = zip(
            kinds, self._schema.requested_kinds(given.feature_kinds), strict=True
        )
        return [theirs if ours == "auto" else ours for ours, theirs in pairs]

    def _selector(self) -> BaseSelector | None:
        """The library's selector that ``bandwidth`` stands for, if any."""
        if isinstance(self.bandwidth, BaseSelector):
            return self.bandwidth
        if not isinstance(self.bandwidth, str):
            return None
        if self.bandwidth not in METHODS:
            raise ValueError(
                f"bandwidth must be numeric, a selector, a function or one of "
                f"{list(METHODS)}; got {self.bandwidth!r}."
            )
        if self.bandwidth != "auto":
            return PluginBandwidth(method=self.bandwidth)
        return getattr(self, "_sent", None) or self._default_selector()

    def _resolve_bandwidth(self, part: Table, family: str) -> Bandwidth:
        """Select or read the coordinates' bandwidth, apply its factor, and set ``selector_``."""
        factor = check_number("bandwidth_factor", self.bandwidth_factor, 0, strict=True)
        if (selector := self._selector()) is None:
            given = self._ask(part.sample)
            bandwidth = _read_bandwidth(given, part, family != "histogram")
        else:
            template = clone(selector) if selector is self.bandwidth else selector
            periodic = getattr(self, "periodic", False)
            self.selector_ = template._fitted_for(
                self._schema, part, family, self.bounds, periodic
            )
            bandwidth = self.selector_._bandwidth
            self._warnings += self.selector_._warnings
        if selector is None or factor < 1:
            _check_resolution(part, bandwidth * factor)
        return bandwidth * factor

    def _ask(self, sample: Sample) -> Any:
        """The value of ``bandwidth``: as given, or from the user's selector or function."""
        given = self.bandwidth
        if hasattr(given, "fit") and not isinstance(given, type):
            self.selector_ = fitted = clone(given, safe=False)
            if not isinstance(fitted, FrozenEstimator):
                call_on_sample(fitted.fit, sample, weight_keyword(fitted.fit))
            if not hasattr(fitted, "bandwidth_"):
                raise ValueError(
                    f"A selector's fit must set bandwidth_; {given!r} does not."
                )
            return fitted.bandwidth_
        if callable(given) and not isinstance(given, type):
            return call_on_sample(given, sample, weight_keyword(given))
        return given


def _without_cells(law: Distribution, X: Array) -> tuple[Distribution, Array, Array]:
    """The law of the states and coordinates, the rows as such, and their log factors."""
    if isinstance(law, Mixed):
        return law.base, *law.layout.split(X)
    return law, X, np.zeros(len(X))


def _wilson_interval(p: Array, size: float, level: float) -> tuple[Array, Array]:
    """Wilson's interval for a probability that is estimated from so many rows."""
    t, p = ndtri(0.5 + level / 2) ** 2 / size, p.clip(0, 1)
    half = np.sqrt(t * p * (1 - p) + t**2 / 4)
    return np.minimum((p + t / 2 - half) / (1 + t), p).clip(0), np.maximum(
        (p + t / 2 + half) / (1 + t), p
    )


def _check_resolution(part: Table, bandwidth: Bandwidth) -> None:
    # Below the spacing of floats, no point could be told from a kernel's centre.
    probes = np.abs(part.sample.X[:: 1 + len(part.sample) // 64])
    typical = np.sort(probes, axis=0)[(len(probes) - 1) // 2]
    least = np.maximum(np.spacing(typical), 1e-305)
    if len(narrow := np.flatnonzero(bandwidth.scale < least)):
        j = narrow[0]
        raise ValueError(
            f"A bandwidth of {bandwidth.scale[j]:.3g} is below the limit of {least[j]:.3g} "
            f"for {part.labels[j]}, the spacing of floats at its values. Use a larger "
            "bandwidth, or subtract the column's offset."
        )


def _read_bandwidth(given: Any, part: Table, allow_matrix: bool) -> Bandwidth:
    try:
        value = np.array(given, dtype=float)
    except (TypeError, ValueError):
        value = np.array(np.nan)
    value, d = part.own_entries(value, range(value.ndim)), len(part.kinds)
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
        f"a selector, a function or a method's name; got {given!r}."
    )
