"""The posterior mean density of a deep Gaussian process, and its credible band."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from .._distributions.base import Distribution
from .._numerics.chunks import chunks
from .._typing import Array
from .defaults import BAND_NODES
from .density import Densities
from .grid import even_nodes, grid_points, nodes_read, read_table
from .importance_sampling import Proposal, importance_nodes, sobol, within
from .input_map import Box
from .table import TableDistribution

LogDensity = Callable[[Array], Array]

# Nodes of a table of one feature: a marginal needs an integral at each.
_MARGINAL_NODES, _CONDITIONAL_NODES = 257, 2049
_MARGINAL_POINTS = 256
_NORMALISING_POINTS = 2**13
_METROPOLIS_STEPS = 12


def posterior_mean(densities: Densities) -> Distribution:
    """The mean of the draws: a table where the likelihood had a grid."""
    if densities.proposal is not None:
        return ScatteredDistribution(
            densities.box, densities.log_mean, densities.proposal
        )
    nodes = densities.fine_nodes()
    log_values = densities.log_mean(grid_points(nodes))
    return TableDistribution.from_log(
        densities.box, log_values.reshape([len(u) for u in nodes])
    )


def credible_band(densities: Densities, X: Array, level: float) -> tuple[Array, Array]:
    """Pointwise central quantiles of the draws, in the units of X."""
    U, log_jacobian = densities.box.forward(X)
    log_band = _tabulated_log_band if densities.proposal is None else _log_band
    band = log_band(densities, U, level)
    with np.errstate(over="ignore"):
        lower, upper = np.exp(band + log_jacobian)
    inside = densities.box.support.contains(X)
    return np.where(inside, lower, 0), np.where(inside, upper, 0)


def _log_band(densities: Densities, U: Array, level: float) -> Array:
    band = np.empty((2, len(U)))
    for rows, values in densities.blocks(U):
        ordered = np.sort(values.T)
        band[:, rows] = np.quantile(ordered, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return band


def _tabulated_log_band(densities: Densities, U: Array, level: float) -> Array:
    """Interpolate on a fixed grid, filled only around the points."""
    box, d = densities.box, U.shape[1]
    tables = np.zeros((2, *[BAND_NODES[d]] * d))
    needed = nodes_read(tables.shape[1:], box, U)
    points = grid_points(even_nodes(box, BAND_NODES[d]))[needed.ravel()]
    # Double precision keeps a node's value free of which others are needed.
    precise = replace(densities, states=densities.states.astype(float))
    tables[:, needed] = _log_band(precise, points, level)
    return np.array([read_table(table, box, U) for table in tables])


@dataclass(eq=False)
class ScatteredDistribution(Distribution):
    """A density known point by point on the box, and integrated by importance sampling.

    Attributes
    ----------
    box : Box
    log_density : callable
        Log density of u, up to the constant ``log_mass``.
    proposal : Proposal
        A law of u that is close to it, and wider.
    draw : callable or None
        Draws n rows of x; by default, Metropolis steps from the proposal do.
    """

    box: Box
    log_density: LogDensity
    proposal: Proposal
    log_mass: float = 0.0
    draw: Callable[[int, np.random.Generator], Array] | None = None

    def __post_init__(self) -> None:
        self.support = self.box.support

    def log_pdf(self, X: Array) -> Array:
        """Log density."""
        U, log_jacobian = self.box.forward(X)
        log_pdf = self.log_density(U) + log_jacobian - self.log_mass
        return np.where(self.support.contains(X), log_pdf, -np.inf)

    def _log_ratio(self, U: Array) -> Array:
        """Log of the density over the proposal's."""
        out, inside = np.full(len(U), -np.inf), within(U, self.box.limits)
        out[inside] = self.log_density(U[inside]) - self.proposal.log_pdf(U[inside])
        return out

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Resample weighted proposals, then part the copies by Metropolis steps."""
        if self.draw is not None:
            return self.draw(n, rng)
        out = np.empty((n, self.n_features))
        for rows in chunks(n, 1, 2**13):
            size = rows.stop - rows.start
            pool, _ = importance_nodes(self.proposal, self.box.limits, 2**13, rng)
            pool_ratio = self._log_ratio(pool)
            picks = rng.choice(len(pool), size, p=softmax(pool_ratio))
            U, ratio = pool[picks], pool_ratio[picks]
            for _ in range(_METROPOLIS_STEPS):
                new = self.proposal.transform(rng.random((size, self.n_features + 1)))
                new_ratio = self._log_ratio(new)
                moved = new_ratio - ratio > -rng.exponential(size=size)
                U[moved], ratio[moved] = new[moved], new_ratio[moved]
            out[rows] = self.box.inverse(U)
        return out

    def knots(self) -> Array:
        """Never called: a result with one feature is a table."""
        raise ValueError("knots needs one feature.")

    def marginal(self, features: Array) -> Distribution:
        """Integrate the other features over the proposal's conditional law."""
        log_density = partial(self._log_marginal, features)
        proposal = self.proposal.marginal(features)
        return _distribution(
            self.box[features], log_density, proposal, partial(self._draw, features)
        )

    def _draw(self, features: Array, n: int, rng: np.random.Generator) -> Array:
        return self.sample(n, rng)[:, features]

    def _log_marginal(self, features: Array, U: Array) -> Array:
        hidden = self.others(features)
        if not len(hidden):
            return self.log_density(U[:, np.argsort(features)])
        uniform = sobol(_MARGINAL_POINTS, len(hidden) + 1, np.random.default_rng(0))
        limits, out = self.box.limits[:, hidden], np.empty(len(U))
        for row, u in enumerate(U):
            proposal = self.proposal.conditional(features, u)
            nodes = proposal.transform(uniform)
            log_weights = np.where(
                within(nodes, limits), -proposal.log_pdf(nodes), -1e3
            )
            out[row] = logsumexp(self._log_slice(features, u, nodes) + log_weights)
        return out - np.log(_MARGINAL_POINTS)

    def conditional(self, features: Array, values: Array) -> Distribution:
        """Normalise a slice of the density."""
        u = self.box[features].forward(values[None])[0][0]
        return _distribution(
            self.box[self.others(features)],
            partial(self._log_slice, features, u),
            self.proposal.conditional(features, u),
        )

    def _log_slice(self, features: Array, u: Array, U: Array) -> Array:
        full = np.empty((len(U), self.n_features))
        full[:, features], full[:, self.others(features)] = u, U
        return self.log_density(full)


def _distribution(
    box: Box,
    log_density: LogDensity,
    proposal: Proposal,
    draw: Callable[[int, np.random.Generator], Array] | None = None,
) -> Distribution:
    """Normalise a density on the box."""
    if len(box.axes) == 1:
        n_nodes = _CONDITIONAL_NODES if draw is None else _MARGINAL_NODES
        return TableDistribution.from_log(
            box, log_density(np.linspace(box.limits[0], box.limits[1], n_nodes))
        )
    rng = np.random.default_rng(0)
    nodes, log_weights = importance_nodes(
        proposal, box.limits, _NORMALISING_POINTS, rng
    )
    log_mass = logsumexp(log_density(nodes) + log_weights)
    return ScatteredDistribution(box, log_density, proposal, log_mass, draw)
