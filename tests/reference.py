"""Brute-force formulas and awkward data, which share no code with the package."""

import numpy as np
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp


def _beta(power):
    radius = np.sqrt(2 * power + 3)
    return stats.beta(power + 1, power + 1, -radius, 2 * radius)


class _Cosine(stats.rv_continuous):
    def _pdf(self, t):
        return np.pi / 4 * np.cos(np.pi * t / 2)

    def _cdf(self, t):
        return (1 + np.sin(np.pi * t / 2)) / 2


LAWS = {
    "gaussian": stats.norm(),
    "epanechnikov": _beta(1),
    "biweight": _beta(2),
    "triweight": _beta(3),
    "triangular": stats.triang(0.5, -np.sqrt(6), 2 * np.sqrt(6)),
    "tophat": _beta(0),
    "cosine": _Cosine(a=-1, b=1)(scale=1 / np.sqrt(1 - 8 / np.pi**2)),
    "exponential": stats.laplace(scale=np.sqrt(0.5)),
}


def log_kernel(name, u):
    if name == "exponential":  # scipy's underflows
        return -np.sqrt(2) * np.abs(u) - np.log(2) / 2
    return LAWS[name].logpdf(u)


def log_terms(X, Q, matrix, kernel="gaussian", scales=None):
    """Log of each row's kernel at each query."""
    root = np.linalg.cholesky(matrix)
    scales = np.ones(len(X)) if scales is None else scales
    u = (Q[:, None] - X) @ np.linalg.inv(root).T / scales[:, None]
    return (
        log_kernel(kernel, u).sum(axis=2)
        - np.log(np.diag(root)).sum()
        - X.shape[1] * np.log(scales)
    )


def log_density(X, Q, matrix, kernel="gaussian", weights=None, scales=None):
    weights = np.ones(len(X)) if weights is None else weights
    return logsumexp(
        log_terms(X, Q, matrix, kernel, scales) + np.log(weights / weights.sum()),
        axis=1,
    )


def assert_within(found, expected, rtol):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=rtol)


SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "cauchy": lambda rng, size: rng.standard_cauchy(size),
    "uniform": lambda rng, size: rng.uniform(size=size),
    "skewed": lambda rng, size: rng.lognormal(size=size),
    "rounded": lambda rng, size: rng.normal(size=size).round(1),
    "counts": lambda rng, size: rng.poisson(3, size) * 1.0,
    "zeros": lambda rng, size: rng.exponential(size=size) * (rng.random(size) < 0.5),
    "outliers": lambda rng, size: (
        rng.normal(size=size) + 1e4 * (rng.random(size) < 0.01)
    ),
    "clusters": lambda rng, size: (
        rng.normal(size=size) + 80 * (rng.random((size[0], 1)) < 0.4)
    ),
    "scales": lambda rng, size: (
        rng.normal(size=size) * 10.0 ** rng.integers(-1, 2, (size[0], 1))
    ),
}
shapes = st.sampled_from(list(SHAPES)).map(SHAPES.get)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def mass(density, low, high, n=200_001):
    """Integral of a density of one feature, by the midpoint rule."""
    step = (high - low) / n
    return density.pdf(low + step * (np.arange(n)[:, None] + 0.5)).sum() * step
