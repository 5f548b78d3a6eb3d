"""What a row says about its target, in two numbers: a prediction, and its likely error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import nnls
from sklearn.base import clone

from ..._numerics.chunks import chunks
from ..._typing import Array
from .design import Design
from .learners import Average, Predictor, first_booster, forest, kernel_machine, ridge

# All tuned on real tables, for accuracy against work.
#: Folds of the boosted trees, or of the user's regressor.
N_FOLDS = 4
#: Trees, and the rows in a leaf: for the prediction, and for its error.
FOREST, SPREAD_FOREST = (36, 3), (30, 15)
#: Rows that are predicted out of fold. Only boosting learns from the others.
MAX_ROWS = 40_000
# The noise of `blur`, in mean absolute errors. It adds under 1% to the variance.
_BLUR = 0.12
# Where the additive model may bend, in normal scores, if there are at most so many numbers.
_BENDS, _MAX_BENT = np.linspace(-1.5, 1.5, 5), 64


def assign_folds(n_rows: int, rng: np.random.Generator) -> Array:
    """The fold that holds each row out, or -1 if none does."""
    order = rng.permutation(n_rows)
    return np.where(order < MAX_ROWS, order % N_FOLDS, -1)


def blur(held_out: Array, error: Array | float, rng: np.random.Generator) -> Array:
    """Add a little noise to predictions out of fold, whose errors have about that size.

    Among rows with the same features, such a prediction is higher where the fold's own
    targets are lower. Whatever is fitted next would learn that, and fresh rows lack it.
    """
    return held_out + _BLUR * error * rng.normal(size=len(held_out))


def _beside(Z: Array, prediction: Array) -> Array:
    return np.column_stack([Z, prediction]).astype(np.float32)


def _bends(design: Design) -> Array:
    return _BENDS if len(design.numbers) <= _MAX_BENT else _BENDS[:0]


@dataclass(eq=False)
class Blend:
    """An additive model, trees on its residuals, a kernel machine and boosted trees.

    They are weighted by non-negative least squares, out of fold.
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
        n_jobs: int | None,
    ) -> tuple[Self, Array]:
        """Also give the prediction of each row that a fold holds out."""
        Z, rows = design.compact(X), folds >= 0
        boosted = _boost(Z, z, weights, folds, int(rng.integers(2**31)), n_jobs)
        X, Z, z, weights = (
            X[rows],
            Z[rows],
            z[rows],
            weights[rows] / weights[rows].mean(),
        )
        additive, smooth = ridge(design.additive(X, _bends(design)), z, weights, rng)
        hint = blur(smooth, np.abs(z - smooth).mean(), rng)
        trees, rest = forest(_beside(Z, hint), z - smooth, weights, rng, *FOREST)
        kernels = kernel_machine(Z, z, weights, rng)
        P = np.column_stack([smooth, smooth + rest, kernels[1], boosted[1][rows]])
        means, level, root = (
            weights @ P / len(z),
            weights @ z / len(z),
            np.sqrt(weights),
        )
        shares = nnls((P - means) * root[:, None], (z - level) * root)[0]
        predictors = additive, trees, kernels[0], boosted[0]
        self = cls(design, predictors, shares, level - means @ shares)
        return self, P @ shares + self.intercept

    def __call__(self, X: Array) -> Array:
        """Predict encoded rows."""
        return np.concatenate(
            [self._predict(X[rows]) for rows in chunks(len(X), 1, 2**13)]
        )

    def _predict(self, X: Array) -> Array:
        (additive, trees, kernels, boosted), Z = self.predictors, self.design.compact(X)
        smooth = additive(self.design.additive(X, _bends(self.design)))
        P = [smooth, smooth + trees(_beside(Z, smooth)), kernels(Z), boosted(Z)]
        return self.weights @ P + self.intercept


def _boost(
    Z: Array, z: Array, weights: Array, folds: Array, seed: int, n_jobs: int | None
) -> tuple[Predictor, Array]:
    """Boosted trees on each fold; the first finds how many they need."""
    uneven = None if np.ptp(weights) == 0 else weights / weights.mean()

    def refit(model: Any, rows: Array) -> Any:
        return clone(model).fit(
            Z[rows], z[rows], None if uneven is None else uneven[rows]
        )

    first = first_booster(Z, z, uneven, folds == 0, seed)
    others = (delayed(refit)(first, folds != k) for k in range(1, folds.max() + 1))
    models, held_out = [first, *Parallel(n_jobs)(others)], np.zeros(len(z))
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
