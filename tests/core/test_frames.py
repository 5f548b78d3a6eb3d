"""Frames and arrays of every dtype, in and out."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from skdensity import HistogramDensity, ParzenDensity, PluginBandwidth

N = 200
LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": pd.DataFrame.convert_dtypes,
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


@pytest.fixture
def frame(rng):
    days = pd.to_timedelta(rng.normal(0, 30, N), "D").round("s")
    return pd.DataFrame(
        {
            "x": rng.normal(size=N),
            "count": rng.poisson(1, N),
            "text": rng.choice(["a", "b", "_c $1"], N),
            "flag": rng.random(N) < 0.3,
            "kind": pd.Categorical(rng.choice(["u", "v"], N)),
            "when": pd.Timestamp("2020-06-01", tz="Asia/Tokyo") + days,
            "wait": pd.to_timedelta(rng.gamma(3, size=N), "h").round("s"),
        }
    )


def dtypes(X):
    return list(X.schema.types if isinstance(X, pa.Table) else X.dtypes)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_same_and_gets_its_own_back(frame, library):
    X, reference = LIBRARIES[library](frame), ParzenDensity().fit(frame)
    density = ParzenDensity().fit(X)
    assert density.feature_kinds_ == [
        "continuous",
        "discrete",
        *["categorical"] * 3,
        "continuous",
        "continuous",
    ]
    assert list(density.feature_names_in_) == list(frame)
    assert_allclose(density.score_samples(X), reference.score_samples(frame))
    assert_allclose(density.score_samples(frame), reference.score_samples(frame))
    draws = density.sample(300, random_state=0)
    assert (type(draws), draws.shape, dtypes(draws)) == (type(X), (300, 7), dtypes(X))
    assert density.score(draws) == pytest.approx(
        reference.score(reference.sample(300, 0))
    )
    assert density.sample(0).shape == (0, 7)

    holed = frame.convert_dtypes().mask(np.eye(N, 7, dtype=bool))
    scores = density.score_samples(LIBRARIES[library](holed))
    for j, name in enumerate(frame):
        rest = frame.drop(columns=name)
        assert scores[j] == pytest.approx(
            reference.marginal(list(rest)).score(rest[j : j + 1])
        )


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_selector_hands_a_table_over(frame, library):
    X = LIBRARIES[library](frame)
    piped = make_pipeline(PluginBandwidth(method="scott"), ParzenDensity()).fit(X)
    assert_allclose(
        piped.score_samples(X), ParzenDensity(bandwidth="scott").fit(X).score_samples(X)
    )


def test_times_are_days(frame):
    density = ParzenDensity().fit(frame["when"])
    days = ((frame.when - frame.when[0]) / pd.Timedelta(days=1)).to_frame()
    assert_allclose(
        density.score_samples(frame.when), ParzenDensity().fit(days).score_samples(days)
    )
    median = density.ppf(0.5)
    assert str(median.tz) == "Asia/Tokyo"
    assert abs(median - frame.when.median()) < pd.Timedelta(days=4)
    assert density.cdf(
        pd.Series([median], name="when").dt.tz_convert("UTC")
    ) == pytest.approx(0.5)
    with pytest.raises(ValueError, match=r"'when'.*zone"):
        density.pdf(frame.when.dt.tz_localize(None))
    with pytest.raises(ValueError, match="must hold dates in column 'when'"):
        density.pdf(days)


def test_durations_keep_their_nanoseconds(rng):
    waits = pd.Series(pd.to_timedelta(rng.normal(500, 50, N).round(), "ns"))
    assert ParzenDensity().fit(waits).sample(999, 0)[0].mean().value == pytest.approx(
        500, abs=15
    )


def test_bounds_and_conditions_by_name(frame):
    start = frame.when.min()
    bounds = {"wait": (dt.timedelta(0), None), "when": (start, None), "x": (-4, 4)}
    density = ParzenDensity(bounds=bounds, periodic={"x": True}).fit(frame)
    draws = density.sample(3000, random_state=0)
    assert draws.wait.min() >= dt.timedelta(0)
    assert draws.when.min() >= start
    given = density.conditional({"when": "2020-06-03", "flag": True, "text": "_c $1"})
    assert list(given.sample(2)) == ["x", "count", "kind", "wait"]
    with pytest.raises(ValueError, match="Unknown feature 'y'"):
        ParzenDensity(bounds={"y": (0, 1)}).fit(frame)
    with pytest.raises(ValueError, match="'text' holds labels"):
        ParzenDensity(bounds={"text": (0, 1)}).fit(frame)


@pytest.mark.parametrize("make", [pd.Series, pl.Series, pa.array])
def test_a_series_is_a_column(z, make):
    x = make(z[:, 0])
    assert_array_equal(ParzenDensity().fit(x).pdf(x), ParzenDensity().fit(z).pdf(z))


def test_arrays_and_lists(rng):
    rows = [[rng.normal(), "ab"[k % 2], dt.date(2020, 1, 1 + k % 28)] for k in range(N)]
    density = HistogramDensity().fit(rows)
    number, label, day = density.sample(1, random_state=0)[0]
    assert (type(number), type(label), type(day)) == (float, str, dt.date)
    assert np.isfinite(density.score_samples([[None, "a", None]])).all()
    for X in np.array([["a"], ["b"]] * 5), np.array([[True], [False]] * 5):
        assert ParzenDensity().fit(X).sample(3).dtype == X.dtype
    days = np.datetime64("2020-01-01") + rng.integers(0, 400, (N, 1)).astype("m8[D]")
    assert ParzenDensity().fit(days).sample(3).dtype == days.dtype
    assert ParzenDensity().fit([[Decimal(k) / 7] for k in range(50)]).ppf(
        0.5
    ) == pytest.approx(3.5)


def test_numbers_stay_an_array_unless_a_frame_is_asked_for(frame, z):
    density = ParzenDensity().fit(frame[["x", "count"]])
    assert density.sample(2).dtype == float
    assert dtypes(density.sample(2, as_frame=True)) == dtypes(frame[["x", "count"]])
    assert list(ParzenDensity().fit(z).sample(2, as_frame=True)) == [0]
    assert ParzenDensity().fit(frame).sample(2, as_frame=False).dtype == object


def test_ordered_categories_are_discrete(rng):
    order = ["low", "mid", "unused", "high"]
    X = pd.Series(pd.Categorical(rng.choice(["low", "mid", "high"], 900), order, True))
    density = ParzenDensity().fit(X)
    assert density.feature_kinds_ == ["discrete"]
    assert list(density.ppf([0.1, 0.5, 0.9])) == ["low", "mid", "high"]
    assert density.cdf([["mid"]]) == pytest.approx(np.mean(X <= "mid"))


def test_masked_cells_are_missing(rng):
    X = rng.normal(size=(N, 2))
    density = ParzenDensity().fit(X)
    for rows in X[:1], X[:1].astype(int):
        masked = np.ma.masked_array(rows, [[False, True]])
        assert density.pdf(masked) == pytest.approx(density.marginal(0).pdf(rows[:, 0]))


def test_continuous_reads_labels_as_numbers(z):
    X = pd.DataFrame({"text": z[:, 0].astype(str), "flag": z[::-1, 0] > 0})
    density = ParzenDensity(feature_kinds="continuous")
    assert_allclose(
        density.fit(X).score(X), density.fit(X.astype(float)).score(X.astype(float))
    )
    with pytest.raises(ValueError, match="not numbers in column 'text'"):
        density.fit(X.assign(text="n/a"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"id{k}" for k in range(N)], "column 'bad': identifiers"),
        ([None] * N, "NaN in column 'bad'.*MixtureDensity"),
        (1_700_000_000_000_000_000 + np.arange(N), "'bad'.*lose their precision"),
        (pd.date_range("2020", periods=N, freq="ns"), "'bad'.*lose their precision"),
    ],
    ids=["identifiers", "empty", "huge", "instants"],
)
def test_a_hopeless_column_is_named(frame, column, message):
    for estimator in ParzenDensity(), HistogramDensity(), PluginBandwidth():
        with pytest.raises(ValueError, match=message):
            estimator.fit(frame.assign(bad=column))


def test_masked_weights_are_named(z):
    with pytest.raises(ValueError, match="masked"):
        ParzenDensity().fit(z, sample_weight=np.ma.masked_less(z[:, 0], 0))


def test_a_stream_refuses_labels(frame):
    with pytest.raises(ValueError, match="continuous columns only"):
        HistogramDensity(bandwidth=1).partial_fit(frame)
