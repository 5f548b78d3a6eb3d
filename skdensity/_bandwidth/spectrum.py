"""The power spectrum of a sample, from which every selector reads its pair sums.

One binned transform serves all iterations and candidates, and it is where bounds and
rounding enter. Everything is in standardised units.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from math import log

import numpy as np
from scipy import fft

from .._data.sample import Sample
from .._data.support import Support
from .._data.ties import Ties
from .._numerics.binning import add_linear_bins, binned_power
from .._numerics.splines import SplineGrid, spline_transform
from .._typing import Array

_MAX_CELLS = 2**17
# Frequencies are pooled in shells this thick, in logarithms, which moves a bandwidth by 0.05%.
_SHELL, _MAX_SHELLS = 0.02, 600


@cache
def _shell_tables() -> tuple[Array, Array, Array]:
    """Log pilots, the even powers of each shell's frequency, and each pilot's transform there.

    The lowest frequency is the unit, so the same tables serve every spectrum.
    """
    log_omega = _SHELL * np.arange(_MAX_SHELLS)
    log_pilots = 3 - 2 * _SHELL * np.arange(_MAX_SHELLS // 2 + 110)[::-1]
    exponents = -0.5 * np.exp(2 * np.add.outer(log_omega, log_pilots))
    powers = np.exp(2 * np.outer(np.arange(8), log_omega))
    return log_pilots, powers, np.exp(exponents) * (exponents > -200)


def _shells(log_omega: Array) -> tuple[Array, Array]:
    """The shell below each frequency, and the share of it that goes to the one above."""
    position = np.minimum(log_omega / _SHELL, _MAX_SHELLS - 2)
    shell = position.astype(np.intp)
    return shell, position - shell


@lru_cache(16)
def _harmonics(count: int) -> tuple[Array, Array, Array]:
    """For frequencies 1 to ``count``: where each run of a shell starts, that shell, and shares."""
    shell, share = _shells(np.log(np.arange(1, count + 1)))
    shell, starts = np.unique(shell, return_index=True)
    return starts, shell, share


@dataclass(frozen=True, eq=False)
class Spectrum:
    """``sum(volume * power * F(omega))`` is the mean over all pairs of F's inverse transform.

    Attributes
    ----------
    omega : ndarray of shape (d, K)
        Frequencies; one of each opposite pair.
    power, volume : ndarray of shape (K,)
        The squared modulus of the characteristic function, and its quadrature weight.
    size : float
        Effective number of rows.
    step : float
        The coarsest cell of the grid.
    """

    omega: Array
    power: Array
    volume: Array
    size: float
    step: float

    @property
    def n_features(self) -> int:
        """Number of features."""
        return len(self.omega)

    def seen_through(self, root: Array) -> "Spectrum":
        """The spectrum of the rows whitened by a Cholesky factor of determinant 1."""
        step = self.step / np.linalg.svd(root, compute_uv=False).min()
        return Spectrum(root.T @ self.omega, self.power, self.volume, self.size, step)

    @cached_property
    def _roughness(self) -> tuple[Array, Array]:
        """Increasing log pilots, and the log roughness (8, pilots) of each order at them."""
        mass = (self.power * self.volume)[1:]
        if self.n_features == 1:  # multiples of the lowest, whose shells come in runs
            lowest, (starts, shell, share) = (
                log(self.omega[0, 1]),
                _harmonics(len(mass)),
            )
            mass, upper = (np.add.reduceat(a, starts) for a in (mass, mass * share))
        else:
            log_omega = 0.5 * np.log(reduce(np.add, np.square(self.omega[:, 1:])))
            shell, share = _shells(log_omega - (lowest := log_omega.min()))
            upper = mass * share
        upper = np.bincount(shell, upper)
        mass = np.bincount(shell, mass, len(upper) + 1) + 1e-300
        mass[:-1] -= upper
        mass[1:] += upper
        log_pilots, powers, kernels = _shell_tables()
        shells, pilots = slice(len(mass)), slice(-(len(mass) // 2 + 110), None)
        table = np.log(
            (powers[:, shells] * np.abs(mass)) @ kernels[shells, pilots] + 1e-300
        )
        return log_pilots[pilots] - lowest, table + 2 * lowest * np.arange(8)[:, None]

    def log_roughness(self, order: int, log_pilot: Array | float) -> Array:
        """Log of the estimated integral of the squared derivative of that order."""
        log_pilots, table = self._roughness
        return np.interp(log_pilot, log_pilots, table[order])

    def risk(self, transform: Array, roughness: float) -> float:
        """Unbiased risk of a kernel with this transform at `omega` and squared integral."""
        share = 1 / max(self.size, 2)
        cross = (self.power - share) * self.volume
        return float(
            cross @ (transform * (transform - 2 / (1 - share))) + share * roughness
        )


def into_shells(squares: Array, mass: Array, thickness: float) -> tuple[Array, Array]:
    """Pool squared radii that differ by a small ratio: their means, and their masses."""
    shell = (np.log(squares / squares.min()) / (2 * thickness)).astype(np.intp)
    mass, moment = np.bincount(shell, mass), np.bincount(shell, mass * squares)
    return moment[mass > 0] / mass[mass > 0], mass[mass > 0]


def close_gaps(x: Array, longest: float) -> Array:
    """Sorted values less the first, with every gap shortened to at most ``longest``."""
    edges = np.concatenate([[True], x[1:] - x[:-1] > longest, [True]]).nonzero()[0]
    sizes, firsts = edges[1:] - edges[:-1], x[edges[:-1]]
    lengths = x[edges[1:] - 1] - firsts + longest
    out = x - firsts.repeat(sizes)
    out += (lengths.cumsum() - lengths).repeat(sizes)
    return out


def _closed_up(x: Array, longest: float, furthest: float) -> list[tuple[slice, Array]]:
    """As `close_gaps`, in pieces: many values in the middle stay as they are, uncopied.

    That takes a middle without a long gap, and within ``furthest`` of 0.
    """
    k = len(x) // 100
    marks = x[np.linspace(k, len(x) - k - 1, 256).astype(np.intp)] if k >= 300 else None
    if marks is None or np.diff(marks).max() > longest or abs(x[k]) > furthest:
        return [(slice(None), close_gaps(x, longest))]
    left, right = close_gaps(x[: k + 1], longest), close_gaps(x[-k - 1 :], longest)
    return [
        (slice(k), left[:-1] + (x[k] - left[-1])),
        (slice(k, -k), x[k:-k]),
        (slice(-k, None), right[1:] + x[-k - 1]),
    ]


def _mirror(grid: Array, axis: int) -> Array:
    """Add the reflection in the first node of an axis."""
    return (grid + np.roll(np.flip(grid, axis), 1, axis)) / np.sqrt(2)


def _round_length(n: int) -> int:
    """The next of four lengths to an octave, for which plans and tables are soon cached."""
    unit = 1 << max(n.bit_length() - 3, 0)
    return -(-n // unit) * unit


def univariate_spectrum(
    ties: Ties, support: Support, unit: float, step: float, pad: float
) -> Spectrum:
    """The spectrum of one feature in ``unit``, where ``pad`` is as good as infinitely far.

    If the grid is too long even with its empty stretches cut out, it wraps around,
    which mixes sparse tails harmlessly with the rest.
    """
    column, step, pad = ties.rest, step * unit, pad * unit
    x = column.values
    lead, trail = min(x[0] - support.low[0], pad), min(support.high[0] - x[-1], pad)
    pieces = [(slice(None), x)]
    if x[-1] - x[0] > 4 * pad or abs(x[0]) > 1e6 * step:
        pieces = _closed_up(x, 2 * pad, 1e6 * step)
    first, last = pieces[0][1][0], pieces[-1][1][-1]
    mirrored = bool(min(lead, trail) < pad and not support.periodic[0])
    length = (lead + (last - first) + trail) * (1 + mirrored)
    if length < _MAX_CELLS * step:
        n_cells = _round_length(int(length / step) + 16)
        step = length / n_cells
    else:
        n_cells = _MAX_CELLS
    # A grid that wraps keeps only the bound at its origin.
    origin = first - lead if lead <= trail else last + trail
    grid = np.zeros(n_cells)
    for rows, x in pieces:
        add_linear_bins(grid, x, column[rows].counts, origin, step)
    length = n_cells * step / unit
    power = binned_power(_mirror(grid, 0) if mirrored else grid, column.total)
    omega = np.arange(0.0, len(power)) * (2 * np.pi / length)
    # Past their cut-off, ties fill the spectrum.
    power[omega.searchsorted(ties.cutoff * unit) :] = 1 / ties.n_effective
    volume = np.full(len(omega), 2 / length)
    volume[0] /= 2
    return Spectrum(omega[None], power, volume, ties.n_effective, step / unit)


def grid_spectrum(
    sample: Sample, Z: Array, support: Support, cutoffs: Array, step: float
) -> Spectrum:
    """The spectrum of standardised rows (n, 2 or 3), on cells of about ``step``.

    ``support`` is in the same units. Sparse tails wrap around the grid. Ties fill the
    frequencies whose product with a row of ``cutoffs`` (k, d) is beyond 1.
    """
    (n, d), order, pad = Z.shape, 4, 3.0
    most = 512 if d == 2 else 80
    positions, shape = np.empty((d, n)), np.empty(d, int)
    steps, mirrored = np.empty(d), np.empty(d, bool)
    for j, z in enumerate(Z.T):
        lead = min(z.min() - support.low[j], pad)
        trail = min(support.high[j] - z.max(), pad)
        if trail < lead:  # a grid that wraps keeps only the bound at its origin
            z, lead, trail = -z, trail, lead
        mirrored[j] = lead < pad and not support.periodic[j]
        copies = 1 + mirrored[j]
        length = (lead + np.ptp(z) + trail) * copies
        shape[j] = fft.next_fast_len(int(min(length / step + 8, most * copies)), True)
        steps[j] = min(length / shape[j], 2 * step)
        positions[j] = (z - z.min() + lead) / steps[j] % shape[j]
    splines = SplineGrid(np.zeros(d), 1.0, tuple(shape + order), order)
    grid = splines.spread(positions, sample.counts) / sample.total
    for axis, n_cells in enumerate(shape):
        grid = np.moveaxis(grid, axis, 0)
        grid[:order] += grid[n_cells:]
        grid = np.moveaxis(np.roll(grid[:n_cells], 1 - order // 2, axis=0), 0, axis)
        grid = _mirror(grid, axis) if mirrored[axis] else grid
    axes = [*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1])]
    kept = [np.flatnonzero(np.abs(f) < 0.45) for f in axes]  # the others are aliased
    transform = fft.rfftn(grid)[np.ix_(*kept)]
    cycles = np.ix_(*(f[rows] for f, rows in zip(axes, kept, strict=True)))
    power = transform.real**2 + transform.imag**2
    power /= reduce(np.multiply, [spline_transform(f, 2 * order) for f in cycles])
    omega = np.reshape(np.broadcast_arrays(*cycles), (d, -1)) * (
        2 * np.pi / steps[:, None]
    )
    volume = np.where(omega[-1] > 0, 2, 1) / (grid.size * steps.prod())
    power, size = power.ravel(), sample.n_effective
    power[(np.abs(cutoffs @ omega) > 1).any(axis=0)] = 1 / size
    return Spectrum(omega, power, volume, size, steps.max())
