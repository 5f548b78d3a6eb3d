"""Log densities of rows, in which training rows are not flattered."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from tqdm import tqdm

from .._core.schema import Schema
from .._data.fallback import Fallback
from .._data.sample import Sample
from .._data.table import Table
from .._distributions.base import Distribution
from .._mixture.estimator import MixtureDensity
from .._mixture.rows import max_rows
from .._numerics.chunks import chunks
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
# Where the scores of two sets of rows are matched. Further out, their quantiles are noise.
_LEVELS = np.arange(1, 100) / 100
# Copies of a few rows, each without one cell, are scored in one call up to this many.
_ROWS_AT_ONCE = 256


class _Evidence(NamedTuple):
    """The fits, and the fold and the held-out score of each row; see `HeldOutScores`."""

    member: Member
    laws: list[Distribution]
    fallback: Fallback
    folds: Array
    scores: Array
    own: Array
    fair: Array


@dataclass(eq=False)
class HeldOutScores:
    """A density, and what its folds have shown about its training rows.

    Attributes
    ----------
    laws : list of Distribution
        The law of each fold that was fitted and, last, the one that scores fresh rows.
    keys : ndarray of shape (n,)
        The sorted hashes of the distinct training rows.
    folds, scores : ndarray of shape (n,)
        The law that held each of them out and its score there; or -1 and NaN.
    own, fair : ndarray
        Matching quantiles of the scores of rows that were in the fit, and held out.
    reference : ndarray of shape (m, d)
        Some training rows, which show what is usual.
    usual : ndarray of shape (d,)
        The mean surprise of each column in those rows; NaN until it is first needed.
    """

    laws: list[Distribution]
    fallback: Fallback
    keys: Array
    folds: Array
    scores: Array
    own: Array
    fair: Array
    reference: Array
    usual: Array

    @classmethod
    def fit(
        cls,
        template: Any,
        schema: Schema,
        table: Table,
        n_folds: int,
        wanted: float,
        verbose: bool,
    ) -> tuple[Self, Member, tuple[Array, Array]]:
        """Fit the density, and score at least ``wanted`` held-out rows if there are any.

        Also give that fit, and some training rows with their weights.
        """
        sample = observations(table.sample.X, table.sample)[1]
        if len(sample) < 2:
            raise ValueError("Held-out scores need two distinct rows; got 1 sample.")
        # In a random order, since sorted rows would mislead an inner search.
        rng = np.random.default_rng(0)
        sample = sample.take(rng.permutation(len(sample)))
        (n, d), X, weights = sample.X.shape, sample.X, sample.weights
        limit = int(min(n, max(MAX_SCORED, wanted)))
        if isinstance(template, MixtureDensity) and n - limit >= max_rows(d):
            found = _spare_rows(template, schema, table, sample, limit)
        else:
            with tqdm(desc="Fitting folds", unit="fit", disable=not verbose) as bar:
                found = _fit_folds(
                    template, schema, table, sample, n_folds, wanted, limit, bar
                )

        # Of equal rows, one that was held out speaks for all.
        order = np.argsort(found.folds < 0, kind="stable")
        keys, first = np.unique(row_keys(X)[order], return_index=True)
        self = cls(
            found.laws,
            found.fallback,
            keys,
            found.folds[order[first]],
            found.scores[order[first]],
            found.own,
            found.fair,
            X[rng.choice(n, _REFERENCE_ROWS, p=weights / weights.sum())],
            np.full(d, np.nan),
        )
        rows = order if found.folds.min() >= 0 else np.arange(limit)
        return self, found.member, (X[rows], weights[rows])

    def __call__(self, X: Array) -> Array:
        """The score of each row, in which a missing cell counts as a typical one."""
        scores = self._observed(X)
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
        features = np.flatnonzero(missing.any(axis=0))
        return missing[:, features] @ -self._usual_surprises(features)

    def _usual_surprises(self, features: Array) -> Array:
        """The mean surprise of these columns in ordinary rows."""
        if len(new := features[np.isnan(self.usual[features])]):
            found = self._raw_surprises(self.reference, new)
            self.usual[new] = [_winsorised_mean(values) for values in found.T]
        return self.usual[features]

    def _raw_surprises(self, X: Array, features: Array) -> Array:
        """Minus the log density of some cells given the rest, under a fit without the row."""
        folds = look_up(self.keys, self.folds, X, -1)
        out, hidden = np.empty((len(X), len(features))), np.eye(X.shape[1], dtype=bool)
        for fold in np.unique(folds):
            law, rows = self.laws[fold], np.flatnonzero(folds == fold)
            joint = _score(law, self.fallback, X[rows])
            for part in chunks(len(features), len(rows), _ROWS_AT_ONCE):
                rest = np.where(hidden[features[part], None], np.nan, X[rows])
                scores = _score(law, self.fallback, rest.reshape(-1, X.shape[1]))
                out[rows, part] = (scores.reshape(-1, len(rows)) - joint).T
        return np.where(np.isnan(X[:, features]), np.nan, out)

    def surprises(self, X: Array) -> Array:
        """How much more surprising each cell is than its column usually is."""
        features = np.arange(X.shape[1])
        raw = self._raw_surprises(X, features)
        return np.nan_to_num(raw - self._usual_surprises(features))


def _fit_folds(
    template: Any,
    schema: Schema,
    table: Table,
    sample: Sample,
    n_folds: int,
    wanted: float,
    limit: int,
    bar: Any,
) -> _Evidence:
    """Fit all the rows, and then folds until ``wanted`` rows have been held out."""
    X, fallback = sample.X, Fallback.of(table)
    complete = completed_for(template, schema, table.with_sample(sample))
    member = fit_member(
        template, schema, table if complete.sample is sample else complete
    )
    laws, dealt = [], np.arange(len(X)) % n_folds
    folds, (scores, own) = np.full(len(X), -1), np.full((2, len(X)), np.nan)
    frozen = isinstance(template, FrozenEstimator)
    for fold in range(0 if frozen else min(n_folds, len(X))):
        bar.update()
        part = table.with_sample(complete.sample.take(dealt != fold))
        laws.append(fit_member(template, schema, part).law)
        rows = np.flatnonzero(dealt == fold)[:limit]
        folds[rows], scores[rows] = fold, _score(laws[-1], fallback, X[rows])
        if len(rows := np.flatnonzero(folds >= 0)) >= wanted:
            new = rows[np.isnan(own[rows])]
            own[new] = _score(member.law, fallback, X[new])
            if np.median(own[rows] - scores[rows]) < _MILD_OPTIMISM:
                break
    bar.update()
    both = ~np.isnan(own)
    own, fair = np.sort([own[both], scores[both]]) if both.any() else np.zeros((2, 1))
    return _Evidence(member, [*laws, member.law], fallback, folds, scores, own, fair)


def _spare_rows(
    template: MixtureDensity, schema: Schema, table: Table, sample: Sample, limit: int
) -> _Evidence:
    """One fit, without the first rows: a mixture of so long a table has rows to spare."""
    counts = None if sample.counts is None else sample.counts[limit:]
    part = table.with_sample(Sample(sample.X[limit:], counts, sample.whole))
    member, fallback = fit_member(template, schema, part), Fallback.of(part)
    folds, scores = np.full(len(sample), -1), np.full(len(sample), np.nan)
    folds[:limit], scores[:limit] = 0, _score(member.law, fallback, sample.X[:limit])
    own = _score(member.law, fallback, part.sample.X[:MAX_SCORED])
    own, fair = (np.quantile(values, _LEVELS) for values in (own, scores[:limit]))
    return _Evidence(member, [member.law], fallback, folds, scores, own, fair)


def _winsorised_mean(values: Array) -> float:
    """Of the values that are not NaN; 0 if there are none."""
    if not len(values := values[~np.isnan(values)]):
        return 0.0
    return float(values.clip(*np.quantile(values, [_TRIMMED, 1 - _TRIMMED])).mean())


def _score(law: Distribution, fallback: Fallback, X: Array) -> Array:
    return fallback.fill(X, law.log_pdf_observed(X))
