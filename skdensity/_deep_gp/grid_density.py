"""The model of one or two features, whose densities are normalised on a grid."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._data.layout import patterns
from .._data.sample import Sample
from .._distributions.base import Distribution
from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._typing import Array
from . import defaults
from .diagnostics import probes
from .draws import NetworkDraws, Problem, central_quantiles
from .grid import (
    even_nodes,
    grid_likelihood,
    grid_nodes,
    grid_points,
    log_cell_sizes,
    nodes_read,
    read_table,
)
from .input_map import InputMap
from .input_map_fit import order_statistics, snap
from .posterior import Posterior
from .projection_pursuit import interesting_directions
from .rows import dequantized_rows, weighted_normal
from .table import TableDistribution

# Beyond this correlation two features lie on a band too thin for the grid. Derived: the
# sd across the band is then under one cell.
_THIN = 0.99
# Fewer rows than this can look that correlated by chance; a convention.
_THIN_ROWS = 20
# Beyond this many rows, single precision would blur the Metropolis test.
_SINGLE_PRECISION_ROWS = 1e8
# Rows that choose the first directions. The likelihood counts them all.
_SUMMARY_ROWS = 4096


@dataclass(frozen=True, eq=False)
class GridDraws(NetworkDraws):
    """Densities of u, carried back to x by ``input_map``."""

    input_map: InputMap

    def take(self, draws: Array) -> Self:
        """The draws at these positions."""
        return replace(self, states=self.states[draws], log_z=self.log_z[draws])

    def inputs(self, X: Array) -> Array:
        """The images of the rows."""
        return self.input_map.forward(X)[0]

    @property
    def _fine_nodes(self) -> list[Array]:
        n_nodes = defaults.FINE_NODES[len(self.input_map.axes)]
        return even_nodes(self.input_map, n_nodes)

    def with_states(self, states: Array) -> Self:
        """The densities of other states, normalised on a finer grid than the likelihood's."""
        U = grid_points(self._fine_nodes)
        log_weights = log_cell_sizes(self._fine_nodes) + self.input_map.log_base(U)
        log_z = self.network.log_integrals(states, U, log_weights)
        return replace(self, states=states, log_z=log_z)

    def _log_density(self, U: Array, dtype: type | None = None) -> Array:
        """Log density (n_draws, m) of u."""
        f = self.network.outputs(np.asarray(self.states, dtype), U)
        return f + self.input_map.log_base(U) - self.log_z[:, None]

    def _log_marginal(self, feature: int, u: Array) -> Array:
        """The same for one of two features, interpolated between the fine nodes."""
        nodes = self._fine_nodes
        table = self._log_density(grid_points(nodes)).reshape(-1, *map(len, nodes))
        table = np.moveaxis(table, 2 - feature, 2) + log_cell_sizes(
            [nodes[1 - feature]]
        )
        return np.array([np.interp(u, nodes[feature], y) for y in log_sum_exp(table)])

    def log_pdf(self, X: Array) -> Array:
        """Log density (n_draws, m) of the cells of each row that are not NaN."""
        out = np.zeros((len(self), len(X)))
        for rows, features in patterns(X):
            if len(features):
                U, log_factor = _forward(self.input_map[features], X[rows][:, features])
                out[:, rows] = log_factor + (
                    self._log_density(U)
                    if len(features) == X.shape[1]
                    else self._log_marginal(features[0], U[:, 0])
                )
        return out

    def log_band(self, X: Array, level: float) -> Array:
        """Central quantiles (2, m), read from a grid that is filled around the rows."""
        band, complete = np.empty((2, len(X))), ~np.isnan(X).any(axis=1)
        band[:, ~complete] = super().log_band(X[~complete], level)
        input_map, d = self.input_map, X.shape[1]
        U, log_factor = _forward(input_map, X[complete])
        tables = np.zeros((2, *[defaults.BAND_NODES[d]] * d))
        needed = np.flatnonzero(nodes_read(tables.shape[1:], input_map, U))
        points = grid_points(even_nodes(input_map, defaults.BAND_NODES[d]))
        for part in chunks(len(needed), len(self), 2**20):
            # Double precision keeps a node's value free of which others are needed.
            values = self._log_density(points[needed[part]], float)
            tables.reshape(2, -1)[:, needed[part]] = central_quantiles(values, level)
        band[:, complete] = [read_table(t, input_map, U) + log_factor for t in tables]
        return band

    def mean(self) -> Distribution:
        """The mean of the densities, as a table."""
        U = grid_points(self._fine_nodes)
        log_values = self.network.log_sums(self.states, U, -self.log_z)
        log_values += self.input_map.log_base(U)
        shape = [len(u) for u in self._fine_nodes]
        return TableDistribution.from_log(self.input_map, log_values.reshape(shape))


def _forward(input_map: InputMap, X: Array) -> tuple[Array, Array]:
    """Images of the rows, and the log Jacobian, which is -inf outside the support."""
    U, log_jacobian = input_map.forward(X)
    return U, np.where(input_map.support.contains(X), log_jacobian, -np.inf)


def grid_problem(
    sample: Sample,
    input_map: InputMap,
    architecture: defaults.Architecture,
    rng: np.random.Generator,
) -> Problem | None:
    """The posterior given counts on a grid, or None if no grid resolves the rows."""
    d = sample.n_features
    if d > 2:
        return None
    if d == 1:
        X, counts = order_statistics(sample.columns[0], 41)[:, None], np.ones(40)
    else:
        X, counts = dequantized_rows(sample, input_map, rng, _SUMMARY_ROWS)
    U = snap(input_map.forward(X)[0], 11)
    if d == 2 and _on_a_thin_band(U, counts):
        return None
    dtype = np.float32 if sample.n_effective < _SINGLE_PRECISION_ROWS else np.float64
    nodes = grid_nodes(sample, input_map, defaults.FIRST_NODES[d])
    network = architecture.build(d, defaults.LOG_DENSITY[d], dtype, nodes)
    likelihood = grid_likelihood(sample, input_map, nodes, dtype)
    return Problem(
        Posterior(network, likelihood),
        GridDraws(network, np.empty(0), np.empty(0), input_map),
        interesting_directions(U, counts),
        probes(U, counts),
        grid_points(nodes),
        likelihood.log_weights,
    )


def _on_a_thin_band(U: Array, counts: Array) -> bool:
    (a, b), (_, c) = weighted_normal(U, counts, 1e-9)[1]
    return len(U) > _THIN_ROWS and b**2 > _THIN**2 * a * c
