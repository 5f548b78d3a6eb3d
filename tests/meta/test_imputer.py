import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.mixture import GaussianMixture

from skdensity import DensityImputer, ParzenDensity


def correlated(n=800):
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal(np.zeros(3), 0.2 * np.eye(3) + 0.8, n)
    holed = X.copy()
    holed[(X[:, 0] > 0) & (rng.random(n) < 0.7), 1:] = (
        np.nan
    )  # not completely at random
    return X, holed


@pytest.mark.parametrize("estimator", [None, GaussianMixture()])
def test_normal_rows_get_their_conditional_laws(estimator):
    X, holed = correlated()
    imputer, gaps = DensityImputer(estimator).fit(holed), np.isnan(holed[:, 1])
    for strategy in "median", "mean":
        filled = imputer.set_params(strategy=strategy).transform(holed)
        np.testing.assert_array_equal(filled[~np.isnan(holed)], X[~np.isnan(holed)])
        assert np.abs(filled[gaps, 1] - 0.8 * X[gaps, 0]).mean() < 0.12
    drawn = imputer.set_params(strategy="sample").transform(holed)
    residuals = drawn[gaps, 1:] - 0.8 * X[gaps, :1]
    np.testing.assert_allclose(
        np.cov(residuals.T), [[0.36, 0.16], [0.16, 0.36]], atol=0.1
    )
    np.testing.assert_array_equal(drawn, imputer.transform(holed))
    assert np.isnan(holed[gaps, 1]).all()


def test_batched_medians_equal_looped_ones():
    X = correlated(150)[0]
    imputer, rows = DensityImputer(ParzenDensity()).fit(X), X[:5].copy()
    rows[:, 1] = np.nan
    looped = [imputer.estimator_.conditional({0: a, 2: c}).ppf(0.5) for a, _, c in rows]
    np.testing.assert_allclose(imputer.transform(rows)[:, 1], looped, atol=1e-5)


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    big = rng.random(300) < 0.5
    frame = pd.DataFrame(
        {
            "weight": rng.normal(2 + 8 * big),
            "kind": pd.Categorical(np.where(big, "crate", "box")),
            "town": np.where(big, "Lyon", "Metz"),
            "items": pd.array(rng.poisson(1 + 20 * big), dtype="Int64"),
            "sent": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.normal(300 * big, 9), "D"),
        }
    ).set_axis(np.arange(300) // 2)
    return frame, DensityImputer().fit(frame.mask(rng.random(frame.shape) < 0.1))


@pytest.mark.parametrize("strategy", ["median", "mean", "sample"])
@pytest.mark.parametrize("n_rows", [1, 40])
def test_a_frame_keeps_its_dtypes_and_index(shop, strategy, n_rows):
    frame, imputer = shop[0][:n_rows], shop[1].set_params(strategy=strategy)
    gaps = np.random.default_rng(1).random(frame.shape) < 0.25
    gaps[0] = [False, True, True, True, True]
    filled = imputer.transform(frame.mask(gaps))
    pd.testing.assert_frame_equal(filled.mask(gaps), frame.mask(gaps))
    assert not filled.isna().any(axis=None)
    assert (filled[["kind", "town"]] == frame[["kind", "town"]]).mean(axis=None) > 0.95
    assert (filled["sent"] - frame["sent"]).abs().median() < pd.Timedelta(days=40)


def test_labels_never_seen_are_kept(shop):
    frame, imputer = shop[0], shop[1].set_params(strategy="median")
    rows = frame[frame["kind"] == "crate"][:2].assign(
        town=["Nice", None], kind=pd.Categorical([None, "bag"])
    )
    filled = imputer.transform(rows)
    assert filled[["kind", "town"]].to_numpy().tolist() == [
        ["crate", "Nice"],
        ["bag", "Lyon"],
    ]


def test_other_containers(rng):
    x = rng.normal(size=120)
    signs = np.where(x > 0, "up", "down").tolist()
    frame = pl.DataFrame({"x": [2.0, None, *x[2:]], "sign": [None, "down", *signs[2:]]})
    filled = DensityImputer().fit_transform(frame)
    assert filled.schema == frame.schema
    assert filled[0, "sign"] == "up"
    assert filled[1, "x"] < 0
    cells = DensityImputer().fit_transform(np.array(frame.rows(), dtype=object))
    assert cells.tolist() == [*map(list, filled.rows())]


def test_bad_input(z):
    with pytest.raises(ValueError, match="strategy must be one of"):
        DensityImputer(strategy="mode").fit(z)
    with pytest.raises(ValueError, match="Every value of column 1"):
        DensityImputer().fit(np.c_[z, z * np.nan])


@pytest.mark.parametrize("verbose", [False, True])
def test_progress_of_the_fit(verbose, capsys):
    DensityImputer(verbose=verbose).fit(np.random.default_rng(0).normal(size=(60, 2)))
    assert bool(capsys.readouterr().err) == verbose
