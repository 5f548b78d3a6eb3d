"""Moments, modes, boxes and batched conditionals, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from catalog import DENSITIES, quick
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import GaussianMixture

from skdensity import HistogramDensity, ParzenDensity, StackedDensity, datasets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MEAN, COVARIANCE = (
    np.array([1.0, -2, 0]),
    np.array([[2, 0.6, 0], [0.6, 1, 0.3], [0, 0.3, 1]]),
)


def test_a_normal_law():
    law, peer = (
        datasets.normal_mixture([1], [MEAN], [COVARIANCE]),
        stats.multivariate_normal(MEAN, COVARIANCE),
    )
    assert_allclose(law.mean(), MEAN)
    assert_allclose(law.cov(), COVARIANCE)
    assert_allclose(law.std() ** 2, COVARIANCE.diagonal())
    assert law.entropy() == pytest.approx(peer.entropy())
    assert_allclose(law.modes(), [MEAN], atol=1e-4)
    low, high = MEAN - 1, MEAN + 0.5
    assert law.probability(low, high) == pytest.approx(
        peer.cdf(high, lower_limit=low), abs=3e-3
    )
    pair = stats.multivariate_normal(MEAN[:2], COVARIANCE[:2, :2])
    assert law.probability({0: 0, 1: -3}, {0: 1.5, 1: -1.5}) == pytest.approx(
        pair.cdf(high[:2], lower_limit=low[:2]), abs=1e-5
    )
    assert law.probability() == 1
    assert_allclose(law.marginal(0).sf([2.5]), stats.norm(1, 2**0.5).sf(2.5))
    with pytest.raises(ValueError, match="sf needs one feature"):
        law.sf([MEAN])
    with pytest.raises(ValueError, match="low <= high"):
        law.probability(high, low)


def test_modes_of_known_densities():
    assert_allclose(
        np.sort(datasets.marron_wand(10).modes()[:, 0]),
        np.linspace(-1, 1, 5),
        atol=0.01,
    )
    assert_allclose(datasets.beta(2, 5).modes(), [[0.2]], atol=1e-5)
    centers = np.array([[0, 0], [6, 0], [0, 8.0]])
    blobs = datasets.normal_mixture([0.2, 0.5, 0.3], centers, [np.eye(2)] * 3)
    assert_allclose(blobs.modes(), centers[[1, 2, 0]], atol=1e-3)
    assert len(blobs.modes(threshold=0.5)) == 2


def test_kernel_and_histogram_moments(rng):
    X = rng.normal(size=(300, 2))
    density = ParzenDensity(bandwidth=[0.3, 0.5]).fit(X)
    assert_allclose(density.mean(), X.mean(axis=0))
    assert_allclose(density.cov(), np.cov(X.T, ddof=0) + np.diag([0.09, 0.25]))
    counts, edges = np.histogram(X[:, 0], 9)
    peer, ours = (
        stats.rv_histogram((counts, edges)),
        HistogramDensity(bins=edges).fit(X[:, :1]),
    )
    assert_allclose(
        [*ours.mean(), *ours.std(), ours.entropy()],
        [peer.mean(), peer.std(), peer.entropy()],
    )


@pytest.mark.parametrize("cls", DENSITIES)
def test_summaries_agree_with_draws(cls, rng):
    X = np.c_[
        rng.beta(2, 3, 400), rng.binomial(3, 0.4, 400), rng.uniform(-1, 2, 400).clip(0)
    ]
    density = quick(cls).fit(X)
    draws = density.sample(40_000, random_state=1)
    assert_allclose(density.mean(), draws.mean(axis=0), atol=0.03)
    assert_allclose(density.marginal(2).mean(), draws[:, 2].mean(), atol=0.03)
    assert_allclose(density.marginal(1).std(), draws[:, 1].std(), atol=0.02)
    assert density.entropy() == pytest.approx(-density.score(draws[:8000]), abs=0.15)
    box = (draws[:, 1] >= 1) & (draws[:, 1] <= 2) & (draws[:, 2] == 0)
    assert density.probability({1: 1, 2: 0}, {1: 2, 2: 0}) == pytest.approx(
        box.mean(), abs=0.01
    )
    assert density.marginal(1).modes()[0] == 1


def test_summaries_of_labels_and_times(rng):
    town = rng.choice(["a", "b", "c"], 300, p=[0.2, 0.6, 0.2])
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.normal(0, 5, 300), "D")
    density = ParzenDensity().fit(pd.DataFrame({"town": town, "when": when}))
    assert np.isnan(density.mean()[0])
    assert abs(density.mean()[1] - when.mean()) < pd.Timedelta(seconds=1)
    assert density.std()[1] == pytest.approx(5, rel=0.15)
    assert density.probability({"town": "b"}, {"town": "b"}) == pytest.approx(
        np.mean(town == "b")
    )
    assert density.modes().town[0] == "b"
    assert list(density.marginal("town").modes().town) == ["b"]


@pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [
        (ParzenDensity(), 1e-6),
        (ParzenDensity(kernel="epanechnikov"), 1e-6),
        (ParzenDensity(bounds=(-9, 9)), 1e-4),
        (HistogramDensity(), 1e-6),
        (StackedDensity([GaussianMixture(2), ParzenDensity()], cv=2), 1e-4),
    ],
)
@pytest.mark.parametrize("feature", [0, 2, 3])
def test_batched_conditionals_equal_looped_ones(estimator, tolerance, feature, rng):
    X = rng.multivariate_normal(MEAN, COVARIANCE, 400)
    X = np.c_[X[:, :2], X[:, 2].clip(0), X[:, 0] + rng.normal(size=400) > 1]
    density, rows = estimator.fit(X), X[:4].copy()
    rows[1, 1] = np.nan
    laws, q = (
        density.distribution_.conditionals(rows, feature),
        np.array([0.1, 0.5, 0.95]),
    )
    y = laws.ppf(np.tile(q, (4, 1)))
    for i, row in enumerate(rows):
        known = [j for j in range(4) if j == feature or not np.isnan(row[j])]
        given = {k: row[j] for k, j in enumerate(known) if j != feature}
        law = density.marginal(known).conditional(given)
        assert_allclose(laws.cdf(y)[i], law.cdf(y[i]), atol=100 * tolerance)
        assert_allclose(y[i], law.ppf(q), atol=1000 * tolerance)
        assert_allclose(
            laws.log_pdf(y)[i], law.score_samples(y[i]), atol=100 * tolerance
        )
        assert_allclose(laws.mean()[i], law.mean(), atol=1e-3)
