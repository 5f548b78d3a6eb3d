"""What a row says about its target, in two numbers: a prediction, and its likely error."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from joblib import delayed
from scipy.optimize import nnls
from sklearn.base import clone

from ..._numerics.chunks import chunks
from ..._typing import Array
from ..design import Design, Scores
from .learners import (
    Average,
    Predictor,
    chain,
    first_booster,
    forest,
    kernel_machine,
    ridge,
)

#: Runs some ``delayed`` calls, given their number.
Runner = Callable[[Iterable[Any], int], list[Any]]

# All tuned on real tables, for accuracy against work.
#: Folds of the boosted trees, or of the user's regressor.
N_FOLDS = 4
#: Trees for the prediction, and the most leaves that each may have, roughly.
N_TREES, _MAX_LEAVES = 36, 3000
#: Trees for the size of the error, and the rows in a leaf.
SPREAD_FOREST = 30, 15
# The boosted trees start from this much of the additive model.
_HEAD_START = 0.5
#: Rows that are predicted out of fold. Only boosting learns from the others.
MAX_ROWS = 40_000
# The rows on which the target's scale is chosen, and the ratio of errors that changes it.
_TRIAL_ROWS, _CLEARLY_BETTER = 2000, 0.97
# The noise of `blur`, in mean absolute errors. It adds under 1% to the variance.
_BLUR = 0.12


def assign_folds(n_rows: int, rng: np.random.Generator) -> Array:
    """The fold that holds each row out, or -1 if none does."""
    order = rng.permutation(n_rows)
    return np.where(order < MAX_ROWS, order % N_FOLDS, -1)


def choose_scale(
    design: Design, X: Array, y: Array, weights: Array, rng: np.random.Generator
) -> Predictor:
    """The increasing map of the target behind which an additive model predicts it best.

    With little noise, any bend in the wrong place would be most of the error.
    """
    scores, rows = Scores.of(y, weights), rng.permutation(len(y))[:_TRIAL_ROWS]
    scales: list[Predictor] = [scores, scores.linear]
    if 0 < y.min() == scores.x[0] < scores.x[-1]:
        scales.append(scores.log)
    F, y, weights = design.additive(X[rows], bent=False), y[rows], weights[rows]
    errors = []
    for scale in scales:
        fitted = ridge(F, scale(y), weights / weights.mean(), np.random.default_rng(0))[
            1
        ]
        common = np.interp(fitted, scale(scores.x), scores(scores.x))
        errors.append(weights @ np.abs(common - scores(y)))
    errors[0] *= _CLEARLY_BETTER
    return scales[np.argmin(errors)]


def blur(held_out: Array, error: Array | float, rng: np.random.Generator) -> Array:
    """Add a little noise to predictions out of fold, whose errors have about that size.

    Among rows with the same features, such a prediction is higher where the fold's own
    targets are lower. Whatever is fitted next would learn that, and fresh rows lack it.
    """
    return held_out + _BLUR * error * rng.normal(size=len(held_out))


def _beside(Z: Array, prediction: Array) -> Array:
    return np.column_stack([Z, prediction]).astype(np.float32)


@dataclass(eq=False)
class Blend:
    """An additive model, trees on its residuals, a kernel machine and boosted trees.

    They are weighted by their predictions out of fold.
    """

    design: Design
    predictors: Sequence[Predictor]
    weights: Array
    intercept: float

    @classmethod
    def fit(
        cls,
        design: Design,
        X: Array,
        z: Array,
        weights: Array,
        folds: Array,
        rng: np.random.Generator,
        run: Runner,
    ) -> tuple[Self, Array]:
        """Also give the prediction of each row that a fold holds out."""
        Z, rows = design.compact(X), folds >= 0
        t, w = z[rows], weights[rows] / weights[rows].mean()
        linear, smooth = ridge(design.additive(X[rows]), t, w, rng)
        additive = partial(_in_batches, partial(chain, design.additive, linear))

        start = np.empty(len(z))
        start[rows], start[~rows] = smooth, additive(X[~rows])
        seed = int(rng.integers(2**31))
        boosted, rises = _boost(Z, z - _HEAD_START * start, weights, folds, seed, run)
        hinted = _beside(Z[rows], blur(smooth, np.abs(t - smooth).mean(), rng))
        trees, rest = forest(
            hinted, t - smooth, w, rng, N_TREES, 1 + len(t) // _MAX_LEAVES
        )
        kernels, fitted = kernel_machine(Z[rows], t, w, rng)
        P = np.c_[smooth, smooth + rest, fitted, _HEAD_START * smooth + rises[rows]]
        shares, intercept = _stack(P, t, w)
        self = cls(design, (additive, trees, kernels, boosted), shares, intercept)
        return self, P @ shares + intercept

    def __call__(self, X: Array) -> Array:
        """Predict encoded rows."""
        return _in_batches(self._predict, X)

    def _predict(self, X: Array) -> Array:
        (additive, trees, kernels, boosted), Z = self.predictors, self.design.compact(X)
        smooth = additive(X)
        rest = trees(_beside(Z, smooth))
        P = [smooth, smooth + rest, kernels(Z), _HEAD_START * smooth + boosted(Z)]
        return self.weights @ P + self.intercept


def _in_batches(predict: Predictor, X: Array) -> Array:
    return np.concatenate(
        [[], *(predict(X[rows]) for rows in chunks(len(X), 1, 2**13))]
    )


def _stack(P: Array, z: Array, weights: Array) -> tuple[Array, float]:
    """Non-negative shares and an intercept, with large errors counted by their size."""
    own = weights
    for _ in range(4):
        means, level, root = own @ P / own.sum(), own @ z / own.sum(), np.sqrt(own)
        shares = nnls((P - means) * root[:, None], (z - level) * root)[0]
        errors = np.abs(z - level - (P - means) @ shares)
        own = weights / np.maximum(errors, weights @ errors / (2 * len(z)) + 1e-12)
    return shares, level - means @ shares


def _boost(
    Z: Array, z: Array, weights: Array, folds: Array, seed: int, run: Runner
) -> tuple[Predictor, Array]:
    """Boosted trees on each fold; the first finds how many they need."""
    uneven = None if np.ptp(weights) == 0 else weights / weights.mean()

    def refit(model: Any, rows: Array) -> Any:
        return clone(model).fit(
            Z[rows], z[rows], None if uneven is None else uneven[rows]
        )

    first = first_booster(Z, z, uneven, folds == 0, seed)
    others = (delayed(refit)(first, folds != k) for k in range(1, folds.max() + 1))
    models, held_out = [first, *run(others, int(folds.max()))], np.zeros(len(z))
    for k, model in enumerate(models):
        held_out[folds == k] = model.predict(Z[folds == k])
    return Average(models), held_out


@dataclass(eq=False)
class Spread:
    """The mean absolute error of a prediction, by trees on the row and the prediction."""

    design: Design
    trees: Predictor

    @classmethod
    def fit(
        cls,
        design: Design,
        X: Array,
        z: Array,
        prediction: Array,
        weights: Array,
        rng: np.random.Generator,
    ) -> tuple[Self, Array]:
        """Also give each row's prediction and spread (n, 2), out of fold and blurred."""
        errors = np.abs(z - prediction)
        Z = _beside(design.compact(X), blur(prediction, errors.mean(), rng))
        trees, spread = forest(Z, errors, weights, rng, *SPREAD_FOREST)
        summary = np.c_[blur(prediction, spread, rng), blur(spread, spread / 2, rng)]
        return cls(design, trees), summary

    def __call__(self, X: Array, prediction: Array) -> Array:
        """The likely error at encoded rows."""
        return self.trees(_beside(self.design.compact(X), prediction))
