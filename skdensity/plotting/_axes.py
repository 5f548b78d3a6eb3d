"""Making axes and labelling them."""

import re
from typing import Any

import numpy as np

from .._typing import Array

# The scale of probabilities goes at least this high, so that a small atom looks small.
_LEAST_TOP = 0.25
_TWIN = "<probabilities>"


def pyplot() -> Any:
    """Import pyplot, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            'Plotting needs matplotlib. In a checkout of skdensity: pip install ".[plot]"'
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


def plain(text: Any) -> str:
    """Text that matplotlib will not read as mathtext: a column may be "$ in, $ out"."""
    text = str(text)
    return text.replace("$", r"\$") if text.count("$") > 1 else text


def label(ax: Any, x: str, y: str) -> None:
    """Label both axes, but keep any label that says more than "x0"."""
    for axis, text in (ax.xaxis, x), (ax.yaxis, y):
        if re.fullmatch(r"(x\d*)?", axis.get_label_text()):
            axis.set_label_text(plain(text))


def entry(name: Any) -> str | None:
    """An artist's label. Legends pass over those that start with "_", so it gets a space."""
    return None if name is None else " " * str(name).startswith("_") + plain(name)


def legend(ax: Any, title: str | None = None, **options: Any) -> None:
    """Add a legend. Without a title, it keeps that of the legend that it replaces."""
    if title is not None:
        title = plain(title)
    elif ax.get_legend() is not None:
        title = ax.get_legend().get_title().get_text()
    for text in ax.legend(frameon=False, title=title, **options).get_texts():
        if text.get_text().startswith(" _"):
            text.set_text(text.get_text()[1:])


def probability_axes(ax: Any) -> Any:
    """The twin whose scale, on the right, is for stems. All curves of ``ax`` share it."""
    for other in ax.get_shared_x_axes().get_siblings(ax):
        if other.get_label() == _TWIN and other.bbox.bounds == ax.bbox.bounds:
            return other
    current, twin = ax.figure.gca(), ax.twinx()
    ax.figure.sca(current)
    twin.set(label=_TWIN, ylabel="Probability", ylim=(0, _LEAST_TOP))
    twin.spines[["top", "left", "bottom"]].set_visible(False)
    return twin


def length_in_points(axis: Any) -> float:
    """How long an axis is on the page."""
    box = axis.axes.bbox
    return 72 * (box.width if axis.axis_name == "x" else box.height) / axis.figure.dpi


def percent(probability: float) -> str:
    """A probability to about two digits."""
    if probability < 0.001:
        return "<0.1%"
    return f"{100 * probability:.{int(not 0.0995 < probability < 0.995)}f}%"


def plain_log_ticks(axis: Any) -> None:
    """Write a logarithmic axis in ordinary numbers that do not overlap."""
    from matplotlib import ticker

    from ._ticks import LogTicks, NumberTicks

    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 0.7:
        axis.set_major_locator(NumberTicks())
    else:
        axis.set_major_locator(LogTicks(subs=(1, 2, 5) if decades < 2 else (1,)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())
