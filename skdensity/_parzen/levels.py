"""The Parzen estimate of a table with levels: a product of kernels over all columns.

References
----------
Aitchison and Aitken, "Multivariate binary discrimination by the kernel method".
Wang and van Ryzin, "A class of smooth estimators for discrete distributions".
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.signal import lfilter

from .._data.layout import equal_rows
from .._data.support import Support
from .._distributions.base import Distribution, draw_indices, no_density_at
from .._distributions.conditionals import Batched, Conditionals, without_feature
from .._numerics.chunks import chunks
from .._numerics.logs import UNDERFLOW, log_sum_exp
from .._numerics.rows import number_rows
from .._sums import blocked
from .._sums.leave_one_out import ISOLATED, log_self_terms
from .._typing import Array
from .distribution import KernelMixture

# Queries with the same states get an engine of their own from this many pairs on.
_MANY_PAIRS = 2**19


@dataclass(frozen=True, eq=False)
class LevelKernel:
    """Moves a row from level s to another, t, with probability ``p[t] * smoothing**distance``.

    The distance is 1 between labels, and the difference of ranks if the levels are
    ordered. As much mass enters a level as leaves it, so the frequencies p are kept. A
    smoothing of 0 keeps the levels apart, and one of 1 ignores them.
    """

    frequencies: Array
    ordered: bool
    smoothing: float

    @cached_property
    def _stay(self) -> Array:
        p, rate = self.frequencies, self.smoothing
        if not self.ordered:
            return 1 - rate * (1 - p)
        below, above = (lfilter([0, rate], [1, -rate], a) for a in (p, p[::-1]))
        return np.maximum(1 - below - above[::-1], p)

    def transitions(self, to: Array, start: Array) -> Array:
        """The probability of each move, for arrays of levels that broadcast."""
        distance = np.abs(to - start) if self.ordered else 1
        moves = self.frequencies[to] * np.maximum(self.smoothing**distance, 1e-300)
        return np.where(to == start, self._stay[start], moves)

    def log_transitions(self, to: Array, start: Array) -> Array:
        """Their logarithms."""
        with np.errstate(divide="ignore"):
            return np.log(self.transitions(to, start))

    def sample(self, start: Array, rng: np.random.Generator) -> Array:
        """Move each row."""
        out, levels = np.empty(len(start)), np.arange(len(self.frequencies))
        for rows in equal_rows(start):
            out[rows] = draw_indices(
                self.transitions(levels, start[rows[0]]), len(rows), rng
            )
        return out


@dataclass(eq=False)
class LevelMixture(Distribution):
    """One product kernel on each row. The states come first, then the coordinates.

    Attributes
    ----------
    states : ndarray of int, of shape (n, k)
    kernels : sequence of k LevelKernel
    weights : ndarray of shape (n,)
    continuous : KernelMixture or None
        The kernels on the same rows' coordinates, with the same weights.
    """

    states: Array
    kernels: Sequence[LevelKernel]
    weights: Array
    continuous: KernelMixture | None

    def __post_init__(self) -> None:
        self._k = len(self.kernels)
        self.support = Support.everywhere(self._k)
        if self.continuous is not None:
            self.support = self.support.beside(self.continuous.support)

    @cached_property
    def _cells(self) -> tuple[Array, Array]:
        """The distinct rows of states, and the number of each row among them."""
        first, which = number_rows(self.states.astype(float))
        return self.states[first], which

    def _log_level_terms(self, S: Array, cells: Array) -> Array:
        """Log of the level kernels' product (m, cells); NaN in S is integrated out."""
        tables, columns, size = [], [], 0
        for kernel, to, start in zip(self.kernels, S.T, cells.T, strict=True):
            levels, which = np.unique(to, return_inverse=True)
            known = np.nan_to_num(levels).astype(np.intp)[:, None]
            tables.append(
                np.where(
                    np.isnan(levels)[:, None], 0, kernel.log_transitions(known, start)
                )
            )
            columns.append(which + size)
            size += len(levels)
        picks = np.ravel(columns, order="F")
        pointers = np.arange(0, len(picks) + 1, self._k)
        chosen = sparse.csr_array(
            (np.ones(len(picks)), picks, pointers), (len(S), size)
        )
        return chosen @ np.vstack(tables)

    def _log_row_factors(self, S: Array) -> Array:
        """The same for every row, of shape (m, n)."""
        cells, which = self._cells
        return self._log_level_terms(S, cells).take(which, axis=1)

    def _weighted(
        self, log_factors: Array
    ) -> tuple[Array, Array, KernelMixture | None, float]:
        """The rows that keep a weight, those weights, their kernels, and the log total."""
        log_weights = log_factors + np.log(self.weights)
        top, continuous = log_weights.max(), self.continuous
        kept = np.flatnonzero(log_weights > -np.inf)
        weights = np.exp(np.maximum(log_weights[kept] - top, UNDERFLOW / 2))
        if continuous is not None:
            centers = replace(continuous.centers[kept], weights=weights)
            continuous = replace(continuous, centers=centers)
        with np.errstate(divide="ignore"):
            return (
                kept,
                weights,
                continuous,
                top + np.log(weights.sum() / self.weights.sum()),
            )

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        S, U, n = X[:, : self._k], X[:, self._k :], len(self.states)
        first, which = number_rows(S)
        if self.continuous is None:
            cells, members = self._cells
            log_weights = np.log(
                np.bincount(members, self.weights) / self.weights.sum()
            )
            out = np.empty(len(first))
            for rows in chunks(len(first), len(cells), 2**20):
                out[rows] = log_sum_exp(
                    self._log_level_terms(S[first[rows]], cells) + log_weights
                )
            return out[which]
        out, sizes = np.full(len(X), -np.inf), np.bincount(which)
        many = (sizes * n >= _MANY_PAIRS) & (sizes >= 32)
        for group in np.flatnonzero(many):
            kept, _, law, log_mass = self._weighted(
                self._log_row_factors(S[[first[group]]])[0]
            )
            if law is not None and len(kept):
                out[which == group] = log_mass + law.log_pdf(U[which == group])
        rest = np.flatnonzero(~many[which])
        out[rest] = self._log_sum(X[rest]) - np.log(self.weights.sum())
        return out

    def _log_sum(self, X: Array, own: Array | None = None) -> Array:
        """Log of the sum of all terms, without that of the row ``own`` for each query."""
        assert self.continuous is not None
        centers, support = self.continuous.centers, self.continuous.support
        S, U, out = X[:, : self._k], X[:, self._k :], np.full(len(X), -np.inf)
        for columns in chunks(len(centers), values=2**11):
            part = centers[columns]
            for rows in chunks(len(X), len(part), 2**18):
                terms = blocked.folded_terms(part, U[rows], support)
                terms += self._log_level_terms(S[rows], self.states[columns])
                if own is not None:
                    terms[
                        own[rows, None] == np.arange(columns.start, columns.stop)
                    ] = -np.inf
                out[rows] = np.logaddexp(out[rows], log_sum_exp(terms))
        return np.where(
            support.contains(U), out - centers.bandwidth.log_volume, -np.inf
        )

    def leave_one_out(self, rows: Array, own: Array) -> Array:
        """Log density at some of the rows, once ``own`` is taken from that row's weight."""
        S, total = self.states[rows], self.weights.sum()
        pairs = zip(self.kernels, S.T, strict=True)
        log_self = np.sum([kernel.log_transitions(s, s) for kernel, s in pairs], axis=0)
        X = S.astype(float)
        if (law := self.continuous) is not None:
            X = np.c_[X, law.centers.points[rows]]
            log_self += log_self_terms(law.centers[rows], law.support)
            log_self -= law.centers.bandwidth.log_volume
        out = self.log_pdf(X) + np.log(total)
        share = np.exp(np.log(own) + log_self - out)
        with np.errstate(divide="ignore"):
            out += np.log1p(-share.clip(max=1))
            if law is not None and (isolated := share > ISOLATED).any():
                left = np.log((self.weights[rows] - own).clip(0)) + log_self
                others = self._log_sum(X[isolated], rows[isolated])
                out[isolated] = np.logaddexp(others, left[isolated])
        return out - np.log(total - own)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        rows = rng.choice(len(self.weights), n, p=self.weights / self.weights.sum())
        pairs = zip(self.kernels, self.states[rows].T, strict=True)
        S = np.transpose([kernel.sample(start, rng) for kernel, start in pairs])
        if self.continuous is None:
            return S
        return np.c_[S, self.continuous.sample_around(rows, rng)]

    def _with(self, states: Array, continuous: KernelMixture | None) -> Distribution:
        """The mixture on some of the states, with other continuous kernels."""
        if continuous is not None and not len(states):
            return continuous
        kernels = [self.kernels[j] for j in states]
        return replace(
            self, states=self.states[:, states], kernels=kernels, continuous=continuous
        )

    def marginal(self, features: Array) -> Distribution:
        """The mixture on those features, of which the states must come first."""
        coordinates, law = features[features >= self._k] - self._k, None
        if self.continuous is not None and len(coordinates):
            law = self.continuous.on(coordinates)
        return self._with(features[features < self._k], law)  # type: ignore[arg-type]

    def conditional(self, features: Array, values: Array) -> Distribution:
        """The mixture with each row weighed by its kernel at the values."""
        is_state, s = features < self._k, np.full((1, self._k), np.nan)
        s[0, features[is_state]] = values[is_state]
        rows, weights, law, _ = self._weighted(self._log_row_factors(s)[0])
        if not len(rows):
            raise no_density_at(values)
        if law is not None and not is_state.all():
            kept, weights, law = law.given(
                features[~is_state] - self._k, values[~is_state]
            )
            rows = rows[kept]
        rest = replace(self, states=self.states[rows], weights=weights)
        return rest._with(np.flatnonzero(np.isnan(s[0])), law)

    def conditionals(self, X: Array, feature: int) -> Conditionals:
        """For each row, the law of one coordinate given the other cells."""
        law, k = self.continuous, self._k
        if law is None or not law.has_simple_conditionals(feature - k):
            return super().conditionals(X, feature)

        def build(rows: Array) -> Conditionals:
            rows = without_feature(self, rows, feature)
            return law.weigh_rows(
                rows[:, k:], feature - k, self._log_row_factors(rows[:, :k])
            )

        return Batched.over(build, X, len(self.states))

    def with_smoothing(self, smoothing: Array) -> Self:
        """The same mixture with another smoothing for each state."""
        pairs = zip(self.kernels, smoothing, strict=True)
        return replace(self, kernels=[replace(k, smoothing=rate) for k, rate in pairs])
