"""Inputs on which a default bandwidth easily goes wrong, each with the right answer."""

import numpy as np
import pytest
from scipy import signal, stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skdensity import HistogramDensity, ParzenDensity, PluginBandwidth
from skdensity.exceptions import DegenerateDataWarning

SMOOTHERS = [ParzenDensity, HistogramDensity]


@pytest.fixture
def r():
    return np.random.default_rng(0)


def column(x):
    return np.reshape(x, (len(x), -1))


def width(make, x, weights=None, **parameters):
    return make(**parameters).fit(column(x), sample_weight=weights).bandwidth_[0]


def test_a_few_values_off_the_lattice(r):
    x = r.normal(57, 2.2, 50_000).round()
    x[:10] += 0.3
    density = ParzenDensity().fit(column(x))
    assert density.bandwidth_ == pytest.approx(0.5, rel=0.01)
    np.testing.assert_allclose(
        density.density_interval([[57]]), [[0.176], [0.186]], atol=1e-3
    )
    assert width(HistogramDensity, x) == pytest.approx(1)


@pytest.mark.parametrize("make", SMOOTHERS)
def test_float_noise(r, make):
    x = r.normal(20, 3, 5000).round(1)
    single, other = x.astype(np.float32), r.uniform(1, 2, 5000).astype(np.float32)
    for noisy in (
        x + 1e-7 * r.normal(size=5000),
        single * other / other,
        single + 99 * other - 99 * other,
    ):
        assert width(make, noisy) == pytest.approx(width(make, x), rel=1e-3)
    assert width(ParzenDensity, x) == pytest.approx(0.59, abs=0.01)


def test_heaps_are_hidden_and_no_more(r):
    ages = r.normal(40, 12, 20_000)
    ages = np.where(r.random(20_000) < 0.3, 5 * (ages / 5).round(), ages.round())
    density, x = ParzenDensity().fit(column(ages)), np.linspace(20, 60, 401)
    assert 2.1 < density.bandwidth_ < 2.8
    np.testing.assert_allclose(
        density.pdf(column(x)), stats.norm(40, 12).pdf(x), rtol=0.07
    )
    assert width(HistogramDensity, ages) == pytest.approx(5)
    assert width(HistogramDensity, ages, bandwidth="direct") == pytest.approx(5)


def test_half_precision(r):
    x, grid = r.normal(size=(10**6, 1)), np.linspace(-5, 5, 50_001)
    half, full = (
        np.mean(
            (HistogramDensity().fit(X).pdf(column(grid)) - stats.norm.pdf(grid)) ** 2
        )
        for X in (x.astype(np.float16), x)
    )
    assert half < 1.3 * full


@pytest.mark.parametrize("make", SMOOTHERS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_counts_with_float_noise(r, make, dtype):
    x, counts = np.unique(r.normal(size=4999).round(1), return_counts=True)
    counts = counts.astype(dtype)
    noisy = counts / counts.sum() * counts.sum()
    assert np.any(noisy != counts)
    assert width(make, x, noisy) == width(make, x, counts)


@pytest.mark.parametrize("make", SMOOTHERS)
def test_a_rounded_column_twice(r, make):
    x = r.normal(size=1000).round(1)
    assert width(make, np.r_[x, x]) == pytest.approx(width(make, x), rel=0.01)
    # With one row missing, no factor is common to the counts.
    assert width(make, np.r_[x, x[1:]]) == pytest.approx(width(make, x), rel=0.15)


@pytest.mark.parametrize("bandwidth", ["auto", "direct", "scott"])
@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_a_histogram_mirrors(r, bandwidth, decimals):
    X, Q = r.gamma(2, 4, (700, 1)).round(decimals), r.uniform(-5, 50, (500, 1))
    density = HistogramDensity(bandwidth=bandwidth)
    np.testing.assert_allclose(density.fit(X).pdf(Q), density.fit(-X).pdf(-Q))


@pytest.mark.parametrize("make", SMOOTHERS)
@pytest.mark.parametrize("d", [2, 5])
def test_a_sentinel_row(r, make, d):
    X = np.c_[r.poisson(8, 600), r.lognormal(size=(600, d - 1))]
    np.testing.assert_allclose(
        make().fit(np.r_[X, np.full((1, d), -999_999)]).bandwidth_,
        make().fit(X).bandwidth_,
        rtol=0.05,
    )


@pytest.mark.parametrize("make", SMOOTHERS)
def test_a_narrow_cluster_is_no_atom(r, make):
    density = make().fit(np.r_[r.normal(5, 1, (500, 1)), r.normal(5e9, 1e9, (500, 1))])
    assert density.feature_kinds_ == ["continuous"]
    assert density.pdf([[5]]) == pytest.approx(0.2, rel=0.25)


def normal_error(points, covariances):
    """The integrated squared error of an even mixture of normals, against N(0, I)."""

    def at(x, covariance):
        squares = (x * np.linalg.solve(covariance, x[..., None])[..., 0]).sum(axis=-1)
        return np.exp(-squares / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance))

    eye = np.eye(points.shape[1])
    own = at(points[:, None] - points, covariances[:, None] + covariances).mean()
    return own - 2 * at(points, covariances + eye).mean() + at(0 * points[0], 2 * eye)


