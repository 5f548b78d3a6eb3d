"""The histogram estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._bandwidth.selectors import BaseSelector, UnbiasedRiskSelector
from .._bandwidth.smoother import BaseSmoother
from .._cells.axes import Axis, RegularAxis, fixed_axis, place_axis
from .._cells.counting import Cells
from .._cells.stream import Stream
from .._core.reading import (
    MAX_VALUE,
    check_values,
    missing_advice,
    read_queries,
    read_table,
    record_columns,
    settle,
)
from .._core.validation import (
    atomic,
    check_weights,
)
from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.table import Table
from .._distributions.base import Distribution
from .._distributions.mixed import Mixed
from .._typing import Array
from .bins import read_bins
from .distribution import Histogram
from .intervals import histogram_interval


def _has_fixed_bins(estimator: "HistogramDensity") -> bool:
    given = estimator.bandwidth
    if estimator.bins is None and (
        isinstance(given, str) or hasattr(given, "fit") or callable(given)
    ):
        raise AttributeError(
            "partial_fit needs bins that do not depend on the data: give bandwidth as a "
            "number, or bins as edges, or bins as a count with finite bounds."
        )
    return True


class HistogramDensity(BaseSmoother):
    """Histogram density estimate in any dimension, with an automatic bin width.

    Only the occupied cells are stored, so outliers and many features cost no memory.

    Parameters
    ----------
    bandwidth : float, array-like, str, selector or callable, default="auto"
        The bin width: one number or one per feature, with an edge at a finite bound or
        else at 0. Or a selector, or a ``method`` of `PluginBandwidth`. "auto" uses the
        selector that precedes the estimator in a pipeline, and otherwise
        ``UnbiasedRiskSelector()``. A function of the rows, or an object whose ``fit``
        sets ``bandwidth_``, may also supply the value.
    bandwidth_factor : float, default=1.0
        Multiplies the bin width, so that a search can run around the automatic one.
    bins : int, array-like or one of them per feature, default=None
        Instead of `bandwidth`: a number of equal bins between the bounds, or else over
        the range of the data; or increasing edges. With one feature, a flat sequence is
        edges; with several, it is a count for each if it has that many whole numbers.
    bounds : (low, high), a pair per feature or a dict by column, default=None
        The support; None leaves a side open.
    feature_kinds : str or dict, default="auto"
        "continuous", "discrete", "inflated" or "categorical": one for all columns, or a
        dict by column name or position. "auto" goes by dtype, and then by the values.
        With a bandwidth or bins that you give, it leaves every number continuous. Each
        level or atom has a cell of its own.
    n_effective : float, default=None
        How many independent rows the data are worth, if the rows depend on each other, as
        in a Markov chain. By default only weights and duplicates lower it.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bin widths; their mean for uneven edges.
    selector_ : selector or None
        The fitted selector, if the width was selected.
    feature_kinds_ : list of str
        The kind of each feature.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    References
    ----------
    Rudemo, "Empirical choice of histograms and kernel density estimators".

    Scott, "On optimal and data-based histograms".

    Examples
    --------
    >>> from skdensity import HistogramDensity
    >>> density = HistogramDensity(bandwidth=2.0).fit([[0.5], [1.0], [1.5], [3.0]])
    >>> density.bin_edges_
    [array([0., 2., 4.])]
    >>> density.pdf([[1.0], [3.0], [5.0]])
    array([0.375, 0.125, 0.   ])
    """

    _stream: Stream | None
    _default_selector = UnbiasedRiskSelector

    def __init__(
        self,
        *,
        bandwidth: Any = "auto",
        bandwidth_factor: float = 1.0,
        bins: Any = None,
        bounds: Any = None,
        feature_kinds: Any = "auto",
        n_effective: float | None = None,
    ):
        self.bandwidth = bandwidth
        self.bandwidth_factor = bandwidth_factor
        self.bins = bins
        self.bounds = bounds
        self.feature_kinds = feature_kinds
        self.n_effective = n_effective

    @property
    def bin_edges_(self) -> list[Array]:
        """The edges along each feature, built on demand.

        Beyond a million bins along a feature, each run of empty ones is a single bin.
        """
        law = self._fitted()
        if isinstance(law, Histogram):
            return [law.edges(j) for j in range(self.n_features_in_)]
        return [self._edges_beside_levels(j) for j in range(self.n_features_in_)]

    def _edges_beside_levels(self, feature: int) -> Array:
        kind, law = (
            self._table.kinds[feature],
            self.distribution_.on(np.array([feature])),
        )
        if kind.name == "categorical":
            return np.union1d(kind.levels - 0.5, kind.levels + 0.5)
        edges, rest = (
            np.concatenate(kind.cells),
            law.parts[1] if isinstance(law, Mixed) else law,
        )
        if isinstance(rest, Histogram):
            edges = np.append(edges, kind.unsqueeze(rest.edges(0)))
        return np.unique(edges)

    @available_if(_has_fixed_bins)
    @atomic
    def partial_fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows, keeping none of them.

        The result equals one `fit` on all the batches. It needs a numeric `bandwidth`,
        or `bins` as edges, or as a count with finite `bounds`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The batch.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights, on one scale for all batches.

        Returns
        -------
        self
            The updated estimator.
        """
        if hasattr(self, "distribution_"):
            schema, rows = self._schema, read_queries(self, X, finite=False)
            check_values(rows, schema, MAX_VALUE, missing_advice(self))
            weights = check_weights(sample_weight, len(rows), allow_all_zero=True)
            if weights is not None and not weights.any():
                return self
            batch = self._table.with_sample(Sample.weigh(rows, weights))
            batch.check_support()
        else:
            schema, batch = read_table(self, X, sample_weight, self.feature_kinds)
            record_columns(self, schema)
            batch = settle(batch, schema, self._requested_kinds(batch), self.bounds)
        if not batch.is_continuous:
            raise ValueError(
                "partial_fit takes continuous columns only, since later batches may bring "
                "new levels. Use fit."
            )
        if isinstance(law := getattr(self, "distribution_", None), Histogram):
            earlier = self._stream or Stream.start(law.cells, self._table.sample)
            cells = self._count(law.cells.axes, batch)
            stream = earlier.extend(Stream.start(cells, batch.sample))
        else:
            self.selector_, self.feature_kinds_ = None, ["continuous"] * len(schema)
            cells = self._count(self._axes(batch, streaming=True), batch)
            stream = Stream.start(cells, batch.sample)
        self._stream, self.distribution_ = stream, Histogram(stream.cells)
        self._remember(batch.with_sample(stream.summary()))
        return self

    def _fit_continuous(self, table: Table) -> Histogram:
        self._stream = None
        return Histogram(self._count(self._axes(table), table))

    def _fit_levels(self, table: Table) -> Distribution:
        self._stream, layout, part = None, table.layout, table.continuous_part()
        states = layout.split(table.sample.X)[0][:, : layout.n_states]
        axes = self._axes(part)
        self._check_edges(axes, part)
        axes = [RegularAxis(-0.5, 1.0)] * layout.n_states + list(axes)
        Z = np.c_[states, part.sample.X]
        return Histogram(Cells.count(axes, Z, table.sample.counts))

    def _numbers_are_continuous(self, table: Table) -> bool:
        return self.bins is not None or super()._numbers_are_continuous(table)

    def _is_automatic(self) -> bool:
        return self.bins is None and super()._is_automatic()

    def _axes(self, table: Table, streaming: bool = False) -> Sequence[Axis]:
        axes: Sequence[Axis]
        sample, support = table.sample, table.support
        if not table.kinds:
            axes = []
        elif self.bins is None:
            widths = self._resolve_bandwidth(table, "histogram").scale
            if not isinstance(self.selector_, BaseSelector):
                axes = [*map(fixed_axis, widths, support.low, support.high)]
            else:
                axes = [
                    *map(place_axis, sample.ties, widths, support.low, support.high)
                ]
        elif super()._is_automatic() and self.bandwidth_factor == 1:
            axes = read_bins(self.bins, table, streaming)
        else:
            raise ValueError(
                "Give bins, or bandwidth and bandwidth_factor, but not both."
            )
        own = Bandwidth(np.array([axis.width for axis in axes]))
        self.bandwidth_ = table.with_cells(own, widths=True).scale
        return axes

    def _count(self, axes: Sequence[Axis], table: Table) -> Cells:
        if (
            self.selector_ is not None
            and len(axes) == 1
            and isinstance(axes[0], RegularAxis)
        ):
            # Selection has sorted the feature already.
            return Cells.count_sorted(axes[0], table.sample.columns[0])
        self._check_edges(axes, table)
        return Cells.count(axes, table.sample.X, table.sample.counts)

    def _check_edges(self, axes: Sequence[Axis], table: Table) -> None:
        sample = table.sample
        for j, axis in enumerate(
            [] if self.bins is None or np.isscalar(self.bins) else axes
        ):
            if sample.X[:, j].min() < axis.low or sample.X[:, j].max() > axis.high:
                raise ValueError(
                    f"{table.labels[j]} has training rows outside the edges in bins, "
                    f"[{axis.low}, {axis.high}]. Widen the edges, or drop those rows."
                )

    def _shows_rounding(self, steps: float) -> float:
        # A stream keeps the middles of its cells, which say nothing of the rounding.
        return 0.0 if self._stream else super()._shows_rounding(steps)

    def _leave_one_out(self, law: Any, sample: Sample, rows: Array) -> Array:
        if self._stream is not None:
            raise ValueError(
                "partial_fit keeps no rows, so loo_score_samples needs fit."
            )
        return law.leave_one_out(sample.X[rows], sample.own_counts[rows], sample.whole)

    @property
    def _n_effective(self) -> float:
        return self._stream.n_effective if self._stream else super()._n_effective

    def _band(
        self, law: Any, X: Array, size: float, level: float
    ) -> tuple[Array, Array]:
        return histogram_interval(law, X, size, level)
