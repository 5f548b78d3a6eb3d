"""Making axes and labelling them."""

from typing import Any

import numpy as np

from .._typing import Array


def pyplot() -> Any:
    """Import pyplot, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib: pip install 'skdensity[plot]'."
        ) from error
    return plt


def one_axes(ax: Any) -> Any:
    """The axes given, or those of a new figure."""
    return grid_of_axes(ax, (1,), (6.0, 4.0))[0]


def grid_of_axes(ax: Any, shape: tuple[int, ...], panel: tuple[float, float]) -> Array:
    """An array of axes: those given, one axes divided, or those of a new figure."""
    rows, columns = (1, *shape)[-2:]
    if ax is None:
        size = panel[0] * columns, panel[1] * rows
        ax = pyplot().subplots(rows, columns, figsize=size, layout="constrained")[1]
        for axes in np.ravel(ax):
            axes.spines[["top", "right"]].set_visible(False)
    elif np.ndim(ax) == 0 and rows * columns > 1:
        ax.set_axis_off()
        cells = ax.get_subplotspec().subgridspec(rows, columns)
        ax = [ax.figure.add_subplot(cell) for cell in cells]
    if np.size(ax) != rows * columns:
        raise ValueError(
            f"ax must be one axes, or an array of shape {shape}; got {np.shape(ax)}."
        )
    return np.reshape(np.array(ax, dtype=object), shape)


def label(ax: Any, x: str, y: str) -> None:
    """Label both axes, as plain text: a column may be named "$ in, $ out"."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def legend(ax: Any, **options: Any) -> None:
    """Add a legend, as plain text."""
    for text in ax.legend(frameon=False, **options).get_texts():
        text.set_parse_math(False)


def plain_log_ticks(axis: Any) -> None:
    """Write a logarithmic axis in ordinary numbers that do not overlap."""
    from matplotlib import ticker

    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 0.7:
        axis.set_major_locator(ticker.MaxNLocator(5))
    elif decades < 2:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())
