"""Densities drawn from the posterior or the prior, however their likelihood is computed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._distributions.base import Distribution
from .._numerics.chunks import chunks
from .._typing import Array
from .network import Network
from .posterior import Posterior, sample_prior
from .rows import systematic_resample


class Draws(ABC):
    """Several densities of the same features."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, draws: Array) -> Self:
        """The draws at these positions."""

    @abstractmethod
    def from_prior(self, n: int, rng: np.random.Generator) -> Self:
        """Draws from the prior of the same model."""

    @abstractmethod
    def log_pdf(self, X: Array) -> Array:
        """Log density (n_draws, m) of the cells of each row that are not NaN."""

    def thin(self, n: int) -> Self:
        """So many of the draws, evenly spread."""
        return self.take(systematic_resample(np.ones(len(self)), n))

    def log_band(self, X: Array, level: float) -> Array:
        """Central quantiles (2, m) of the log densities at each row."""
        band = np.empty((2, len(X)))
        for rows in chunks(len(X), len(self), 2**21):
            band[:, rows] = central_quantiles(self.log_pdf(X[rows]), level)
        return band


def central_quantiles(log_values: Array, level: float) -> Array:
    """The ends (2, m) of the interval that holds that much of each column."""
    ordered = np.sort(log_values.T).clip(-1e300)  # interpolation cannot take -inf
    return np.quantile(ordered, [(1 - level) / 2, (1 + level) / 2], axis=1)


@dataclass(frozen=True, eq=False)
class NetworkDraws(Draws):
    """Densities ``exp(f(u(x))) base(x) / Z``, where f is the output of a network.

    Attributes
    ----------
    network : Network
    states : ndarray of shape (n_draws, size)
    log_z : ndarray of shape (n_draws,)
    """

    network: Network
    states: Array
    log_z: Array

    def __len__(self) -> int:
        return len(self.states)

    @abstractmethod
    def inputs(self, X: Array) -> Array:
        """The points u of [-1, 1]^d at which the network is evaluated."""

    @abstractmethod
    def with_states(self, states: Array) -> Self:
        """The densities of other states."""

    @abstractmethod
    def mean(self) -> Distribution:
        """The mean of the densities."""

    def from_prior(self, n: int, rng: np.random.Generator) -> Self:
        """Draws from the constrained prior, on the same base measure."""
        return self.with_states(sample_prior(self.network, n, rng))


class Problem(NamedTuple):
    """What the sampler needs, and what turns its states into densities.

    Attributes
    ----------
    posterior : Posterior
    blank : NetworkDraws
        With no draws yet.
    directions : ndarray of shape (n_directions, d)
        The projections along which the first layer starts.
    probes : ndarray of shape (n_probes, d)
        Typical inputs, at which the chains are compared.
    nodes, log_weights : ndarray of shape (n_nodes, d) and (n_nodes,)
        A rule that integrates against the base measure, as the likelihood does.
    """

    posterior: Posterior
    blank: NetworkDraws
    directions: Array
    probes: Array
    nodes: Array
    log_weights: Array
