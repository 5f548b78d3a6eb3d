import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.neighbors import KernelDensity

from skdensity.genetics import (
    neutrality_test,
    simulate_neutral,
    simulate_tajimas_d,
    summarize_haplotypes,
    tajimas_d,
    tajimas_d_from_summary,
)

SENED = -1.71764, 55, 7.60471


@settings(max_examples=30, deadline=None, derandomize=True)
@given(arrays(int, (6, 9), elements=integers(-1, 3)))
def test_summary_against_all_pairs(matrix):
    complete = matrix[:, (matrix >= 0).all(axis=0)]
    pairs = [(a != b).sum() for a, b in itertools.combinations(complete, 2)]
    expected = 6, sum(len(set(site)) > 1 for site in complete.T), np.mean(pairs)
    strings = ["".join("acgT-"[allele] for allele in row) for row in matrix]
    for form in matrix, strings, np.where(matrix < 0, np.nan, matrix):
        assert summarize_haplotypes(form) == pytest.approx(expected)


def test_published_value_and_no_variation():
    assert tajimas_d_from_summary(55, 69, 7.60471) == pytest.approx(SENED[0], abs=2e-6)
    assert np.isnan(tajimas_d(np.zeros((5, 3), bool)))


@pytest.mark.parametrize(("n", "theta"), [(2, 1.0), (5, 3.0), (40, 10.0)])
def test_moments_of_watterson_and_tajima(n, theta):
    S, pi = simulate_neutral(n, theta, 100_000, random_state=0)
    a1, a2 = (np.sum(1 / np.arange(1, n) ** p) for p in (1, 2))
    b1, b2 = (n + 1) / (3 * (n - 1)), 2 * (n**2 + n + 3) / (9 * n * (n - 1))
    assert_allclose([S.mean(), pi.mean()], [a1 * theta, theta], rtol=0.012)
    cross = theta + (1 / 2 + 1 / n) * theta**2
    expected = [
        [a1 * theta + a2 * theta**2, cross],
        [cross, b1 * theta + b2 * theta**2],
    ]
    assert_allclose(np.cov(S, pi), expected, rtol=0.035)


def test_draws_do_not_depend_on_n_jobs():
    one, two = (
        simulate_tajimas_d(55, 5, 12_000, n_jobs=n_jobs, random_state=0)
        for n_jobs in (1, 2)
    )
    assert_array_equal(one, two)


def test_sened_population():
    result = neutrality_test(*SENED, n_simulations=200_000, random_state=0)
    low, high = result.pvalue_interval
    assert low < result.pvalue < high
    assert high - low == pytest.approx(3.92 * np.sqrt(0.0197 / 200_000), rel=0.05)
    # msprime 1.4 gives 0.01905 ± 0.00068 on 40,000 genealogies.
    assert result.pvalue == pytest.approx(0.01905, abs=0.0015)
    assert result.pvalue < result.pvalue_smoothed < 0.022


def test_alternatives_and_a_foreign_estimator():
    options = {"n_simulations": 500, "estimator": KernelDensity(bandwidth=0.2)}
    less, greater, both = (
        neutrality_test(1.0, 10, 0.8, alternative=side, random_state=0, **options)
        for side in ("less", "greater", "two-sided")
    )
    null = less.null_distribution
    assert 300 < len(null) < 500  # the others have no segregating site
    assert greater.pvalue == ((null >= 1).sum() + 1) / (len(null) + 1)
    assert both.pvalue == 2 * greater.pvalue
    assert less.pvalue_smoothed == pytest.approx(stats.norm.cdf(1, null, 0.2).mean())


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (tajimas_d, [["AC", "A", "AC", "AC"]], "Align"),
        (tajimas_d, [[0, 1, 1, 0]], "two or more sequences"),
        (tajimas_d, [np.eye(3)], "at least 4"),
        (tajimas_d, [np.eye(4) / 2], "fractions"),
        (tajimas_d_from_summary, [10, 3, 7.0], "between 0 and"),
        (neutrality_test, [np.nan, 10, 1], "statistic"),
        (neutrality_test, [0, 10, 0], "theta"),
        (neutrality_test, [0, 4, 1e-12], "whole locus"),
    ],
)
def test_bad_arguments(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def test_numbers_in_mixed_or_nullable_columns():
    table = pd.DataFrame({"a": [0, 1, 12], "b": [0, None, 1]}, dtype="Int64")
    table["c"], table["d"] = [True, False, True], [1.0, 1.0, 1.0]
    assert summarize_haplotypes(table) == (3, 2, pytest.approx(5 / 3))
