"""Error of the default bandwidth matrix beside that of R's ks::Hpi, on the same samples.

python benchmarks/bandwidth_matrix.py [--repeats 20]      (needs Rscript with ks)
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from skdensity import ParzenDensity, datasets

SCRIPT = """
for (file in commandArgs(TRUE)) cat(ks::Hpi(as.matrix(read.table(file))), "\\n")
"""


def hpi(samples):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{k}.txt") for k in range(len(samples))]
        for file, X in zip(files, samples, strict=True):
            np.savetxt(file, X)
        output = subprocess.check_output(
            ["Rscript", "-e", SCRIPT.strip(), *files], text=True
        )
    return np.loadtxt(output.splitlines()).reshape(-1, 2, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    repeats = parser.parse_args().repeats
    identity = np.eye(2)
    densities = {
        "correlated": datasets.correlated_normal(),
        "banana": datasets.banana(),
        "two blobs": datasets.normal_mixture(
            [0.5, 0.5], [[-2, 0], [2, 1]], [identity] * 2
        ),
        "trimodal": datasets.normal_mixture(
            [3 / 7, 3 / 7, 1 / 7],
            [[-1, 0], [1, 1.15], [1, -1.15]],
            [[[0.36, 0.25], [0.25, 0.49]], *[np.diag([0.36, 0.49])] * 2],
        ),
        "three blobs": datasets.blobs(),
        "ring": datasets.ring(),
        "ridge": datasets.ridge(),
    }
    print("Mean integrated squared error, over that of ks::Hpi")
    for name, truth in densities.items():
        ends = np.quantile(truth.sample(10**5, 0), [0, 1], axis=0)
        axes = [np.linspace(low - 0.3, high + 0.3, 200) for low, high in ends.T]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        target, ratios = truth.pdf(grid), []
        for n in 300, 2000:
            samples = [truth.sample(n, seed) for seed in range(repeats)]
            errors = [
                [
                    np.mean(
                        (
                            ParzenDensity(bandwidth=h, rtol=1e-3).fit(X).pdf(grid)
                            - target
                        )
                        ** 2
                    )
                    for h in ("auto", matrix)
                ]
                for X, matrix in zip(samples, hpi(samples), strict=True)
            ]
            ours, theirs = np.mean(errors, axis=0)
            ratios.append(f"n = {n}: {ours / theirs:.3f}")
        print(f"{name:12}", *ratios, sep="  ", flush=True)


if __name__ == "__main__":
    main()
