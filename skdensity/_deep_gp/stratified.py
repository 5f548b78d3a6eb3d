"""Posterior draws of a table with levels, from the draws of each stratum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._data.layout import patterns
from .._distributions.mixed import Mixed
from .._distributions.strata import Frequencies
from .._numerics.rows import row_keys
from .._typing import Array
from .draws import Draws

# The number of draws when no column is continuous, so that no sampler has run.
_N_DRAWS = 400


class Part(NamedTuple):
    """A stratum's combinations of levels, its coordinates, and the draws of their law."""

    states: Frequencies
    coordinates: Array
    draws: Draws | None


@dataclass(frozen=True, eq=False)
class StratifiedDraws(Draws):
    """Probabilities of the combinations of levels, times a density within each stratum.

    The probabilities have the Dirichlet law whose parameters are the counts.

    Attributes
    ----------
    law : Mixed
        The posterior mean, which reads the rows.
    parts : sequence of Part
    seeds : ndarray of shape (n_draws,)
        They stand for the probabilities, which can be too many to keep.
    """

    law: Mixed
    parts: Sequence[Part]
    seeds: Array

    @classmethod
    def of(cls, law: Mixed, parts: Sequence[Part], rng: np.random.Generator) -> Self:
        """Keep as many draws as the stratum that has fewest."""
        n = min((len(part.draws) for part in parts if part.draws), default=_N_DRAWS)
        parts = [
            part._replace(draws=part.draws and part.draws.thin(n)) for part in parts
        ]
        return cls(law, parts, rng.integers(2**63, size=n))

    def __len__(self) -> int:
        return len(self.seeds)

    def take(self, draws: Array) -> Self:
        """The draws at these positions."""
        parts = [p._replace(draws=p.draws and p.draws.take(draws)) for p in self.parts]
        return replace(self, parts=parts, seeds=self.seeds[draws])

    def from_prior(self, n: int, rng: np.random.Generator) -> Self:
        """Draws from the prior within each stratum. The levels keep their posterior."""
        parts = [
            part._replace(draws=part.draws and part.draws.from_prior(n, rng))
            for part in self.parts
        ]
        return replace(self, parts=parts, seeds=rng.integers(2**63, size=n))

    def _probabilities(self) -> list[Array]:
        """For each stratum, the probability (n_draws, cells) of its combinations."""
        counts = [part.states.counts for part in self.parts]
        shapes = np.concatenate(counts)
        drawn = [np.random.default_rng(seed).dirichlet(shapes) for seed in self.seeds]
        return np.split(np.array(drawn), np.cumsum([*map(len, counts)])[:-1], axis=1)

    def log_pdf(self, X: Array) -> Array:
        """Log density (n_draws, m) of the cells of each row that are not NaN."""
        (Z, log_factor), k = self.law.split(X), self.law.layout.n_states
        out = np.full((len(self), len(X)), -np.inf)
        for part, drawn in zip(self.parts, self._probabilities(), strict=True):
            masses = _masses(part.states.cells, drawn, Z[:, :k])
            rows = np.flatnonzero(masses.any(axis=0))
            with np.errstate(divide="ignore"):
                terms = np.log(masses[:, rows])
            if part.draws and len(rows):
                terms += part.draws.log_pdf(Z[np.ix_(rows, k + part.coordinates)])
            out[:, rows] = np.logaddexp(out[:, rows], terms)
        support = self.law.support
        log_factor[((support.low > X) | (support.high < X)).any(axis=1)] = -np.inf
        return out + log_factor


def _masses(cells: Array, probabilities: Array, states: Array) -> Array:
    """The probability (n_draws, m) of the cells that match each row where it is not NaN."""
    out = np.zeros((len(probabilities), len(states)))
    for rows, known in patterns(states):
        keys, wanted = row_keys(cells[:, known]), row_keys(states[rows][:, known])
        order = keys.argsort()
        keys, starts = np.unique(keys[order], return_index=True)
        sums = np.add.reduceat(probabilities[:, order], starts, axis=1)
        at = keys[:-1].searchsorted(wanted)
        out[:, rows] = sums[:, at] * (keys[at] == wanted)
    return out
