"""Hamiltonian Monte Carlo that bounces off constraints. It knows no model.

The chains are the rows of one array, and advance together. They exchange nothing, so
their agreement is evidence of convergence.

References
----------
Neal, "MCMC using Hamiltonian dynamics".
Afshar and Domke, "Reflection, refraction, and Hamiltonian Monte Carlo".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._typing import Array

# The mean acceptance probability that warm-up aims at; tuned on Marron-Wand densities.
_ACCEPTANCE = 0.75
# Derived: a quarter of the step at which leapfrog is unstable on a standard normal law.
_MAX_STEP = 0.5
# The error in energy that counts as a divergence, as in Stan.
_DIVERGENCE = 1000.0
# Fractions of the warm-up at which held coordinates are released, tempering ends, and
# the mass is updated; tuned on the claw and the ridge.
_HELD = 0.4
_TEMPERED = 0.3
_MASS_UPDATES = (0.08, 0.16, 0.25, 0.35, 0.5, 0.65, 0.8)


class Target(Protocol):
    """A log density ``log prior + heat * log likelihood`` on a constrained set."""

    def force(self, states: Array, heat: float) -> tuple[Array, Array | None]:
        """The gradient, and an outward normal for the rows outside the set, or None."""

    def evaluate(self, states: Array, heat: float) -> tuple[Array, Array]:
        """The gradient, and the log density: ``-inf`` outside the set."""


@dataclass(frozen=True)
class Run:
    """The length of a run: chains, iterations, and leapfrog steps per iteration."""

    n_chains: int
    n_warmup: int
    n_draws: int
    n_steps: int


class Start(NamedTuple):
    """How chains begin.

    Attributes
    ----------
    states : ndarray of shape (chains, size)
        Feasible states.
    heat : float
        The power of the likelihood at the first iteration; warm-up raises it to 1.
    held : ndarray of shape (size,) or False
        The coordinates that stay where they are while the others first adapt to them.
    """

    states: Array
    heat: float = 1.0
    held: Array | bool = False


class Chains(NamedTuple):
    """Draws (chains, draws, size), and statistics of shape (chains,)."""

    draws: Array
    step_size: Array
    acceptance: Array
    divergences: Array


class _Point(NamedTuple):
    states: Array
    gradient: Array
    log_density: Array


class _Move(NamedTuple):
    point: _Point
    probability: Array
    diverged: Array


def _transition(
    target: Target,
    heat: float,
    start: _Point,
    step: Array,
    scale: Array,
    n_steps: int,
    rng: np.random.Generator,
) -> _Move:
    """One trajectory and its Metropolis test; ``scale`` is the mass to the power -1/2."""
    dtype = start.states.dtype
    momentum = rng.standard_normal(start.states.shape).astype(dtype)
    energy = (momentum**2).sum(axis=1, dtype=float) / 2 - start.log_density
    stride = (scale * (step * rng.uniform(0.6, 1.2, len(step)))[:, None]).astype(dtype)

    momentum += stride / 2 * start.gradient
    states = start.states + stride * momentum
    for _ in range(n_steps - 1):
        gradient, normal = target.force(states, heat)
        kick = stride * gradient
        if normal is not None:
            # Half a kick, a mirror, half a kick: reversible, and keeps volume.
            normal *= stride
            along = np.vecdot(normal, 2 * momentum + kick)
            momentum -= normal * (along / (np.vecdot(normal, normal) + 1e-30))[:, None]
        momentum += kick
        states += stride * momentum
    end = _Point(states, *target.evaluate(states, heat))
    momentum += stride / 2 * end.gradient

    error = (momentum**2).sum(axis=1, dtype=float) / 2 - end.log_density - energy
    probability = np.exp(-np.maximum(np.where(np.isnan(error), np.inf, error), 0))
    refused = rng.random(len(step)) >= probability
    for new, old in zip(end, start, strict=True):
        new[refused] = old[refused]
    # An end just outside the set is refused, but is no failure of the integrator.
    diverged = ~(error < _DIVERGENCE) & ~np.isposinf(error)
    return _Move(end, probability, diverged)


def _warm_up(
    target: Target,
    start: Start,
    run: Run,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> tuple[_Point, Array, Array]:
    """Bring the likelihood in by degrees, and tune each chain's step and mass."""
    states = start.states
    updates = {int(part * run.n_warmup) for part in _MASS_UPDATES}
    step, scale = np.full(len(states), 0.02), np.ones(states.shape)
    curvature, age = np.ones(states.shape), 0
    for iteration in range(run.n_warmup):
        heat = start.heat ** max(0.0, 1 - iteration / (_TEMPERED * run.n_warmup))
        point = _Point(states, *target.evaluate(states, heat))
        free = np.where(start.held & (iteration < _HELD * run.n_warmup), 0, scale)
        move = _transition(target, heat, point, step, free, run.n_steps, rng)
        states, age = move.point.states, age + 1
        step *= np.exp(1.5 * (move.probability - _ACCEPTANCE) / np.sqrt(age + 1))
        step = np.minimum(step, _MAX_STEP)
        # The mean squared gradient estimates the diagonal of the Hessian.
        curvature += 0.08 * (move.point.gradient**2 - curvature)
        if iteration in updates:
            scale, age = np.maximum(curvature, 1) ** -0.5, 0
            step = np.maximum(step, 0.03)
        tick()
    return _Point(states, *target.evaluate(states, 1.0)), step, scale


def sample_chains(
    target: Target,
    start: Start,
    run: Run,
    rng: np.random.Generator,
    tick: Callable[[], object] = lambda: None,
) -> Chains:
    """Run one chain from each starting state; ``tick`` after each iteration."""
    states = start.states
    draws = np.empty((len(states), run.n_draws, states.shape[1]), states.dtype)
    acceptance, divergences = np.zeros(len(states)), np.zeros(len(states), int)
    with np.errstate(all="ignore"):  # a trajectory that overflows is refused
        point, step, scale = _warm_up(target, start, run, rng, tick)
        for iteration in range(run.n_draws):
            move = _transition(target, 1.0, point, step, scale, run.n_steps, rng)
            point = move.point
            draws[:, iteration] = point.states
            acceptance += move.probability / run.n_draws
            divergences += move.diverged
            tick()
    return Chains(draws, step, acceptance, divergences)
