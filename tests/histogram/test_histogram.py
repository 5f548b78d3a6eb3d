import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import generators, shapes
from scipy import stats

from skdensity import HistogramDensity


@given(
    generators,
    shapes,
    st.integers(1, 3),
    st.sampled_from([1, 7, 40]),
    st.sampled_from([20, 3000]),
    st.booleans(),
)
def test_bins_equal_numpy(rng, shape, d, bins, n, weighted):
    X, weights = shape(rng, (n, d)), rng.random(n) if weighted else None
    heights, edges = np.histogramdd(X, bins, density=True, weights=weights)
    density = HistogramDensity(bins=bins).fit(X, sample_weight=weights)
    np.testing.assert_allclose(density.bin_edges_, edges)
    middles = np.meshgrid(*[(e[1:] + e[:-1]) / 2 for e in edges], indexing="ij")
    np.testing.assert_allclose(
        density.pdf(np.reshape(middles, (d, -1)).T), heights.ravel(), rtol=1e-9
    )
    assert np.all(density.pdf(X) > 0)
    assert density.pdf(X.max(axis=0, keepdims=True) + 1) == 0


@given(generators, shapes, st.sampled_from([1, 2, 12]), st.sampled_from([0.013, 0.77]))
def test_widths_equal_counting(rng, shape, d, width):
    X, Q = shape(rng, (700, d)) + 0.0001, shape(rng, (300, d)) + 0.0001
    Q = np.vstack([Q, X[:100]])
    counts = (
        (np.floor(Q / width)[:, None] == np.floor(X / width)).all(axis=2).sum(axis=1)
    )
    np.testing.assert_allclose(
        HistogramDensity(bandwidth=width).fit(X).pdf(Q),
        counts / 700 / width**d,
        rtol=1e-9,
    )


def test_uneven_edges_equal_scipy(rng):
    x, edges = rng.beta(2, 5, 400), [0, 0.1, 0.15, 0.6, 1]
    law = stats.rv_histogram(np.histogram(x, edges), density=False)
    density, q = (
        HistogramDensity(bins=edges).fit(x[:, None]),
        rng.uniform(-0.2, 1.2, 5000),
    )
    np.testing.assert_allclose(density.pdf(q[:, None]), law.pdf(q))
    np.testing.assert_allclose(density.cdf(q[:, None]), law.cdf(q), atol=1e-14)
    np.testing.assert_allclose(density.ppf(q.clip(0, 1)), law.ppf(q.clip(0, 1)))


def test_bins_per_feature(rng):
    X = rng.random((100, 2))
    assert [len(e) for e in HistogramDensity(bins=[3, 5]).fit(X).bin_edges_] == [4, 6]
    assert [
        len(e) for e in HistogramDensity(bins=[2, [0, 0.1, 0.5, 1]]).fit(X).bin_edges_
    ] == [3, 4]


def test_bounds_cut_the_last_bin_and_close_it():
    density = HistogramDensity(bandwidth=0.4, bounds=(0, 1)).fit(
        [[0], [0.5], [0.9], [1]]
    )
    np.testing.assert_allclose(density.bin_edges_[0], [0, 0.4, 0.8, 1])
    np.testing.assert_allclose(
        density.pdf([[-0.01], [0], [1], [1.01]]), [0, 0.625, 2.5, 0]
    )


def test_values_on_edges_leave_no_comb():
    X = np.arange(100)[:, None] / 10
    np.testing.assert_allclose(
        HistogramDensity(bandwidth=0.1).fit(X).pdf(X + 0.05), 0.1
    )


def test_empty_bins_score_a_fixed_backstop(z):
    scale = min(z.std(ddof=1), stats.iqr(z) / 1.349)
    expected = stats.cauchy(np.median(z), scale).logpdf(30) - np.log(501)
    for width in 0.01, 1:
        assert HistogramDensity(bandwidth=width).fit(z).score([[30]]) == pytest.approx(
            expected, abs=1e-4
        )


