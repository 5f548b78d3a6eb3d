"""Draws and bands on tables with labels, atoms and missing cells."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skdensity import DeepGPDensity
from skdensity.exceptions import UnsupportedError

SHORT = {"n_chains": 2, "n_warmup": 40, "n_draws": 40, "n_steps": 12}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    group = np.repeat(["a", "b", "rare"], [400, 194, 6])
    debt = np.where(rng.random(600) < 0.4, 0, rng.gamma(4, size=600))
    x = rng.normal(size=600) + 3 * (group == "b")
    return DeepGPDensity(**SHORT).fit(
        pd.DataFrame({"group": group, "debt": debt, "x": x})
    )


def test_the_mean_of_the_draws_is_the_density(model):
    X = pd.DataFrame(
        {
            "group": ["a", "b", "a", "b", None, "new", "a", "a", "rare", "rare"],
            "debt": [0, 0, 3, 4, 3, 3, np.nan, 3, 0, 3],
            "x": [0, 3, 0.5, 2.5, 1, 1, 0, np.nan, 0, 0],
        }
    )
    draws, density = model.posterior_draws(X), model.pdf(X)
    assert_allclose(draws.mean(axis=0)[:8], density[:8], rtol=0.03)
    assert_allclose(draws.mean(axis=0)[8:], density[8:], rtol=0.25)
    band = model.density_interval(X, level=0.8)
    assert_allclose(band, np.quantile(draws, [0.1, 0.9], axis=0), rtol=0.01)
    assert np.all((band[0] < density) & (density < band[1]))


def test_every_draw_has_mass_one(model):
    X = model.sample(5000, random_state=0)
    assert_allclose((model.posterior_draws(X, 4) / model.pdf(X)).mean(1), 1, atol=0.02)
    x = np.linspace(-15, 15, 3001)
    line = pd.DataFrame({"group": None, "debt": np.nan, "x": x})
    assert_allclose(model.prior_draws(line, 3, 0).sum(axis=1) / 100, 1, atol=0.02)


def test_diagnostics_cover_every_stratum_and_layers_are_refused(model):
    assert model.diagnostics_["n_rows"] == pytest.approx(600)
    with pytest.raises(UnsupportedError, match="layers of its own"):
        model.layer_draws(model.sample(2, random_state=0))


def test_labels_alone_have_beta_bands():
    model = DeepGPDensity().fit(np.repeat(["a", "b", "c"], [50, 30, 20])[:, None])
    exact = stats.beta([[50], [20]], [[50], [80]]).ppf([0.1, 0.9]).T
    assert_allclose(model.density_interval([["a"], ["c"]], 0.8), exact, atol=0.012)
    assert model.diagnostics_ == {}
    with pytest.raises(ValueError, match="n_draws"):
        DeepGPDensity(n_draws=0).fit([["a"], ["b"]])


@pytest.mark.parametrize("d", [2, 3])
def test_a_missing_cell_is_integrated_out_of_each_draw(d):
    model = DeepGPDensity(**SHORT).fit(np.random.default_rng(0).normal(size=(300, d)))
    X = np.full((2001, d), 0.3)
    X[:, 0] = np.linspace(-10, 10, len(X))
    holed = np.where(np.arange(d) == 0, np.nan, X[:1])
    integrals = model.posterior_draws(X, 10).sum(axis=1) / 100
    assert_allclose(model.posterior_draws(holed, 10)[:, 0], integrals, rtol=0.02)
    with pytest.raises(ValueError, match="every cell"):
        model.layer_draws(holed)
