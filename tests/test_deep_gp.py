import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from skdensity._data.sample import Sample
from skdensity._data.support import Support
from skdensity._deep_gp import DeepGPDensity
from skdensity._gp.box_fit import fit_box
from skdensity.exceptions import DegenerateDataWarning

RNG = np.random.default_rng(0)
Z = RNG.normal(size=500)
SHORT = {"n_chains": 4, "n_warmup": 50, "n_draws": 30, "n_steps": 16}
TINY = {"n_chains": 2, "n_warmup": 8, "n_draws": 3, "n_steps": 4}


def fit(X, weights=None, run=SHORT, **params):
    model = DeepGPDensity(**{"random_state": 0} | run | params)
    return model.fit(np.reshape(X, (len(X), -1)), sample_weight=weights)


def at(model, *points):
    return model.pdf(np.reshape(points, (-1, 1)))


def normal(d):
    return stats.multivariate_normal(np.zeros(d), 0.5 + 0.5 * np.eye(d))


@pytest.fixture(scope="module")
def line():
    return fit(Z, run={})


@pytest.fixture(scope="module")
def plane():
    return fit(normal(2).rvs(600, random_state=0))


@pytest.fixture(scope="module")
def space():
    return fit(normal(3).rvs(300, random_state=0), n_chains=2, n_draws=12)


def test_default_fit_of_normal_rows(line):
    x = np.linspace(-2, 2, 41)
    assert_allclose(at(line, *x), stats.norm.pdf(x), atol=0.035)
    lower, upper = line.density_interval(x[:, None], level=0.99)
    assert np.mean((lower < stats.norm.pdf(x)) & (stats.norm.pdf(x) < upper)) > 0.8
    assert np.all(upper - lower < 0.16)
    assert line.diagnostics_["r_hat"] < 1.1
    assert line.diagnostics_["quadrature_error"] < 1e-3
    assert np.abs(line.sample(200_000, random_state=0)).max() < 10
    assert np.isfinite(line.score_samples([[-1e308], [50.0], [1e308]])).all()
    assert len(pickle.dumps(line)) < 600_000


def test_methods_agree_on_a_line(line):
    x = np.linspace(-15, 15, 30_001)
    mass = np.cumsum(at(line, *x)) * 1e-3
    assert_allclose(line.cdf(x[:, None] + 5e-4), mass, atol=1e-5)
    assert mass[-1] == pytest.approx(1, abs=1e-6)
    q = np.array([1e-7, 0.1, 0.5, 0.9999])
    assert_allclose(line.cdf(line.ppf(q)[:, None]), q, rtol=1e-6)
    draws = line.sample(20_000, random_state=0)
    assert stats.kstest(line.cdf(draws), "uniform").pvalue > 0.01


def test_draws_are_densities(line):
    x = np.linspace(-15, 15, 3001)[:, None]
    posterior = line.posterior_draws(x)
    assert_allclose(posterior.mean(axis=0), line.pdf(x), atol=1e-4)
    prior = line.prior_draws(x, 6, random_state=0)
    assert_allclose(np.vstack([posterior, prior]).sum(axis=1) / 100, 1, atol=5e-3)
    assert prior.std(axis=0).max() > 5 * posterior.std(axis=0).max()
    hidden, last = line.layer_draws(x[1300:1700], 5)
    assert hidden.shape == last.shape == (5, 400, 1)
    gap = np.log(line.posterior_draws(x[1300:1700], 5)) - last[..., 0]
    assert np.ptp(gap, axis=1).max() < 0.1


# The data press hard against the bound, so the chains need not agree.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_kept_draws_meet_tight_constraints():
    densities = fit(Z**2, derivative_bound=8.0)._densities
    assert densities.network.feasible(densities.states).all()


@pytest.mark.parametrize(("name", "rtol"), [("plane", 1e-6), ("space", 0.03)])
def test_several_features(name, rtol, request):
    model = request.getfixturevalue(name)
    d = model.n_features_in_
    X = normal(d).rvs(2000, random_state=1)
    assert -0.01 < normal(d).logpdf(X).mean() - model.score(X) < 0.06

    marginal, conditional = model.marginal(1), model.conditional({1: 0.5})
    points = X[:5] / 2
    points[:, 1] = 0.5
    product = marginal.pdf([0.5]) * conditional.pdf(np.delete(points, 1, axis=1))
    assert_allclose(product, model.pdf(points), rtol=rtol)
    draws = model.sample(4000, random_state=0)
    assert stats.kstest(marginal.cdf(draws[:, 1]), "uniform").statistic < 0.03
    swapped = model.marginal(list(range(d))[::-1])
    assert_allclose(swapped.pdf(points[:, ::-1]), model.pdf(points), rtol=rtol)
    corner = np.linspace(0, 1, d)
    assert model.cdf([corner]) == pytest.approx(
        (draws <= corner).all(1).mean(), abs=0.03
    )


