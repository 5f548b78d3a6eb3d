"""What check_estimator cannot see: that the densities are densities, and hang together."""

import pickle

import numpy as np
import pandas as pd
import pytest
from catalog import DENSITIES, PUBLIC, quick
from hypothesis import given
from hypothesis import strategies as st
from reference import LAWS, generators, mass, shapes
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from skdensity import (
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    UnbiasedRiskSelector,
)
from skdensity.exceptions import UnsupportedError
from skdensity.testing import check_density

# Short chains, and the tiny inputs of the checks, warn as they should.
pytestmark = pytest.mark.filterwarnings(
    "ignore::skdensity.exceptions.DegenerateDataWarning",
    "ignore::sklearn.exceptions.ConvergenceWarning",
)


@parametrize_with_checks([*map(quick, PUBLIC), HistogramDensity(bandwidth=0.7)])
@pytest.mark.filterwarnings("ignore::skdensity.exceptions.UnusedSelectionWarning")
def test_scikit_learn_api(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cls", DENSITIES)
def test_density_contract(cls):
    check_density(quick(cls))


VARIANTS = [
    *map(quick, DENSITIES),
    *(ParzenDensity(kernel=kernel, bounds=(0, None), adaptive=0.3) for kernel in LAWS),
    ParzenDensity(kernel="epanechnikov"),
    ParzenDensity(adaptive=0.5),
    ParzenDensity(bounds=(0, 6), periodic=True),
    ParzenDensity(
        bounds=(0, 6), bandwidth=PluginBandwidth(structure="full"), bandwidth_factor=2
    ),
    HistogramDensity(bounds=(0, 6), bandwidth=0.7),
]


def draw(d, n=300):
    rng = np.random.default_rng(d)
    shared = rng.beta(2, 4, (n, 1))
    return 4 * shared + 2 * rng.beta(1, 2, (n, d)), rng.uniform(0.5, 1.5, n)


@pytest.fixture(
    scope="module", params=VARIANTS, ids=lambda e: "".join(repr(e).split())[:70]
)
def estimator(request):
    return request.param


def fitted(estimator, d):
    X, weights = draw(d)
    return clone(estimator).fit(X, sample_weight=weights)


@pytest.fixture(scope="module")
def line(estimator):
    return fitted(estimator, 1)


@pytest.fixture(scope="module")
def plane(estimator):
    return fitted(estimator, 2)


def test_mass_is_one(line):
    assert mass(line, -12, 18) == pytest.approx(1, abs=1e-3)


def test_cdf_integrates_pdf(line):
    x = np.linspace(-12, 18, 300_001)
    integral = cumulative_trapezoid(line.pdf(x[:, None]), x, initial=0)
    np.testing.assert_allclose(line.cdf(x[:, None]), integral, atol=3e-4)


def test_ppf_inverts_cdf(line):
    q = np.r_[1e-6, np.linspace(0.001, 0.999, 500), 1 - 1e-6]
    np.testing.assert_allclose(line.cdf(line.ppf(q)[:, None]), q, atol=1e-7)
    assert line.ppf(0) <= line.ppf(1e-6) < line.ppf(0.5) < line.ppf(1)
    assert np.ndim(line.ppf(0.5)) == 0


def test_samples_follow_cdf(line):
    draws = line.sample(20_000, random_state=0)
    assert stats.kstest(draws[:, 0], lambda x: line.cdf(x[:, None])).pvalue > 1e-4
    np.testing.assert_array_equal(
        line.sample(5, random_state=1), line.sample(5, random_state=1)
    )


def test_score_is_the_weighted_mean(line):
    X, weights = draw(1)
    assert line.score(X, sample_weight=weights) == pytest.approx(
        np.average(line.score_samples(X), weights=weights)
    )


def test_squared_norm(line):
    x = np.linspace(-12, 18, 300_001)
    assert line.distribution_.squared_norm() == pytest.approx(
        np.trapezoid(line.pdf(x[:, None]) ** 2, x), rel=2e-3
    )


def test_joint_cdf_matches_samples(plane):
    draws, corners = (
        plane.sample(40_000, random_state=1),
        np.array([[1, 1], [2, 3], [3, 1.5], [50, 50], [-50, 2]]),
    )
    np.testing.assert_allclose(
        plane.cdf(corners),
        (draws <= corners[:, None]).all(axis=2).mean(axis=1),
        atol=0.01,
    )


@pytest.mark.parametrize("feature", [0, 1])
def test_conditional_times_marginal_is_joint(plane, feature):
    value, free = draw(2)[0][0, feature], np.linspace(0.05, 5, 40)
    rows = np.insert(free[:, None], feature, value, axis=1)
    marginal, conditional = plane.marginal(feature), plane.conditional({feature: value})
    np.testing.assert_allclose(
        conditional.pdf(free) * marginal.pdf([value]),
        plane.pdf(rows),
        rtol=1e-3,
        atol=1e-9,
    )
    assert mass(conditional, -12, 18, 60_000) == pytest.approx(1, abs=2e-3)
    assert mass(marginal, -12, 18, 60_000) == pytest.approx(1, abs=2e-3)
    assert (
        stats.kstest(
            plane.sample(5000, random_state=0)[:, feature], marginal.cdf
        ).pvalue
        > 1e-4
    )
    assert (
        stats.kstest(
            conditional.sample(5000, random_state=0)[:, 0], conditional.cdf
        ).pvalue
        > 1e-4
    )


def test_regions_hold_their_mass(line, plane):
    for density in line, plane:
        heights, level = (
            density.pdf(density.sample(20_000, random_state=2)),
            density.hdr_level(0.8),
        )
        # A flat density can only bracket it.
        assert (
            np.mean(heights > level * (1 + 1e-9)) - 0.015
            < 0.8
            < np.mean(heights >= level * (1 - 1e-9)) + 0.015
        )


def test_intervals_are_ordered(line, plane):
    for density in filter(lambda e: hasattr(e, "density_interval"), (line, plane)):
        X = np.linspace(-1, 7, 50)[:, None].repeat(density.n_features_in_, axis=1)
        (low, high), (lower, higher) = (
            density.density_interval(X, 0.5),
            density.density_interval(X, 0.99),
        )
        assert np.all(np.diff([0 * low, lower, low, high, higher], axis=0) >= 0)
        assert np.isfinite(higher).all()
        assert np.all(((lower <= density.pdf(X)) & (density.pdf(X) <= higher))[10:30])


def test_pickles(plane):
    X = draw(2)[0]
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(plane)).score_samples(X), plane.score_samples(X)
    )


