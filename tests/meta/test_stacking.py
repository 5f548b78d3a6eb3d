import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn import config_context
from sklearn.ensemble import IsolationForest
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from skdensity import (
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    TransformedDensity,
    datasets,
)
from skdensity._data.folds import deal_folds, merge_rows
from skdensity._data.sample import Sample
from skdensity._distributions.known import ScipyLaw
from skdensity._distributions.mixture import Mixture
from skdensity._meta.stacking import StackedDensity
from skdensity._mixture import shapes
from skdensity._mixture.estimator import MixtureDensity
from skdensity._numerics.pooling import pool_weights
from skdensity.base import Distribution
from skdensity.exceptions import DegenerateDataWarning
from skdensity.metrics import integrated_squared_error

Z = np.random.default_rng(0).normal(size=(500, 1))
GRID = np.linspace(-2, 2, 9)[:, None]


def quick(**parameters):
    """The default stack without its slow member."""
    members = [("parzen", ParzenDensity()), ("mixture", MixtureDensity())]
    return StackedDensity(members, random_state=0, **parameters)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.sampled_from([shapes.TWO_PIECE, shapes.JOHNSON, shapes.BETA, shapes.TRAPEZOID]),
    st.lists(st.floats(-2, 2), min_size=4, max_size=4),
)
def test_a_family_agrees_with_its_scipy_law(family, parameters):
    parameters, q = np.array(parameters), np.array([0.05, 0.4, 0.9])
    law = family.freeze(parameters, 0.0, 1.0)
    x = law.ppf(q)
    assert_allclose(law.cdf(x), q)
    assert_allclose(family.log_pdf(x, parameters[None])[0], law.logpdf(x), atol=1e-9)
    slope = (law.cdf(x + 1e-7) - law.cdf(x - 1e-7)) / 2e-7
    assert_allclose(slope, law.pdf(x), rtol=1e-3)


def test_a_two_piece_law_of_high_power_is_uniform():
    law, q = shapes.TWO_PIECE.law(1e4, 0.6), np.linspace(0.05, 0.95, 19)
    assert_allclose(law.cdf(q - 0.6), q, atol=1e-4)
    assert_allclose(law.ppf(q), q - 0.6, atol=1e-4)


def test_pool_weights_against_a_general_optimiser():
    x, counts = Z[:200, 0], 1.0 + np.arange(200) % 3
    logs = np.array([stats.norm(0, 0.5).logpdf(x), stats.norm(0, 2).logpdf(x)])
    prior = np.array([0.5, 3])

    def loss(w):
        return -counts @ np.log([w, 1 - w] @ np.exp(logs)) - prior @ np.log([w, 1 - w])

    best = optimize.minimize_scalar(loss, bounds=(0, 1)).x
    assert_allclose(pool_weights(logs, counts, prior), [best, 1 - best], atol=1e-4)


def test_folds_keep_copies_together_and_deal_rounded_rows_apart():
    for X, together in (Z.repeat(3, axis=0), True), (Z.round(), False):
        sample = merge_rows(Sample(X))
        train, test = np.swapaxes(
            [*deal_folds(sample, 5, np.random.default_rng(0))], 0, 1
        )
        assert_array_equal(test.sum(axis=0), sample.counts)
        assert np.all(train * test == 0) == together
        assert_allclose(test.sum(axis=1), len(X) / 5, rtol=0.25)


def test_relative_weights_on_rounded_rows():
    X, weights = Z.round(1), np.random.default_rng(1).random(500)
    stack = quick().fit(X, sample_weight=weights)
    alone = ParzenDensity().fit(X, sample_weight=weights)
    assert_allclose(stack.estimators_[0].bandwidth_, alone.bandwidth_)
    again = quick().fit(X[::-1], sample_weight=1e-300 * weights[::-1])
    assert_allclose(again.pdf(GRID), stack.pdf(GRID), rtol=1e-6)


def test_the_default_beats_the_parzen_estimate():
    truth = datasets.irregular_suite()["three scales"]
    X = truth.sample(1000, 0)
    stack = StackedDensity(cv=3, random_state=0).fit(X)
    assert list(stack.named_estimators_) == ["parzen", "deep_gp", "mixture"]
    parts = [member.pdf(X) for member in stack.estimators_]
    assert_allclose(stack.pdf(X), stack.weights_ @ parts)
    errors = [integrated_squared_error(m, truth) for m in (stack, stack.estimators_[0])]
    assert errors[0] < 0.7 * errors[1]


