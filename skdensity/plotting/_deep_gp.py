"""The posterior draws and the learned layers of a deep Gaussian process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._meta.foreign import as_fitted_on
from .._typing import Array
from ._axes import grid_of_axes, label, legend
from ._density import DensityDisplay
from ._view import View


@dataclass(eq=False, repr=False)
class PosteriorDisplay:
    """Densities of one feature drawn from the posterior, under their mean.

    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    mean : DensityDisplay
        The posterior mean.
    draws : ndarray of shape (n_draws, n_points)
        The draws, at the points of the mean.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    lines_ : list of matplotlib Line2D
        The draws.

    Examples
    --------
    >>> from skdensity import DeepGPDensity, datasets
    >>> X = datasets.marron_wand(8).sample(200, random_state=0)
    >>> model = DeepGPDensity(random_state=0).fit(X)
    >>> len(PosteriorDisplay.from_estimator(model, X, n_draws=20).lines_)
    20
    """

    mean: DensityDisplay
    draws: Array

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        n_draws: int | None = None,
        limits: tuple[float, float] | None = None,
        color: Any = "C0",
        ax: Any = None,
    ) -> Self:
        """Draw the posterior of a fitted deep Gaussian process of one feature.

        Parameters
        ----------
        estimator : fitted DeepGPDensity
            The model.
        X : array-like of shape (n_samples, 1), default=None
            Rows to show as a rug.
        n_draws : int, default=None
            Number of draws; by default 40, if the model keeps that many.
        limits : (low, high), default=None
            The range to draw. By default it holds the mass but not the outliers.
        color : matplotlib color, default="C0"
            Colour of the draws.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.

        Returns
        -------
        PosteriorDisplay
            The display, already drawn.
        """
        view = _view(estimator, X).require(1, "Use ContourDisplay or PairDisplay.")
        x, rows = view.line(limits), view.shown_rows()
        rug = None if rows is None else rows[:, 0]
        mean = DensityDisplay(x, view.density.pdf(x), None, rug, view.labels[0])
        n_draws = _count(estimator, n_draws, 40)
        draws = estimator.posterior_draws(as_fitted_on(estimator, x[:, None]), n_draws)
        return cls(mean, draws).plot(ax, color=color)

    def plot(self, ax: Any = None, *, color: Any = "C0") -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        color : matplotlib color, default="C0"
            Colour of the draws.

        Returns
        -------
        self
            The display.
        """
        ax = self.mean.plot(ax, name="Posterior mean", color="0.1", zorder=3).ax_
        self.ax_, self.figure_ = ax, ax.figure
        self.lines_ = ax.plot(self.mean.x, self.draws.T, color=color, alpha=0.3, lw=0.7)
        self.lines_[0].set_label("Posterior draws")
        legend(ax)
        return self


@dataclass(eq=False, repr=False)
class LayersDisplay:
    """What each unit of a deep Gaussian process makes of one or two features.

    There is a panel for each hidden unit, and one for the output. With one feature it
    holds a curve for each draw; with two, the level lines of a single draw, since a
    unit means something else in each. Build it with :meth:`from_estimator`.

    Parameters
    ----------
    grid : list of ndarray
        The points on each feature's axis.
    layers : list of ndarray of shape (n_draws, n_points, width)
        The output of each layer on the grid, the first feature running fastest.
    feature_names : sequence of str
        Name of each feature.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (n_units,)
        The panels.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from skdensity import DeepGPDensity, datasets
    >>> X = datasets.marron_wand(8).sample(200, random_state=0)
    >>> model = DeepGPDensity(random_state=0).fit(X)
    >>> [ax.get_title() for ax in LayersDisplay.from_estimator(model).axes_]
    ['Layer 1', 'Output']
    """

    grid: list[Array]
    layers: list[Array]
    feature_names: Sequence[str]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_draws: int | None = None,
        limits: ArrayLike | None = None,
        color: Any = "C0",
        ax: Any = None,
    ) -> Self:
        """Draw the layers of a fitted deep Gaussian process.

        Parameters
        ----------
        estimator : fitted DeepGPDensity
            A model of one or two features.
        n_draws : int, default=None
            With one feature, the number of draws; by default 20, if the model keeps
            that many.
        limits : (low, high) for each feature, default=None
            The range to draw. By default it holds the mass but not the outliers.
        color : matplotlib color, default="C0"
            Colour of the curves.
        ax : matplotlib Axes or array of them, default=None
            Where to draw; one axes is divided. A new figure by default.

        Returns
        -------
        LayersDisplay
            The display, already drawn.
        """
        view = _view(estimator, None)
        d = len(view.labels)
        if d > 2:
            raise ValueError(f"Layers can be drawn for one or two features, not {d}.")
        grid = [
            np.linspace(low, high, 500 if d == 1 else 120)
            for low, high in view.limits(limits)
        ]
        points = np.stack(np.meshgrid(*grid), axis=-1).reshape(-1, d)
        n_draws = _count(estimator, n_draws, 20) if d == 1 else 1
        layers = estimator.layer_draws(as_fitted_on(estimator, points), n_draws)
        # The output is defined up to a constant, which would scatter the draws.
        weights = np.broadcast_to(view.density.pdf(points)[:, None], layers[-1].shape)
        layers[-1] = layers[-1] - np.average(layers[-1], 1, weights, keepdims=True)
        return cls(grid, layers, view.labels).plot(ax, color=color)

    def plot(self, ax: Any = None, *, color: Any = "C0") -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or array of them, default=None
            Where to draw; one axes is divided. A new figure by default.
        color : matplotlib color, default="C0"
            Colour of the curves.

        Returns
        -------
        self
            The display.
        """
        units = {
            f"Layer {h}" + f", unit {k}" * (layer.shape[2] > 1): values
            for h, layer in enumerate(self.layers[:-1], 1)
            for k, values in enumerate(layer.transpose(2, 0, 1), 1)
        } | {"Output": self.layers[-1][..., 0]}
        self.axes_ = grid_of_axes(ax, (len(units),), (3.6, 3.0))
        self.figure_ = self.axes_[0].figure
        for panel, (title, values) in zip(self.axes_, units.items(), strict=True):
            panel.set_title(title)
            if len(self.grid) == 1:
                panel.plot(self.grid[0], values.T, color=color, alpha=0.35, lw=0.8)
                panel.margins(x=0)
                what = "Log density + constant" if title == "Output" else "Value"
                label(panel, self.feature_names[0], what)
            else:
                surface = values[0].reshape(len(self.grid[1]), -1)
                self.figure_.colorbar(panel.contourf(*self.grid, surface, 12), ax=panel)
                label(panel, *self.feature_names)
        return self


def _view(estimator: Any, X: Any) -> View:
    if not hasattr(estimator, "posterior_draws"):
        raise ValueError(
            f"This display needs a DeepGPDensity; got {type(estimator).__name__}. Use "
            "DensityDisplay for other estimators."
        )
    return View.of(estimator, X)


def _count(estimator: Any, n_draws: int | None, default: int) -> int:
    """The number asked for, or the default as far as the model's draws go."""
    if n_draws is not None:
        return n_draws
    origin = np.zeros((1, estimator.n_features_in_))
    return min(default, len(estimator.posterior_draws(as_fitted_on(estimator, origin))))
