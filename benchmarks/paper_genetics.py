"""The Sened population of Troudi, Saoudi and Alimi, and our coalescent against msprime.

python benchmarks/paper_genetics.py
python benchmarks/paper_genetics.py --timing
"""

import argparse
import time

import msprime
import numpy as np
from scipy import stats

from skdensity import ParzenDensity
from skdensity.genetics import neutrality_test, simulate_tajimas_d

D, N, THETA = -1.71764, 55, 7.60471


def msprime_d(n_simulations):
    """With one haploid individual as the unit, a pair meets at rate 1."""
    trees = msprime.sim_ancestry(
        N, ploidy=1, population_size=1, num_replicates=n_simulations, random_seed=1
    )
    model = msprime.BinaryMutationModel()
    return np.array(
        [
            msprime.sim_mutations(
                tree, THETA / 2, model=model, discrete_genome=False, random_seed=seed
            ).Tajimas_D()
            for seed, tree in enumerate(trees, 1)
        ]
    )


def smoothing(null):
    """The mean tail probability over batches, as in the paper's Table 3."""
    print("\n| Simulations | Batches | Empirical | Numeric J | Analytic J | Default |")
    print("|---" * 6 + "|")
    models = [
        ParzenDensity(kernel="epanechnikov", bandwidth="iterative"),
        ParzenDensity(kernel="epanechnikov", bandwidth="analytic"),
        ParzenDensity(),
    ]
    for size in 500, 1000, 4000, 10_000:
        if n_batches := min(400, len(null) // size):
            batches = null[: n_batches * size].reshape(n_batches, size, 1)
            tails = [[model.fit(X).cdf([[D]]) for X in batches] for model in models]
            cells = " | ".join(f"{np.mean(t):.4f}" for t in [batches < D, *tails])
            print(f"| {size} | {n_batches} | {cells} |", flush=True)


def against_msprime(ours, theirs):
    print("\n| Simulator | Genealogies | Mean | Variance | P[D < observed] |")
    print("|---" * 5 + "|")
    for name, d in ("skdensity", ours), ("msprime", theirs):
        tail = f"{np.mean(d < D):.4f} ± {stats.sem(d < D):.4f}"
        print(f"| {name} | {len(d)} | {d.mean():.3f} | {d.var():.3f} | {tail} |")
    print(f"\nKolmogorov-Smirnov p-value: {stats.ks_2samp(ours, theirs).pvalue:.2f}")


def timing(n_simulations):
    seconds = []
    for simulate in (
        msprime_d,
        lambda n: simulate_tajimas_d(N, THETA, n, random_state=0),
    ):
        simulate(10)
        start = time.perf_counter()
        simulate(n_simulations)
        seconds.append(time.perf_counter() - start)
    theirs, ours = 1e6 * np.array(seconds) / n_simulations
    print(
        f"µs a draw: msprime {theirs:.0f}, ours {ours:.1f}; ratio {theirs / ours:.0f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--simulations", type=int, default=2_000_000)
    parser.add_argument("--msprime", type=int, default=20_000, help="its simulations")
    parser.add_argument("--timing", action="store_true")
    args = parser.parse_args()
    if args.timing:
        timing(args.msprime)
        return
    result = neutrality_test(
        D, N, THETA, n_simulations=args.simulations, random_state=0
    )
    low, high = result.pvalue_interval
    print(f"P[D < {D}] = {result.pvalue:.5f}, 95% interval {low:.5f} to {high:.5f}")
    print(f"Smoothed: {result.pvalue_smoothed:.5f}. The paper: 0.0213 and 0.0214.")
    smoothing(result.null_distribution)
    against_msprime(result.null_distribution, msprime_d(args.msprime))


if __name__ == "__main__":
    main()