@pytest.mark.parametrize(
    ("x", "point", "density"),
    [
        (np.r_[Z, 1e9], 0, 0.39),
        (np.r_[Z, -1e300], 0, 0.39),
        (RNG.standard_cauchy(2000), 0, 0.318),
        (np.r_[Z, Z[::-1] * -1 + 80], 0, 0.2),
        (np.r_[Z, Z * -1 + 1e6], 1e6, 0.2),
        (np.round(Z), 0, 0.39),
        (np.round(RNG.normal(size=50_000)), 0.5, 0.352),
        (np.round(Z, 1).astype(np.float32), 0, 0.39),
        (np.r_[Z, Z], 0, 0.39),
    ],
)
def test_hard_columns(x, point, density):
    assert at(fit(x), point) == pytest.approx(density, rel=0.13)


def test_duplicates_add_no_information():
    assert fit(Z, np.full(500, 3000), TINY).diagnostics_["n_rows"] == pytest.approx(500)


def test_bounds():
    model = fit(np.random.default_rng(0).exponential(size=2000), bounds=(0, None))
    assert_allclose(at(model, -1e-9, 0), [0, 1], rtol=0.1)
    assert_allclose(model.cdf([[0], [1e3]]), [0, 1], atol=1e-12)
    assert model.sample(10_000, random_state=0).min() >= 0
    assert_array_equal(model.density_interval([[-1.0]]), 0)


def test_an_atom_leaves_the_rest_alone():
    with pytest.warns(DegenerateDataWarning, match="atom at 0") as caught:
        model = fit(np.r_[np.zeros(2000), Z], run={})
    assert len(caught) == 1
    assert at(model, 1) == pytest.approx(0.2 * 0.242, rel=0.3)


@pytest.mark.parametrize(
    "X",
    [
        [[3.0]],
        np.full((20, 1), 7.0),
        Z[:, None] > 0,
        np.c_[Z, np.ones(500)],
        np.c_[Z, 3 * Z],
        np.c_[Z, Z**2, Z - Z**2],
        RNG.normal(size=(1, 10)),
    ],
)
def test_degenerate_data_warn_once_and_fit(X):
    with pytest.warns(DegenerateDataWarning, match="column") as caught:
        model = fit(X, run=TINY)
    assert len(caught) == 1
    assert np.isfinite(model.score_samples(X)).all()
    assert np.isfinite(model.sample(5, random_state=0)).all()


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        (RNG.normal(size=(9, 30)), TINY, "too many"),
        (RNG.normal(size=50_000), {"n_warmup": 0, "n_draws": 10}, "n_warmup"),
    ],
)
def test_untrustworthy_fits_warn_once(X, params, message):
    with pytest.warns(ConvergenceWarning, match=message) as caught:
        fit(X, **params)
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_invariances(d, rounded):
    rng = np.random.default_rng(d)
    X, weights = rng.gamma(0.7, 3, (120, d)), rng.integers(0, 4, 120)
    X = X.round() if rounded else X
    run = TINY | {"n_warmup": 20}
    expected = fit(X, weights, run).score_samples(X)
    repeated = rng.permutation(X.repeat(weights, axis=0))
    assert_allclose(fit(repeated, run=run).score_samples(X), expected, atol=1e-9)
    for scale, shift in (1e-12, 0), (1e12, 0), (7, 1e4):
        moved = scale * X + shift
        scores = fit(moved, weights, run).score_samples(moved) + d * np.log(scale)
        assert_allclose(scores, expected, atol=1e-4)


def test_n_jobs_changes_nothing_and_verbose_shows_progress(capsys):
    run = TINY | {"n_chains": 14}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        one, two = fit(Z, run=run, verbose=True), fit(Z, run=run, n_jobs=2)
    assert "Sampling" in capsys.readouterr().err
    assert_array_equal(at(one, *Z), at(two, *Z))


@pytest.mark.parametrize(
    "params",
    [
        {"hidden_layers": ()},
        {"hidden_layers": (2, 1)},
        {"prior": "integrated-brownian", "smoothness": 1.5},
        {"prior": "riemann-liouville", "smoothness": 1.2},
    ],
)
def test_other_priors_find_two_modes(params):
    x = np.r_[Z[:250] - 2, Z[250:] + 2]
    assert_allclose(at(fit(x, **params), -2, 0, 2), [0.2, 0.054, 0.2], atol=0.04)


@pytest.mark.parametrize(
    "params",
    [
        {"hidden_layers": 3},
        {"hidden_layers": (0,)},
        {"prior": "rbf"},
        {"smoothness": 2, "prior": "integrated-brownian"},
        {"derivative_bound": 0},
        {"n_draws": 0},
        {"bounds": (0, 1)},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fit(Z, **params)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(-1e12, 1e12).map(lambda v: round(v, 6)), min_size=1, max_size=90)
)
def test_the_box_map_is_increasing_and_inverts(values):
    box = fit_box(Sample(np.array(values)[:, None]), Support.everywhere(1))
    (axis,), u = box.axes, np.linspace(-0.999, 0.999, 201)
    z = axis.from_box(u)
    assert np.all(np.diff(z) > 0)
    assert_allclose(axis.to_box(z)[0], u, atol=1e-5)
    assert_allclose(box.limits, [[-1], [1]], atol=1e-9)
