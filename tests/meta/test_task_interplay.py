"""The four estimators that use a density, among scikit-learn's own tools."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdensity import (
    DensityClassifier,
    DensityImputer,
    DensityOutlierDetector,
    DensityRegressor,
    ParzenDensity,
)

X = np.random.default_rng(0).normal(size=(120, 2)) @ [[1, 0.8], [0, 0.6]]
Y = np.arange(120) % 3 == 0


@pytest.mark.parametrize("cls", [DensityClassifier, DensityOutlierDetector])
def test_threads_leave_the_warning_filters_alone(cls):
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        fits = [*pool.map(lambda _: cls(ParzenDensity()).fit(X, Y), range(8))]
    assert warnings.filters == before
    assert len({fit.predict(X).tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("density", [ParzenDensity(), GaussianMixture()])
def test_a_frozen_density_is_not_refitted(density):
    frozen, other = FrozenEstimator(density.fit(X)), X[:60] + 1
    detector = DensityOutlierDetector(frozen).fit(other)
    np.testing.assert_allclose(
        detector.score_samples(other), density.score_samples(other)
    )
    assert np.sum(detector.predict(other) == -1) == 6
    classifier = DensityClassifier(frozen).fit(other, Y[:60])
    np.testing.assert_allclose(classifier.predict_proba(X)[:, 1], 1 / 3)
    filled = DensityImputer(frozen).fit(-other).transform([[1, np.nan]])
    median = (
        DensityRegressor(frozen)
        .fit(other[:, :1], -other[:, 1])
        .predict_quantiles([[1]], 0.5)
    )
    assert filled[0, 1] == pytest.approx(median[0]) == pytest.approx(0.8, abs=0.25)


@pytest.mark.parametrize("cls", [DensityClassifier, DensityImputer, DensityRegressor])
def test_a_frozen_scaler_pipeline_is_refused(cls):
    frozen = FrozenEstimator(make_pipeline(StandardScaler(), ParzenDensity()).fit(X))
    with pytest.raises(ValueError, match="TransformedDensity"):
        cls(frozen).fit(X, Y * 1)


@pytest.mark.parametrize(
    "cls", [DensityClassifier, DensityImputer, DensityOutlierDetector, DensityRegressor]
)
@pytest.mark.parametrize("unit", [1, 0.37])
def test_a_search_gets_the_weights(cls, unit):
    search = GridSearchCV(ParzenDensity(), {"bandwidth": [0.003, 0.4]}, cv=2)
    model = cls(search)
    model.set_params(
        **{k: v for k, v in [("regressor", None), ("n_folds", 2)] if hasattr(model, k)}
    )
    y = X[:, 1] if cls is DensityRegressor else Y
    model.fit(X, y, sample_weight=unit * np.where(X[:, 0] > 0, 9, 1))
    fitted = model.estimators_[0] if cls is DensityClassifier else model.estimator_
    assert fitted.best_params_ == {"bandwidth": 0.4}
    assert fitted.best_estimator_.mean()[0] > 0.4


def test_a_detector_ranks_by_any_scores():
    scaled = make_pipeline(StandardScaler(), KernelDensity(bandwidth=0.4))
    assert DensityOutlierDetector(scaled).fit(X).predict(
        [[0, 0], [2, -2]]
    ).tolist() == [1, -1]
