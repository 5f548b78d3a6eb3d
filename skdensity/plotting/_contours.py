"""The highest-density regions of two features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import check_count, check_number
from .._typing import Array
from ._axes import entry, label, length_in_points, one_axes, percent, pyplot
from ._axes import legend as add_legend
from ._feature import FEW_LEVELS, Feature, pdf
from ._joint import Violin, point_masses, region_levels, violins
from ._scale import Scale
from ._view import View

_MASSES, _GROUP_MASSES = (0.25, 0.5, 0.8, 0.95), (0.5, 0.95)
_MAX_LABELS, _MAX_RESOLUTION = 30, 5000
# The room of an atom's violin, as a share of its axis.
_ATOM_ROOM = 0.08


@dataclass(eq=False, repr=False)
class ContourDisplay:
    """The smallest regions that hold given shares of the mass of two features.

    Where one feature is at a level or an atom, a violin shows the law of the other, with
    its own regions, and a width that grows with its probability.
    Where both are, a disc has an area in proportion to the probability.
    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    x, y : ndarray of shape (n_x,) and (n_y,)
        The grid; empty for a feature that has levels only. Times are in days, and dates
        count from 1970.
    density : ndarray of shape (n_y, n_x)
        The density on it.
    masses, levels : ndarray of shape (n_regions,)
        The mass of each region, largest first, and the density at its edge. With atoms,
        it is a share of the mass that is off them.
    rows : ndarray of shape (n_rows, 2), default=None
        Points to draw over the regions.
    feature_names : pair of str, default=("x0", "x1")
        Labels of the axes.
    violins : list, default=empty
        The law of one feature at each level or atom of the other.
    points : ndarray of shape (n_points, 3), default=empty
        The x, y and probability of each pair of levels or atoms.
    scales : pair of object, default=numbers
        How values are placed and written on each axis.
    groups : dict of ContourDisplay, default=empty
        The law within each group, by its label. They are drawn in place of the whole.
    by : str, default=None
        Title of their legend.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    regions_, contours_, scatter_, discs_ : matplotlib Artist or None
        What is drawn. With groups, each has its own.
    violins_ : list of matplotlib Artist
        The outline of each violin.

    Examples
    --------
    >>> from skdensity import ParzenDensity, datasets
    >>> X = datasets.banana().sample(500, random_state=0)
    >>> display = ContourDisplay.from_estimator(ParzenDensity().fit(X), X)
    >>> display.masses
    array([0.95, 0.8 , 0.5 , 0.25])
    """

    x: Array
    y: Array
    density: Array
    masses: Array
    levels: Array
    rows: Array | None = None
    feature_names: Sequence[str] = ("x0", "x1")
    violins: list[Violin] = field(default_factory=list)
    points: Array = field(default_factory=lambda: np.empty((0, 3)))
    scales: Sequence[Scale] = (Scale(), Scale())
    groups: dict[str, Self] = field(default_factory=dict)
    by: str | None = None
    _largest_disc: float = field(default=1.0, init=False)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        features: Sequence[int | str] | None = None,
        by: int | str | None = None,
        masses: Sequence[float] | None = None,
        limits: Any = None,
        grid_resolution: int = 200,
        color: Any = "C0",
        legend: bool = True,
        ax: Any = None,
    ) -> Self:
        """Draw the highest-density regions of a fitted density.

        Parameters
        ----------
        estimator : fitted density estimator or FrozenDensity
            The density.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to show as points; at most 2000 are drawn.
        features : pair of int or str, default=None
            With more than two features, those whose marginal is drawn.
        by : int or str, default=None
            A feature of labels or levels. The law given each level is drawn in a colour
            of its own, with an entry in the legend; of more than ten, the likeliest.
        masses : sequence of float, default=None
            The mass of each region: 0.25, 0.5, 0.8 and 0.95, or with `by` 0.5 and 0.95.
        limits : array-like of shape (2, 2), default=None
            The (low, high) of each axis, as numbers, times or labels. Those that are None
            hold the mass but not the outliers.
        grid_resolution : int, default=200
            Number of grid points on each axis.
        color : matplotlib color, default="C0"
            Colour of the regions, if there are no groups.
        legend : bool, default=True
            Whether to list the masses and the groups beside the axes.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        ContourDisplay
            The display, already drawn.
        """
        view = View.of(estimator, X, features, by).require(
            2, "Choose two with features=."
        )
        axes = view.features(limits, (_MAX_LABELS, FEW_LEVELS))
        display = cls._from_view(view, axes, masses, grid_resolution)
        return display.plot(ax, color=color, legend=legend)

    @classmethod
    def _from_view(
        cls,
        view: View,
        features: Sequence[Feature],
        masses: Any,
        resolution: int,
        share: float = 1.0,
    ) -> Self:
        masses = _check_masses(masses, _GROUP_MASSES if view.groups else _MASSES)
        resolution = check_count("grid_resolution", resolution, 2, _MAX_RESOLUTION)
        x, y = (feature.grid(resolution) for feature in features)
        law = view.pair_law(features)
        density = pdf(law, x, y)
        return cls(
            x,
            y,
            density,
            masses,
            region_levels(law, view.draws, features, (x, y), density, masses),
            view.shown_rows(share),
            [feature.name for feature in features],
            violins(law, view.draws, features, resolution, masses),
            point_masses(law, features),
            [feature.scale for feature in features],
            {
                text: cls._from_view(
                    group, features, masses, resolution, view.share_of(group)
                )
                for text, group in view.groups.items()
            },
            view.by,
        )

    def plot(self, ax: Any = None, *, color: Any = "C0", legend: bool = True) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        color : matplotlib color, default="C0"
            Colour of the regions, if there are no groups.
        legend : bool, default=True
            Whether to list the masses and the groups beside the axes.

        Returns
        -------
        self
            The display.
        """
        ax = one_axes(ax)
        self._start(ax)
        x_label, y_label = (
            scale.attach(axis, name)
            for scale, axis, name in zip(
                self.scales, self._axes, self.feature_names, strict=True
            )
        )
        parts = list(self.groups.values()) or [self]
        for part in parts:  # all discs share one scale
            part._largest_disc = max(p.points[:, 2].max(initial=0) for p in parts)
        if not self.groups:
            self._draw(color, _opacities(len(self.masses), False), (0, 1))
        for k, group in enumerate(self.groups.values()):
            group._start(ax)
            group._draw(
                f"C{k}", _opacities(len(self.masses), True), (k, len(self.groups))
            )
        ax.set(xlim=self._ends(0), ylim=self._ends(1))
        label(ax, x_label, y_label)
        if legend:
            add_key(ax, [self], color, loc="upper left", bbox_to_anchor=(1, 1))
        return self

    def _start(self, ax: Any) -> None:
        self.ax_, self.figure_, self._axes = ax, ax.figure, (ax.xaxis, ax.yaxis)
        self.regions_ = self.contours_ = self.scatter_ = self.discs_ = None
        self.violins_: list[Any] = []

    def _place(self, j: int, x: Any) -> Array:
        return self.scales[j].place(self._axes[j], np.asarray(x, float))

    def _ends(self, j: int) -> Array:
        return self.scales[j].ends(self._axes[j], (self.x, self.y)[j])

    def _room(self, j: int) -> float:
        """The width that a level or an atom has on an axis."""
        return 0.9 * self.scales[j].spacing or _ATOM_ROOM * np.ptp(self._ends(j))

    def _distinct_regions(self) -> Array:
        """A histogram is flat, so regions may coincide."""
        if self.violins:
            return np.arange(len(self.masses))
        return np.unique(self.levels, return_index=True)[1]

    def _draw(self, color: Any, opacities: Array, slot: tuple[int, int]) -> None:
        """Draw one law, as the k-th of n that stand side by side at each level."""
        color = pyplot().matplotlib.colors.to_rgb(color)  # contours refuse "C0" in 3.9
        widths = np.array([self._room(0), self._room(1)]) / slot[1]
        shifts = widths * (slot[0] - (slot[1] - 1) / 2)
        if len(self.levels):
            levels, first = np.unique(self.levels, return_index=True)
            levels = levels * (1 - 1e-9)  # each region includes its edge
            grid = self._place(0, self.x), self._place(1, self.y), self.density
            shades = [(color, alpha) for alpha in opacities[first]]
            self.regions_ = self.ax_.contourf(*grid, [*levels, np.inf], colors=shades)
            self.contours_ = self.ax_.contour(
                *grid, levels, colors=[color], linewidths=0.6 if slot[1] == 1 else 1.0
            )
        for violin in self.violins:
            self._draw_violin(violin, color, opacities, widths, shifts)
        if len(self.points):
            self._draw_discs(color, widths, shifts, slot[1] == 1)
        if self.rows is not None and len(self.rows) and len(self.x) + len(self.y):
            self._draw_rows(
                self.rows, "0.15" if slot[1] == 1 else color, widths, shifts
            )

    def _draw_violin(
        self, violin: Violin, color: Any, opacities: Array, widths: Array, shifts: Array
    ) -> None:
        j = violin.axis
        middle = self._place(j, [violin.value])[0] + shifts[j]
        shape = violin.density / violin.density.max()
        half = widths[j] / 2 * violin.width * shape
        fill = (self.ax_.fill_betweenx, self.ax_.fill_between)[j]
        outline = self._place(1 - j, violin.grid), middle - half, middle + half
        visible = np.convolve(shape > 0.005, np.ones(3), "same") > 0
        self.violins_.append(fill(*outline, visible, fc="none", ec=color, lw=0.6))
        # The regions lie over each other, so each adds only what is lacking.
        added = 1 - (1 - opacities) / (1 - np.r_[0, opacities[:-1]])
        for level, alpha in zip(violin.levels, added, strict=True):
            inside = violin.density >= level * (1 - 1e-9)
            fill(*outline, inside, color=color, alpha=alpha, lw=0)

    def _draw_discs(
        self, color: Any, widths: Array, shifts: Array, written: bool
    ) -> None:
        x, y, masses = self.points.T
        x, y = self._place(0, x) + shifts[0], self._place(1, y)
        room = [
            width / np.ptp(self._ends(j)) * length_in_points(self._axes[j])
            for j, width in enumerate([widths[0], self._room(1)])
        ]
        areas = (0.9 * min(room)) ** 2 * masses / self._largest_disc
        self.discs_ = self.ax_.scatter(
            x, y, areas, color=color, alpha=0.5, lw=0, zorder=3
        )
        if written and room[0] > 20 and room[1] > 10:
            for k in np.flatnonzero(masses >= 0.001):
                self.ax_.text(
                    x[k],
                    y[k],
                    percent(masses[k]),
                    ha="center",
                    va="center",
                    size="x-small",
                )

    def _draw_rows(self, rows: Array, color: Any, widths: Array, shifts: Array) -> None:
        """Scatter the rows, with a jitter across the violins and none on the discs."""
        rng, places, on_level = np.random.default_rng(0), [], []
        for j, x in enumerate(rows.T):
            values = [v.value for v in self.violins if v.axis == j]
            on_level.append(np.isin(x, np.r_[values, self.points[:, j]]))
            jitter = shifts[j] + widths[j] * rng.uniform(-0.15, 0.15, len(x))
            places.append(self._place(j, x) + on_level[j] * jitter)
        points = np.transpose(places)[~np.all(on_level, axis=0)]
        size = np.clip(1500 / len(rows), 1.5, 6)
        self.scatter_ = self.ax_.scatter(*points.T, size, color=color, alpha=0.45, lw=0)


