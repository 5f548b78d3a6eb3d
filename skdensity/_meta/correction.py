"""A correction of the class probabilities of a density, by discriminative models.

A density spends most of its fit on the columns, and little on the border between classes.
Its log likelihood ratios are therefore pooled with those of an additive and a kernel
logistic model and of boosted trees, by weights that are learned on held-out rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from tqdm import trange

from .._data.sample import Sample
from .._numerics.chunks import chunks
from .._typing import Array
from .design import Design

# All tuned on real tables, for accuracy against work.
#: Folds are fitted until so many rows have been held out.
N_FOLDS, HELD_OUT_ROWS = 4, 400
#: Boosted trees for each class, their learning rate, and the most classes that get any.
N_TREES, _LEARNING_RATE, MAX_BOOSTED_CLASSES = 40, 0.18, 12
#: Rows that a logistic model sees, and that the weights are learned on; its iterations.
MAX_ROWS, _MAX_STEPS = 20_000, 150
#: Centres of the kernel model; its rate, for rows of total variance 1, and its amplitude.
N_CENTERS, _KERNEL_RATE, _KERNEL_HEIGHT = 400, 0.75, 7.0
# In that kernel, a number's whole range counts as so many changes of an indicator.
_LABEL_UNITS = 3
# The precision of the normal prior on the logistic model's coefficients.
_PENALTY = 1.5
# The weights of the density and the three models beforehand, and their precision.
_USUAL_WEIGHTS, _FIRMNESS = np.array([0.35, 0.2, 0.25, 0.25]), 30.0
# Held-out log probabilities stop here, so that one wild row cannot set the weights.
_FLOOR = -20.0
#: With fewer observations there is nothing to learn the weights from.
MIN_ROWS = 40

#: Log probabilities (m, n_classes) at some observations, each from a fit without it.
HeldOutDensity = Callable[[Array], Array]


def _cross_entropy(logits: Array, y: Array, weights: Array) -> tuple[float, Array]:
    """The weighted log loss, and its gradient in the logits."""
    log_p, rows = log_softmax(logits, axis=1), np.arange(len(y))
    gradient = np.exp(log_p)
    gradient[rows, y] -= 1
    return -weights @ log_p[rows, y], gradient * weights[:, None]


def logistic(F: Array, y: Array, weights: Array, offsets: Array) -> Array:
    """Coefficients (p, n_classes) of a penalised softmax regression, added to offsets."""
    # Whitening by the curvature at the start makes L-BFGS converge in few steps.
    spectrum, axes = np.linalg.eigh((F.T * weights) @ F / (2 * len(offsets)))
    scales = 1 / np.sqrt(spectrum.clip(0) + _PENALTY)
    U, penalties = F @ (axes * scales), _PENALTY * scales[:, None] ** 2

    def loss(flat: Array) -> tuple[float, Array]:
        B = flat.reshape(len(scales), -1)
        value, gradient = _cross_entropy(offsets + U @ B, y, weights)
        return value + (penalties * B * B).sum() / 2, (
            U.T @ gradient + penalties * B
        ).ravel()

    start, options = (
        np.zeros(len(scales) * len(offsets)),
        {"maxiter": _MAX_STEPS, "ftol": 1e-7},
    )
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    return (axes * scales) @ found.reshape(len(scales), -1)


@dataclass(eq=False)
class _Logistic:
    """A softmax regression on some functions of the rows."""

    basis: Callable[[Array], Array]
    intercepts: Array
    slopes: Array

    @classmethod
    def fit(
        cls, basis: Callable[[Array], Array], rows: Sample, y: Array, log_shares: Array
    ) -> Self:
        F = basis(rows.X)
        center = rows.weights @ F / rows.total
        F = np.c_[F - center, np.full(len(F), 10)]  # an intercept, all but unpenalised
        B = logistic(F, y, rows.weights, log_shares)
        return cls(basis, log_shares + 10 * B[-1] - center @ B[:-1], B[:-1])

    def __call__(self, X: Array) -> Array:
        return log_softmax(self.intercepts + self.basis(X) @ self.slopes, axis=1)


class _Kernels:
    """Nyström features of a Gaussian kernel, with some rows as its centres."""

    def __init__(self, design: Design, centers: Array):
        Z = design.compact(centers)
        # In units of each column's range, or a column that is seldom off zero would dominate.
        self.design, self.units = (
            design,
            np.where(spans := np.ptp(Z, axis=0), spans, np.inf),
        )
        self.units[len(design.numbers) :] *= _LABEL_UNITS
        self.centers = Z / self.units
        self.rate = _KERNEL_RATE / (self.centers.var(axis=0).sum() + 1e-9)
        gram = self._kernel(self.centers) + 1e-6 * np.eye(len(centers))
        self.whitening = _KERNEL_HEIGHT * np.linalg.inv(np.linalg.cholesky(gram)).T

    def _kernel(self, Z: Array) -> Array:
        return np.exp(-self.rate * cdist(Z, self.centers, "sqeuclidean"))

    def __call__(self, X: Array) -> Array:
        return self._kernel(self.design.compact(X) / self.units) @ self.whitening


class _Judges:
    """The two logistic models and the trees, fitted on the same rows."""

    def __init__(self, design: Design, rows: Sample, y: Array, log_shares: Array):
        self.design, self.log_shares, self.trees = design, log_shares, None
        some = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
        self.models = [
            _Logistic.fit(basis, rows.take(some), y[some], log_shares)
            for basis in (design.additive, _Kernels(design, rows.X[some[:N_CENTERS]]))
        ]
        if 1 < len(np.unique(y)) == len(log_shares) <= MAX_BOOSTED_CLASSES:
            self.trees = HistGradientBoostingClassifier(
                max_iter=N_TREES,
                learning_rate=_LEARNING_RATE,
                max_leaf_nodes=int(np.clip(np.sqrt(len(y)) / 4, 4, 24)),
                min_samples_leaf=int(np.clip(len(y) / 100, 5, 20)),
                max_features=0.4,
                l2_regularization=3,
                early_stopping=False,
                random_state=0,
            ).fit(design.compact(rows.X), y, rows.counts)

    def __call__(self, X: Array) -> Array:
        """Each model's log probabilities (3, m, n_classes); kernels stand in for no trees."""
        additive, kernels = (model(X) for model in self.models)
        if self.trees is None:
            return np.array([additive, kernels, kernels])
        boosted = self.trees.predict_proba(self.design.compact(X))
        return np.array([additive, kernels, np.log(boosted.clip(1e-300))])