def test_weights_order_units_and_jobs_change_nothing():
    # Of both signs, since the mixture keeps to the sign of a column that has one.
    X, weights = datasets.lognormal().sample(150, 0) - 1, np.arange(150) % 3
    expected = quick().fit(X, sample_weight=weights).score_samples(X)
    repeated = X.repeat(weights, axis=0)[::-1]
    assert_allclose(quick(n_jobs=2).fit(repeated).score_samples(X), expected, rtol=1e-9)
    for unit in 1e-12, 1e200:
        moved = quick().fit((repeated - 0.2) * unit).score_samples((X - 0.2) * unit)
        assert_allclose(moved + np.log(unit), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("X", "height"),
    [
        (np.r_[Z, [[1e9]]], 0.4),
        (Z.round(), 0.38),
        (Z.round(1).astype(np.float32), 0.4),
        (Z.repeat(2, axis=0), 0.4),
        (np.r_[Z, Z[::-1] * 0.9 + 80], 0.2),
        (np.random.default_rng(0).standard_cauchy((2000, 1)), 0.318),
    ],
    ids=["outlier", "whole", "tenths", "twice", "clusters", "cauchy"],
)
def test_hard_inputs(X, height):
    stack = quick().set_params(feature_kinds="continuous").fit(X)
    assert_allclose(stack.pdf([[0], [0.05]]), height, rtol=0.13)
    assert 0.8 < stack.pdf([[0.5]]) / stack.pdf([[0]]) / np.exp(-0.125) < 1.15
    assert not np.isnan(stack.score_samples([[-1e300], [1e300]])).any()


@pytest.mark.parametrize(
    "X",
    [[[1.0]], Z > 0, np.where(Z > -0.8, 0, Z), np.c_[Z, 2 * Z], Z[:15].reshape(3, 5)],
    ids=["one row", "binary", "atom", "collinear", "wide"],
)
@pytest.mark.filterwarnings("always")
def test_degenerate_data_have_finite_scores(X, recwarn):
    stack = StackedDensity().fit(X)
    assert len(recwarn) <= 1
    assert np.isfinite(stack.score_samples(X)).all()


def test_one_warning_names_the_column():
    X = pd.DataFrame({"a": Z[:, 0], "flat": 2 * Z[:, 0]})
    with pytest.warns(DegenerateDataWarning, match="'flat'") as caught:
        StackedDensity([ParzenDensity(), HistogramDensity()]).fit(X)
    assert len(caught) == 1


def test_bounds_reach_every_member():
    X = datasets.exponential().sample(2000, 0)
    members = [ParzenDensity(), GaussianMixture(2), KernelDensity(), MixtureDensity()]
    stack = StackedDensity(members, bounds=(0, None), random_state=0).fit(X)
    x = np.linspace(0, 15, 6001)
    assert np.trapezoid(stack.pdf(x[:, None]), x) == pytest.approx(1, abs=2e-3)
    assert_allclose(stack.pdf([[-1e-9], [0.02]]), [0, 1], rtol=0.2)
    assert stack.ppf(0) == 0
    assert stats.kstest(stack.cdf(stack.sample(2000, 0)), "uniform").pvalue > 1e-3


def test_two_features():
    truth = datasets.blobs()
    X = truth.sample(600, 0)
    stack = quick().fit(X)
    assert stack.weights_[1] > 0.8
    x, y = X[0]
    product = stack.marginal(0).pdf([x]) * stack.conditional({0: x}).pdf([y])
    assert_allclose(product, stack.pdf(X[:1]), rtol=1e-5)


@pytest.mark.parametrize("truth", [datasets.marron_wand(8), datasets.blobs()])
def test_the_mixture_on_many_rows(truth):
    model = MixtureDensity().fit(truth.sample(20_000, 0))
    error = integrated_squared_error(model, truth)
    assert error < 0.01 * truth.distribution_.squared_norm()


