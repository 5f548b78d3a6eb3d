import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdensity import MixtureDensity, ParzenDensity, datasets
from skdensity.datasets import from_scipy, normal_mixture
from skdensity.metrics import (
    crps_scorer,
    hellinger_distance,
    integrated_squared_error,
    kl_divergence,
    l1_distance,
    l2_scorer,
    log_likelihood_scorer,
    mutual_information,
)


class Opaque:
    """A density that shows nothing but its values."""

    def __init__(self, density):
        self.score_samples = density.score_samples


def shifted_normals(shift, scale, d):
    covariance = [scale**2 * np.eye(d)]
    g, f = (
        normal_mixture([1], [m * scale * np.eye(d)[0]], covariance) for m in (shift, 0)
    )
    height = (4 * np.pi * scale**2) ** (-d / 2)
    return (g, f), {
        integrated_squared_error: -2 * height * np.expm1(-(shift**2) / 4),
        hellinger_distance: np.sqrt(-np.expm1(-(shift**2) / 8)),
        kl_divergence: shift**2 / 2,
        l1_distance: 4 * stats.norm.cdf(shift / 2) - 2,
    }


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0.01, 50), st.integers(-100, 100))
def test_closed_forms_at_any_scale(shift, exponent):
    pair, expected = shifted_normals(shift, 10.0**exponent, 1)
    for metric, value in expected.items():
        assert metric(*pair) == pytest.approx(value, rel=1e-6, abs=0)


@pytest.mark.parametrize("d", [2, 5])
@pytest.mark.parametrize("wrap", [lambda g: g, Opaque])
def test_closed_forms_with_several_features(d, wrap):
    (g, f), expected = shifted_normals(0.5, 3.0, d)
    for metric, value in expected.items():
        assert metric(wrap(g), f) == pytest.approx(value, rel=0.03)


@pytest.mark.parametrize("wrap", [lambda g: g, Opaque])
def test_heavy_tails_and_jumps(wrap):
    wide, cauchy = from_scipy(stats.cauchy(0, 2)), datasets.student_t(1)
    assert kl_divergence(wrap(wide), cauchy) == pytest.approx(np.log(9 / 8), rel=1e-5)
    box, uniform = from_scipy(stats.uniform(0.137, 1)), datasets.beta(1, 1)
    assert integrated_squared_error(wrap(box), uniform) == pytest.approx(0.274)
    assert kl_divergence(wrap(box), uniform) == np.inf


def test_narrow_kernels_of_a_foreign_estimator():
    truth, h = datasets.student_t(1), 0.02
    x = truth.sample(60, 0)
    same = normal_mixture(np.ones(60), x[:, 0], np.full(60, h**2))
    cross = np.mean([stats.cauchy.pdf(x + h * z) for z in (-1, 1)])
    expected = stats.norm.pdf(x - x.T, 0, h * 2**0.5).mean() - 2 * cross + 0.5 / np.pi
    for estimate in same, KernelDensity(bandwidth=h).fit(x):
        error = integrated_squared_error(estimate, truth)
        assert error == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_l2_scorer_of_a_gaussian_mixture(kind):
    X = datasets.blobs().sample(300, 0)
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    grid = np.mgrid[-6:6:0.04, -6:6:0.04].reshape(2, -1).T
    norm = np.exp(2 * model.score_samples(grid)).sum() * 0.04**2
    expected = 2 * np.exp(model.score_samples(X)).mean() - norm
    assert l2_scorer(model, X) == pytest.approx(expected)


def test_l2_scorer_with_pipelines_and_weights():
    X = 50 * datasets.marron_wand(6).sample(90, 0)
    pipeline = make_pipeline(StandardScaler(), KernelDensity(bandwidth=0.3)).fit(X)
    Z, weights = pipeline[0].transform(X), np.arange(90) % 3
    norm = stats.norm.pdf(Z - Z.T, 0, 0.3 * 2**0.5).mean()
    mean = np.exp(pipeline.score_samples(X.repeat(weights, axis=0))).mean()
    score = l2_scorer(pipeline, X, sample_weight=weights)
    assert score == pytest.approx(2 * mean - norm, rel=1e-5)


def test_an_outlier_does_not_move_a_search():
    X = np.r_[datasets.marron_wand(1).sample(150, 0), [[1e4]]]
    grid = {"bandwidth": [0.01, 0.4, 100]}
    search = GridSearchCV(KernelDensity(), grid, scoring=l2_scorer, cv=3).fit(X)
    assert search.best_params_ == {"bandwidth": 0.4}


def test_bad_arguments():
    normal = datasets.marron_wand(1)
    with pytest.raises(ValueError, match="from_scipy"):
        l1_distance(normal, stats.norm())
    with pytest.raises(ValueError, match="2 features"):
        l1_distance(datasets.ring(), normal)
    with pytest.raises(NotFittedError):
        l1_distance(KernelDensity(), normal)


def discrete_distances(g, f):
    return {
        integrated_squared_error: np.sum((g - f) ** 2),
        hellinger_distance: np.sqrt(np.sum((g**0.5 - f**0.5) ** 2) / 2),
        l1_distance: np.abs(g - f).sum(),
    }


@pytest.mark.parametrize("cls", [ParzenDensity, MixtureDensity])
@pytest.mark.parametrize("values", [np.array([*"abcd"]), np.arange(4.0)])
def test_distances_between_fits_with_other_levels(cls, values):
    counts = np.array([[500, 300, 200, 0], [0, 100, 400, 500]])
    g, f = (cls().fit(pd.DataFrame({"x": values.repeat(c)})) for c in counts)
    masses = [fit.pdf(pd.DataFrame({"x": values})) for fit in (g, f)]
    for metric, value in discrete_distances(*masses).items():
        assert metric(g, f) == pytest.approx(value, rel=2e-3)
    assert kl_divergence(g, f) == pytest.approx(stats.entropy(*masses[::-1]), rel=2e-3)
    rows = pd.DataFrame({"x": values[:2]})
    expected = 2 * masses[0][:2].mean() - masses[0] @ masses[0]
    assert l2_scorer(g, rows) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("cls", [ParzenDensity, MixtureDensity])
