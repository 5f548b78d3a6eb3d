"""The posterior draws and the learned layers of a deep Gaussian process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._deep_gp.estimator import DeepGPDensity
from .._meta.foreign import thaw
from .._typing import Array
from ._axes import grid_of_axes, label, legend
from ._density import DensityDisplay
from ._feature import Feature, pdf
from ._scale import Scale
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
        limits: tuple[Any, Any] | None = None,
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
        (feature,) = _continua(view, limits)
        mean = DensityDisplay._from_view(view, feature)
        points, rows = _storable(view, mean.x[:, None])
        mean.x, first = np.unique(points, return_index=True)
        mean.density = pdf(view.law, mean.x)
        draws = estimator.posterior_draws(rows, _count(estimator, view, n_draws, 40))
        draws = draws[:, first]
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
        x = self.mean.scale.place(ax.xaxis, self.mean.x)
        self.lines_ = ax.plot(x, self.draws.T, color=color, alpha=0.3, lw=0.7)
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
    scales : sequence of object, default=numbers
        How values are placed and written on each axis.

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
    scales: Sequence[Scale] = (Scale(), Scale())

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_draws: int | None = None,
        limits: Any = None,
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
        features = _continua(view, limits)
        grid = [feature.grid(500 if d == 1 else 120) for feature in features]
        points, rows = _storable(
            view, np.stack(np.meshgrid(*grid), axis=-1).reshape(-1, d)
        )
        n_draws = _count(estimator, view, n_draws, 20) if d == 1 else 1
        layers = estimator.layer_draws(rows, n_draws)
        # The output is defined up to a constant, which would scatter the draws.
        density = np.exp(view.exact.log_pdf(points))
        weights = np.broadcast_to(density[:, None], layers[-1].shape)
        layers[-1] = layers[-1] - np.average(layers[-1], 1, weights, keepdims=True)
        scales = [feature.scale for feature in features]
        return cls(grid, layers, view.labels, scales).plot(ax, color=color)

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
            names, grid, axes = [], [], (panel.xaxis, panel.yaxis)
            for j, x in enumerate(self.grid):
                names.append(self.scales[j].attach(axes[j], self.feature_names[j]))
                grid.append(self.scales[j].place(axes[j], x))
            if len(grid) == 1:
                panel.plot(grid[0], values.T, color=color, alpha=0.35, lw=0.8)
                panel.margins(x=0)
                what = "Log density + constant" if title == "Output" else "Value"
                label(panel, names[0], what)
            else:
                surface = values[0].reshape(len(self.grid[1]), -1)
                self.figure_.colorbar(panel.contourf(*grid, surface, 12), ax=panel)
                label(panel, *names)
        return self


def _view(estimator: Any, X: Any) -> View:
    if not isinstance(thaw(estimator), DeepGPDensity):
        raise ValueError(
            f"This display needs a DeepGPDensity; got {type(estimator).__name__}. Use "
            "DensityDisplay for other estimators."
        )
    return View.of(estimator, X)


def _continua(view: View, limits: Any) -> list[Feature]:
    features = view.features(limits)
    if names := [f.name for f in features if f.span is None or len(f.lattice)]:
        raise ValueError(
            f"{names[0]!r} has levels only, and no process is fitted to those. Use "
            "DensityDisplay or ContourDisplay."
        )
    return features


def _storable(view: View, points: Array) -> tuple[Array, Any]:
    """The nearest points that the columns can hold, such as whole days; and as rows."""
    schema = view.schema.as_floats()
    rows = schema.decode(points, "auto" if schema.names is None else True)
    return schema.encode(rows), rows


def _count(estimator: Any, view: View, n_draws: int | None, default: int) -> int:
    """The number asked for, or the default as far as the model's draws go."""
    if n_draws is not None:
        return n_draws
    return min(
        default, len(estimator.posterior_draws(_storable(view, view.draws[:1])[1]))
    )
