"""A Monte Carlo test of neutrality, with an empirical and a smoothed p-value."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import binomtest

from .._core.validation import check_number, check_option, check_rng
from .._distributions.boxes import just_below
from .._meta.foreign import as_distribution, check_normalized, seeded_clone
from .._parzen.estimator import ParzenDensity
from .._typing import Array, RandomState
from ._coalescent import simulate_tajimas_d

# D is discrete: a simulated value this close to the observed one is the same value.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class NeutralityTestResult:
    """What :func:`neutrality_test` returns.

    Attributes
    ----------
    statistic : float
        The observed D.
    pvalue : float
        The empirical p-value, (k + 1) / (m + 1) when k of m simulated values are at
        least as extreme. Decide on this one.
    pvalue_interval : tuple of float
        A 95% Clopper-Pearson interval for the p-value of endless simulations.
    pvalue_smoothed : float
        The same tail of the estimated density. Smoothing biases it upwards.
    null_distribution : ndarray of shape (m,)
        The simulated values of D.
    estimator : object
        The density estimator, fitted on them.

    Examples
    --------
    >>> result = neutrality_test(0.5, 20, 5.0, n_simulations=1000, random_state=0)
    >>> result.null_distribution.shape
    (1000,)
    """

    statistic: float
    pvalue: float
    pvalue_interval: tuple[float, float]
    pvalue_smoothed: float
    null_distribution: Array = field(repr=False)
    estimator: Any = field(repr=False)


def neutrality_test(
    statistic: float,
    n_sequences: int,
    theta: float,
    *,
    n_simulations: int = 100_000,
    alternative: str = "less",
    estimator: Any = None,
    n_jobs: int | None = None,
    random_state: RandomState = None,
    verbose: bool = False,
) -> NeutralityTestResult:
    """Compare an observed Tajima's D with simulated neutral populations.

    Simulated samples with no segregating site have no D, and are left out.

    Parameters
    ----------
    statistic : float
        The observed D.
    n_sequences : int
        Number of sequences in the sample, at least 4.
    theta : float
        The mutation rate 4Nμ of the whole locus, often estimated by the diversity π.
    n_simulations : int, default=100_000
        Number of simulated samples: at most 1e9, and 1e11 sequences in all.
    alternative : {"less", "greater", "two-sided"}, default="less"
        The tail that counts against neutrality. "two-sided" doubles the smaller.
    estimator : density estimator, default=None
        Smooths the simulated values; ``ParzenDensity()`` by default.
    n_jobs : int, default=None
        Number of joblib workers. The result does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Source of randomness.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    NeutralityTestResult
        With ``pvalue``, ``pvalue_interval``, ``pvalue_smoothed`` and
        ``null_distribution``.

    References
    ----------
    Phipson and Smyth, "Permutation p-values should never be zero" (2010).

    Examples
    --------
    >>> result = neutrality_test(-1.71764, 55, 7.60471, random_state=0)
    >>> round(result.pvalue, 2)
    0.02
    """
    statistic = check_number("statistic", statistic, -np.inf)
    check_option("alternative", alternative, ("less", "greater", "two-sided"))
    estimator = ParzenDensity() if estimator is None else estimator
    check_normalized("estimator", estimator)
    rng = check_rng(random_state)
    null = simulate_tajimas_d(
        n_sequences,
        theta,
        n_simulations,
        n_jobs=n_jobs,
        random_state=rng,
        verbose=verbose,
    )
    null = null[~np.isnan(null)]
    if not len(null):
        raise ValueError(
            f"No simulated sample has a segregating site with theta={theta}. Give the "
            "rate of the whole locus, not of one site, or raise n_simulations."
        )
    fitted = seeded_clone(estimator, int(rng.integers(2**31))).fit(null[:, None])
    law = as_distribution(fitted, null[:, None])
    # Where few mutations give D atoms, one at the statistic belongs to both tails.
    up_to, below = law.cdf(np.array([[statistic], [just_below(law, statistic)]]))
    tails = {
        "less": (np.count_nonzero(null <= statistic + _TIE), up_to),
        "greater": (np.count_nonzero(null >= statistic - _TIE), 1 - below),
    }
    sides = 2 if alternative == "two-sided" else 1
    count, smoothed = tails.get(alternative) or min(tails.values())
    interval = binomtest(int(count), len(null)).proportion_ci()
    pvalue, low, high, smoothed = np.clip(
        sides * np.array([(count + 1) / (len(null) + 1), *interval, smoothed]), 0, 1
    ).tolist()
    return NeutralityTestResult(statistic, pvalue, (low, high), smoothed, null, fitted)
