"""The highest-density regions of two features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import check_count, check_number
from .._typing import Array
from ._axes import label, one_axes, pyplot
from ._axes import legend as add_legend
from ._view import View

MASSES = (0.25, 0.5, 0.8, 0.95)


@dataclass(eq=False, repr=False)
class ContourDisplay:
    """The smallest regions that hold given shares of the mass of two features.

    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    x, y : ndarray of shape (n_x,) and (n_y,)
        The grid.
    density : ndarray of shape (n_y, n_x)
        The density on it.
    masses, levels : ndarray of shape (n_regions,)
        The mass of each region, largest first, and the density at its edge.
    rows : ndarray of shape (n_rows, 2), default=None
        Points to draw over the regions.
    feature_names : pair of str, default=("x0", "x1")
        Labels of the axes.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    regions_, contours_, scatter_ : matplotlib Artist or None
        What is drawn.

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

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        features: Sequence[int | str] | None = None,
        masses: Sequence[float] = MASSES,
        limits: ArrayLike | None = None,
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
        masses : sequence of float, default=(0.25, 0.5, 0.8, 0.95)
            The mass of each region.
        limits : array-like of shape (2, 2), default=None
            The (low, high) of each axis. By default they hold the mass but not the
            outliers.
        grid_resolution : int, default=200
            Number of grid points on each axis.
        color : matplotlib color, default="C0"
            Colour of the regions.
        legend : bool, default=True
            Whether to list the masses beside the axes.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        ContourDisplay
            The display, already drawn.
        """
        view = View.of(estimator, X, features).require(2, "Choose two with features=.")
        display = cls._from_view(view, masses, view.limits(limits), grid_resolution)
        return display.plot(ax, color=color, legend=legend)

    @classmethod
    def _from_view(
        cls, view: View, masses: Any, limits: Array, resolution: int
    ) -> Self:
        masses = [
            check_number("A mass", m, 0, 1, strict=True) for m in np.ravel(masses)
        ]
        if not masses:
            raise ValueError("masses must hold at least one number, such as 0.95.")
        masses = np.unique(masses)[::-1]
        resolution = check_count("grid_resolution", resolution, 2)
        x, y = (np.linspace(low, high, resolution) for low, high in limits)
        points = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        density = view.density.pdf(points).reshape(resolution, resolution)
        levels = view.density.hdr_level(masses)
        return cls(x, y, density, masses, levels, view.shown_rows(), view.labels)

    def plot(self, ax: Any = None, *, color: Any = "C0", legend: bool = True) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        color : matplotlib color, default="C0"
            Colour of the regions.
        legend : bool, default=True
            Whether to list the masses beside the axes.

        Returns
        -------
        self
            The display.
        """
        plt, ax = pyplot(), one_axes(ax)
        self.ax_, self.figure_ = ax, ax.figure
        # A histogram is flat, so regions may coincide, and each includes its edge.
        levels, first = np.unique(self.levels * (1 - 1e-9), return_index=True)
        color = plt.matplotlib.colors.to_rgb(color)  # contours refuse "C0" in 3.9
        shades = [(color, alpha) for alpha in np.linspace(0.15, 0.75, len(levels))]
        grid = self.x, self.y, self.density
        self.regions_ = ax.contourf(*grid, [*levels, np.inf], colors=shades)
        self.contours_ = ax.contour(*grid, levels, colors=[color], linewidths=0.6)
        self.scatter_ = None
        if self.rows is not None:
            size = np.clip(1500 / len(self.rows), 1.5, 6)
            self.scatter_ = ax.scatter(*self.rows.T, size, "0.15", alpha=0.45, lw=0)
        ax.set(xlim=self.x[[0, -1]], ylim=self.y[[0, -1]])
        label(ax, *self.feature_names)
        if legend:
            handles = [
                plt.Rectangle((0, 0), 1, 1, fc=shade, label=f"{100 * mass:g}%")
                for shade, mass in zip(shades, self.masses[first], strict=True)
            ]
            add_legend(
                ax,
                handles=handles[::-1],
                title="Mass",
                loc="upper left",
                bbox_to_anchor=(1, 1),
            )
        return self
