import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdensity import DensityClassifier, HistogramDensity, ParzenDensity


@pytest.mark.parametrize(("load", "target"), [(load_digits, 0.97), (load_wine, 0.95)])
def test_default_accuracy(load, target):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert (
        cross_val_score(DensityClassifier(), *load(return_X_y=True), cv=folds).mean()
        >= target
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
