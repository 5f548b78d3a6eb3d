import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import log_loss
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdensity import DensityClassifier, HistogramDensity, MixtureDensity, ParzenDensity


@pytest.mark.parametrize(("load", "target"), [(load_digits, 0.97), (load_wine, 0.95)])
def test_default_accuracy(load, target):
    X, y = load(return_X_y=True)
    classifier = DensityClassifier().fit(X[::2], y[::2])
    assert classifier.score(X[1::2], y[1::2]) >= target
    assert log_loss(y[1::2], classifier.predict_proba(X[1::2])) < 0.15
    draws = classifier.estimators_[2].sample(50, random_state=0)
    assert np.mean(classifier.predict(draws) == 2) > 0.9


def test_probabilities_are_near_the_true_ones_on_a_mixed_table(rng):
    x, town = rng.normal(size=(3000, 4)), rng.integers(3, size=3000)
    truth = expit(1.5 * x[:, 0] + town - 1)
    x[rng.random(3000) < 0.2, 1] = np.nan
    X = pd.DataFrame(x, columns=[*"abcy"]).assign(town=np.array([*"pqr"])[town])
    y = np.where(rng.random(3000) < truth, "yes", "no")
    classifier = DensityClassifier().fit(X[:1000], y[:1000])
    assert np.abs(classifier.predict_proba(X[1000:])[:, 1] - truth[1000:]).mean() < 0.05
    densities = [density.pdf(X[:9]) for density in classifier.estimators_]
    joint = np.exp(classifier.predict_joint_log_proba(X[:9]))
    np.testing.assert_allclose(joint.sum(axis=1), classifier.class_prior_ @ densities)
    assert list(classifier.estimators_[0].sample(2, random_state=0)) == list(X)


@pytest.mark.parametrize("estimator", [None, ParzenDensity()])
def test_a_useless_flag_does_not_hide_a_rare_class(estimator, rng):
    x = np.clip(rng.normal(30, 25, 1500), 0, 60)
    y = rng.random(1500) < np.where(np.abs(x - 20) < 3, 0.82, 0.01)
    X = np.c_[x, rng.integers(2, size=1500)]
    alone = DensityClassifier(estimator).fit(X[:, :1], y).predict_proba([[20]])[0, 1]
    beside = DensityClassifier(estimator).fit(X, y).predict_proba([[20, 0], [20, 1]])
    np.testing.assert_allclose(beside[:, 1], alone, atol=0.1)
    assert alone == pytest.approx(0.82, abs=0.12)


@pytest.mark.parametrize("estimator", [None, ParzenDensity()])
def test_a_class_without_weight_stays(estimator):
    X, y = load_iris(return_X_y=True)
    voting = VotingClassifier([("ours", DensityClassifier(estimator))], voting="soft")
    voting.fit(X, y, sample_weight=y > 0)
    assert voting.score(X[y > 0], y[y > 0]) > 0.9
    assert voting.estimators_[0].classes_.tolist() == [0, 1, 2]
    assert not voting.predict_proba(X)[:, 0].any()


def test_a_bayesian_mixture_is_normalised(rng):
    X, y = rng.normal(size=(208, 1)), np.arange(208) < 8
    classifier = DensityClassifier(BayesianGaussianMixture(random_state=0)).fit(X, y)
    grid = np.linspace(-15, 15, 3001)
    masses = np.trapezoid(
        np.exp(classifier.predict_joint_log_proba(grid[:, None])).T, grid
    )
    np.testing.assert_allclose(masses, [200 / 208, 8 / 208], rtol=1e-6)


@pytest.mark.parametrize("estimator", [None, GaussianMixture()])
def test_a_column_that_one_class_never_has(estimator, rng):
    y = np.arange(160) % 2
    X = rng.normal(size=(160, 2)) + 5 * y[:, None]
    X[y == 1, 1] = np.nan
    assert DensityClassifier(estimator).fit(X, y).score(X, y) > 0.95


