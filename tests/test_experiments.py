import os
import signal
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from own_density import NormalDensity
from scipy import stats
from sklearn.exceptions import FitFailedWarning
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV

from skdensity import HistogramDensity, MixtureDensity, ParzenDensity, datasets
from skdensity.experiments import compare, convergence_rates, summarize

ESTIMATORS = {"parzen": ParzenDensity(), "mixture": GaussianMixture(3)}
DENSITIES = {"claw": datasets.marron_wand(10), "t": datasets.student_t()}


def run(estimators=ESTIMATORS, densities=DENSITIES, sizes=(50, 100), **options):
    return compare(estimators, densities, sizes, **{"n_repeats": 2} | options)


class Logged(GaussianMixture):
    """Logs each fit in a file, and is interrupted when that has five entries."""

    def __init__(self, log):
        super().__init__(random_state=0)
        self.log = log

    def fit(self, X, y=None):
        with open(self.log, "a") as file:
            file.write("x")
        if len(Path(self.log).read_text()) == 5:
            raise KeyboardInterrupt
        return super().fit(X)


def test_table_and_two_jobs():
    one, two = (run(metrics=["ise", "kl"], n_jobs=n_jobs) for n_jobs in (1, 2))
    keys = ["estimator", "density", "n_samples", "repeat"]
    assert list(one) == [*keys, "fit_time", "ise", "kl", "error"]
    assert len(set(zip(*(one[key] for key in keys), strict=True))) == 16
    for column in [*keys, "ise", "kl"]:
        assert_array_equal(one[column], two[column])


def test_rows_do_not_depend_on_the_rest_of_the_experiment():
    whole = run()
    part = run({"other name": GaussianMixture(3)}, {"t": DENSITIES["t"]}, 100)
    assert_array_equal(part["ise"], whole["ise"][-2:])
    assert len(set(whole["ise"])) == 16
    assert not np.isin(run(random_state=1)["ise"], whole["ise"]).any()


def test_a_failed_fit_loses_no_other():
    with pytest.warns(FitFailedWarning, match="4 of 8 fits failed") as caught:
        results = run({"mixture": GaussianMixture(3)}, sizes=[2, 50])
    assert len(caught) == 1
    failed = results["n_samples"] == 2
    assert_array_equal(np.isnan(results["ise"]), failed)
    assert all("ValueError" in message for message in results["error"][failed])
    assert_array_equal(summarize(results)["n_failed"], [2, 0, 2, 0])
    assert np.isnan(convergence_rates(results)["exponent"]).all()


def test_an_interrupted_run_resumes(tmp_path):
    log = tmp_path / "log"
    with pytest.raises(KeyboardInterrupt):
        run({"normal": Logged(log)}, memory=tmp_path)
    np.random.rand()  # a scipy law pickles the global generator
    rebuilt = {"claw": datasets.marron_wand(10), "t": datasets.student_t()}
    for _ in range(2):
        resumed = run({"normal": Logged(log)}, rebuilt, memory=tmp_path)
        assert len(log.read_text()) == 8 + 1
    assert_array_equal(resumed["ise"], run({"normal": GaussianMixture()})["ise"])
    run({"normal": Logged(log)}, {"t": datasets.student_t(4)}, memory=tmp_path)
    assert len(log.read_text()) == 8 + 1 + 4


def test_a_small_change_of_a_density_is_computed_again(tmp_path):
    def far_spike(where):  # which no row is drawn from
        return {"f": datasets.normal_mixture([1, 1e-9], [0, where], [1, 1])}

    def location(estimator, density):
        return density.ppf(1 - 5e-10)

    for where in 50, 60:
        results = run(densities=far_spike(where), metrics=[location], memory=tmp_path)
        assert_allclose(results["location"], where, atol=0.1)


@pytest.mark.parametrize(
    "source",
    [
        "def metric(g, f): return {}",
        "metric = lambda g, f: sum({} for _ in [0])",
        "def metric(g, f, value={}): return value",
        "VALUE = {}\ndef metric(g, f): return VALUE",
        "def helper(): return {}\ndef metric(g, f): return helper()",
        "metric = (lambda value: lambda g, f: value)({})",
        "import functools\nmetric = functools.partial(lambda v, g, f: v, {})",
        "class M:\n def __call__(self, g, f): return {}\nmetric = M()",
    ],
)
def test_a_new_metric_of_the_same_name_is_computed_again(tmp_path, source):
    rows = []
    for value in 1, 2, 1:
        exec(source.format(value), cell := {"__name__": "__main__"})
        metrics = {"m": cell["metric"]}
        rows.append(run(sizes=20, n_repeats=1, metrics=metrics, memory=tmp_path))
        assert_array_equal(rows[-1]["m"], value)
    assert_array_equal(rows[0]["fit_time"], rows[2]["fit_time"])


