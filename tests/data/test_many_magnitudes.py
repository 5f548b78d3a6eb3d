"""Probabilities, p-values and likelihoods: columns that crowd the ends of the floats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.base import clone

from skdensity import DensityRegressor, HistogramDensity, MixtureDensity, ParzenDensity
from skdensity._data.scaling import Bandwidth
from skdensity._mixture import em, shapes
from skdensity._mixture.moments import Moments

COLUMNS = {
    "probabilities": lambda z: expit(5 * z),
    "saturated": lambda z: expit(100 * z),
    "two sure classes": lambda z: expit(np.resize([-50, 50], z.shape) + 17 * z),
    "softplus": lambda z: np.logaddexp(0, 90 * z),
    "p-values": lambda z: 2 * stats.norm.sf(np.abs(37 + 7 * z)),
    "likelihoods": lambda z: np.exp(25 * z - 690),
}
ESTIMATORS = [ParzenDensity(), HistogramDensity(), MixtureDensity()]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("n", [200, 1500])
def test_draws_follow_the_distribution_function(estimator, column, n, rng):
    X = COLUMNS[column](rng.normal(size=(n, 1)))
    density = clone(estimator).fit(X)
    assert np.isfinite(density.score_samples(X)).all()
    draws = density.sample(4000, random_state=0)
    assert np.isfinite(draws).all()
    marks = np.quantile(draws, [0.1, 0.3, 0.5, 0.7, 0.9], axis=0, method="lower")
    marks += 1e-9 * np.abs(marks)  # past any atom
    assert_allclose(density.cdf(marks), (marks >= draws.T).mean(axis=1), atol=0.04)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("column", COLUMNS)
def test_beside_an_ordinary_column(estimator, column, rng):
    X = np.c_[COLUMNS[column](rng.normal(size=200)), rng.normal(size=200)]
    density = clone(estimator).fit(X)
    assert np.isfinite(density.score_samples(X)).all()
    assert density.marginal([1]).cdf([[0.0]]) == pytest.approx(0.5, abs=0.12)


def test_a_regressor_takes_a_feature_that_underflows(rng):
    x, z = rng.normal(size=(2, 200))
    X = np.c_[x, np.exp(50 * z - 700)]
    model = DensityRegressor(random_state=0).fit(X, x + 0.1 * rng.normal(size=200))
    assert np.mean(np.abs(model.predict(X) - x) < 0.3) > 0.9


def test_a_logistic_law_of_small_shape_is_exponential():
    c, q = 1e-4, np.linspace(0.01, 0.9, 9)
    law = shapes.LOGISTIC.law(c)
    assert_allclose(law.ppf(q), np.log(q) / c)
    assert_allclose(law.cdf(np.log(q) / c), q)


def test_the_logistic_law_is_scipys():
    ours, theirs = shapes.LOGISTIC.law(0.7, 1, 2), stats.genlogistic(0.7, 1, 2)
    x = np.linspace(-20, 20, 9)
    assert_allclose(ours.pdf(x), theirs.pdf(x))
    assert_allclose(ours.cdf(x), theirs.cdf(x))
    assert_allclose(ours.ppf(theirs.cdf(x)), x, atol=1e-9)
    assert_allclose(ours.stats("mv"), theirs.stats("mv"))


@pytest.mark.parametrize("least", [1e3, 1e30])
def test_a_floor_far_above_one_bandwidth_leaves_the_other_alone(least):
    found = Bandwidth(np.ones(2), np.array([[1, 0.6], [0.6, 1]]))
    lifted = found.at_least(Bandwidth(np.array([least, 0.1])))
    assert_allclose(lifted.scale, [least, 1], rtol=1e-3)
    assert_allclose(lifted.root, np.eye(2), atol=1e-3)


def test_a_component_on_equal_rows_keeps_a_variance():
    shares = np.full((2, 1500), 0.87, np.float32)
    for value in np.linspace(2, 4, 21):
        moments = Moments(np.full((1500, 1), value))
        found = em.maximise(
            moments,
            em.Shares(shares, shares, single=True),
            lambda scatters, sizes: scatters / sizes[:, None, None],
        )
        assert (found.covariances > 0).all()
        assert (found.covariances < 1e-7).all()
