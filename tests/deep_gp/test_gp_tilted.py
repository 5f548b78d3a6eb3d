"""Three features and more: a process that tilts a mixture."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_wine

from skdensity import DeepGPDensity
from skdensity._data.sample import Sample
from skdensity._data.support import Support
from skdensity._deep_gp import estimator
from skdensity._deep_gp.base_measure import fit_base_measure
from skdensity._deep_gp.input_map_fit import fit_input_map
from skdensity._deep_gp.rows import dequantized_rows
from skdensity._deep_gp.tilted import Tilted
from skdensity.testing import check_density

SHORT = {"n_chains": 2, "n_warmup": 30, "n_draws": 12, "n_steps": 10}
TRUTH = stats.multivariate_normal(np.zeros(4), 0.5 + 0.5 * np.eye(4))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def log_tilt(X):
    return 0.5 * np.sin(2 * X[:, 0]) + 0.4 * np.tanh(X[:, 1] * X[:, 2] + X[:, 3])


@pytest.fixture(scope="module")
def tilted():
    """A law with a known tilt, and its base's draws with their exact weights."""
    rng = np.random.default_rng(0)
    X = TRUTH.rvs(80, random_state=0)
    base = fit_base_measure(X, np.ones(80), Support.everywhere(4), rng).law
    points = base.sample(200_000, rng)
    return Tilted(base, log_tilt), points, np.exp(log_tilt(points))


def test_mass_draws_and_cdf_of_a_known_tilt(tilted):
    law, points, weights = tilted
    X = points[:6]
    exact = law.base.log_pdf(X) + log_tilt(X) - np.log(weights.mean())
    assert_allclose(law.log_pdf(X), exact, atol=0.015)
    draws = law.sample(40_000, np.random.default_rng(1))
    corners = np.abs(X)
    exact = [np.average((points <= x).all(axis=1), weights=weights) for x in corners]
    assert_allclose(law.cdf(corners), exact, atol=0.008)
    assert_allclose((draws <= corners[:, None]).all(axis=2).mean(1), exact, atol=0.01)
    assert_allclose(law.moments()[0], np.average(points, 0, weights), atol=0.02)


@pytest.mark.parametrize("features", [[0], [2, 0], [3, 0, 1], [3, 2, 1, 0]])
def test_marginals_of_a_known_tilt(tilted, features):
    law, _, weights = tilted
    features, rng = np.array(features), np.random.default_rng(2)
    X = np.array([[0.7, 0.2, -0.3, 0.5], [-0.8, -0.5, 0.1, -1.0]])
    holed = np.full((2, 4), np.nan)
    holed[:, features] = X[:, features]
    filled = law.base.complete(holed.repeat(5000, axis=0), rng)
    tilts = np.exp(log_tilt(filled)).reshape(2, -1).mean(axis=1) / weights.mean()
    expected = law.base.log_pdf(holed) + np.log(tilts)
    assert_allclose(law.marginal(features).log_pdf(X[:, features]), expected, atol=0.04)


def test_a_conditional_of_a_known_tilt(tilted):
    law, x = tilted[0], np.linspace(-30, 30, 12_001)
    joint = np.exp(law.log_pdf(np.c_[x, np.tile([0.3, -0.2, 1.0], (len(x), 1))]))
    for conditional in (
        law.conditional(np.array([1, 2, 3]), np.array([0.3, -0.2, 1.0])),
        law.conditional(np.array([2]), np.array([-0.2])).conditional(
            np.array([1, 2]), np.array([0.3, 1.0])
        ),
    ):
        density = np.exp(conditional.log_pdf(x[:, None]))
        assert_allclose(density, joint / joint.sum() * 200, rtol=1e-3)
        below = conditional.cdf(x[:, None] + 0.0025)
        assert_allclose(below, joint.cumsum() / joint.sum(), atol=5e-4)


def test_the_process_finds_what_its_base_misses(monkeypatch):
    rng = np.random.default_rng(0)

    def normal_base(X, counts, support, rng, verbose):
        return fit_base_measure(rng.normal(size=X.shape), counts, support, rng)

    monkeypatch.setattr(estimator, "fit_base_measure", normal_base)
    X = rng.normal(size=(12_000, 3))
    X = X[rng.random(len(X)) < np.exp(np.sin(3 * X[:, 1]) - 1)]
    law = DeepGPDensity(**SHORT).fit(X[:1500]).distribution_
    test = X[1500:]
    exact = stats.norm.logpdf(test).sum(1) + np.sin(3 * test[:, 1]) - np.log(np.i0(1))
    assert np.mean(exact - law.base.log_pdf(test)) > 0.2
    assert np.mean(exact - law.log_pdf(test)) < 0.06


def test_a_default_fit_converges_and_its_bands_cover():
    def draw(n, seed):
        # The draws of rvs depend on how LAPACK breaks a tie of eigenvalues.
        rng = np.random.default_rng(seed)
        return rng.multivariate_normal(TRUTH.mean, TRUTH.cov, n, method="cholesky")

    X, covered = draw(1000, 0), []
    for seed in 1, 2, 3:  # coverage is a mean over samples
        model = DeepGPDensity().fit(draw(500, seed))
        assert model.diagnostics_["r_hat_median"] < 1.1
        lower, upper = model.density_interval(X, level=0.9)
        covered.append((lower < TRUTH.pdf(X)) & (TRUTH.pdf(X) < upper))
    assert np.mean(covered) > 0.85
    assert np.median(upper / lower) < 3
    ratios = model.posterior_draws(X) / model.pdf(X)
    assert np.median(np.abs(ratios.mean(axis=0) - 1)) < 0.02
    drawn = model.sample(8000, random_state=0)
    for draws in model.posterior_draws(drawn, 5), model.prior_draws(drawn, 5, 0):
        assert_allclose((draws / model.pdf(drawn)).mean(axis=1), 1, atol=0.06)
    assert [layer.shape for layer in model.layer_draws(X[:7], 3)] == [
        (3, 7, 4),
        (3, 7, 1),
    ]
    model.cdf(X[:1])
    assert len(pickle.dumps(model)) < 1e6


def test_the_contract_on_six_columns_of_wine():
    check_density(DeepGPDensity(**SHORT), load_wine().data[:, 6:12])


def test_bounds_hold_with_three_features():
    X = np.random.default_rng(0).exponential(size=(300, 3)).round(1)
    model = DeepGPDensity(bounds=(0, None), **SHORT).fit(X)
    assert model.sample(5000, random_state=0).min() >= 0
    outside = [[-0.01, 1, 1]]
    assert model.pdf(outside) == 0
    assert not np.any(model.density_interval(outside))
    assert model.marginal(0).cdf([[0.0], [1.0]]) == pytest.approx([0, 0.63], abs=0.06)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(0, 3))
def test_dequantized_rows_ignore_order_and_repeats(seed, decimals):
    rng = np.random.default_rng(seed)
    X, counts = rng.normal(size=(60, 3)).round(decimals), rng.integers(1, 4, 60)
    results = []
    for sample in (
        Sample.weigh(X, counts * 1.0),
        Sample(rng.permutation(X.repeat(counts, 0))),
    ):
        input_map = fit_input_map(sample, Support.everywhere(3))
        rows, weights = dequantized_rows(sample, input_map, np.random.default_rng(0))
        assert weights.sum() == pytest.approx(sample.n_effective)
        results.append(np.c_[rows, weights])
    assert_allclose(*results)
