import itertools

import joblib
import numpy as np
import pandas as pd
import polars as pl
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
    sites = [calls for site in matrix.T if len(set(calls := site[site >= 0])) > 1]
    shares = [np.mean([a != b for a, b in itertools.combinations(s, 2)]) for s in sites]
    expected = 6, len(sites), sum(shares)
    strings = ["".join("acgT-"[allele] for allele in row) for row in matrix]
    for form in [
        matrix,
        np.where(matrix < 0, np.nan, matrix),
        np.ma.array(matrix % 4, mask=matrix < 0),
        list(np.ma.array(matrix % 4, mask=matrix < 0)),
        np.ma.array(np.array(list("ACGT"))[matrix], mask=matrix < 0),
        strings,
        [row.encode() for row in strings],
        [row.replace("T", "U") if k % 2 else row for k, row in enumerate(strings)],
        pd.Series(strings),
        pd.DataFrame({"sequence": strings}),
        pl.DataFrame({"sequence": strings}),
        pd.DataFrame(map(list, strings)).replace("-", None),
    ]:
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


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_draws_do_not_depend_on_the_workers(backend, capsys):
    with joblib.parallel_config(backend=backend):
        two = simulate_tajimas_d(55, 5, 12_000, n_jobs=2, random_state=0, verbose=True)
    assert_array_equal(two, simulate_tajimas_d(55, 5, 12_000, random_state=0))
    assert "3/3" in capsys.readouterr().err


def neutral_sites(rng, n=100, n_sites=200):
    """Unlinked sites with the neutral frequency spectrum."""
    spectrum = 1 / np.arange(1, n)
    counts = 1 + rng.choice(n - 1, n_sites, p=spectrum / spectrum.sum())
    return rng.permuted(np.arange(n)[:, None] < counts, axis=0).astype(int)


@pytest.mark.parametrize(("missing", "tolerance"), [(0.05, 0.15), (0.4, 0.6)])
def test_missing_calls_do_not_bias_d(rng, missing, tolerance):
    errors = []
    for _ in range(40):
        whole = neutral_sites(rng)
        assert tajimas_d(whole) == pytest.approx(
            tajimas_d_from_summary(*summarize_haplotypes(whole))
        )
        gappy = np.where(rng.random(whole.shape) < missing, -1, whole)
        errors.append(tajimas_d(gappy) - tajimas_d(whole))
    assert np.abs(errors).max() < tolerance
    assert abs(np.mean(errors)) < tolerance / 8


def test_a_sequence_with_no_calls_counts_for_nothing(rng):
    whole = neutral_sites(rng, 8)
    assert tajimas_d(np.r_[whole, -1 + 0 * whole]) == pytest.approx(tajimas_d(whole))


def test_an_atom_at_the_statistic_is_in_both_tails():
    singleton = float(tajimas_d_from_summary(5, 1, 0.4))
    for side in "less", "greater":
        result = neutrality_test(
            singleton, 5, 0.2, n_simulations=5000, alternative=side, random_state=0
        )
        assert result.pvalue_smoothed == pytest.approx(result.pvalue, abs=0.02)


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
        (
            tajimas_d,
            [pd.DataFrame({"id": list("abcd"), "s": ["ACGT"] * 4})],
            "one cell",
        ),
        (tajimas_d, [[["A/T", "C"]] * 4], "one cell"),
        (tajimas_d, [["AC", "AT", None, "AC", "GC"]], "missing altogether"),
        (simulate_neutral, [10, 1.0, 10**12], r"at most 1e\+09"),
        (simulate_neutral, [10**12, 1.0], r"at most 1e\+06"),
        (simulate_tajimas_d, [10**5, 1.0, 10**8], r"at most 1e\+06"),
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
    assert summarize_haplotypes(table) == (3, 3, pytest.approx(8 / 3))
