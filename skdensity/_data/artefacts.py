"""The part of a feature's power spectrum that ties make, and what it takes to hide it.

Rounding and heaps repeat in the spectrum: from the first of their peaks on, every octave
holds one. So the density lies below the last quiet octave, and artefacts lie above it.

References
----------
Chiu, "Bandwidth selection for kernel density estimation", for the cut-off frequency.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from .._numerics.binning import add_linear_bins, binned_power
from .._typing import Array
from .column import Column

#: The length of the grid, in units of the column; rows further out wrap around.
_PERIOD = 24
_MAX_LOG_CELLS = 16


@cache
def _gaussians() -> tuple[Array, Array, Array, Array]:
    """Each frequency's band, 3% wide; bandwidths; and the squares that they remove and pass."""
    k = np.arange(1, 2**_MAX_LOG_CELLS // 4)
    band = (np.log(k) / 0.03).astype(np.intp)
    omega = np.bincount(band, k * (2 * np.pi / _PERIOD)) / np.bincount(band).clip(1)
    h = np.exp(np.arange(-8, 0, 0.02))
    passed = np.exp(-0.5 * np.outer(h, omega).clip(0, 20) ** 2)
    return band, h, (1 - passed) ** 2, passed**2


@dataclass(frozen=True, eq=False)
class Artefacts:
    """The power at each frequency ``omega``, both in multiples of ``1 / unit``.

    ``cut`` is the position at which artefacts begin, and ``level`` the power that all
    frequencies have. ``tied`` is the chance that two rows are equal, the mean power.
    ``floor`` is the power of the noise. ``step`` is that of the lattice, or 0 if there
    is none that the frequencies reach.
    """

    unit: float
    step: float
    omega: Array
    power: Array
    cut: int
    level: float
    tied: float
    floor: float

    @classmethod
    def of(cls, column: Column, step: float) -> Self:
        """From two or more distinct values, and the step of their lattice or 0."""
        shares, unit = column.weights / column.total, column.unit
        tied = float(shares @ shares)
        # About as fine as the grid of a selector.
        wanted = 60 * _PERIOD * len(column) ** 0.2 * max(1, unit / column.peak_scale)
        n_cells = 2 ** int(min(max(np.ceil(np.log2(wanted)), 11), _MAX_LOG_CELLS))
        with np.errstate(over="ignore"):
            z = ((column.values - column.median) / unit).clip(-1e12, 1e12)
        add_linear_bins(grid := np.zeros(n_cells), z, shares, 0.0, _PERIOD / n_cells)
        k = np.arange(n_cells // 4)
        power = binned_power(grid, 1)[: len(k)]

        # On a lattice the spectrum only repeats itself from half the sampling frequency on.
        n_kept = int(min(max(_PERIOD / (2 * step / unit + 1e-9), 1), len(k) - 1)) + 1
        total, starts = power.cumsum(), k[1 : min(n_kept, len(k) // 2)]
        octaves = (total[2 * starts] - total[starts]) / starts
        independent = starts * (np.pi / _PERIOD)  # a peak is about 2 / unit wide
        # One standard error of an octave's logarithm is 1 / sqrt(independent).
        error = np.exp(independent**-0.5)
        # The power between the peaks, from the lower quartile of an exponential law.
        floor = np.partition(power[:n_kept], n_kept // 4)[n_kept // 4] / -np.log(0.75)
        quiet = max(min(np.min(octaves * error**3), floor), 1 / column.total)
        least = octaves / error**2
        last = np.flatnonzero(least <= max(quiet, least.min()))[-1]
        # A spectrum that is still falling when the first peak comes has shown no level.
        late, early = octaves[last * 4 // 5], octaves[last // 4]
        level = min(late / error[last] ** 2, tied) * min(
            max(2 * late / early - 0.5, 0), 1
        )
        omega = k[:n_kept] * (2 * np.pi / _PERIOD)
        step = step / unit * (n_kept < len(k))
        return cls(unit, step, omega, power[:n_kept], starts[last], level, tied, floor)

    @property
    def cutoff(self) -> float:
        """The frequency at which artefacts begin, in the data's units."""
        return self.omega[self.cut] / self.unit

    def _excess(self, size: float) -> Array:
        """The power of the artefacts, beyond the noise of that many rows."""
        excess = self.power - 1 / size
        excess[: self.cut] = max(self.level - 1 / size, 0)
        return excess

    def resolution(self, size: float) -> float:
        """The Gaussian bandwidth past which hiding the artefacts costs more than it gains."""
        excess, noise = self._excess(size), max(self.level, 1 / size)
        signal = self.power - noise
        signal[np.argmax(np.cumsum(signal[: self.cut] - noise)) + 1 :] = 0
        band, h, removed, passed = _gaussians()
        # No more is needed than if each value were one row.
        tried = slice(*h.searchsorted([1 / self.omega[-1], self.tied**0.2]))
        bias, leak = (np.bincount(band[: len(a) - 1], a[1:]) for a in (signal, excess))
        risk = removed[tried, : len(bias)] @ bias + passed[tried, : len(leak)] @ leak
        best = risk.argmin() if len(risk) else 0
        return float(h[tried][best] * self.unit) if best else 0.0

    def comb(self, widths: Array, size: float) -> Array:
        """The share of a histogram's squared heights that artefacts make, for each width.

        On a lattice, the widths are whole numbers of steps.
        """
        w, cycles = widths / self.unit, self.omega / (2 * np.pi)
        passed = (np.sinc(np.outer(w, cycles)) / np.sinc(self.step * cycles)) ** 2
        whole = (2 * passed @ self.power - 1) / _PERIOD
        share = 2 * passed @ self._excess(size) / _PERIOD / whole
        if not self.step:  # ties that the grid does not show come from a finer rounding
            unseen = max(self.tied - self.power[len(cycles) // 2 :].mean(), 0)
            share += (unseen / whole / w) ** 2 / 6
        return share.clip(0, 1)
