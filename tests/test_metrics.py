import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdensity import datasets
from skdensity.datasets import from_scipy, normal_mixture
from skdensity.metrics import (
    hellinger_distance,
    integrated_squared_error,
    kl_divergence,
    l1_distance,
    l2_scorer,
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
