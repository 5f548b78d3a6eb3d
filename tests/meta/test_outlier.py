from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.mixture import GaussianMixture

from skdensity import (
    DensityClassifier,
    DensityOutlierDetector,
    HistogramDensity,
    MixtureDensity,
    ParzenDensity,
    datasets,
)
from skdensity._meta import held_out
from skdensity.exceptions import DegenerateDataWarning


def flagged(detector, X):
    return np.mean(detector.predict(X) == -1)


def test_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    benign = np.random.default_rng(0).permutation(X[y == 1])
    detector = DensityOutlierDetector().fit(benign[:180])
    assert flagged(detector, benign[180:]) == pytest.approx(0.1, abs=0.06)
    assert flagged(detector, X[y == 0]) > 0.7


@pytest.mark.parametrize(
    ("estimator", "n", "d", "copies"),
    [
        (None, 600, 1, 1),
        (ParzenDensity(bandwidth=0.003), 600, 1, 2),
        (None, 600, 4, 2),
        (ParzenDensity(), 600, 30, 1),
        (ParzenDensity(), 600, 10, 2),
        (ParzenDensity(), 5000, 3, 1),
        (ParzenDensity(), 2000, 12, 1),
        (GaussianMixture(), 600, 30, 1),
        (HistogramDensity(), 600, 2, 1),
    ],
)
def test_flags_the_contamination_of_fresh_and_training_rows(estimator, n, d, copies):
    truth = datasets.correlated_normal(d) if d > 1 else datasets.lognormal()
    X = np.repeat(truth.sample(n, 0), copies, axis=0)
    detector = DensityOutlierDetector(estimator, contamination=0.1).fit(X)
    assert flagged(detector, truth.sample(4000, 1)) == pytest.approx(0.1, abs=0.04)
    assert flagged(detector, X) == pytest.approx(0.1, abs=0.02)


def test_a_long_table_takes_one_fold_and_a_sample_of_scores(rng):
    fits, scored = [], []

    class Opaque:
        def fit(self, X):
            fits.append(len(X))
            self.model = GaussianMixture().fit(X)

        def score_samples(self, X):
            scored.append(len(X))
            return self.model.score_samples(X)

    X = rng.normal(size=(150_000, 2))
    detector = DensityOutlierDetector(Opaque(), contamination=0.05).fit(X)
    assert fits == [150_000, 135_000]
    assert sum(scored) <= 30_000
    assert flagged(detector, X) == pytest.approx(0.05, abs=0.006)


@pytest.mark.parametrize("estimator", [None, ParzenDensity()])
def test_levels_that_were_never_seen_are_outliers(estimator, rng):
    flag = rng.integers(2, size=400)
    X = np.c_[rng.normal(size=400), flag, flag, np.zeros(400)]
    detector = DensityOutlierDetector(estimator, contamination=0.02, n_folds=3).fit(X)
    rows = [[0, 1, 1, 0], [0, 1, 0, 0], [0, 1, 1, 1]]
    assert detector.predict(rows).tolist() == [1, -1, -1]
    assert detector.explain(rows)[2].argmax() == 3


def test_a_table_of_levels_alone(rng):
    X = np.c_[
        rng.choice(3, 1000, p=[0.6, 0.38, 0.02]),
        rng.integers(2, size=1000),
        np.zeros(1000),
    ]
    detector = DensityOutlierDetector(contamination=0.05, n_folds=3).fit(X)
    np.testing.assert_array_equal(detector.predict(X) == -1, X[:, 0] == 2)
    assert detector.score_samples([[0, 1, 0]]) == pytest.approx(np.log(0.3), abs=0.15)


def test_explanations_of_a_normal_law_have_a_closed_form(rng):
    X = rng.multivariate_normal(np.zeros(3), 0.3 * np.eye(3) + 0.7, 2000) * [
        1,
        1e3,
        1e-3,
    ]
    detector = DensityOutlierDetector(GaussianMixture(reg_covar=0)).fit(X)
    precision, rows = detector.estimator_.precisions_[0], X[:20] * [1, 3, 1]
    squares = (
        (rows - detector.estimator_.means_) @ precision
    ) ** 2 / precision.diagonal()
    np.testing.assert_allclose(detector.explain(rows), (squares - 1) / 2, atol=0.15)


