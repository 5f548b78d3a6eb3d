"""Posterior contraction of the constrained deep Gaussian process, beside the theory.

    python benchmarks/paper_deep_gp.py [--repeats 3]

Theorem 2 of Bachoc and Lagnoux gives the rate n^(-β/(2α+d)) for the Hellinger distance
between a posterior draw and a truth of smoothness β, under a prior of smoothness α ≥ β.
"""  # noqa: RUF002

import argparse
import warnings

import numpy as np
from scipy.integrate import cumulative_trapezoid
from sklearn.exceptions import ConvergenceWarning

from skdensity import DeepGPDensity

SIZES = (250, 1000, 4000, 16_000, 64_000)
BETA = 1.5
PRIORS = [
    ("matern", 1.5),
    ("matern", 2.5),
    ("integrated-brownian", 1.5),
    ("riemann-liouville", 1.75),
]
CONDITIONS = """
Conditions of the theorem in this run
  hold: a continuous, positive truth on [-1, 1]; alpha >= beta; two layers; the value
        and derivative bounds; a truth that is a composition within those bounds.
  fail: the processes are finite sums; their scales have hyperpriors; a polynomial is
        added to them; the map to the box depends on the data; the likelihood is binned;
        the posterior is sampled approximately.
  Theorem 2 is stated for Matern; the same formula is printed for the other families.
  The rate is an upper bound, for large n and up to a constant."""

GRID = np.linspace(-1, 1, 4001)


def true_density():
    """The exponential of a cosine series that is rough everywhere, of smoothness BETA."""
    k = np.arange(1, 401)
    signs = np.random.default_rng(0).choice([-1, 1], len(k))
    terms = np.cos(np.pi / 2 * np.outer(GRID + 1, k))
    density = np.exp(terms @ (signs * k ** -(BETA + 0.5)))
    return density / np.trapezoid(density, GRID)


def posterior_distance(truth, prior, alpha, n, seed):
    """Mean Hellinger distance from the posterior's draws to the truth, and R-hat."""
    cdf = cumulative_trapezoid(truth, GRID, initial=0)
    X = np.interp(np.random.default_rng([n, seed]).random((n, 1)), cdf, GRID)
    model = DeepGPDensity(
        prior=prior, smoothness=alpha, bounds=(-1, 1), random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        draws = model.fit(X).posterior_draws(GRID[:, None], 200)
    squares = np.trapezoid((np.sqrt(draws) - np.sqrt(truth)) ** 2, GRID) / 2
    return np.sqrt(squares).mean(), model.diagnostics_["r_hat"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    seeds, truth = range(parser.parse_args().repeats), true_density()
    sizes = "".join(f"{n:8}" for n in SIZES)
    print(f"{'prior':20} alpha{sizes}   slope  theory   R-hat")
    for prior, alpha in PRIORS:
        runs = np.array(
            [
                [posterior_distance(truth, prior, alpha, n, s) for s in seeds]
                for n in SIZES
            ]
        )
        distances = runs[..., 0].mean(axis=1)
        slope = np.polyfit(np.log(SIZES), np.log(distances), 1)[0]
        figures = slope, -BETA / (2 * alpha + 1), np.median(runs[..., 1])
        print(
            f"{prior:20}{alpha:6}",
            *(f"{distance:7.4f}" for distance in distances),
            *(f"{figure:7.3f}" for figure in figures),
            flush=True,
        )
    print(CONDITIONS)


if __name__ == "__main__":
    main()
