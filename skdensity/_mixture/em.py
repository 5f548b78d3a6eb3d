"""Normal mixtures of growing size, by weighted EM from deterministic starts.

The rows enter only through their moments (1, x, xx'), so both steps of EM are one
matrix product, and several starts run at once. Data are standardised.
"""

from collections.abc import Iterator

import numpy as np

from .._distributions.normal import NormalMixture
from .._typing import Array

_SHORT_RUN, _LONG_RUN = 12, 150
_TOLERANCE = 0.005  # nats in all


def grow_mixtures(
    X: Array, counts: Array, floor: Array, prior: Array
) -> Iterator[tuple[NormalMixture, float]]:
    """Yield mixtures of 1, 2, ... components, each with its log likelihood.

    ``counts`` sum to the number of independent rows. No component is narrower than
    ``floor``, and each one's scatter gets ``prior ** 2`` more; both have shape (d,).
    """
    n = len(X)
    moments = np.c_[np.ones(n), X, (X[:, :, None] * X[:, None]).reshape(n, -1)]
    weighted = counts[:, None] * moments

    def run(shares: Array, n_steps: int) -> tuple[NormalMixture, float, Array]:
        """Improve starts of shape (s, k, n), and keep the best."""
        before = -np.inf
        for _ in range(n_steps):
            parameters = _maximise(shares @ weighted, floor, prior)
            shares, log_density = _expect(moments, *parameters)
            fits = log_density @ counts
            if abs(fits.max() - before) < _TOLERANCE:
                break
            before = fits.max()
        best = fits.argmax()
        return NormalMixture(*(p[best] for p in parameters)), fits[best], shares[best]

    starts = np.ones((1, 1, n))
    while True:
        shares = run(starts, _SHORT_RUN)[2]
        mixture, fit, shares = run(shares[None], _LONG_RUN)
        yield mixture, float(fit)
        starts = np.array(
            [*_splits(X, mixture, shares), *_births(X, counts, mixture, shares)]
        )


def _maximise(sums: Array, floor: Array, prior: Array) -> tuple[Array, Array, Array]:
    """Weights, means and covariances from each component's sums of moments."""
    d = len(floor)
    sizes = sums[..., :1] + 1e-9
    means = sums[..., 1 : d + 1] / sizes
    scatter = sums[..., d + 1 :].reshape(*means.shape, d) + np.diag(prior**2)
    covariances = scatter / sizes[..., None] - means[..., None] * means[..., None, :]
    unit = np.outer(floor, floor)
    values, vectors = np.linalg.eigh(covariances / unit)
    covariances = (vectors * np.maximum(values, 1)[..., None, :]) @ vectors.mT * unit
    return sizes[..., 0] / sizes.sum(axis=-2), means, covariances


def _expect(
    moments: Array, weights: Array, means: Array, covariances: Array
) -> tuple[Array, Array]:
    """Each component's share of each row, and the rows' log density."""
    precisions = np.linalg.inv(covariances)
    linear = (precisions @ means[..., None])[..., 0]
    log_volume = np.linalg.slogdet(2 * np.pi * covariances)[1]
    constant = np.log(weights) - (log_volume + (linear * means).sum(axis=-1)) / 2
    quadratic = -precisions.reshape(*weights.shape, -1) / 2
    terms = np.concatenate([constant[..., None], linear, quadratic], -1) @ moments.T
    top = terms.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(terms - top, -100))
    total = shares.sum(axis=1, keepdims=True)
    return shares / total, (top + np.log(total))[:, 0]


def _splits(X: Array, mixture: NormalMixture, shares: Array) -> Iterator[Array]:
    """Cut each of the largest components in two: side by side, then core and halo."""
    for k in np.argsort(-mixture.weights)[:4]:
        values, vectors = np.linalg.eigh(mixture.covariances[k])
        z = (X - mixture.means[k]) @ vectors / np.sqrt(values)
        for part in (1 + np.tanh(2 * z[:, -1])) / 2, np.exp(-(z**2).mean(axis=1)):
            start = np.r_[shares, [shares[k] * part]]
            start[k] *= 1 - part
            yield start


def _births(
    X: Array, counts: Array, mixture: NormalMixture, shares: Array
) -> Iterator[Array]:
    """Add a narrow component where, at each of three widths, it would gain the most."""
    cumulative, total = counts.cumsum(), counts.sum()
    rows = np.unique(cumulative.searchsorted((np.arange(48) + 0.5) / 48 * total))
    owners = mixture.covariances[shares[:, rows].argmax(axis=0)]
    log_density = mixture.log_pdf(X)
    for width in np.array([0.05, 0.15, 0.4]) ** (1 / X.shape[1]):
        bumps = NormalMixture(np.ones(len(rows)), X[rows], width**2 * owners)
        ratios = np.exp((bumps.log_terms(X) - log_density).clip(-100, 100))
        weights = np.full((len(rows), 1), 0.05)
        for _ in range(5):
            parts = weights * ratios / (1 - weights + weights * ratios)
            weights = np.minimum(parts @ counts[:, None] / total, 0.9)
        part = parts[(np.log1p(weights * (ratios - 1)) @ counts).argmax()]
        yield np.r_[shares * (1 - part), [part]]
