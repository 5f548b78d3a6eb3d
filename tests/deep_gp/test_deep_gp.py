import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from skdensity._data.sample import Sample
from skdensity._data.support import Support
from skdensity._deep_gp.estimator import DeepGPDensity
from skdensity._deep_gp.input_map_fit import fit_input_map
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
    densities = fit(Z**2, derivative_bound=8.0)._draws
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
        (np.random.default_rng(0).choice(Z, 500), 0, 0.39),
        (Z + 1.7e9, 1.7e9, 0.39),
    ],
)
def test_hard_columns(x, point, density):
    assert at(fit(x, feature_kinds="continuous"), point) == pytest.approx(
        density, rel=0.13
    )


@pytest.mark.parametrize("name", ["line", "plane", "space"])
def test_bands_are_quantiles_of_the_draws_whatever_the_other_rows(name, request):
    model = request.getfixturevalue(name)
    X = normal(model.n_features_in_).rvs(200, random_state=2).reshape(200, -1)
    band = np.array(model.density_interval(X, level=0.8))
    exact = np.quantile(np.log(model.posterior_draws(X)), [0.1, 0.9], axis=0)
    assert_allclose(np.log(band), exact, atol=0.02)
    assert_allclose(model.density_interval(X[:1], level=0.8), band[:, :1], rtol=1e-10)


@pytest.mark.parametrize(
    "mixing", [np.eye(3), [[1, 1], [0, 0.01]]], ids=["three", "thin band"]
)
def test_the_sampler_sees_every_row_unless_told_otherwise(mixing):
    X = np.random.default_rng(0).normal(size=(5000, len(mixing))) @ mixing
    for limit, used in (None, 5000), (300, 300):
        model = fit(X, run=TINY | {"n_warmup": 20}, max_rows=limit)
        assert model.diagnostics_["n_rows"] == pytest.approx(used)


def test_a_grid_uses_every_row():
    model = fit(normal(2).rvs(600, random_state=0), run=TINY, max_rows=300)
    assert model.diagnostics_["n_rows"] == pytest.approx(600)


def test_duplicates_add_no_information():
    assert fit(Z, np.full(500, 3000), TINY).diagnostics_["n_rows"] == pytest.approx(500)


@pytest.mark.parametrize(("decimals", "dtype"), [(0, float), (1, np.float32)])
def test_rounding_leaves_no_comb(decimals, dtype):
    x = stats.norm.ppf((np.arange(500) + 0.5) / 500).round(decimals).astype(dtype)
    grid = np.linspace(-2, 2, 401)
    assert_allclose(
        at(fit(x, feature_kinds="continuous"), *grid), stats.norm.pdf(grid), atol=0.02
    )


def test_only_positive_relative_weights_matter():
    weights = np.random.default_rng(0).uniform(1, 2, 500) * (np.arange(500) % 2)
    expected = at(fit(Z[1::2], weights[1::2], TINY), *Z)
    for factor in 1, 1e307, 1e-307:
        assert_allclose(at(fit(Z, factor * weights, TINY), *Z), expected, rtol=1e-9)
    alone, weighted = fit(Z[[7]], run=TINY), fit(Z, np.eye(500)[7], TINY)
    assert_array_equal(at(weighted, *Z), at(alone, *Z))


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        ([[0], [1]], [1, -1], "non-negative"),
        ([[0], [1]], [1, np.nan], "NaN"),
        ([[0], [1]], [0, 0], "all zero"),
        ([[0], [np.nan]], None, "NaN.*impute"),
        ([[0], [np.inf]], None, "inf in column 0"),
        ([0, 1], None, "reshape"),
    ],
)
def test_bad_input_is_named(X, weights, message):
    with pytest.raises(ValueError, match=message):
        DeepGPDensity().fit(X, sample_weight=weights)


