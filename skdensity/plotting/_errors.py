"""The error of each estimator against the sample size."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._typing import Array
from ..experiments import convergence_rates, summarize
from ._axes import entry, grid_of_axes, label, legend, plain, plain_log_ticks

_LABELS = {
    "ise": "Mean integrated squared error",
    "hellinger": "Mean Hellinger distance",
    "kl": "Mean KL divergence",
    "l1": "Mean L1 distance",
    "fit_time": "Mean fit time (s)",
}
_MARKERS = "osD^vP*X"
_COLUMNS = 3


@dataclass(eq=False, repr=False)
class ErrorCurveDisplay:
    """Mean error against sample size on log axes, with a panel for each density.

    Bars are one standard error each way, and the legend gives each fitted exponent.
    Build it with :meth:`from_results`.

    Parameters
    ----------
    summary, rates : dict
        The tables of ``experiments.summarize`` and ``experiments.convergence_rates``.
    metric : str, default="ise"
        The metric that they hold.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (n_densities,)
        The panels.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from skdensity import ParzenDensity, datasets, experiments
    >>> results = experiments.compare(
    ...     {"Parzen": ParzenDensity()}, {"t": datasets.student_t()}, [50, 500]
    ... )
    >>> ErrorCurveDisplay.from_results(results).axes_[0].get_title()
    't'
    """

    summary: Mapping[str, Array]
    rates: Mapping[str, Array]
    metric: str = "ise"

    @classmethod
    def from_results(
        cls, results: Mapping[str, Any], *, metric: str = "ise", ax: Any = None
    ) -> Self:
        """Draw the results of an experiment.

        Parameters
        ----------
        results : dict or DataFrame
            What ``experiments.compare`` returned.
        metric : str, default="ise"
            The column to draw.
        ax : matplotlib Axes, or one for each density, default=None
            Where to draw; one axes is divided. A new figure by default.

        Returns
        -------
        ErrorCurveDisplay
            The display, already drawn.
        """
        summary, rates = summarize(results, metric), convergence_rates(results, metric)
        return cls(summary, rates, metric).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, or one for each density, default=None
            Where to draw; one axes is divided. A new figure by default.

        Returns
        -------
        self
            The display.
        """
        densities = list(dict.fromkeys(self.rates["density"]))
        n, columns = len(densities), min(len(densities), _COLUMNS)
        shape = (-(-n // columns), columns) if np.ndim(ax) == 0 else (n,)
        panels = grid_of_axes(ax, shape, (4.2, 3.5)).ravel()
        self.axes_, self.figure_ = panels[:n], panels[0].figure
        for spare in panels[n:]:
            spare.set_visible(False)
        for panel, density in zip(self.axes_, densities, strict=True):
            self._plot_density(panel, density)
        return self

    def _plot_density(self, ax: Any, density: str) -> None:
        table, rates = self.summary, self.rates
        drawable = (table["mean"] > 0) & (table["mean"] < np.inf)
        estimators = list(dict.fromkeys(rates["estimator"]))
        for at in np.flatnonzero(rates["density"] == density):
            name, exponent = rates["estimator"][at], rates["exponent"][at]
            rows = np.flatnonzero(
                drawable & (table["density"] == density) & (table["estimator"] == name)
            )
            rows, k = rows[np.argsort(table["n_samples"][rows])], estimators.index(name)
            ax.errorbar(
                *(table[column][rows] for column in ("n_samples", "mean", "std_error")),
                color=f"C{k}",
                marker=_MARKERS[k % len(_MARKERS)],
                markersize=4,
                label=f"{entry(name)}"
                + f" (slope {exponent:.2f})" * bool(np.isfinite(exponent)),
            )
        if np.any(drawable & (table["density"] == density)):
            ax.set(xscale="log", yscale="log")
            plain_log_ticks(ax.xaxis)
            plain_log_ticks(ax.yaxis)
        ax.set_title(plain(density))
        label(ax, "Sample size", _LABELS.get(self.metric, f"Mean {self.metric}"))
        legend(ax, fontsize="small")
