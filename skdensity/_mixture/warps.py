"""Increasing maps of columns onto the real line, behind which mixtures are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from .._numerics.caches import without_caches
from .._typing import Array

#: Warped values stop here, so that their squares stay finite.
FAR = 1e100
# A bound is sent this far beyond the data, where a component has no mass to speak of.
_BOUND = 60.0
# The logistic law with this rate is the nearest to the standard normal one.
_RATE = 1.702


@dataclass(eq=False)
class Warp:
    """For each column, an increasing map through knots, straight beyond the outermost.

    ``knots[j]`` has shape (2, k): the values of column j, and their images. Each piece is
    a ratio of linear functions, so it has an inverse of the same form. It bends to meet
    its neighbours' slopes, unless the slope jumps there. The last axis of every argument
    is the columns.
    """

    knots: Sequence[Array]

    __getstate__ = without_caches

    def __getitem__(self, columns: Any) -> Self:
        return type(self)([self.knots[j] for j in columns])

    @cached_property
    def _pieces(self) -> tuple[Array, Array, Array]:
        """All the knots; each piece's slope at its start, as a log and over its mean."""
        knots = np.hstack([np.empty((2, 0)), *self.knots])
        widths, rises = np.diff(knots)
        seams = np.cumsum([own.shape[1] for own in self.knots[:-1]], dtype=np.intp) - 1
        widths[seams] = rises[seams] = np.nan
        log_slopes = np.log(rises) - np.log(widths)
        turns, spans = np.diff(log_slopes), widths[1:] / 2 + widths[:-1] / 2
        left = np.nan_to_num(np.append(0, turns * (widths[1:] / spans)))
        right = np.nan_to_num(np.append(turns * (widths[:-1] / spans), 0))
        log_bends = (
            -left.clip(np.minimum(right, 0), np.maximum(right, 0)).clip(-8, 8) / 2
        )
        return knots, log_slopes + log_bends, np.exp(log_bends)

    def _through(self, X: Array, side: int) -> tuple[Array, Array, Array]:
        """The map or its inverse, with each value's piece and denominator."""
        knots, _, bends = self._pieces
        piece, start = np.empty(X.shape, np.intp), 0
        for j, own in enumerate(self.knots):
            piece[..., j] = start + own[side, 1:-1].searchsorted(X[..., j], "right")
            start += own.shape[1]
        sources, targets = knots[side], knots[1 - side]
        bend = (1 / bends if side else bends).take(piece)
        with np.errstate(over="ignore"):
            t = (X - sources.take(piece)) / np.diff(sources).take(piece)
            t.clip(-FAR, FAR, out=t)
            divisor = 1 + (bend - 1) * t  # the outermost pieces have a bend of 1
            rise = np.diff(targets).take(piece)
            values = targets.take(piece) + rise * (bend * t / divisor)
        return values, piece, divisor

    def forward(self, X: Array) -> tuple[Array, Array]:
        """The values of the maps, and the logs of their slopes. NaN stays NaN."""
        Z, piece, divisor = self._through(X, 0)
        return Z, self._pieces[1][piece] - 2 * np.log(divisor)

    def inverse(self, Z: Array) -> Array:
        """The points at which the maps take these values."""
        return self._through(Z, 1)[0]

    def nodes(self, X: Array, steps: Array, levels: Array) -> tuple[Array, Array]:
        """Quadrature nodes in the cells of width ``steps`` around X, and their log weights.

        The mean of weight times warped density is the density per unit on the cell. The
        nodes are the quantiles at ``levels`` (k, d) of a logistic law within the warped
        cell, so they follow the mass where a cell reaches into a tail. A step of 0 leaves
        a point. Both results have shape (k, m, d).
        """
        if not steps.any():
            return self.forward(X[None])
        edges, log_slopes = self.forward(X[:, None] + np.outer([-0.5, 0.5], steps))
        low, width = edges[:, 0], _RATE * (edges[:, 1] - edges[:, 0])
        Z, log_weights = (
            a[None].repeat(len(levels), 0) for a in (low, log_slopes[:, 0])
        )
        rows, columns = (width > 1e-9).nonzero()
        low, width, levels = (
            low[rows, columns],
            width[rows, columns],
            levels[:, columns],
        )
        # Far out, the law within a cell no longer depends on where the cell is.
        start = (_RATE * low).clip(-30 - width.clip(max=300), 30)
        stop = start + width.clip(max=600)
        below = (1 - levels) * expit(start) + levels * expit(stop)
        above = (1 - levels) * expit(-start) + levels * expit(-stop)
        mass = expit(stop) * expit(-start) * -np.expm1(-width)
        Z[:, rows, columns] = low + (np.log(below / above) - start) / _RATE
        log_weights[:, rows, columns] = np.log(mass / (below * above)) - np.log(
            _RATE * steps[columns]
        )
        return Z, log_weights

    def within(self, low: Array, high: Array) -> Self:
        """The same maps, made to run off to either infinity as they near a finite bound."""
        mirrored = [
            -_bend_down(*pair)[:, ::-1] for pair in zip(self.knots, low, strict=True)
        ]
        return type(self)(
            [-_bend_down(*pair)[:, ::-1] for pair in zip(mirrored, -high, strict=True)]
        )


def _bend_down(knots: Array, low: float) -> Array:
    """Knots that leave a map alone until halfway from the data to a lower bound."""
    x, z = knots
    unit = (x[1] - x[0]) / (z[1] - z[0])
    if low < x[0] - 2 * _BOUND * unit:
        return knots
    # The data begin at the second knot.
    first = max(1, int(x[:-2].searchsorted(low + 1e-6 * (x[2] - x[1]), "right")))
    added = low + (x[first] - low) * np.array([0, 1 / 64, 1 / 16, 1 / 4, 1 / 2])
    values = np.interp(added, x, z) + np.minimum(added - x[0], 0) / unit
    values -= [_BOUND, 4, 1.5, 0.3, 0]
    apart = np.diff(added, append=x[first]) > 0
    return np.c_[np.array([added, values])[:, apart], knots[:, first:]]
