"""The posterior of a network's state, and draws from it and from the prior."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from tqdm import tqdm

from .._numerics.chunks import chunks
from .._typing import Array
from .hmc import Chains, Run, Start, sample_chains
from .likelihoods import Likelihood, PointCounts
from .network import Network, Pass

# Warm-up starts as if there were this many rows; tuned on Marron-Wand densities.
_FIRST_ROWS = 1000
# The last layer starts rough, in prior sd: chains shed detail more easily than they
# find it. Tuned on the claw and the comb.
_FIRST_LOG_LENGTH = -1.5
# Chains advance together only while a layer's values for them all fit in the cache.
_GROUP_VALUES = 180_000
# Hidden units start with this part of their range, which leaves them room to bend.
_FIRST_RANGE = 0.7


@dataclass(frozen=True, eq=False)
class Posterior:
    """The sampler's target. ``features`` locates the points, as in `Network.run`."""

    network: Network
    likelihood: Likelihood
    features: Array | None = None

    def _gradient(self, states: Array, heat: float) -> tuple[Array, Pass]:
        result = self.network.run(states, self.features)
        gradient = result.pullback(self.likelihood.gradient(result.outputs[-1][:, 0]))
        return (gradient if heat == 1 else heat * gradient) - states, result

    def force(self, states: Array, heat: float) -> tuple[Array, Array | None]:
        """The gradient, and the normal of the broken constraints."""
        gradient, result = self._gradient(states, heat)
        return gradient, result.normal

    def evaluate(self, states: Array, heat: float) -> tuple[Array, Array]:
        """The gradient and the log density."""
        gradient, result = self._gradient(states, heat)
        value = heat * self.likelihood.value(result.outputs[-1][:, 0])
        value -= (states**2).sum(axis=1, dtype=float) / 2
        if result.normal is not None:
            value[result.normal.any(axis=1) & np.isfinite(value)] = -np.inf
        return gradient, value


def starting_states(
    network: Network, directions: Array, n_chains: int, rng: np.random.Generator
) -> Array:
    """Feasible states whose hidden units are nearly linear.

    The first layer projects on the rows of ``directions``, and the later ones pass
    their inputs on.
    """
    states = 0.1 * rng.standard_normal((n_chains, network.size))
    for layer, part in zip(network.layers[:-1], network.slices, strict=False):
        if part.start:
            directions = np.eye(layer.n_inputs)
        slopes = directions[np.arange(layer.n_units) % len(directions)]
        slopes = _FIRST_RANGE * slopes / np.abs(slopes).sum(axis=1, keepdims=True)
        units = states[:, part].reshape(n_chains, *layer.shape)
        sd = layer.hyperprior.trend[1] * np.asarray(layer.gains)[..., None]
        units[..., layer.linear_terms] += slopes.reshape(*layer.shape[:2], -1) / sd
        states[:, part] = units.reshape(n_chains, -1)
    last = network.layers[-1].shape
    states[:, -last[0] * last[1] :] += _FIRST_LOG_LENGTH
    states = states.astype(network.dtype)
    # The zero function is feasible: shrink the offending layers towards it.
    while (normal := network.violation(states)) is not None:
        for part in network.slices:
            states[normal[:, part].any(axis=1), part] *= 0.8
    return states


def sample_posterior(
    posterior: Posterior,
    states: Array,
    run: Run,
    rng: np.random.Generator,
    *,
    group_size: int,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Chains:
    """Run the chains in groups that `n_jobs` does not choose, so that it changes no draw.

    The hidden layers are held at first. Given them the likelihood is log-concave, so the
    last layer finds the detail of the data before the warp can drift away from it.
    """
    if posterior.features is not None:
        size = posterior.features.shape[1] * posterior.network.layers[0].n_units
        group_size = min(group_size, max(1, _GROUP_VALUES // size))
    heat = min(1.0, _FIRST_ROWS / max(posterior.likelihood.size, 1))
    starts = [
        Start(states[rows], heat, posterior.network.hidden)
        for rows in chunks(len(states), 1, group_size)
    ]
    seeds = rng.integers(2**63, size=len(starts))
    jobs = [
        (posterior, start, run, np.random.default_rng(seed))
        for start, seed in zip(starts, seeds, strict=True)
    ]
    length, n_workers = run.n_warmup + run.n_draws, effective_n_jobs(n_jobs)
    with tqdm(total=length * len(jobs), desc="Sampling", disable=not verbose) as bar:
        if len(jobs) == 1 or n_workers == 1:
            results = [sample_chains(*job, bar.update) for job in jobs]
        else:
            results = []
            # In rounds, because not every backend can yield results as they come.
            with Parallel(n_jobs) as parallel:
                for batch in chunks(len(jobs), 1, n_workers):
                    results += parallel(delayed(sample_chains)(*j) for j in jobs[batch])
                    bar.update(length * len(jobs[batch]))
    return Chains(*map(np.concatenate, zip(*results, strict=True)))


def sample_prior(network: Network, n: int, rng: np.random.Generator) -> Array:
    """States from the constrained prior.

    They are exact, by rejection, unless the constraints refuse nearly every proposal.
    The rest are then the ends of separate chains.
    """
    states = np.empty((0, network.size), network.dtype)
    for _ in range(20 + n // 4):
        proposals = rng.standard_normal((128, network.size)).astype(network.dtype)
        states = np.vstack([states, proposals[network.feasible(proposals)]])
        if len(states) >= n:
            return states[:n]
    missing, n_inputs = n - len(states), network.layers[0].n_inputs
    nothing = np.zeros(1, network.dtype)
    prior = Posterior(network, PointCounts(nothing, nothing, 0.0), network.origin)
    starts = starting_states(network, np.eye(n_inputs), missing, rng)
    chains = sample_posterior(
        prior, starts, Run(missing, 100, 1, 16), rng, group_size=64
    )
    return np.vstack([states, chains.draws[:, 0]])
