"""Kingman's coalescent with infinitely many sites, on many genealogies at once."""

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._core.validation import check_count, check_number, check_rng
from .._numerics.chunks import chunks
from .._typing import Array, RandomState
from ._tajima import MIN_SEQUENCES, tajimas_d_from_summary

# Lineages in one batch. Batches do not depend on n_jobs, so neither do the draws.
_BATCH_LINEAGES = 2**18


def simulate_neutral(
    n_sequences: int,
    theta: float,
    n_simulations: int = 100_000,
    *,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> tuple[Array, Array]:
    """Simulate samples from a neutral population of constant size.

    Every mutation hits a new site, and there is no recombination.

    Parameters
    ----------
    n_sequences : int
        Number of sequences in a sample.
    theta : float
        The mutation rate 4Nμ of the whole locus, which is the expected diversity.
    n_simulations : int, default=100_000
        Number of independent samples.
    n_jobs : int, default=None
        Number of joblib workers. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    n_segregating : ndarray of shape (n_simulations,)
        Number of segregating sites in each sample.
    diversity : ndarray of shape (n_simulations,)
        Mean number of differences between two sequences of each sample.

    Examples
    --------
    >>> n_segregating, diversity = simulate_neutral(20, 5.0, 50_000, random_state=0)
    >>> print(diversity.mean().round(1))
    5.0
    """
    n = check_count("n_sequences", n_sequences, 2)
    theta = check_number("theta", theta, 0, 1e12, strict=True)
    n_simulations = check_count("n_simulations", n_simulations)
    batches = list(chunks(n_simulations, min(n, 512), _BATCH_LINEAGES))
    seeds = np.random.SeedSequence(check_rng(random_state).integers(2**63))
    results = Parallel(n_jobs=n_jobs)(
        delayed(_simulate_batch)(n, theta, batch.stop - batch.start, seed)
        for batch, seed in zip(batches, seeds.spawn(len(batches)), strict=True)
    )
    n_segregating, diversity = map(np.concatenate, zip(*results, strict=True))
    return n_segregating, diversity


def simulate_tajimas_d(
    n_sequences: int,
    theta: float,
    n_simulations: int = 100_000,
    *,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Array:
    """Draw Tajima's D under the model of :func:`simulate_neutral`.

    Parameters
    ----------
    n_sequences : int
        Number of sequences in a sample, at least 4.
    theta : float
        The mutation rate 4Nμ of the whole locus.
    n_simulations : int, default=100_000
        Number of independent samples.
    n_jobs : int, default=None
        Number of joblib workers. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.

    Returns
    -------
    ndarray of shape (n_simulations,)
        The statistic of each sample; NaN for one with no segregating site.

    Examples
    --------
    >>> print(simulate_tajimas_d(55, 7.6, 20_000, random_state=0).mean().round(1))
    -0.1
    """
    check_count("n_sequences", n_sequences, MIN_SEQUENCES)
    summary = simulate_neutral(
        n_sequences, theta, n_simulations, n_jobs=n_jobs, random_state=random_state
    )
    return tajimas_d_from_summary(n_sequences, *summary)


def _simulate_batch(
    n: int, theta: float, size: int, seed: np.random.SeedSequence
) -> tuple[Array, Array]:
    """Merge lineages two by two, and drop mutations on each branch as it ends.

    Column j of the tables is genealogy j, and its k live lineages are the first k rows.
    A mutation above i sequences makes i (n - i) pairs differ.
    """
    rng = np.random.default_rng(seed)
    descendants, born = np.ones((n, size), np.int64), np.zeros((n, size))
    n_segregating, n_differences = np.zeros(size, np.int64), np.zeros(size)
    now = np.zeros(size)
    for k in range(n, 1, -1):
        now += rng.standard_exponential(size) * (2 / (k * (k - 1)))
        merged = np.zeros(size, np.int64)
        for last in k - 1, k - 2:
            # Take a lineage at random, and fill its place with the last live one.
            at = rng.integers(last + 1, size=size) * size + np.arange(size)
            below = descendants.take(at)
            mutations = rng.poisson(theta / 2 * (now - born.take(at)))
            n_segregating += mutations
            n_differences += mutations * (below * (n - below)).astype(float)
            merged += below
            descendants.put(at, descendants[last].copy())
            born.put(at, born[last].copy())
        descendants[k - 2], born[k - 2] = merged, now
    return n_segregating, n_differences / (n * (n - 1) / 2)
