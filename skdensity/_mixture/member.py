"""One member of the ensemble: a finite mixture behind a warp."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._numerics.rows import number_rows
from .._typing import Array
from .runs import draw_in_runs, log_sum_runs, places_in_runs
from .students import DEGREES, Students, log_student
from .warps import Warp

#: Quadrature nodes in the cell of a row that has values on lattices.
N_NODES = 8
# Terms (components times nodes) that are held at once.
_BATCH = 2**20
# With this many nodes for each component, it is quicker to repeat the components than the rows.
_MANY_NODES = 64


@cache
def cell_levels(n_nodes: int, d: int) -> Array:
    """Points (n_nodes, d) of the unit cube: a Latin hypercube, symmetric about its centre."""
    rng, half = np.random.default_rng(0), n_nodes // 2
    design = np.empty((0, half))
    for _ in range(d):
        offsets = rng.permuted(np.tile(np.arange(half) + 0.5, (32, 1)), axis=1)
        offsets *= rng.choice([-1, 1], offsets.shape)
        overlap = ((offsets @ design.T) ** 4).sum(axis=1)
        design = np.r_[design, [offsets[overlap.argmin()]]]
    return 0.5 + np.r_[design.T, -design.T] / n_nodes


class Query:
    """Rows to evaluate: slots (m, s), and coordinates (m, d) on lattices of these steps.

    Members that share a warp share its work. So do rows that differ only in states, and
    equal values of a column.
    """

    def __init__(self, slots: Array, U: Array, steps: Array, n_nodes: int = N_NODES):
        self.slots = slots
        first, self.points = number_rows(U)
        missing = np.isnan(U[first])
        self._values, self._cells = _tabulate(U[first])
        self._steps = steps * ~missing.all(axis=0)
        self.n_nodes = n_nodes if self._steps.any() else 1
        self.n_observed = (~missing).sum(axis=1)
        #: Whether some rows have the same coordinates.
        self.shared = len(first) < len(U)
        self._last: tuple[Warp, Array, Array] | None = None

    def __len__(self) -> int:
        return len(self.slots)

    def nodes(self, warp: Warp) -> tuple[Array, Array]:
        """The warped nodes (n_nodes, p, d) of the distinct points, and their log weights."""
        if self._last is None or self._last[0] is not warp:
            levels = cell_levels(max(self.n_nodes, 2), len(self._steps))
            Z, log_weights = warp.nodes(self._values, self._steps, levels)
            log_weights[:, np.isnan(self._values)] = 0
            Z, log_weights = (
                table.reshape(len(table), -1).take(self._cells, axis=1)
                for table in (Z, log_weights)
            )
            log_weights = np.einsum("npd->np", log_weights) - np.log(self.n_nodes)
            self._last = warp, Z, log_weights
        return self._last[1:]


def _tabulate(U: Array) -> tuple[Array, Array]:
    """Each column's sorted distinct values, padded with NaN; and each cell's flat place."""
    order, columns = U.T.argsort(axis=1).T, np.arange(U.shape[1])
    ordered = U[order, columns]
    ranks = np.zeros(U.shape, np.intp)
    np.cumsum((ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1]), 0, out=ranks[1:])
    values = np.full((ranks.max(initial=0) + 1, len(columns)), np.nan)
    cells = np.empty_like(ranks)
    values[ranks, columns], cells[order, columns] = (
        ordered,
        ranks * len(columns) + columns,
    )
    return values, cells


class Terms(NamedTuple):
    """Student laws of one warped coordinate, of which each row has several."""

    rows: Array
    log_weights: Array
    locations: Array
    scales: Array
    degrees: Array


@dataclass(frozen=True, eq=False)
class Member:
    """The law of the states and coordinates, when the warped ones follow ``mixture``."""

    warp: Warp
    mixture: Students

    def _batches(self, query: Query) -> Iterator[tuple[Array, Array]]:
        """Yield row numbers and slots, for every value of the shifting states a row misses."""
        mixture, sizes = self.mixture, np.diff(self.mixture.starts)
        shifting = mixture.shifting
        repeats = np.where(query.slots[:, shifting] < 0, sizes[shifting], 1)
        size = repeats.prod(axis=1).mean() * query.n_nodes
        size *= len(mixture) + mixture.means.shape[1]
        for part in chunks(len(query), int(size), _BATCH):
            rows, slots = np.arange(part.start, part.stop), query.slots[part]
            for j, own in zip(shifting, repeats.T, strict=True):
                if (counts := own[rows]).max() > 1:
                    rows, slots = rows.repeat(counts), slots.repeat(counts, axis=0)
                    states = mixture.starts[j] + places_in_runs(counts)
                    slots[:, j] = np.where(slots[:, j] < 0, states, slots[:, j])
            yield rows, slots

    def _nodes(
        self, query: Query, rows: Array, slots: Array
    ) -> tuple[Array, Array, Array]:
        """Unshifted nodes, their log weights and their numbers of cells, node by node."""
        (Z, log_weights), points = query.nodes(self.warp), query.points[rows]
        Z = Z.take(points, axis=1)
        if len(self.mixture.shifting):
            Z -= self.mixture.shift(slots)
        return (
            Z.reshape(len(Z) * len(rows), -1),
            log_weights[:, points].ravel(),
            np.tile(query.n_observed[points], len(Z)),
        )

    def _log_kernels(self, query: Query, rows: Array, slots: Array) -> Array:
        """The weighted log density of each component at each node: (k, n_nodes, m)."""
        Z, log_weights, n_observed = self._nodes(query, rows, slots)
        terms = log_student(*self.mixture.distances(Z), n_observed, log_weights)
        return terms.reshape(len(terms), -1, len(rows))

    def log_pdf(self, query: Query) -> Array:
        """Log density of the cells that each row has."""
        mixture, out = self.mixture, np.empty(len(query))
        if not query.n_observed.any():
            for part in chunks(len(query), len(mixture), _BATCH):
                out[part] = log_sum_exp(mixture.log_priors(query.slots[part]), 0)
            return out
        hidden = mixture.shifting[(query.slots[:, mixture.shifting] < 0).all(axis=0)]
        if len(hidden) and len(query) * query.n_nodes > _MANY_NODES * len(mixture):
            return Member(self.warp, mixture.without_shifts(hidden)).log_pdf(query)
        for rows, slots in self._batches(query):
            first = own = np.arange(len(rows))
            if query.shared:
                points = np.c_[query.points[rows], slots[:, mixture.shifting]]
                first, own = number_rows(points.astype(float))
            terms = self._log_kernels(query, rows[first], slots[first])
            terms = log_sum_exp(terms, 1) if query.n_nodes > 1 else terms[:, 0]
            if len(first) < len(own):
                terms = terms[:, own]
            terms += mixture.log_priors(slots)
            out[rows[0] : rows[-1] + 1] = log_sum_runs(
                log_sum_exp(terms, 0), rows - rows[0]
            )
        return out

    def terms(self, query: Query, j: int, floors: Array) -> Terms:
        """The laws of the missing coordinate j, weighted by the density of each row.

        Those whose log weight is under the row's ``floors`` are left out.
        """
        mixture, parts = self.mixture, []
        for rows, slots in self._batches(query):
            Z, log_weights, n_observed = self._nodes(query, rows, slots)
            distances, log_dets = mixture.distances(Z)
            terms = log_student(distances.copy(), log_dets, n_observed, log_weights)
            stacked = terms.reshape(len(terms), -1, len(rows))
            stacked += mixture.log_priors(slots)[:, None]
            k, node = (stacked >= floors[rows]).reshape(terms.shape).nonzero()
            # The distance is quadratic in the coordinate, so two values of it tell all.
            needed, at = np.unique(node, return_inverse=True)
            sides = np.tile(Z[needed], (2, 1))
            sides[:, j] = np.repeat([-1, 1], len(needed))
            sides, joint_dets = mixture.distances(sides)
            joint_dets = np.broadcast_to(joint_dets, sides.shape)
            variances = np.exp(joint_dets[k, at] - log_dets[k, node])
            locations = variances * (sides[k, at] - sides[k, at + len(needed)]) / 4
            degrees, own = DEGREES + n_observed[node], node % len(rows)
            parts.append(
                Terms(
                    rows[own],
                    terms[k, node],
                    locations + mixture.shift(slots)[own, j],
                    np.sqrt(variances * (DEGREES + distances[k, node]) / degrees),
                    degrees,
                )
            )
        return Terms(*map(np.concatenate, zip(*parts, strict=True)))

    def draw(
        self, query: Query, which: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Slots and coordinates drawn given the rows that ``which`` names, in its order."""
        mixture, drawn = self.mixture, query.slots[which]
        Z = np.empty((len(which), mixture.means.shape[1]))
        for rows, slots in self._batches(query):
            draws = np.flatnonzero((rows[0] <= which) & (which <= rows[-1]))
            terms = (
                self._log_kernels(query, rows, slots)
                + mixture.log_priors(slots)[:, None]
            )
            flat, size = terms.T.ravel(), terms[..., 0].size
            picks = draw_in_runs(
                flat, (rows - rows[0]).repeat(size), which[draws] - rows[0], rng
            )
            picks, pairs = np.unique(picks, return_inverse=True)
            own, node, components = np.unravel_index(picks, terms.T.shape)
            nodes = self._nodes(query, rows, slots)[0][node * len(rows) + own]
            Z[draws], drawn[draws] = mixture.draw(
                nodes, slots[own], components, pairs, rng
            )
        return drawn, self.warp.inverse(Z)
