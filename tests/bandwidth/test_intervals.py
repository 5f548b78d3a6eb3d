import numpy as np
import pytest
from scipy import stats

from skdensity import HistogramDensity, ParzenDensity, datasets


def coverage(estimator, truth, seed, weights=None):
    points = truth.sample(300, 100 + seed)
    lower, upper = estimator.fit(
        truth.sample(1000, seed), sample_weight=weights
    ).density_interval(points)
    return np.mean((lower <= truth.pdf(points)) & (truth.pdf(points) <= upper))


@pytest.mark.parametrize(
    "estimator",
    [
        HistogramDensity(),
        ParzenDensity(),
        ParzenDensity(kernel="tophat"),
        ParzenDensity(adaptive=0.5),
    ],
)
def test_coverage_over_the_ten_densities(estimator):
    found = [
        coverage(estimator, truth, seed)
        for truth in datasets.standard_suite().values()
        for seed in range(5)
    ]
    assert 0.9 <= np.mean(found) < 0.99


@pytest.mark.parametrize("cls", [HistogramDensity, ParzenDensity])
@pytest.mark.parametrize(
    ("truth", "bounds"),
    [(datasets.exponential(), (0, None)), (datasets.correlated_normal(), None)],
)
def test_coverage_with_weights_bounds_and_two_features(cls, truth, bounds, rng):
    found = [
        coverage(cls(bounds=bounds), truth, seed, rng.exponential(size=1000))
        for seed in range(40)
    ]
    assert 0.9 <= np.mean(found) < 0.995


def test_a_level_gets_wilsons_interval():
    X = np.repeat([0, 1], [270, 30])[:, None]
    low, high = ParzenDensity().fit(X).density_interval([[0], [1]])
    for k, count in enumerate((270, 30)):
        expected = stats.binomtest(count, 300).proportion_ci(method="wilson")
        np.testing.assert_allclose([low[k], high[k]], expected, rtol=1e-6)
