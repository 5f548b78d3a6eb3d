"""The laws of one coordinate given the other cells of each row, in closed form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from .._distributions.conditionals import Conditionals
from .._numerics.chunks import chunks
from .._typing import Array
from .columns import Axis
from .member import Terms
from .runs import draw_in_runs
from .students import log_student_constant
from .warps import Warp

_MAX_STEPS, _TOLERANCE = 200, 1e-10
# Up to these degrees of freedom the finite series is quicker than scipy's function. Its
# error is absolute, so under this mass scipy's takes over.
_MAX_SERIES, _TAIL = 80, 1e-9
_MEAN_NODES = 24


def student_cdf(t: Array, degrees: int) -> Array:
    """Student's distribution function, by the finite series for whole degrees of freedom."""
    if degrees > _MAX_SERIES:
        return stdtr(degrees, t)
    odd, root = degrees % 2, np.sqrt(degrees)
    cos2 = degrees / (degrees + t * t)
    k = np.arange(1, degrees // 2)
    series = np.zeros(t.shape)
    for coefficient in np.cumprod((2 * k - 1 + odd) / (2 * k + odd))[::-1]:
        series += coefficient
        series *= cos2
    series += 1
    series *= t / root
    if odd:
        return 0.5 + (np.arctan(t / root) + series * cos2) / np.pi
    return 0.5 + series * np.sqrt(cos2) / 2


@dataclass(frozen=True, eq=False)
class Sections(Conditionals):
    """For each of m rows, a mixture of Student laws, each behind one of a few warps.

    Attributes
    ----------
    axis : Axis
    warps : sequence of Warp
        Of this one coordinate.
    owners : ndarray of shape (n_terms,)
        The warp of each term.
    terms : Terms
        Sorted by row. The weights of a row sum to 1, and its degrees of freedom are equal.
    """

    axis: Axis
    warps: Sequence[Warp]
    owners: Array
    terms: Terms

    def __len__(self) -> int:
        return int(self.terms.rows[-1]) + 1

    @cached_property
    def _starts(self) -> Array:
        return self.terms.rows.searchsorted(np.arange(len(self) + 1))

    @cached_property
    def _weights(self) -> Array:
        return np.exp(self.terms.log_weights)

    @cached_property
    def _warp(self) -> Warp:
        """All the warps side by side, as if they were columns."""
        return Warp([warp.knots[0] for warp in self.warps])

    def _unwarp(self, z: Array, terms: Array) -> Array:
        """The values at which the warps of these terms are z, with terms on the first axis."""
        out, owners = np.empty(z.shape), self.owners[terms]
        for k, warp in enumerate(self.warps):
            out[owners == k] = warp.inverse(z[owners == k][..., None])[..., 0]
        return out

    def _sum(
        self,
        function: Callable[..., Sequence[Array]],
        rows: Array,
        y: Array,
        n: int = 1,
    ) -> Array:
        """Sum n functions of the terms, at flat points y for these rows: (n, len(y))."""
        out, terms = np.empty((n, len(y))), self.terms
        sizes, degrees = np.diff(self._starts)[rows], terms.degrees[self._starts[rows]]
        for own in np.unique(degrees):
            group = np.flatnonzero(degrees == own)
            for part in chunks(len(group), int(sizes[group].mean()), 2**15):
                points = group[part]
                Z, log_slopes = self._warp.forward(
                    y[points, None].repeat(len(self.warps), 1)
                )
                counts = sizes[points]
                first, point = (
                    counts.cumsum() - counts,
                    np.arange(len(points)).repeat(counts),
                )
                k = np.arange(len(point)) + (self._starts[rows[points]] - first)[point]
                at, scales = point * len(self.warps) + self.owners[k], terms.scales[k]
                t = (Z.take(at) - terms.locations[k]) / scales
                heights = np.exp(log_slopes.clip(max=690)).take(at) / scales
                for total, values in zip(
                    out, function(t, heights, int(own)), strict=True
                ):
                    total[points] = np.add.reduceat(values * self._weights[k], first)
        return out

    def _each(self, y: Array) -> tuple[Array, Array]:
        return np.arange(len(y)).repeat(y.shape[1]), y.ravel()

    def _below(self, rows: Array, x: Array, sign: int = 1) -> Array:
        """The mass below each point before rounding, or with a sign of -1 above it."""
        out = self._sum(lambda t, _, n: [student_cdf(sign * t, n)], rows, x)[0]
        if len(far := np.flatnonzero(out < _TAIL)):
            out[far] = self._sum(
                lambda t, _, n: [stdtr(n, sign * t)], rows[far], x[far]
            )[0]
        return out

    def log_pdf(self, y: Array) -> Array:
        """Log density, which on a lattice is a cell's mass over the step."""
        axis, (rows, x) = self.axis, self._each(y)
        x = axis.place(x)
        density = self._sum(lambda *a: [_student_pdf(*a)], rows, x)[0]
        if axis.step:
            low, high = (
                self._below(rows, x + side * axis.step) for side in (-0.5, 0.5)
            )
            masses = high - low
            # Where the difference has lost its digits, the middle of the cell will do.
            density = np.where(masses > 1e-9 * high, masses / axis.step, density)
        return np.log(np.maximum(density, 1e-300)).reshape(y.shape)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        axis, (rows, x) = self.axis, self._each(y)
        x, (low, high) = axis.upper_edge(x), axis.edges
        slack = axis.step / 2
        out = np.where(x >= high - slack, 1, self._below(rows, x))
        return np.where(x <= low + slack, 0, out).reshape(y.shape)

    def ppf(self, q: Array) -> Array:
        """Quantiles, by Newton's method within a bracket."""
        rows, levels = self._each(q)
        low, x, high = (ends.ravel() for ends in self._guess(q))
        tolerance = np.minimum(_TOLERANCE, 1e-4 * np.minimum(levels, 1 - levels)).clip(
            1e-15
        )
        out, active, stride = x.copy(), np.arange(len(x)), high - low
        for _ in range(_MAX_STEPS):
            below, density = self._sum(_cdf_and_pdf, rows[active], x, 2)
            excess, out[active] = below - levels[active], x
            low, high = np.where(excess < 0, x, low), np.where(excess < 0, high, x)
            middle = low / 2 + high / 2
            with np.errstate(all="ignore"):
                newton = x - excess / density
            quick = (low < newton) & (newton < high) & (abs(newton - x) < stride / 2)
            stride = np.where(quick, abs(newton - x), high - low)
            going = (abs(excess) > tolerance[active]) & (low < middle) & (middle < high)
            if not going.any():
                break
            x = np.where(quick, newton, middle)
            active, x, low, high, stride = (
                a[going] for a in (active, x, low, high, stride)
            )
        return self.axis.snap(out).reshape(q.shape)

    def _guess(self, q: Array) -> tuple[Array, Array, Array]:
        """Values below, near and above each quantile, from the moments behind each warp."""
        terms, shape = self.terms, (len(self), len(self.warps))
        cell = terms.rows * shape[1] + self.owners

        def total(values: Array) -> Array:
            sums = np.bincount(cell, self._weights * values, shape[0] * shape[1])
            return sums.reshape(shape[0], 1, shape[1])

        shares = total(np.ones(len(cell))) + 1e-300
        means = total(terms.locations) / shares
        squares = terms.locations**2 + terms.scales**2 * terms.degrees / (
            terms.degrees - 2
        )
        stds, q = np.sqrt((total(squares) / shares - means**2).clip(0)), q[..., None]
        # The first and the last are Cantelli's inequality.
        reaches = -np.sqrt((1 - q) / q), stdtrit(30, q), np.sqrt(q / (1 - q))
        low, near, high = (
            self._warp.inverse(means + stds * reach) for reach in reaches
        )
        return low.min(axis=2), (shares * near).sum(axis=2), high.max(axis=2)

    def mean(self) -> Array:
        """Each law's mean, by quadrature on its terms."""
        u = np.linspace(-9, 9, _MEAN_NODES)
        weights = expit(u) * expit(-u)
        terms, out = self.terms, np.empty(len(self.owners))
        degrees, which = np.unique(terms.degrees, return_inverse=True)
        nodes = stdtrit(degrees[:, None], expit(u))
        for part in chunks(len(out), _MEAN_NODES, 2**18):
            z = (
                terms.locations[part, None]
                + terms.scales[part, None] * nodes[which[part]]
            )
            x = self._unwarp(z, np.arange(part.start, part.stop))
            out[part] = self.axis.snap(x) @ (weights / weights.sum())
        return np.add.reduceat(out * self._weights, self._starts[:-1])

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """N draws from each law."""
        terms, rows = self.terms, np.arange(len(self)).repeat(n)
        k = draw_in_runs(terms.log_weights, terms.rows, rows, rng)
        z = terms.locations[k] + terms.scales[k] * rng.standard_t(terms.degrees[k])
        return self.axis.snap(self._unwarp(z, k)).reshape(len(self), n)


def _student_pdf(t: Array, heights: Array, degrees: int) -> Array:
    log_pdf = log_student_constant(1, degrees) - (degrees + 1) / 2 * np.log1p(
        t * t / degrees
    )
    return heights * np.exp(np.maximum(log_pdf, -700))


def _cdf_and_pdf(t: Array, heights: Array, degrees: int) -> list[Array]:
    return [student_cdf(t, degrees), _student_pdf(t, heights, degrees)]
