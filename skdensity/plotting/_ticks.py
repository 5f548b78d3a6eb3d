"""Ticks whose labels do not overlap. Importing this module imports matplotlib."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import dates, ticker

from .._typing import Array
from ._axes import length_in_points, plain

# The width of a character and the height of a line, in font sizes.
_CHARACTER, _LINE = 0.64, 1.2
_SMALLEST_FONT, _LONGEST_LABEL = 5.5, 24


def _font_size(axis: Any) -> float:
    return float(axis.get_major_ticks(1)[0].label1.get_size())


def _thinned(axis: Any, ticks: Any, rank: Callable[[float], Any] = abs) -> Array:
    """As many evenly spaced ticks as have room side by side, with that of least rank."""
    ticks = np.asarray(ticks)
    if (
        axis.axis_name != "x"
        or len(ticks) < 3
        or axis.get_major_ticks(1)[0].label1.get_rotation()
    ):
        return ticks
    places = axis.get_transform().transform(np.r_[axis.get_view_interval(), ticks])
    places = (places[2:] - places[0]) / (places[1] - places[0])
    inside = np.flatnonzero(np.abs(places - 0.5) <= 0.5 + 1e-9)
    if len(inside) < 2:
        return ticks
    texts = axis.get_major_formatter().format_ticks(ticks)
    longest = max(len(texts[k]) for k in inside)
    room = np.abs(np.diff(places[inside])).min() * length_in_points(axis)
    step = int(np.ceil((longest + 0.7) * _CHARACTER * _font_size(axis) / room))
    first = min(inside, key=lambda k: rank(ticks[k]))
    if np.count_nonzero(inside % step == first % step) < 2:  # one tick makes no scale
        first = inside[0]
    return ticks[first % step :: step]


class NumberTicks(ticker.AutoLocator):
    """Round numbers, and at least three of them on a small panel."""

    def __init__(self) -> None:
        super().__init__()
        self.set_params(min_n_ticks=3)

    def __call__(self) -> Any:
        """The ticks."""
        return _thinned(self.axis, super().__call__())


class LogTicks(ticker.LogLocator):
    """Round numbers on a logarithmic axis."""

    def __call__(self) -> Any:
        """The ticks."""
        return _thinned(self.axis, super().__call__())


class DateTicks(dates.AutoDateLocator):
    """Round dates and hours."""

    def __call__(self) -> Any:
        """The ticks. Those that start a year or a day stay, since they name it."""
        return _thinned(
            self.axis,
            super().__call__(),
            lambda x: dates.num2date(x, self.tz).timetuple()[5:0:-1],
        )


class DurationTicks(NumberTicks):
    """Round numbers of a unit, on an axis that is in days."""

    def __init__(self, per_day: float):
        super().__init__()
        self.per_day = per_day

    def tick_values(self, vmin: float, vmax: float) -> Any:
        """The ticks between two limits."""
        ticks = super().tick_values(vmin * self.per_day, vmax * self.per_day)
        return np.asarray(ticks) / self.per_day


class DurationText(ticker.Formatter):
    """Days, written in another unit."""

    def __init__(self, per_day: float):
        self.per_day = per_day

    def __call__(self, x: float, pos: int | None = None) -> str:
        """The label of a tick."""
        return self.fix_minus(f"{x * self.per_day:.10g}")


class LevelText(ticker.Formatter):
    """The labels of a categorical axis, as plain text that is wrapped or cut to fit."""

    def __init__(self, whole: Any, size: float):
        self.whole, self.size, self.width = whole, size, _LONGEST_LABEL

    def __call__(self, x: float, pos: int | None = None) -> str:
        """The label of a tick."""
        text, half = self.whole(x), _LONGEST_LABEL // 2
        if self.width < _LONGEST_LABEL:
            text = textwrap.fill(text, self.width)
        elif len(text) > _LONGEST_LABEL:  # long names often differ at their ends only
            text = f"{text[: half - 1]}…{text[-half:]}"
        return plain(text)


def fit_levels(axis: Any) -> None:
    """Wrap the labels of a categorical axis if that gives them room, or else turn them."""
    formatter = axis.get_major_formatter()
    if not isinstance(formatter, LevelText):
        axis.set_major_formatter(formatter := LevelText(formatter, _font_size(axis)))
    texts = [formatter.whole(x) for x in axis.get_major_locator()()]
    room = 0.85 * length_in_points(axis) / len(texts)
    size = formatter.size
    width = min(int(room / (_CHARACTER * size)), _LONGEST_LABEL - 1)
    upright = (
        axis.axis_name == "x"
        and width > 0
        and all(
            len(lines := textwrap.wrap(text, width, break_long_words=False)) <= 3
            and max(map(len, lines), default=0) <= width
            for text in texts
        )
    )
    formatter.width = width if upright else _LONGEST_LABEL
    turned = axis.axis_name == "x" and not upright
    slanted = turned and room > 2 * size
    axis.set_tick_params(
        labelsize=size if upright else np.clip(room / _LINE, _SMALLEST_FONT, size),
        labelrotation=45 if slanted else 90 * turned,
    )
    if axis.axis_name == "x":
        for tick in axis.get_major_ticks():
            tick.label1.set(
                ha="right" if slanted else "center",
                rotation_mode="anchor" if slanted else "default",
            )