@pytest.mark.parametrize("weights", [None, "whole", "relative"])
def test_leave_one_out_equals_refitting(rng, weights):
    X = rng.normal(size=(40, 2))
    w = {
        None: np.ones(40),
        "whole": rng.integers(0, 3, 40),
        "relative": np.exp(15 * rng.normal(size=40)),
    }[weights]
    density, removed = (
        HistogramDensity(bandwidth=1.0),
        np.diag(w if weights == "relative" else w.clip(0, 1)),
    )
    expected = [
        density.fit(X, sample_weight=w - row).score_samples(X)[k]
        for k, row in enumerate(removed)
    ]
    np.testing.assert_allclose(
        density.fit(X, sample_weight=w).loo_score_samples(), expected, atol=1e-9
    )


@pytest.mark.parametrize(
    "parameters",
    [
        {"bandwidth": 0.3},
        {"bins": np.linspace(-9, 9, 31)},
        {"bins": 20, "bounds": (-9, 9)},
    ],
)
@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("begin", ["fit", "partial_fit"])
def test_partial_fit_equals_one_fit(rng, parameters, d, weighted, begin):
    X = np.sort(rng.normal(size=(900, d)), axis=0)
    weights = (
        np.r_[np.ones(100), rng.random(700), np.zeros(100)]
        if weighted
        else np.ones(900)
    )
    whole, streamed = (
        HistogramDensity(**parameters).fit(X, sample_weight=weights),
        HistogramDensity(**parameters),
    )
    for k, rows in enumerate(np.split(np.arange(900), 9)):
        getattr(streamed, "partial_fit" if k else begin)(
            X[rows], sample_weight=weights[rows]
        )
    np.testing.assert_allclose(
        streamed.score_samples(X), whole.score_samples(X), atol=1e-12
    )
    np.testing.assert_allclose(
        streamed.density_interval(X), whole.density_interval(X), atol=1e-12
    )
    np.testing.assert_array_equal(
        np.hstack(streamed.bin_edges_), np.hstack(whole.bin_edges_)
    )


def test_partial_fit_keeps_no_rows(rng):
    density = HistogramDensity(bandwidth=0.5)
    for _ in range(5):
        density.partial_fit(rng.normal(size=(20_000, 1)))
    assert len(pickle.dumps(density)) < 5000
    assert np.isfinite(density.score([[100]]))
    with pytest.raises(ValueError, match="keeps no rows"):
        density.loo_score_samples()


def test_a_refused_batch_loses_nothing(z):
    density = HistogramDensity(bins=np.linspace(-5, 5, 11)).partial_fit(z)
    before = density.pdf(z)
    with pytest.raises(ValueError, match="outside the edges"):
        density.partial_fit([[0], [6]])
    np.testing.assert_array_equal(density.pdf(z), before)


def test_partial_fit_needs_fixed_bins(z):
    assert not hasattr(HistogramDensity(), "partial_fit")
    with pytest.raises(ValueError, match="needs finite bounds"):
        HistogramDensity(bins=10).partial_fit(z)


@pytest.mark.parametrize("offset", [0, -3.3, 1e9, -1e13])
@pytest.mark.parametrize("jitter", [0, 0.02, 0.3])
def test_values_on_and_beside_edges_are_counted_as_numpy_does(rng, offset, jitter):
    edges = offset + 0.1 * (np.arange(60) + jitter * rng.uniform(-1, 1, 60))
    x = np.r_[edges, np.nextafter(edges[1:], -np.inf), np.nextafter(edges[:-1], np.inf)]
    x = rng.choice(x, 5000)
    density = HistogramDensity(bins=edges).fit(x[:, None])
    expected = np.histogram(x, edges, density=True)[0]
    np.testing.assert_allclose(density.pdf(edges[:-1, None]), expected)
