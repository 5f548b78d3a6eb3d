import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skdensity import DensityRegressor, MixtureDensity, ParzenDensity
from skdensity._meta.regression import summary
from skdensity._meta.regression.learners import ridge
from skdensity.metrics import crps_scorer, log_likelihood_scorer

LEVELS = np.arange(0.05, 1, 0.1)


def prices(n, seed):
    """A table with labels and gaps, its skewed target, and that target's true laws."""
    rng = np.random.default_rng(seed)
    size, town = rng.uniform(0, 3, n), rng.integers(3, size=n)
    useless = np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n))
    X = pd.DataFrame({"size": size, "town": np.array([*"abc"])[town], "other": useless})
    truth = stats.lognorm(0.1 + 0.15 * size, scale=np.exp(np.sin(2 * size) + town / 2))
    return X, pd.Series(truth.rvs(random_state=rng), name="price"), truth


def pinball(y, quantiles):
    errors = np.asarray(y)[:, None] - quantiles
    return np.mean(errors * (LEVELS - (errors < 0)))


@pytest.fixture(scope="module")
def model():
    return DensityRegressor().fit(*prices(1000, 0)[:2])


def test_is_calibrated_and_near_the_true_laws(model):
    X, y, truth = prices(1500, 1)
    quantiles = model.predict_quantiles(X, LEVELS)
    assert pinball(y, quantiles) < 1.06 * pinball(y, truth.ppf(LEVELS[:, None]).T)
    inside = (quantiles[:, 0] <= y) & (y <= quantiles[:, -1])
    for rows in X["size"] < 1, X["size"] > 2:
        assert inside[rows].mean() == pytest.approx(0.9, abs=0.05)
    assert np.median(np.abs(model.predict(X) / truth.mean() - 1)) < 0.06
    assert log_likelihood_scorer(model, X, y) > truth.logpdf(y).mean() - 0.1
    assert model.predict_quantiles(X[:50], 1e-9).min() >= 0


def test_the_methods_of_the_laws_agree(model):
    X, y, _ = prices(4, 2)
    laws, grid = model.predict_distribution(X), np.linspace(0, 60, 12_001)
    pdf = laws.pdf(grid[None])
    np.testing.assert_allclose(np.trapezoid(pdf, grid), 1, atol=2e-3)
    np.testing.assert_allclose(np.trapezoid(pdf * grid, grid), laws.mean(), rtol=0.01)
    np.testing.assert_allclose(laws.cdf(laws.ppf(0.3)), 0.3, atol=1e-6)
    np.testing.assert_allclose(
        laws.interval(0.8), model.predict_quantiles(X, [0.1, 0.9])
    )
    np.testing.assert_allclose(
        [law.logpdf(v) for law, v in zip(laws, y, strict=True)], laws.logpdf(y)
    )
    assert stats.kstest(laws.sample(500, 0)[1], laws[1].cdf).pvalue > 1e-3
    assert laws[1:3].cdf([[-np.inf, np.inf]]).tolist() == [[0, 1], [0, 1]]
    crps = np.trapezoid(
        (laws.cdf(grid[None]) - (grid >= y.to_numpy()[:, None])) ** 2, grid
    )
    assert crps_scorer(model, X, y) == pytest.approx(-crps.mean(), rel=0.01)
    with pytest.raises(ValueError, match=r"\(4, k\)"):
        laws.pdf([1, 2, 3])
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(X), model.predict(X))


def test_new_labels_and_gaps_widen_nothing_to_infinity(model):
    X = pd.DataFrame({"size": [np.nan, 1e12], "town": ["z", None], "other": [0, 0]})
    intervals = model.predict_interval(X)
    assert np.all(np.isfinite(intervals) & (intervals >= 0))
    assert intervals[0, 1] < 10


def test_keeps_to_an_atom(rng):
    X = rng.normal(size=(600, 2))
    y = np.maximum(X[:, 0] + rng.normal(size=600), 0)
    laws = DensityRegressor().fit(X, y).predict_distribution([[-1, 0], [1, 0]])
    np.testing.assert_allclose(laws.cdf(0), stats.norm.cdf([1, -1]), atol=0.08)
    assert laws.ppf(0.5)[0] == 0


def test_held_out_predictions_do_not_give_the_target_away(rng):
    group = rng.integers(4, size=(1400, 1))
    y = 3 * group[:, 0] + rng.normal(size=1400)
    model = DensityRegressor().fit(np.tile(group[:400], (2, 1)), np.tile(y[:400], 2))
    low, high = model.predict_interval(group[400:]).T
    assert np.mean((low <= y[400:]) & (y[400:] <= high)) == pytest.approx(0.9, abs=0.04)


def test_rows_that_are_equal_by_chance_are_separate(rng):
    X = rng.integers(2, size=(1500, 4))
    laws = (
        DensityRegressor()
        .fit(X, rng.poisson(1 + 2 * X[:, 0]))
        .predict_distribution(X[:9])
    )
    expected = stats.poisson.pmf(np.arange(8), 1 + 2 * X[:9, :1])
    np.testing.assert_allclose(laws.pdf([np.arange(8)]), expected, atol=0.05)


