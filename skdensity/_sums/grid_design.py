"""Which splines, on which cells, reach a tolerance."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from .._numerics.splines import spline_transform, spline_weights
from .._typing import Array
from .centers import Centers

#: The error is bounded by a multiple of the same sum under a kernel this much wider.
ENVELOPE = 1.4
# Orders of the spline, and the cells in bandwidths that are tried with each.
_CELLS = {
    4: (0.5, 0.4, 0.3),
    6: (0.5, 0.4, 0.3, 0.2),
    8: (0.4, 0.35, 0.3, 0.25),
    10: (0.35, 0.3, 0.2),
}


@dataclass(frozen=True)
class Design:
    """A spline order, a cell in bandwidths, and the error that they leave."""

    order: int
    cell: float
    error: float  # of one axis, relative to the envelope

    @property
    def ringing(self) -> float:
        """Error, relative to the largest sum, from the frequencies that the grid lacks."""
        return (
            2e-15
            + np.exp(-0.5 * (np.pi / self.cell) ** 2)
            * (np.pi / 2) ** (2 * self.order)
            / 10
        )


def spline_filter(frequency: Array, cell: float, order: int) -> Array:
    """Transform of a Gaussian, over that of the two splines, along one axis."""
    return (
        np.exp(-0.5 * (2 * np.pi * frequency / cell) ** 2)
        / spline_transform(frequency, 2 * order)
        / cell
    )


@cache
def _design(order: int, cell: float) -> Design:
    """Measure the error of one kernel along one axis, at all offsets within a cell."""
    size = int(20 / cell) + order
    t = np.arange(0, size - order, 1 / 8)
    first, weights = spline_weights(t, order)
    splines = np.zeros((len(t), size))
    splines[np.arange(len(t)), first + np.arange(order)[:, None]] = weights
    sources = slice(len(t) // 2, len(t) // 2 + 8)
    response = fft.irfft(
        fft.rfft(splines[sources]) * spline_filter(fft.rfftfreq(size), cell, order),
        size,
    )
    u = np.abs(t - t[sources, None]) * cell
    error = np.abs(np.sqrt(2 * np.pi) * response @ splines.T - np.exp(-0.5 * u**2))
    # The envelope is read at the nearest node, which is up to half a cell further.
    envelope = np.exp(-0.5 * ((u + cell / 2) / ENVELOPE) ** 2)
    return Design(order, cell, 1.1 * (error / envelope)[u < 6.5].max())


def designs_for(band: Centers, rtol: float) -> list[Design]:
    """For each order, the coarsest grid on which the bulk is well within ``rtol``."""
    d, (narrow, wide) = band.n_features, band.scale_range
    allowed = rtol / (2 * d * (ENVELOPE * wide / narrow) ** d)
    found = (
        next(
            (
                design
                for cell in cells
                if (design := _design(order, cell)).error <= allowed
            ),
            None,
        )
        for order, cells in _CELLS.items()
    )
    return [design for design in found if design]
