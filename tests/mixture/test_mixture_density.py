"""MixtureDensity as users meet it."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import spatial, stats
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator

from skdensity import MixtureDensity
from skdensity._mixture import rows
from skdensity.testing import check_density


def shop(n, seed=0):
    rng = np.random.default_rng(seed)
    kind, size = rng.integers(3, size=n), rng.lognormal(0, 0.5, n)
    return pd.DataFrame(
        {
            "kind": np.array(["a", "b", "c"])[kind],
            "size": size,
            "visits": rng.poisson(12 * size),
            "debt": (rng.lognormal(kind, 1) * (rng.random(n) < 0.7)).round(2),
            "balance": size * kind + rng.normal(0, 0.3, n),
        }
    )


def ridge(n, seed=0):
    x, u, v = np.random.default_rng(seed).normal(size=(3, n))
    X = np.c_[x, x**2 - 1 + 0.3 * u, np.sin(2 * x) + 0.2 * v]
    return X, stats.norm.logpdf([x, u, v]).sum(axis=0) - np.log(0.06)


@pytest.fixture(scope="module")
def fitted():
    return MixtureDensity().fit(shop(600))


def test_scikit_learn_checks():
    check_estimator(MixtureDensity(), on_skip=None)


def test_contract_on_lattices_with_missing_cells():
    X = shop(250)[["size", "visits", "balance"]].astype(float).round(1)
    check_density(
        MixtureDensity(), X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    )


def test_beats_a_gaussian_mixture_even_with_missing_cells():
    (X, _), (T, truth) = ridge(1500), ridge(2000, 1)
    peers = [GaussianMixture(k, random_state=0).fit(X) for k in (2, 4, 8, 16)]
    peer = min(peers, key=lambda model: model.bic(X)).score(T)
    assert MixtureDensity().fit(X).score(T) > max(peer, truth.mean() - 0.15)
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    assert MixtureDensity().fit(X).score(T) > truth.mean() - 0.25


def test_cells_missing_at_random_leave_no_bias(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 1000)
    X[(X[:, 0] > 0) & (rng.random(1000) < 0.8), 1] = np.nan
    assert np.nanmean(X[:, 1]) < -0.4
    assert abs(MixtureDensity().fit(X).marginal(1).mean()[0]) < 0.12


def test_draws_look_like_the_table(fitted):
    assert fitted.feature_kinds_ == [
        "categorical",
        "continuous",
        "discrete",
        "inflated",
        "continuous",
    ]
    table, draws = shop(20_000, 1), fitted.sample(20_000, 0)
    assert set(draws["kind"]) == {"a", "b", "c"}
    assert (draws[["size", "visits", "debt"]] >= 0).all(axis=None)
    assert_array_equal(draws["visits"] % 1, 0)
    assert_allclose(draws["debt"], draws["debt"].round(2), atol=1e-9)
    assert (draws["debt"] == 0).mean() == pytest.approx(0.3, abs=0.04)
    ours, theirs = (f.corr("spearman", numeric_only=True) for f in (draws, table))
    assert_allclose(ours, theirs, atol=0.1)


def test_no_training_row_is_kept_or_copied(fitted):
    X, fresh, draws = (
        f[["size", "balance"]]
        for f in (shop(600), shop(2000, 1), fitted.sample(2000, 0))
    )
    tree = spatial.KDTree(X)
    assert np.median(tree.query(draws)[0]) > 0.9 * np.median(tree.query(fresh)[0])
    stored = pickle.dumps(fitted)
    assert sum(x.tobytes() in stored for x in X["balance"].to_numpy()) < 30


@pytest.mark.parametrize("n_features", [1, 2])
def test_heaps_are_kept(rng, n_features):
    ages = rng.normal(40, 12, 3000)
    X = np.c_[
        np.where(rng.random(3000) < 0.4, 5 * np.rint(ages / 5), ages.round()),
        rng.normal(ages, 5),
    ]
    draws = MixtureDensity().fit(X[:, :n_features]).sample(5000, 0)[:, 0]
    assert (draws % 5 == 0).mean() == pytest.approx(0.52, abs=0.07)


def test_a_rounded_column_is_smooth_and_sums_to_one(rng):
    model = MixtureDensity().fit(rng.normal(50, 6, (2000, 1)).round(1))
    values = np.arange(1001)[:, None] / 10
    density = model.pdf(values)
    assert_allclose(density, stats.norm(50, 6).pdf(values[:, 0]), atol=0.005)
    assert_allclose(model.pdf(values + 0.04), density)
    assert_allclose(model.cdf(values), density.cumsum() / 10, atol=1e-6)


def test_two_lattices_have_mass_one(rng):
    rates = rng.gamma(2, 4, (800, 1))
    model = MixtureDensity().fit(rng.poisson(rates, (800, 2)))
    cells = np.mgrid[:90, :90].reshape(2, -1).T
    masses = model.pdf(cells).reshape(90, 90)
    assert masses.sum() == pytest.approx(1, abs=0.005)
    assert_allclose(
        masses.sum(axis=1), model.marginal(0).pdf(np.arange(90)), atol=0.002
    )


@pytest.mark.parametrize("feature", [1, 2, 4])
def test_batched_conditionals_are_ratios_of_densities(fitted, feature):
    law, X = fitted.distribution_, fitted._check_queries(shop(12, 1))
    X[np.random.default_rng(0).random(X.shape) < 0.3 * (np.arange(5) != feature)] = (
        np.nan
    )
    laws, holed = law.conditionals(X, feature), X.copy()
    holed[:, feature] = np.nan
    ratios = law.log_pdf_observed(X) - law.log_pdf_observed(holed)
    tolerance = 0.02 if feature == 2 else 1e-5  # cells are integrated by quadrature
    assert_allclose(laws.log_pdf(X[:, [feature]])[:, 0], ratios, atol=tolerance)
    draws, q = laws.sample(4000, np.random.default_rng(0)), np.tile([0.1, 0.7], (12, 1))
    quantiles = laws.ppf(q)
    assert_allclose(
        (draws[:, None] <= quantiles[..., None]).mean(axis=2),
        laws.cdf(quantiles),
        atol=0.035,
    )
    assert np.all((laws.cdf(quantiles) > q - 1e-8) & (laws.cdf(quantiles - 1) < q))
    assert np.all(np.abs(laws.mean() - draws.mean(axis=1)) < 0.1 * draws.std(axis=1))


def test_weights_order_labels_and_units_change_nothing(rng):
    X, weights = shop(150).drop(columns="debt"), rng.integers(3, size=150)
    expected = MixtureDensity().fit(X, sample_weight=weights).score_samples(X)
    Y = X.assign(
        kind=X["kind"].map({"a": "z", "b": "x", "c": "y"}),
        balance=X["balance"] * 1e-7 - 3e-7,
        visits=X["visits"] * 0.37,
    )
    model = MixtureDensity().fit(
        Y.iloc[rng.permutation(np.arange(150).repeat(weights))]
    )
    assert_allclose(model.score_samples(Y) + np.log(0.37e-7), expected, atol=1e-4)


def test_jobs_and_progress_change_nothing(capsys):
    X = shop(80)
    expected = MixtureDensity().fit(X).score_samples(X)
    assert not capsys.readouterr().err
    with joblib.parallel_config(backend="threading"):
        model = MixtureDensity(n_jobs=2, verbose=True).fit(X)
    assert "100%" in capsys.readouterr().err
    assert_array_equal(model.score_samples(X), expected)


def test_bounds_hold_all_the_mass(rng):
    X = np.r_[rng.uniform(-1, 1, (300, 2)), [[-1, 1]]]
    model = MixtureDensity(bounds=(-1, 1)).fit(X)
    assert np.abs(model.sample(20_000, 0)).max() <= 1
    assert_array_equal(model.marginal(0).cdf([-1, 1]), [0, 1])
    outside, corner = model.score_samples([[0, 1.01], [-1, 1]])
    assert outside == -np.inf
    assert corner > -8


def test_a_first_negative_value_has_a_finite_score(fitted):
    scores = fitted.score_samples(shop(5, 1).assign(size=-0.1, visits=-1))
    assert np.all((scores > -60) & (scores < fitted.score(shop(50, 1)) - 8))


@pytest.mark.parametrize(
    ("spoil", "loss"),
    [
        (lambda X: np.r_[X, [[1e9, 0, 0]]], 0.12),
        (lambda X: np.r_[X, [[1e300, -1e300, 0]]], 0.12),
        (lambda X: X.repeat(5, axis=0), 0.12),
        (lambda X: X.round(1).repeat(5, axis=0), 0.12),
        (lambda X: X[:20], 0.7),
        (lambda X: np.c_[X, X[:, 0] - X[:, 1], X[:, 2]], 0.12),
        (lambda X: np.c_[X, np.arange(len(X)), np.ones(len(X))], 0.12),
    ],
    ids=[
        "outlier",
        "far outlier",
        "copies",
        "rounded copies",
        "few",
        "collinear",
        "id",
    ],
)
def test_hard_inputs_do_not_spoil_it(rng, spoil, loss):
    X, T = rng.normal(size=(400, 3)), rng.normal(size=(1000, 3))
    gaps = MixtureDensity().fit(spoil(X)).marginal([0, 1, 2]).score_samples(T)
    gaps -= stats.norm.logpdf(T).sum(axis=1)
    assert gaps.mean() > -loss
    assert gaps.min() > -12


def test_columns_that_all_but_agree_over_many_magnitudes(rng):
    levels = np.r_[rng.lognormal(14, 3, 200), rng.normal(2, 1, 200)][:, None]
    X = levels * (1 + 1e-3 * rng.normal(size=(400, 14)).cumsum(axis=1))
    X[rng.random(X.shape) < 0.02] = np.nan
    model = MixtureDensity().fit(X[::2])
    assert np.isfinite(model.score_samples(X[1::2])).all()
    draws = model.sample(500, 0)
    assert stats.spearmanr(draws[:, 0], draws[:, 1]).statistic > 0.9


def test_more_features_than_rows(rng):
    loadings = rng.normal(size=(3, 100))
    X, T = (
        rng.normal(size=(n, 3)) @ loadings + rng.normal(size=(n, 100))
        for n in (80, 200)
    )
    model = MixtureDensity().fit(X)
    truth = stats.multivariate_normal(cov=loadings.T @ loadings + np.eye(100))
    assert model.score(T) > truth.logpdf(T).mean() - 10
    assert len(pickle.dumps(model)) < 4e6


def test_a_level_outside_the_subsample_keeps_some_mass(rng, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 200)
    X = pd.DataFrame(
        {"x": rng.normal(size=5000), "label": ["rare"] + ["common"] * 4999}
    )
    assert 1e-6 < MixtureDensity().fit(X).marginal("label").pdf([["rare"]])[0] < 0.02


def test_members_can_be_weighted_for_one_column():
    model, test = MixtureDensity(), shop(300, 1)
    model._fit_for(0, *model._read(shop(300), None))
    X = model._check_queries(test)
    masses = model.distribution_.conditionals(X, 0).masses
    assert (masses.argmax(axis=1) == X[:, 0]).mean() > 0.85
    assert masses.max(axis=1).mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_a_common_row_keeps_its_share_of_a_long_table(seed, rng, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 300)
    X = rng.lognormal(size=(5000, 2)) * (rng.random((5000, 1)) < 0.7)
    draws = MixtureDensity(random_state=seed).fit(X).sample(4000, random_state=0)
    assert np.mean(~draws.any(axis=1)) == pytest.approx(0.3, abs=0.03)


def test_the_folds_of_a_fit_do_not_flatter_its_rows(rng):
    model, X = MixtureDensity(), rng.normal(size=(120, 8))
    fit = model._fit_for(0, *model._read(X, None))
    gaps = []
    for fold in np.unique(fit.folds):
        law, held = fit.law_of(fold), fit.folds == fold
        scores = law.log_pdf(X) - fit.law.log_pdf(X)
        gaps.append(scores[~held].mean() - scores[held].mean())
    assert np.mean(gaps) > 0.1
