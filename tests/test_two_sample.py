import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skdensity.metrics import two_sample_test


def normal(rng, n, correlation=0.2):
    X = rng.normal(size=(n, 4))
    X[:, 2] = correlation * X[:, 1] + np.sqrt(1 - correlation**2) * X[:, 2]
    return X


def mixed(rng, n):
    X = normal(rng, n).round()
    X[rng.random(n) < 0.2, 0] = np.nan
    labels = rng.zipf(1.5, n).astype(str)  # of which many occur in one table only
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1].clip(0), "label": labels})


@pytest.mark.parametrize(("draw", "sizes"), [(normal, (15, 60)), (mixed, (80, 40))])
def test_p_values_are_uniform_under_the_null(draw, sizes, rng):
    pvalues = [
        two_sample_test(*(draw(rng, n) for n in sizes), n_permutations=99).pvalue
        for _ in range(200)
    ]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
    assert np.mean(np.less_equal(pvalues, 0.05)) == pytest.approx(0.05, abs=0.035)


@pytest.mark.parametrize(("n", "correlation"), [(500, 0.7), (30_000, 0.27)])
def test_finds_a_change_of_correlation(n, correlation, rng):
    result = two_sample_test(normal(rng, n), normal(rng, n, correlation))
    assert result.pvalue <= 0.002
    assert result.shares.sum() == pytest.approx(1)
    assert result.shares[[1, 2]].min() > 0.4


@pytest.mark.parametrize("column", ["a", "label"])
def test_names_the_column_that_changed(column, rng):
    A, B = mixed(rng, 400), mixed(rng, 400)
    B.loc[:100, column] = np.nan if column == "a" else "new"
    result = two_sample_test(A, B[B.columns[::-1]])
    assert result.pvalue <= 0.002
    assert result.shares[result.feature_names.index(column)] > 0.7


def test_storage_makes_no_difference(rng):
    A, B = normal(rng, 3000).round(1), normal(rng, 3000).round(1)
    expected = two_sample_test(A, B).pvalue
    assert two_sample_test(A, B.astype(np.float32)).pvalue == expected
    assert two_sample_test(A, B * 3 / 3).pvalue == expected
    assert two_sample_test(A + 1e9, B + 1e9).pvalue == expected


def test_weights(rng):
    A, B = rng.normal(size=2000), rng.normal(0.3, size=2000)
    assert two_sample_test(A, B).pvalue <= 0.002
    assert two_sample_test(A, B, weights_a=np.exp(0.3 * A)).pvalue > 0.02
    counts = rng.integers(0, 3, 2000)
    repeated = two_sample_test(A.repeat(counts), A)
    assert two_sample_test(A, A, weights_a=counts).pvalue == repeated.pvalue


@pytest.mark.parametrize(
    ("B", "message"),
    [
        ([[1.0, 2.0]], "same columns"),
        ([["a"]], "numbers with labels"),
        ([[np.inf]], "must be finite"),
    ],
)
def test_bad_input(B, message, z):
    with pytest.raises(ValueError, match=message):
        two_sample_test(z, B)