@pytest.mark.parametrize("cls", DENSITIES)
@pytest.mark.parametrize("d", [1, 2])
def test_weights_order_and_units(cls, d, rng):
    # Of both signs, since the mixture keeps to the sign of a column that has one.
    X, counts = draw(d, 150)[0] - 2, rng.integers(0, 4, 150)
    expected = quick(cls).fit(X, sample_weight=counts).score_samples(X)
    repeated = rng.permutation(X.repeat(counts, axis=0))
    np.testing.assert_allclose(
        quick(cls).fit(repeated).score_samples(X), expected, atol=1e-6
    )
    scale, shift = np.array([1e-3, 40])[:d], np.array([7, -1e4])[:d]
    moved = (
        quick(cls)
        .fit(X * scale + shift, sample_weight=counts)
        .score_samples(X * scale + shift)
    )
    np.testing.assert_allclose(moved + np.log(scale).sum(), expected, atol=1e-5)


SMOOTHERS = [
    HistogramDensity(),
    HistogramDensity(bandwidth=PluginBandwidth()),
    ParzenDensity(),
    ParzenDensity(bandwidth=UnbiasedRiskSelector()),
    ParzenDensity(kernel="biweight", adaptive=0.25),
]
awkward = given(
    generators,
    shapes,
    st.sampled_from(SMOOTHERS),
    st.sampled_from([1, 1, 2, 5]),
    st.sampled_from([2, 9, 60, 400]),
)


