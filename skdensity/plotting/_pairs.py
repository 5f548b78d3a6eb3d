"""The marginals of every feature and of every pair."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._axes import grid_of_axes
from ._contours import MASSES, ContourDisplay
from ._density import DensityDisplay
from ._view import View

_MAX_FEATURES = 10


@dataclass(eq=False, repr=False)
class PairDisplay:
    """A triangle of marginals: features on the diagonal, and their pairs below it.

    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    diagonal : list of DensityDisplay
        The marginal of each feature.
    pairs : dict of ContourDisplay
        The marginal of each pair, by the (row, column) of its panel.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (n_features, n_features)
        The panels; those above the diagonal are hidden.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from skdensity import datasets
    >>> PairDisplay.from_estimator(datasets.correlated_normal(3)).axes_.shape
    (3, 3)
    """

    diagonal: list[DensityDisplay]
    pairs: dict[tuple[int, int], ContourDisplay]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        features: Sequence[int | str] | None = None,
        masses: Sequence[float] = MASSES,
        grid_resolution: int = 100,
        color: Any = "C0",
        ax: Any = None,
    ) -> Self:
        """Draw the marginals of a fitted density.

        Parameters
        ----------
        estimator : fitted density estimator or FrozenDensity
            The density; an skdensity estimator or a ``GaussianMixture``.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to show as points and rugs; at most 2000 are drawn.
        features : sequence of int or str, default=None
            The features to show; by default all, if there are at most ten.
        masses : sequence of float, default=(0.25, 0.5, 0.8, 0.95)
            The mass of each highest-density region.
        grid_resolution : int, default=100
            Number of grid points on each axis of a pair.
        color : matplotlib color, default="C0"
            Colour of the curves and regions.
        ax : matplotlib Axes or square array of them, default=None
            Where to draw; one axes is divided. A new figure by default.

        Returns
        -------
        PairDisplay
            The display, already drawn.
        """
        view = View.of(estimator, X, features)
        d = len(view.labels)
        if features is None and d > _MAX_FEATURES:
            raise ValueError(
                f"{d} features are too many to draw. Choose with features=."
            )
        limits, rows, diagonal = view.limits(), view.shown_rows(), []
        for j, name in enumerate(view.labels):
            single = view[j]
            x, rug = single.line(limits[j]), None if rows is None else rows[:, j]
            diagonal.append(DensityDisplay(x, single.density.pdf(x), None, rug, name))
        pairs = {
            (i, j): ContourDisplay._from_view(
                view[[j, i]], masses, limits[[j, i]], grid_resolution
            )
            for j, i in itertools.combinations(range(d), 2)
        }
        return cls(diagonal, pairs).plot(ax, color=color)

    def plot(self, ax: Any = None, *, color: Any = "C0") -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or square array of them, default=None
            Where to draw; one axes is divided. A new figure by default.
        color : matplotlib color, default="C0"
            Colour of the curves and regions.

        Returns
        -------
        self
            The display.
        """
        d = len(self.diagonal)
        side = max(2.0, 5 / d)
        self.axes_ = grid_of_axes(ax, (d, d), (side, side))
        self.figure_ = self.axes_[0, 0].figure
        for (i, j), panel in np.ndenumerate(self.axes_):
            if i == j:
                self.diagonal[i].plot(panel, color=color)
                panel.set_yticks([])
            elif i > j:
                self.pairs[i, j].plot(panel, color=color, legend=(i, j) == (1, 0))
                panel.locator_params(axis="y", nbins=4)
            panel.locator_params(axis="x", nbins=4)
            panel.set_visible(i >= j)
            panel.tick_params(labelbottom=i == d - 1, labelleft=j == 0)
            panel.xaxis.label.set_visible(i == d - 1)
            panel.yaxis.label.set_visible(j == 0)
        if d > 1:
            # The one legend goes to the empty corner, and takes no room from a panel.
            legend = self.axes_[1, 0].get_legend()
            legend.set_bbox_to_anchor((1.1, 1), self.axes_[0, 0].transAxes)
            legend.set_in_layout(False)
        self.figure_.align_ylabels(self.axes_[:, 0])
        return self