@pytest.mark.parametrize(
    ("n", "d"), [(5, 1), (10, 1), (20, 1), (10, 2), (20, 3), (20, 5)]
)
def test_few_rows_are_near_scotts_rule(r, n, d):
    ours = scott = 0
    for X in r.normal(size=(80 if d == 1 else 15, n, d)):
        density = ParzenDensity().fit(X)
        centers = density.distribution_.centers
        scales = (np.ones(n) * centers.row_scales)[:, None, None]
        ours += normal_error(centers.points, scales**2 * density.bandwidth_matrix_)
        scott += normal_error(X, np.tile(stats.gaussian_kde(X.T).covariance, (n, 1, 1)))
    assert ours < 1.3 * scott


def test_two_rows():
    assert width(ParzenDensity, [100, 150]) >= 25


def test_a_long_tail(r):
    X, fresh = r.lognormal(0, 2, (2, 1000, 1))
    density = ParzenDensity().fit(X)
    assert density.score(fresh) > stats.lognorm(2).logpdf(fresh).mean() - 0.15
    tail = density.pdf(column(np.geomspace(20, X.max(), 2000)))
    assert len(signal.find_peaks(tail)[0]) < np.count_nonzero(X > 20) / 8


@pytest.mark.parametrize("d", [2, 4, 7, 10])
@pytest.mark.parametrize("skew", [0.3, 1.0])
def test_skewed_columns_are_not_behind_scipy(r, d, skew):
    X, fresh = np.exp(
        skew * (r.normal(size=(2, 600, 1)) + 0.5 * r.normal(size=(2, 600, d)))
    )
    ours, theirs = (
        ParzenDensity().fit(X).score_samples(fresh),
        stats.gaussian_kde(X.T).logpdf(fresh.T),
    )
    # A floor keeps a few lost rows from deciding it.
    assert ours.clip(-5 * d).mean() > theirs.clip(-5 * d).mean()


@pytest.mark.parametrize(
    ("make", "best"), [(ParzenDensity, 0.16), (HistogramDensity, 0.36)]
)
def test_a_search_on_rounded_data(r, make, best):
    search = GridSearchCV(make(), {"bandwidth": np.geomspace(1e-3, 3, 20)})
    found = search.fit(r.normal(size=(2000, 1)).round(1)).best_params_["bandwidth"]
    assert best / 2 < found < 2 * best


@pytest.mark.parametrize("make", SMOOTHERS)
def test_a_search_over_factors_on_rounded_pairs(r, make):
    search = GridSearchCV(make(), {"bandwidth_factor": [0.01, 0.1, 1]})
    assert search.fit(r.normal(size=(2000, 2)).round(1)).best_params_ == {
        "bandwidth_factor": 1
    }


def test_the_score_is_the_mean_where_rounding_does_not_show(r):
    X = r.normal(size=(500, 1))
    for density, rows in (
        (ParzenDensity(), X.round(1)),
        (HistogramDensity(), X.round(1)),
        (ParzenDensity(bandwidth=0.3), X.round(1)),
        (ParzenDensity(bandwidth=0.001), X),
        (HistogramDensity(bins=np.arange(-5.05, 5, 0.3)), X.round(1)),
    ):
        assert density.fit(rows).score(rows) == pytest.approx(
            density.score_samples(rows).mean()
        )


