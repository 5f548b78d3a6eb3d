"""The mixture that the process tilts, and the bootstrap that gives it an uncertainty.

References
----------
Newton and Raftery, "Approximate Bayesian inference with the weighted likelihood
bootstrap".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax, ndtr

from .._data.layout import patterns
from .._data.sample import Sample
from .._data.support import Support
from .._mixture.distribution import TableMixture
from .._mixture.fit import fit_mixture
from .._mixture.ladder import Ladder
from .._mixture.member import Member
from .._mixture.rows import MAX_ROWS, Rows
from .._mixture.search import Settings
from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._typing import Array
from .rows import systematic_resample, thin_rows

# Tuned on real tables: larger mixtures gain little, and every query pays for them.
_MAX_COMPONENTS = 64
# Refits of the mixture: with fewer, the quantiles of a 90% band fall short. Each sees so
# many rows at most, weighted to vary as much as all that the mixture saw.
_N_REPLICATES, _REPLICATE_ROWS = 25, 2048
# One missing cell is averaged over its quantiles at these normal scores, which reach into
# the tails. Several are averaged over so many draws.
_SCORES, _N_COMPLETIONS = np.linspace(-3.6, 3.6, 64), 128


@dataclass(frozen=True, eq=False)
class BaseMeasure:
    """A fitted mixture, and refits of its members on reweighted rows."""

    law: TableMixture
    replicates: Sequence[TableMixture]

    def log_deviations(self, X: Array) -> Array:
        """Log of each replicate's density over their mean, of shape (n_replicates, m)."""
        scores = np.array([law.log_pdf(X) for law in self.replicates]).clip(-1e300)
        return scores - (log_sum_exp(scores.copy(), 0) - np.log(len(scores)))


def fit_base_measure(
    X: Array,
    counts: Array,
    support: Support,
    rng: np.random.Generator,
    verbose: bool = False,
) -> BaseMeasure:
    """Fit the mixture to rows (n, d), and refit members picked by their weights."""
    sample = Sample(X, None if np.all(counts == 1) else counts, whole=False)
    law = fit_mixture(
        sample, support, rng, Settings(max_components=_MAX_COMPONENTS, verbose=verbose)
    )
    ensemble, size = law.ensemble, min(counts.sum(), MAX_ROWS)
    X, counts = thin_rows(X, counts, _REPLICATE_ROWS)
    rows = Rows(*ensemble.columns.split(X), counts, np.zeros(X.shape[1]))
    replicates = []
    for k in systematic_resample(ensemble.weights, _N_REPLICATES):
        member, weights = ensemble.members[k], rng.gamma(counts * (size / counts.sum()))
        ladder = Ladder(
            rows.weigh(weights + 1e-9), ensemble.columns.starts, member.warp, rng
        )
        # A member joins mixtures of several sizes; the refit has their effective size.
        *_, mixture = ladder.climb(int(np.sqrt(2) / np.sum(member.mixture.weights**2)))
        alone = replace(
            ensemble, weights=np.ones(1), members=[Member(member.warp, mixture)]
        )
        replicates.append(TableMixture.of(alone))
    return BaseMeasure(law, replicates)


def log_mean_over_missing(
    log_function: Callable[[Array], Array], law: TableMixture, X: Array, size: int = 1
) -> Array:
    """Log of the mean of ``size`` functions, given the cells of each row that are not NaN.

    ``log_function`` takes complete rows (m, d) to (size, m), or to (m,) if there is one.
    The result has shape (size, m).
    """
    out, rng = np.empty((size, len(X))), np.random.default_rng(0)
    for group, known in patterns(X):
        missing = law.others(known)
        log_weights = log_softmax(
            (np.zeros(1), -(_SCORES**2) / 2, np.zeros(_N_COMPLETIONS))[
                min(len(missing), 2)
            ]
        )
        n_nodes = len(log_weights)
        for part in chunks(len(group), n_nodes, 2**14):
            rows = X[group[part]]
            nodes = rows.repeat(n_nodes, axis=0)
            if len(missing) == 1:
                levels = np.tile(ndtr(_SCORES), (len(rows), 1))
                nodes[:, missing[0]] = (
                    law.conditionals(rows, missing[0]).ppf(levels).ravel()
                )
            elif len(missing):
                nodes = law.complete(nodes, rng)
            values = log_function(nodes).reshape(size, len(rows), n_nodes)
            out[:, group[part]] = log_sum_exp(values + log_weights)
    return out
