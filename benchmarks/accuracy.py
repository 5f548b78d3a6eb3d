"""Mean integrated squared error, relative to a Gaussian kernel estimate with R's bw.SJ.

    python benchmarks/accuracy.py
    python benchmarks/accuracy.py --estimators parzen mclust --repeats 20 --jobs 2

Every estimator sees the same samples. It needs Rscript; a peer that is not installed
(KDEpy, fastkde, and ks, logspline and mclust in R) is reported and left out.
"""

import argparse
import subprocess
import warnings

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator

from skdensity import (
    DeepGPDensity,
    HistogramDensity,
    MixtureDensity,
    ParzenDensity,
    StackedDensity,
    datasets,
)
from skdensity.experiments import compare, summarize

BASELINE = "bw.SJ"


def run_r(code, x):
    """The numbers that an R expression of x gives."""
    script = f'x <- scan("stdin", quiet=TRUE); cat(format({{{code}}}, digits=15))'
    text = " ".join(map(repr, x.tolist()))
    done = subprocess.run(
        ["Rscript", "-e", script], input=text, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return np.array(done.stdout.split(), dtype=float)


def kernels(x, bandwidth):
    return ParzenDensity(bandwidth=float(bandwidth)).fit(x[:, None]).pdf


def interpolated(grid, values):
    return lambda X: np.interp(X[:, 0], grid, np.maximum(values, 0), 0, 0)


def sheather_jones(x):
    return kernels(x, run_r("bw.SJ(x)", x)[0])


def hpi(x):
    return kernels(x, run_r("ks::hpi(x)", x)[0])


def scipy_kde(x):
    return kernels(x, np.sqrt(stats.gaussian_kde(x).covariance.item()))


def kdepy(x):
    from KDEpy.bw_selection import improved_sheather_jones

    return kernels(x, improved_sheather_jones(x[:, None]))


def fast_kde(x):
    import fastkde

    values, grid = fastkde.pdf(x, use_xarray=False)
    return interpolated(grid, values)


def logspline(x):
    code = """
        invisible(capture.output(fit <- logspline::logspline(x)))
        span <- diff(range(x))
        grid <- seq(min(x) - span / 2, max(x) + span / 2, length.out=4000)
        grid <- sort(c(grid, quantile(x, ppoints(4000))))
        c(grid, logspline::dlogspline(grid, fit))
    """
    return interpolated(*run_r(code.strip().replace("\n", ";"), x).reshape(2, -1))


def mclust(x):
    code = """
        suppressMessages(library(mclust))
        p <- densityMclust(x, plot=FALSE, verbose=FALSE)$parameters
        c(p$pro, p$mean, rep_len(p$variance$sigmasq, length(p$pro)))
    """
    parameters = run_r(code.strip().replace("\n", ";"), x).reshape(3, -1)
    return datasets.normal_mixture(*parameters).pdf


class Peer(BaseEstimator):
    """Another package with its defaults: a function from a sample to a density."""

    def __init__(self, method):
        self.method = method

    def fit(self, X):
        self.pdf_ = self.method(X[:, 0])
        return self

    def score_samples(self, X):
        return np.log(self.pdf_(X))


ESTIMATORS = {
    "scipy": Peer(scipy_kde),
    "kdepy": Peer(kdepy),
    "fastkde": Peer(fast_kde),
    "hpi": Peer(hpi),
    "logspline": Peer(logspline),
    BASELINE: Peer(sheather_jones),
    "mclust": Peer(mclust),
    "histogram": HistogramDensity(),
    "parzen": ParzenDensity(),
    "mixture": MixtureDensity(),
    "deep_gp": DeepGPDensity(),
    "stacked": StackedDensity(),
}
SUITES = {"standard": datasets.standard_suite, "irregular": datasets.irregular_suite}


def available(name):
    if isinstance(peer := ESTIMATORS[name], Peer):
        try:
            peer.method(np.random.default_rng(0).normal(size=200))
        except (ImportError, OSError, RuntimeError) as error:
            print(f"Leaving out {name}: {str(error).splitlines()[0]}")
            return False
    return True


def report(results, names, densities):
    summary = summarize(results)
    means = summary["mean"].reshape(len(names), len(densities))
    failures = summary["n_failed"].reshape(means.shape).sum(axis=1)
    ratios = dict(zip(names, means / means[names.index(BASELINE)], strict=True))
    notes = {n: f" ({k} failed)" for n, k in zip(names, failures, strict=True) if k}
    peers = [ratios[name] for name in names if isinstance(ESTIMATORS[name], Peer)]
    ratios["best peer, with hindsight"] = np.nanmin(peers, axis=0)
    print("\n| Estimator | Geometric mean |", " | ".join(densities), "|")
    print("|---" * (2 + len(densities)) + "|")
    for name, row in ratios.items():
        cells = " | ".join(f"{ratio:.2f}" for ratio in row)
        print(f"| {name}{notes.get(name, '')} | {stats.gmean(row):.3f} | {cells} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--estimators", nargs="+", choices=ESTIMATORS, default=ESTIMATORS
    )
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--repeats", type=int, default=6)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--memory", help="a folder in which to keep finished fits")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    names = [
        n for n in ESTIMATORS if n in {*args.estimators, BASELINE} and available(n)
    ]
    if BASELINE not in names:
        parser.error("the baseline needs Rscript on the PATH")
    for suite in args.suites:
        densities = SUITES[suite]()
        results = compare(
            {name: ESTIMATORS[name] for name in names},
            densities,
            args.samples,
            n_repeats=args.repeats,
            n_jobs=args.jobs,
            random_state=args.seed,
            memory=args.memory,
            verbose=True,
        )
        report(results, names, densities)


if __name__ == "__main__":
    main()
