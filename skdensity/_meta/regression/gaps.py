"""Missing cells of a kind that the training rows did not prepare a regressor for.

A regressor learns what a gap means only in a column that often had gaps. Elsewhere it
would take the cell for a middling one, and be sure of it. So such a row is completed in
several ways, by predictive mean matching, and gets the mixture of their laws.

References
----------
R. J. A. Little, "Missing-data adjustments in large surveys".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._data.layout import patterns
from ..._distributions.conditionals import Conditionals, InParts
from ..._numerics.chunks import chunks
from ..._typing import Array
from ..design import Design

# The gaps from which a column's flag is learned: two leaves of the trees of the spread.
_LEARNED_GAPS = 30
# Limits on the work: the training rows that lend their cells, and those that lend to one.
_MAX_DONORS, _MAX_COMPLETIONS = 2000, 32
# The ridge penalty of the matching, in rows. A convention, for columns of unit scale.
_PENALTY = 10.0
# These leave a quantile within 1e-10 of the range of the parts' quantiles.
_BISECTIONS = 34


@dataclass(frozen=True, eq=False)
class Donors:
    """Some training rows (n, d), and whether each column's gaps are theirs to fill."""

    design: Design
    rows: Array
    unprepared: Array

    @classmethod
    def of(cls, design: Design, X: Array, weights: Array) -> Self:
        """From the encoded training rows."""
        rare = np.isnan(X).sum(axis=0) < _LEARNED_GAPS
        varies = np.fmin.reduce(X) < np.fmax.reduce(X)
        uneven, rng = np.ptp(weights) > 0, np.random.default_rng(0)
        picked = rng.choice(
            len(X), min(len(X), _MAX_DONORS), uneven, weights / weights.sum()
        )
        return cls(design, X[picked], rare & varies)

    def needed(self, X: Array) -> Array:
        """Whether each row has a gap to fill."""
        return np.isnan(X) @ self.unprepared

    def complete(self, X: Array) -> Array:
        """Each row with the cells of each of its donors, of shape (m, k, d).

        Its donors are those whose other cells predict the missing ones most alike.
        """
        (F, owners), Q = self._scores(self.rows), self._scores(X)[0]
        F, Q = F - F.mean(axis=0), Q - F.mean(axis=0)
        k, gram = min(_MAX_COMPLETIONS, int(np.sqrt(len(F)))), F.T @ F
        out = X[:, None].repeat(k, axis=1)
        for group, known in patterns(np.where(self.unprepared, X, 0)):
            seen = np.isin(owners, known)
            penalised = gram[np.ix_(seen, seen)] + _PENALTY * np.eye(seen.sum())
            slopes = np.linalg.solve(penalised, gram[np.ix_(seen, ~seen)])
            theirs = F[:, seen] @ slopes
            hidden = ~np.isin(np.arange(X.shape[1]), known)
            for part in chunks(len(group), len(F), 2**20):
                rows = group[part]
                own = Q[np.ix_(rows, seen)] @ slopes
                distances = (theirs**2).sum(axis=1) - 2 * own @ theirs.T
                nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
                out[rows] = np.where(hidden, self.rows[nearest], out[rows])
        return out

    def _scores(self, X: Array) -> tuple[Array, Array]:
        """The design's compact form, and the column that each of its entries stands for."""
        numbers, labels = self.design.numbers, self.design.labels
        blocks = [
            Design(
                {j: numbers[j]} if j in numbers else {},
                {j: labels[j]} if j in labels else {},
            ).compact(X)
            for j in range(X.shape[1])
        ]
        owners = np.repeat(np.arange(len(blocks)), [b.shape[1] for b in blocks])
        return np.hstack(blocks).astype(float), owners


@dataclass(frozen=True, eq=False)
class Pooled(Conditionals):
    """For each row, the even mixture of ``size`` consecutive ``laws``.

    ``snap`` moves values that are all but on an atom onto it.
    """

    laws: Conditionals
    size: int
    snap: Callable[[Array], Array]

    def __len__(self) -> int:
        return len(self.laws) // self.size

    def _each(self, method: Callable[[Array], Array], values: Array) -> Array:
        out = method(values.repeat(self.size, axis=0))
        return out.reshape(len(self), self.size, -1)

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        terms = self._each(self.laws.log_pdf, y)
        return np.logaddexp.reduce(terms, axis=1) - np.log(self.size)

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        return self._each(self.laws.cdf, y).mean(axis=1)

    def ppf(self, q: Array) -> Array:
        """Quantiles, by bisection, since the cdf of whole numbers has no slope."""
        quantiles = self._each(self.laws.ppf, q)
        low, high = quantiles.min(axis=1), quantiles.max(axis=1)
        high = np.where(self.cdf(low) >= q, low, high)
        for _ in range(_BISECTIONS):
            middle = low / 2 + high / 2
            below = self.cdf(middle) < q
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return self.snap(high.ravel()).reshape(q.shape)

    def mean(self) -> Array:
        """Each law's mean."""
        return self.laws.mean().reshape(len(self), self.size).mean(axis=1)


@dataclass(frozen=True, eq=False)
class Interleaved(InParts):
    """The laws ``chosen`` at the rows of a mask, and ``others`` at the rest."""

    mask: Array
    chosen: Conditionals
    others: Conditionals

    def __len__(self) -> int:
        return len(self.mask)

    def _apply(self, method: str, *arguments: Array) -> Array:
        out = np.empty(arguments[0].shape if arguments else len(self))
        for rows, laws in (self.mask, self.chosen), (~self.mask, self.others):
            out[rows] = getattr(laws, method)(*(a[rows] for a in arguments))
        return out