@pytest.mark.parametrize("bandwidth", ["auto", 0.15 / np.sqrt(3)])
def test_engines_agree_on_a_tophats_edges(r, bandwidth):
    X, halfway = (
        r.normal(size=(3000, 1)).round(1),
        column(np.arange(-20, 20) + 0.5) / 10,
    )
    fits = [
        ParzenDensity(kernel="tophat", bandwidth=bandwidth, algorithm=algorithm).fit(X)
        for algorithm in ("blocked", "pruned", "running")
    ]
    for density in fits:  # each has the value just to the left
        np.testing.assert_allclose(density.pdf(halfway), fits[0].pdf(halfway - 1e-4))


def test_a_markov_chain_of_stated_worth(r):
    chain = signal.lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], r.normal(size=11_000))
    X, x = column(chain[1000:]), np.linspace(-2.5, 2.5, 201)
    density = ParzenDensity(n_effective=50).fit(X)
    low, high = density.density_interval(column(x))
    assert len(signal.find_peaks(density.pdf(column(x)))[0]) == 1
    assert np.mean((low < stats.norm.pdf(x)) & (stats.norm.pdf(x) < high)) > 0.9
    assert width(HistogramDensity, X, n_effective=50) > 4 * width(HistogramDensity, X)
    for same in (
        ParzenDensity(bandwidth=PluginBandwidth(n_effective=50)).fit(X),
        make_pipeline(PluginBandwidth(n_effective=50), ParzenDensity()).fit(X)[-1],
        make_pipeline(PluginBandwidth(), ParzenDensity(n_effective=50)).fit(X)[-1],
    ):
        np.testing.assert_allclose(same.density_interval(column(x)), [low, high])
    with pytest.raises(ValueError, match="n_effective"):
        ParzenDensity(n_effective=0).fit(X)


@pytest.mark.parametrize(
    "method", ["sheather-jones", "direct", "isj", "silverman", "scott"]
)
def test_named_methods_see_through_ties(r, method):
    x = r.normal(size=2000)
    untied = width(ParzenDensity, x, bandwidth=method)
    for tied in x.round(2), np.r_[x, x]:
        assert width(ParzenDensity, tied, bandwidth=method) == pytest.approx(
            untied, rel=0.05
        )
    coarse = width(
        ParzenDensity, x.round(), bandwidth=method, feature_kinds="continuous"
    )
    assert coarse == pytest.approx(0.5)


def test_a_histogram_warns_of_collinear_columns(z):
    with pytest.warns(DegenerateDataWarning, match="column 0, column 1: collinear"):
        HistogramDensity().fit(np.c_[z, 2 * z])


def test_a_histogram_widens_beside_levels(r):
    X = np.c_[r.normal(size=4000), r.integers(40, size=4000)]
    for bandwidth in "auto", "direct":
        kinds = {1: "categorical"}
        beside = width(HistogramDensity, X, bandwidth=bandwidth, feature_kinds=kinds)
        assert beside == pytest.approx(3.49 * 100 ** (-1 / 3), rel=0.3)


def test_an_atom_leaves_the_rest_of_its_column_alone(r):
    x, Q = r.normal(size=600), column(np.linspace(-3, 3, 50))
    density = ParzenDensity().fit(column(np.r_[x, np.full(2400, 10)]))
    assert density.feature_kinds_ == ["inflated"]
    assert density.bandwidth_ == pytest.approx(width(ParzenDensity, x), rel=0.01)
    np.testing.assert_allclose(
        5 * density.pdf(Q), ParzenDensity().fit(column(x)).pdf(Q), rtol=0.03
    )


@pytest.mark.parametrize("n", [50, 1000, 20_000])
def test_an_atom_written_in_two_ways(r, n):
    X = np.where(r.random((n, 1)) < 0.4, 0.3, r.lognormal(size=(n, 1)))
    blurred = np.where((X == 0.3) & (r.random((n, 1)) < 0.5), 0.1 + 0.2, X)
    density = ParzenDensity().fit(blurred)
    assert density.feature_kinds_ == ["inflated"]
    assert density.bandwidth_ == pytest.approx(ParzenDensity().fit(X).bandwidth_)


def test_last_digits_of_large_values_merge_no_small_ones(r):
    x = np.r_[10 ** r.uniform(-30, 20, 300), 1e15, np.nextafter(1e15, np.inf)]
    assert ParzenDensity().fit(column(x)).feature_kinds_ == ["continuous"]
