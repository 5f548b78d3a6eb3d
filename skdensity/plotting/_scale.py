"""How the encoded values of a feature are placed and written on an axis."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array

# Units of duration, by how many there are in a day.
_UNITS = {
    "days": 1.0,
    "hours": 24.0,
    "minutes": 1440.0,
    "seconds": 86_400.0,
    "milliseconds": 86_400e3,
    "microseconds": 86_400e6,
}


@dataclass(frozen=True, eq=False)
class Scale:
    """An axis of numbers.

    Attributes
    ----------
    limits : (float, float) or None
        The range to show.
    spacing : float
        The least distance between two levels, if the feature has nothing else; or 0.
    whole : bool
        Whether ticks keep to whole numbers.
    """

    limits: tuple[float, float] | None = None
    spacing: float = 0.0
    whole: bool = False

    density_name = "Density"

    def attach(self, axis: Any, name: str) -> str:
        """Set the ticks of an axis, before anything is drawn. Return its label."""
        from matplotlib.ticker import AutoLocator

        from ._ticks import NumberTicks

        if type(axis.get_major_locator()) is AutoLocator:  # else the user has chosen
            axis.set_major_locator(locator := NumberTicks())
            if self.whole:
                locator.set_params(
                    nbins=8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1
                )
            axis.isDefault_majloc = True
        return name

    def place(self, axis: Any, x: Array) -> Array:
        """Where values lie on that axis; NaN for those that have no place."""
        return x

    def ends(self, axis: Any, x: Array) -> Array:
        """The places of the limits, or else of the ends of x."""
        return self.place(axis, np.array(self.limits or (x[0], x[-1])))

    def write(self, x: float) -> str:
        """One value as text."""
        return f"{x:g}"


@dataclass(frozen=True, eq=False)
class DateScale(Scale):
    """Days since 1970, shown as dates in a zone."""

    zone: Any = None

    density_name = "Density (per day)"

    def attach(self, axis: Any, name: str) -> str:
        """Make it a date axis."""
        from matplotlib.dates import ConciseDateFormatter

        from ._ticks import DateTicks

        zone = self.zone or "UTC"  # which leaves times that have no zone as they are
        axis.axis_date(zone)
        axis.set_major_locator(locator := DateTicks(zone, minticks=3, maxticks=8))
        axis.set_major_formatter(ConciseDateFormatter(locator, zone))
        if axis.axis_name == "x":
            axis.labelpad = 14  # the year or the day is written under the ticks
        return name if self.zone is None else f"{name} ({self.zone})"

    def place(self, axis: Any, x: Array) -> Array:
        """Matplotlib's own numbers for the dates."""
        from matplotlib.dates import date2num

        return x + date2num(np.datetime64("1970-01-01"))

    def write(self, x: float) -> str:
        """A date, with its hour unless that is midnight."""
        from matplotlib.dates import num2date

        time = num2date(self.place(None, np.array(x)), self.zone or "UTC")
        return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")


@dataclass(frozen=True, eq=False)
class DurationScale(Scale):
    """Days, written in the largest unit of which the range holds a few."""

    density_name = "Density (per day)"

    @staticmethod
    def _unit(days: float) -> tuple[str, float]:
        *larger, smallest = _UNITS.items()
        return next((unit for unit in larger if days * unit[1] >= 3), smallest)

    def attach(self, axis: Any, name: str) -> str:
        """Put ticks at round numbers of the unit. An earlier curve's unit stays."""
        from ._ticks import DurationText, DurationTicks

        unit, per_day = self._unit(np.ptp(self.limits or (0, 3)))
        if not isinstance(axis.get_major_locator(), DurationTicks):
            axis.set_major_locator(DurationTicks(per_day))
            axis.set_major_formatter(DurationText(per_day))
        return f"{name} ({unit})"

    def write(self, x: float) -> str:
        """A number and its unit."""
        unit, per_day = self._unit(abs(x))
        return f"{x * per_day:g} {unit}" if x else "0"


@dataclass(frozen=True, eq=False)
class LabelScale(Scale):
    """Levels side by side, on matplotlib's categorical axis, which displays can share.

    ``texts`` has the label of each level that is shown, of ``n_levels`` in all.
    """

    texts: Mapping[float, str] | None = None
    n_levels: int = 0

    def attach(self, axis: Any, name: str) -> str:
        """Add the labels to the axis."""
        from ._ticks import fit_levels

        texts = list((self.texts or {}).values())
        axis.update_units(texts)
        fit_levels(axis)
        if len(texts) < self.n_levels:
            return f"{name} ({len(texts)} of {self.n_levels})"
        return name

    def place(self, axis: Any, x: Array) -> Array:
        """The position of each value's label."""
        texts = self.texts or {}
        places = dict(zip(texts, axis.convert_units(list(texts.values())), strict=True))
        return np.array([places.get(value, np.nan) for value in x.tolist()])

    def ends(self, axis: Any, x: Array) -> Array:
        """Room for every label of the axis."""
        return np.array([-0.6, len(axis.get_major_locator()()) - 0.4])

    def write(self, x: float) -> str:
        """The label."""
        return (self.texts or {})[x]
