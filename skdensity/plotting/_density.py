"""The density of one feature, with its band and rug."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._meta.foreign import as_fitted_on, final_step
from .._typing import Array
from ._axes import label, legend, one_axes
from ._view import View


@dataclass(eq=False, repr=False)
class DensityDisplay:
    """The density of one feature, with a pointwise interval and a rug of the rows.

    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    x, density : ndarray of shape (n_points,)
        The curve.
    band : pair of ndarray of shape (n_points,), default=None
        The lower and upper ends of the interval.
    rug : ndarray of shape (n_rows,), default=None
        Values to mark on the axis.
    feature_name : str, default="x"
        Label of the horizontal axis.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    line_, band_, rug_ : matplotlib Artist or None
        What is drawn.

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

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        *,
        feature: int | str | None = None,
        level: float | None = 0.95,
        limits: tuple[float, float] | None = None,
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
            Rows to show as a rug; at most 2000 are drawn.
        feature : int or str, default=None
            With several features, the one whose marginal is drawn.
        level : float or None, default=0.95
            Level of the band, or None for no band. There is one only for an estimator
            of one feature that has ``density_interval``.
        limits : (low, high), default=None
            The range to draw. By default it holds the mass but not the outliers.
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
        view = View.of(estimator, X, feature).require(1, "Choose one with feature=.")
        last = final_step(estimator)[1]
        x, band = view.line(limits), None
        # Behind a scaler or a marginal, the last step's band is for another density.
        same = view.density.distribution_ is getattr(last, "distribution_", None)
        if level is not None and same and hasattr(last, "density_interval"):
            band = last.density_interval(as_fitted_on(last, x[:, None]), level)
        rows = view.shown_rows()
        rug = None if rows is None else rows[:, 0]
        display = cls(x, view.density.pdf(x), band, rug, view.labels[0])
        return display.plot(ax, name=name, **line_kw)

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
        self.ax_, self.figure_ = ax, ax.figure
        (self.line_,) = ax.plot(self.x, self.density, **{"label": name} | line_kw)
        self.line_.sticky_edges.x[:] = self.x[0], self.x[-1]
        ax.update_datalim([(self.x[0], 0)])
        self.line_.sticky_edges.y[:] = [0]
        color, self.band_, self.rug_ = self.line_.get_color(), None, None
        if self.band is not None:
            self.band_ = ax.fill_between(
                self.x, *self.band, color=color, alpha=0.2, lw=0
            )
        if self.rug is not None:
            rug = self.rug[(self.rug >= self.x[0]) & (self.rug <= self.x[-1])]
            (self.rug_,) = ax.plot(
                rug,
                np.zeros(len(rug)),
                linestyle="none",
                marker=2,  # a tick that points up
                markersize=7,
                markeredgewidth=0.6,
                color=color,
                alpha=min(0.8, 10 / np.sqrt(1 + len(rug))),
            )
        ax.autoscale_view()
        label(ax, self.feature_name, "Density")
        if name is not None:
            legend(ax)
        return self
