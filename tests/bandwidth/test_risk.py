import numpy as np
import pytest
from r_values import LINES, PLANES
from reference import LAWS
from scipy import stats

from skdensity import HistogramDensity, UnbiasedRiskSelector


def notes_risk(X, n_bins):
    n, d = X.shape
    shares = np.histogramdd(X, n_bins, [(0, 1)] * d)[0] / n
    return (2 - (n + 1) * (shares**2).sum()) / (n - 1) * n_bins**d


def test_the_grid_and_the_risk_are_those_of_the_notes(rng):
    X = rng.beta(2, 5, (100, 1))
    selector = UnbiasedRiskSelector(bounds=(0, 1)).fit(X)
    n_bins = sorted({int(100 / 1.2**m) for m in range(26)}, reverse=True)
    assert len(n_bins) == 21
    np.testing.assert_allclose(1 / selector.candidates_[:, 0], n_bins)
    np.testing.assert_allclose(selector.risk_, [notes_risk(X, k) for k in n_bins])
    best = n_bins[np.argmin(selector.risk_)]
    np.testing.assert_allclose(
        HistogramDensity(bounds=(0, 1)).fit(X).bin_edges_[0],
        np.linspace(0, 1, best + 1),
    )


@pytest.mark.parametrize(("n", "d"), [(20_000, 1), (500, 2), (500, 3)])
def test_histogram_risk_in_any_size_and_dimension(rng, n, d):
    X = rng.beta(2, 5, (n, d))
    selector = UnbiasedRiskSelector(bounds=(0, 1)).fit(X)
    np.testing.assert_allclose(
        selector.risk_,
        [notes_risk(X, round(1 / h)) for h in selector.candidates_[:, 0]],
    )


def test_histogram_risk_is_unbiased(rng):
    n, law = 100, stats.beta(2, 5)
    selector = UnbiasedRiskSelector(bounds=(0, 1), candidates=[0.1, 0.02])
    estimates = np.array(
        [selector.fit(rng.beta(2, 5, (n, 1))).risk_ for _ in range(1500)]
    )
    for k, column in zip((10, 50), estimates.T, strict=True):
        shares = np.diff(law.cdf(np.linspace(0, 1, k + 1)))
        exact = k / n * (1 - (n + 1) * shares @ shares)
        assert abs(column.mean() - exact) < 3.5 * stats.sem(column)


def test_kernel_risk_is_unbiased(rng):
    n, h = 20, 0.5
    selector = UnbiasedRiskSelector(family="gaussian", candidates=[h])
    estimates = [selector.fit(rng.normal(size=(n, 1))).risk_[0] for _ in range(1000)]
    at_zero = stats.norm(scale=np.sqrt([2 * h**2, 2 + 2 * h**2, 2 + h**2])).pdf(0)
    assert abs(np.mean(estimates) - at_zero @ [1 / n, 1 - 1 / n, -2]) < 3.5 * stats.sem(
        estimates
    )


@pytest.mark.parametrize("kernel", LAWS)
@pytest.mark.parametrize("d", [1, 2, 4])
def test_kernel_risk_is_cross_validation(rng, kernel, d):
    n, h, law = 80, 0.6, LAWS[kernel]
    X = rng.normal(size=(n, d))
    mesh = np.arange(-15, 15, 0.002)
    convolved = np.convolve(law.pdf(mesh), law.pdf(mesh), "same") * 0.002
    u = (X[:, None] - X) / h
    left_out = law.pdf(u).prod(axis=2)[~np.eye(n, dtype=bool)].mean()
    expected = (
        np.interp(u, mesh - 0.002, convolved).prod(axis=2).mean() - 2 * left_out
    ) / h**d
    found = UnbiasedRiskSelector(family=kernel, candidates=[h]).fit(X).risk_
    assert found == pytest.approx(
        expected, rel=0.02 if kernel in {"tophat", "exponential"} else 0.003
    )


@pytest.mark.parametrize(("x", "r"), LINES)
def test_one_feature_matches_r(x, r):
    selector = UnbiasedRiskSelector(family="gaussian").fit(x[:, None])
    assert selector.bandwidth_ == pytest.approx(r["ucv"], rel=0.01)
    assert selector.bandwidth_ == pytest.approx(r["lscv"], rel=0.002)
    assert selector.bandwidth_ == selector.candidates_[selector.risk_.argmin()]


@pytest.mark.parametrize(("X", "r"), PLANES)
@pytest.mark.parametrize(
    ("structure", "name"), [("auto", "Hlscv"), ("diagonal", "Hlscv_diag")]
)
def test_two_features_match_r(X, r, structure, name):
    selector = UnbiasedRiskSelector(family="gaussian", structure=structure).fit(X)
    np.testing.assert_allclose(selector.bandwidth_matrix_, r[name], rtol=0.01)


@pytest.mark.parametrize("family", ["histogram", "gaussian"])
def test_ratio_sets_the_grid(z, family):
    coarse, fine = (
        len(UnbiasedRiskSelector(family=family, ratio=r).fit(z).risk_) for r in (2, 1.1)
    )
    assert fine > 3 * coarse