def test_follows_a_change_of_shape(rng):
    x = rng.uniform(-2, 2, (700, 1))
    y = rng.choice([-1, 1], 700) * x[:, 0] + rng.normal(0, 0.2, 700)
    laws = DensityRegressor().fit(x, y).predict_distribution([[0], [1.5]])
    np.testing.assert_allclose(np.diff(laws.cdf([[-0.7, 0.7]])), [[1], [0]], atol=0.05)


def test_a_linear_model_stays_linear(rng):
    X = rng.normal(size=(300, 5))
    model = DensityRegressor().fit(X, X.sum(axis=1) + rng.normal(0, 0.05, 300))
    interval = model.predict_interval([[1, 1, 0, 0, 0]])
    np.testing.assert_allclose(interval, [[1.92, 2.08]], atol=0.04)


def test_weights_are_repeats_in_any_order(rng):
    X, counts = rng.normal(size=(60, 2)), rng.integers(0, 3, 60)
    y, rows = (
        X[:, 0] + rng.normal(size=60),
        rng.permutation(np.arange(60).repeat(counts)),
    )
    np.testing.assert_allclose(
        DensityRegressor().fit(X, y, counts).predict(X),
        DensityRegressor().fit(X[rows], y[rows]).predict(X),
    )


def test_without_a_regressor_it_is_the_conditional(rng):
    X = rng.normal(size=(200, 2))
    X[:, 1] += X[:, 0] ** 2
    model = DensityRegressor(ParzenDensity(), regressor=None).fit(X[:, :1], X[:, 1])
    expected = ParzenDensity().fit(X).conditional({0: 0.7}).ppf(LEVELS)
    np.testing.assert_allclose(
        model.predict_quantiles([[0.7]], LEVELS)[0], expected, atol=1e-5
    )
    frozen = DensityRegressor(FrozenEstimator(ParzenDensity().fit(X))).fit(
        X[:9, :1], X[:9, 1]
    )
    np.testing.assert_allclose(
        frozen.predict_quantiles([[0.7]], LEVELS)[0], expected, atol=1e-5
    )


def test_any_density_keeps_to_the_sign(rng):
    X = rng.normal(size=(300, 1))
    model = DensityRegressor(GaussianMixture(), regressor=None).fit(
        X, rng.exponential(size=300)
    )
    mean, cov = model.estimator_.means_[0], model.estimator_.covariances_[0]
    scale = np.sqrt(cov[1, 1] - cov[0, 1] ** 2 / cov[0, 0])
    truth = stats.truncnorm(-mean[1] / scale, np.inf, mean[1], scale)
    law = model.predict_distribution([mean[:1]])[0]
    np.testing.assert_allclose(law.ppf(LEVELS), truth.ppf(LEVELS), atol=1e-4)
    np.testing.assert_allclose(law.pdf([-1, 1]), truth.pdf([-1, 1]), atol=1e-4)
    assert law.mean() == pytest.approx(truth.mean(), rel=1e-3)


BY_NAME = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["size"])),
    Ridge(),
)


@pytest.mark.parametrize("regressor", [Ridge(), KNeighborsRegressor(20), BY_NAME])
def test_takes_any_regressor_with_weights(regressor):
    X = prices(400, 0)[0]
    signal, hidden = 3 * X["size"] + 2 * (X["town"] == "b"), np.arange(400) % 4 == 0
    y = signal + np.random.default_rng(1).normal(size=400) + 50 * hidden
    model = DensityRegressor(GaussianMixture(), regressor=regressor)
    model.fit(X, y, sample_weight=~hidden * (1 + np.arange(400) % 2))
    assert model.score(X, signal) > 0.9


def test_a_frozen_regressor_is_calibrated_as_it_is(rng):
    X = rng.normal(size=(600, 2))
    y = X[:, 0] + rng.normal(0, 0.5, 600)
    biased = FrozenEstimator(LinearRegression().fit(X[:100], y[:100] + 0.5))
    model = DensityRegressor(regressor=biased).fit(X[100:], y[100:])
    np.testing.assert_allclose(
        model.predict_interval([[0, 0]]), [[-0.82, 0.82]], atol=0.2
    )


def test_bounds_and_times(rng):
    X = rng.normal(size=(200, 1))
    share = stats.norm.cdf(X[:, 0] + rng.normal(size=200))
    model = DensityRegressor(MixtureDensity(bounds={-1: (0, 1)}), regressor=Ridge())
    assert model.fit(X, share).predict_quantiles([[3]], 1 - 1e-9) <= 1
    days = pd.Series(pd.to_timedelta(10 + X[:, 0] + rng.normal(0, 0.1, 200), unit="D"))
    found = DensityRegressor(regressor=None).fit(X, days).predict([[1]])
    assert found[0] / np.timedelta64(1, "D") == pytest.approx(11, abs=0.1)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_constant_target_or_a_constant_table(noise, rng):
    X, y = rng.normal(size=(80, 2)) * (1 - noise), 5 + noise * rng.normal(size=80)
    np.testing.assert_allclose(
        DensityRegressor().fit(X, y).predict(X), 5, atol=0.4 * noise + 1e-9
    )


