"""Log densities of rows, in which training rows are not flattered."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._core.schema import Schema
from .._data.fallback import Fallback
from .._data.table import Table
from .._distributions.base import Distribution
from .._numerics.rows import look_up, row_keys
from .._typing import Array
from .members import Member, fit_member
from .observations import observations
from .tasks import completed_for

#: Most rows that one fold scores, and most other rows that the threshold looks at, unless
#: more are wanted.
MAX_SCORED = 10_000
# A density's own scores rank its training rows well if they are too high by less than
# this, in nats, at the median: a row's own kernel is then under half of its density.
_MILD_OPTIMISM = np.log(2)
# The rows on which the usual surprise of each column is measured, and its trimmed share.
_REFERENCE_ROWS, _TRIMMED = 400, 0.05


@dataclass(eq=False)
class HeldOutScores:
    """A density, and what its folds have shown about its training rows.

    Attributes
    ----------
    laws : list of Distribution
        The law of each fold that was fitted and, last, that of all the rows.
    keys : ndarray of shape (n,)
        The sorted hashes of the distinct training rows.
    folds, scores : ndarray of shape (n,)
        The fold that held each of them out and its score there; or -1 and NaN.
    own, fair : ndarray
        Matching quantiles of the held-out rows' scores, with and without them in the fit.
    reference : ndarray of shape (m, d)
        Some training rows, which show what is usual.
    """

    laws: list[Distribution]
    fallback: Fallback
    keys: Array
    folds: Array
    scores: Array
    reference: Array
    own: Array = field(default_factory=lambda: np.zeros(1))
    fair: Array = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def fit(
        cls, template: Any, schema: Schema, table: Table, n_folds: int, wanted: float
    ) -> tuple[Self, Member, tuple[Array, Array]]:
        """Fit all the rows, and then folds until ``wanted`` rows have been held out.

        Also give the fit of all the rows, and some training rows with their weights.
        """
        source, sample = observations(table.sample.X, table.sample)
        if len(source) < 2:
            raise ValueError("Held-out scores need two distinct rows; got 1 sample.")
        # In a random order, since sorted rows would mislead an inner search.
        rng = np.random.default_rng(0)
        sample = sample.take(rng.permutation(len(sample)))
        complete = completed_for(template, schema, table.with_sample(sample))
        member = fit_member(
            template, schema, table if complete.sample is sample else complete
        )

        X, weights, fallback = _one_nan(sample.X), sample.weights, Fallback.of(table)
        dealt, limit = (
            np.arange(len(X)) % n_folds,
            int(min(len(X), max(MAX_SCORED, wanted))),
        )
        laws: list[Distribution] = []
        folds, (scores, own) = np.full(len(X), -1), np.full((2, len(X)), np.nan)
        for fold in range(
            0 if isinstance(template, FrozenEstimator) else min(n_folds, len(X))
        ):
            part = table.with_sample(complete.sample.take(dealt != fold))
            laws.append(fit_member(template, schema, part).law)
            rows = np.flatnonzero(dealt == fold)[:limit]
            folds[rows], scores[rows] = fold, _score(laws[-1], fallback, X[rows])
            if len(rows := np.flatnonzero(folds >= 0)) >= wanted:
                new = rows[np.isnan(own[rows])]
                own[new] = _score(member.law, fallback, X[new])
                if np.median(own[rows] - scores[rows]) < _MILD_OPTIMISM:
                    break

        # Of equal rows, one that was held out speaks for all.
        order = np.argsort(folds < 0, kind="stable")
        keys, first = np.unique(row_keys(X)[order], return_index=True)
        reference = X[rng.choice(len(X), _REFERENCE_ROWS, p=weights / weights.sum())]
        first, laws = order[first], [*laws, member.law]
        self = cls(laws, fallback, keys, folds[first], scores[first], reference)
        if (both := ~np.isnan(own)).any():
            self.own, self.fair = np.sort(own[both]), np.sort(scores[both])
        rows = order if folds.min() >= 0 else np.arange(limit)
        return self, member, (X[rows], weights[rows])

    def __call__(self, X: Array) -> Array:
        """The score of each row, in which a missing cell counts as a typical one."""
        scores = self._observed(X := _one_nan(X))
        if (missing := np.isnan(X)).any():
            scores += self._usual_gaps(missing)
        return scores

    def _observed(self, X: Array) -> Array:
        scores = look_up(self.keys, self.scores, X, np.inf)
        trained = np.isnan(scores)
        if (rest := ~np.isfinite(scores)).any():
            scores[rest] = _score(self.laws[-1], self.fallback, X[rest])
        scores[trained] += np.interp(scores[trained], self.own, self.fair - self.own)
        return scores

    def _usual_gaps(self, missing: Array) -> Array:
        """The log density that the missing cells of each row usually have, given the rest.

        Without it, the units of a column would decide whether a gap in it is strange.
        """
        return -missing.astype(float) @ self._usual_surprises(
            np.flatnonzero(missing.any(axis=0))
        )

    def _usual_surprises(self, features: Array) -> Array:
        """The mean surprise of these columns in ordinary rows, with 0 for the others."""
        out = np.zeros(self.reference.shape[1])
        found = self._raw_surprises(self.reference, features)
        for j, values in zip(features, found.T, strict=True):
            if len(values := values[~np.isnan(values)]):
                ends = np.quantile(values, [_TRIMMED, 1 - _TRIMMED])
                out[j] = values.clip(*ends).mean()
        return out

    def _raw_surprises(self, X: Array, features: Array) -> Array:
        """Minus the log density of some cells given the rest, under a fit without the row."""
        folds, out = (
            look_up(self.keys, self.folds, X, -1),
            np.empty((len(X), len(features))),
        )
        for fold in np.unique(folds):
            law, rows = self.laws[fold], folds == fold
            joint = _score(law, self.fallback, X[rows])
            for k, j in enumerate(features):
                rest = X[rows]
                rest[:, j] = np.nan
                out[rows, k] = _score(law, self.fallback, rest) - joint
        return np.where(np.isnan(X[:, features]), np.nan, out)

    def surprises(self, X: Array) -> Array:
        """How much more surprising each cell is than its column usually is."""
        features = np.arange(X.shape[1])
        raw = self._raw_surprises(_one_nan(X), features)
        return np.nan_to_num(raw - self._usual_surprises(features))


def _one_nan(X: Array) -> Array:
    """The rows with one bit pattern for NaN, so that equal rows hash alike."""
    return np.where(np.isnan(X), np.nan, X)


def _score(law: Distribution, fallback: Fallback, X: Array) -> Array:
    return fallback.fill(X, law.log_pdf_observed(X))
