"""The race of the recipes over folds, and their weights by held-out likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from .._numerics.chunks import chunks
from .._numerics.pooling import pool_weights
from .._typing import Array
from .assembly import assemble, prune
from .columns import Columns
from .ensemble import Ensemble
from .links import Pair, find_pairs
from .margins import Margin
from .member import Member
from .rows import Deck, Rows
from .trials import Fold, Recipe, Trial, run_trial

#: Components times rows times the cost of one such pair, for the largest mixture. The cost
#: is counted in products of two cells, of which the elementwise work is worth `_OVERHEAD`.
WORK, _OVERHEAD = 1.7e8, 75
#: The largest mixture, and the rows that each of its components needs beyond its d.
MAX_COMPONENTS, _SPARE_ROWS = 256, 2
#: Folds for few rows and for many. More folds leave each more rows, and average more fits.
FOLDS, _FEW_ROWS = (8, 4), 3000
#: The first round ends once this many rows were held out. Then recipes with less than
#: this weight leave the race, and so do the sizes at either end with less than half of it.
FIRST_ROUND_ROWS, LEAVING_WEIGHT = 600, 0.05
# Integrating out the states that shift the coordinates multiplies the components by the
# number of their combinations, which is held to this; the product, to the second number.
_MAX_COMBINATIONS, _MAX_SHIFTED = 64, 1024
# Rows credited to each size of each recipe beforehand, which makes the weights unique.
_PRIOR_ROWS = 0.05


@dataclass(frozen=True, eq=False)
class Settings:
    """What a caller may ask of the search.

    Attributes
    ----------
    target : ndarray or None
        The state, the coordinate or both of one feature. Members are then raced and
        weighted by the likelihood of that feature given the others.
    max_components : int
    warps : sequence of methods of Margin
        The kinds of warp to try.
    merge : bool
        Whether the mixtures behind one warp become one member, which is quicker to score.
    n_jobs, verbose
        As for the estimator.
    """

    target: Array | None = None
    max_components: int = MAX_COMPONENTS
    warps: Sequence[Callable[[Margin], Array]] = (
        Margin.straight,
        Margin.johnson,
        Margin.coarse,
        Margin.fine,
    )
    merge: bool = True
    n_jobs: int | None = None
    verbose: bool = False


@dataclass(frozen=True, eq=False)
class Standings:
    """What a search has found.

    Attributes
    ----------
    trials : list of list of Trial
        For each recipe that finished, its trial on each fold.
    weights : list of ndarray
        For each of those, the weight of each size.
    counts : list of ndarray
        The counts of the rows that each fold held out.
    folds : ndarray of shape (n_samples,)
        A fold that held each row of the sample out, or -1.
    """

    columns: Columns
    rows: Rows
    settings: Settings
    trials: list[list[Trial]]
    weights: list[Array]
    counts: list[Array]
    folds: Array

    def ensemble(self, fold: int = -1) -> Ensemble:
        """The mixtures worth keeping: by default of all the folds, or else of one.

        Those of one fold are weighted by the other folds, lest its own rows be flattered.
        """
        trials, weights, target = self.trials, self.weights, self.settings.target
        if fold >= 0:
            others = [f for f in range(len(self.counts)) if f != fold] or [fold]
            weights = _weigh(
                [[own[f] for f in others] for own in trials],
                [self.counts[f] for f in others],
            )
            trials = [[own[fold]] for own in trials]
        kept = prune(trials, weights, self.settings.merge and target is None)
        return replace(assemble(self.columns, self.rows, *kept), target=target)


def search(
    columns: Columns,
    deck: Deck,
    rng: np.random.Generator,
    settings: Settings,
    rival: Member | None = None,
) -> Standings:
    """Race every recipe on the first folds, finish with the best, and weigh what was fitted.

    A ``rival`` is weighed with them. It was fitted on all the rows, with so few parameters
    that their scores are nearly those of held-out rows.
    """
    rows, target = deck.rows, settings.target
    tests = deck.deal(_n_folds(rows), rng)
    tests = tests[[0 < test.sum() < rows.counts.sum() - 1e-6 for test in tests]]
    if not len(tests):
        return Standings(
            columns, rows, settings, [], [], [], np.full(len(deck.places), -1)
        )
    folds = [
        Fold(rows.weigh((rows.counts - test).round(9)), rows.weigh(test), rows)
        for test in tests
    ]
    spans = _entrants(columns, rows, settings)
    seeds = {recipe: rng.integers(2**63, size=len(folds)) for recipe in spans}
    counts = [fold.test.counts for fold in folds]
    held = np.cumsum([*map(len, counts)])
    n_first = min(int(held.searchsorted(FIRST_ROUND_ROWS)) + 1, (len(folds) + 1) // 2)

    trials: dict[Recipe, list[Trial]] = {recipe: [] for recipe in spans}
    bar = tqdm(desc="Fitting mixtures", unit="trial", disable=not settings.verbose)
    with bar, Parallel(settings.n_jobs) as parallel:
        for stage in range(n_first), range(n_first, len(folds)):
            tasks = [(f, recipe) for f in stage for recipe in spans]
            bar.total = bar.n + len(spans) * (len(folds) - stage.start)
            at_once = (
                2 * effective_n_jobs(settings.n_jobs)
                if settings.verbose
                else len(tasks)
            )
            for batch in chunks(len(tasks), 1, at_once):
                results = parallel(
                    delayed(run_trial)(
                        folds[f], columns.starts, r, spans[r], target, seeds[r][f]
                    )
                    for f, r in tasks[batch]
                )
                for (_, recipe), trial in zip(tasks[batch], results, strict=True):
                    trials[recipe].append(trial)
                bar.update(len(results))
            running = [trials[recipe] for recipe in spans]
            weights = _weigh(running, counts[: stage.stop])
            spans = {
                recipe: _span(own[0].sizes, by_size)
                for recipe, own, by_size in zip(spans, running, weights, strict=True)
                if by_size.sum() >= LEAVING_WEIGHT
            }
    if rival is not None:
        scored = [
            Trial(rival.warp, [1], [rival.mixture], [rival.log_pdf(fold.query())])
            for fold in folds
        ]
        weights = _weigh([*running, scored], counts)
        running.append(scored[:1])
    held_out = np.append(tests.argmax(axis=0), -1)[deck.places]
    return Standings(columns, rows, settings, running, weights, counts, held_out)


def _entrants(
    columns: Columns, rows: Rows, settings: Settings
) -> dict[Recipe, tuple[int, int]]:
    """The recipes to try, each with its least and greatest size."""
    top = min(settings.max_components, _largest_size(rows, columns))
    starts, target = columns.starts, settings.target
    warps = settings.warps[: None if columns.axes else 1]

    def recipes(pairs: tuple[Pair, ...]) -> dict[Recipe, tuple[int, int]]:
        slots = rows.slots.copy()
        slots[:, [pair.child for pair in pairs]] = -1
        shifting = _shifting_columns(replace(rows, slots=slots), starts, target)
        if not len(shifting):
            return {Recipe(warp, (), pairs): (1, top) for warp in warps}
        most = min(top, int(_MAX_SHIFTED // np.diff(starts)[shifting].prod()))
        shifted = {Recipe(warp, tuple(shifting), pairs): (1, most) for warp in warps}
        return shifted | {Recipe(warp, (), pairs): (1, top) for warp in warps[1::2]}

    plain, first = recipes(()), None if target is None else target[0]
    if not (pairs := find_pairs(rows.slots, rows.counts, starts, first)):
        return plain
    # A link hides how its child depends on anything else, so some recipes go without.
    return recipes(pairs) | dict([*plain.items()][::-2])


def _span(sizes: list[int], weights: Array) -> tuple[int, int]:
    """The least size that has weight, and one size more than the greatest."""
    below, beyond = weights.cumsum(), weights[::-1].cumsum()
    first = int(np.sum(below < LEAVING_WEIGHT / 2))
    last = int(np.sum(beyond >= LEAVING_WEIGHT / 2))
    return sizes[min(first, len(sizes) - 1)], sizes[min(last, len(sizes) - 1)]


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


def _shifting_columns(rows: Rows, starts: Array, target: Array | None) -> Array:
    """The columns of states that explain the most of the coordinates, for their states."""
    sizes = np.diff(starts)
    if not (len(sizes) and rows.U.shape[1]):
        return np.empty(0, np.intp)
    Z = np.nan_to_num(Fold(rows, rows, rows).warp(Margin.coarse).forward(rows.U)[0])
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


def _weigh(trials: Sequence[Sequence[Trial]], counts: Sequence[Array]) -> list[Array]:
    """For each recipe's trials, the stacking weight of each size."""
    heights = [max(len(trial.scores) for trial in own) for own in trials]
    scores = np.array(
        [
            np.concatenate([trial.scores[trial.level(level)] for trial in own])
            for own, height in zip(trials, heights, strict=True)
            for level in range(height)
        ]
    )
    prior = np.full(len(scores), _PRIOR_ROWS)
    weights = pool_weights(scores, np.concatenate(counts), prior)
    return np.split(weights, np.cumsum(heights)[:-1])