def test_search_over_a_member_with_a_splitter():
    members = [("mixture", GaussianMixture()), ("wide", KernelDensity(bandwidth=5))]
    stack = StackedDensity(members, cv=TimeSeriesSplit(2), random_state=0)
    search = GridSearchCV(stack, {"mixture__n_components": [1, 2]}, cv=2)
    search.fit(datasets.marron_wand(7).sample(200, 0))
    assert search.best_estimator_.named_estimators_.mixture.n_components == 2
    assert stack.set_params(wide=ParzenDensity()).get_params()["wide__kernel"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimators": []}, "must be a list"),
        ({"estimators": [("a", "parzen")]}, "density estimator"),
        ({"estimators": [("cv", ParzenDensity())]}, "Rename"),
        ({"cv": 1}, "at least 2"),
        ({"bounds": (0, 1)}, "outside bounds"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        StackedDensity(**parameters).fit(Z)


@pytest.mark.filterwarnings("ignore::skdensity.exceptions.DegenerateDataWarning")
def test_check_estimator():
    members = [("parzen", ParzenDensity()), ("histogram", HistogramDensity())]
    check_estimator(StackedDensity(members, cv=2), on_skip=None)


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (make_pipeline(StandardScaler(), ParzenDensity()), "TransformedDensity"),
        (GridSearchCV(make_pipeline(StandardScaler(), KernelDensity()), {}), "units"),
        (IsolationForest(), "outlier detector"),
    ],
)
def test_members_whose_mass_is_not_one_are_refused(member, message):
    with pytest.raises(ValueError, match=message):
        StackedDensity([member]).fit(Z)


def test_a_bayesian_mixture_has_mass_one():
    stack = StackedDensity([BayesianGaussianMixture(n_components=2)], random_state=0)
    x = np.linspace(-10, 10, 2001)
    mass = np.trapezoid(stack.fit(Z[:60]).pdf(x[:, None]), x)
    assert mass == pytest.approx(1, abs=1e-6)


def test_an_inner_search_does_not_get_sorted_rows():
    search = GridSearchCV(KernelDensity(), {"bandwidth": [0.4, 1.6]})
    assert StackedDensity([search]).fit(Z).estimators_[0].best_index_ == 0


def test_no_cv_is_the_default_cv():
    members = [ParzenDensity(), GaussianMixture()]
    stacks = [StackedDensity(members, cv=cv, random_state=0) for cv in (None, 5)]
    assert_array_equal(*(stack.fit(np.sort(Z, axis=0)).weights_ for stack in stacks))


@pytest.mark.parametrize("routing", [False, True])
def test_relative_weights_reach_a_pipeline(routing):
    weights = np.random.default_rng(1).random(500)
    stack = StackedDensity([make_pipeline(PluginBandwidth(), ParzenDensity())])
    with config_context(enable_metadata_routing=routing):
        stack.fit(Z, sample_weight=weights)
    alone = ParzenDensity().fit(Z, sample_weight=weights)
    assert_allclose(stack.pdf(GRID), alone.pdf(GRID))


def test_equal_weights_suit_a_member_that_takes_none():
    stack = StackedDensity([GaussianMixture(reg_covar=0), ParzenDensity()])
    stack.fit(Z, sample_weight=np.full(500, 0.002))
    assert_allclose(stack.estimators_[0].means_, Z.mean())


def test_bounds_stop_at_a_transformer_within_a_search():
    search = GridSearchCV(TransformedDensity(None, ParzenDensity()), {}, cv=2)
    stack = StackedDensity([search], bounds=(0, None)).fit(Z + 10)
    assert stack.ppf(0.5) == pytest.approx(10, abs=0.1)


def test_a_member_with_little_mass_in_the_bounds():
    X = np.random.default_rng(0).uniform(0, 1e-6, (50, 1))
    wide = ParzenDensity(bandwidth=1.0, bounds=(None, None))
    draws = StackedDensity([wide], bounds=(0, 1e-6)).fit(X).sample(2000, 0)
    assert stats.kstest(draws[:, 0] * 1e6, "uniform").pvalue > 1e-3
    with pytest.raises(ValueError, match="next to no mass"):
        StackedDensity([wide], bounds=(0, 1e-12)).fit(X * 1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_the_cdf_of_many_points_keeps_its_tails_jumps_and_poles(unit):
    laws = [stats.norm(0, unit), stats.uniform(0, unit), stats.chi2(1, unit, unit)]
    weights = np.array([0.5, 0.3, 0.2])
    mixture = Mixture(weights, [ScipyLaw(law) for law in laws])
    x = unit * np.r_[np.linspace(-20, 20, 40_001), -1e50, 1e50]
    exact = weights @ [law.cdf(x) for law in laws]
    assert_allclose(mixture.cdf(x[:, None]), exact, rtol=0, atol=3e-9)
    assert_allclose(mixture.cdf(x[:, None]), exact, rtol=3e-6)


@pytest.mark.parametrize("X", [Z.round(1), Z.clip(0)], ids=["lattice", "atom"])
def test_quantiles_on_levels_are_those_of_a_search(X):
    law, q = quick(cv=2).fit(X).distribution_, np.linspace(0.001, 0.999, 200)
    assert_allclose(law.ppf(q), Distribution.ppf(law, q), atol=1e-6)
