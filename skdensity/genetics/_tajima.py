"""Tajima's D, from sequences or from their summary."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, polygamma

from .._core.validation import check_count
from .._typing import Array
from ._alignment import MISSING, read_alignment

#: With fewer sequences, both estimates of theta are equal and D is 0 / 0.
MIN_SEQUENCES = 4


def summarize_haplotypes(haplotypes: ArrayLike) -> tuple[int, int, float]:
    """Count the sequences, the segregating sites and the mean pairwise differences.

    Parameters
    ----------
    haplotypes : array-like of shape (n_sequences, n_sites), or list of str
        Aligned sequences, one in each row; strings may also be a table's only column.
        Alleles are non-negative whole numbers, or the letters A, C, G and T, for which
        U may stand. A negative number, NaN, a masked cell or any other character is a
        missing call, and each site is read from the calls that it has.

    Returns
    -------
    n_sequences : int
        Number of rows.
    n_segregating : int
        Number of sites with more than one allele.
    diversity : float
        Mean number of sites at which two sequences differ, written π: the sum over
        sites of the chance that two calls differ.

    Examples
    --------
    >>> summarize_haplotypes(["ACGT", "ACGA", "TCGA", "TC-A"])
    (4, 2, 1.166...)
    """
    alleles = read_alignment(haplotypes)
    n, differing = _sites(alleles)
    return len(alleles), len(n), _diversity(n, differing)


def tajimas_d(haplotypes: ArrayLike) -> float:
    """Compute Tajima's D from aligned sequences.

    With missing calls, each site enters π, Watterson's estimate and the variance with
    its own sample size. One with fewer than four calls is left out.

    Parameters
    ----------
    haplotypes : array-like of shape (n_sequences, n_sites), or list of str
        At least four sequences, as for :func:`summarize_haplotypes`.

    Returns
    -------
    float
        The statistic; NaN if no site is segregating.

    References
    ----------
    Tajima, "Statistical method for testing the neutral mutation hypothesis by DNA
    polymorphism" (1989).

    Ferretti, Raineri and Ramos-Onsins, "Neutrality tests for sequences with missing
    data" (2012), for the two estimates. The variance here is simpler than theirs.

    Examples
    --------
    >>> round(tajimas_d([[0, 0, 1], [0, 1, 0], [1, 0, 0], [0, 0, 0]]), 4)
    -0.7545
    """
    alleles = read_alignment(haplotypes)
    check_count("n_sequences", len(alleles), MIN_SEQUENCES)
    n, differing = _sites(alleles)
    if not (usable := n >= MIN_SEQUENCES).any():
        return np.nan
    a1, e1, e2 = _constants(n[usable])
    # Without missing calls, this is e₁ S + e₂ S (S - 1).
    variance = e1.sum() + np.sqrt(e2).sum() ** 2 - e2.sum()
    excess = _diversity(n[usable], differing[usable]) - (1 / a1).sum()
    return float(excess / np.sqrt(variance))


def tajimas_d_from_summary(
    n_sequences: int, n_segregating: ArrayLike, diversity: ArrayLike
) -> Array:
    """Compute D = (π - S / a₁) / √(e₁ S + e₂ S (S - 1)).

    Parameters
    ----------
    n_sequences : int
        Number of sequences, at least 4.
    n_segregating : int or array-like
        Number of segregating sites, S.
    diversity : float or array-like
        Mean number of differences between two sequences, π; not per site.

    Returns
    -------
    float or ndarray
        The statistic; NaN where S is 0.

    References
    ----------
    Tajima, "Statistical method for testing the neutral mutation hypothesis by DNA
    polymorphism" (1989).

    Examples
    --------
    >>> print(tajimas_d_from_summary(55, 69, 7.60471).round(5))
    -1.71764
    """
    n = check_count("n_sequences", n_sequences, MIN_SEQUENCES)
    S, pi = np.asarray(n_segregating, float), np.asarray(diversity, float)
    if not np.all((pi >= 0) & (pi <= S) & np.isfinite(S) & (np.rint(S) == S)):
        raise ValueError(
            "n_segregating must be a whole number, and diversity between 0 and "
            f"n_segregating; got {n_segregating!r} and {diversity!r}."
        )
    a1, e1, e2 = _constants(n)
    variance = e1 * S + e2 * S * (S - 1)
    return (pi - S / a1) / np.sqrt(np.where(S > 0, variance, np.nan))


def _sites(alleles: Array) -> tuple[Array, Array]:
    """For each segregating site: its number of calls, and of ordered pairs that differ."""
    n = np.count_nonzero(alleles != MISSING, axis=0)
    differing = n**2
    for allele in np.setdiff1d(alleles, MISSING):
        differing -= np.count_nonzero(alleles == allele, axis=0) ** 2
    return n[differing > 0], differing[differing > 0]


def _diversity(n: Array, differing: Array) -> float:
    """The sum of each site's share of differing pairs, with one division for each n."""
    sizes, group = np.unique(n, return_inverse=True)
    return float((np.bincount(group, differing) / (sizes * (sizes - 1))).sum())


def _constants(n: Any) -> tuple[Array, Array, Array]:
    """Tajima's a₁, e₁ and e₂, for samples of n sequences."""
    n = np.asarray(n, float)
    a1, a2 = digamma(n) + np.euler_gamma, np.pi**2 / 6 - polygamma(1, n)
    c1 = (n + 1) / (3 * (n - 1)) - 1 / a1
    c2 = 2 * (n**2 + n + 3) / (9 * n * (n - 1)) - (n + 2) / (a1 * n) + a2 / a1**2
    return a1, c1 / a1, c2 / (a1**2 + a2)
