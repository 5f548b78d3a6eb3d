"""Counts, atoms, labels and missing cells, with default settings."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from catalog import DENSITIES, quick
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import generators
from scipy import stats
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skdensity import (
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    StackedDensity,
    UnbiasedRiskSelector,
)
from skdensity._parzen.levels import LevelKernel

# The deep GP's chains are short here.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=DENSITIES)
def density(request):
    return quick(request.param)


@pytest.fixture(params=[ParzenDensity, HistogramDensity])
def smoother(request):
    return request.param()


def table(rng, n=400):
    town = rng.choice(["Lyon", "Nice", "Metz"], n, p=[0.5, 0.3, 0.2])
    size = rng.normal(np.where(town == "Lyon", 3, 0))
    return pd.DataFrame(
        {
            "town": town,
            "size": size,
            "children": rng.poisson(0.5 + 0.5 * (size > 2)),
            "debt": np.where(rng.random(n) < 0.4, 0, rng.lognormal(0, 0.5, n)),
        }
    )


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_counts_stay_counts(density, rng, bounds):
    X = rng.poisson(0.3, (5000, 1))
    if "bounds" in density.get_params():
        density.set_params(bounds=bounds)
    draws = density.fit(X).sample(20_000, random_state=0)
    assert density.feature_kinds_ == ["discrete"]
    assert_array_equal(draws, np.abs(draws).round())
    assert draws.mean() == pytest.approx(0.3, abs=0.02)
    assert_allclose(density.pdf([[0], [1], [1.3]]), [0.741, 0.222, 0.222], atol=0.015)
    assert_allclose(density.cdf([[-1e-6], [0], [0.99]]), [0, 0.741, 0.741], atol=0.015)
    assert_array_equal(density.ppf([0.5, 0.9]), [0, 1])


def test_exact_zeros(density, rng):
    X, fresh = np.where(
        rng.random((2, 3000, 1)) < 0.1, 0, rng.lognormal(0, 2, (2, 3000, 1))
    )
    density.fit(X)
    assert density.feature_kinds_ == ["inflated"]
    assert_allclose(density.cdf([[-1e-9], [0]]), [0, 0.1], atol=0.015)
    draws = density.sample(5000, random_state=0)
    assert draws.min() == 0
    assert np.mean(draws == 0) == pytest.approx(0.1, abs=0.02)
    positive = fresh[fresh > 0]
    truth = np.log(0.9) + stats.lognorm(2).logpdf(positive).mean()
    gap = 1.0 if isinstance(density, HistogramDensity) else 0.3
    assert density.score(positive[:, None]) > truth - gap


def test_caps(density, rng):
    density.fit(rng.normal(30, 25, (1000, 1)).clip(0, 60))
    masses = np.diff(
        density.cdf([[-np.inf], [-1e-6], [0], [60 - 1e-3], [60], [np.inf]])
    )
    assert_allclose(masses[[1, 3]], 0.115, atol=0.025)
    assert_allclose(masses[[0, 4]], 0, atol=1e-12)
    assert density.pdf([[2]]) == pytest.approx(stats.norm(30, 25).pdf(2), rel=0.6)


def test_zeros_and_ones(density, rng):
    X = (rng.random((500, 1)) < 0.3).astype(float)
    assert_allclose(density.fit(X).pdf([[0], [1]]), [1 - X.mean(), X.mean()], atol=0.01)


def test_any_coding_of_a_category_gives_the_same(density, rng):
    frame = table(rng)[["town", "size"]]
    scores = []
    for codes in [1, 2, 3], [700, -4, 12]:
        coded = frame.town.map(dict(zip(["Lyon", "Nice", "Metz"], codes, strict=True)))
        X = frame.assign(town=coded.astype("category"))
        scores.append(density.fit(X).score_samples(X))
    assert density.feature_kinds_ == ["categorical", "continuous"]
    assert_allclose(*scores, atol=1e-5)
    X = frame.assign(town=coded)
    density.set_params(feature_kinds={"town": "categorical"})
    assert_allclose(density.fit(X).score_samples(X), scores[0], atol=1e-5)


def test_what_was_never_seen_has_one_small_score(density, rng):
    frame = table(rng)[["town", "size"]]
    rows = pd.DataFrame({"town": ["Oslo", "Rome", "Metz"], "size": 0.0})
    oslo, rome, metz = density.fit(frame).score_samples(rows)
    assert -40 < oslo == rome < metz - 5


def test_missing_cells_are_integrated_out(density, rng):
    frame = table(rng)
    density.fit(frame)
    holed = frame[:30].mask(rng.random((30, 4)) < 0.4)
    holed.loc[0] = None
    expected = [
        density.marginal(list(row.index)).score_samples(frame.loc[[i], row.index])[0]
        if len(row := holed.loc[i].dropna())
        else 0
        for i in holed.index
    ]
    assert_allclose(density.score_samples(holed), expected, atol=0.02)


def test_the_mass_sums_to_one_over_levels_and_cells(smoother, rng):
    frame = table(rng).drop(columns="debt")
    x = np.linspace(-8, 12, 4001)
    cells = product(frame.town.unique(), x, range(8))
    grid = pd.DataFrame(cells, columns=frame.columns)
    assert smoother.fit(frame).pdf(grid).sum() * (x[1] - x[0]) == pytest.approx(
        1, abs=5e-3
    )


@pytest.mark.parametrize("n_queries", [5, 6000])
def test_parzen_is_the_product_of_its_kernels(rng, n_queries):
    frame = table(rng)[["town", "size"]]
    density = ParzenDensity(bandwidth=0.4).fit(frame)
    queries, rate = table(rng, n_queries)[["town", "size"]], density.level_smoothing_[0]
    shares = queries.town.map(frame.town.value_counts(normalize=True)).to_numpy()[
        :, None
    ]
    same = queries.town.to_numpy()[:, None] == frame.town.to_numpy()
    kernels = stats.norm(frame["size"], 0.4).pdf(queries["size"].to_numpy()[:, None])
    expected = (((1 - rate) * same + rate * shares) * kernels).mean(axis=1)
    assert_allclose(density.pdf(queries), expected, rtol=1e-5)


def test_a_useless_column_is_smoothed_away(rng):
    frame = table(rng, 600)[["town", "size"]].assign(
        noise=rng.choice(list("abcdef"), 600)
    )
    town, size, noise = ParzenDensity().fit(frame).level_smoothing_
    assert (town < 0.1, size, noise > 0.6) == (True, 0, True)


@given(generators, st.booleans(), st.floats(1e-6, 1), st.integers(1, 12))
def test_a_level_kernel_keeps_the_frequencies(rng, ordered, smoothing, n_levels):
    p, levels = rng.dirichlet(np.ones(n_levels)), np.arange(n_levels)
    moves = LevelKernel(p, ordered, smoothing).transitions(levels, levels[:, None])
    assert moves.min() >= 0
    assert_allclose(moves.sum(axis=1), 1)
    assert_allclose(p @ moves, p)


@pytest.mark.parametrize("make", [ParzenDensity, HistogramDensity])
def test_leaving_a_row_out(make, rng):
    frame = table(rng, 60)[["town", "size"]]
    density = make(bandwidth=1.5).fit(frame)
    scores = density.loo_score_samples()
    own = density.pdf(frame) * 60 - np.exp(scores) * 59
    if make is HistogramDensity:
        assert_allclose(own, 1 / 1.5)
    else:
        rate, shares = (
            density.level_smoothing_[0],
            frame.town.value_counts(normalize=True),
        )
        assert_allclose(
            own, (1 - rate + rate * frame.town.map(shares)) * 0.39894228 / 1.5
        )


def test_bands_of_levels_and_atoms(smoother, rng):
    frame = table(rng, 3000)
    towns = pd.DataFrame({"town": ["Lyon", "Nice", "Metz"]})
    lower, upper = smoother.fit(frame[["town"]]).density_interval(towns, 0.999)
    assert np.all(
        (lower < [0.5, 0.3, 0.2]) & (upper > [0.5, 0.3, 0.2]) & (upper < lower + 0.1)
    )
    x = np.linspace(0.5, 2, 20)[:, None]
    lower, upper = smoother.fit(frame[["debt"]].to_numpy()).density_interval(x, 0.99)
    truth = 0.6 * stats.lognorm(0.5).pdf(x[:, 0])
    assert np.mean((lower < truth) & (truth < upper)) > 0.85
    assert np.isfinite(smoother.fit(frame).density_interval(frame[:9])).all()
    assert not np.isnan(smoother.loo_score_samples()).any()


def test_conditioning_on_labels_and_atoms(density, rng):
    density.fit(table(rng, 900))
    lyon = density.conditional({"town": "Lyon", "debt": 0})
    assert lyon.feature_kinds_ == ["continuous", "discrete"]
    assert lyon.marginal("size").ppf(0.5) == pytest.approx(3, abs=0.4)
    town = density.marginal(["town", "size"]).conditional({"size": 4})
    assert town.ppf(0.5) == "Lyon"
    assert town.pdf(["Lyon", "Nice", "Metz"]).sum() == pytest.approx(1, abs=1e-4)


def test_a_given_bandwidth_leaves_numbers_continuous(smoother, rng):
    frame = table(rng)
    smoother.set_params(bandwidth=[9, 0.5, 0.25, 0.125]).fit(frame)
    assert smoother.feature_kinds_ == ["categorical", *["continuous"] * 3]
    assert_array_equal(smoother.bandwidth_[1:], [0.5, 0.25, 0.125])


@pytest.mark.parametrize("selector", [PluginBandwidth, UnbiasedRiskSelector])
@pytest.mark.parametrize("kinds", ["auto", {"children": "continuous"}])
def test_selectors_take_tables(smoother, selector, kinds, rng):
    frame = table(rng)
    piped = make_pipeline(selector(feature_kinds=kinds), smoother).fit(frame)
    nested = type(smoother)(bandwidth=selector(feature_kinds=kinds)).fit(frame)
    assert piped[0].feature_kinds_ == piped[1].feature_kinds_ == nested.feature_kinds_
    assert piped[0].bandwidth_.shape == (4,)
    assert_allclose(piped.score_samples(frame), nested.score_samples(frame))


def test_searches_and_foreign_members_take_tables(rng):
    frame, fresh = table(rng), table(rng)
    search = GridSearchCV(ParzenDensity(), {"bandwidth_factor": [0.05, 1]}, cv=2)
    assert search.fit(frame).best_params_ == {"bandwidth_factor": 1}
    stack = StackedDensity([search, GaussianMixture(2)], cv=2, random_state=0).fit(
        frame
    )
    assert stack.score(fresh) > search.score(fresh) - 0.1
    assert set(stack.sample(200, random_state=0).town) == set(frame.town)
