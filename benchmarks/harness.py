"""Data, timing and reporting shared by the speed benchmarks."""

import os
import platform
import timeit
import tracemalloc

import numpy as np
import scipy
import sklearn
from threadpoolctl import threadpool_limits


def clusters(rng, n, d):
    centers = 2 * np.random.default_rng(1).standard_normal((5, d))
    which = rng.integers(5, size=n)
    spread = np.array([1, 0.5, 0.3, 0.8, 0.2])[which, None]
    return centers[which] + spread * rng.standard_normal((n, d))


SHAPES = {
    "clusters": clusters,
    "one cluster": lambda rng, n, d: rng.standard_normal((n, d)),
    "heavy tails": lambda rng, n, d: rng.standard_t(2, (n, d)),
    "uniform": lambda rng, n, d: 4 * rng.random((n, d)),
    "rounded": lambda rng, n, d: rng.standard_normal((n, d)).round(2),
    "skewed": lambda rng, n, d: rng.lognormal(0, 0.7, (n, d)),
}


def draw(n, d, shape="clusters"):
    """Training rows, and as many queries from the same law."""
    rng = np.random.default_rng(0)
    return SHAPES[shape](rng, n, d), SHAPES[shape](rng, n, d)


def plotting_grid(X, n):
    """About n points on a grid over the first two features, with a margin."""
    low, high = X.min(axis=0), X.max(axis=0)
    k = min(X.shape[1], 2)
    axes = np.linspace(
        low - 0.1 * (high - low), high + 0.1 * (high - low), round(n ** (1 / k))
    )
    grid = np.reshape(np.meshgrid(*axes.T[:k]), (k, -1)).T
    return np.hstack([grid, np.tile(X[0, k:], (len(grid), 1))])


def seconds(function, budget=1.0):
    """The best of as many runs as fit in the budget, at most 30."""
    first = timeit.timeit(function, number=1)
    repeat = min(30, int(budget / first))
    return min([first, *timeit.repeat(function, number=1, repeat=repeat)])


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def show(time):
    return f"{time:.2f} s" if time >= 1 else f"{1e3 * time:.3g} ms"


def start():
    """Limit the libraries to one thread, and say what is being measured."""
    threadpool_limits(1)
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, one thread; Python "
        f"{platform.python_version()}, numpy {np.__version__}, scipy {scipy.__version__}, "
        f"scikit-learn {sklearn.__version__}"
    )
