import numpy as np
import pytest
from r_values import LINES, PLANES
from reference import LAWS
from sklearn.exceptions import ConvergenceWarning

from skdensity import ParzenDensity, PluginBandwidth, datasets
from skdensity._bandwidth.dispatch import METHODS
from skdensity._bandwidth.troudi import analytic_roughness
from skdensity._data.column import Column
from skdensity.metrics import integrated_squared_error


def select(X, **parameters):
    return PluginBandwidth(**parameters).fit(np.reshape(X, (len(X), -1)))


@pytest.mark.parametrize(("x", "r"), LINES)
def test_one_feature_matches_r(x, r):
    names = {
        "silverman": "nrd0",
        "scott": "nrd",
        "sheather-jones": "sj_ste",
        "direct": "dpik",
        "isj": "isj",
    }
    for method, name in names.items():
        assert select(x, method=method).bandwidth_ == pytest.approx(r[name], rel=0.01)
    assert select(x).bandwidth_ == pytest.approx(min(r["sj_ste"], r["isj"]), rel=0.002)
    assert select(x, family="histogram").bandwidth_ == pytest.approx(
        r["dpih"], rel=0.002
    )


@pytest.mark.parametrize(("X", "r"), PLANES)
@pytest.mark.parametrize("method", ["auto", "direct"])
def test_two_features_match_r(X, r, method):
    np.testing.assert_allclose(
        select(X, method=method).bandwidth_matrix_, r["Hpi"], rtol=0.1
    )
    np.testing.assert_allclose(
        select(X, method=method, structure="diagonal").bandwidth_matrix_,
        r["Hpi_diag"],
        rtol=0.1,
    )
    np.testing.assert_allclose(
        select(X, method="scott").bandwidth_matrix_, r["Hns"], rtol=1e-4
    )


def test_analytic_test_values():
    x = np.random.RandomState(0).randn(1000)
    assert analytic_roughness(Column.sort(x), 0.3) == pytest.approx(
        1.946177080, rel=1e-9
    )
    assert select(
        x, method="analytic", family="epanechnikov"
    ).bandwidth_ == pytest.approx(0.213956085, rel=1e-6)
    assert select(x, method="analytic").bandwidth_ == pytest.approx(
        1.0101 * 0.213956, rel=1e-4
    )


def test_numeric_iteration_ends_at_the_fixed_point(z):
    (h,) = select(z, method="iterative", family="epanechnikov").bandwidth_
    mesh = np.arange(-6, 6, 0.005)[:, None]
    left, middle, right = (
        LAWS["epanechnikov"].pdf((mesh + s - z.T) / h).mean(axis=1) / h
        for s in (-h, 0, h)
    )
    roughness = 0.005 * np.sum(((left - 2 * middle + right) / h**2) ** 2)
    assert h == pytest.approx(
        (3 / (5 * np.sqrt(5)) / (500 * roughness)) ** 0.2, rel=1e-3
    )


@pytest.mark.parametrize("method", ["iterative", "analytic"])
def test_an_unfinished_iteration_warns(z, method):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        selector = select(z, method=method, max_iter=2)
    assert selector.n_iter_ == 2
    assert selector.path_.shape == (3, 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["gaussian", "tophat", "histogram"])
@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_every_method_is_near_the_normal_optimum(rng, method, family, d):
    scale = 10.0 ** np.arange(-2, d - 2)
    n, found = (
        1000,
        select(scale * rng.normal(size=(1000, d)), method=method, family=family),
    )
    best = (4 / (d + 2) / n) ** (1 / (d + 4))
    if family == "histogram":
        best = 2 * (3 * np.pi ** (d / 2) / n) ** (1 / (d + 2))
    np.testing.assert_allclose(found.bandwidth_ / scale, best, rtol=0.35)


@pytest.mark.parametrize("d", [2, 3, 6])
def test_auto_follows_correlation_where_rows_suffice(rng, d):
    X = datasets.correlated_normal(d, 0.9).sample(1000, rng)
    found = select(X)
    assert found.bandwidth_matrix_[0, 1] / found.bandwidth_[:2].prod() == pytest.approx(
        0.9, abs=0.05
    )
    assert select(X[: 4 * d]).bandwidth_matrix_[0, 1] == 0
    assert select(X, structure="diagonal").bandwidth_matrix_[0, 1] == 0


@pytest.mark.parametrize("d", [64, 200])
def test_many_features_get_the_best_scale(rng, d):
    centers = 3 * rng.normal(size=(4, d))
    X, fresh = centers[rng.integers(4, size=(2, 500))] + rng.normal(size=(2, 500, d))
    scores = [
        ParzenDensity(bandwidth_factor=f).fit(X).score(fresh) for f in (0.85, 1, 1.15)
    ]
    assert np.argmax(scores) == 1


@pytest.mark.parametrize("truth", [datasets.marron_wand(10), datasets.blobs()])
def test_auto_finds_fine_structure(truth):
    X = truth.sample(2000, 0)
    auto, direct = (
        integrated_squared_error(ParzenDensity(bandwidth=m).fit(X), truth)
        for m in ("auto", "direct")
    )
    assert auto < 0.8 * direct


@pytest.mark.parametrize("d", [1, 2])
def test_a_bound_is_not_mistaken_for_structure(rng, d):
    X = rng.uniform(size=(2000, d))
    assert np.all(select(X, bounds=(0, 1)).bandwidth_ > 1.4 * select(X).bandwidth_)


def test_periodic_selection_ignores_where_the_circle_is_cut(rng):
    angles = rng.vonmises(0, 4, 1000)
    found = [
        select(
            (angles + turn) % (2 * np.pi), bounds=(0, 2 * np.pi), periodic=True
        ).bandwidth_
        for turn in (0, 3)
    ]
    assert found[0] == pytest.approx(found[1], rel=0.1)
