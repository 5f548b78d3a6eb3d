"""From training rows to a posterior over densities on the box."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from .._data.sample import Sample
from .._numerics.logs import log_sum_exp
from .._numerics.normals import Normals
from .._typing import Array
from . import defaults
from .grid import even_nodes, grid_likelihood, grid_nodes, grid_points, log_cell_sizes
from .importance_sampling import (
    Proposal,
    fit_base,
    fit_normal,
    fit_proposal,
    importance_nodes,
    scattered_rows,
)
from .input_map import Box
from .input_map_fit import order_statistics, snap
from .likelihoods import PointCounts
from .network import Network
from .posterior import Posterior

# Beyond this correlation, two features lie on a band too thin for the grid.
_THIN = 0.99
# Beyond this many rows, single precision would blur the Metropolis test.
_SINGLE_PRECISION_ROWS = 1e8


class Rule(NamedTuple):
    """Points (n, d) of the box, and log weights that integrate over it."""

    points: Array
    log_weights: Array


@dataclass(frozen=True, eq=False)
class Densities:
    """Draws of the density on the box: ``exp(f(u)) base(u) / Z``.

    Attributes
    ----------
    base, proposal : Normals or None
        Without a grid, a factor of the base measure, and a law close to the posterior.
    states : ndarray of shape (n_draws, size)
    log_z : ndarray of shape (n_draws,)
    """

    network: Network
    box: Box
    base: Normals | None
    proposal: Proposal | None
    states: Array
    log_z: Array

    def __getitem__(self, draws: Array) -> Self:
        return replace(self, states=self.states[draws], log_z=self.log_z[draws])

    def log_base(self, U: Array) -> Array:
        """Log density of the base measure, up to a constant."""
        return self.box.log_base(U) + (self.base.log_pdf(U) if self.base else 0)

    def blocks(self, U: Array) -> Iterator[tuple[slice, Array]]:
        """Yield rows of U, and the log density of each draw there, (n_draws, rows)."""
        # With no table to read, double precision keeps a row's result free of the others.
        states = self.states.astype(float) if self.base else self.states
        for rows, f in self.network.blocks(states, U):
            yield rows, f[:, 0] + (self.log_base(U[rows]) - self.log_z[:, None])

    def log_draws(self, U: Array) -> Array:
        """Log density of each draw, of shape (n_draws, n)."""
        return np.hstack([values for _, values in self.blocks(U)])

    def log_mean(self, U: Array) -> Array:
        """Log of the mean density of the draws, of shape (n,)."""
        out = np.empty(len(U))
        for rows, values in self.blocks(U):
            out[rows] = log_sum_exp(values, 0) - np.log(len(values))
        return out

    def with_states(self, states: Array, rule: Rule) -> Self:
        """The densities of other states, normalised by a quadrature rule."""
        raw = replace(self, states=states, log_z=np.zeros(len(states)))
        parts = [
            log_sum_exp(values + rule.log_weights[rows], 1)
            for rows, values in raw.blocks(rule.points)
        ]
        return replace(raw, log_z=logsumexp(parts, axis=0))

    def fine_nodes(self) -> list[Array]:
        """Even nodes of the support's image, for one or two features."""
        return even_nodes(self.box, defaults.FINE_NODES[len(self.box.axes)])

    def fine_rule(self) -> Rule:
        """A rule finer than the likelihood's, and independent of it."""
        if self.proposal is None:
            nodes = self.fine_nodes()
            return Rule(grid_points(nodes), log_cell_sizes(nodes))
        rng = np.random.default_rng(0)
        return Rule(*importance_nodes(self.proposal, self.box.limits, 2**15, rng))


class Problem(NamedTuple):
    """What the sampler needs, and what turns its states into densities.

    Attributes
    ----------
    densities : Densities
        With no draws yet.
    rule : Rule
        The quadrature of the likelihood.
    rows, counts : ndarray of shape (n, d) and (n,)
        A summary of the data, in the box.
    """

    posterior: Posterior
    densities: Densities
    rule: Rule
    rows: Array
    counts: Array


def build_posterior(
    sample: Sample,
    box: Box,
    architecture: defaults.Architecture,
    max_rows: int,
    rng: np.random.Generator,
) -> Problem:
    """Choose the quadrature, and build the posterior on it."""
    d = sample.n_features
    if d > 1:
        rows, counts = scattered_rows(sample, box, max_rows, rng)
        if d > 2 or _on_a_thin_band(rows, counts):
            return _scattered_posterior(rows, counts, box, architecture, rng)
    else:
        rows = snap(
            box.forward(order_statistics(sample.columns[0], 41)[:, None])[0], 11
        )
        counts = np.ones(len(rows))
    dtype = np.float32 if sample.n_effective < _SINGLE_PRECISION_ROWS else np.float64
    nodes = grid_nodes(sample, box, defaults.FIRST_NODES[d])
    network = architecture.build(d, defaults.LOG_DENSITY[d], dtype, nodes)
    return Problem(
        Posterior(network, grid_likelihood(sample, box, nodes, dtype)),
        Densities(network, box, None, None, np.empty(0), np.empty(0)),
        Rule(grid_points(nodes), log_cell_sizes(nodes)),
        rows,
        counts,
    )


def _on_a_thin_band(rows: Array, counts: Array) -> bool:
    (a, b), (_, c) = fit_normal(rows, counts.astype(float), 1e-9)[1]
    return len(rows) > 20 and b**2 > _THIN**2 * a * c


def _scattered_posterior(
    rows: Array,
    counts: Array,
    box: Box,
    architecture: defaults.Architecture,
    rng: np.random.Generator,
) -> Problem:
    n, d = rows.shape
    base = fit_base(rows, counts)
    proposal = fit_proposal(rows, counts, base, rng)
    limits = np.array([[-1.0], [1.0]]).repeat(d, axis=1)
    n_nodes = defaults.n_importance_nodes(n, d)
    nodes, log_weights = importance_nodes(proposal, limits, n_nodes, rng)
    # A small weight on each row keeps the likelihood bounded.
    own_weights = -proposal.log_pdf(rows) - np.log(n_nodes * n)
    rule = Rule(np.vstack([nodes, rows]), np.concatenate([log_weights, own_weights]))

    network = architecture.build(d, defaults.LOG_DENSITY[3])
    densities = Densities(network, box, base, proposal, np.empty(0), np.empty(0))
    likelihood = PointCounts(
        np.concatenate([np.zeros(len(nodes), np.float32), counts]),
        (rule.log_weights + densities.log_base(rule.points)).astype(np.float32),
        float(counts.sum(dtype=float)),
    )
    features = network.layers[0].features(rule.points)
    return Problem(
        Posterior(network, likelihood, features), densities, rule, rows, counts
    )
