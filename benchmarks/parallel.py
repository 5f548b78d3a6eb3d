"""One experiment with one job, with two, and on Dask: the same errors, in what time?

    python benchmarks/parallel.py
    python benchmarks/parallel.py --stack

Set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1, so that one job means one core. The
times include starting joblib's workers, but not the Dask cluster.
"""

import argparse
import time

import joblib
import numpy as np
from distributed import Client, LocalCluster

from skdensity import (
    DeepGPDensity,
    HistogramDensity,
    ParzenDensity,
    StackedDensity,
    datasets,
)
from skdensity.experiments import compare, summarize

ESTIMATORS = {
    "deep_gp": DeepGPDensity(),
    "parzen": ParzenDensity(),
    "histogram": HistogramDensity(),
}


def backends(densities, repeats, jobs):
    def run(n_jobs):
        start = time.perf_counter()
        results = compare(ESTIMATORS, densities, 1000, n_repeats=repeats, n_jobs=n_jobs)
        return results["ise"], time.perf_counter() - start

    runs = {"one job": run(1), f"{jobs} jobs": run(jobs)}
    with (
        LocalCluster(
            n_workers=jobs, threads_per_worker=1, dashboard_address=None
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        runs[f"Dask, {jobs} workers"] = run(-1)

    expected, serial = runs["one job"]
    print(f"| {len(expected)} fits | Seconds | Speed-up | Same errors |")
    print("|---" * 4 + "|")
    for name, (errors, seconds) in runs.items():
        same = np.array_equal(errors, expected)
        print(f"| {name} | {seconds:.1f} | {serial / seconds:.2f} | {same} |")


def stack_cost(densities):
    estimators = {"deep_gp": DeepGPDensity(), "stacked": StackedDensity()}
    results = compare(estimators, densities, 1000, n_repeats=1)
    single, stack = summarize(results, "fit_time")["mean"].reshape(2, -1)
    print(
        f"1000 rows: deep GP {single.mean():.2f} s, stack {stack.mean():.2f} s; "
        f"ratio {stack.sum() / single.sum():.1f}, at worst {np.max(stack / single):.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--densities", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--stack", action="store_true", help="time a default stack")
    args = parser.parse_args()
    densities = dict(list(datasets.standard_suite().items())[: args.densities])
    if args.stack:
        stack_cost(densities)
    else:
        backends(densities, args.repeats, args.jobs)


if __name__ == "__main__":
    main()