@dataclass(eq=False)
class Correction:
    """Pools a density's log probabilities with those of the discriminative models.

    ``complete`` marks the columns in which those have never seen a missing cell.
    """

    judges: list[_Judges]
    weights: Array
    complete: Array

    @classmethod
    def fit(
        cls,
        rows: Sample,
        y: Array,
        labelled: list[bool],
        density: HeldOutDensity,
        verbose: bool,
    ) -> Self:
        """From independent observations, and their classes 0, 1, 2, ..."""
        design = Design.of(rows.X, rows.weights, labelled)
        log_shares = np.log(np.bincount(y, rows.weights) / rows.total)
        order, folds = (
            np.random.default_rng(0).permutation(len(y)),
            np.empty(len(y), int),
        )
        folds[order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % N_FOLDS
        # A class's only observation is never held out: nothing could predict it.
        folds[np.bincount(y)[y] == 1] = -1
        judges, scores, tested = [], [], np.empty(0, np.intp)
        for fold in trange(
            N_FOLDS, desc="Correcting", unit="fold", disable=not verbose
        ):
            train, test = folds != fold, order[folds[order] == fold][:MAX_ROWS]
            if len(test) and len(tested) < HELD_OUT_ROWS:
                judges.append(_Judges(design, rows.take(train), y[train], log_shares))
                scores.append(judges[-1](rows.X[test]))
                tested = np.r_[tested, test]
        weights = np.array([1.0, 0, 0, 0])
        if len(tested):
            every = np.array([density(tested), *np.concatenate(scores, axis=1)])
            ratios = every.clip(_FLOOR) - log_shares
            counts = rows.weights[tested] / rows.weights.mean()
            weights = _pool(ratios, log_shares, y[tested], counts)
        if len(judges) < N_FOLDS:  # or some rows would be missing from every fit
            judges.append(_Judges(design, rows, y, log_shares))
        return cls(judges, weights, np.isfinite(rows.X.sum(axis=0)))

    def __call__(self, X: Array, log_likelihoods: Array) -> Array:
        """Corrected log likelihoods (m, n_classes) of each class, up to a row's constant.

        Only the density knows what to do with a kind of gap that training rows lacked.
        """
        out, log_shares = log_likelihoods.copy(), self.judges[0].log_shares
        usual = np.flatnonzero(~np.isnan(X[:, self.complete]).any(axis=1))
        for batch in chunks(len(usual), 1, 2**13):
            rows = usual[batch]
            others = np.mean([judge(X[rows]) for judge in self.judges], axis=0)
            own = log_softmax(out[rows] + log_shares, axis=1)
            out[rows] = np.tensordot(self.weights, [own, *others] - log_shares, 1)
        return out


def _pool(ratios: Array, log_shares: Array, y: Array, counts: Array) -> Array:
    """The positive weights of log ratios (n_models, m, n_classes) that predict best."""

    def loss(weights: Array) -> tuple[float, Array]:
        logits, shift = (
            log_shares + np.tensordot(weights, ratios, 1),
            weights - _USUAL_WEIGHTS,
        )
        value, gradient = _cross_entropy(logits, y, counts)
        slopes = np.tensordot(ratios, gradient) + _FIRMNESS * shift
        return value + _FIRMNESS * shift @ shift / 2, slopes

    return minimize(
        loss, _USUAL_WEIGHTS, jac=True, bounds=[(0.01, None)] * len(ratios)
    ).x