def test_a_mixture_keeps_its_kinds_and_bounds(rng):
    X, y = np.c_[rng.uniform(5, 6, 100), rng.integers(5, 7, 100)], np.arange(100) % 2
    template = MixtureDensity(bounds=(5, 6), feature_kinds={1: "categorical"})
    density = DensityClassifier(template).fit(X, y).estimators_[0]
    assert density.feature_kinds_ == ["continuous", "categorical"]
    assert density.pdf([[6.01, 5]]) == 0


def test_the_correction_keeps_what_only_a_density_sees(rng):
    laws = [
        stats.multivariate_normal(cov=stats.wishart(14, np.eye(8)).rvs(1, rng))
        for _ in "ab"
    ]
    X, y = (
        np.stack([law.rvs(900, rng) for law in laws], 1).reshape(-1, 8),
        np.arange(1800) % 2,
    )
    best = log_loss(y[600:], expit(laws[1].logpdf(X[600:]) - laws[0].logpdf(X[600:])))
    classifier = DensityClassifier().fit(X[:600], y[:600])
    assert log_loss(y[600:], classifier.predict_proba(X[600:])) < best + 0.04
    odds = classifier.predict_log_proba(X[:5]) @ [-1, 1]
    shifted = classifier.set_params(priors=[0.2, 0.8]).fit(X[:600], y[:600])
    np.testing.assert_allclose(
        shifted.predict_log_proba(X[:5]) @ [-1, 1], odds + np.log(4)
    )


def test_weights_are_repeats_and_a_class_may_have_one_row(rng):
    X, counts = rng.normal(size=(90, 2)), np.r_[1, rng.integers(0, 3, 89)]
    y = np.r_[2, X[1:, 0] > rng.normal(size=89)]
    rows = rng.permutation(np.arange(90).repeat(counts))
    np.testing.assert_allclose(
        DensityClassifier().fit(X, y, counts).predict_proba(X),
        DensityClassifier().fit(X[rows], y[rows]).predict_proba(X),
        atol=1e-6,
    )


def test_is_bayes_rule():
    X, y, q = (
        np.array([[0.0], [1.0], [3.0]]),
        ["a", "a", "b"],
        np.array([0.5, 2.0, 400.0]),
    )
    classifier = DensityClassifier(ParzenDensity(bandwidth=1.0), priors=[0.2, 0.8]).fit(
        X, y
    )
    a = np.log(0.1) + np.logaddexp(stats.norm.logpdf(q), stats.norm.logpdf(q - 1))
    b = np.log(0.8) + stats.norm.logpdf(q - 3)
    np.testing.assert_allclose(
        classifier.predict_log_proba(q[:, None])[:, 0], a - np.logaddexp(a, b)
    )
    assert classifier.predict(q[:, None]).tolist() == ["a", "b", "b"]


@pytest.mark.parametrize(
    "estimator", [GaussianMixture(), HistogramDensity(), ParzenDensity(kernel="tophat")]
)
def test_takes_any_density(estimator):
    X, y = load_iris(return_X_y=True)
    X = X[:, [0, 2]]
    classifier = DensityClassifier(estimator).fit(X[::2], y[::2])
    assert classifier.score(X[1::2], y[1::2]) > 0.8
    np.testing.assert_allclose(classifier.predict_proba(X + 100).sum(axis=1), 1)


def test_weights_set_the_priors(z):
    y = np.arange(500) % 2
    np.testing.assert_allclose(
        DensityClassifier().fit(z, y, sample_weight=0.1 + 0.2 * y).class_prior_,
        [0.25, 0.75],
    )


def test_bad_priors(z):
    with pytest.raises(ValueError, match="priors must be 2 non-negative"):
        DensityClassifier(priors=[0.5, 0.6]).fit(z, np.arange(500) % 2)


def test_members_know_the_column_names():
    X, y = load_iris(return_X_y=True, as_frame=True)
    member = DensityClassifier().fit(X, y).estimators_[0]
    assert member.marginal("petal length (cm)").ppf(0.5) == pytest.approx(
        1.47, abs=0.05
    )


def test_a_scaler_without_its_jacobian_is_refused(z):
    scaled = make_pipeline(StandardScaler(), ParzenDensity())
    with pytest.raises(ValueError, match="TransformedDensity"):
        DensityClassifier(scaled).fit(z, np.arange(500) % 2)
