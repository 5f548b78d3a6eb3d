"""The law of one feature: a curve with its band and rug, bars, and stems."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.intervals import IntervalMixin
from .._core.validation import check_number
from .._meta.foreign import final_step
from .._typing import Array
from ._axes import entry, label, legend, one_axes, percent, plain, probability_axes
from ._feature import Feature, pdf
from ._laws import is_rough
from ._scale import Scale
from ._view import View

# Atoms of less mass are not drawn, and those of less than the second get no text.
_DRAWN_MASS, _WRITTEN_MASS = 0.001, 0.01


@dataclass(eq=False, repr=False)
class DensityDisplay:
    """The density of one feature, with a pointwise interval and a rug of the rows.

    Levels are bars. Atoms are stems beside the curve, with their probabilities on a
    scale of their own. Build it with :meth:`from_estimator`.

    Parameters
    ----------
    x, density : ndarray of shape (n_points,)
        The curve; empty if the feature has levels only. Times are in days, and dates
        count from 1970.
    band : pair of ndarray of shape (n_points,), default=None
        The lower and upper ends of the interval.
    rug : ndarray of shape (n_rows,), default=None
        Values to mark on the axis.
    feature_name : str, default="x"
        Label of the horizontal axis.
    values, probabilities : ndarray of shape (n_values,), default=empty
        The levels or atoms, and the mass of each. A label is its position among all.
    error_bars : pair of ndarray of shape (n_values,), default=None
        The lower and upper ends of an interval for each bar.
    scale : object, default=numbers
        How values are placed and written on the axis.
    groups : dict of DensityDisplay, default=empty
        The law within each group, by its label. They are drawn in place of the whole.
    by : str, default=None
        Title of their legend.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    line_, band_, rug_, bars_, stems_ : matplotlib Artist or None
        What is drawn. With groups, each has its own.

    Examples
    --------
    >>> from skdensity import ParzenDensity, datasets
    >>> X = datasets.marron_wand(8).sample(500, random_state=0)
    >>> display = DensityDisplay.from_estimator(ParzenDensity().fit(X), X)
    >>> display.ax_.get_ylabel()
    'Density'
    """

    x: Array
    density: Array
    band: tuple[Array, Array] | None = None
    rug: Array | None = None
    feature_name: str = "x"
    values: Array = field(default_factory=lambda: np.empty(0))
    probabilities: Array = field(default_factory=lambda: np.empty(0))
    error_bars: tuple[Array, Array] | None = None
    scale: Scale = field(default_factory=Scale)
    groups: dict[str, Self] = field(default_factory=dict)
    by: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        feature: int | str | None = None,
        by: int | str | None = None,
        level: float | None = 0.95,
        limits: tuple[Any, Any] | None = None,
        name: str | None = None,
        ax: Any = None,
        **line_kw: Any,
    ) -> Self:
        """Draw a fitted density.

        Parameters
        ----------
        estimator : fitted density estimator or FrozenDensity
            The density.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to show as a rug; at most 2000 are drawn. They may have missing cells.
            A frame's columns are found by name, and it needs only those that are drawn.
        feature : int or str, default=None
            With several features, the one whose marginal is drawn.
        by : int or str, default=None
            A feature of labels or levels. The law given each level is drawn, with a mass
            of 1 and an entry in the legend; of more than ten, the likeliest.
        level : float or None, default=0.95
            Level of the band, or None for no band. There is one only for an estimator
            of one feature that has ``density_interval``.
        limits : (low, high), default=None
            The range to draw, as numbers, times or labels. By default it holds the mass
            but not the outliers.
        name : str, default=None
            The curve's entry in a legend.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        **line_kw : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        DensityDisplay
            The display, already drawn.
        """
        view = View.of(estimator, X, feature, by).require(
            1, "Choose one with feature=."
        )
        (axis,), last = view.features(limits), final_step(estimator)[1]
        display = cls._from_view(view, axis)
        # Behind a scaler or a marginal, the last step's band is for another density.
        if (
            level is not None
            and isinstance(last, IntervalMixin)
            and view.law is last._fitted()
        ):
            level = check_number("level", level, 0, 1, strict=True)
            if len(display.x):
                display.band = last._interval(display.x[:, None], level)
            elif len(axis.values):
                lower, upper = last._interval(axis.values[:, None], level)
                display.error_bars = (
                    lower * axis.widths,
                    (upper * axis.widths).clip(max=1),
                )
        return display.plot(ax, name=name, **line_kw)

    @classmethod
    def _from_view(
        cls, view: View, feature: Feature, share: float = 1.0, blur: float = 0.0
    ) -> Self:
        rows = view.shown_rows(share)
        if is_rough(view.law):  # groups get the blur of the whole, to be comparable
            blur = blur or feature.blur(view.draws[:, 0])
            curve = feature.blurred_curve(view.law, blur)
        else:
            curve = feature.curve(view.law, view.draws[:, 0])
        return cls(
            *curve,
            rug=None if rows is None else rows[feature.on_curve(rows[:, 0]), 0],
            feature_name=feature.name,
            values=feature.values,
            probabilities=pdf(view.law, feature.values) * feature.widths,
            scale=feature.scale,
            groups={
                text: cls._from_view(group, feature, view.share_of(group), blur)
                for text, group in view.groups.items()
            },
            by=view.by,
        )

    def plot(self, ax: Any = None, *, name: str | None = None, **line_kw: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        name : str, default=None
            The curve's entry in a legend.
        **line_kw : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
            The display.
        """
        ax = one_axes(ax)
        x_label = self.scale.attach(ax.xaxis, self.feature_name)
        self._start(ax)
        if not self.groups:
            self._draw(ax, {"label": entry(name)} | line_kw, (0, 1))
        line_kw = {k: v for k, v in line_kw.items() if k not in {"color", "c", "label"}}
        for k, (text, group) in enumerate(self.groups.items()):
            text = text if name is None else f"{name}: {text}"
            group._start(ax)
            group._draw(ax, {"label": entry(text)} | line_kw, (k, len(self.groups)))
        ax.autoscale_view()
        label(ax, x_label, self.scale.density_name if len(self.x) else "Probability")
        if (
            self.groups
        ):  # they leave no corner free, and stems have a scale on the right
            stems = any(group.stems_ is not None for group in self.groups.values())
            beside = {"bbox_to_anchor": (1, 0.5), "borderaxespad": 0.5 + 5 * stems}
            legend(ax, self.by, loc="center left", **beside)
        elif name is not None:
            legend(ax)
        return self

    def _start(self, ax: Any) -> None:
        self.ax_, self.figure_ = ax, ax.figure
        self.line_: Any = None
        self.band_ = self.rug_ = self.bars_ = self.stems_ = None

    def _draw(self, ax: Any, line_kw: dict[str, Any], slot: tuple[int, int]) -> None:
        """Draw one law, as the k-th of n that stand side by side."""
        (line,) = ax.plot(self.scale.place(ax.xaxis, self.x), self.density, **line_kw)
        color, ends = line.get_color(), self.scale.ends(ax.xaxis, self.x)
        places = self.scale.place(ax.xaxis, self.values)
        inside = (places >= ends[0]) & (places <= ends[1])
        offset = slot[0] - (slot[1] - 1) / 2
        if len(self.x):
            self.line_ = line
            self._draw_band_and_rug(ax, color)
            drawn = inside & (self.probabilities >= _DRAWN_MASS)
            if drawn.any():
                places = places + 0.04 * np.ptp(ends) * offset / max(slot[1], 3)
                self._draw_stems(
                    ax, places[drawn], self.probabilities[drawn], color, slot
                )
        else:
            width = 0.8 * (self.scale.spacing or 1.0) / slot[1]
            self._draw_bars(
                ax, places + offset * width, inside, width, color, line_kw["label"]
            )
            line.set_label("_nolegend_")  # it stays, empty, to hold the limits
        line.sticky_edges.x[:], line.sticky_edges.y[:] = ends, [0]
        ax.update_datalim(np.c_[ends, [0, 0]])
        self._write_far_values(
            ax, ~inside & (self.probabilities >= _WRITTEN_MASS), color, slot
        )

    def _draw_band_and_rug(self, ax: Any, color: Any) -> None:
        if self.band is not None:
            x = self.scale.place(ax.xaxis, self.x)
            self.band_ = ax.fill_between(x, *self.band, color=color, alpha=0.2, lw=0)
        if self.rug is not None:
            rug = self.rug[(self.rug >= self.x[0]) & (self.rug <= self.x[-1])]
            (self.rug_,) = ax.plot(
                self.scale.place(ax.xaxis, rug),
                np.zeros(len(rug)),
                linestyle="none",
                marker=2,  # a tick that points up
                markersize=7,
                markeredgewidth=0.6,
                zorder=1.5,  # under the curves
                color=color,
                alpha=min(0.8, 10 / np.sqrt(1 + len(rug))),
            )

    def _draw_bars(
        self,
        ax: Any,
        x: Array,
        inside: Array,
        width: float,
        color: Any,
        text: str | None,
    ) -> None:
        x, heights = x[inside], self.probabilities[inside]
        self.bars_ = ax.bar(x, heights, width, color=color, alpha=0.6, label=text)
        if self.error_bars is not None:
            ax.vlines(x, *(end[inside] for end in self.error_bars), color=color)

    def _draw_stems(
        self, ax: Any, x: Array, heights: Array, color: Any, slot: tuple[int, int]
    ) -> None:
        twin = probability_axes(ax)
        self.stems_ = twin.stem(x, heights, basefmt=" ")
        self.stems_.markerline.set(color=color, markersize=5)
        self.stems_.stemlines.set_color(color)
        twin.set_ylim(0, max(twin.get_ylim()[1], 1.15 * heights.max()))
        on_left = x < self.scale.ends(ax.xaxis, self.x).mean()
        for k in np.argsort(-heights)[: 4 * (slot[1] == 1)]:
            if heights[k] >= _WRITTEN_MASS:
                twin.annotate(
                    percent(heights[k]),
                    (x[k], heights[k]),
                    (3 if on_left[k] else -3, 3),
                    textcoords="offset points",
                    ha="left" if on_left[k] else "right",
                    color=color,
                    size="small",
                    in_layout=False,
                )

    def _write_far_values(
        self, ax: Any, far: Array, color: Any, slot: tuple[int, int]
    ) -> None:
        """Name the atoms that are off the page, such as a code for "unknown"."""
        pairs = zip(self.values[far][:3], self.probabilities[far], strict=False)
        if text := ", ".join(
            f"{percent(p)} at {self.scale.write(x)}" for x, p in pairs
        ):
            ax.annotate(
                plain(text),
                (0, 1),
                (4, -2 - 10 * slot[0]),
                "axes fraction",
                "offset points",
                va="top",
                color=color,
                size="small",
                in_layout=False,
            )
