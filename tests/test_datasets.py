import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from skdensity import HistogramDensity, datasets

LINES = (
    {f"MW{k}": datasets.marron_wand(k) for k in range(1, 16)}
    | datasets.standard_suite()
    | datasets.irregular_suite()
    | {"beta": datasets.beta(), "exponential": datasets.exponential()}
)
PLANES = ["ring", "banana", "ridge", "blobs", "correlated_normal"]


@pytest.mark.parametrize("name", LINES)
def test_pdf_cdf_ppf_and_sample_agree(name):
    density = LINES[name]
    q = np.array([0.02, 0.3, 0.6, 0.97])
    ends = density.ppf(q)
    assert_allclose(density.cdf(ends), q, atol=1e-8)
    x = np.linspace(ends[0], ends[-1], 50_001)
    assert np.trapezoid(density.pdf(x), x) == pytest.approx(0.95, abs=1e-4)
    assert stats.kstest(density.sample(4000, 0)[:, 0], density.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("k", "mean", "variance"), [(1, 0, 1), (4, 0, 0.67), (6, 0, 13 / 9), (10, 0, 0.755)]
)
def test_marron_wand_moments(k, mean, variance):
    x = np.linspace(-10, 10, 20_001)
    f = datasets.marron_wand(k).pdf(x)
    moments = [np.trapezoid(x**p * f, x) for p in (1, 2)]
    assert_allclose(moments, [mean, variance], atol=1e-9)


@pytest.mark.parametrize("name", PLANES)
def test_two_features(name):
    density = getattr(datasets, name)()
    X, points = density.sample(40_000, 0), density.sample(5, 1)
    below = (X[:, None] <= points).all(axis=2).mean(axis=0)
    assert_allclose(density.cdf(points), below, atol=0.01)
    for x, y in points:
        product = density.marginal(1).pdf([y]) * density.conditional({1: y}).pdf([x])
        assert_allclose(product, density.pdf([[x, y]]))
    norm = density.distribution_.squared_norm()
    assert norm == pytest.approx(density.pdf(X).mean(), rel=0.02)


def test_bivariate_cdf_on_the_axes_and_far_away():
    points = np.array([[0, 0], [0, 1], [-1, 0], [1e300, 0.3], [-2, 0.5]])
    law = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1]])
    expected = law.cdf(points.clip(-30, 30))
    assert_allclose(datasets.correlated_normal().cdf(points), expected, atol=1e-5)


def test_ring_is_a_blurred_circle():
    def blurred(angle):
        return stats.norm.pdf([0.9 - np.cos(angle), 0.3 - np.sin(angle)], 0, 0.1).prod()

    expected = integrate.quad(blurred, -np.pi, np.pi)[0] / (2 * np.pi)
    assert_allclose(datasets.ring().pdf([[0.9, 0.3]]), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (datasets.marron_wand, [16], "at most 15"),
        (datasets.from_scipy, [stats.poisson(3)], "continuous law"),
        (datasets.from_scipy, [stats.norm(0, -1)], "valid number"),
        (datasets.mixture, [[1, -1], [stats.norm(), stats.norm()]], "positive"),
        (datasets.mixture, [[1, 1], [stats.norm(), datasets.ring()]], "features"),
        (datasets.normal_mixture, [[1], [0], [-1]], "positive definite"),
        (datasets.normal_mixture, [[1], [[0, 0]], [1]], "shape"),
    ],
)
def test_bad_arguments(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def test_a_mixture_keeps_labels():
    tables = [["a"]] * 30 + [["b"]] * 10, [["a"]] * 10 + [["b"]] * 30, [["a"], ["c"]]
    first, second, other = (HistogramDensity().fit(table) for table in tables)
    mixed = datasets.mixture([1, 1], [first, second])
    assert mixed.pdf([["a"], ["b"]]) == pytest.approx(0.5)
    assert mixed.feature_kinds_ == ["categorical"]
    with pytest.raises(ValueError, match="different columns or labels"):
        datasets.mixture([1, 1], [first, other])


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="at most 10000"):
        datasets.correlated_normal(10**12)


def test_the_penguins_have_their_published_summaries():
    penguins = datasets.load_penguins()
    assert penguins.shape == (344, 8)
    assert penguins.isna().sum().tolist() == [0, 0, 2, 2, 2, 2, 11, 0]
    means = penguins.groupby("species")["body_mass_g"].mean().round()
    assert means.to_dict() == {"Adelie": 3701, "Chinstrap": 3733, "Gentoo": 5076}
