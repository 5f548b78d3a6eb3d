"""A finite mixture over states and warped coordinates.

Component k gives the states independent probabilities, and the coordinates a Student law:
``p(s, z) = sum_k w_k prod_j rate_k(s_j) t(z - sum_j shift(s_j); mean_k, covariance_k)``.
A linked column has no rates of its own: it follows its parent, by a table.
The states of all columns are numbered through, as *slots*; a missing state is -1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from .._numerics.caches import without_caches
from .._numerics.rows import number_rows
from .._typing import Array
from .incomplete import draw_missing, observed_distances
from .links import Link, without_children
from .runs import draw_columns

#: Degrees of freedom of every component. Tuned on real tables, where 8 to 40 do alike.
DEGREES = 16
_MAX_DENSE_SLOTS = 256


def log_student_constant(d: Array | int, degrees: float = DEGREES) -> Array:
    """Log of the height of the standard Student density in d dimensions."""
    return (
        gammaln((degrees + d) / 2)
        - gammaln(degrees / 2)
        - d / 2 * np.log(degrees * np.pi)
    )


@dataclass(eq=False)
class Students:
    """The parameters of k components, with d coordinates and L slots.

    Attributes
    ----------
    weights : ndarray of shape (k,)
    means : ndarray of shape (k, d)
    roots : ndarray of shape (k, d (d + 1) / 2)
        The Cholesky factors of the scale matrices, packed in single precision.
    rates : ndarray of shape (k, L)
        Proportional to the probability of each state, within a column.
    starts : ndarray of shape (n_state_columns + 1,)
        The first slot of each column of states, and then L.
    shifts : ndarray of shape (L, d) or None
        What each state adds to the coordinates.
    links : sequence of Link
        Disjoint pairs of columns of states. No child shifts the coordinates.
    """

    weights: Array
    means: Array
    roots: Array
    rates: Array
    starts: Array
    shifts: Array | None = None
    links: Sequence[Link] = ()

    __getstate__ = without_caches

    @classmethod
    def pack(
        cls,
        weights: Array,
        means: Array,
        covariances: Array,
        rates: Array,
        starts: Array,
        shifts: Array | None = None,
    ) -> Self:
        """From full scale matrices (k, d, d)."""
        i, j = np.tril_indices(means.shape[1])
        roots = np.linalg.cholesky(covariances)[:, i, j].astype(np.float32)
        rates = rates.astype(np.float32)
        return cls(weights / weights.sum(), means, roots, rates, starts, shifts)

    @classmethod
    def join(cls, weights: Array, parts: Sequence[Self]) -> Self:
        """The weighted mixture of mixtures that have the same shifts and links."""
        shares = weights / weights.sum()
        return replace(
            parts[0],
            weights=np.hstack(
                [w * p.weights for w, p in zip(shares, parts, strict=True)]
            ),
            means=np.vstack([part.means for part in parts]),
            roots=np.vstack([part.roots for part in parts]),
            rates=np.vstack([part.rates for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_bytes(self) -> int:
        """The size of the parameters."""
        return (
            self.weights.nbytes
            + self.means.nbytes
            + self.roots.nbytes
            + self.rates.nbytes
            + sum(link.table.nbytes for link in self.links)
        )

    @cached_property
    def _matrices(self) -> tuple[Array, Array, Array]:
        """The scale matrices, their inverses and their log determinants."""
        k, d = self.means.shape
        roots = np.zeros((k, d, d))
        roots[:, *np.tril_indices(d)] = self.roots
        return roots @ roots.mT, *invert(roots)

    @cached_property
    def _log_rates(self) -> Array:
        rates = normalise(self.rates.astype(float), self.starts)
        for parent, child, table in self.links:
            rates[:, self._slots(child)] = rates[:, self._slots(parent)] @ table
        return np.log(rates)

    def _slots(self, column: int) -> slice:
        return slice(*self.starts[column : column + 2])

    @cached_property
    def shifting(self) -> Array:
        """The columns of states that shift the coordinates."""
        if self.shifts is None:
            return np.empty(0, np.intp)
        moved = self.shifts.any(axis=1)
        return np.flatnonzero(np.logical_or.reduceat(moved, self.starts[:-1]))

    def without_shifts(self, columns: Array) -> Self:
        """For rows that miss these columns: a component for each of their states instead."""
        assert self.shifts is not None
        roots, rates, weights, means = self.roots, self.rates, self.weights, self.means
        shifts = self.shifts.copy()
        for j in columns:
            own, size = self._slots(j), np.diff(self.starts)[j]
            shares = normalise(rates.astype(float), self.starts)[:, own]
            weights = np.ravel(weights[:, None] * shares)
            means = (means[:, None] + self.shifts[own]).reshape(len(weights), -1)
            roots, rates = roots.repeat(size, axis=0), rates.repeat(size, axis=0)
            # Each is sure of its state, for the sake of a child.
            rates[:, own], shifts[own] = (
                np.tile(np.eye(size), (len(shares), 1)) + 1e-30,
                0,
            )
        return type(self)(weights, means, roots, rates, self.starts, shifts, self.links)

    def shift(self, slots: Array) -> Array:
        """What each row's states add to its coordinates, of shape (m, d)."""
        out = np.zeros((len(slots), self.means.shape[1]))
        for j in self.shifting:
            assert self.shifts is not None
            out += self.shifts[slots[:, j]]
        return out

    def log_priors(self, slots: Array) -> Array:
        """Log of each component's weight times its probability of the states, (k, m)."""
        out = np.log(self.weights)[:, None]
        if not (slots >= 0).any():
            return out
        free = without_children(slots, self.links)
        out = out + self._log_rates @ indicators(free, self.starts[-1])
        for parent, child, table in self.links:
            i, j = (slots[:, [parent, child]] - self.starts[[parent, child]]).T
            out += np.log(np.where((i >= 0) & (j >= 0), table[i.clip(0), j.clip(0)], 1))
        return out

    def distances(self, Z: Array) -> tuple[Array, Array]:
        """Squared distances of unshifted rows on their observed cells, and log volumes."""
        return observed_distances(Z, self.means, *self._matrices)

    def draw(
        self,
        Z: Array,
        slots: Array,
        components: Array,
        which: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Complete the rows ``which``, each from its component. Z is unshifted."""
        Z = draw_missing(
            Z, self.means, self._matrices[1], components, DEGREES, rng, which
        )
        slots, components = slots[which], components[which]
        parents, children = {}, {}
        for link in self.links:
            parents[link.parent] = children[link.child] = link
        for j in sorted(range(slots.shape[1]), key=children.__contains__):
            rows = np.flatnonzero(slots[:, j] < 0)
            laws, keys = self._log_rates[:, self._slots(j)], components[rows]
            if j in children:
                parent, _, table = children[j]
                laws, keys = np.log(table), slots[rows, parent] - self.starts[parent]
            elif (
                j in parents
            ):  # a law for each component and state of the child, or none
                _, child, table = parents[j]
                states = (slots[rows, child] - self.starts[child]).clip(-1)
                first, own = number_rows(np.c_[keys, states].astype(float))
                evidence = np.log(np.c_[table, np.ones(len(table))]).T
                laws, keys = laws[keys[first]] + evidence[states[first]], own
            if len(rows):
                slots[rows, j] = self.starts[j] + draw_columns(laws, keys, rng)
        return Z + self.shift(slots), slots


def invert(roots: Array) -> tuple[Array, Array]:
    """Inverses and log determinants from Cholesky factors, which keeps them definite."""
    whiteners, diagonals = np.linalg.inv(roots), roots.diagonal(axis1=1, axis2=2)
    return whiteners.mT @ whiteners, 2 * np.log(diagonals).sum(axis=1)


def log_student(
    distances: Array, log_dets: Array, d: Array, log_weights: Array
) -> Array:
    """Weighted log densities (k, m) of rows with d (m,) cells; overwrites ``distances``."""
    sizes = np.arange(d.max(initial=0) + 1)
    powers = (DEGREES + sizes) / 2
    constants = log_student_constant(sizes) + powers * np.log(DEGREES)
    distances += DEGREES
    out = np.log(distances, out=distances)
    out *= -powers[d]
    out -= log_dets / 2
    out += constants[d] + log_weights
    return out


def indicators(slots: Array, n_slots: int) -> Array:
    """Which rows have each state, of shape (L, n); sparse if there are many states."""
    rows, columns = (slots >= 0).nonzero()
    if n_slots > _MAX_DENSE_SLOTS:
        ones = np.ones(len(rows), np.float32)
        return sparse.csr_array(
            (ones, (slots[rows, columns], rows)), (n_slots, len(slots))
        )
    out = np.zeros((n_slots, len(slots)), np.float32)
    out[slots[rows, columns], rows] = 1
    return out


def normalise(rates: Array, starts: Array) -> Array:
    """Rates (..., L) scaled to sum to 1 over the states of each column."""
    totals = np.add.reduceat(rates, starts[:-1], axis=-1)
    return rates / totals.repeat(np.diff(starts), axis=-1)
