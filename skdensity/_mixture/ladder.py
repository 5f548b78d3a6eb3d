"""Mixtures of 1, 2, 4, ... components behind one warp, each started by splitting the last."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from .._typing import Array
from .em import Components, Shares, expect, maximise
from .incomplete import draw_missing
from .member import N_NODES, cell_levels
from .moments import Moments
from .rows import Rows
from .runs import places_in_runs
from .shrinkage import shrink
from .students import DEGREES, Students, indicators, normalise
from .warps import Warp

#: Steps of EM for each size. More gain little: the ensemble makes up for them.
ITERATIONS = 8
# Steps for a single component, with complete rows and without.
_FIRST_ITERATIONS, _FILLING_ITERATIONS = 3, 12
# Missing cells are drawn afresh every so many steps; less often if a row misses more
# cells than that, since the work grows with the cube of their number.
_REFILL = 2
_SPLIT_ITERATIONS = 3
# Tuned on real tables: the log-normal spread of the columns' weights in a split, which
# makes the members differ; and the rows by which rates and shifts are shrunk.
_JITTER, _RATE_ROWS, _SHIFT_ROWS = 1.0, 1.0, 3.0
# In a split, how far apart states are, in standard deviations of a component.
_STATE_DISTANCE = 1.5
# Rates are shrunk towards a blend of the parent component's and those of all the rows.
_INHERITED = 0.7
# Warped values are cut off here, so that an outlier leaves single precision its digits.
_FENCE = 30.0


class Ladder:
    """The state of EM on one set of rows.

    Parameters
    ----------
    rows : Rows
    starts : ndarray
        The first slot of each column of states, and then the number of slots.
    warp : Warp
    rng : Generator
    shifting : ndarray of int
        The columns of states that shift the coordinates.
    classes : int or None
        A column of states whose classes are the first components.
    """

    def __init__(
        self,
        rows: Rows,
        starts: Array,
        warp: Warp,
        rng: np.random.Generator,
        shifting: Array | None = None,
        classes: int | None = None,
    ):
        self.counts, self.starts, self.rng = rows.counts, starts, rng
        self.missing = np.isnan(rows.U)
        nodes = warp.nodes(
            rows.U, rows.resolution, cell_levels(N_NODES, rows.U.shape[1])
        )
        Z = np.where(self.missing, 0, nodes[0].clip(-_FENCE, _FENCE))
        # Rounding drops the last bits, which depend on the units, lest EM amplify them.
        self.Z = _round(Z.mean(axis=0))
        self.variances = _round(Z.std(axis=0)) ** 2 if rows.resolution.any() else None
        if self.missing.any():
            self.Z[self.missing] = rng.standard_normal(self.missing.sum())

        self.indicators = indicators(rows.slots, starts[-1])
        self.frequencies = normalise(self.indicators @ self.counts + 0.5, starts)
        self.inherited = self.frequencies
        self.shifts: Array | None = None
        if shifting is not None and len(shifting):
            self.effects = _Effects(rows.slots, starts, shifting, self.frequencies)
            self.shifts = np.zeros((starts[-1], Z.shape[2]))
        self._load()
        owners = (
            np.zeros(len(rows), np.intp) if classes is None else rows.slots[:, classes]
        )
        self._assign(np.unique(owners, return_inverse=True)[1])

    def _offsets(self) -> Array | float:
        return (
            0.0
            if self.shifts is None
            else self.effects.design @ self.shifts[self.effects.slots]
        )

    def _load(self) -> None:
        self.moments = Moments(self.Z - self._offsets(), self.variances)

    def _assign(self, owners: Array) -> None:
        shares = np.zeros((owners.max() + 1, len(owners)), np.float32)
        shares[owners, np.arange(len(owners))] = self.counts
        self.shares = Shares(shares, shares)

    def _step(self) -> None:
        regularise = partial(shrink, n_distinct=len(self.counts))
        self.components = components = maximise(self.moments, self.shares, regularise)
        log_priors = np.log(components.sizes + 0.2)[:, None]
        self.rates = np.empty((len(log_priors), 0))
        if self.starts[-1]:
            seen = self.shares.responsibilities @ self.indicators.T
            self.rates = normalise(seen + _RATE_ROWS * self.inherited, self.starts)
            log_priors = np.log(self.rates).astype(
                np.float32
            ) @ self.indicators + log_priors.astype(np.float32)
        self.shares = expect(self.moments, self.counts, components, log_priors, DEGREES)

    def _refill(self) -> None:
        """Draw each incomplete row's component, and then its missing cells."""
        rows = np.flatnonzero(self.missing.any(axis=1))
        cumulative = self.shares.responsibilities[:, rows].cumsum(axis=0)
        owners = (cumulative[:-1] < self.rng.random(len(rows)) * cumulative[-1]).sum(
            axis=0
        )
        before = self.moments.Z[rows]
        holed = np.where(self.missing[rows], np.nan, before)
        means, precisions = self.components.means, self.components.precisions
        drawn = draw_missing(holed, means, precisions, owners, DEGREES, self.rng)
        self.Z[rows] += drawn.clip(-_FENCE, _FENCE) - before.clip(-_FENCE, _FENCE)
        self._load()

    def fit(self, n_steps: int) -> Students:
        """Run EM from the present shares."""
        incomplete, first = self.missing.any(), len(self.shares.pulls) == 1
        if first:
            n_steps = _FILLING_ITERATIONS if incomplete else _FIRST_ITERATIONS
        interval = max(_REFILL, round(self.missing.sum() / len(self.counts)))
        for step in range(n_steps):
            if step and incomplete and (first or step % interval == 1):
                self._refill()
            if self.shifts is not None and step in {1, n_steps // 2, n_steps - 2}:
                self.shifts = self.shifts.copy()
                self.shifts[self.effects.slots] = self.effects.fit(
                    self.Z, self.shares, self.components
                )
                self._load()
            self._step()
        sizes, means, covariances, *_ = self.components
        used = sizes >= min(0.5, sizes.max())
        return Students.pack(
            sizes[used] + 0.2,
            means[used],
            covariances[used],
            self.rates[used],
            self.starts,
            self.shifts,
        )

    def split(self, k: int) -> None:
        """Deal about k components to the present ones by size, and place them by k-means."""
        rng, (n, d) = self.rng, self.Z.shape
        owners = self.shares.responsibilities.argmax(axis=0)
        sizes = np.bincount(owners)
        quotas = np.diff(np.floor(np.r_[0, sizes.cumsum()] * (k / n) + rng.random()))
        quotas = np.minimum(quotas.clip(1), sizes).astype(np.intp)
        parents = np.arange(len(sizes)).repeat(quotas)
        rank = places_in_runs(quotas)
        seeds = np.lexsort([rng.random(n), owners])[
            (sizes.cumsum() - sizes)[parents] + rank
        ]

        spread = np.sqrt(self.components.covariances.mean(axis=0).diagonal())
        weights = np.exp(_JITTER * rng.standard_normal(d + len(self.starts) - 1))
        points = (self.moments.Z * (weights[:d] / spread)).T
        if not sparse.issparse(self.indicators):
            scales = _STATE_DISTANCE * weights[d:].repeat(np.diff(self.starts))[:, None]
            points = np.r_[points, self.indicators * scales]
        # Each row chooses among the children of its own component.
        slots = np.minimum(np.arange(quotas.max())[:, None], quotas[owners] - 1)
        options = (quotas.cumsum() - quotas)[owners] + slots
        centers, columns = points.T[seeds], np.arange(n)
        for _ in range(_SPLIT_ITERATIONS):
            closeness = (centers @ points)[options, columns]
            closeness -= (np.vecdot(centers, centers) / 2)[options]
            children = options[closeness.round(6).argmax(axis=0), columns]
            members = sparse.csr_array(
                (self.counts, (children, columns)), (len(seeds), n)
            )
            centers = members @ points.T / (members.sum(axis=1)[:, None] + 1e-9)
        born, owners = np.unique(children, return_inverse=True)
        self._assign(owners)
        own = _INHERITED * self.rates[parents[born]]
        self.inherited = own + (1 - _INHERITED) * self.frequencies

    def sizes(self, top: int) -> list[int]:
        """The present size, and then those that double up to ``top``."""
        k = len(self.shares.pulls)
        halves = [top >> j for j in range(int(top).bit_length())]
        return [k, *(size for size in halves[::-1] if size >= 1.5 * k)]

    def climb(self, top: int, bottom: int = 1) -> Iterator[Students]:
        """Yield mixtures of those sizes. The ones under ``bottom`` only serve as starts."""
        later = self.sizes(top)[1:]
        yield self.fit(ITERATIONS)
        for k in later:
            self.split(k)
            yield self.fit(ITERATIONS if k >= bottom else _FIRST_ITERATIONS)


def _round(values: Array) -> Array:
    return np.rint(values * 2**22) / 2**22


class _Effects:
    """The regression of the coordinates on some columns of states, within components."""

    def __init__(
        self, slots: Array, starts: Array, shifting: Array, frequencies: Array
    ):
        self.slots = np.concatenate([np.arange(*starts[j : j + 2]) for j in shifting])
        own = slots[:, shifting.repeat(np.diff(starts)[shifting])]
        self.design = np.where(own < 0, frequencies[self.slots], own == self.slots)

    def fit(self, Z: Array, shares: Shares, components: Components) -> Array:
        """The shifts, by least squares with an intercept for each component."""
        pulls = shares.pulls.astype(float)
        totals, weights = pulls.sum(axis=1)[:, None] + 1e-9, pulls.sum(axis=0)
        design, size = self.design, len(self.slots)
        both = np.c_[design, Z]
        sums = pulls @ both
        within = (design.T * weights) @ both - (sums[:, :size] / totals).T @ sums
        return np.linalg.solve(
            within[:, :size] + _SHIFT_ROWS * np.eye(size), within[:, size:]
        )