def test_containers_and_dtypes(tmp_path):
    X = np.random.default_rng(0).integers(0, 50, (300, 2)).astype(float)
    model = DeepGPDensity(random_state=0, **TINY)
    expected = model.fit(X).score_samples(X)
    np.save(tmp_path / "X.npy", X)
    read_only = np.load(tmp_path / "X.npy", mmap_mode="r")
    frame = pd.DataFrame(X, columns=["a", "b"])
    for same in X.astype(int), X.astype("f4", "F"), read_only, X.tolist(), frame:
        assert_allclose(model.fit(same).score_samples(same), expected, rtol=1e-9)
    with pytest.raises(ValueError, match="feature names should match"):
        model.score_samples(frame[["b", "a"]])
    model.fit(X)
    X[:] = 0
    assert_allclose(model.score_samples(read_only), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("x", "atom", "share", "width"),
    [
        (np.r_[np.full(20, 2.0), 3, 4, 6], 2, 20 / 23, 1),
        (np.r_[0, np.full(20, 0.3), np.full(20, 0.1 + 0.2), 1], 0.3, 40 / 42, 1 / 16),
    ],
)
def test_a_column_that_is_nearly_one_value_has_a_finite_peak(x, atom, share, width):
    model = fit(x, feature_kinds="continuous")
    # The atom stands for one step of a lattice, or else for a sixteenth of the range.
    near = np.diff(model.cdf([[atom - 0.5], [atom + 0.5]]))
    assert near == pytest.approx(share, abs=0.12)
    assert at(model, atom) < 3 / width


@pytest.mark.parametrize("slope", [-1, 0.3, 1e-9, 1e9])
def test_collinear_columns_of_any_slope(slope):
    X = np.c_[Z, slope * Z + 2][:100]
    with pytest.warns(DegenerateDataWarning, match="column 0, column 1: collinear"):
        assert np.isfinite(fit(X, run=TINY).score_samples(X)).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_box_map_straightens_a_skewed_bell(sign):
    scores = stats.norm.ppf(np.linspace(0.001, 0.999, 1000))[:, None]
    X = sign * np.exp(scores)
    U, log_jacobian = fit_input_map(Sample(X), Support.everywhere(1)).forward(X)
    core = slice(50, -50)
    assert abs(np.corrcoef(U[core, 0], scores[core, 0])[0, 1]) > 0.9999
    slopes = np.gradient(U[:, 0], X[:, 0])
    assert_allclose(np.exp(log_jacobian[core]), slopes[core], rtol=0.01)
    model = fit(X)
    assert_allclose(
        model.pdf(X[core]), stats.lognorm(1).pdf(sign * X[core, 0]), rtol=0.06
    )
    moved = 1e-7 * X + 3
    assert_allclose(1e-7 * fit(moved).pdf(moved), model.pdf(X), rtol=1e-4)


def test_the_top_of_a_wide_peak_is_not_magnified_and_a_line_is():
    rng = np.random.default_rng(0)
    for share, sd, magnified in (1 / 3, 0.1, False), (0.1, 0.005, True):
        X = rng.normal(size=(1000, 1)) * np.where(rng.random((1000, 1)) < share, sd, 1)
        (axis,) = fit_input_map(Sample(X), Support.everywhere(1)).axes
        assert axis.log_zoom.any() == magnified


def test_bounds():
    model = fit(np.random.default_rng(0).exponential(size=2000), bounds=(0, None))
    assert_allclose(at(model, -1e-9, 0), [0, 1], rtol=0.1)
    assert_allclose(model.cdf([[0], [1e3]]), [0, 1], atol=1e-12)
    assert model.sample(10_000, random_state=0).min() >= 0
    assert_array_equal(model.density_interval([[-1.0]]), 0)


@pytest.mark.parametrize("kinds", ["auto", "continuous"])
def test_an_atom_leaves_the_rest_alone(kinds):
    model = fit(np.r_[np.zeros(2000), Z], run={}, feature_kinds=kinds)
    assert at(model, 1) == pytest.approx(0.2 * 0.242, rel=0.3)
    assert at(model, *np.arange(-6, 6, 2e-5)).sum() == pytest.approx(50_000, rel=5e-3)