@pytest.mark.parametrize("column", ["counts", "inflated"])
def test_levels_against_a_continuous_law(cls, column, rng):
    x = rng.normal(1, 1, 1000)
    x = x.round() if column == "counts" else x.round(1).clip(0)
    fit, normal = cls().fit(x[:, None]), normal_mixture([1], [1], [1])
    grid = np.arange(-6, 8, 1e-3)[:, None] + 5e-4
    expected = np.abs(fit.pdf(grid) - normal.pdf(grid)).sum() * 1e-3
    assert l1_distance(fit, normal) == pytest.approx(expected, abs=2e-3)
    assert l1_distance(normal, fit) == pytest.approx(expected, abs=2e-3)


def test_distances_on_a_mixed_table(rng):
    def table(labels):
        days = pd.to_timedelta(rng.normal(size=600), "D")
        return pd.DataFrame(
            {"when": pd.Timestamp("2020") + days, "town": rng.choice(labels, 600)}
        )

    A, B = table([*"ab"]), table([*"bc"])
    g, f = ParzenDensity().fit(A), ParzenDensity().fit(B)
    days = pd.Timestamp("2020") + pd.to_timedelta(np.arange(-6, 6, 0.01), "D")
    grid = pd.DataFrame(
        {"when": np.tile(days, 3), "town": np.repeat([*"abc"], len(days))}
    )
    expected = np.abs(g.pdf(grid) - f.pdf(grid)).sum() * 0.01
    assert l1_distance(g, f) == pytest.approx(expected, rel=0.02)
    expected = 2 * g.pdf(B).mean() - np.sum(g.pdf(grid) ** 2) * 0.01
    assert l2_scorer(g, B) == pytest.approx(expected, abs=0.003)
    with pytest.raises(ValueError, match="Cannot compare numbers with dates"):
        l1_distance(g.marginal("when"), datasets.marron_wand(1))
    with pytest.raises(ValueError, match="different orders"):
        l1_distance(g, f.marginal(["town", "when"]))
    with pytest.raises(ValueError, match="complete rows"):
        l2_scorer(g, B.mask(np.eye(600, 2) > 0))


def test_an_attribute_does_not_make_a_density_ours():
    normal = datasets.marron_wand(1)
    impostor = Opaque(normal)
    impostor.distribution_ = "normal"
    assert l1_distance(impostor, normal) == pytest.approx(0)
    with pytest.raises(ValueError, match="truth must be"):
        l1_distance(normal, impostor)


@pytest.mark.parametrize("scorer", [l2_scorer, log_likelihood_scorer, crps_scorer])
@pytest.mark.parametrize("routing", [False, True])
def test_scorers_get_the_weights(scorer, routing, z):
    if not routing:
        pytest.importorskip("sklearn", "1.7")  # earlier searches need routing for this
    weights, train, test = 1 + 5.0 * (z[:, 0] > 0), np.arange(250), np.arange(250, 500)
    density = ParzenDensity(bandwidth=0.4).fit(z[train], sample_weight=weights[train])
    expected = scorer(density, z[test].repeat(weights[test].astype(int), axis=0))
    with config_context(enable_metadata_routing=routing):
        if routing:
            density.set_fit_request(sample_weight=True)
            scorer = pickle.loads(
                pickle.dumps(scorer.set_score_request(sample_weight=True))
            )
        search = GridSearchCV(density, {}, scoring=scorer, cv=[(train, test)])
        assert search.fit(z, sample_weight=weights).best_score_ == pytest.approx(
            expected
        )


@given(st.floats(-4, 4))
def test_crps_of_a_normal_law(x):
    expected = x * (2 * stats.norm.cdf(x) - 1) + 2 * stats.norm.pdf(x) - np.pi**-0.5
    assert crps_scorer(datasets.marron_wand(1), [[x]]) == pytest.approx(
        -expected, rel=1e-3
    )


def test_log_likelihood_of_other_estimators(z):
    y = z[:, 0] > np.cos(np.arange(500))
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(z, y)
    expected = -log_loss(y, model.predict_proba(z))
    assert log_likelihood_scorer(model, z, y) == pytest.approx(expected)
    kde = KernelDensity().fit(z)
    assert log_likelihood_scorer(kde, z) == pytest.approx(kde.score(z) / 500)
    with pytest.raises(ValueError, match="needs a DensityRegressor"):
        crps_scorer(model, z, y)


def test_mutual_information_of_normal_groups():
    cov = 0.4 * np.eye(4) + 0.6
    law = normal_mixture([1], [np.zeros(4)], [cov])
    expected = np.log(np.linalg.det(cov[:2, :2]) / np.linalg.det(cov[:3, :3])) / 2
    assert mutual_information(law, [3, 0], 2) == pytest.approx(expected, abs=0.01)
    with pytest.raises(ValueError, match="must not share"):
        mutual_information(law, [0, 1], 1)


def test_mutual_information_of_labels(rng):
    side = rng.integers(2, size=600)
    frame = pd.DataFrame(
        rng.normal(size=(600, 2)) + np.outer(side, [20, 0]), columns=[*"xy"]
    )
    density = MixtureDensity().fit(frame.assign(side=np.array([*"lr"])[side]))
    assert mutual_information(density, "side", "x") == pytest.approx(
        np.log(2), abs=0.05
    )
    assert mutual_information(density, "side", "y") < 0.02
