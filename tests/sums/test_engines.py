"""Every engine against a brute-force logsumexp."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import (
    LAWS,
    SHAPES,
    assert_within,
    generators,
    log_density,
    log_terms,
    shapes,
)
from scipy import stats
from scipy.special import logsumexp

from skdensity import ParzenDensity

kernels = st.sampled_from(["gaussian"] * 5 + list(LAWS))


def algorithms(kernel, d):
    fast = ["grid"] * (d <= 3) if kernel == "gaussian" else ["running"] * (d == 1)
    return ["auto", "blocked", "pruned", *fast]


def random_matrix(rng, d, full):
    scale = 10 ** rng.uniform(-1.3, 0) * rng.uniform(0.5, 2, d)
    correlation = (
        np.corrcoef(rng.normal(size=(d, 2 * d + 4))) if full and d > 1 else np.eye(d)
    )
    return correlation * np.outer(scale, scale)


def abramson_scales(X, matrix, kernel, weights, sensitivity):
    pilot = log_density(X, X, matrix, kernel, weights)
    return np.exp(-sensitivity * (pilot - np.average(pilot, weights=weights)))


@settings(max_examples=120)
@given(
    generators,
    shapes,
    kernels,
    st.sampled_from([1, 1, 1, 2, 2, 3, 7]),
    st.sampled_from([1e-2, 1e-4, 1e-6, 1e-9, 0]),
    st.sampled_from([0, 0, 1.7e9]),
    st.sampled_from([0, 0, 0.5]),
    st.booleans(),
    st.sampled_from([0, 1, 6]),
)
def test_engines_keep_to_rtol(
    rng, shape, kernel, d, rtol, offset, adaptive, full, weight_spread
):
    X, matrix = shape(rng, (600, d)) + offset, random_matrix(rng, d, full)
    near, far = (
        shape(rng, (300, d)),
        rng.normal(size=(200, d)) * 10.0 ** rng.integers(0, 3, (200, 1)),
    )
    Q = np.vstack([near, far, np.full((1, d), 1e7)]) + offset
    weights = np.exp(weight_spread * rng.normal(size=len(X)))
    for algorithm in algorithms(kernel, d):
        density = ParzenDensity(
            bandwidth=matrix,
            kernel=kernel,
            algorithm=algorithm,
            rtol=rtol,
            adaptive=adaptive,
        )
        scales = density.fit(X, sample_weight=weights).distribution_.centers.scales
        if algorithm == "auto" or adaptive:
            expected = log_density(X, Q, matrix, kernel, weights, scales)
        assert_within(density.score_samples(Q), expected, max(rtol, 1e-9))


@pytest.mark.parametrize(
    "shape", ["normal", "cauchy", "uniform", "clusters", "rounded"]
)
@pytest.mark.parametrize(
    ("d", "kernel"),
    [(1, "gaussian"), (1, "triweight"), (1, "exponential"), (2, "gaussian")],
)
def test_large_problems(rng, shape, d, kernel):
    X = SHAPES[shape](rng, (40_000, d))
    Q = np.vstack([SHAPES[shape](rng, (30_000, d)), rng.uniform(-6, 6, (10_000, d))])
    found = ParzenDensity(bandwidth=0.05, kernel=kernel).fit(X).score_samples(Q)
    rows = np.argsort(found)[np.linspace(0, len(Q) - 1, 60).astype(int)]
    assert_within(
        found[rows], log_density(X, Q[rows], 0.05**2 * np.eye(d), kernel), 1e-6
    )


@pytest.mark.parametrize(("d", "spread"), [(10, 2), (64, 1), (200, 2)])
def test_many_features(rng, d, spread):
    X, Q = rng.normal(size=(700, d)), spread * rng.normal(size=(40, d))
    found = ParzenDensity(bandwidth=0.3, algorithm="pruned").fit(X).score_samples(Q)
    assert_within(found, log_density(X, Q, 0.09 * np.eye(d)), 1e-6)


def test_far_queries(z):
    density = ParzenDensity(bandwidth=0.3).fit(z)
    assert density.score_samples([[50]]) == pytest.approx(-12243.7, abs=0.05)
    assert np.isfinite(density.score_samples([[1e200], [-1.7e308]])).all()


def test_small_problems_are_exact(z):
    found = ParzenDensity(bandwidth=0.3, rtol=1e-2).fit(z).score_samples(z + 0.1)
    assert_within(found, log_density(z, z + 0.1, [[0.09]]), 1e-13)


def test_threads_change_nothing(rng):
    X, Q = rng.normal(size=(2, 3000, 5))
    one, two = (
        ParzenDensity(bandwidth=0.3, n_jobs=k).fit(X).score_samples(Q) for k in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("d", [1, 2])
def test_adaptive_is_abramson(rng, d):
    X, Q, weights = (
        rng.lognormal(size=(300, d)),
        rng.lognormal(size=(50, d)),
        rng.random(300),
    )
    matrix = 0.04 * np.eye(d)
    scales = abramson_scales(X, matrix, "gaussian", weights, 0.5)
    found = (
        ParzenDensity(bandwidth=0.2, adaptive=0.5)
        .fit(X, sample_weight=weights)
        .score_samples(Q)
    )
    assert_within(found, log_density(X, Q, matrix, "gaussian", weights, scales), 1e-10)


def images(Q, kinds):
    """Every point that folds onto the queries, for features on [0, 1] or [0, inf)."""
    options = {
        "open": [(1, 0)],
        "half": [(1, 0), (-1, 0)],
        "closed": list(itertools.product((1, -1), range(-6, 7, 2))),
        "periodic": [(1, shift) for shift in range(-6, 7)],
    }
    for choice in itertools.product(*(options[kind] for kind in kinds)):
        sign, shift = np.transpose(choice)
        yield sign * Q + shift


def folded(kinds, **parameters):
    bounds = [{"open": None, "half": (0, None)}.get(kind, (0, 1)) for kind in kinds]
    return ParzenDensity(
        bounds=bounds, periodic=[kind == "periodic" for kind in kinds], **parameters
    )


FOLDS = [
    ["half"],
    ["closed"],
    ["periodic"],
    ["half", "open"],
    ["half", "periodic"],
    ["half"] * 5,
]


@given(
    generators,
    st.sampled_from(FOLDS),
    kernels,
    st.booleans(),
    st.sampled_from([0.03, 0.3]),
)
def test_bounds_fold_the_mass_back(rng, kinds, kernel, full, h):
    d = len(kinds)
    X, Q = (
        rng.beta(1, 4, (150, d)),
        np.vstack([rng.random((80, d)), np.zeros(d), np.ones(d)]),
    )
    matrix = h**2 * (np.eye(d) + 0.4 * (full and d == 2) * (1 - np.eye(d)))
    weights = folded(kinds, bandwidth=matrix).fit(X).distribution_.centers.weights
    expected = logsumexp(
        [log_density(X, image, matrix, kernel, weights) for image in images(Q, kinds)],
        axis=0,
    )
    for algorithm in algorithms(kernel, d):
        density = folded(
            kinds, bandwidth=matrix, kernel=kernel, algorithm=algorithm
        ).fit(X)
        assert_within(density.score_samples(Q), expected, 1e-6)


@given(
    generators,
    shapes,
    kernels,
    st.sampled_from([1, 2, 12]),
    st.booleans(),
    st.sampled_from([0, 0.3]),
)
def test_leave_one_out(rng, shape, kernel, d, weighted, adaptive):
    X, matrix = shape(rng, (620, d)), random_matrix(rng, d, True)
    weights = np.exp(4 * rng.normal(size=len(X))) if weighted else np.ones(len(X))
    density = ParzenDensity(bandwidth=matrix, kernel=kernel, adaptive=adaptive).fit(
        X, sample_weight=weights
    )
    others = weights * (1 - np.eye(len(X)))
    terms = log_terms(X, X, matrix, kernel, density.distribution_.centers.scales)
    np.fill_diagonal(terms, -np.inf)
    expected = logsumexp(terms + np.log(weights), axis=1) - np.log(others.sum(axis=1))
    assert_within(density.loo_score_samples(), expected, 1e-6)


@pytest.mark.parametrize("kinds", FOLDS)
def test_leave_one_out_equals_refitting(rng, kinds):
    # Too few rows to show a slope at a bound, which a refit would estimate anew.
    X, counts = rng.beta(1, 4, (12, len(kinds))), rng.integers(0, 3, 12)
    density = folded(kinds, bandwidth=0.05)
    expected = [
        density.fit(X, sample_weight=(counts - row).clip(0)).score_samples(X)[k]
        for k, row in enumerate(np.eye(12))
    ]
    assert_within(
        density.fit(X, sample_weight=counts).loo_score_samples(), expected, 1e-9
    )


@given(generators, shapes, kernels, st.sampled_from([0, 0.5]))
def test_cdf_of_one_feature(rng, shape, kernel, adaptive):
    X, Q, weights = shape(rng, (1000, 1)), 1.5 * shape(rng, (5000, 1)), rng.random(1000)
    density = ParzenDensity(bandwidth=0.2, kernel=kernel, adaptive=adaptive).fit(
        X, sample_weight=weights
    )
    scales = density.distribution_.centers.scales if adaptive else 1
    expected = (
        LAWS[kernel].cdf((Q[:100] - X.T) / (0.2 * scales)) @ weights / weights.sum()
    )
    assert_within(density.cdf(Q)[:100], expected, 1e-8)


@pytest.mark.parametrize("n_queries", [3, 20_000])
def test_cdf_of_a_correlated_pair(rng, n_queries):
    X, Q = (
        np.vstack([rng.normal(size=(60, 2)), [[1e6, 0], [-1e6, 0]]]),
        rng.normal(size=(n_queries, 2)),
    )
    matrix = np.array([[0.2, -0.12], [-0.12, 0.1]])
    expected = [
        stats.multivariate_normal(cov=matrix).cdf((q - X).clip(-9, 9)).mean()
        for q in Q[:3]
    ]
    assert_within(ParzenDensity(bandwidth=matrix).fit(X).cdf(Q)[:3], expected, 1e-5)


def test_pickles_leave_the_search_tree_out(rng):
    X = rng.normal(size=(3000, 5))
    density = ParzenDensity(bandwidth=0.5).fit(X)
    density.score_samples(X)
    assert len(pickle.dumps(density)) < 1.1 * X.nbytes


@pytest.mark.parametrize("rtol", [1e-2, 1e-3])
@pytest.mark.parametrize("d", [4, 30])
def test_single_precision_keeps_to_a_loose_tolerance(rng, rtol, d):
    X, Q = rng.standard_t(3, (2, 1500, d)) + 4 * rng.integers(0, 2, (2, 1500, 1))
    found = ParzenDensity(bandwidth=0.7, rtol=rtol).fit(X).score_samples(Q)
    exact = log_density(X, Q[:300], 0.49 * np.eye(d))
    assert np.abs(found[:300] - exact).max() < rtol


@pytest.mark.parametrize("rtol", [1e-2, 1e-9])
@pytest.mark.parametrize("d", [3, 8, 40])
def test_far_leaves_of_clusters_with_outliers(rng, d, rtol):
    centres = 3 * rng.normal(size=(6, d))
    X, Q = centres[rng.integers(6, size=(2, 3000))] + rng.standard_t(3, (2, 3000, d))
    one, two = (
        ParzenDensity(bandwidth=0.7, algorithm="pruned", rtol=rtol, n_jobs=k)
        .fit(X)
        .score_samples(Q)
        for k in (1, 2)
    )
    np.testing.assert_array_equal(one, two)
    rows = np.r_[np.argsort(one)[:40], :60]
    assert_within(one[rows], log_density(X, Q[rows], 0.49 * np.eye(d)), rtol)


@pytest.mark.parametrize("rtol", [1e-2, 1e-6, 1e-10])
@pytest.mark.parametrize(
    ("n", "m"), [(400, 1000), (10_000, 1000), (400, 60_000), (60_000, 9000)]
)
def test_panels_of_every_order_beside_wide_kernels(rng, n, m, rtol):
    X, Q = 1e6 + rng.standard_t(2, (n, 1)), 1e6 + 2 * rng.standard_t(2, (m, 1))
    density = ParzenDensity(algorithm="grid", rtol=rtol).fit(X)
    centers = density.distribution_.centers
    widths = centers.scales * density.bandwidth_
    u = (Q[:60] - centers.points.T) / widths
    expected = logsumexp(stats.norm.logpdf(u) - np.log(n * widths), axis=1)
    assert_within(density.score_samples(Q)[:60], expected, rtol)
    np.testing.assert_allclose(
        density.cdf(Q)[:60], stats.norm.cdf(u).mean(axis=1), atol=1e-8
    )
