"""The model of many features: the process tilts a base measure that is fitted first.

The likelihood is that of telling the rows from draws of the base, whose log odds are the
log density ratio. It needs no normalising constant, and counts the noise of the draws.

References
----------
Gutmann and Hyvärinen, "Noise-contrastive estimation of unnormalized statistical models,
with applications to natural image statistics".
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._distributions.base import Distribution
from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._typing import Array
from . import defaults
from .base_measure import BaseMeasure, log_mean_over_missing
from .diagnostics import probes
from .draws import NetworkDraws, Problem
from .input_map_fit import snap
from .likelihoods import NoiseContrast
from .posterior import Posterior
from .quantile_map import QuantileMap
from .tilted import Tilted

# Draws of the base that normalise the kept densities, and all of them for R-hat.
_N_NODES, _N_COARSE_NODES = 4096, 1024


@dataclass(frozen=True, eq=False)
class TiltedDraws(NetworkDraws):
    """Each state tilts the base measure, moved as one of its replicates is from their mean.

    Attributes
    ----------
    quantile_map : QuantileMap
    base : BaseMeasure
    owners : ndarray of shape (n_draws,)
        The replicate of each state.
    log_masses : ndarray of shape (n_draws,)
        What normalises each density once it is moved; ``log_z`` does so before.
    """

    quantile_map: QuantileMap
    base: BaseMeasure
    owners: Array
    log_masses: Array

    def take(self, draws: Array) -> Self:
        """The draws at these positions."""
        names = "states", "log_z", "owners", "log_masses"
        return replace(self, **{name: getattr(self, name)[draws] for name in names})

    def inputs(self, X: Array) -> Array:
        """The images of the rows."""
        return self.quantile_map(X)

    def with_states(self, states: Array) -> Self:
        """The densities of other states, normalised by fresh draws of the base."""
        X = self.base.law.sample(_N_NODES, np.random.default_rng(1))
        owners = np.arange(len(states)) % len(self.base.replicates)
        deviations, U = self.base.log_deviations(X), self.inputs(X)
        log_sums = np.empty((2, len(states)))
        for part in chunks(len(states), _N_NODES, 2**20):
            f = self.network.outputs(states[part], U)
            log_sums[:, part] = log_sum_exp(np.array([f, f + deviations[owners[part]]]))
        log_z, log_masses = log_sums - np.log(_N_NODES)
        return replace(
            self, states=states, log_z=log_z, owners=owners, log_masses=log_masses
        )

    def _log_tilts(self, X: Array) -> Array:
        """Log of each draw's density over the base's, of shape (n_draws, m)."""
        # Double precision keeps a row's result free of the other rows.
        f = self.network.outputs(self.states.astype(float), self.inputs(X))
        return f + self.base.log_deviations(X)[self.owners] - self.log_masses[:, None]

    def _log_mean_tilt(self, X: Array) -> Array:
        log_weights = -self.log_z - np.log(len(self))
        states = self.states.astype(float)
        return self.network.log_sums(states, self.inputs(X), log_weights)

    def log_pdf(self, X: Array) -> Array:
        """Log density (n_draws, m) of the cells of each row that are not NaN."""
        out = log_mean_over_missing(self._log_tilts, self.base.law, X, len(self))
        return np.where(np.isnan(X).all(axis=1), 0, out + self.base.law.log_pdf(X))

    def mean(self) -> Distribution:
        """The base times the mean tilt."""
        return Tilted(self.base.law, self._log_mean_tilt)


def tilted_problem(
    X: Array,
    counts: Array,
    base: BaseMeasure,
    architecture: defaults.Architecture,
    rng: np.random.Generator,
) -> Problem:
    """The posterior of the tilt, given rows (n, d) and their counts."""
    (n, d), size = X.shape, float(counts.sum())
    noise = base.law.sample(defaults.n_noise_points(n), rng)
    quantile_map = QuantileMap.of(noise)
    # Rounding keeps a change of units from reaching the sampler, which would amplify it.
    U = snap(quantile_map(np.vstack([X, noise])), 9)
    likelihood = NoiseContrast(counts.astype(np.float32), size)
    network = defaults.with_own_inputs(architecture.build(d, defaults.LOG_TILT))
    none = np.empty(0)
    nodes = U[n : n + _N_COARSE_NODES]
    return Problem(
        Posterior(network, likelihood, network.layers[0].features(U)),
        TiltedDraws(network, none, none, quantile_map, base, none, none),
        np.eye(d),
        probes(U[:n], counts),
        nodes,
        np.full(len(nodes), -np.log(len(nodes))),
    )
