"""The parts of a law of two features: off their levels, at those of one, and of both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._distributions.base import Distribution
from .._typing import Array
from ._feature import Feature, nearest, pdf

# Fewer draws than this cannot place the edge of a region.
_MIN_DRAWS = 50
# A level whose continuum has less than this share of the heaviest one's gets no violin.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class Violin:
    """The density of one feature where the other, on ``axis``, is at ``value``.

    ``levels`` has the density at the edge of each region. ``width`` is the square root
    of its mass, relative to the heaviest violin of that axis.
    """

    axis: int
    value: float
    grid: Array
    density: Array
    levels: Array
    width: float


def region_levels(
    law: Distribution,
    draws: Array,
    features: Sequence[Feature],
    grid: tuple[Array, Array],
    density: Array,
    masses: Array,
) -> Array:
    """The density above which each share of the continuous mass lies.

    It is a quantile of the density at draws (Hyndman, "Computing and graphing highest
    density regions"). The grid has that density already, but for the draws beyond it.
    """
    x, y = draws.T
    draws = draws[features[0].on_curve(x) & features[1].on_curve(y)]
    if len(draws) < _MIN_DRAWS or min(density.shape) < 2:
        return np.empty(0)
    heights = density[nearest(grid[1], draws[:, 1]), nearest(grid[0], draws[:, 0])]
    low, high = np.transpose([points[[0, -1]] for points in grid])
    if (beyond := ((draws < low) | (draws > high)).any(axis=1)).any():
        heights[beyond] = np.exp(law.log_pdf(draws[beyond]))
    return np.quantile(heights, 1 - masses, method="lower")


def violins(
    law: Distribution,
    draws: Array,
    features: Sequence[Feature],
    resolution: int,
    masses: Array,
) -> list[Violin]:
    """The law of each feature's continuum at each level or atom of the other."""
    out = []
    for j in 0, 1:
        fixed, free, x = features[j].shown(), features[1 - j], draws[:, 1 - j]
        if not len(fixed.values) or not len(x := x[free.on_curve(x)]):
            continue
        # Quantiles follow narrow peaks, and the mass that is off the page.
        grid = free.grid(resolution, np.quantile(x, np.linspace(0, 1, resolution // 2)))
        if len(grid) < 3:
            continue
        joint = pdf(law, grid, fixed.values) if j else pdf(law, fixed.values, grid).T
        cells = joint * fixed.widths[:, None] * np.gradient(grid)
        totals = cells.sum(axis=1)
        for k in np.flatnonzero(totals > _NEGLIGIBLE * totals.max()):
            density, order = (
                joint[k] * fixed.widths[k] / totals[k],
                np.argsort(-joint[k]),
            )
            edges = cells[k, order].cumsum().searchsorted(masses * totals[k])
            levels = density[order.take(edges, mode="clip")]
            width = np.sqrt(totals[k] / totals.max())
            out.append(Violin(j, fixed.values[k], grid, density, levels, width))
    return out


def point_masses(law: Distribution, features: Sequence[Feature]) -> Array:
    """The x, y and probability of each pair of levels or atoms, of shape (n, 3)."""
    x, y = (feature.shown() for feature in features)
    masses = pdf(law, x.values, y.values) * np.outer(y.widths, x.widths)
    points = np.stack([*np.meshgrid(x.values, y.values), masses], axis=-1)
    return points[masses > 0]
