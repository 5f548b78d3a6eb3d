"""From labelled rows to likelihoods of the log odds, and from draws to chances."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from .._numerics.rows import group_rows, row_keys
from .._typing import Array
from . import defaults
from .grid import even_nodes, grid_points, read_table
from .input_map import InputMap
from .input_map_fit import snap
from .likelihoods import Bernoulli
from .network import Network
from .rows import systematic_resample, weighted_normal

# Rows merge on a lattice of step 2**-bits, by number of features (3 stands for more).
_BITS = {1: 8, 2: 5, 3: 10}
_LEAST_CHANCE = 1e-15


def tally(U: Array, labels: Array, counts: Array) -> tuple[Array, Array]:
    """Distinct points (n, d) of the cube, and the rows of each class there (classes, n)."""
    U = snap(U, _BITS[min(U.shape[1], 3)])
    keys, rows, _ = group_rows(U, None)
    table = np.zeros((labels.max() + 1, len(rows)))
    np.add.at(table, (labels, keys.searchsorted(row_keys(U))), counts)
    return U[rows], table


def one_against_rest(
    table: Array, label: int, max_rows: int
) -> tuple[Array, Bernoulli, float]:
    """The points used, their likelihood, and what to add to its log odds.

    Past the limit on points each side is thinned apart, so a rare class stays whole.
    That shifts the log odds by a known constant, as in a case-control study.
    """
    sides = np.array([table[label], np.delete(table, label, axis=0).sum(axis=0)])
    before, quota = sides.sum(axis=1), max_rows // 2
    if table.shape[1] > max_rows:
        for side in sides:
            if np.count_nonzero(side) > quota:
                side[:] = np.bincount(
                    systematic_resample(side, quota), minlength=len(side)
                )
    lost = np.log(before / sides.sum(axis=1))
    used = np.flatnonzero(sides.any(axis=0))
    successes, failures = sides[:, used].astype(np.float32)
    trials = successes + failures
    size = float(trials.sum(dtype=float))
    return used, Bernoulli(successes, trials, size), lost[0] - lost[1]


def discriminant_directions(U: Array, likelihood: Bernoulli) -> Array:
    """Fisher's direction, then the principal axes: where the first layer starts."""
    trials = likelihood.trials.astype(float)
    mean, covariance = weighted_normal(U, trials, 1e-2)
    fisher = np.linalg.solve(covariance, likelihood.successes @ (U - mean)) + 1e-9
    return np.vstack([fisher, np.linalg.eigh(covariance)[1].T[::-1]])


@dataclass(frozen=True, eq=False)
class DrawnChance:
    """The mean probability of a class, over draws whose log odds lack ``shift``."""

    network: Network
    states: Array
    shift: float

    def __call__(self, U: Array) -> Array:
        """The probability at each point of the cube."""
        chance = np.empty(len(U))
        # Double precision, so that a row's result does not depend on the other rows.
        for rows, log_odds in self.network.blocks(self.states.astype(float), U):
            chance[rows] = expit(log_odds[:, 0] + self.shift).mean(axis=0)
        return chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)


@dataclass(frozen=True, eq=False)
class TabulatedChance:
    """The same for one or two features, from its log odds on a grid."""

    input_map: InputMap
    log_odds: Array

    @classmethod
    def of(cls, chance: DrawnChance, input_map: InputMap) -> Self:
        """Evaluate the draws once and for all."""
        nodes = even_nodes(input_map, defaults.FINE_NODES[len(input_map.axes)])
        return cls(
            input_map, logit(chance(grid_points(nodes))).reshape(*map(len, nodes))
        )

    def __call__(self, U: Array) -> Array:
        """The probability at each point of the cube."""
        return expit(read_table(self.log_odds, self.input_map, U))