@pytest.mark.parametrize("estimator", [None, ParzenDensity()])
def test_explains_the_training_rows_of_a_mixed_table(estimator, rng):
    size, town = rng.lognormal(0, 0.3, 400), rng.integers(2, size=400)
    amounts = (
        size[:, None] * rng.lognormal(town[:, None], 0.1, (400, 3)) * [1, 1e3, 1e-3]
    )
    amounts[[0, 1, 2], [0, 1, 2]] *= 10
    frame = pd.DataFrame(amounts, columns=[*"abc"]).assign(town=np.array([*"pq"])[town])
    detector = DensityOutlierDetector(estimator, contamination=0.02, n_folds=3)
    assert detector.fit_predict(frame)[:3].tolist() == [-1, -1, -1]
    assert detector.explain(frame[:3]).argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_gap_is_not_strange_in_any_units(unit, rng):
    X = rng.normal(size=(2000, 3)) * [1, 1, unit]
    X[::4, 2] = np.nan
    detector = DensityOutlierDetector(GaussianMixture(reg_covar=0), n_folds=2).fit(X)
    assert 0.03 < flagged(detector, X[::4]) < 0.12
    assert not detector.explain(X[:40:4])[:, 2].any()


def test_its_warning_names_the_column(z):
    frame = pd.DataFrame({"x": z[:, 0], "twice": 2 * z[:, 0]})
    with pytest.warns(DegenerateDataWarning, match="column 'twice'") as caught:
        DensityOutlierDetector(ParzenDensity()).fit(frame)
    assert len(caught) == 1


@pytest.mark.parametrize("weighted", [False, True])
def test_a_mixture_with_rows_to_spare_is_fitted_once(weighted, rng, monkeypatch):
    monkeypatch.setattr("skdensity._mixture.rows.MAX_ROWS", 500)
    monkeypatch.setattr(held_out, "MAX_SCORED", 2000)
    fits = Mock(wraps=held_out.fit_member)
    monkeypatch.setattr(held_out, "fit_member", fits)
    truth = datasets.correlated_normal(20)
    X = truth.sample(2600, 0)
    weights = rng.uniform(1, 2, len(X)) if weighted else None
    detector = DensityOutlierDetector().fit(X, sample_weight=weights)
    assert fits.call_count == 1
    assert flagged(detector, truth.sample(4000, 1)) == pytest.approx(0.1, abs=0.025)
    assert flagged(detector, X) == pytest.approx(0.1, abs=0.01)


def test_the_usual_surprises_are_measured_once(rng):
    scored = []

    class Counting(MixtureDensity):
        def _fit_columns(self, table):
            law = super()._fit_columns(table)
            score = law.log_pdf_observed
            law.log_pdf_observed = lambda X: scored.append(len(X)) or score(X)
            return law

    detector = DensityOutlierDetector(Counting(), n_folds=2).fit(
        rng.normal(size=(80, 3))
    )
    first = detector.explain([[0, 1, 2]])
    scored.clear()
    np.testing.assert_array_equal(detector.explain([[0, 1, 2]]), first)
    detector.score_samples([[0, np.nan, 2]])
    assert sum(scored) == 5


def test_a_new_label_is_strange_unless_labels_are_often_new(rng):
    names = [*rng.choice([*"abc"], 370), *map(str, range(30))]
    frame = pd.DataFrame({"open": names, "closed": rng.choice([*"pq"], 400)})
    detector = DensityOutlierDetector(n_folds=2).fit(
        frame.assign(x=rng.normal(size=400))
    )
    rows = pd.DataFrame({"open": ["new", "a"], "closed": ["p", "new"], "x": 0.0})
    surprises = detector.explain(rows)
    assert 3 < surprises[0, 0] < np.log(400)
    assert surprises[1, 1] > 10


@pytest.mark.parametrize("task", [DensityOutlierDetector, DensityClassifier])
def test_verbose_shows_progress_and_changes_nothing(task, rng, capsys):
    X, Q = rng.normal(size=(60, 2)), rng.normal(size=(40_000, 2))
    quiet = task(ParzenDensity()).fit(X, X[:, 0] > 0).predict(Q)
    assert not capsys.readouterr().err
    model = task(ParzenDensity(), verbose=True).fit(X, X[:, 0] > 0)
    assert capsys.readouterr().err
    np.testing.assert_array_equal(model.predict(Q), quiet)
    assert "40000/40000" in capsys.readouterr().err
