"""How a selector came to its bandwidth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._meta.foreign import final_step
from .._typing import Array
from ._axes import entry, label, legend, one_axes, plain_log_ticks
from ._view import feature_labels


@dataclass(eq=False, repr=False)
class SelectorDisplay:
    """A selector's risk curve or, if it has none, the path of its iteration.

    Build it with :meth:`from_estimator`.

    Parameters
    ----------
    bandwidths : ndarray of shape (n_tried, n_features)
        The candidates, or the iterates.
    risk : ndarray of shape (n_tried,), default=None
        The estimated risk of each candidate; None for an iteration.
    feature_names : sequence of str, default=("x",)
        Name of each feature.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it is drawn.
    lines_ : list of matplotlib Line2D
        The risk curve, or each feature's path.

    Examples
    --------
    >>> from skdensity import UnbiasedRiskSelector, datasets
    >>> X = datasets.marron_wand(10).sample(500, random_state=0)
    >>> display = SelectorDisplay.from_estimator(UnbiasedRiskSelector().fit(X))
    >>> display.ax_.get_xscale()
    'log'
    """

    bandwidths: Array
    risk: Array | None = None
    feature_names: Sequence[str] = ("x",)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, **line_kw: Any) -> Self:
        """Draw what a fitted selector tried.

        Parameters
        ----------
        estimator : fitted selector, or estimator that ran one
            An `UnbiasedRiskSelector` gives its risk curve, against the geometric mean
            of the bandwidths if there are several. A `PluginBandwidth` gives its path,
            which has several points for the methods "iterative" and "analytic".
            Features that have levels only are left out.
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        **line_kw : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        SelectorDisplay
            The display, already drawn.
        """
        check_is_fitted(estimator)
        last = final_step(estimator)[1]
        selector = getattr(last, "selector_", last)
        tried = getattr(selector, "candidates_", getattr(selector, "path_", None))
        if tried is None:
            raise ValueError(
                f"This {type(last).__name__} ran no selector. Pass a fitted selector, "
                "or an estimator whose bandwidth one chose."
            )
        names = feature_labels(
            getattr(estimator, "feature_names_in_", None), tried.shape[1]
        )
        kinds = getattr(last, "feature_kinds_", ["continuous"] * len(names))
        smoothed = [
            j for j, kind in enumerate(kinds) if kind in {"continuous", "inflated"}
        ]
        if not smoothed:
            raise ValueError(
                "Every feature has levels only, so no bandwidth was selected."
            )
        risk, names = getattr(selector, "risk_", None), [names[j] for j in smoothed]
        return cls(tried[:, smoothed], risk, names).plot(ax, **line_kw)

    def plot(self, ax: Any = None, **line_kw: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; a new figure by default.
        **line_kw : dict
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
            The display.
        """
        ax = one_axes(ax)
        self.ax_, self.figure_ = ax, ax.figure
        line_kw = {"marker": "."} | line_kw
        if self.risk is None:
            self._plot_path(ax, line_kw)
        else:
            self._plot_risk(ax, self.risk, line_kw)
        legend(ax)
        return self

    def _plot_path(self, ax: Any, line_kw: dict[str, Any]) -> None:
        self.lines_ = [
            ax.plot(
                path, **{"label": f"{entry(name)}: ends at {path[-1]:.3g}"} | line_kw
            )[0]
            for name, path in zip(self.feature_names, self.bandwidths.T, strict=True)
        ]
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
        label(ax, "Iteration", "Bandwidth")

    def _plot_risk(self, ax: Any, risk: Array, line_kw: dict[str, Any]) -> None:
        widths = np.exp(np.log(self.bandwidths).mean(axis=1))
        order, best = np.argsort(widths), np.nanargmin(risk)
        self.lines_ = ax.semilogx(widths[order], risk[order], **line_kw)
        color = self.lines_[0].get_color()
        ax.axvline(
            widths[best], color=color, ls=":", label=f"Selected: {widths[best]:.3g}"
        )
        # The narrowest candidates have risks so large that they would flatten the rest.
        least, most = risk[best], risk[best] + 0.6 * abs(risk[best])
        if least < 0 and np.nanmax(risk) > most and np.count_nonzero(risk < most) > 2:
            ax.set_ylim(least - 0.05 * (most - least), most)
            shown = np.flatnonzero(risk[order] < most)[[0, -1]] + np.array([-1, 1])
            ax.set_xlim(widths[order].take(shown, mode="clip") * [0.95, 1.05])
        plain_log_ticks(ax.xaxis)
        one = len(self.feature_names) == 1
        which = f"of {self.feature_names[0]}" if one else "(geometric mean)"
        label(ax, f"Bandwidth {which}", "Estimated risk")
