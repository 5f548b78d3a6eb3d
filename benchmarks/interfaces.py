"""Milliseconds for every public method of every estimator, by size and interface.

python benchmarks/interfaces.py [--estimators ParzenDensity ...] [--rows 100 10000]

Methods get as many queries as there are training rows, except with ten features, where
they get at most 1000 (100 for cdf). "pipeline" and "frame" are fit plus score_samples
(or predict) in a Pipeline and on DataFrames. The data are skewed and correlated. With
--mixed they are a frame whose columns are in turn continuous, text, counts and inflated.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import seconds, start
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skdensity as sk

# Each with the most features at which it is meant to be used.
ESTIMATORS = {
    "HistogramDensity": (sk.HistogramDensity(), 10),
    "ParzenDensity": (sk.ParzenDensity(), 10),
    "MixtureDensity": (sk.MixtureDensity(), 10),
    "DensityRegressor": (sk.DensityRegressor(), 10),
    "DensityImputer": (sk.DensityImputer(), 10),
    "PluginBandwidth": (sk.PluginBandwidth(), 10),
    "UnbiasedRiskSelector": (sk.UnbiasedRiskSelector(), 10),
    "TransformedDensity": (sk.TransformedDensity(FunctionTransformer(np.log1p)), 10),
    "DensityClassifier": (sk.DensityClassifier(), 10),
    "DensityOutlierDetector": (sk.DensityOutlierDetector(), 10),
    "DeepGPDensity": (sk.DeepGPDensity(random_state=0), 2),
    "DeepGPClassifier": (sk.DeepGPClassifier(random_state=0), 2),
    "StackedDensity": (sk.StackedDensity(random_state=0), 2),
}


def draw(n, d, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    return rng.gamma(3, size=(n, d)) + rng.gamma(2 + 4 * y)[:, None], y


def as_mixed(X):
    kinds = [
        lambda x: x,
        lambda x: np.array(["a", "b", "c"])[np.digitize(x, [5, 8])],
        lambda x: (x // 4).astype(int),
        lambda x: (x - 5).clip(0),
    ]
    return pd.DataFrame({f"x{j}": kinds[j % 4](x) for j, x in enumerate(X.T)})


def arguments(Q):
    m, d = Q.shape
    holed = pd.DataFrame(Q).mask(np.random.default_rng(0).random(Q.shape) < 0.1)
    holed = holed if hasattr(Q, "columns") else holed.to_numpy()
    calls = dict.fromkeys(
        [
            "score_samples",
            "score",
            "density_interval",
            "transform",
            "predict",
            "predict_proba",
            "predict_interval",
            "explain",
        ],
        (Q,),
    )
    calls |= {
        "cdf": (Q if d < 10 else Q[:100],),
        "sample": (m,),
        "hdr_level": (0.9,),
        "loo_score_samples": (),
        "mean": (),
        "entropy": (),
        "modes": (),
        "holed": (holed,),
    }
    if d == 1:
        return calls | {"ppf": (np.random.default_rng(0).random(m),)}
    return calls | {"marginal": (0,), "conditional": ({0: np.asarray(Q)[0, 0]},)}


def fit_and_use(estimator, X, y, Q):
    method = next(
        m for m in ("score_samples", "predict", "transform") if hasattr(estimator, m)
    )
    return getattr(estimator.fit(X, y), method)(Q)


def measure(estimator, n, d, mixed):
    (X, y), Q = draw(n, d, 0), draw(n if d < 10 else min(n, 1000), d, 1)[0]
    if isinstance(estimator, sk.DensityRegressor):
        y = y + np.log(X[:, 0])
    if mixed:
        X, Q = as_mixed(X), as_mixed(Q)
    times = {"fit": seconds(partial(estimator.fit, X, y), 0.3)}
    for name, given in arguments(Q).items():
        # "holed" is score_samples, or the imputer's transform, with a tenth of the cells missing.
        imputes = isinstance(estimator, sk.DensityImputer)
        method = (
            name if name != "holed" else "transform" if imputes else "score_samples"
        )
        # Kernel sums at each of a million rows of ten features are quadratic.
        skipped = (name == "score" and hasattr(estimator, "predict")) or (
            n * n > 1e10
            and d == 10
            and name in {"loo_score_samples", "hdr_level", "entropy", "modes"}
            and isinstance(estimator, sk.ParzenDensity | sk.TransformedDensity)
        )
        if hasattr(estimator, method) and not skipped:
            times[name] = seconds(partial(getattr(estimator, method), *given), 0.2)
    if times["fit"] < 1:  # beside a longer fit, an interface costs nothing
        selector = {
            sk.ParzenDensity: sk.PluginBandwidth(),
            sk.HistogramDensity: sk.UnbiasedRiskSelector(),
        }
        pipeline = make_pipeline(
            selector.get(type(estimator), "passthrough"), clone(estimator)
        )
        frames = [pd.DataFrame(A).rename(columns=str) for A in (X, Q)]
        times["pipeline"] = seconds(partial(fit_and_use, pipeline, X, y, Q), 0.3)
        times["frame"] = seconds(
            partial(fit_and_use, clone(estimator), frames[0], y, frames[1]), 0.3
        )
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--estimators", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS)
    )
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 10**4, 10**6])
    parser.add_argument("--features", nargs="+", type=int, default=[1, 2, 10])
    parser.add_argument("--mixed", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    start()
    for name in options.estimators:
        estimator, most = ESTIMATORS[name]
        for d in (d for d in options.features if d <= most):
            for n in options.rows:
                times = measure(clone(estimator), n, d, options.mixed)
                cells = ", ".join(
                    f"{method} {float(f'{1e3 * time:.2g}'):g}"
                    for method, time in times.items()
                )
                print(f"{name}, {n:,} x {d}: {cells or 'not run'}", flush=True)
