"""Point predictors. Each gives a function of new rows, and predictions out of fold.

Rows are never left out one at a time: among rows with the same features, such a
prediction would give the row's own target away.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import ExtraTreeRegressor

from ..._typing import Array

Predictor = Callable[[Array], Array]

# All tuned on real tables, for accuracy against work.
#: Folds of the ridge regressions, which cost little.
_RIDGE_FOLDS = 12
_PENALTIES = np.geomspace(1e-3, 1e4, 22)
#: Centres of the kernel machine, and the steps in which it learns its metric on them.
N_CENTERS, _METRIC_STEPS = 400, 2
#: Boosted trees: few, unless the last third of those cut the held-out error by this share.
FEW_TREES, MANY_TREES, _MIN_GAIN = 45, 150, 0.02


@dataclass(frozen=True, eq=False)
class Average:
    """The mean of some fitted models' predictions."""

    models: list[Any]

    def __call__(self, X: Array) -> Array:
        """Predict."""
        return np.mean([model.predict(X) for model in self.models], axis=0)


def _affine(slopes: Array, intercept: float, F: Array) -> Array:
    return F @ slopes + intercept


def ridge(
    F: Array, z: Array, weights: Array, rng: np.random.Generator
) -> tuple[Predictor, Array]:
    """Ridge regression, with the penalty of the least leave-one-out error."""
    center, level, root = weights @ F / len(F), weights @ z / len(z), np.sqrt(weights)
    F, t = F - center, (z - level) * root
    weighted = F * root[:, None]
    if len(F) < F.shape[1]:
        _, singular, axes = linalg.svd(weighted, full_matrices=False)
        spectrum, axes = singular**2, axes.T
    else:
        spectrum, axes = np.linalg.eigh(weighted.T @ weighted)
    U = weighted @ axes
    moments, inverses = U.T @ t, 1 / (spectrum.clip(0)[:, None] + _PENALTIES)
    leverages = (U * U) @ inverses + weights[:, None] / len(z)
    errors = (t[:, None] - U @ (inverses * moments[:, None])) / (1 - leverages).clip(
        1e-9
    )
    inverse = inverses[:, np.square(errors).sum(axis=0).argmin()]

    # The intercept is one more direction, which each fold fits anew.
    U, inverse, moments = np.c_[U, root], np.r_[inverse, 1 / len(z)], np.r_[moments, 0]
    held_out = np.empty(len(z))
    for rows in np.array_split(rng.permutation(len(z)), min(_RIDGE_FOLDS, len(z))):
        own = U[rows] * np.sqrt(inverse)
        others = moments * np.sqrt(inverse) - t[rows] @ own
        if len(rows) < len(inverse):
            fitted = linalg.solve(_less(own @ own.T), own @ others, assume_a="pos")
        else:
            fitted = own @ linalg.solve(_less(own.T @ own), others, assume_a="pos")
        held_out[rows] = level + fitted / root[rows]
    slopes = axes @ (inverse * moments)[:-1]
    return partial(_affine, slopes, level - center @ slopes), held_out


def _less(gram: Array) -> Array:
    return (1 + 1e-9) * np.eye(len(gram)) - gram


def _laplace(metric: Array, centers: Array, Z: Array) -> Array:
    return np.exp(-cdist(Z * metric, centers * metric))


def _kernel_features(metric: Array, centers: Array, Z: Array, basis: Array) -> Array:
    return _laplace(metric, centers, Z) @ basis


def chain(first: Predictor, second: Predictor, X: Array) -> Array:
    """Apply one function, and then another."""
    return second(first(X))


def kernel_machine(
    Z: Array, z: Array, weights: Array, rng: np.random.Generator
) -> tuple[Predictor, Array]:
    """Ridge regression on Laplace kernels, whose metric follows the fitted slopes.

    References
    ----------
    A. Radhakrishnan, D. Beaglehole, P. Pandit and M. Belkin, "Mechanism for feature
    learning in neural networks and backpropagation-free machine learning models".
    """
    rows = rng.permutation(len(Z))[:N_CENTERS]
    centers, variances = Z[rows].astype(float), Z.var(axis=0, dtype=float) + 1e-12
    metric = 0.5 / np.sqrt(variances * len(variances)) * (variances > 1e-9)
    for step in range(1, _METRIC_STEPS + 1):
        C = centers * metric
        distances = cdist(C, C)
        K = np.exp(-distances)
        a = linalg.solve(K + 0.1 * np.eye(len(K)), z[rows] - z.mean(), assume_a="pos")
        pulls = np.divide(
            K * a, distances, out=np.zeros_like(K), where=distances > 1e-6
        )
        slopes = pulls @ C - pulls.sum(axis=1)[:, None] * C
        metric = metric * np.square(slopes).sum(axis=0) ** (0.5 / step)
        metric *= 0.5 / (np.sqrt(variances @ metric**2) or 1)
    K = _laplace(metric, centers, centers) + 1e-6 * np.eye(len(rows))
    basis = 3 * linalg.inv(linalg.cholesky(K))
    features = partial(_kernel_features, metric, centers, basis=basis)
    predict, held_out = ridge(features(Z), z, weights, rng)
    return partial(chain, features, predict), held_out


def forest(
    Z: Array,
    z: Array,
    weights: Array,
    rng: np.random.Generator,
    n_trees: int,
    leaf: int,
) -> tuple[Predictor, Array]:
    """Extremely randomised trees, in threes, of which each leaves out a third of the rows."""
    trees, held_out = [], np.zeros(len(z))
    for _ in range(n_trees // 3):
        thirds = rng.permutation(len(z)) % 3
        for held in thirds == np.arange(min(3, len(z)))[:, None]:
            tree = ExtraTreeRegressor(
                min_samples_leaf=leaf,
                max_features=0.7,
                random_state=rng.integers(2**31),
            )
            trees.append(tree.fit(Z[~held], z[~held], weights[~held]))
            held_out[held] += tree.predict(Z[held])
    return Average(trees), held_out / (n_trees // 3)


def first_booster(
    Z: Array, z: Array, weights: Array | None, held: Array, seed: int
) -> HistGradientBoostingRegressor:
    """Gradient boosting on one fold, with many trees if its held-out rows call for them."""
    model = HistGradientBoostingRegressor(
        learning_rate=0.15,
        max_iter=FEW_TREES,
        max_leaf_nodes=int(np.clip(np.sqrt(len(z)) / 3, 4, 24)),
        min_samples_leaf=int(np.clip(len(z) / 100, 5, 20)),
        max_features=0.4,
        early_stopping=False,
        warm_start=True,
        random_state=seed,
    )
    own, others = (None, None) if weights is None else (weights[held], weights[~held])
    stages = list(model.fit(Z[~held], z[~held], others).staged_predict(Z[held]))
    errors = np.average((stages - z[held]) ** 2, axis=1, weights=own)
    if errors[-1] < (1 - _MIN_GAIN) * errors[2 * FEW_TREES // 3]:
        model.set_params(max_iter=MANY_TREES).fit(Z[~held], z[~held], others)
    return model