@awkward
def test_any_data_are_equivariant(rng, shape, estimator, d, n):
    X, scale = shape(rng, (n, d)), 10 ** rng.uniform(-12, 12, d)
    X[0] += np.ptp(X, axis=0) == 0  # a constant column has no scale to follow
    moved = (X + rng.uniform(-100, 100, d)) * scale
    found = clone(estimator).fit(moved).score_samples(moved) + np.log(scale).sum()
    np.testing.assert_allclose(
        found, clone(estimator).fit(X).score_samples(X), atol=1e-3
    )


@awkward
def test_any_weights_equal_repeats_in_any_order(rng, shape, estimator, d, n):
    X, counts = shape(rng, (n, d)), np.r_[1, rng.integers(0, 5, n - 1)]
    repeated = clone(estimator).fit(rng.permutation(X.repeat(counts, axis=0)))
    weighted = clone(estimator).fit(X, sample_weight=counts)
    np.testing.assert_allclose(
        weighted.score_samples(X), repeated.score_samples(X), rtol=1e-5, atol=1e-5
    )
    np.testing.assert_allclose(
        weighted.density_interval(X), repeated.density_interval(X), rtol=1e-3
    )


@awkward
def test_any_data_have_mass_one(rng, shape, estimator, d, n):
    X = shape(rng, (n, d))
    marginal = clone(estimator).fit(X, sample_weight=rng.random(n)).marginal(d - 1)
    # Midpoints between many quantiles, and around each row, follow any gap or tail.
    knots = marginal.ppf(np.linspace(1e-6, 1 - 1e-6, 4000))
    spread = np.geomspace(1e-3, 1e3, 200)
    # Beyond the outermost cells there is only the score of values never seen.
    low, high = knots[[0, -1]] + np.array([-1, 1]) * max(np.ptp(knots), 1)
    around = (X[:, -1:] + np.r_[-spread, spread]).clip(low, high)
    knots = np.unique(np.r_[knots, around.ravel(), low:high:5000j])
    assert marginal.pdf((knots[1:] + knots[:-1]) / 2) @ np.diff(knots) == pytest.approx(
        1, abs=0.01
    )


def test_features_by_name():
    frame = pd.DataFrame(draw(3)[0], columns=["a", "b", "c"])
    density = ParzenDensity().fit(frame)
    pair = density.marginal(["c", "a"])
    np.testing.assert_allclose(
        pair.pdf(frame[["c", "a"]]), density.marginal([0, 2]).pdf(frame[["a", "c"]])
    )
    assert list(pair.conditional({"a": 2}).feature_names_in_) == ["c"]
    with pytest.raises(ValueError, match="must have the columns"):
        pair.pdf(frame[["a", "c"]])


def test_three_correlated_features_have_a_cdf():
    X, matrix = draw(3, 20)[0], 0.2 * np.eye(3) + 0.1
    expected = stats.multivariate_normal(cov=matrix).cdf(2 - X).mean()
    assert ParzenDensity(bandwidth=matrix).fit(X).cdf([[2, 2, 2]]) == pytest.approx(
        expected, abs=4e-3
    )


def test_no_closed_form_is_an_error():
    density = ParzenDensity(kernel="biweight", bandwidth=[[1, 0.5], [0.5, 1]]).fit(
        draw(2)[0]
    )
    rows = np.column_stack([np.full(9, 2), np.linspace(0, 4, 9)])
    product = density.conditional({0: 2}).pdf(rows[:, 1]) * density.marginal(0).pdf([2])
    np.testing.assert_allclose(product, density.pdf(rows))
    with pytest.raises(UnsupportedError, match="leading features"):
        density.marginal(1)
