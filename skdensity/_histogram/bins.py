"""Reading a histogram's ``bins`` parameter."""

from numbers import Integral
from typing import Any

import numpy as np

from .._cells.axes import EdgesAxis
from .._core.validation import check_count
from .._data.table import Table
from .._typing import Array

#: Most bins that ``bins`` may ask for along one feature.
MAX_BINS = 10**7


def read_bins(bins: Any, table: Table, streaming: bool) -> list[EdgesAxis]:
    """The axes that ``bins`` stands for. When streaming, the rows must not matter."""
    X, support = None if streaming else table.sample.X, table.support

    def one_each(d: int) -> bool:
        sized = hasattr(bins, "__len__") and len(bins) == d
        return sized and all(isinstance(b, Integral) or np.ndim(b) == 1 for b in bins)

    if table.whole is not None and one_each(len(table.whole.kinds)):
        bins = [bins[j] for j in table.whole.layout.with_coordinate]
    elif not one_each(len(support)):
        bins = [bins] * len(support)
    axes = []
    for j, (given, low, high) in enumerate(
        zip(bins, support.low, support.high, strict=True)
    ):
        if np.isscalar(given):
            edges = _even_edges(given, None if X is None else X[:, j], low, high)
        else:
            edges = _given_edges(given, low, high)
        axes.append(EdgesAxis(edges))
    return axes


def _even_edges(count: Any, x: Array | None, low: float, high: float) -> Array:
    count = check_count("bins", count, 1, MAX_BINS)
    if np.isinf(high - low):
        if x is None:
            raise ValueError("partial_fit with a count of bins needs finite bounds.")
        start = low if np.isfinite(low) else x.min()
        stop = high if np.isfinite(high) else x.max()
        margin = 0.5 * max(1, 1e-6 * abs(start)) if start == stop else 0
        low, high = max(low, start - margin), min(high, stop + margin)
    edges = np.linspace(low, high, count + 1)
    if not np.all(np.diff(edges) > 0):
        raise ValueError(
            f"bins={count} is more than floats can tell apart in [{low}, {high}]. Use fewer."
        )
    return edges


def _given_edges(given: Any, low: float, high: float) -> Array:
    try:
        edges = np.array(given, dtype=float)
    except (TypeError, ValueError):
        edges = np.empty(0)
    usable = edges.ndim == 1 and len(edges) > 1 and np.isfinite(edges).all()
    if not (usable and np.all(np.diff(edges) > 0)):
        raise ValueError(
            "bins must be a count, or finite increasing edges, or one of them per "
            f"feature; got {given!r}."
        )
    edges = np.unique(edges.clip(low, high))
    if len(edges) < 2:
        raise ValueError(f"The edges in bins lie outside bounds=({low}, {high}).")
    return edges
