"""A user's own estimator and selector, and the checks that hold them to the contract."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import check_estimator

from skdensity import (
    DensityClassifier,
    DensityOutlierDetector,
    HistogramDensity,
    ParzenDensity,
    StackedDensity,
    TransformedDensity,
    datasets,
)
from skdensity.base import BaseDensity, Distribution
from skdensity.exceptions import DegenerateDataWarning
from skdensity.experiments import compare
from skdensity.testing import check_density


class Normal(Distribution):
    log_excess, stretch = 0, 1

    def __init__(self, mean, covariance):
        self.mean, self.covariance = mean, covariance

    def log_pdf(self, X):
        law = stats.multivariate_normal(self.mean, self.covariance)
        return np.atleast_1d(law.logpdf(X)) + self.log_excess

    def sample(self, n, rng):
        return rng.multivariate_normal(self.mean, self.covariance * self.stretch, n)


class NormalDensity(BaseDensity):
    def _fit(self, X, weights):
        covariance = np.cov(X.T, aweights=weights, ddof=0) + 1e-6 * np.eye(X.shape[1])
        return Normal(np.average(X, axis=0, weights=weights), covariance)


def test_it_passes_both_sets_of_checks():
    check_density(NormalDensity())
    check_estimator(NormalDensity(), on_skip=None)


def test_the_numerical_routes_match_closed_forms(rng):
    X = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4))
    ours = NormalDensity().fit(X)
    exact = datasets.normal_mixture([1], [X.mean(axis=0)], [np.cov(X.T, ddof=0)])
    assert_allclose(
        ours.marginal([2, 0]).pdf(X[:9, :2]),
        exact.marginal([2, 0]).pdf(X[:9, :2]),
        atol=2e-4,
        rtol=0.02,
    )
    assert_allclose(
        ours.marginal(1).ppf([0.1, 0.7]), exact.marginal(1).ppf([0.1, 0.7]), atol=0.02
    )
    given = {0: 0.3, 1: -0.5, 3: 0.1}
    assert_allclose(
        ours.conditional(given).ppf([0.1, 0.7]),
        exact.conditional(given).ppf([0.1, 0.7]),
        atol=1e-4,
    )
    pair, truth = (law.conditional({0: 0.3, 1: -0.5}) for law in (ours, exact))
    assert_allclose(pair.cov(), truth.cov(), atol=0.03 * truth.cov().max())
    assert_allclose(ours.cdf(X[:5]), exact.cdf(X[:5]), atol=0.005)
    line = NormalDensity().fit(X[:, :1])
    assert_allclose(
        [*line.mean(), *line.std()], [X[:, 0].mean(), X[:, 0].std()], atol=1e-5
    )


def test_it_works_inside_the_other_estimators(rng):
    X, y = load_iris(return_X_y=True)
    assert DensityClassifier(NormalDensity()).fit(X, y).score(X, y) > 0.95
    assert DensityOutlierDetector(NormalDensity()).fit(X).predict([[9, 0, 9, 0]]) == -1
    Z = rng.normal(size=(300, 3))
    stack = StackedDensity([NormalDensity(), HistogramDensity()], random_state=0).fit(Z)
    assert stack.weights_[0] > 0.9
    assert stack.conditional({0: 0, 1: 0}).ppf(0.5) == pytest.approx(0, abs=0.2)
    assert TransformedDensity(None, NormalDensity()).fit(Z).score(Z) == pytest.approx(
        NormalDensity().fit(Z).score(Z), abs=1e-4
    )
    table = compare(
        {"normal": NormalDensity()},
        {"normal": datasets.marron_wand(1)},
        [500],
        n_repeats=2,
    )
    assert max(table["ise"]) < 0.005


def test_labels_are_fitted_one_group_at_a_time():
    iris = load_iris(as_frame=True)
    frame = iris.data.assign(species=iris.target_names[iris.target])
    setosa = iris.data[iris.target == 0]
    assert_allclose(
        NormalDensity().fit(frame).score_samples(frame[:50]),
        NormalDensity().fit(setosa).score_samples(setosa) + np.log(1 / 3),
    )


@pytest.mark.parametrize("d", [1, 3, 6])
@pytest.mark.parametrize(
    ("fault", "message"),
    [({"log_excess": 0.2}, "mass"), ({"stretch": 1.6}, "draws"), ({}, "weights")],
)
def test_the_checks_catch_a_faulty_estimator(fault, message, d):
    class Faulty(NormalDensity):
        def _fit(self, X, weights):
            law = super()._fit(X, weights if fault else None)
            vars(law).update(fault)
            return law

    with pytest.raises(AssertionError, match=message):
        check_density(Faulty(), n_features=[d])


def test_the_checks_take_a_table(rng):
    frame = pd.DataFrame(
        {"x": rng.normal(size=200), "town": rng.choice(["a", "b"], 200)}
    )
    check_density(ParzenDensity(), frame)


def test_strata_follow_the_labels_that_matter(rng):
    frame = pd.DataFrame(
        rng.integers(0, 5, (1500, 4)).astype(str), columns=list("abcd")
    )
    frame["x"] = rng.normal(4.0 * (frame.c == "2"))
    density = NormalDensity().fit(frame).marginal(["c", "x"])
    means = [density.conditional({"c": c}).mean()[0] for c in "0123"]
    assert_allclose(means, [0, 0, 4, 0], atol=0.25)
    frame["x"] = rng.normal(frame[list("abcd")].astype(float).sum(axis=1), 0.1)
    with pytest.warns(DegenerateDataWarning, match="too finely.*MixtureDensity"):
        NormalDensity().fit(frame)


def quarter_range(X):
    return np.ptp(X, axis=0) / 4


class WeightedSpread(BaseEstimator):
    def fit(self, X, y=None, sample_weight=None):
        self.bandwidth_ = np.cov(X.T, aweights=sample_weight).diagonal() ** 0.5
        return self


@pytest.mark.parametrize("make", [ParzenDensity, HistogramDensity])
def test_a_users_selector_or_function(make, rng):
    X, weights = rng.normal(size=(100, 2)), rng.random(100)
    assert_allclose(make(bandwidth=quarter_range).fit(X).bandwidth_, quarter_range(X))
    density = make(bandwidth=WeightedSpread(), bandwidth_factor=0.5).fit(
        X, sample_weight=weights
    )
    assert_allclose(
        density.bandwidth_, np.cov(X.T, aweights=weights).diagonal() ** 0.5 / 2
    )
    assert isinstance(density.selector_, WeightedSpread)
    total = make(bandwidth=lambda X, weights: weights.sum() / 100).fit(X)
    assert_allclose(total.bandwidth_, 1)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        make(bandwidth=quarter_range).fit(X, sample_weight=weights)
    with pytest.raises(ValueError, match="positive number"):
        make(bandwidth=lambda X: -1).fit(X)