def add_key(
    ax: Any, displays: Sequence[ContourDisplay], color: Any, **options: Any
) -> None:
    """Add a legend of the groups and the masses that some displays share."""
    first, patch = displays[0], pyplot().matplotlib.patches.Patch
    handles = [
        patch(color=f"C{k}", label=entry(text)) for k, text in enumerate(first.groups)
    ]
    opacities = _opacities(len(first.masses), bool(handles))
    color, prefix = ("0.2", "Mass ") if handles else (color, "")
    regions = {k for display in displays for k in display._distinct_regions()}
    handles += [
        patch(fc=color, alpha=opacities[k], label=f"{prefix}{100 * first.masses[k]:g}%")
        for k in sorted(regions, reverse=True)
    ]
    if handles:
        add_legend(ax, first.by or "Mass", handles=handles, **options)


def _opacities(n_regions: int, grouped: bool) -> Array:
    return np.linspace(*((0.08, 0.35) if grouped else (0.15, 0.75)), n_regions)


def _check_masses(masses: Any, default: Sequence[float]) -> Array:
    masses = np.ravel(default if masses is None else masses)
    if not len(masses):
        raise ValueError("masses must hold at least one number, such as 0.95.")
    return np.unique([check_number("A mass", m, 0, 1, strict=True) for m in masses])[
        ::-1
    ]
