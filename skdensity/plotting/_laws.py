"""Laws that are cheap to draw, for the estimators that have no closed marginals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from .._core.reading import tabulate
from .._core.schema import Schema
from .._data.sample import Sample
from .._distributions.base import Distribution, draw_indices
from .._distributions.numerical import Integrated
from .._meta.foreign import Foreign
from .._meta.members import Member, fit_member
from .._mixture.distribution import TableMixture
from .._parzen.estimator import ParzenDensity
from .._typing import Array

# A kernel estimate on this many draws is within about 2% of a smooth curve's height.
_N_SMOOTHED = 2**16


def drawable(law: Distribution, kinds: Sequence[str]) -> Distribution:
    """The law or, if each of its values is a numerical integral, a smooth of its draws."""
    if not integrates(law):
        return law
    bounds = np.c_[law.support.low, law.support.high].tolist()
    draws = law.sample(_N_SMOOTHED, np.random.default_rng(0))
    return _smooth(draws, None, kinds, bounds).law


def bandwidth_of(x: Array) -> float:
    """The default bandwidth of some numbers, which hides their rounding and heaps."""
    return float(_smooth(x[:, None], None, ["continuous"]).estimator.bandwidth_[0])


def integrates(law: Distribution) -> bool:
    """Whether each value of the density is a numerical integral."""
    return any(
        isinstance(part, Integrated) and part.n_features < part.base.n_features
        for part in _parts(law)
    )


def is_rough(law: Distribution) -> bool:
    """Whether it is a mixture with lattices or levels.

    Such a law may have peaks at heaped values that are narrower than a pixel, and each
    value of its density is a sum over cells and hidden levels.
    """
    tables = [p.ensemble.columns for p in _parts(law) if isinstance(p, TableMixture)]
    return any(columns.n_states or columns.steps.any() for columns in tables)


def _parts(thing: Any) -> Iterator[Distribution]:
    """A law, and those that it is made of."""
    if isinstance(thing, Distribution):
        yield thing
        thing = [part for name, part in vars(thing).items() if name[0] != "_"]
    if isinstance(thing, list | tuple):
        for part in thing:
            yield from _parts(part)


def _smooth(
    X: Array, weights: Array | None, kinds: Sequence[str], bounds: Any = None
) -> Member:
    """A kernel estimate, whose warnings would be about rows that the user never saw."""
    schema, table = tabulate(
        Schema.numeric(X.shape[1]), Sample.weigh(X, weights), "auto"
    )
    template = ParzenDensity(feature_kinds=list(kinds), bounds=bounds)
    return fit_member(template, schema, table)


def foreign_law(
    estimator: Any, rows: Array, schema: Schema, kinds: Sequence[str]
) -> Distribution:
    """The law of an estimator that is known by its scores, around some complete rows."""
    law = Foreign(estimator, rows, schema)
    if len(schema) == 1 or law._own_draws(1, 0) is not None:
        return law
    return _Scored(estimator, rows, schema, kinds)


@dataclass(eq=False)
class _Scored(Foreign):
    """An estimator that cannot draw, such as a pipeline with a scaler.

    Its draws and marginals come from importance sampling around the rows.
    """

    kinds: Sequence[str] = ()

    @cached_property
    def _weighted_draws(self) -> tuple[Array, Array]:
        proposal = _smooth(self.rows, None, self.kinds).law
        X = proposal.sample(_N_SMOOTHED // 2, np.random.default_rng(0))
        return X, softmax(self.log_pdf(X) - proposal.log_pdf(X))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draws of about this law."""
        X, weights = self._weighted_draws
        return X[draw_indices(weights, n, rng)]

    def marginal(self, features: Array) -> Distribution:
        """About the law of these features."""
        X, weights = self._weighted_draws
        return _smooth(X[:, features], weights, [self.kinds[j] for j in features]).law
