import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from skdensity import DeepGPDensity, datasets
from skdensity._deep_gp import defaults
from skdensity._deep_gp.diagnostics import r_hat_and_ess
from skdensity._deep_gp.hmc import Run, Start, sample_chains
from skdensity._deep_gp.likelihoods import PointCounts
from skdensity._deep_gp.posterior import Posterior, starting_states


class TruncatedNormal:
    """Independent normals of sd 1 and 0.1, the first conditioned to exceed 0.5."""

    precision = np.array([1.0, 100.0])

    def force(self, states, heat):
        return -self.precision * states, (states[:, :1] < 0.5) * np.array([-1.0, 0.0])

    def evaluate(self, states, heat):
        value = -(states**2) @ self.precision / 2
        return -self.precision * states, np.where(states[:, 0] < 0.5, -np.inf, value)


def test_sampler_matches_a_truncated_normal():
    rng, start = np.random.default_rng(0), np.tile([1.0, 0.0], (40, 1))
    chains = sample_chains(TruncatedNormal(), Start(start), Run(40, 60, 200, 8), rng)
    first, second = chains.draws.reshape(-1, 2).T
    assert first.min() >= 0.5
    assert stats.kstest(first, stats.truncnorm(0.5, np.inf).cdf).statistic < 0.03
    assert stats.kstest(second, stats.norm(0, 0.1).cdf).statistic < 0.03


def test_a_chain_owes_nothing_to_the_others():
    def first_chain(other):
        start, rng = Start(np.array([[1.0, 0.0], other])), np.random.default_rng(0)
        return sample_chains(TruncatedNormal(), start, Run(2, 20, 5, 4), rng).draws[0]

    assert_allclose(first_chain([0.6, 0.0]), first_chain([1e4, 1e3]), rtol=0)


@pytest.mark.parametrize("truth", [datasets.marron_wand(10), datasets.ridge()])
def test_chains_agree_on_the_claw_and_the_ridge(truth):
    report = DeepGPDensity().fit(truth.sample(1000, random_state=1)).diagnostics_
    assert report["r_hat_median"] < 1.06
    assert report["ess"] > 80


def test_with_no_data_the_sampler_matches_rejection_sampling():
    rng = np.random.default_rng(0)
    architecture = defaults.Architecture((1,), "matern", 2.5, 25.0)
    net = architecture.build(1, defaults.LOG_DENSITY[1])
    proposals = rng.normal(size=(12_000, net.size)).astype(np.float32)
    exact = proposals[net.feasible(proposals)]
    assert 0.1 < len(exact) / len(proposals) < 0.6

    nothing = np.zeros(1, np.float32)
    prior = Posterior(net, PointCounts(nothing, nothing, 0.0), net.origin)
    start = starting_states(net, np.eye(1), 48, rng)
    draws = np.concatenate(
        sample_chains(prior, Start(start), Run(48, 50, 120, 16), rng).draws
    )
    assert net.feasible(draws).all()
    # The constraints move the amplitudes and the trends well away from N(0, 1).
    assert np.abs(exact.mean(axis=0)).max() > 0.2
    assert exact.std(axis=0).min() < 0.7
    assert_allclose(draws.mean(axis=0), exact.mean(axis=0), atol=0.12)
    assert_allclose(draws.std(axis=0), exact.std(axis=0), atol=0.1)


@pytest.mark.parametrize("rho", [0.0, 0.8])
def test_effective_size_of_an_autoregression(rho):
    noise = np.random.default_rng(0).normal(size=(8, 2000, 3))
    r_hat, ess = r_hat_and_ess(signal.lfilter([1], [1, -rho], noise, axis=1))
    assert r_hat.max() < 1.02
    assert_allclose(ess, 16_000 * (1 - rho) / (1 + rho), rtol=0.2)


def test_r_hat_sees_a_stray_chain_and_a_drift():
    draws = np.random.default_rng(0).normal(size=(4, 200, 2))
    draws[0, :, 0] += 3
    draws[:, :, 1] += np.linspace(0, 5, 200)
    assert r_hat_and_ess(draws)[0].min() > 1.3
