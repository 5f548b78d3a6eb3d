"""The race of the members over folds, and their weights by held-out likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from .._numerics.pooling import pool_weights
from .._typing import Array
from .columns import Columns
from .distribution import Ensemble
from .ladder import Ladder
from .margins import Margin, read_margin
from .member import Member
from .rows import Deck, Rows
from .students import Students
from .warps import Warp

#: Components times rows times the cost of one such pair, at the top of a ladder. The cost
#: is counted in products, of which the elementwise work is worth `_OVERHEAD`.
WORK, _OVERHEAD = 2.4e8, 75
#: The largest mixture, and the rows that each of its components needs beyond its d.
MAX_COMPONENTS, _SPARE_ROWS = 256, 2
#: Folds for few rows and for many. More folds leave each more rows, and average more fits.
FOLDS, _FEW_ROWS = (8, 4), 3000
#: The first round ends once this many rows were held out. Then recipes with less than
#: this weight leave the race, and so do the sizes that have less than half of it.
_FIRST_ROUND_ROWS, _LEAVING_WEIGHT = 600, 0.05
# A ladder ends after this many sizes in a row that would not earn this share beside the rest.
_PATIENCE, _EARNED_SHARE = 2, 0.15
# Quadrature nodes for held-out rows on lattices.
_RACE_NODES = 4
#: Members lighter than this are dropped, and the lightest others until all fit in this size.
_NEGLIGIBLE, MAX_BYTES = 0.01, 2.5e6
# Integrating out the states that shift the coordinates multiplies the components by the
# number of their combinations, which is held to this; the product, to the second number.
_MAX_COMBINATIONS, _MAX_SHIFTED = 64, 2048
# The weight of the member that ignores the sign of the columns: it only keeps scores finite.
_UNSIGNED_WEIGHT = 1e-6


class Recipe(NamedTuple):
    """How the columns are warped, and whether states shift them."""

    warp: Callable[[Margin], Array]
    shifted: bool = False


_PLAIN = [
    Recipe(w) for w in (Margin.straight, Margin.johnson, Margin.coarse, Margin.fine)
]
_WITH_SHIFTS = [*(Recipe(recipe.warp, True) for recipe in _PLAIN), _PLAIN[1], _PLAIN[3]]


@dataclass(frozen=True, eq=False)
class Settings:
    """What a caller may ask of the search.

    Attributes
    ----------
    target : ndarray or None
        The state, the coordinate or both of one feature. Members are then raced and
        weighted by the likelihood of that feature given the others.
    max_components : int
    merge : bool
        Whether the mixtures behind one warp become one member, which is quicker to score.
    n_jobs, verbose
        As for the estimator.
    """

    target: Array | None = None
    max_components: int = MAX_COMPONENTS
    merge: bool = True
    n_jobs: int | None = None
    verbose: bool = False


@dataclass(eq=False)
class _Fold:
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

    def warp(self, recipe: Recipe) -> Warp:
        """The warp of a recipe, fitted on the training rows."""
        return Warp([recipe.warp(margin) for margin in self.margins])


@dataclass(eq=False)
class _Climb:
    """One recipe on one fold: mixtures of growing size, and their held-out scores."""

    warp: Warp
    mixtures: list[Students] = field(default_factory=list)
    scores: list[Array] = field(default_factory=list)

    def level(self, wanted: int) -> int:
        """The largest mixture stands in for those beyond it."""
        return min(wanted, len(self.mixtures) - 1)


def search(
    columns: Columns, deck: Deck, rng: np.random.Generator, settings: Settings
) -> Ensemble:
    """Race every recipe on the first folds, finish with the best, and weigh what was fitted."""
    rows = deck.rows
    held = deck.deal(_n_folds(rows), rng)
    folds = [
        _Fold(rows.weigh((rows.counts - test).round(9)), rows.weigh(test), rows)
        for test in held
        if 0 < test.sum() < rows.counts.sum() - 1e-6
    ]
    whole = _Fold(rows, rows, rows)
    if not folds:
        return independent(columns, rows)
    shifting = _shifting_columns(whole, columns.starts, settings.target)
    recipes = _WITH_SHIFTS if len(shifting) else _PLAIN if columns.axes else _PLAIN[:1]
    top = min(settings.max_components, _largest_size(rows, columns))
    combinations = np.diff(columns.starts)[shifting].prod()
    tops = {
        r: min(top, _MAX_SHIFTED // combinations) if r.shifted else top for r in recipes
    }
    seeds = rng.integers(2**63, size=(len(folds), len(recipes)))
    sizes = np.cumsum([len(fold.test) for fold in folds])
    n_first = min(int(sizes.searchsorted(_FIRST_ROUND_ROWS)) + 1, (len(folds) + 1) // 2)

    climbs: dict[Recipe, list[_Climb]] = {recipe: [] for recipe in recipes}
    bar = tqdm(total=seeds.size, desc="Fitting mixtures", disable=not settings.verbose)
    with bar, Parallel(settings.n_jobs, return_as="generator") as parallel:
        for stage in range(n_first), range(n_first, len(folds)):
            tasks = [(f, recipe) for f in stage for recipe in climbs]
            bar.total = bar.n + len(tasks) + (len(folds) - stage.stop) * len(climbs)
            results = parallel(
                delayed(_climb)(
                    folds[f], columns, recipe, tops[recipe], shifting, settings.target,
                    seeds[f, recipes.index(recipe)],
                )
                for f, recipe in tasks
            )  # fmt: skip
            for (_, recipe), climb in zip(tasks, results, strict=True):
                climbs[recipe].append(climb)
                bar.update()
            weights = _weigh(climbs, folds[: stage.stop])
            if stage.stop < len(folds):
                for recipe, own in weights.items():
                    beyond = own[::-1].cumsum()[::-1]
                    if beyond[0] < _LEAVING_WEIGHT:
                        del climbs[recipe]
                    elif (
                        level := np.count_nonzero(beyond >= _LEAVING_WEIGHT / 2)
                    ) < len(own):
                        first = len(climbs[recipe][0].mixtures[0])
                        tops[recipe] = min(tops[recipe], first * 2**level)
    kept = _gather(climbs, weights, settings.merge and settings.target is None)
    return _with_fallback(columns, whole, *kept, settings.target)


def independent(columns: Columns, rows: Rows) -> Ensemble:
    """A broad law with independent columns, which keeps every score finite."""
    return _with_fallback(columns, _Fold(rows, rows, rows), np.empty(0), [], None)


def _n_folds(rows: Rows) -> int:
    # A fold costs a few milliseconds a column whatever its size, which few rows do not repay.
    return (
        FOLDS[0]
        if 100 <= len(rows) <= _FEW_ROWS and rows.U.shape[1] <= 32
        else FOLDS[1]
    )


def _largest_size(rows: Rows, columns: Columns) -> int:
    n, d = rows.U.shape
    cost = (d + 1) * (d + 2) / 2 + min(columns.starts[-1], 256) + _OVERHEAD
    affordable = max(WORK / (min(n, 8000) * cost), 8)
    size = min(n, rows.counts.sum()) if d else min(n, rows.counts.sum() / 10)
    return int(max(1, min(affordable, size / max(d + _SPARE_ROWS, 8 if d else 1))))


def _shifting_columns(whole: _Fold, starts: Array, target: Array | None) -> Array:
    """The columns of states that explain the most of the coordinates, for their states."""
    rows, sizes = whole.train, np.diff(starts)
    if not (len(sizes) and rows.U.shape[1]):
        return np.empty(0, np.intp)
    Z = np.nan_to_num(whole.warp(Recipe(Margin.coarse)).forward(rows.U)[0])
    total = rows.counts.sum()
    Z -= rows.counts @ Z / total
    covariance = (Z.T * rows.counts) @ Z / total + 1e-3 * np.eye(Z.shape[1])
    Z = np.linalg.solve(np.linalg.cholesky(covariance), Z.T) * rows.counts
    gains = np.zeros(len(sizes))
    for j, own in enumerate(rows.slots.T + 1):
        sums = np.array([np.bincount(own, z) for z in Z])
        explained = (sums**2 / (np.bincount(own, rows.counts) + 1e-9)).sum()
        gains[j] = (explained - len(Z) * (sizes[j] - 1)) / np.log(sizes[j] + 1e-9)
    if target is not None and target[0] < len(sizes):
        gains[target[0]] = np.inf
    chosen: list[int] = []
    for j in np.argsort(-gains.round(6), kind="stable"):
        if gains[j] > 0 and 1 < sizes[j] <= _MAX_COMBINATIONS / sizes[chosen].prod():
            chosen.append(j)
    return np.sort(chosen).astype(np.intp)


def _climb(
    fold: _Fold,
    columns: Columns,
    recipe: Recipe,
    top: int,
    shifting: Array,
    target: Array | None,
    seed: int,
) -> _Climb:
    """Fit larger mixtures for as long as held-out rows have a use for them."""
    k, test = columns.n_states, fold.test
    by_class = target is not None and target[0] < k and not recipe.shifted
    ladder = Ladder(
        fold.train,
        columns.starts,
        warp := fold.warp(recipe),
        np.random.default_rng(seed),
        shifting if recipe.shifted else None,
        target[0] if by_class and target is not None else None,
    )
    climb, misses, pooled = _Climb(warp), 0, None
    for mixture in ladder.climb(top):
        member = Member(warp, mixture)
        scores = member.log_pdf(test.slots, test.U, test.resolution, _RACE_NODES)
        if target is not None:
            slots, U = test.slots.copy(), test.U.copy()
            slots[:, target[target < k]], U[:, target[target >= k] - k] = -1, np.nan
            scores = scores - member.log_pdf(slots, U, test.resolution, _RACE_NODES)
        climb.mixtures.append(mixture)
        climb.scores.append(scores)
        if pooled is None:
            pooled = scores
            continue
        blend = np.logaddexp(
            pooled + np.log1p(-_EARNED_SHARE), scores + np.log(_EARNED_SHARE)
        )
        if np.average(np.exp(scores - blend), weights=test.counts) > 1:
            misses, pooled = 0, np.logaddexp(pooled, scores) - np.log(2)
        elif (misses := misses + 1) == _PATIENCE:
            break
    return climb


def _weigh(
    climbs: dict[Recipe, list[_Climb]], folds: Sequence[_Fold]
) -> dict[Recipe, Array]:
    """The stacking weight of each size of each recipe."""
    heights = [max(len(climb.scores) for climb in own) for own in climbs.values()]
    scores = np.array(
        [
            np.concatenate([climb.scores[climb.level(level)] for climb in own])
            for own, height in zip(climbs.values(), heights, strict=True)
            for level in range(height)
        ]
    )
    counts = np.concatenate([fold.test.counts for fold in folds])
    weights = pool_weights(scores, counts, np.full(len(scores), 0.1))
    return dict(zip(climbs, np.split(weights, np.cumsum(heights)[:-1]), strict=True))


def _gather(
    climbs: dict[Recipe, list[_Climb]], weights: dict[Recipe, Array], merge: bool
) -> tuple[Array, list[Member]]:
    """The mixtures worth their size, with those behind one warp joined if they may be."""
    shares: dict[tuple[_Climb, int], float] = {}
    for recipe, own in climbs.items():
        for level in np.flatnonzero(weights[recipe] >= _NEGLIGIBLE).tolist():
            for climb in own:
                key = climb, climb.level(level)
                shares[key] = shares.get(key, 0) + weights[recipe][level] / len(own)
    groups: dict[_Climb, list[int]] = {}
    room = MAX_BYTES
    # Weight counts for more than size: a large mixture is large because it is needed.
    for climb, level in sorted(
        shares,
        key=lambda key: -round(shares[key] / key[0].mixtures[key[1]].n_bytes ** 0.5, 9),
    ):
        cost = climb.mixtures[level].n_bytes
        cost += (
            0 if climb in groups else sum(knots.nbytes for knots in climb.warp.knots)
        )
        if cost <= room or not groups:
            room -= cost
            groups.setdefault(climb, []).append(level)
    totals, members = [], []
    for climb, levels in groups.items():
        together = merge and climb.mixtures[0].shifts is None
        for part in [levels] if together else [[level] for level in levels]:
            sizes = np.array([shares[climb, level] for level in part])
            mixture = Students.join(sizes, [climb.mixtures[level] for level in part])
            totals.append(sizes.sum())
            members.append(Member(climb.warp, mixture))
    return np.array(totals), members


def _with_fallback(
    columns: Columns,
    whole: _Fold,
    weights: Array,
    members: list[Member],
    target: Array | None,
) -> Ensemble:
    """Keep the members to the limits, and add one row's worth of independent columns."""
    rows, d = whole.train, len(columns.axes)
    seen = rows.slots >= 0
    weighted = np.broadcast_to(rows.counts[:, None], seen.shape)[seen]
    rates = np.bincount(rows.slots[seen], weighted, columns.starts[-1]) + 0.5
    wide = Students.pack(
        np.ones(1), np.zeros((1, d)), 2 * np.eye(d)[None], rates[None], columns.starts
    )
    broad = Member(whole.warp(Recipe(Margin.johnson)), wide)
    limited = {m.warp: m.warp.within(*columns.edges) for m in [*members, broad]}
    members = [replace(m, warp=limited[m.warp]) for m in [*members, broad]]
    bounds = columns.support[columns.n_states :]
    members.append(replace(broad, warp=broad.warp.within(bounds.low, bounds.high)))
    weights = np.r_[weights, 0.5 / (rows.counts.sum() + 1)]
    weights = np.r_[weights / weights.sum() * (1 - _UNSIGNED_WEIGHT), _UNSIGNED_WEIGHT]
    return Ensemble(columns, weights, members, target)
