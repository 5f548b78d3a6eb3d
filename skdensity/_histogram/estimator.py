"""The histogram estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._bandwidth.selectors import BaseSelector, UnbiasedRiskSelector
from .._bandwidth.smoother import BaseSmoother
from .._cells.axes import Axis, fixed_axis, place_axis
from .._cells.counting import Cells
from .._cells.stream import Stream
from .._core.validation import (
    atomic,
    check_rows,
    check_support,
    check_weights,
    column_labels,
)
from .._data.sample import Sample
from .._data.support import Support
from .._typing import Array
from .bins import read_bins
from .distribution import Histogram
from .intervals import histogram_interval


def _has_fixed_bins(estimator: "HistogramDensity") -> bool:
    if estimator.bins is None and isinstance(estimator.bandwidth, str | BaseSelector):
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
    bandwidth : float, array-like, str or selector, default="auto"
        The bin width: one number or one per feature, with an edge at a finite bound or
        else at 0. Or a selector, or a ``method`` of `PluginBandwidth`. "auto" uses the
        selector that precedes the estimator in a pipeline, and otherwise
        ``UnbiasedRiskSelector()``.
    bandwidth_factor : float, default=1.0
        Multiplies the bin width, so that a search can run around the automatic one.
    bins : int, array-like or one of them per feature, default=None
        Instead of `bandwidth`: a number of equal bins between the bounds, or else over
        the range of the data; or increasing edges. With one feature, a flat sequence is
        edges; with several, it is a count for each if it has that many whole numbers.
    bounds : (low, high) or a pair per feature, default=None
        The support; None leaves a side open.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bin widths; their mean for uneven edges.
    selector_ : selector or None
        The fitted selector, if the width was selected.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names seen in `fit`, if there were any.

    Examples
    --------
    >>> from skdensity import HistogramDensity
    >>> density = HistogramDensity(bandwidth=2.0).fit([[0.5], [1.0], [1.5], [3.0]])
    >>> density.bin_edges_
    [array([0., 2., 4.])]
    >>> density.pdf([[1.0], [3.0], [5.0]])
    array([0.375, 0.125, 0.   ])
    """

    distribution_: Histogram
    _stream: Stream | None
    _default_selector = UnbiasedRiskSelector

    def __init__(
        self,
        *,
        bandwidth: Any = "auto",
        bandwidth_factor: float = 1.0,
        bins: Any = None,
        bounds: Any = None,
    ):
        self.bandwidth = bandwidth
        self.bandwidth_factor = bandwidth_factor
        self.bins = bins
        self.bounds = bounds

    @property
    def bin_edges_(self) -> list[Array]:
        """The edges along each feature, built on demand.

        Beyond a million bins along a feature, each run of empty ones is a single bin.
        """
        self._fitted()
        return [self.distribution_.edges(j) for j in range(self.n_features_in_)]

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
        first = not hasattr(self, "distribution_")
        rows = check_rows(self, X, reset=first)
        weights = check_weights(sample_weight, len(rows), allow_all_zero=not first)
        if weights is not None and not weights.any():
            return self
        batch = Sample.weigh(rows, weights)
        support = check_support(self, batch)
        if first:
            self.selector_ = None
            axes = self._axes(batch, support, streaming=True)
        else:
            axes = self.distribution_.cells.axes
        stream = Stream.start(self._count(axes, batch), batch)
        if not first:
            cells = self.distribution_.cells
            earlier = self._stream or Stream.start(cells, self._sample)
            stream = earlier.extend(stream)
        self._stream, self._sample = stream, stream.summary()
        self.distribution_ = Histogram(stream.cells)
        return self

    def _fit(self, sample: Sample) -> Histogram:
        self._stream = None
        axes = self._axes(sample, check_support(self, sample))
        return Histogram(self._count(axes, sample))

    def _is_automatic(self) -> bool:
        return self.bins is None and super()._is_automatic()

    def _axes(
        self, sample: Sample, support: Support, streaming: bool = False
    ) -> Sequence[Axis]:
        axes: Sequence[Axis]
        if self.bins is None:
            widths = self._resolve_bandwidth(sample, support, "histogram").scale
            if self.selector_ is None:
                axes = [*map(fixed_axis, widths, support.low, support.high)]
            else:
                axes = [
                    *map(place_axis, sample.ties, widths, support.low, support.high)
                ]
        elif super()._is_automatic() and self.bandwidth_factor == 1:
            axes = read_bins(self.bins, None if streaming else sample.X, support)
        else:
            raise ValueError(
                "Give bins, or bandwidth and bandwidth_factor, but not both."
            )
        self.bandwidth_ = np.array([axis.width for axis in axes])
        return axes

    def _count(self, axes: Sequence[Axis], sample: Sample) -> Cells:
        for j, axis in enumerate(axes if self.bins is not None else []):
            if sample.X[:, j].min() < axis.low or sample.X[:, j].max() > axis.high:
                raise ValueError(
                    f"{column_labels(self)[j]} has training rows outside the edges in bins, "
                    f"[{axis.low}, {axis.high}]. Widen the edges, or drop those rows."
                )
        return Cells.count(axes, sample.X, sample.counts)

    def _leave_one_out(self, sample: Sample) -> Array:
        if self._stream is not None:
            raise ValueError(
                "partial_fit keeps no rows, so loo_score_samples needs fit."
            )
        return self.distribution_.leave_one_out(sample)

    def _interval(self, X: Array, level: float) -> tuple[Array, Array]:
        size = (
            self._sample.n_effective
            if self._stream is None
            else self._stream.n_effective
        )
        return histogram_interval(self.distribution_, X, size, level)
