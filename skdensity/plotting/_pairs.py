"""The marginals of every feature and of every pair."""

import itertools
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._axes import grid_of_axes
from ._contours import ContourDisplay, add_key
from ._density import DensityDisplay
from ._feature import FEW_LEVELS
from ._view import View

_MAX_FEATURES, _MAX_LABELS = 10, 20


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
        by: int | str | None = None,
        masses: Sequence[float] | None = None,
        grid_resolution: int = 100,
        color: Any = "C0",
        ax: Any = None,
    ) -> Self:
        """Draw the marginals of a fitted density.

        Parameters
        ----------
        estimator : fitted density estimator or FrozenDensity
            The density.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to show as points and rugs; at most 2000 are drawn.
        features : sequence of int or str, default=None
            The features to show; by default all, if there are at most ten.
        by : int or str, default=None
            A feature of labels or levels. The law given each level is drawn in a colour
            of its own, with an entry in the legend; of more than ten, the likeliest.
        masses : sequence of float, default=None
            The mass of each region: 0.25, 0.5, 0.8 and 0.95, or with `by` 0.5 and 0.95.
        grid_resolution : int, default=100
            Number of grid points on each axis of a pair.
        color : matplotlib color, default="C0"
            Colour of the curves and regions, if there are no groups.
        ax : matplotlib Axes or square array of them, default=None
            Where to draw; one axes is divided. A new figure by default.

        Returns
        -------
        PairDisplay
            The display, already drawn.
        """
        view = View.of(estimator, X, features, by)
        d = len(view.labels)
        if features is None and d > _MAX_FEATURES:
            raise ValueError(
                f"{d} features are too many to draw. Choose with features=."
            )
        diagonal, axes = [], []
        for j in range(d):
            single = view[[j]]
            (fine,) = single.features(most=(_MAX_LABELS, 2 * _MAX_LABELS))
            (coarse,) = single.features(most=(_MAX_LABELS, FEW_LEVELS))
            diagonal.append(DensityDisplay._from_view(single, fine))
            axes.append(coarse)
        pairs = {
            (i, j): ContourDisplay._from_view(
                view[[j, i]], [axes[j], axes[i]], masses, grid_resolution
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
            Colour of the curves and regions, if there are no groups.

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
                self._plot_marginal(panel, self.diagonal[i], color)
            elif i > j:
                self.pairs[i, j].plot(panel, color=color, legend=False)
                panel.set_xlim(self.diagonal[j].ax_.get_xlim())
            panel.set_visible(i >= j)
            panel.tick_params(labelbottom=i == d - 1, labelleft=j == 0)
            for axis, shown in (panel.xaxis, i == d - 1), (panel.yaxis, j == 0):
                axis.label.set(visible=shown, text=_wrap(axis.get_label_text()))
                axis.offsetText.set_visible(shown)
        if d > 1:
            # The one legend goes to the empty corner, and takes no room from a panel.
            corner = {
                "bbox_to_anchor": (1.1, 1),
                "bbox_transform": self.axes_[0, 0].transAxes,
            }
            add_key(
                self.axes_[1, 0],
                [*self.pairs.values()],
                color,
                loc="upper left",
                **corner,
            )
            if (legend := self.axes_[1, 0].get_legend()) is not None:
                legend.set_in_layout(False)
        self.figure_.align_ylabels(self.axes_[:, 0])
        return self

    def _plot_marginal(self, panel: Any, display: DensityDisplay, color: Any) -> None:
        display.plot(panel, color=color)
        panel.set_yticks([])
        if self.pairs and display.groups:
            panel.get_legend().remove()
        for part in display, *display.groups.values():
            if part.stems_ is not None:
                part.stems_.markerline.axes.set_axis_off()


def _wrap(text: str) -> str:
    """A label that is no longer than its panel."""
    return textwrap.fill(text, 24, break_on_hyphens=False)
