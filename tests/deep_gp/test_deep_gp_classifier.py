import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_iris, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from skdensity._deep_gp.classification import TabulatedChance
from skdensity._deep_gp.classifier import DeepGPClassifier
from skdensity._deep_gp.estimator import DeepGPDensity

SHORT = {"n_chains": 2, "n_warmup": 50, "n_draws": 30, "n_steps": 16, "random_state": 0}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::skdensity.exceptions.DegenerateDataWarning")
@pytest.mark.parametrize("estimator", [DeepGPDensity, DeepGPClassifier])
def test_scikit_learn_checks(estimator):
    model = estimator(hidden_layers=(1,), n_chains=2, n_warmup=15, n_draws=3, n_steps=6)
    check_estimator(model, on_skip=None)


def test_log_loss_is_no_worse_than_a_gaussian_process():
    train, (X, y) = (
        make_circles(n, noise=0.2, factor=0.5, random_state=n) for n in (500, 4000)
    )
    ours, theirs = (
        log_loss(y, model.fit(*train).predict_proba(X))
        for model in (DeepGPClassifier(random_state=0), GaussianProcessClassifier())
    )
    assert ours <= theirs


def test_probabilities_of_a_wavy_law():
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(-3, 3, (5000, 1)), np.linspace(-2.5, 2.5, 21)[:, None]
    y = rng.random(5000) < expit(2 * np.sin(2 * x[:, 0]))
    chances = DeepGPClassifier(**SHORT).fit(x, y).predict_proba(grid)
    assert_allclose(chances[:, 1:], expit(2 * np.sin(2 * grid)), atol=0.07)


def test_thinning_many_rows_keeps_the_share_of_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 3))
    y = rng.random(len(X)) < expit(X[:, 0] - 4)
    with pytest.warns(ConvergenceWarning, match="of the 30000 rows.*max_rows"):
        model = DeepGPClassifier(hidden_layers=(), **SHORT).fit(X, y)
    assert model.diagnostics_["n_rows"] < 5000
    assert model.predict_proba(X[:5000])[:, 1].mean() == pytest.approx(
        y.mean(), rel=0.15
    )


@pytest.mark.parametrize("d", [1, 2])
def test_tabulated_probabilities_are_the_mean_of_the_draws(d, monkeypatch):
    X, y = make_circles(300, noise=0.2, factor=0.5, random_state=0)
    X, queries = X[:, :d], np.random.default_rng(0).normal(size=(500, d))
    model = DeepGPClassifier(**SHORT).fit(X, y)
    chances = model.predict_proba(queries)
    assert_allclose(model.predict_proba(queries[:1]), chances[:1], rtol=1e-12)
    monkeypatch.setattr(TabulatedChance, "of", lambda chance, input_map: chance)
    assert_allclose(chances, model.fit(X, y).predict_proba(queries), atol=3e-3)


def test_several_named_classes():
    X, y = load_iris(return_X_y=True)
    names = np.array(["c", "a", "b"])[y]
    model = DeepGPClassifier(**SHORT).fit(X[::2], names[::2])
    assert model.score(X[1::2], names[1::2]) > 0.92
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="two classes"):
        DeepGPClassifier().fit([[0.0], [1.0]], [0, 1], sample_weight=[1, 0])


@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_without_weight_stays_with_probability_zero(absent):
    X, y = load_iris(return_X_y=True)
    X, kept = X[:, 2:3], y != absent
    model = DeepGPClassifier(**SHORT).fit(X, y, sample_weight=kept * 1.0)
    without = DeepGPClassifier(**SHORT).fit(X[kept], y[kept])
    assert model.classes_.tolist() == [0, 1, 2]
    expected = np.insert(without.predict_proba(X), absent, 0, axis=1)
    assert_allclose(model.predict_proba(X), expected)


def test_labels_atoms_and_dates_as_inputs():
    rng, n = np.random.default_rng(0), 1500
    town = rng.integers(4, size=n)
    debt = np.where(rng.random(n) < 0.4, 0, rng.exponential(size=n))
    X = pd.DataFrame(
        {
            "town": np.array(list("abcd"))[town],
            "debt": debt,
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.uniform(0, 99, n), "D"),
        }
    )
    chances = expit(np.array([1.5, -1.5, 1.5, -0.5])[town] + 2 * (debt == 0) - 1)
    model = DeepGPClassifier(**SHORT).fit(X, rng.random(n) < chances)
    assert model.feature_kinds_ == ["categorical", "inflated", "continuous"]
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.04
    unseen = model.predict_proba(X[:2].assign(town=["x", "y"], debt=0.0, day=X.day[0]))
    assert_allclose(unseen[0], unseen[1])
    assert 0.1 < unseen[0, 1] < 0.95


def test_one_column_of_labels():
    X = np.repeat(["a", "b"], 200)[:, None]
    y = np.r_[np.arange(200) < 40, np.arange(200) < 150]
    chances = DeepGPClassifier(**SHORT).fit(X, y).predict_proba([["a"], ["b"]])
    assert_allclose(chances[:, 1], [0.2, 0.75], atol=0.03)
