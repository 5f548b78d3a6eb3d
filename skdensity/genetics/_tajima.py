"""Tajima's D, from sequences or from their summary."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.validation import check_count
from .._typing import Array

#: With fewer sequences, both estimates of theta are equal and D is 0 / 0.
MIN_SEQUENCES = 4


def summarize_haplotypes(haplotypes: ArrayLike) -> tuple[int, int, float]:
    """Count the sequences, the segregating sites and the mean pairwise differences.

    Parameters
    ----------
    haplotypes : array-like of shape (n_sequences, n_sites), or list of str
        Aligned sequences, one in each row. Alleles are non-negative whole numbers, or
        the letters A, C, G, T and U. A site is left out if any sequence is missing
        there: a negative number, NaN, or any other character.

    Returns
    -------
    n_sequences : int
        Number of rows.
    n_segregating : int
        Number of sites with more than one allele.
    diversity : float
        Mean number of sites at which two sequences differ, written π.

    Examples
    --------
    >>> summarize_haplotypes(["ACGT", "ACGA", "TCGA", "TC-A"])
    (4, 2, 1.166...)
    """
    alleles = _complete_sites(haplotypes)
    n = len(alleles)
    same = np.zeros(alleles.shape[1])
    for allele in np.unique(alleles):
        same += np.count_nonzero(alleles == allele, axis=0) ** 2
    differing = n**2 - same
    return n, int(np.count_nonzero(differing)), float(differing.sum() / (n * (n - 1)))


def tajimas_d(haplotypes: ArrayLike) -> float:
    """Compute Tajima's D from aligned sequences.

    Parameters
    ----------
    haplotypes : array-like of shape (n_sequences, n_sites), or list of str
        At least four sequences, as for :func:`summarize_haplotypes`.

    Returns
    -------
    float
        The statistic; NaN if no site is segregating.

    Examples
    --------
    >>> round(tajimas_d([[0, 0, 1], [0, 1, 0], [1, 0, 0], [0, 0, 0]]), 4)
    -0.7545
    """
    return float(tajimas_d_from_summary(*summarize_haplotypes(haplotypes)))


def tajimas_d_from_summary(
    n_sequences: int, n_segregating: ArrayLike, diversity: ArrayLike
) -> Array:
    """Compute D = (π - S / a₁) / √(e₁ S + e₂ S (S - 1)).

    The constants are those of Tajima, "Statistical method for testing the neutral
    mutation hypothesis by DNA polymorphism" (1989).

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
    a1, a2 = (np.sum(1 / np.arange(1.0, n) ** power) for power in (1, 2))
    c1 = (n + 1) / (3 * (n - 1)) - 1 / a1
    c2 = 2 * (n**2 + n + 3) / (9 * n * (n - 1)) - (n + 2) / (a1 * n) + a2 / a1**2
    variance = c1 / a1 * S + c2 / (a1**2 + a2) * S * (S - 1)
    return (pi - S / a1) / np.sqrt(np.where(S > 0, variance, np.nan))


def _complete_sites(haplotypes: Any) -> Array:
    """The columns of the alignment at which no sequence is missing."""
    try:
        alleles = np.asarray(haplotypes)
        if alleles.ndim == 1 and all(isinstance(row, str) for row in alleles):
            alleles = np.array([list(row) for row in alleles])
    except ValueError:
        raise ValueError("The sequences differ in length. Align them first.") from None
    if alleles.ndim != 2 or len(alleles) < 2:
        raise ValueError(
            "haplotypes must hold two or more sequences, as strings or as the rows of "
            f"a matrix; got shape {alleles.shape}."
        )
    if alleles.dtype.kind == "O" and not any(isinstance(a, str) for a in alleles.flat):
        # Numbers from a table of mixed or nullable columns; None and NA are missing.
        known = np.vectorize(lambda a: isinstance(a, Real | np.bool_), [bool])(alleles)
        alleles = np.where(known, alleles, np.nan).astype(float)
    if alleles.dtype.kind in "OSU":
        letters = np.strings.upper(alleles.astype(str))
        known = np.isin(letters, list("ACGTU0123456789"))
        return letters[:, known.all(axis=0)]
    alleles = alleles[:, (alleles >= 0).all(axis=0)]
    if alleles.dtype.kind == "f" and np.any(alleles != np.rint(alleles)):
        raise ValueError(
            "haplotypes holds fractions. Give an allele, such as 0 or 1, for each "
            "sequence and site, not frequencies."
        )
    return alleles
