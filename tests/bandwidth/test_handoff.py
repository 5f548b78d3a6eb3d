"""A selector before an estimator in a pipeline equals the estimator that holds it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skdensity import (
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    UnbiasedRiskSelector,
)
from skdensity.exceptions import UnusedSelectionWarning
from skdensity.metrics import l2_scorer

X = 50 * np.random.default_rng(0).lognormal(0, 0.5, (300, 1))
WEIGHTS = np.random.default_rng(1).random(300) * X[:, 0]


@pytest.fixture(
    params=[
        PluginBandwidth(method="scott"),
        UnbiasedRiskSelector(ratio=1.7, family="gaussian"),
    ],
    ids=["plugin", "risk"],
)
def selector(request):
    return clone(request.param)


@pytest.fixture(params=[ParzenDensity, HistogramDensity])
def density(request):
    return request.param


def steps(selector, density, **parameters):
    return Pipeline([("select", selector), ("density", density)], **parameters)


def assert_nested(pipeline, selector, density, weights=None, data=X):
    nested = (
        clone(density).set_params(bandwidth=selector).fit(data, sample_weight=weights)
    )
    last = pipeline[-1][-1] if isinstance(pipeline[-1], Pipeline) else pipeline[-1]
    assert last.selector_.get_params() == nested.selector_.get_params()
    np.testing.assert_array_equal(
        pipeline.score_samples(data), nested.score_samples(data)
    )


def test_plain_cloned_and_pickled(selector, density):
    pipeline = clone(steps(selector, density())).fit(X)
    assert_nested(pipeline, selector, density())
    assert_nested(pickle.loads(pickle.dumps(pipeline)), selector, density())
    assert type(pipeline[-1].selector_) is type(selector)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_containers_and_memory(selector, density, output, tmp_path):
    frame = pd.DataFrame(X, columns=["price"])
    for memory in None, str(tmp_path), str(tmp_path):  # none, a miss, a hit
        pipeline = steps(clone(selector), density(), memory=memory).set_output(
            transform=output
        )
        assert_nested(pipeline.fit(frame), selector, density(), data=frame)


def test_passthrough_and_nesting(selector, density):
    assert_nested(
        make_pipeline(selector, "passthrough", density()).fit(X), selector, density()
    )
    assert_nested(
        make_pipeline(make_pipeline(selector), make_pipeline(density())).fit(X),
        selector,
        density(),
    )
    assert steps("passthrough", density()).fit(X).score(X) == density().fit(X).score(X)


def test_weights_to_both_steps_or_the_last(selector, density):
    for names in ["select", "density"], ["density"]:
        routed = {f"{name}__sample_weight": WEIGHTS for name in names}
        assert_nested(
            steps(selector, density()).fit(X, **routed), selector, density(), WEIGHTS
        )


def test_weights_by_metadata_routing(selector, density):
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = steps(
            *(
                step.set_fit_request(sample_weight=True)
                for step in (selector, density())
            )
        )
        assert_nested(
            pipeline.fit(X, sample_weight=WEIGHTS), selector, density(), WEIGHTS
        )


def test_weights_to_the_selector_only(selector, density):
    with pytest.raises(ValueError, match="same weights to both steps"):
        steps(selector, density()).fit(X, select__sample_weight=WEIGHTS)


def test_the_estimators_family_and_bounds_win(selector):
    density = ParzenDensity(kernel="biweight", bounds=(0, None))
    pipeline = steps(selector, density).fit(X)
    assert_nested(pipeline, selector, density)
    assert (density.selector_.family, density.selector_.bounds) == (
        "biweight",
        (0, None),
    )
    assert (selector.family, selector.bounds) == ("gaussian", None)


@pytest.mark.parametrize(
    "later",
    [
        [StandardScaler(), ParzenDensity()],
        [FunctionTransformer(np.log), HistogramDensity()],
        [ParzenDensity(bandwidth=1.0)],
        [HistogramDensity(bins=10)],
        [KernelDensity()],
    ],
)
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_an_unused_selection_warns_once(selector, later, output):
    pipeline = clone(make_pipeline(selector, *later))
    pipeline[0].set_output(transform=output)
    with pytest.warns(UnusedSelectionWarning, match="bandwidth='auto'") as caught:
        pipeline.fit(X).score_samples(X)
    assert sum(w.category is UnusedSelectionWarning for w in caught) == 1


def test_values_changed_in_place_are_noticed(selector):
    tagged = selector.fit_transform(X.copy())
    tagged[:] = 2 * X
    with pytest.warns(UnusedSelectionWarning, match="changed the values"):
        assert (
            ParzenDensity().fit(tagged).bandwidth_
            == ParzenDensity().fit(2 * X).bandwidth_
        )


def test_a_scaler_before_gives_the_density_of_scaled_data(selector, density):
    scaled = StandardScaler().fit_transform(X)
    expected = density(bandwidth=selector).fit(scaled).score_samples(scaled)
    np.testing.assert_array_equal(
        make_pipeline(StandardScaler(), selector, density()).fit(X).score_samples(X),
        expected,
    )


def test_transform_changes_no_value(selector):
    np.testing.assert_array_equal(selector.fit(X).transform(X), X)


ESTIMATORS = [HistogramDensity(), ParzenDensity(), ParzenDensity(kernel="tophat")]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("scoring", [None, l2_scorer])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("bandwidth", [0.003, 0.03, 0.4, 3, 30]),
        ("bandwidth_factor", [0.01, 0.1, 1, 10, 100]),
    ],
)
def test_grid_search_has_finite_scores_and_a_sensible_winner(
    z, estimator, scoring, name, values
):
    search = GridSearchCV(estimator, {name: values}, scoring=scoring, n_jobs=2).fit(z)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_index_ == 2


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_grid_search_over_a_selector(rng, estimator):
    claws = (rng.integers(5, size=1000) + 0.08 * rng.normal(size=1000))[:, None]
    methods = ["scott", "isj"]
    piped = GridSearchCV(
        steps(PluginBandwidth(), estimator), {"select__method": methods}, n_jobs=2
    ).fit(claws)
    held = clone(estimator).set_params(bandwidth=PluginBandwidth())
    nested = GridSearchCV(held, {"bandwidth__method": methods}).fit(claws)
    np.testing.assert_allclose(
        piped.cv_results_["mean_test_score"],
        nested.cv_results_["mean_test_score"],
        rtol=1e-12,
    )
    assert piped.best_params_ == {"select__method": "isj"}
