"""The risk of the histogram on [0, 1]^d: the notes' formulas against simulation.

python benchmarks/paper_histogram.py
"""

import argparse
import functools

import numpy as np
from scipy import stats

from skdensity import HistogramDensity, UnbiasedRiskSelector


class Beta:
    """Beta(2, 5), whose steepest slope is 30."""

    name, beta, constant, squared_norm = "Beta(2, 5)", 1.0, 30.0, 20 / 11
    cdf = stats.beta(2, 5).cdf

    def sample(self, size, rng):
        return rng.beta(2, 5, size)


class Waves:
    """1 + Σ a_j cos(2π 2^j x). With a_j ∝ 2^(-jβ) it is β-Hölder and no smoother."""

    def __init__(self, beta):
        self.name, self.beta = f"waves, β = {beta:g}", beta
        octaves = 2.0 ** np.arange(1 if beta == 1 else 16)
        self.frequencies = 2 * np.pi * octaves
        self.amplitudes = octaves**-beta / np.sum(octaves**-beta)
        self.squared_norm = 1 + self.amplitudes @ self.amplitudes / 2
        # |cos(u + v) - cos(u)| is at most 2 |sin(v / 2)|.
        gaps = np.geomspace(1e-7, 1, 20_000)
        rises = (
            2 * np.abs(np.sin(np.outer(gaps, self.frequencies) / 2)) @ self.amplitudes
        )
        self.constant = np.max(rises / gaps**beta)

    def cdf(self, x):
        waves = np.sin(np.outer(x, self.frequencies))
        return x + waves @ (self.amplitudes / self.frequencies)

    def sample(self, size, rng):
        # The density is a mixture of the 1 + cos(2π 2^j x), each drawn by reflection.
        frequency = rng.choice(self.frequencies, size, p=self.amplitudes)
        x = rng.random(size)
        rejected = rng.random(size) > 1 + np.cos(frequency * x)
        return np.where(rejected, (x + np.pi / frequency) % 1, x)


def cell_masses(law, K):
    return np.diff(law.cdf(np.linspace(0, 1, K + 1)))


def exact_risk(law, n, K, d=1):
    """The squared bias and the variance, for the product of d copies of the law."""
    squares = np.sum(cell_masses(law, K) ** 2) ** d
    return law.squared_norm**d - K**d * squares, K**d * (1 - squares) / n


def heights(model, K, d=1):
    centers = np.meshgrid(*[(np.arange(K) + 0.5) / K] * d, indexing="ij")
    return model.pdf(np.reshape(centers, (d, -1)).T)


def loss(law, values, K, d=1):
    """The integrated squared error of a histogram with these heights."""
    p = functools.reduce(np.kron, [cell_masses(law, K)] * d)
    return law.squared_norm**d - 2 * values @ p + values @ values / K**d


def fit(X, K):
    return heights(HistogramDensity(bins=K, bounds=(0, 1)).fit(X), K, X.shape[1])


def mean_loss(law, n, K, d, repeats, rng):
    samples = (law.sample((n, d), rng) for _ in range(repeats))
    return np.mean([loss(law, fit(X, K), K, d) for X in samples])


def header(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    texts = [f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def with_error(values):
    return f"{np.mean(values):.4f} ± {stats.sem(values):.4f}"


def bias_and_variance(repeats, rng, n=100, K=10):
    law, selector = Beta(), UnbiasedRiskSelector(candidates=[1 / K], bounds=(0, 1))
    samples = law.sample((repeats, n, 1), rng)
    values = np.array([fit(X, K) for X in samples])
    bias, variance = exact_risk(law, n, K)
    mean = values.mean(axis=0)
    header(f"Beta(2, 5), n = {n}, K = {K}", "Quantity", "Formula", "Simulated")
    row("Squared bias", bias, loss(law, mean, K))
    row("Variance", variance, with_error(((values - mean) ** 2).mean(axis=1)))
    row("Risk", bias + variance, with_error([loss(law, v, K) for v in values]))
    estimates = [selector.fit(X).risk_[0] for X in samples]
    row(
        "J, and the mean of Ĵ",
        bias + variance - law.squared_norm,
        with_error(estimates),
    )


def bounds(repeats, rng):
    columns = "Density", "L", "n", "Bins", "Bound", "Exact risk", "Simulated"
    header("The bound L²h^(2β) + 1/(nh), at the width that minimises it", *columns)
    for law in Beta(), Waves(0.5):
        L, beta = law.constant, law.beta
        for n in 100, 10_000:
            K = round((2 * beta * n * L**2) ** (1 / (2 * beta + 1)))
            bound, risk = L**2 / K ** (2 * beta) + K / n, sum(exact_risk(law, n, K))
            row(law.name, L, n, K, bound, risk, mean_loss(law, n, K, 1, repeats, rng))


def rates(repeats, rng, sizes=(1000, 10_000, 100_000, 1_000_000)):
    columns = "β", "d", "-2β/(2β+d)", "Exact risk", "Simulated"
    header("Exponent of the risk at the best width, n from 1e3 to 1e6", *columns)
    for law in Waves(1), Waves(0.5):
        for d in 1, 2, 3:
            exact, simulated = [], []
            for n in sizes:
                risks = [sum(exact_risk(law, n, K, d)) for K in range(1, 600)]
                K = int(np.argmin(risks)) + 1
                exact.append(min(risks))
                times = max(2, repeats * sizes[0] // n)
                simulated.append(mean_loss(law, n, K, d, times, rng))
            slopes = np.polyfit(np.log(sizes), np.log([exact, simulated]).T, 1)[0]
            theory = -2 * law.beta / (2 * law.beta + d)
            row(law.beta, d, *(f"{slope:.3f}" for slope in (theory, *slopes)))


def selection(repeats, rng):
    columns = "Density", "n", "Oracle's risk", "Selected width's risk", "Ratio"
    header("The width that minimises Ĵ, against the best candidate", *columns)
    for law in Beta(), Waves(0.5):
        for n in 100, 1000, 10_000:
            losses = []
            for X in law.sample((repeats, n, 1), rng):
                model = HistogramDensity(
                    bandwidth=UnbiasedRiskSelector(), bounds=(0, 1)
                )
                K = round(1 / model.fit(X).bandwidth_[0])
                losses.append(loss(law, heights(model, K), K))
            grid = np.rint(1 / model.selector_.candidates_[:, 0]).astype(int)
            oracle = min(sum(exact_risk(law, n, K)) for K in grid)
            ratio = f"{np.mean(losses) / oracle:.2f} ± {stats.sem(losses) / oracle:.2f}"
            row(law.name, n, oracle, np.mean(losses), ratio)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=200)
    repeats, rng = parser.parse_args().repeats, np.random.default_rng(0)
    bias_and_variance(25 * repeats, rng)
    bounds(repeats, rng)
    rates(repeats, rng)
    selection(repeats, rng)


if __name__ == "__main__":
    main()
