import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import RepeatedKFold

from skdensity import DensityOutlierDetector, HistogramDensity, datasets
from skdensity.exceptions import DegenerateDataWarning


def flagged(detector, X):
    return np.mean(detector.predict(X) == -1)


@pytest.mark.parametrize(("n_folds", "n_repeats"), [(2, 10), (8, 1)])
def test_breast_cancer(n_folds, n_repeats):
    X, y = load_breast_cancer(return_X_y=True)
    benign, rates = X[y == 1], []
    for train, test in RepeatedKFold(
        n_splits=n_folds, n_repeats=n_repeats, random_state=0
    ).split(benign):
        detector = DensityOutlierDetector().fit(benign[train])
        rates.append([flagged(detector, benign[test]), flagged(detector, X[y == 0])])
    fresh, malignant = np.mean(rates, axis=0)
    assert fresh == pytest.approx(0.1, abs=0.03)
    assert malignant > 0.7


@pytest.mark.parametrize(
    ("estimator", "d", "copies"),
    [
        (None, 1, 1),
        (None, 30, 1),
        (None, 10, 2),
        (GaussianMixture(), 30, 1),
        (HistogramDensity(), 2, 1),
    ],
)
def test_flags_the_contamination_of_fresh_and_training_rows(estimator, d, copies):
    truth = datasets.correlated_normal(d) if d > 1 else datasets.lognormal()
    X = np.repeat(truth.sample(600, 0), copies, axis=0)
    detector = DensityOutlierDetector(estimator, contamination=0.1).fit(X)
    assert flagged(detector, truth.sample(4000, 1)) == pytest.approx(0.1, abs=0.04)
    assert flagged(detector, X) == pytest.approx(0.1, abs=0.02)


def test_its_warning_names_the_column(z):
    with pytest.warns(DegenerateDataWarning, match="column 'flag'"):
        DensityOutlierDetector().fit(pd.DataFrame({"x": z[:, 0], "flag": 2 * z[:, 0]}))
