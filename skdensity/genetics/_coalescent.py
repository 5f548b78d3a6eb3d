"""Kingman's coalescent with infinitely many sites, on many genealogies at once."""

import numpy as np
from joblib import delayed

from .._core.progress import run_tasks
from .._core.validation import check_count, check_number, check_rng
from .._numerics.chunks import chunks
from .._typing import Array, RandomState
from ._tajima import MIN_SEQUENCES, tajimas_d_from_summary

# Lineages in one batch. Batches do not depend on n_jobs, so neither do the draws.
_BATCH_LINEAGES = 2**18
# Large samples go 512 at a time to spread Python's overhead, as far as this many lineages.
_WIDE_BATCH, _MAX_BATCH_LINEAGES = 512, 2**24
#: Limits, beyond which a call would take tens of gigabytes or hours.
_MAX_SEQUENCES, _MAX_SIMULATIONS, _MAX_LINEAGES = 10**6, 10**9, 10**11


def simulate_neutral(
    n_sequences: int,
    theta: float,
    n_simulations: int = 100_000,
    *,
    n_jobs: int | None = None,
    random_state: RandomState = None,
    verbose: bool = False,
) -> tuple[Array, Array]:
    """Simulate samples from a neutral population of constant size.

    Every mutation hits a new site, and there is no recombination.

    Parameters
    ----------
    n_sequences : int
        Number of sequences in a sample, at most 1e6.
    theta : float
        The mutation rate 4Nμ of the whole locus, which is the expected diversity.
    n_simulations : int, default=100_000
        Number of independent samples: at most 1e9, and 1e11 sequences in all.
    n_jobs : int, default=None
        Number of joblib workers. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    n_segregating : ndarray of shape (n_simulations,)
        Number of segregating sites in each sample.
    diversity : ndarray of shape (n_simulations,)
        Mean number of differences between two sequences of each sample.

    References
    ----------
    Kingman, "The coalescent" (1982).

    Hudson, "Gene genealogies and the coalescent process" (1990).

    Examples
    --------
    >>> n_segregating, diversity = simulate_neutral(20, 5.0, 50_000, random_state=0)
    >>> print(diversity.mean().round(1))
    5.0
    """
    n = check_count("n_sequences", n_sequences, 2, _MAX_SEQUENCES)
    theta = check_number("theta", theta, 0, 1e12, strict=True)
    most = min(_MAX_SIMULATIONS, _MAX_LINEAGES // n)
    n_simulations = check_count("n_simulations", n_simulations, 1, most)
    size = max(_BATCH_LINEAGES // n, min(_WIDE_BATCH, _MAX_BATCH_LINEAGES // n))
    batches = list(chunks(n_simulations, values=size))
    seeds = np.random.SeedSequence(check_rng(random_state).integers(2**63))
    tasks = (
        delayed(_simulate_batch)(n, theta, batch.stop - batch.start, seed)
        for batch, seed in zip(batches, seeds.spawn(len(batches)), strict=True)
    )
    results = run_tasks(tasks, len(batches), n_jobs, verbose, "batch")
    n_segregating, diversity = map(np.concatenate, zip(*results, strict=True))
    return n_segregating, diversity


def simulate_tajimas_d(
    n_sequences: int,
    theta: float,
    n_simulations: int = 100_000,
    *,
    n_jobs: int | None = None,
    random_state: RandomState = None,
    verbose: bool = False,
) -> Array:
    """Draw Tajima's D under the model of :func:`simulate_neutral`.

    Parameters
    ----------
    n_sequences : int
        Number of sequences in a sample, at least 4.
    theta : float
        The mutation rate 4Nμ of the whole locus.
    n_simulations : int, default=100_000
        Number of independent samples: at most 1e9, and 1e11 sequences in all.
    n_jobs : int, default=None
        Number of joblib workers. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.
    verbose : bool, default=False
        Whether to show a progress bar.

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
        n_sequences,
        theta,
        n_simulations,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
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
