"""One recipe tried on one fold: mixtures of growing size, scored on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._typing import Array
from .ladder import Ladder
from .links import Pair, fit_link, without_children
from .margins import Margin, read_margin
from .member import Member, Query
from .rows import Rows
from .students import Students
from .warps import Warp

# Tuned on real tables: a trial ends after this many sizes in a row that add less than
# this, in nats a row, when they are blended with the smaller ones at the best of these shares.
_PATIENCE, _LEAST_GAIN, _SHARES = 2, 0.005, np.array([[0.15], [0.5], [0.9]])
# Quadrature nodes for held-out rows on lattices.
_RACE_NODES = 4


class Recipe(NamedTuple):
    """How the columns are warped, which states shift them, and which are linked."""

    warp: Callable[[Margin], Array]
    shifting: tuple[int, ...] = ()
    pairs: tuple[Pair, ...] = ()


@dataclass(eq=False)
class Fold:
    """Training rows and held-out ones; ``everything`` stands in for an empty column."""

    train: Rows
    test: Rows
    everything: Rows

    @cached_property
    def margins(self) -> list[Margin]:
        """The margin of each coordinate."""
        margins = []
        for j, step in enumerate(self.train.resolution):
            enough = np.count_nonzero(~np.isnan(self.train.U[:, j])) > 1
            rows = self.train if enough else self.everything
            seen = ~np.isnan(rows.U[:, j])
            margins.append(read_margin(rows.U[seen, j], rows.counts[seen], step))
        return margins

    def query(self, hidden: Array | None = None) -> Query:
        """The held-out rows, without the ``hidden`` columns."""
        slots, U, k = (
            self.test.slots.copy(),
            self.test.U.copy(),
            self.test.slots.shape[1],
        )
        if hidden is not None:
            slots[:, hidden[hidden < k]], U[:, hidden[hidden >= k] - k] = -1, np.nan
        return Query(slots, U, self.test.resolution, _RACE_NODES)

    def warp(self, kind: Callable[[Margin], Array]) -> Warp:
        """A warp of that kind, fitted on the training rows."""
        return Warp([kind(margin) for margin in self.margins])


@dataclass(eq=False)
class Trial:
    """Mixtures behind one warp, the sizes asked of them, and their held-out scores."""

    warp: Warp
    sizes: list[int]
    mixtures: list[Students] = field(default_factory=list)
    scores: list[Array] = field(default_factory=list)

    def level(self, wanted: int) -> int:
        """The largest mixture stands in for those beyond it."""
        return min(wanted, len(self.mixtures) - 1)


def run_trial(
    fold: Fold,
    starts: Array,
    recipe: Recipe,
    span: tuple[int, int],
    target: Array | None,
    seed: int,
) -> Trial:
    """Fit larger mixtures for as long as held-out rows have a use for them.

    ``span`` is the least size that matters, and the greatest allowed.
    """
    k, test, warp = len(starts) - 1, fold.test, fold.warp(recipe.warp)
    query, others, classes = fold.query(), None, None
    if target is not None:
        others = fold.query(target)
        classes = target[0] if target[0] < k and not recipe.shifting else None
    rng = np.random.default_rng(seed)
    train = fold.train
    links = [fit_link(pair, train.slots, train.counts, starts) for pair in recipe.pairs]
    train = replace(train, slots=without_children(train.slots, links))
    ladder = Ladder(train, starts, warp, rng, np.array(recipe.shifting), classes)
    trial, misses, pooled = Trial(warp, ladder.sizes(span[1])), 0, None
    for size, mixture in zip(trial.sizes, ladder.climb(span[1], span[0]), strict=True):
        member = Member(warp, replace(mixture, links=links))
        scores = member.log_pdf(query) - (
            0 if others is None else member.log_pdf(others)
        )
        trial.mixtures.append(member.mixture)
        trial.scores.append(scores)
        if pooled is None or size < span[0]:
            pooled = scores
            continue
        blends = np.logaddexp(pooled + np.log1p(-_SHARES), scores + np.log(_SHARES))
        gains = np.average(blends - pooled, axis=1, weights=test.counts)
        if gains.max() > _LEAST_GAIN:
            misses, pooled = 0, blends[gains.argmax()]
        elif (misses := misses + 1) == _PATIENCE:
            break
    return trial
