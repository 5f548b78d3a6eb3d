from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import gamma
from sklearn.gaussian_process.kernels import Matern

from skdensity._deep_gp import defaults
from skdensity._deep_gp.grid import grid_points
from skdensity._deep_gp.likelihoods import (
    Bernoulli,
    IntervalCounts,
    NoiseContrast,
    PointCounts,
)
from skdensity._deep_gp.posterior import Posterior, sample_prior, starting_states
from skdensity._deep_gp.processes import FAMILIES, expand


def covariance(process, length=1.0):
    kappa2 = 2 * (process.decay or 1) / length**2
    sd = np.exp(process.log_sd) * kappa2 ** (process.decay / 2)
    sd /= (kappa2 + process.omega2) ** process.power
    terms = process.functions[0][process.terms[0]]
    if len(process.terms) == 2:
        second = process.functions[1][process.terms[1]]
        terms = (terms[:, :, None] * second[:, None]).reshape(len(sd), -1)
    return terms.T * sd**2 @ terms


def network(d, widths, family="matern", bound=200.0):
    architecture = defaults.Architecture(widths, family, 2.5, bound)
    if d > 2:
        return defaults.with_own_inputs(
            architecture.build(d, defaults.LOG_TILT, np.float64)
        )
    return architecture.build(d, defaults.LOG_DENSITY[d], np.float64)


@pytest.mark.parametrize("nu", [1.5, 2.5, 3.2])
@pytest.mark.parametrize("n_axes", [1, 2])
def test_matern_covariance(nu, n_axes):
    nodes = [np.linspace(-1, 1, 7)] * n_axes
    ours = covariance(expand("matern", nu, nodes, 101, 3.0), 0.6)
    assert_allclose(ours, Matern(0.6, nu=nu)(grid_points(nodes)), atol=2e-3)


@pytest.mark.parametrize("n_axes", [1, 2])
@pytest.mark.parametrize("prior", [defaults.HIDDEN, defaults.LOG_DENSITY])
def test_the_default_matern_prior_is_stationary(prior, n_axes):
    units, nodes = prior[n_axes], [np.linspace(-1, 1, 9)] * n_axes
    process = expand("matern", 2.5, nodes, units.n_functions, units.reach)
    ours = covariance(process, units.hyperprior.length[0])
    assert_allclose(ours.diagonal(), 1, atol=0.15)
    assert np.ptp(ours.diagonal()) < 1e-12
    assert np.ptp(ours.diagonal(9 ** (n_axes - 1))) < 1e-12


def test_integrated_brownian_covariance():
    u = np.linspace(-1, 1, 65)
    s, t = np.minimum.outer(u + 1, u + 1), np.maximum.outer(u + 1, u + 1)
    once = covariance(expand("integrated-brownian", 1.5, [u], 40, 1.5))
    assert_allclose(once, 1 + s * t + s**2 * (3 * t - s) / 6, atol=1e-5)
    never = covariance(expand("integrated-brownian", 0.5, [u], 65, 1.5))
    assert_allclose(never, 1 + s, atol=1e-10)


@pytest.mark.parametrize("alpha", [0.8, 1.3])
def test_riemann_liouville_covariance(alpha):
    u = np.linspace(-1, 1, 9)

    def exact(s, t):
        integral = quad(lambda r: ((s - r) * (t - r)) ** (alpha - 0.5), 0, min(s, t))[0]
        return integral / gamma(alpha + 0.5) ** 2 + 1 + s * t * (alpha > 1)

    ours = covariance(expand("riemann-liouville", alpha, [u], 9, 1.5))
    assert_allclose(ours, [[exact(s, t) for s in u + 1] for t in u + 1], atol=1e-6)


def assert_gradient_matches_differences(posterior, rng):
    d = posterior.network.layers[0].n_inputs
    states = starting_states(posterior.network, np.eye(d), 3, rng)
    step = 1e-7 * rng.normal(size=states.shape)
    gradient, _ = posterior.evaluate(states, 0.7)
    above, below = (posterior.evaluate(states + s, 0.7)[1] for s in (step, -step))
    assert_allclose(np.vecdot(gradient, step), (above - below) / 2, rtol=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("d", "widths"),
    [(1, ()), (1, (1,)), (1, (2, 2)), (2, ()), (2, (3,)), (4, ()), (4, (3, 2, 1))],
)
def test_gradient_at_scattered_points(family, d, widths):
    rng, net = np.random.default_rng(0), network(d, widths, family)
    features = net.layers[0].features(rng.uniform(-1, 1, (30, d)))
    counts = rng.poisson(2.0, 30) * 1.0
    for likelihood in (
        PointCounts(counts, rng.normal(size=30), counts.sum()),
        NoiseContrast(counts[:12], counts[:12].sum()),
        Bernoulli(counts, counts + 2, counts.sum() + 60),
    ):
        assert_gradient_matches_differences(Posterior(net, likelihood, features), rng)


@pytest.mark.parametrize("d", [1, 2])
def test_gradient_of_binned_rows_on_the_grid(d):
    rng, n = np.random.default_rng(0), defaults.FIRST_NODES[d]
    bins = np.eye(n // 4).repeat(4, axis=1)
    overlaps = (bins if d == 2 else np.ones((1, 1)), bins)
    counts = rng.poisson(1.0, [len(o) for o in overlaps]) * 1.0
    likelihood = IntervalCounts(counts, overlaps, np.zeros(n**d), counts.sum())
    assert_gradient_matches_differences(Posterior(network(d, (3,)), likelihood), rng)


@pytest.mark.parametrize(("d", "widths"), [(1, (1,)), (2, (2,)), (3, (3, 1))])
def test_prior_draws_meet_the_constraints_between_the_nodes(d, widths):
    rng, net = np.random.default_rng(0), network(d, widths, bound=12.0)
    states = sample_prior(net, 8, rng)
    U = np.vstack([rng.uniform(-1, 1, (500, d)), rng.choice([-1.0, 1.0], (32, d))])
    here = net.run(states, net.layers[0].features(U)).outputs
    there = net.run(states, net.layers[0].features(U * 0.999)).outputs
    assert max(np.abs(values).max() for values in here[:-1]) < 1
    moves = [np.abs(a - b) for a, b in zip(here, there, strict=True)]
    for before, after in pairwise(moves):
        assert np.all(after <= 12.0 * before.sum(axis=1, keepdims=True) + 1e-12)
