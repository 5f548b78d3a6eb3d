"""The power spectrum of a sample, from which every selector reads its pair sums.

One binned transform serves all iterations and candidates, and it is where bounds and
rounding enter. Everything is in standardised units.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import fft

from .._data.sample import Sample
from .._data.support import Support
from .._data.ties import Ties
from .._numerics.binning import linear_bins
from .._numerics.splines import SplineGrid, spline_transform
from .._typing import Array

_MAX_LINE_CELLS = 2**17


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
    def _radial(self) -> tuple[Array, Array]:
        """Power in shells 1% thick: ``-omega**2 / 2``, and its moments (8, shells)."""
        squares = (self.omega[:, 1:] ** 2).sum(axis=0)
        mass = (self.power * self.volume)[1:] + 1e-300
        squares, mass = into_shells(squares, mass, 0.01)
        return -squares / 2, np.cumprod([mass, *[squares] * 7], axis=0)

    def log_roughness(self, order: int, log_pilot: Array | float) -> Array:
        """Log of the estimated integral of the squared derivative of that order."""
        exponents, moments = self._radial
        terms = np.multiply.outer(np.exp(2 * log_pilot), exponents)
        return np.log(np.exp(np.maximum(terms, -200.0)) @ moments[order])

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
    starts = np.append(0, np.flatnonzero(np.diff(x) > longest) + 1)
    sizes = np.diff(starts, append=len(x))
    lengths = x[starts + sizes - 1] - x[starts] + longest
    out = x - x[starts].repeat(sizes)
    out += (np.cumsum(lengths) - lengths).repeat(sizes)
    return out


def _transform(
    grid: Array, steps: Array, mirrored: Array, order: int, size: float, lattices: Array
) -> Spectrum:
    """The spectrum of periodic binned shares; ``lattices`` (k, d) are rounding steps."""
    for axis in np.flatnonzero(mirrored).tolist():
        grid = (grid + np.roll(np.flip(grid, axis), 1, axis)) / np.sqrt(2)
    axes = [*map(fft.fftfreq, grid.shape[:-1]), fft.rfftfreq(grid.shape[-1])]
    # The highest frequencies are aliased by the binning.
    kept = [np.flatnonzero(np.abs(f) < (0.3 if order == 2 else 0.45)) for f in axes]
    transform = fft.rfftn(grid)[np.ix_(*kept)]
    cycles = np.ix_(*(f[rows] for f, rows in zip(axes, kept, strict=True)))
    power = transform.real**2 + transform.imag**2
    power /= reduce(np.multiply, [spline_transform(f, 2 * order) for f in cycles])
    omega = np.reshape(np.broadcast_arrays(*cycles), (len(steps), -1))
    omega *= 2 * np.pi / steps[:, None]
    volume = np.where(omega[-1] > 0, 2, 1) / (grid.size * steps.prod())
    power = power.ravel()
    for lattice in lattices:
        # The pair sums that the values would have, spread over their rounding intervals.
        spreading = np.sinc(lattice @ omega / (2 * np.pi)) ** 2
        power = 1 / size + (power - 1 / size) * spreading
    return Spectrum(omega, power, volume, size, steps.max())


def line_spectrum(
    ties: Ties, support: Support, unit: float, step: float, pad: float
) -> Spectrum:
    """The spectrum of one feature in ``unit``, where ``pad`` is as good as infinitely far.

    If the grid is too long even with its empty stretches cut out, it wraps around,
    which mixes sparse tails harmlessly with the rest.
    """
    column, step, pad = ties.rest, step * unit, pad * unit
    x = column.values
    lead, trail = min(x[0] - support.low[0], pad), min(support.high[0] - x[-1], pad)
    if x[-1] - x[0] > 4 * pad:
        x = close_gaps(x, 2 * pad)
    elif abs(x[0]) > 1e6 * step:
        x = x - x[0]
    mirrored = bool(min(lead, trail) < pad and not support.periodic[0])
    length = (lead + (x[-1] - x[0]) + trail) * (1 + mirrored)
    if length < _MAX_LINE_CELLS * step:
        n_cells = fft.next_fast_len(int(length / step) + 16, real=True)
        step = length / n_cells
    else:
        n_cells = _MAX_LINE_CELLS
    # A grid that wraps keeps only the bound at its origin.
    origin = x[0] - lead if lead <= trail else x[-1] + trail
    grid = linear_bins(x, column.counts, origin, step, n_cells)
    lattices = np.full((int(ties.step > 0), 1), ties.step / unit)
    steps, mirrors = np.array([step / unit]), np.array([mirrored])
    return _transform(
        grid / column.total, steps, mirrors, 2, ties.n_effective, lattices
    )


def grid_spectrum(
    sample: Sample, Z: Array, support: Support, lattices: Array, step: float
) -> Spectrum:
    """The spectrum of standardised rows (n, 2 or 3), on cells of about ``step``.

    ``support`` is in the same units. Sparse tails wrap around the grid.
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
    return _transform(grid, steps, mirrored, order, sample.n_effective, lattices)
