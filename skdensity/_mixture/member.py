"""One member of the ensemble: a finite mixture behind a warp."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._typing import Array
from .students import DEGREES, Students, draw_rows, log_student
from .warps import Warp

#: Quadrature nodes in the cell of a row that has values on lattices.
N_NODES = 8
# Terms (components times nodes) that are held at once.
_BATCH = 2**20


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


class Nodes(NamedTuple):
    """Weighted points at which rows are evaluated; ``rows`` names each one's, in order."""

    rows: Array
    slots: Array
    Z: Array
    log_weights: Array


class Terms(NamedTuple):
    """Student laws of one warped coordinate, of which each row has several."""

    rows: Array
    log_weights: Array
    locations: Array
    scales: Array
    degrees: Array


@dataclass(frozen=True, eq=False)
class Member:
    """The law of the states and coordinates, when the warped ones follow ``mixture``.

    Methods take the rows' slots (m, s), their coordinates (m, d) with NaN where they are
    missing, and the coordinates' lattice steps.
    """

    warp: Warp
    mixture: Students

    def _nodes(self, slots: Array, U: Array, steps: Array, n_nodes: int) -> Nodes:
        """Spread rows over their cells, and over the shifting states that they miss."""
        missing, d = np.isnan(U), U.shape[1]
        steps = steps * ~missing.all(axis=0)
        Z, log_weights = self.warp.nodes(U, steps, cell_levels(n_nodes, d))
        size = Z.shape[1]
        log_weights = np.where(missing[:, None], 0, log_weights).sum(axis=2).ravel()
        rows, Z = np.arange(len(U)).repeat(size), Z.reshape(len(U) * size, d)
        slots, starts = slots[rows], self.mixture.starts
        for j in self.mixture.shifting:
            if (unknown := slots[:, j] < 0).any():
                repeats = np.where(unknown, starts[j + 1] - starts[j], 1)
                own = np.arange(len(rows)).repeat(repeats)
                rows, slots, Z, log_weights = (
                    rows[own],
                    slots[own],
                    Z[own],
                    log_weights[own],
                )
                states = (
                    starts[j] + np.arange(len(own)) - (repeats.cumsum() - repeats)[own]
                )
                slots[:, j] = np.where(unknown[own], states, slots[:, j])
        return Nodes(
            rows, slots, Z - self.mixture.shift(slots), log_weights - np.log(size)
        )

    def _batches(self, slots: Array, steps: Array) -> list[slice]:
        mixture = self.mixture
        unknown = [j for j in mixture.shifting if (slots[:, j] < 0).any()]
        size = np.diff(mixture.starts)[unknown].prod() * (N_NODES if steps.any() else 1)
        return [*chunks(len(slots), int(size) * (len(mixture) + len(steps)), _BATCH)]

    def _log_terms(self, nodes: Nodes, distances: Array, log_dets: Array) -> Array:
        """Log of each component's share (k, n_nodes) of the density of the rows."""
        terms = log_student(distances, log_dets, (~np.isnan(nodes.Z)).sum(axis=1))
        terms += self.mixture.log_priors(nodes.slots)
        terms += nodes.log_weights
        return terms

    def log_pdf(
        self, slots: Array, U: Array, steps: Array, n_nodes: int = N_NODES
    ) -> Array:
        """Log density of the cells that each row has."""
        if np.isnan(U).all():
            priors = self.mixture.log_priors(slots)
            return np.broadcast_to(log_sum_exp(priors, 0), len(U))
        out = np.empty(len(U))
        for rows in self._batches(slots, steps):
            nodes = self._nodes(slots[rows], U[rows], steps, n_nodes)
            terms = self._log_terms(nodes, *self.mixture.distances(nodes.Z))
            out[rows] = log_sum_runs(log_sum_exp(terms, 0), nodes.rows)
        return out

    def terms(
        self, slots: Array, U: Array, steps: Array, j: int, floors: Array
    ) -> Terms:
        """The laws of the missing coordinate j, weighted by the density of each row.

        Those whose log weight is under the row's ``floors`` are left out.
        """
        parts = []
        for rows in self._batches(slots, steps):
            nodes = self._nodes(slots[rows], U[rows], steps, N_NODES)
            distances, log_dets = self.mixture.distances(nodes.Z)
            terms = self._log_terms(nodes, distances.copy(), log_dets)
            own, k = (terms >= floors[rows][nodes.rows]).T.nonzero()
            # The distance is quadratic in the coordinate, so two values of it tell all.
            Z = np.tile(nodes.Z, (2, 1, 1))
            Z[..., j] = [[-1], [1]]
            sides, joint_dets = self.mixture.distances(Z.reshape(-1, Z.shape[2]))
            log_ratios = (
                np.broadcast_to(joint_dets, sides.shape)[k, own] - log_dets[k, own]
            )
            variances = np.exp(log_ratios)
            locations = variances * (sides[k, own] - sides[k, own + len(nodes.Z)]) / 4
            degrees = DEGREES + (~np.isnan(nodes.Z)).sum(axis=1)[own]
            parts.append(
                Terms(
                    rows.start + nodes.rows[own],
                    terms[k, own],
                    locations + self.mixture.shift(nodes.slots)[own, j],
                    np.sqrt(variances * (DEGREES + distances[k, own]) / degrees),
                    degrees,
                )
            )
        return Terms(*map(np.concatenate, zip(*parts, strict=True)))

    def draw(
        self,
        slots: Array,
        U: Array,
        steps: Array,
        which: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Slots and coordinates drawn given the rows that ``which`` names, in its order."""
        drawn_slots, Z = slots[which], U[which]
        for rows in self._batches(slots, steps):
            draws = np.flatnonzero((rows.start <= which) & (which < rows.stop))
            nodes = self._nodes(slots[rows], U[rows], steps, N_NODES)
            terms = self._log_terms(nodes, *self.mixture.distances(nodes.Z))
            # One table with a line for each row: its nodes, each with every component.
            first = nodes.rows.searchsorted(np.arange(rows.stop - rows.start))
            place = np.arange(len(nodes.rows)) - first[nodes.rows]
            table = np.full((len(first), place.max() + 1, len(terms)), -np.inf)
            table[nodes.rows, place] = terms.T
            table = table.reshape(len(first), -1)
            own = which[draws] - rows.start
            picks = draw_rows(
                np.exp(table - table.max(axis=1, keepdims=True)), own, rng
            )
            picks, pairs = np.unique(
                first[own] * len(terms) + picks, return_inverse=True
            )
            node, components = np.divmod(picks, len(terms))
            Z[draws], drawn_slots[draws] = self.mixture.draw(
                nodes.Z[node], nodes.slots[node], components, pairs, rng
            )
        return drawn_slots, self.warp.inverse(Z)


def log_sum_runs(terms: Array, runs: Array) -> Array:
    """Log of the sum of the exponentials, within each run of equal labels 0, 1, ..."""
    starts = np.flatnonzero(np.diff(runs, prepend=-1))
    if len(starts) == len(runs):
        return terms
    top = np.maximum.reduceat(terms, starts)
    return top + np.log(np.add.reduceat(np.exp(terms - top[runs]), starts))
