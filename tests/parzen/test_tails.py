"""The default's wider kernels on sparse rows, against their definition summed by brute force."""

import pickle

import numpy as np
import pytest
from reference import LAWS
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from skdensity import ParzenDensity, PluginBandwidth, UnbiasedRiskSelector


def scales_by_definition(X, density):
    d = X.shape[1]
    Z = X @ np.linalg.inv(np.linalg.cholesky(density.bandwidth_matrix_)).T
    k = 16 if d == 1 else 8
    spacing = np.sort(cdist(Z, Z), axis=1)[:, 1 : k + 1].mean(axis=1)
    scales = spacing / (2 if d <= 3 else np.quantile(spacing, 0.4))
    return scales.clip(1, np.min(np.ptp(X, axis=0) / density.bandwidth_))


def log_terms(centers, Q):
    root = np.linalg.cholesky(centers.bandwidth.matrix())
    U = (Q[:, None] - centers.points) @ np.linalg.inv(root).T / centers.scales[:, None]
    with np.errstate(divide="ignore"):
        terms = LAWS[centers.kernel.name].logpdf(U).sum(axis=2)
    return terms - Q.shape[1] * np.log(centers.scales) - np.log(np.diag(root)).sum()


@pytest.mark.parametrize(
    ("n", "d"), [(1000, 1), (800, 2), (2500, 2), (2500, 3), (800, 5)]
)
def test_kernels_are_as_wide_as_their_neighbours_are_far(rng, n, d):
    X = rng.standard_t(2, (n, d))
    X = X[np.argsort(X[:, 0])]
    density = ParzenDensity().fit(X)
    scales = density.distribution_.centers.scales
    np.testing.assert_allclose(scales, scales_by_definition(X, density), rtol=0.01)
    assert np.mean(scales > 1) < (0.61 if d > 3 else 0.1 * d)


@pytest.mark.parametrize(
    ("d", "kernel", "algorithm", "n_queries"),
    [
        (1, "gaussian", "auto", 3000),
        (1, "gaussian", "grid", 3000),
        (1, "gaussian", "grid", 40_000),
        (1, "gaussian", "pruned", 3000),
        (1, "epanechnikov", "running", 3000),
        (1, "exponential", "running", 3000),
        (1, "tophat", "pruned", 3000),
        (2, "gaussian", "grid", 3000),
        (2, "gaussian", "pruned", 3000),
        (2, "biweight", "auto", 3000),
        (3, "gaussian", "auto", 3000),
        (5, "gaussian", "auto", 3000),
    ],
)
@pytest.mark.parametrize("rtol", [1e-3, 1e-8])
def test_every_engine_keeps_the_tolerance(rng, d, kernel, algorithm, n_queries, rtol):
    X, Q = rng.standard_t(1.5, (2000, d)), rng.standard_t(1, (n_queries, d))
    density = ParzenDensity(kernel=kernel, algorithm=algorithm, rtol=rtol).fit(X)
    found = density.score_samples(Q)
    checked = np.argsort(found)[np.r_[:40, 40 : n_queries : n_queries // 200]]
    exact = logsumexp(
        log_terms(density.distribution_.centers, Q[checked]), axis=1
    ) - np.log(2000)
    np.testing.assert_allclose(found[checked], exact, atol=rtol, rtol=1e-11)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_other_methods_hold(rng, weighted):
    X = rng.lognormal(0, 1.5, (600, 1))
    weights = rng.uniform(1, 2, 600) if weighted else np.ones(600)
    density = ParzenDensity().fit(X, sample_weight=weights)
    centers, order = density.distribution_.centers, np.argsort(X[:, 0])
    shares, q = weights[order] / weights.sum(), np.geomspace(0.01, 300, 200)[:, None]

    cdf = (
        stats.norm.cdf(q, centers.points.T, centers.scales * density.bandwidth_)
        @ shares
    )
    np.testing.assert_allclose(density.cdf(q), cdf, atol=1e-7)
    np.testing.assert_allclose(density.ppf(cdf[:150]), q[:150, 0], atol=1e-4)
    assert stats.kstest(density.cdf(density.sample(5000, 0)), "uniform").pvalue > 0.01

    terms = log_terms(centers, X[order]) + np.log(shares)
    np.fill_diagonal(terms, -np.inf)
    left_out = logsumexp(terms, axis=1) - np.log1p(-shares)
    np.testing.assert_allclose(density.loo_score_samples()[order], left_out, atol=1e-5)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(density)).pdf(q), density.pdf(q)
    )


def test_bands_cover_a_long_tail(rng):
    x, law = np.geomspace(1, 100, 60), stats.lognorm(1.5)
    low, high = np.transpose(
        [
            ParzenDensity().fit(X).density_interval(x[:, None])
            for X in rng.lognormal(0, 1.5, (20, 1000, 1))
        ],
        (1, 0, 2),
    )
    assert np.mean((low < law.pdf(x)) & (law.pdf(x) < high)) > 0.88
    assert np.median(high[:, -1]) < 30 * law.pdf(x[-1])


@pytest.mark.parametrize(
    "bandwidth", [0.3, "isj", PluginBandwidth(method="direct"), UnbiasedRiskSelector()]
)
def test_any_other_bandwidth_gives_the_textbook_estimate(rng, bandwidth):
    X, Q = rng.lognormal(size=(2, 300, 1))
    for density in (
        ParzenDensity(bandwidth=bandwidth).fit(X),
        ParzenDensity(adaptive=0).fit(X),
    ):
        textbook = stats.norm.pdf(Q, X.T, density.bandwidth_).mean(axis=1)
        np.testing.assert_allclose(density.pdf(Q), textbook, rtol=1e-6)


def test_a_value_with_many_rows_keeps_its_kernel(z):
    X = np.r_[z, np.full((40, 1), -99), [[99]]]
    density = ParzenDensity(feature_kinds="continuous").fit(X)
    peak = stats.norm.pdf(0, scale=density.bandwidth_) / len(X)
    assert density.pdf([[-99]]) == pytest.approx(40 * peak, rel=1e-3)
    assert density.pdf([[99]]) < peak / 50
