"""Displays of labels, counts, atoms and times, for every estimator."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from own_density import Normal, NormalDensity
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdensity import (
    DeepGPDensity,
    HistogramDensity,
    MixtureDensity,
    ParzenDensity,
    PluginBandwidth,
    StackedDensity,
    TransformedDensity,
    datasets,
)
from skdensity._meta.foreign import final_step
from skdensity.experiments import compare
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
dates = pytest.importorskip("matplotlib.dates")


def make_table(n=900):
    rng = np.random.default_rng(0)
    plan = rng.choice(["free", "pro", "_team"], n, p=[0.5, 0.3, 0.2])
    noon = pd.Timestamp("2024-03-01 12:00", tz="Asia/Tokyo")
    return pd.DataFrame(
        {
            "plan": plan,
            "size": rng.normal(4.0 * (plan == "pro"), 1),
            "debt": rng.gamma(4, 50, n) * (rng.random(n) < 0.7),
            "kids": rng.binomial(3, 0.4, n),
            "when": noon + pd.to_timedelta(rng.normal(0, 2, n), "h"),
            "wait": pd.to_timedelta(rng.gamma(9, 3, n), "min"),
        }
    )


TABLE = make_table()
ESTIMATORS = {
    "Parzen": ParzenDensity(),
    "histogram": HistogramDensity(),
    "mixture": MixtureDensity(),
    "stack": StackedDensity([("a", ParzenDensity()), ("b", HistogramDensity())]),
    "transformed": TransformedDensity(),
    "pipeline": make_pipeline(PluginBandwidth(), ParzenDensity()),
    "search": GridSearchCV(ParzenDensity(), {"bandwidth_factor": [1.0]}, cv=2),
}
FOUR = TABLE[["plan", "size", "debt", "kids"]]


@pytest.fixture(autouse=True)
def close():
    yield
    plt.close("all")


@pytest.fixture(scope="module", params=ESTIMATORS)
def model(request):
    return ESTIMATORS[request.param].fit(FOUR)


def ticks(axis):
    """The tick labels that show."""
    axis.figure.canvas.draw()
    low, high = axis.get_view_interval()
    k = "xy".index(axis.axis_name)
    return [t for t in axis.get_ticklabels() if low <= t.get_position()[k] <= high]


def texts(artists):
    return [artist.get_text() for artist in artists]


def mean_sizes(model):
    draws = final_step(model)[1].sample(10_000, 0)
    return draws.groupby("plan")["size"].mean()


def one(column, estimator=None, **options):
    X = column.to_frame() if hasattr(column, "to_frame") else np.c_[column]
    return DensityDisplay.from_estimator(
        (estimator or ParzenDensity()).fit(X), X, **options
    )


@pytest.mark.parametrize("name", ["plan", "kids"])
def test_levels_are_bars(model, name):
    display = DensityDisplay.from_estimator(model, FOUR, feature=name)
    shares = TABLE[name].value_counts(normalize=True).rename(index=str)
    bars = {round(bar.get_center()[0]): bar.get_height() for bar in display.bars_}
    shown = {t.get_text(): bars[t.get_position()[0]] for t in ticks(display.ax_.xaxis)}
    assert shown == pytest.approx(shares.to_dict(), abs=0.03)
    assert (display.line_, display.ax_.get_ylabel()) == (None, "Probability")


def test_an_atom_is_a_stem_beside_the_curve(model):
    display = DensityDisplay.from_estimator(model, FOUR, feature="debt")
    zeros = (TABLE["debt"] == 0).mean()
    assert_allclose(display.stems_.markerline.get_data(), [[0], [zeros]], atol=0.02)
    assert np.trapezoid(display.density, display.x) == pytest.approx(
        1 - zeros, abs=0.03
    )
    assert display.density.max() < 0.006
    assert display.ax_.get_xlim()[0] < 0 < display.x[0]
    assert plt.gca() is display.ax_


def test_a_curve_for_each_group(model):
    display = DensityDisplay.from_estimator(model, FOUR, feature="size", by="plan")
    legend = display.ax_.get_legend()
    assert texts([legend.get_title(), *legend.get_texts()]) == [
        "plan",
        "_team",
        "free",
        "pro",
    ]
    assert len({group.line_.get_color() for group in display.groups.values()}) == 3
    means = mean_sizes(model)
    for plan, group in display.groups.items():
        x, y = group.line_.get_data()
        assert np.trapezoid(y, x) == pytest.approx(1, abs=0.03)
        assert np.trapezoid(x * y, x) == pytest.approx(means[plan], abs=0.15)
        assert np.isin(group.rug, TABLE["size"][TABLE["plan"] == plan]).all()


def test_pairs_of_every_kind(model):
    display = PairDisplay.from_estimator(model, FOUR, grid_resolution=40)
    display.figure_.canvas.draw()
    means = [
        np.trapezoid(v.grid * v.density, v.grid) for v in display.pairs[1, 0].violins
    ]
    assert_allclose(means, mean_sizes(model), atol=0.15)
    (at_zero,) = display.pairs[2, 1].violins
    assert (at_zero.axis, at_zero.value) == (1, 0)
    shares = pd.crosstab(TABLE["kids"], TABLE["plan"], normalize=True).to_numpy()
    assert_allclose(display.pairs[3, 0].points[:, 2], shares.ravel(), atol=0.02)
    for (i, j), pair in display.pairs.items():
        assert pair.ax_.get_xlim() == display.axes_[j, j].get_xlim()
        assert_allclose(pair.ax_.get_ylim(), display.axes_[i, i].get_xlim(), atol=1e-9)


def test_regions_for_each_group(model):
    display = ContourDisplay.from_estimator(
        model, FOUR, features=["size", "debt"], by="plan", grid_resolution=80
    )
    assert texts(display.ax_.get_legend().get_texts())[:3] == ["_team", "free", "pro"]
    for group in display.groups.values():
        cells = group.density * np.outer(np.gradient(group.y), np.gradient(group.x))
        held = [
            cells[group.density >= level].sum() / cells.sum() for level in group.levels
        ]
        assert_allclose(held, [0.95, 0.5], atol=0.1)


def test_a_violin_has_the_regions_of_its_law():
    X = TABLE[["plan", "size"]]
    display = ContourDisplay.from_estimator(NormalDensity().fit(X), X, masses=[0.8])
    for violin, (_, size) in zip(
        display.violins, X.groupby("plan")["size"], strict=True
    ):
        region = violin.grid[violin.density >= violin.levels[0]][[0, -1]]
        assert_allclose(
            region, stats.norm(size.mean(), size.std()).interval(0.8), atol=0.06
        )


@pytest.mark.parametrize("convert", [pd.Series.copy, pl.from_pandas])
def test_dates_are_shown_in_their_zone(convert):
    display = one(convert(TABLE["when"]))
    ax, peak = display.ax_, display.line_.get_xdata()[display.density.argmax()]
    assert peak == pytest.approx(
        dates.date2num(np.datetime64("2024-03-01T03")), abs=0.04
    )
    shown = {t.get_text(): t.get_position()[0] for t in ticks(ax.xaxis)}
    assert dates.num2date(shown["12:00"]).hour == 3
    assert (ax.get_xlabel(), ax.get_ylabel()) == (
        "when (Asia/Tokyo)",
        "Density (per day)",
    )


def test_a_zone_may_be_an_offset():
    pa = pytest.importorskip("pyarrow")
    X = pa.table({"t": pa.array(TABLE["when"]).cast(pa.timestamp("ns", "+02:00"))})
    ax = DensityDisplay.from_estimator(ParzenDensity().fit(X)).ax_
    shown = {t.get_text(): t.get_position()[0] for t in ticks(ax.xaxis)}
    assert (dates.num2date(shown["06:00"]).hour, ax.get_xlabel()) == (
        4,
        "t (UTC+02:00)",
    )


def test_limits_are_in_the_users_values():
    days = TABLE["when"].dt.tz_localize(None)
    ax = one(days, limits=("2024-03-01", pd.Timestamp("2024-03-02"))).ax_
    assert_allclose(ax.get_xlim(), dates.datestr2num(["2024-03-01", "2024-03-02"]))
    assert texts(ticks(one(TABLE["plan"], limits=("free", "pro")).ax_.xaxis)) == [
        "free",
        "pro",
    ]
    assert_array_equal(one(TABLE["kids"], limits=(1, 2)).bars_.datavalues.shape, 2)
    model = ParzenDensity().fit(TABLE[["size", "wait"]])
    limits = [None, (pd.Timedelta(0), pd.Timedelta(hours=6))]
    assert ContourDisplay.from_estimator(model, limits=limits).ax_.get_ylim() == (
        0,
        0.25,
    )


def test_durations_have_round_ticks():
    ax = one(TABLE["wait"]).ax_
    assert ax.get_xlabel() == "wait (minutes)"
    shown = {t.get_text(): t.get_position()[0] for t in ticks(ax.xaxis)}
    assert shown["30"] == pytest.approx(30 / 1440)


def test_a_fine_lattice_is_a_curve(rng):
    x = rng.normal(500, 60, 3000).round()
    display = one(x, MixtureDensity())
    assert display.bars_ is None
    assert_allclose(display.density, stats.norm(500, 60).pdf(display.x), atol=1e-3)
    x[:600] = 500
    display = one(x, MixtureDensity())
    assert_allclose(display.stems_.markerline.get_data(), [[500], [0.2]], atol=0.02)


def test_a_far_code_does_not_squash_the_rest(rng):
    display = one(np.r_[rng.normal(size=900), [-9999] * 100])
    assert np.ptp(display.ax_.get_xlim()) < 10
    assert texts(display.ax_.texts) == ["10% at -9999"]
    ax = one(rng.choice([1, 2, 3, 999], 500)).ax_
    assert texts(ticks(ax.xaxis)) == ["1", "2", "3", "999"]


def test_many_labels_show_the_likeliest():
    counts = np.arange(5, 105)
    X = pd.DataFrame({"g": np.repeat([f"n{k:03}" for k in counts], counts)})
    display = one(X["g"])
    assert texts(ticks(display.ax_.xaxis)) == [f"n{k:03}" for k in counts[-60:]]
    assert display.ax_.get_xlabel() == "g (60 of 100)"
    X["x"] = np.random.default_rng(0).normal(size=len(X))
    display = DensityDisplay.from_estimator(ParzenDensity().fit(X), by="g")
    assert (len(display.groups), display.by) == (10, "g (10 of 100)")


def test_overlays_share_labels_and_the_scale_of_stems():
    ax = one(pd.Series(list("aab") * 9)).ax_
    second = one(pd.Series(list("bcc") * 9), ax=ax)
    assert texts(ticks(ax.xaxis)) == ["a", "b", "c"]
    assert_allclose([bar.get_center()[0] for bar in second.bars_], [1, 2])
    first = one(TABLE["debt"])
    second = one(TABLE["debt"][:300], ax=first.ax_)
    assert first.stems_.markerline.axes is second.stems_.markerline.axes


def test_error_bars_are_those_of_a_proportion():
    display = one(TABLE["kids"] / 2)
    p = display.probabilities
    lower, upper = display.error_bars
    assert np.all((lower < p) & (p < upper))
    assert_allclose(upper - lower, 4 * np.sqrt(p * (1 - p) / len(TABLE)), rtol=0.4)


def test_rows_with_missing_cells(rng):
    X = TABLE[["size", "wait", "plan"]].mask(rng.random((len(TABLE), 3)) < 0.2)
    display = PairDisplay.from_estimator(MixtureDensity().fit(X), X, grid_resolution=20)
    assert len(display.diagonal[0].rug) == X["size"].count()
    assert len(display.pairs[1, 0].scatter_.get_offsets()) == len(
        X.iloc[:, :2].dropna()
    )


def test_frozen_densities_keep_their_labels():
    model = ParzenDensity().fit(FOUR)
    given = model.conditional({"size": 5.0}).marginal("plan")
    display = DensityDisplay.from_estimator(given, TABLE["plan"])
    assert texts(ticks(display.ax_.xaxis))[display.probabilities.argmax()] == "pro"
    frozen = DensityDisplay.from_estimator(FrozenEstimator(model), feature="plan")
    assert texts(ticks(frozen.ax_.xaxis)) == ["_team", "free", "pro"]


def test_a_users_estimator_is_drawn_with_few_evaluations(monkeypatch):
    X, counts, log_pdf = (
        datasets.correlated_normal(5).sample(2000, 0),
        [],
        Normal.log_pdf,
    )
    monkeypatch.setattr(
        Normal, "log_pdf", lambda s, X: counts.append(len(X)) or log_pdf(s, X)
    )
    display = PairDisplay.from_estimator(NormalDensity().fit(X), X, features=[0, 1])
    assert sum(counts) < 50_000
    first, pair = display.diagonal[0], display.pairs[1, 0]
    assert_allclose(first.density, stats.norm.pdf(first.x), atol=0.02)
    assert_allclose(pair.levels, (1 - pair.masses) / (2 * np.pi * 0.6), rtol=0.12)


def test_a_users_estimator_of_a_table():
    X = TABLE[["plan", "size", "kids", "debt"]]
    display = PairDisplay.from_estimator(
        NormalDensity().fit(X), X, features=[1, 3], by="plan"
    )
    pro = display.diagonal[0].groups["pro"]
    assert_allclose(pro.density, stats.norm(4).pdf(pro.x), atol=0.05)


@pytest.mark.parametrize(
    "estimator",
    [
        KernelDensity(bandwidth=0.3),
        KernelDensity(bandwidth=1.0, kernel="epanechnikov"),
        make_pipeline(StandardScaler(), ParzenDensity()),
    ],
)
def test_pairs_of_estimators_that_have_scores_only(estimator):
    X = pd.DataFrame(
        datasets.correlated_normal().sample(300, 0) + 7, columns=["a", "b"]
    )
    display = PairDisplay.from_estimator(estimator.fit(X), X, grid_resolution=60)
    first, pair = display.diagonal[0], display.pairs[1, 0]
    assert_allclose(first.density, stats.norm(7).pdf(first.x), atol=0.08)
    held = [pair.density[pair.density >= level].sum() for level in pair.levels]
    assert_allclose(held / pair.density.sum(), pair.masses, atol=0.03)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["debt", "when"])
def test_the_deep_gp_of_atoms_and_times(name):
    model = DeepGPDensity(n_chains=2, n_warmup=10, n_draws=5, random_state=0)
    display = PosteriorDisplay.from_estimator(model.fit(TABLE[[name]]), TABLE[[name]])
    mean = display.mean.density
    assert_allclose(display.draws.mean(axis=0), mean, atol=0.03 * mean.max())
    if name == "when":
        axes = LayersDisplay.from_estimator(model).axes_
        assert axes[0].get_xlim() == pytest.approx(display.ax_.get_xlim(), abs=0.01)
    with pytest.raises(ValueError, match="levels only"):
        PosteriorDisplay.from_estimator(model.fit(TABLE[["plan"]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature": "plan", "by": "size"}, "'size' is continuous"),
        ({"feature": "plan", "by": "plan"}, "another feature"),
        ({"feature": "size", "by": TABLE["plan"]}, "name or the position"),
        ({"feature": "size", "by": "nothing"}, "Unknown feature"),
        ({"feature": "size", "limits": ("a", "b")}, "limits"),
        ({"feature": "size", "limits": 3}, "limits"),
    ],
)
def test_bad_groups_and_limits(options, message):
    with pytest.raises(ValueError, match=message):
        DensityDisplay.from_estimator(ParzenDensity().fit(FOUR), **options)


def is_math(text):
    return text._preprocess_math(text.get_text())[1]


def test_a_users_own_mathtext_is_kept():
    ax = plt.subplots()[1]
    ax.plot([0, 1], [0, 1], label=r"$\mu$")
    ax.set_ylabel("$f$")
    one(TABLE["size"].rename("$ in, $ out"), ax=ax, name="$1 to $2")
    assert [*map(is_math, ax.get_legend().get_texts())] == [True, False]
    assert is_math(ax.yaxis.label)
    assert ax.xaxis.label._preprocess_math(ax.get_xlabel()) == ("$ in, $ out", False)
    assert is_math(ax.set_xlabel(r"$\alpha$"))
    assert not any(map(is_math, ticks(one(pd.Series(["$1-$5", "$5+"] * 9)).ax_.xaxis)))


def test_names_that_start_with_an_underscore_are_in_legends():
    ax = one(TABLE["size"], name="_a").ax_
    assert texts(one(TABLE["size"], name="b", ax=ax).ax_.get_legend().get_texts()) == [
        "_a",
        "b",
    ]
    selector = PluginBandwidth(method="iterative").fit(
        pd.DataFrame({"_x": TABLE["size"]})
    )
    (text,) = texts(
        SelectorDisplay.from_estimator(selector).ax_.get_legend().get_texts()
    )
    assert text.startswith("_x")
    results = compare(
        {"_own": NormalDensity()}, {"t": datasets.beta()}, 50, n_repeats=2
    )
    legend = ErrorCurveDisplay.from_results(results).axes_[0].get_legend()
    assert texts(legend.get_texts()) == ["_own"]


def assert_legible(axis):
    labels = ticks(axis)
    boxes = [label.get_window_extent() for label in labels]
    assert len(set(texts(labels))) == len(labels) >= 2
    if labels[0].get_rotation() == 45:  # their boxes overlap, and their letters do not
        height = labels[0].get_size() * axis.figure.dpi / 72
        assert np.diff([box.x1 for box in boxes]).min() > np.sqrt(2) * height
    else:
        assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


@settings(max_examples=10)
@given(st.integers(2, 45), st.sampled_from(["a", "some words ", "x" * 60]))
def test_long_labels_are_legible(n, stem):
    assert_legible(one(pd.Series([f"{stem}{k}" for k in range(n)] * 5)).ax_.xaxis)
    plt.close("all")


def test_long_numbers_and_dates_are_legible(rng):
    X = pd.DataFrame(rng.normal([-450_000, 0.00042], [90_000, 1e-4], (len(TABLE), 2)))
    X = X.set_axis(["a", "b"], axis=1).join(TABLE[["when", "wait"]])
    for ax in PairDisplay.from_estimator(
        ParzenDensity().fit(X), grid_resolution=9
    ).axes_[-1]:
        assert_legible(ax.xaxis)
    sizes = [100_000, 300_000, 900_000, 5_000_000]
    results = {
        "estimator": "aaaa",
        "density": "ffff",
        "n_samples": sizes,
        "ise": [4, 3, 2, 1],
    }
    assert_legible(ErrorCurveDisplay.from_results(results).axes_[0].xaxis)


def test_a_curve_follows_jumps_and_narrow_peaks():
    law = datasets.mixture([99, 1], [stats.uniform(0, 1), stats.norm(0.3001, 1e-5)])
    assert DensityDisplay.from_estimator(law).density.max() > 300
    display = DensityDisplay.from_estimator(datasets.normal_uniform())
    at = np.abs(np.diff(display.density)).argmax()
    assert np.ptp(display.x[at : at + 2]) < 1e-4


def test_a_heaped_lattice_keeps_its_mass(rng):
    x = rng.normal(200_000, 30_000, (1500, 2)).round()
    x[:700, 0] = x[:700, 0].round(-3)
    model = MixtureDensity().fit(x)
    display = PairDisplay.from_estimator(model, grid_resolution=50)
    curve, pair = display.diagonal[0], display.pairs[1, 0]
    assert np.trapezoid(curve.density, curve.x) == pytest.approx(1, abs=0.03)
    assert curve.density.max() < 3 * stats.norm(0, 30_000).pdf(0)
    assert_allclose(pair.levels, (1 - pair.masses) / (2 * np.pi * 9e8), rtol=0.2)


def test_a_lattice_of_millions_of_values_is_a_curve(rng):
    display = one(rng.lognormal(17, 0.5, 500).round(), MixtureDensity())
    truth = stats.lognorm(0.5, scale=np.exp(17)).pdf(display.x)
    assert np.trapezoid(np.abs(display.density - truth), display.x) < 0.2


def test_a_selectors_display_leaves_out_the_levels():
    selector = PluginBandwidth().fit(FOUR)
    display = SelectorDisplay.from_estimator(selector)
    assert display.feature_names == ["size", "debt"]
    assert_allclose(display.bandwidths[-1], selector.bandwidth_[1:3])
    with pytest.raises(ValueError, match="levels only"):
        SelectorDisplay.from_estimator(selector.fit(FOUR[["plan"]]))


@pytest.mark.parametrize(("step", "heap"), [(0.01, 1), (1, 5)])
def test_heaps_are_neither_stems_nor_a_comb(rng, step, heap):
    truth = stats.norm(45 * heap, 4 * heap)
    x = truth.rvs(3000, random_state=rng)
    unit = np.where(rng.random(len(x)) < 0.6, heap, step)
    display = one((x / unit).round() * unit, MixtureDensity())
    assert display.stems_ is None
    assert np.trapezoid(np.abs(display.density - truth.pdf(display.x)), display.x) < 0.1


def test_groups_share_the_room_of_labels_and_leave_the_legend_clear(rng):
    X = pd.DataFrame(
        {"a": rng.integers(50, size=3000), "g": rng.integers(6, size=3000)}
    )
    X = X.astype(str).assign(debt=np.resize(TABLE["debt"], len(X)))
    model = ParzenDensity().fit(X)
    display = DensityDisplay.from_estimator(model, feature="a", by="g")
    assert display.ax_.get_xlabel() == "a (20 of 50)"
    display = DensityDisplay.from_estimator(model, feature="debt", by="g")
    display.figure_.canvas.draw()
    legend = display.ax_.get_legend().get_window_extent()
    twin = display.groups["0"].stems_.markerline.axes
    assert (
        twin.yaxis.get_tightbbox().x1 < legend.x0 < legend.x1 < display.figure_.bbox.x1
    )


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas])
def test_the_columns_of_the_rows_are_found_by_name(convert):
    model = ParzenDensity().fit(convert(FOUR))
    for X in TABLE.iloc[:, ::-1], TABLE[["size", "plan"]]:
        display = DensityDisplay.from_estimator(
            model, convert(X), feature="size", by="plan"
        )
        assert_array_equal(display.groups["pro"].rug, X["size"][X["plan"] == "pro"])
    display = DensityDisplay.from_estimator(
        model, convert(TABLE)["size"], feature="size"
    )
    assert_array_equal(display.rug, TABLE["size"])
    with pytest.raises(ValueError, match="must have the columns"):
        DensityDisplay.from_estimator(model, convert(TABLE[["when"]]), feature="size")
