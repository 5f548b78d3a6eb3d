"""Table 1 and Figure 2 of Troudi, Saoudi and Alimi, and the cost of their iterations.

python benchmarks/paper_plugin.py [--figure figure2.png]
python benchmarks/paper_plugin.py --timing
"""

import argparse
import timeit
from functools import partial

import numpy as np

from skdensity import ParzenDensity, PluginBandwidth, datasets
from skdensity.experiments import compare, convergence_rates, summarize
from skdensity.plotting import ErrorCurveDisplay

METHODS = {"numeric": "iterative", "analytic": "analytic"}
ESTIMATORS = {
    name: ParzenDensity(kernel="epanechnikov", bandwidth=method)
    for name, method in METHODS.items()
}
DENSITY = datasets.normal_uniform()
PAPER = {"numeric": (0.0223, 2.6130e-5), "analytic": (0.0223, 2.6432e-5)}

run = partial(compare, ESTIMATORS, {"0.75 normal + 0.25 uniform": DENSITY})


def table_1(repeats, jobs):
    metrics = {
        "ise": "ise",
        "h": lambda model, _: model.bandwidth_[0],
        "steps": lambda model, _: model.selector_.n_iter_,
    }
    results = run(4000, n_repeats=repeats, metrics=metrics, n_jobs=jobs)
    print(f"Table 1: n = 4000, {repeats} samples\n")
    print("| J | Paper's MISE | Ours | Paper's variance | Ours | Bandwidth | Steps |")
    print("|---" * 7 + "|")
    for name, (mise, variance) in PAPER.items():
        ise, h, steps = (results[m][results["estimator"] == name] for m in metrics)
        print(
            f"| {name} | {mise} | {ise.mean():.5f} ± {ise.std() / repeats**0.5:.5f} "
            f"| {variance:.1e} | {ise.var(ddof=1):.1e} | {h.mean():.4f} "
            f"| {steps.mean():.0f} |"
        )


def figure_2(repeats, jobs, path):
    sizes = [100, 200, 500, 1000, 2000, 4000]
    results = run(sizes, n_repeats=repeats, n_jobs=jobs)
    means = summarize(results)["mean"].reshape(len(METHODS), -1)
    rates = convergence_rates(results)
    print(f"\nFigure 2: MISE over {repeats} samples\n")
    print("| J |", " | ".join(f"n = {n}" for n in sizes), "| Exponent |")
    print("|---" * (len(sizes) + 2) + "|")
    for k, name in enumerate(METHODS):
        cells = " | ".join(f"{mean:.4f}" for mean in means[k])
        rate = f"{rates['exponent'][k]:.2f} ± {rates['std_error'][k]:.2f}"
        print(f"| {name} | {cells} | {rate} |")
    if path:
        ErrorCurveDisplay.from_results(results).figure_.savefig(path, dpi=150)


def timing(sizes):
    print("| n | Numeric, ms | Steps | Analytic, ms | Steps | Numeric / analytic |")
    print("|---" * 6 + "|")
    for n in sizes:
        X, times, cells = DENSITY.sample(n, 0), [], []
        for method in METHODS.values():
            selector = PluginBandwidth(method=method, family="epanechnikov")
            times.append(np.median(timeit.repeat(partial(selector.fit, X), number=1)))
            cells.append(f"{1000 * times[-1]:.1f} | {selector.n_iter_}")
        print(f"| {n} | {' | '.join(cells)} | {times[0] / times[1]:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=1000, help="of Table 1")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--figure", help="a file in which to draw Figure 2")
    parser.add_argument("--timing", action="store_true")
    parser.add_argument("--sizes", type=int, nargs="+", default=[4000, 10**5, 10**6])
    args = parser.parse_args()
    if args.timing:
        timing(args.sizes)
    else:
        table_1(args.repeats, args.jobs)
        figure_2(max(2, args.repeats // 10), args.jobs, args.figure)


if __name__ == "__main__":
    main()
