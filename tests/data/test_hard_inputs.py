"""Data as users have it, with default settings. Any warning that is not expected fails."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from reference import mass
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skdensity import (
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    UnbiasedRiskSelector,
)
from skdensity.exceptions import DegenerateDataWarning


@pytest.fixture(
    params=[
        ParzenDensity(),
        ParzenDensity(bandwidth=UnbiasedRiskSelector()),
        HistogramDensity(),
        HistogramDensity(bandwidth=PluginBandwidth()),
    ],
    ids=["parzen", "parzen-risk", "histogram", "histogram-plugin"],
)
def density(request):
    return clone(request.param)


def at(density, x):
    return density.pdf([np.atleast_1d(x)])[0]


def fit_degenerate(density, X, match):
    with pytest.warns(DegenerateDataWarning, match=match) as caught:
        density.fit(X)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isfinite(density.score_samples(X)).all()
    return density


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1.7e9), (1e-200, 0), (1e200, 0)]
)
def test_units(density, z, scale, shift):
    expected = density.fit(z).score_samples(z) - np.log(scale)
    moved = z * scale + shift
    np.testing.assert_allclose(
        density.fit(moved).score_samples(moved), expected, atol=1e-5
    )


@pytest.mark.parametrize("outlier", [1e9, -1e9, 1e299])
@pytest.mark.parametrize("d", [1, 2, 5])
def test_an_outlier_moves_nothing(density, rng, outlier, d):
    X = rng.normal(size=(500, d))
    clean = clone(density).fit(X)
    density.fit(np.vstack([X, np.full(d, outlier)]))
    np.testing.assert_allclose(density.bandwidth_, clean.bandwidth_, rtol=0.05)
    assert at(density, np.zeros(d)) == pytest.approx(at(clean, np.zeros(d)), rel=0.1)
    assert at(density, np.full(d, outlier)) > 0


def test_heavy_tails(density, rng):
    assert at(density.fit(rng.standard_cauchy((2000, 1))), 0) == pytest.approx(
        0.318, abs=0.05
    )


@pytest.mark.parametrize("distance", [80, 1e6])
def test_distant_clusters(density, z, distance):
    assert at(density.fit(np.r_[z, z[::-1] * 0.99 + distance]), 0) == pytest.approx(
        0.19, abs=0.03
    )


@pytest.mark.parametrize("distance", [80, 1e6])
def test_distant_clusters_in_the_plane(density, rng, distance):
    X = rng.normal(size=(2000, 2)) + distance * (np.arange(2000) % 2)[:, None]
    assert density.fit(X).pdf(rng.uniform(-0.5, 0.5, (100, 2))).mean() == pytest.approx(
        0.07, abs=0.02
    )


ROUNDINGS = {
    "whole": np.round,
    "tenths": lambda x: x.round(1),
    "float32": lambda x: x.round(1).astype(np.float32),
    "offset float32": lambda x: (
        (x.round(1) + 1000).astype(np.float32).astype(float) - 1000
    ),
    "noisy": lambda x: x.round(1) + 1e-13 * x,
    "differences": lambda x: (x.round(1) + 1e6 * x) - 1e6 * x,
    "converted": lambda x: ((x * 9).round() / 1.8).round(1) / 5,
    "imputed": lambda x: np.where(np.arange(len(x))[:, None] % 100, x.round(1), 0.0123),
    "heaped": lambda x: np.where(
        np.arange(len(x))[:, None] % 3, x.round(1), (2 * x).round() / 2
    ),
    "partly rounded": lambda x: np.where(
        np.arange(len(x))[:, None] % 4, x, (2 * x).round() / 2
    ),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("n", "d"), [(500, 1), (20_000, 1), (5000, 2)])
def test_rounding_leaves_no_comb(density, rng, rounding, n, d):
    x = np.linspace(-2, 2, 801)
    density.set_params(feature_kinds="continuous")
    error = density.fit(ROUNDINGS[rounding](rng.normal(size=(n, d)))).marginal(0).pdf(
        x
    ) - stats.norm.pdf(x)
    steps = isinstance(density, HistogramDensity)
    assert np.abs(error).max() < (0.19 if steps else 0.06)
    assert np.abs(error).mean() < (0.07 if steps else 0.03)


@pytest.mark.parametrize(
    "kernel", ["tophat", "epanechnikov", "triangular", "exponential"]
)
def test_no_kernel_shows_the_lattice(rng, kernel):
    X, x = rng.integers(0, 30, (200_000, 1)), np.linspace(10, 20, 998)[:, None]
    np.testing.assert_allclose(
        ParzenDensity(kernel=kernel).fit(X).pdf(x), 1 / 30, rtol=0.12
    )


def test_histogram_edges_fall_between_rounded_values(z):
    edges = HistogramDensity().fit(z.round(1).astype(np.float32)).bin_edges_[0]
    np.testing.assert_allclose(edges * 10 % 1, 0.5, atol=1e-3)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_duplicates_do_not_shrink_the_bandwidth(density, rng, d):
    X = rng.normal(size=(500, d))
    distinct = clone(density).fit(X).bandwidth_
    np.testing.assert_allclose(density.fit(np.r_[X, X]).bandwidth_, distinct, rtol=0.03)
    for weights in (
        rng.multinomial(500, np.full(500, 0.002)),
        rng.integers(1000, 5000, 500),
    ):
        ratio = density.fit(X, sample_weight=weights).bandwidth_ / distinct
        assert 0.55 < stats.gmean(ratio) < 1.7


def test_an_atom_in_a_continuous_column(density, z):
    X = pd.DataFrame({"claims": np.r_[np.zeros(2000), z[:, 0]]})
    marginal = density.set_params(feature_kinds="continuous").fit(X).marginal(0)
    assert mass(marginal, -10, 10) == pytest.approx(1, abs=1e-3)
    assert at(marginal, 1) == pytest.approx(0.2 * 0.242, rel=0.3)


def test_no_interquartile_range(density):
    X = np.r_[np.full(20, 2.0), 3, 4, 6][:, None]
    assert 0.3 <= density.set_params(feature_kinds="continuous").fit(X).bandwidth_ <= 4


def test_values_equal_but_for_noise(density):
    X = np.r_[0, np.full(20, 0.3), np.full(20, 0.1 + 0.2), 1][:, None]
    assert 0.05 < density.set_params(feature_kinds="continuous").fit(X).bandwidth_ < 2


def test_constant_continuous_columns(density, z):
    density.set_params(feature_kinds="continuous")
    assert mass(
        fit_degenerate(density, [[3.0]], "column 0: a single value"), -9, 15
    ) == pytest.approx(1, abs=1e-3)
    alone = clone(density).fit(z).bandwidth_
    frame = pd.DataFrame({"x": z[:, 0], "year": 2020})
    assert (
        fit_degenerate(density, frame, "column 'year': a single value").bandwidth_[0]
        == alone
    )


@pytest.mark.parametrize("slope", [1, -1, 0.3, 7.7, 1e-9, 1e9])
def test_collinear_columns(z, slope):
    X = np.c_[z, slope * z + 2]
    for density in ParzenDensity(), HistogramDensity():
        fit_degenerate(density, X, "column 0, column 1: collinear")


def test_fewer_rows_than_features(density, rng):
    X = rng.normal(size=(3, 5))
    assert np.isfinite(density.fit(X).score_samples(X)).all()


@pytest.mark.parametrize(
    ("estimator", "d"),
    [
        (HistogramDensity(), 12),
        (HistogramDensity(bins=10), 12),
        (HistogramDensity(bandwidth=1e-9), 1),
    ],
)
def test_only_occupied_cells_are_stored(rng, estimator, d):
    X = np.vstack([rng.normal(size=(1000, d)), np.full(d, 1e9)])
    tracemalloc.start()
    assert np.isfinite(estimator.fit(X).score_samples(X)).all()
    assert len(estimator.bin_edges_[0]) < 2100
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


def test_zero_weights_are_dropped_rows(density, z):
    expected = clone(density).fit(z[::2]).score_samples(z)
    np.testing.assert_allclose(
        density.fit(z, sample_weight=0.3 * (np.arange(500) % 2 == 0)).score_samples(z),
        expected,
    )
    np.testing.assert_array_equal(
        density.fit(z, sample_weight=np.eye(500)[7]).pdf(z),
        clone(density).fit(z[[7]]).pdf(z),
    )


@pytest.mark.parametrize("factor", [1e307, 1e-307])
def test_the_scale_of_weights_is_immaterial(density, z, rng, factor):
    weights = rng.uniform(1, 2, 500)
    expected = density.fit(z, sample_weight=weights).score(z, sample_weight=weights)
    assert density.fit(z, sample_weight=factor * weights).score(
        z, sample_weight=factor * weights
    ) == pytest.approx(expected)


ROWS = [[0.0], [1.0], [3.0]]


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        (ROWS, [1, -1, 1], "non-negative.*row 1"),
        (ROWS, [1, np.nan, 1], "NaN; row 1"),
        (ROWS, [0, 0, 0], "all zero"),
        (ROWS, [1, 1], "one value per row"),
        (
            pd.DataFrame({"a": [1, 2], "b": [1, np.nan]}),
            None,
            "NaN in column 'b', row 1.*impute",
        ),
        ([[1.0], [np.inf]], None, "inf in column 0"),
        (np.ma.masked_greater(ROWS, 2), None, "masked"),
        ([0.0, 1.0, 3.0], None, "reshape"),
        (
            pd.DataFrame({"day": pd.to_datetime(["2020-01-01", None])}),
            None,
            "NaN in column 'day'.*MixtureDensity",
        ),
    ],
)
def test_bad_input_is_named_and_loses_nothing(density, z, X, weights, message):
    for estimator in density, PluginBandwidth(), UnbiasedRiskSelector():
        with pytest.raises(ValueError, match=message):
            estimator.fit(X, sample_weight=weights)
        assert not [name for name in vars(estimator) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        density.pdf(z)
    before = density.fit(z).pdf(z)
    with pytest.raises(ValueError, match=message):
        density.fit(X, sample_weight=weights)
    np.testing.assert_array_equal(density.pdf(z), before)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ParzenDensity(bandwidth=-1), "bandwidth must be a positive"),
        (ParzenDensity(bandwidth=[1, 2, 3]), "each of the 2 features"),
        (ParzenDensity(bandwidth="sj"), "sheather-jones"),
        (ParzenDensity(bandwidth=[[1, 2], [2, 1]]), "positive definite"),
        (ParzenDensity(bandwidth=1e-300), "below the limit"),
        (ParzenDensity(bandwidth=1e9, bounds=(-9, 9)), "20 times the width"),
        (ParzenDensity(bandwidth_factor=0), "bandwidth_factor must"),
        (ParzenDensity(adaptive=2), "adaptive must"),
        (ParzenDensity(rtol=-1), "rtol must"),
        (ParzenDensity(kernel="tophat", algorithm="grid"), "does not serve"),
        (ParzenDensity(periodic=True), "needs finite bounds"),
        (ParzenDensity(bounds=(1, 0)), "low < high"),
        (ParzenDensity(bounds=[(0, 1)] * 3), "each of the 2 features"),
        (HistogramDensity(bounds=(0, None)), "outside bounds.*column 0"),
        (HistogramDensity(bandwidth=1e-300), "below the limit"),
        (HistogramDensity(bins=10**12), "at most 1e\\+07"),
        (HistogramDensity(bins=[3.0, 2.0, 1.0]), "increasing edges"),
        (HistogramDensity(bins=5, bandwidth=1), "not both"),
        (PluginBandwidth(method="best"), "method must"),
        (PluginBandwidth(family="box"), "family must"),
        (UnbiasedRiskSelector(ratio=1), "ratio must"),
        (UnbiasedRiskSelector(candidates=[0]), "candidates must"),
    ],
)
def test_bad_parameters(estimator, message, rng):
    with pytest.raises(ValueError, match=message):
        estimator.fit(rng.normal(size=(50, 2)))


def test_containers_and_dtypes(density, rng, tmp_path):
    X = rng.integers(0, 50, (300, 2)).astype(float)
    expected = clone(density).fit(X).score_samples(X)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for same in (
        X.astype(np.uint8),
        X.astype(np.float32),
        np.asfortranarray(X),
        mapped,
        X.tolist(),
        pd.DataFrame(X).astype("Int64"),
    ):
        np.testing.assert_allclose(
            density.fit(same).score_samples(same), expected, rtol=1e-9
        )


def test_changing_the_data_after_fit_changes_nothing(density, z):
    X, weights = z.copy(), np.arange(500.0) % 3 + 1
    expected = clone(density).fit(X, sample_weight=weights).loo_score_samples()
    density.fit(X, sample_weight=weights)
    np.testing.assert_array_equal(X, z)
    X[:], weights[:] = 0, 1
    np.testing.assert_array_equal(density.loo_score_samples(), expected)


def test_reordered_columns(density, rng):
    frame = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    with pytest.raises(ValueError, match="feature names should match"):
        density.fit(frame).score_samples(frame[["b", "a"]])


def test_a_bound_is_not_halved(density):
    density.set_params(bounds=(0, None))
    edge = [
        at(density.fit(np.random.default_rng(seed).exponential(size=(2000, 1))), 0)
        for seed in range(60)
    ]
    assert np.mean(edge) == pytest.approx(1, abs=0.1)
    assert at(density, -1e-9) == density.cdf([[0]]) == density.ppf(0) == 0
    assert density.sample(10_000, random_state=0).min() >= 0
    assert mass(density, 0, 20) == pytest.approx(1, abs=1e-3)


def test_angles(rng):
    angles = rng.vonmises(0, 4, (2000, 1)) % (2 * np.pi)
    density = ParzenDensity(bounds=(0, 2 * np.pi), periodic=True).fit(angles)
    assert at(density, 0) == pytest.approx(at(density, 2 * np.pi), rel=1e-9)
    assert at(density, 0) == pytest.approx(0.77, abs=0.06)
