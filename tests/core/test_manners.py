"""Good manners towards scikit-learn, joblib, pandas and the process."""

import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import skdensity
from skdensity import (
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    StackedDensity,
    TransformedDensity,
    datasets,
)

WRAPPERS = [
    lambda inner: StackedDensity([inner, HistogramDensity()], cv=2, random_state=0),
    lambda inner: TransformedDensity(FunctionTransformer(), inner),
]


def inner_of(wrapper):
    return getattr(wrapper, "estimator_", None) or wrapper.estimators_[0]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_fits_in_threads_leave_the_warning_filters_alone(wrap, z):
    before, show = list(warnings.filters), warnings.showwarning
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: wrap(ParzenDensity()).fit(z), range(16)))
    assert (warnings.filters, warnings.showwarning) == (before, show)


def test_the_library_never_touches_the_warning_filters():
    for path in Path(skdensity.__file__).parent.rglob("*.py"):
        code = [
            line for line in path.read_text("utf-8").splitlines() if ">>>" not in line
        ]
        assert "catch_warnings" not in "".join(code), path


def test_scoring_in_threads_leaves_blas_as_it_was(rng):
    X = rng.normal(size=(1500, 5))
    density = ParzenDensity(bandwidth=0.5).fit(X)
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        list(pool.map(density.score_samples, [X] * 12))
        assert threadpool_info() == before


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_cached_step_does_not_bring_an_old_selection_back(z, tmp_path, output):
    for method in "silverman", "isj", "silverman":
        steps = PluginBandwidth(method=method), FunctionTransformer(), ParzenDensity()
        steps[0].set_output(transform=output)
        piped = make_pipeline(*steps, memory=str(tmp_path)).fit(z)
        assert piped[-1].bandwidth_ == ParzenDensity(bandwidth=method).fit(z).bandwidth_


def test_a_selectors_frame_can_be_stored(z, tmp_path):
    frame = pd.DataFrame(z, columns=["x"])
    selector = PluginBandwidth().set_output(transform="pandas")
    selector.fit_transform(frame).to_parquet(tmp_path / "x.parquet")
    stored = pd.read_parquet(tmp_path / "x.parquet")
    assert ParzenDensity().fit(stored).score(stored) == ParzenDensity().fit(
        frame
    ).score(frame)


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("inner", [ParzenDensity(), GaussianMixture(), KernelDensity()])
def test_frozen_estimators_are_used_as_they_are(wrap, inner, z):
    frame = pd.DataFrame(z, columns=["x"])
    frozen = FrozenEstimator(clone(inner).fit(frame + 0.1))
    before = frozen.score_samples(frame)
    fitted = wrap(frozen).fit(frame, sample_weight=np.linspace(0.5, 1, 500))
    assert_allclose(inner_of(fitted).score_samples(frame), before)
    assert fitted.cdf(pd.DataFrame({"x": [50]})) == pytest.approx(1, abs=1e-6)
    scaled = FrozenEstimator(make_pipeline(StandardScaler(), clone(inner)).fit(z))
    with pytest.raises(ValueError, match="Pipeline that transforms"):
        wrap(scaled).fit(z)


def test_a_frozen_transformer_or_selector(z):
    scaler = FrozenEstimator(StandardScaler().fit(100 * z))
    assert_allclose(
        TransformedDensity(scaler).fit(z).pdf(z),
        ParzenDensity().fit(z).pdf(z),
        rtol=1e-5,
    )
    selector = PluginBandwidth().fit(3 * z)
    assert (
        ParzenDensity(bandwidth=FrozenEstimator(selector)).fit(z).bandwidth_
        == selector.bandwidth_
    )


def test_lookalikes_are_not_taken_for_ours(z):
    class Scaler(TransformerMixin, BaseEstimator):
        family, bounds = "gaussian", None

        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return 100 * X

    class Other(KernelDensity):
        distribution_ = "normal"

    with pytest.raises(ValueError, match="Pipeline that transforms"):
        StackedDensity([make_pipeline(Scaler(), ParzenDensity())]).fit(z)
    assert_allclose(
        StackedDensity([Other()]).fit(z).score_samples(z),
        Other().fit(z).score_samples(z),
    )


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_a_search_gets_the_weights(wrap, whole, z, rng):
    search = GridSearchCV(ParzenDensity(), {"bandwidth": [0.003, 0.3, 5]}, cv=3)
    weights = rng.integers(3, 9, 500) * (1 if whole else 0.37)
    fitted = inner_of(wrap(search).fit(z, sample_weight=weights))
    assert fitted.best_params_ == {"bandwidth": 0.3}
    expected = ParzenDensity(bandwidth=0.3).fit(z, sample_weight=weights)
    assert_allclose(fitted.score_samples(z), expected.score_samples(z))


@pytest.mark.parametrize("make", [ParzenDensity, HistogramDensity])
def test_cdf_at_infinity(make, rng):
    density = make().fit(rng.normal(size=(300, 3)))
    rows = [[np.inf] * 3, [-np.inf, 0, np.inf], [np.inf, 0.3, np.nan]]
    assert_allclose(density.cdf(rows), [1, 0, *density.marginal(1).cdf([0.3])])
    assert_allclose(datasets.marron_wand(1).cdf([-np.inf, np.inf]), [0, 1])


def test_cdf_of_many_features_has_bounded_memory(rng):
    from skdensity.base import Distribution

    class Comonotone(Distribution):
        def log_pdf(self, X):
            raise NotImplementedError

        def sample(self, n, rng):
            return rng.random((n, 1)).repeat(300, axis=1)

    X = rng.uniform(0.5, 1, (3, 300))
    tracemalloc.start()
    found = skdensity.FrozenDensity(Comonotone()).cdf(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, X.min(axis=1), atol=4e-3)
    assert peak < 2e8


def test_too_many_draws_are_refused_at_once(z):
    with pytest.raises(ValueError, match=r"at most 1e\+\d+"):
        ParzenDensity().fit(z).sample(10**12)