@pytest.mark.parametrize(
    "truth",
    [ParzenDensity(), HistogramDensity(), MixtureDensity(), NormalDensity()],
    ids=lambda truth: type(truth).__name__,
)
@pytest.mark.parametrize("d", [1, 2])
def test_a_fitted_truth_resumes_after_use(tmp_path, rng, truth, d):
    arguments = (
        {"own": NormalDensity()},
        {"f": truth.fit(rng.normal(size=(200, d)))},
        300,
    )
    first, second = (run(*arguments, n_repeats=1, memory=tmp_path) for _ in range(2))
    assert 0 < first["ise"] < 0.05
    assert first["fit_time"] == second["fit_time"]


@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing"])
def test_progress_bar_and_memory_on_any_backend(backend, capsys, tmp_path):
    with joblib.parallel_config(backend=backend):
        results = run(sizes=50, n_jobs=2, verbose=True, memory=tmp_path)
    assert "8/8" in capsys.readouterr().err
    assert_array_equal(results["ise"], run(sizes=50)["ise"])


def test_a_parametric_fit_has_the_known_risk_and_rate():
    def squared_mean(estimator, density):
        return estimator.means_.item() ** 2

    results = run(
        {"normal": GaussianMixture(init_params="random_from_data")},
        {"normal": datasets.marron_wand(1)},
        [20, 200, 2000],
        n_repeats=60,
        metrics={"loss": squared_mean},
    )
    summary, rates = summarize(results, "loss"), convergence_rates(results, "loss")
    assert_allclose(summary["std_error"], stats.sem(results["loss"].reshape(3, -1), 1))
    assert np.all(
        abs(summary["mean"] - 1 / summary["n_samples"]) < 4 * summary["std_error"]
    )
    assert_allclose(rates["std_error"], np.sqrt(4 / 60) / np.log(100), rtol=0.3)
    assert_allclose(rates["exponent"], -1, atol=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": [ParzenDensity()]}, "must be a dict"),
        ({"estimators": {"a": ParzenDensity}}, "an instance"),
        ({"densities": {"a": stats.norm()}}, "from_scipy"),
        ({"sizes": [10, 10]}, "distinct"),
        ({"sizes": [10.5]}, "whole number"),
        ({"metrics": "mse"}, "hellinger"),
        ({"metrics": {"repeat": "ise"}}, "rename"),
        ({"sizes": 10**12}, r"at most 1e\+09"),
        ({"n_repeats": 10**12}, "n_repeats .* at most"),
        ({"densities": {"a": SimpleNamespace(distribution_=None)}}, "from_scipy"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        run(**options)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def worker_pids(client):
    return set(client.run(os.getpid).values())


def test_dask_gives_the_same_errors(client):
    metrics = {"ise": "ise", "pid": lambda estimator, density: os.getpid()}
    with joblib.parallel_config(backend="dask"):
        results = run(metrics=metrics, n_jobs=-1)
    assert set(results["pid"]) <= worker_pids(client)
    assert_array_equal(results["ise"], run()["ise"])


def test_grid_search_on_dask(client):
    X = DENSITIES["claw"].sample(300, 0)
    search = GridSearchCV(ParzenDensity(), {"bandwidth_factor": [0.5, 1, 2]})
    expected = search.fit(X).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        search.set_params(n_jobs=-1).fit(X)
    assert_array_equal(search.cv_results_["mean_test_score"], expected)


def test_dask_survives_a_killed_worker(client, tmp_path):
    workers, log = worker_pids(client), tmp_path / "log"

    def die_once_midway(estimator, density):
        with open(log, "a") as file:
            file.write("x")
        if len(log.read_text()) >= 6 and os.getpid() in workers:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return 0
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return 0

    with joblib.parallel_config(backend="dask"):
        results = run(metrics={"ise": "ise", "trap": die_once_midway}, n_jobs=-1)
    assert len(workers - worker_pids(client)) == 1
    assert_array_equal(results["ise"], run()["ise"])