@pytest.mark.parametrize(
    "X",
    [
        [[3.0]],
        np.full((20, 1), 7.0),
        np.c_[Z, np.ones(500)],
        np.c_[Z, 3 * Z],
        np.c_[Z, Z**2, Z - Z**2],
        RNG.normal(size=(1, 10)),
    ],
)
def test_degenerate_data_warn_once_and_fit(X):
    with pytest.warns(DegenerateDataWarning, match="column") as caught:
        model = fit(X, run=TINY, feature_kinds="continuous")
    assert len(caught) == 1
    assert np.isfinite(model.score_samples(X)).all()
    assert np.isfinite(model.sample(5, random_state=0)).all()


def test_chains_that_disagree_warn_once():
    with pytest.warns(ConvergenceWarning, match="n_warmup") as caught:
        fit(RNG.normal(size=50_000), n_warmup=0, n_draws=10)
    assert len(caught) == 1


@pytest.mark.parametrize("shape", [(9, 30), (3, 5)])
def test_few_rows_of_many_features(shape):
    X, new = np.random.default_rng(0).normal(size=(2, *shape))
    assert fit(X, run=TINY).score(new) > -4 * shape[1]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_invariances(d, rounded):
    rng = np.random.default_rng(d)
    X, weights = rng.gamma(0.7, 3, (120, d)), rng.integers(0, 4, 120)
    X = X.round() if rounded else X
    run = TINY | {"n_warmup": 20, "feature_kinds": "continuous"}
    expected = fit(X, weights, run).score_samples(X)
    repeated = rng.permutation(X.repeat(weights, axis=0))
    assert_allclose(fit(repeated, run=run).score_samples(X), expected, atol=1e-9)
    for scale, shift in (1e-12, 0), (1e12, 0), (7, 1e4):
        moved = scale * X + shift
        scores = fit(moved, weights, run).score_samples(moved) + d * np.log(scale)
        assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_n_jobs_changes_nothing_and_verbose_shows_progress(backend, capsys):
    run = TINY | {"n_chains": 20}
    with warnings.catch_warnings(action="ignore"), parallel_config(backend):
        one, two = fit(Z, run=run), fit(Z, run=run, n_jobs=2, verbose=True)
    assert "33/33" in capsys.readouterr().err
    assert_array_equal(at(one, *Z), at(two, *Z))


def test_importing_does_not_look_for_notebook_widgets():
    code = "import sys, skdensity as s; s.DeepGPDensity; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "skdensity._deep_gp.posterior" in modules
    assert "tqdm.autonotebook" not in modules


def test_an_unseeded_fit_is_repeatable():
    first, second = (DeepGPDensity(**TINY).fit(Z[:, None]) for _ in range(2))
    assert_array_equal(at(first, *Z), at(second, *Z))


@pytest.mark.parametrize(
    "params",
    [{name: 10**12} for name in TINY]
    + [{"hidden_layers": (1,) * 1000}, {"n_chains": 1000, "n_draws": 100_000}],
)
def test_endless_runs_are_refused_with_the_limit(params):
    with pytest.raises(ValueError, match=rf"{next(iter(params))}.*at most \d"):
        fit(Z, **params)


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
        {"max_rows": 10},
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
    input_map = fit_input_map(Sample(np.array(values)[:, None]), Support.everywhere(1))
    (axis,), u = input_map.axes, np.linspace(-0.999, 0.999, 201)
    z = axis.inverse(u)
    assert np.all(np.diff(z) > 0)
    assert_allclose(axis.forward(z)[0], u, atol=1e-5)
    assert_allclose(input_map.limits, [[-1], [1]], atol=1e-9)


def test_uneven_heaps_give_no_spikes():
    rng = np.random.default_rng(0)
    heaps = np.sort(rng.normal(size=12))
    x = rng.normal(size=1500)
    heaped = heaps[np.abs(x[:, None] - heaps).argmin(axis=1)]
    X = np.column_stack(
        [np.where(rng.random(1500) < 0.7, heaped, x), rng.normal(size=1500)]
    )
    grid = np.linspace(-2, 2, 2001)
    for features in [0], [0, 1]:
        model = DeepGPDensity(random_state=0).fit(X[:, features])
        assert model.marginal(0).pdf(grid).max() < 0.75
