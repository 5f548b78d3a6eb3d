"""Give the components of a normal mixture of one feature better shapes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._distributions.known import ScipyLaw
from .._distributions.mixture import Mixture
from .._distributions.normal import NormalMixture
from .._typing import Array
from .shapes import (
    BETA,
    JOHNSON,
    LAPLACE,
    LOGISTIC,
    NORMAL,
    SYMMETRIC,
    TRAPEZOID,
    TWO_PIECE,
    Family,
)

_FAMILIES = [TWO_PIECE, JOHNSON, BETA, TRAPEZOID, SYMMETRIC, LAPLACE, LOGISTIC]
_MAX_STEPS = 25
_TOLERANCE = 0.02  # nats in all
_DELTA = 1e-5
_SHAPE_PRIOR = 0.1  # precision of the normal prior on each shape parameter
_LOG_FLOOR = -150.0  # a row beyond the ends of every component costs this, not infinity


@dataclass(frozen=True, eq=False)
class Shaped:
    """A family for each component, and a row of parameters for each, of shape (k, 5).

    A row is the log weight, the location, the log scale and two shape parameters.
    """

    families: tuple[Family, ...]
    parameters: Array

    @property
    def free(self) -> Array:
        """Which parameters the families use."""
        return np.arange(5) < [[3 + family.n_shapes] for family in self.families]

    def rescaled(self, center: Array, unit: Array) -> Mixture:
        """The law of ``center + unit * x``."""
        laws = [
            ScipyLaw(family.freeze(row[1 : 3 + family.n_shapes], center[0], unit[0]))
            for family, row in zip(self.families, self.parameters, strict=True)
        ]
        return Mixture(softmax(self.parameters[:, 0]), laws)


def reshape(
    mixture: NormalMixture,
    x: Array,
    counts: Array,
    floor: float,
    prior: float,
    cost: float,
) -> Iterator[tuple[Shaped, float]]:
    """Try each family for each component in turn, the largest first.

    Yields every mixture tried, with its log likelihood. A change is kept for the next
    trials if it gains more than ``cost`` for each parameter that it adds.
    """
    order = np.argsort(-mixture.weights)
    start = np.zeros((len(order), 5))
    start[:, 0] = np.log(mixture.weights[order])
    start[:, 1] = mixture.means[order, 0]
    start[:, 2] = np.log(mixture.covariances[order, 0, 0]) / 2
    best = (
        Shaped((NORMAL,) * len(order), start),
        float(counts @ mixture.log_pdf(x[:, None])),
    )
    shares = softmax(mixture.log_terms(x[:, None]), axis=0)[order]
    for k in range(len(order)):
        model, trials = best[0], []
        for family in _FAMILIES:
            families = (*model.families[:k], family, *model.families[k + 1 :])
            parameters = model.parameters.copy()
            parameters[k, 1:] = family.start(x, shares[k], counts, *parameters[k, 1:3])
            trials.append(
                _improve(Shaped(families, parameters), x, counts, floor, prior)
            )
        yield from trials
        best = max([best, *trials], key=lambda t: t[1] - cost * t[0].free.sum())


def _improve(
    model: Shaped, x: Array, counts: Array, floor: float, prior: float
) -> tuple[Shaped, float]:
    """Maximise the penalised likelihood by damped Fisher scoring."""
    free, damping = model.free, 1e-3
    fit, objective, gradient, information = _expand(model, x, counts, prior)
    for _ in range(_MAX_STEPS):
        ridge = np.diag(damping * information.diagonal() + 1e-6)
        step = np.linalg.solve(information + ridge, gradient)
        if step @ gradient * (1 + 10 * damping) < _TOLERANCE:
            break
        parameters = model.parameters.copy()
        parameters[free] += step / max(1, np.abs(step).max())
        parameters[:, 2] = np.maximum(parameters[:, 2], np.log(floor))
        trial = Shaped(model.families, parameters)
        expansion = _expand(trial, x, counts, prior)
        if expansion[1] > objective:
            model, damping = trial, damping / 5
            fit, objective, gradient, information = expansion
        else:
            damping = max(10 * damping, 0.03)
    return model, fit


def _expand(
    model: Shaped, x: Array, counts: Array, prior: float
) -> tuple[float, float, Array, Array]:
    """Log likelihood; and with the penalty, its value, gradient and information."""
    parameters, free = model.parameters, model.free
    log_weights = parameters[:, 0] - np.logaddexp.reduce(parameters[:, 0])
    terms, slopes = np.empty((len(free), len(x))), np.zeros((*free.shape, len(x)))
    with np.errstate(over="ignore"):
        for k, family in enumerate(model.families):
            size = 2 + family.n_shapes
            nudged = parameters[k, 1 : 1 + size] + _DELTA * np.eye(size + 1, size, -1)
            values = np.maximum(family.log_pdf(x, nudged), -200)
            terms[k] = log_weights[k] + values[0]
            slopes[k, 1 : 1 + size] = (values[1:] - values[0]) / _DELTA
    densities = np.exp(terms)
    density = densities.sum(axis=0) + np.exp(_LOG_FLOOR)
    shares = densities / density
    slopes *= shares[:, None]
    slopes[:, 0] = shares - np.exp(log_weights)[:, None]
    scores, fit = slopes[free], counts @ np.log(density)

    narrowness = prior**2 * np.exp(-2 * parameters[:, 2])
    pull, stiffness = np.zeros((2, *free.shape))
    pull[:, 2], stiffness[:, 2] = narrowness, 2 * narrowness
    pull[:, 3:], stiffness[:, 3:] = -_SHAPE_PRIOR * parameters[:, 3:], _SHAPE_PRIOR
    penalty = (narrowness.sum() + _SHAPE_PRIOR * (parameters[:, 3:] ** 2).sum()) / 2
    information = (scores * counts) @ scores.T + np.diag(stiffness[free])
    return fit, fit - penalty, scores @ counts + pull[free], information