@pytest.mark.parametrize("regressor", ["auto", Ridge()])
def test_long_tables_hold_out_a_part(regressor, rng, monkeypatch):
    monkeypatch.setattr(summary, "MAX_ROWS", 100)
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + rng.normal(0, 0.3, 300)
    model = DensityRegressor(GaussianMixture(), regressor=regressor).fit(X, y)
    assert model.score(X, X[:, 0]) > 0.95


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(1, 24))
def test_ridge_folds_equal_refits(seed, width):
    rng = np.random.default_rng(seed)
    F, weights = rng.normal(size=(12, width)), rng.uniform(0.5, 2, 12)
    z, weights = F[:, 0] + rng.normal(size=12), weights / weights.mean()
    predict, held_out = ridge(F, z, weights, rng)
    fits = [Ridge(alpha).fit(F, z, weights) for alpha in np.geomspace(1e-3, 1e4, 22)]
    same = min(fits, key=lambda fit: np.abs(fit.predict(F) - predict(F)).max())
    np.testing.assert_allclose(predict(F), same.predict(F), atol=1e-8)
    refit = same.fit(F[1:], z[1:], weights[1:]).predict(F[:1])
    assert held_out[0] == pytest.approx(refit[0], abs=1e-3)


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({}, [*"abc"] * 4, "use DensityClassifier"),
        ({}, [1.0, np.nan] * 6, "in row 1"),
        ({"regressor": "forest"}, range(12), "regressor must be"),
        ({"regressor": LogisticRegression()}, range(12), "regressor must be"),
    ],
)
def test_bad_input(parameters, y, message, z):
    with pytest.raises(ValueError, match=message):
        DensityRegressor(**parameters).fit(z[:12], y)


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_of_the_folds(verbose, capsys):
    X = np.random.default_rng(0).normal(size=(60, 2))
    DensityRegressor(verbose=verbose).fit(X[:, :1], X[:, 1])
    shown = capsys.readouterr().err
    assert ("fold" in shown, bool(shown)) == (verbose, verbose)


@pytest.mark.parametrize("regressor", ["auto", Ridge()])
def test_a_gap_that_training_never_had_is_integrated_out(regressor, rng):
    a, noise, error = rng.normal(size=(3, 1500))
    X = pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * noise, "c": ["u", "v"] * 750})
    model = DensityRegressor(regressor=regressor).fit(X, X["b"] + 0.1 * error)
    at = np.linspace(-1, 1, 21)
    laws = model.predict_distribution(pd.DataFrame({"a": at, "b": np.nan, "c": "u"}))
    errors = laws.interval(0.8) - np.transpose(stats.norm(0.8 * at, 0.61).interval(0.8))
    assert np.abs(errors).mean() < 0.2


def test_rows_with_and_without_gaps_keep_their_own_laws(rng):
    X = rng.uniform(0, 3, (500, 2))
    model = DensityRegressor().fit(X, rng.poisson(np.exp(X[:, 0])))
    rows = np.array([[np.nan, 1], [1, 1], [np.nan, np.nan], [2, np.nan]])
    laws, counts = model.predict_distribution(rows), np.arange(200)[None]
    masses = laws.pdf(counts)
    np.testing.assert_allclose(masses.cumsum(axis=1), laws.cdf(counts), atol=0.01)
    np.testing.assert_allclose(masses @ counts[0], laws.mean(), rtol=0.03)
    quantiles = (laws.cdf(counts)[..., None] < LEVELS).sum(axis=1)
    np.testing.assert_array_equal(laws.ppf(LEVELS[None]), quantiles)
    for k, row in enumerate(rows):
        np.testing.assert_array_equal(laws[k].ppf(LEVELS), quantiles[k])
        np.testing.assert_array_equal(
            model.predict_quantiles([row], LEVELS)[0], quantiles[k]
        )
    np.testing.assert_allclose(laws[::-1].mean(), laws.mean()[::-1])


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_a_price_above_those_seen_leaves_the_mean_in_its_place(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 2300))
    X, y = np.c_[x, (1000 * np.exp(z)).round()], x + z + 0.1 * rng.normal(size=2300)
    model = DensityRegressor().fit(X[:300], y[:300])
    assert X[300:, 1].max() > X[:300, 1].max()
    assert np.abs(model.predict(X) - y).max() < 2


def test_a_line_goes_on_with_wider_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    model = DensityRegressor().fit(X, X[:, 0] + 0.1 * rng.normal(size=300))
    low, high = model.predict_interval([[2, 0], [10, 0]]).T
    assert 0 < low[1] < 10 < high[1]
    assert high[1] - low[1] > 3 * (high[0] - low[0])


def test_a_feature_that_was_always_positive_may_reach_zero():
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 10, (300, 1))
    model = DensityRegressor().fit(X, X[:, 0] + 0.3 * rng.normal(size=300) - 5)
    assert np.abs(model.predict([[0.01], [0.0], [-0.2]]) + 5).max() < 1
