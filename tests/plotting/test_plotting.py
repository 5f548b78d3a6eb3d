import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline

from skdensity import (
    DensityOutlierDetector,
    HistogramDensity,
    ParzenDensity,
    PluginBandwidth,
    UnbiasedRiskSelector,
    datasets,
)
from skdensity._deep_gp.estimator import DeepGPDensity
from skdensity.experiments import compare, summarize
from skdensity.plotting import (
    ContourDisplay,
    DensityDisplay,
    ErrorCurveDisplay,
    LayersDisplay,
    PairDisplay,
    PosteriorDisplay,
    SelectorDisplay,
)

plt = pytest.importorskip("matplotlib.pyplot")
plt.switch_backend("agg")

NAMES = [r"$\nonsense$", "b", "c"]  # drawing fails if the first is read as mathtext
FRAME = pd.DataFrame(datasets.correlated_normal(3).sample(300, 0), columns=NAMES)
SHOWN = [r"\$\nonsense\$", "b", "c"]
ONE = FRAME[NAMES[:1]]


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_matplotlib_is_imported_on_use():
    code = "import sys, skdensity.plotting; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "model",
    [
        ParzenDensity(),
        HistogramDensity(),
        make_pipeline(PluginBandwidth(), ParzenDensity()),
        KernelDensity(bandwidth=0.3),
    ],
)
def test_density_with_an_outlier(model):
    X, ax = pd.concat([ONE, ONE[:1] + 1e6]), plt.subplots()[1]
    display = DensityDisplay.from_estimator(model.fit(X), X, ax=ax, name=NAMES[0])
    x, y = display.line_.get_data()
    assert_allclose(y, np.exp(model.score_samples(pd.DataFrame({NAMES[0]: x}))), 1e-5)
    assert np.trapezoid(y, x) > 0.98
    assert 5 < np.ptp(ax.get_xlim()) < 9
    assert (ax.get_xlabel(), ax.get_ylim()[0]) == (SHOWN[0], 0)
    assert (display.band_ is None) == isinstance(model, KernelDensity)


def test_band_and_bounds():
    model = ParzenDensity(bounds=(0, None)).fit(datasets.exponential().sample(300, 0))
    display = DensityDisplay.from_estimator(model, level=0.5)
    assert display.ax_.get_xlim()[0] == 0
    assert_allclose(display.band, model.density_interval(display.x[:, None], 0.5))


@pytest.mark.parametrize("model", [ParzenDensity(), GaussianMixture()])
def test_regions_hold_their_mass(model):
    display = ContourDisplay.from_estimator(model.fit(FRAME), FRAME, features=["c", 0])
    cell = np.diff(display.x)[0] * np.diff(display.y)[0]
    held = [display.density[display.density >= level].sum() for level in display.levels]
    assert_allclose(cell * np.array(held), display.masses, atol=0.015)
    assert display.ax_.get_ylabel() == SHOWN[0]
    assert_array_equal(display.scatter_.get_offsets(), FRAME.to_numpy()[:, [2, 0]])


def test_a_flat_density_has_one_region():
    X = np.random.default_rng(0).random((50, 2))
    model = HistogramDensity(bins=1, bounds=(0, 1)).fit(X)
    legend = ContourDisplay.from_estimator(model).ax_.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["95%"]


@pytest.mark.parametrize("shape", [None, (1, 1), (3, 3)])
def test_pairs_share_their_axes(shape):
    ax, model = shape and plt.subplots(*shape)[1], GaussianMixture().fit(FRAME)
    axes = PairDisplay.from_estimator(model, FRAME, grid_resolution=20, ax=ax).axes_
    assert [panel.get_xlabel() for panel in axes[-1]] == SHOWN
    assert axes[1, 1].get_xlim() == axes[2, 1].get_xlim() == axes[1, 0].get_ylim()
    assert not axes[0, 1].get_visible()


def test_selectors():
    selector = UnbiasedRiskSelector().fit(ONE)
    widths, risk = SelectorDisplay.from_estimator(selector).lines_[0].get_data()
    assert_allclose(widths[risk.argmin()], selector.bandwidth_)
    model = ParzenDensity(bandwidth="analytic").fit(ONE)
    path = SelectorDisplay.from_estimator(model).lines_[0].get_ydata()
    assert len(path) > 2
    assert_allclose(path[-1], model.bandwidth_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_deep_gp():
    model = DeepGPDensity(n_chains=2, n_warmup=10, n_draws=5, random_state=0).fit(ONE)
    display = PosteriorDisplay.from_estimator(model, ONE)
    draws = [line.get_ydata() for line in display.lines_]
    assert_allclose(np.mean(draws, axis=0), display.mean.density, atol=1e-2)
    assert [len(ax.lines) for ax in LayersDisplay.from_estimator(model).axes_] == [
        10,
        10,
    ]
    model.set_params(hidden_layers=(2,)).fit(FRAME[NAMES[:2]])
    titles = [ax.get_title() for ax in LayersDisplay.from_estimator(model).axes_]
    assert titles == ["Layer 1, unit 1", "Layer 1, unit 2", "Output"]


def test_error_curves():
    estimators = {NAMES[0]: ParzenDensity(), "histogram": HistogramDensity()}
    densities = {NAMES[0] * k: datasets.marron_wand(k) for k in range(1, 5)}
    results = compare(
        estimators, densities, [200, 50], n_repeats=2, metrics=["ise", "kl"]
    )
    axes = ErrorCurveDisplay.from_results(pd.DataFrame(results)).axes_
    assert_allclose(
        axes[0].lines[0].get_ydata().astype(float), summarize(results)["mean"][1::-1]
    )
    # A histogram's divergence is infinite, and is left out.
    axes = ErrorCurveDisplay.from_results(results, metric="kl").axes_
    assert [len(ax.lines[1].get_xdata()) for ax in axes] == [0] * 4


def test_bad_arguments():
    model = ParzenDensity(bandwidth=1.0).fit(FRAME)
    for display, options, message in [
        (DensityDisplay, {}, "feature="),
        (DensityDisplay, {"feature": "z"}, "Unknown feature"),
        (DensityDisplay, {"feature": 0, "limits": (1, 0)}, "limits"),
        (ContourDisplay, {"features": [0, 1], "masses": [95]}, "mass"),
        (PairDisplay, {"features": [0, 1], "ax": plt.subplots(3)[1]}, "shape"),
        (SelectorDisplay, {}, "ran no selector"),
        (PosteriorDisplay, {}, "DeepGPDensity"),
    ]:
        with pytest.raises(ValueError, match=message):
            display.from_estimator(model, **options)
    with pytest.raises(NotFittedError):
        DensityDisplay.from_estimator(ParzenDensity())


def test_a_detector_points_to_its_density():
    X = datasets.banana().sample(100, 0)
    with pytest.raises(ValueError, match="pass its estimator_"):
        ContourDisplay.from_estimator(DensityOutlierDetector().fit(X), X)


def test_the_risk_curve_fills_its_axes():
    selector = UnbiasedRiskSelector().fit(datasets.marron_wand(4).sample(500, 0))
    ax = SelectorDisplay.from_estimator(selector).ax_
    widths, (low, high) = selector.candidates_[:, 0], ax.get_xlim()
    visible = widths[selector.risk_ < ax.get_ylim()[1]]
    assert visible.min() / 1.5 < low <= visible.min()
    assert visible.max() <= high < 2 * visible.max()
