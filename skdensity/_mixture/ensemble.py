"""A weighted ensemble of members, on whole rows with missing cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._numerics.rows import number_rows
from .._typing import Array
from .columns import Columns
from .member import N_NODES, Member, Query, Terms
from .runs import draw_columns, log_sum_runs
from .sections import Sections

# A conditional leaves out the terms that weigh less than this.
_LOG_NEGLIGIBLE = np.log(1e-8)
_BATCH = 2**21
# The last members, whose columns are independent.
_N_BROAD = 2
# The nats by which members may differ on a row that all of them know. A convention.
_SLACK, _SLACK_PER_COORDINATE = 10, 2


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Members with weights that sum to 1. Rows have every column, and NaN where missing.

    With a ``target``, the law of that column given the others is the members' own,
    averaged with their weights rather than by Bayes' rule. But a member that finds the
    given cells far less likely than the rest do is extrapolating, and loses its say.
    """

    columns: Columns
    weights: Array
    members: Sequence[Member]
    target: Array | None = None

    def _query(self, X: Array) -> Query:
        return Query(*self.columns.split(X), self.columns.steps)

    def _member_scores(self, X: Array) -> Array:
        first, which = number_rows(X)
        query = self._query(X[first])
        scores = np.array([member.log_pdf(query) for member in self.members])
        return scores[:, which] if len(first) < len(X) else scores

    def _batches(self, n_rows: int) -> Iterator[slice]:
        return chunks(
            n_rows, N_NODES * len(self.columns.axes) + len(self.members), _BATCH
        )

    def _log_shares(self, X: Array) -> tuple[Array, Array]:
        """Each member's log density at the rows, and its share of the ensemble's."""
        scores = self._member_scores(X)
        log_weights = np.log(self.weights)[:, None]
        if self.target is None:
            return scores, scores + log_weights
        without = X.copy()
        without[:, self.target] = np.nan
        evidence = (
            scores
            if np.isnan(X[:, self.target]).all()
            else self._member_scores(without)
        )
        joint = evidence + log_weights
        fitted = log_sum_exp(joint[:-_N_BROAD].copy(), 0)
        slack = _SLACK + _SLACK_PER_COORDINATE * len(self.columns.axes)
        say = log_weights + np.minimum(evidence - fitted + slack, 0)
        say -= log_sum_exp(say.copy(), 0)
        return scores, scores - evidence + log_sum_exp(joint, 0) + say

    def log_pdf(self, X: Array) -> Array:
        """Log density of the cells that each row has."""
        support, out = self.columns.support, np.empty(len(X))
        for rows in self._batches(len(X)):
            out[rows] = log_sum_exp(self._log_shares(X[rows])[1], 0)
        out[((support.low > X) | (support.high < X)).any(axis=1)] = -np.inf
        return out

    def complete(self, X: Array, which: Array, rng: np.random.Generator) -> Array:
        """The rows that ``which`` names, with their missing cells drawn given the others."""
        shares = np.hstack(
            [self._log_shares(X[rows])[1] for rows in self._batches(len(X))]
        )
        choices = draw_columns(shares.T, which, rng)
        out = X[which]
        for k in np.unique(choices):
            draws = np.flatnonzero(choices == k)
            rows, own = np.unique(which[draws], return_inverse=True)
            drawn = self.members[k].draw(self._query(X[rows]), own, rng)
            out[draws] = np.where(
                np.isnan(out[draws]), self.columns.join(*drawn), out[draws]
            )
        return out

    def sections(self, X: Array, column: int) -> Sections:
        """For each row, the law of a coordinate that it misses."""
        columns, j = self.columns, column - self.columns.n_states
        query, (scores, shares) = self._query(X), self._log_shares(X)
        shares -= log_sum_exp(shares.copy(), 0)
        # The broad members keep the tails, however light they are.
        floors = scores + _LOG_NEGLIGIBLE - shares
        floors[-_N_BROAD:] = -np.inf
        parts = []
        for k, member in enumerate(self.members):
            terms = member.terms(query, j, floors[k])
            log_weights = terms.log_weights + (shares[k] - scores[k])[terms.rows]
            parts.append(terms._replace(log_weights=log_weights))
        terms = Terms(*map(np.concatenate, zip(*parts, strict=True)))
        owners = np.arange(len(parts)).repeat([len(part.rows) for part in parts])
        order = terms.rows.argsort(kind="stable")
        terms = Terms(*(values[order] for values in terms))
        totals = log_sum_runs(terms.log_weights, terms.rows)[terms.rows]
        return Sections(
            columns.axes[j],
            [member.warp[[j]] for member in self.members],
            owners[order],
            terms._replace(log_weights=terms.log_weights - totals),
        )
