"""Hamiltonian Monte Carlo that bounces off constraints. It knows no model.

The chains are the rows of one array, and advance together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._typing import Array

_ACCEPTANCE = 0.75
_MAX_STEP = 0.5
_DIVERGENCE = 1000.0
# Shares of the warm-up: tempering ends, the mass is updated, laggards are replaced.
_TEMPERED = 0.3
_MASS_UPDATES = (0.08, 0.16, 0.25, 0.35, 0.5, 0.65, 0.8)
_RESAMPLINGS = (0.5, 0.65, 0.8)
# How far a chain may trail the best, in sd of the log density of a normal law.
_LAG = 1.2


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


def _survivors(log_density: Array, size: int, rng: np.random.Generator) -> Array:
    """Keep each chain, or name a better one if it is stuck far below the best."""
    good = np.flatnonzero(log_density >= log_density.max() - _LAG * np.sqrt(size / 2))
    chains = rng.choice(good, len(log_density))
    chains[good] = good
    return chains


def _warm_up(
    target: Target,
    states: Array,
    run: Run,
    first_heat: float,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> tuple[_Point, Array, Array]:
    """Bring the likelihood in by degrees, and tune each chain's step and mass."""
    updates = {int(share * run.n_warmup) for share in _MASS_UPDATES}
    resamplings = {int(share * run.n_warmup) for share in _RESAMPLINGS}
    step, scale = np.full(len(states), 0.02), np.ones(states.shape)
    curvature, level, age = np.ones(states.shape), np.zeros(len(states)), 0
    for iteration in range(run.n_warmup):
        heat = first_heat ** max(0.0, 1 - iteration / (_TEMPERED * run.n_warmup))
        point = _Point(states, *target.evaluate(states, heat))
        move = _transition(target, heat, point, step, scale, run.n_steps, rng)
        states, age = move.point.states, age + 1
        step *= np.exp(1.5 * (move.probability - _ACCEPTANCE) / np.sqrt(age + 1))
        step = np.minimum(step, _MAX_STEP)
        # The mean squared gradient estimates the diagonal of the Hessian.
        curvature += 0.08 * (move.point.gradient**2 - curvature)
        level += (move.point.log_density - level) / age
        if iteration in resamplings:
            kept = _survivors(level, states.shape[1], rng)
            states, step, curvature = states[kept], step[kept], curvature[kept]
        if iteration in updates:
            scale, age = np.maximum(curvature, 1) ** -0.5, 0
            step = np.maximum(step, 0.03)
        tick()
    return _Point(states, *target.evaluate(states, 1.0)), step, scale


def sample_chains(
    target: Target,
    states: Array,
    run: Run,
    first_heat: float,
    rng: np.random.Generator,
    tick: Callable[[], object] = lambda: None,
) -> Chains:
    """Run one chain from each row of feasible ``states``; ``tick`` after each iteration."""
    draws = np.empty((len(states), run.n_draws, states.shape[1]), states.dtype)
    acceptance, divergences = np.zeros(len(states)), np.zeros(len(states), int)
    with np.errstate(all="ignore"):  # a trajectory that overflows is refused
        point, step, scale = _warm_up(target, states, run, first_heat, rng, tick)
        for iteration in range(run.n_draws):
            move = _transition(target, 1.0, point, step, scale, run.n_steps, rng)
            point = move.point
            draws[:, iteration] = point.states
            acceptance += move.probability / run.n_draws
            divergences += move.diverged
            tick()
    return Chains(draws, step, acceptance, divergences)
