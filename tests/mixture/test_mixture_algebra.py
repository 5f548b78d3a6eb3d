"""The pieces of the mixture estimator, each against an independent formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp
from sklearn.covariance import LedoitWolf

from skdensity._data.column import Column
from skdensity._mixture import shapes
from skdensity._mixture.columns import Axis
from skdensity._mixture.em import Shares, expect, maximise
from skdensity._mixture.incomplete import draw_missing
from skdensity._mixture.lattice import find_lattice
from skdensity._mixture.margins import Margin, read_margin
from skdensity._mixture.member import Member, Query
from skdensity._mixture.moments import Moments
from skdensity._mixture.sections import student_cdf
from skdensity._mixture.shrinkage import shrink
from skdensity._mixture.students import DEGREES, Students
from skdensity._mixture.warps import Warp

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
warps = st.sampled_from([Margin.straight, Margin.johnson, Margin.coarse, Margin.fine])


def components(rng, k, d):
    roots = rng.normal(size=(k, d, d + 2))
    return rng.normal(size=(k, d)), roots @ roots.mT / d


def identity(d):
    return Warp([np.tile([-2.0, -1, 1, 2], (2, 1))] * d)


@given(generators, warps, st.sampled_from([3, 40, 1000]))
def test_a_warp_rises_with_the_slope_that_it_states(rng, kind, n):
    x = np.r_[rng.lognormal(size=n), rng.uniform(2, 2.01, n // 3)]
    warp = Warp([kind(read_margin(x, np.ones(len(x)), 0))])
    warp = warp.within(np.zeros(1), np.full(1, np.inf))
    points = np.sort(rng.lognormal(0, 1.5, 200))[:, None]
    z, log_slopes = warp.forward(points)
    assert np.all(np.diff(z[:, 0]) > 0)
    assert_allclose(warp.inverse(z), points, rtol=1e-8)
    rises = warp.forward(points * (1 + 1e-8))[0] - z
    assert_allclose(rises / (1e-8 * points), np.exp(log_slopes), rtol=0.01)
    assert warp.forward(np.zeros((1, 1)))[0] < -50


@given(generators, warps)
def test_nodes_integrate_a_cell(rng, kind):
    x = rng.poisson(1.5, 500).astype(float)
    warp = Warp([kind(read_margin(x, np.ones(500), 1))])
    cells, levels = np.arange(5.0)[:, None], (np.arange(2000)[:, None] + 0.5) / 2000
    Z, log_weights = warp.nodes(cells, np.ones(1), levels)
    low, high = (stats.norm.cdf(warp.forward(cells + side)[0]) for side in (-0.5, 0.5))
    masses = (np.exp(log_weights) * stats.norm.pdf(Z)).mean(axis=0)
    assert_allclose(masses, high - low, rtol=1e-3)


@given(generators, st.integers(1, 9), st.sampled_from([0, 0.2, 0.7]), st.booleans())
def test_missing_cells_and_states_are_integrated_out(rng, d, share, one_pattern):
    (means, covariances), weights = components(rng, 3, d), rng.dirichlet([2] * 3)
    rates, shifts = rng.dirichlet([2] * 3, 3), rng.normal(size=(3, d))
    mixture = Students.pack(weights, means, covariances, rates, np.r_[0, 3], shifts)
    Z, slots = rng.normal(size=(1200, d)), rng.integers(-1, 3, (1200, 1))
    Z[np.broadcast_to(rng.random((1 if one_pattern else 1200, d)) < share, Z.shape)] = (
        np.nan
    )

    def term(z, k, state):
        seen = ~np.isnan(z)
        if not seen.any():
            return np.log(weights[k] * rates[k, state])
        block = covariances[k][np.ix_(seen, seen)]
        law = stats.multivariate_t((means[k] + shifts[state])[seen], block, DEGREES)
        return np.log(weights[k] * rates[k, state]) + law.logpdf(z[seen])

    expected = [
        logsumexp(
            [term(z, k, s) for k in range(3) for s in range(3) if state in {s, -1}]
        )
        for z, state in zip(Z[:6], slots[:6, 0], strict=True)
    ]
    found = Member(identity(d), mixture).log_pdf(Query(slots, Z, np.zeros(d)))
    assert_allclose(found[:6], expected, atol=1e-4)


def test_missing_cells_are_drawn_from_the_conditional_student_law(rng):
    means, (covariance,) = components(rng, 1, 3)
    row, which = np.array([[np.nan, 4.0, np.nan]]), np.zeros(20_000, int)
    precisions = np.linalg.inv(covariance)[None]
    draws = draw_missing(row, means, precisions, np.zeros(1, int), 6, rng, which)
    offset, slope = 4 - means[0, 1], covariance[2, 1] / covariance[1, 1]
    variance = covariance[2, 2] - slope * covariance[2, 1]
    variance *= (6 + offset**2 / covariance[1, 1]) / 7
    law = stats.t(7, means[0, 2] + slope * offset, np.sqrt(variance))
    assert np.all(draws[:, 1] == 4)
    assert stats.kstest(draws[:, 2], law.cdf).pvalue > 0.001


@pytest.mark.parametrize("d", [2, 40])  # with the products, and without
def test_one_step_of_em_by_hand(rng, d):
    Z, counts = rng.normal(size=(300, d)), rng.integers(1, 4, 300) * 1.0
    start = rng.dirichlet([1, 1], 300).T * counts
    fitted = maximise(
        Moments(Z), Shares(start, start), lambda S, n: S / n[:, None, None]
    )
    assert_allclose(fitted.means[1], np.average(Z, 0, start[1]), atol=1e-9)
    assert_allclose(
        fitted.covariances[1], np.cov(Z.T, aweights=start[1], ddof=0), atol=1e-8
    )
    pairs = list(zip(fitted.means, fitted.covariances, strict=True))
    for degrees in 5, np.inf:
        terms = [stats.multivariate_t(m, S, degrees).logpdf(Z) for m, S in pairs]
        shares = expect(Moments(Z), counts, fitted, np.zeros((2, 1)), degrees)
        assert_allclose(shares.log_density[0], logsumexp(terms, 0), atol=1e-3)
        assert_allclose(shares.responsibilities.sum(axis=0), counts, rtol=1e-5)


@pytest.mark.parametrize("n", [30, 100, 400])
def test_shrinkage_beats_ledoit_and_wolf_on_a_factor_model(rng, n):
    loadings = 2 * rng.normal(size=(3, 60))
    X, T = (
        rng.normal(size=(m, 3)) @ loadings + rng.normal(size=(m, 60)) for m in (n, 2000)
    )
    ours = shrink((X.T @ X)[None], np.array([n * 1.0]), n)[0]
    linear = LedoitWolf(assume_centered=True).fit(X).score(T)
    assert stats.multivariate_normal(cov=ours).logpdf(T).mean() > linear


@pytest.mark.parametrize("degrees", [16, 17, 41, 200])
def test_student_cdf(degrees):
    t = np.r_[-1e90, np.linspace(-12, 12, 49), 1e90]
    assert_allclose(student_cdf(t, degrees), stats.t.cdf(t, degrees), atol=1e-14)


@pytest.mark.parametrize("family", [shapes.LAPLACE, shapes.LOGISTIC, shapes.SYMMETRIC])
@pytest.mark.parametrize("shape", [-1.0, 0.0, 0.8])
def test_a_family_of_one_shape_agrees_with_its_scipy_law(family, shape):
    parameters = np.array([0.3, -0.2, shape])
    law = family.freeze(parameters, 0.0, 1.0)
    x = law.ppf([0.01, 0.4, 0.9])
    assert_allclose(family.log_pdf(x, parameters[None])[0], law.logpdf(x), atol=1e-9)


@given(
    generators, st.floats(1e-3, 1e3), st.floats(-100, 100), st.sampled_from([3, 5000])
)
def test_a_lattice_is_found_in_any_units(rng, step, origin, spread):
    x = origin + step * rng.normal(0, spread, 400).round()
    x[:3] += 0.37 * step
    assert find_lattice(Column.sort(x))[0] == pytest.approx(step, rel=1e-6)


@given(st.floats(0.01, 100), st.integers(1, 10**5))
def test_a_lattice_in_any_units_keeps_its_zero(step, index):
    column = Column(step * np.array([0.0, index]))
    axis = Axis.of(column, 0, np.inf, step, step * index)
    assert axis.snap(np.array([-step, 0.3 * step])) == pytest.approx(0, abs=0.02 * step)


def test_a_lattice_is_found_under_heaps_and_in_single_precision(rng):
    x = rng.lognormal(11, 0.5, 2000).round()
    x[200:] = x[200:].round(-3)
    assert find_lattice(Column.sort(1.7 * x))[0] == pytest.approx(1.7)
    tenths = rng.normal(20, 3, 500).round(1).astype(np.float32).astype(float)
    assert find_lattice(Column.sort(tenths))[0] == pytest.approx(0.1, rel=1e-5)


@given(generators, st.sampled_from([3, 5, 30, 3000]), st.sampled_from(["f4", "f8"]))
def test_continuous_values_have_no_lattice(rng, n, dtype):
    x = rng.normal(size=n).astype(dtype).astype(float)
    assert find_lattice(Column.sort(x))[0] == 0
