"""Normal mixtures of one feature and of growing size, from deterministic starts.

Several starts run at once. Data are standardised.
"""

from collections.abc import Iterator

import numpy as np

from .._distributions.normal import NormalMixture
from .._typing import Array
from .em import Shares, expect, maximise
from .moments import Moments

_SHORT_RUN, _LONG_RUN = 12, 150
_TOLERANCE = 0.005  # nats in all


def grow_mixtures(
    x: Array, counts: Array, floor: float, prior: float
) -> Iterator[tuple[NormalMixture, float]]:
    """Yield mixtures of 1, 2, ... components, each with its log likelihood.

    ``counts`` sum to the number of independent rows. No component is narrower than
    ``floor``, and each one's scatter gets ``prior ** 2`` more.
    """
    moments = Moments(x[:, None])

    def regularise(scatters: Array, sizes: Array) -> Array:
        return np.maximum((scatters + prior**2) / sizes[:, None, None], floor**2)

    def run(starts: Array, n_steps: int) -> tuple[NormalMixture, float, Array]:
        """Improve responsibilities of shape (s, k, n), and keep the best."""
        weighted, before = (starts * counts).reshape(-1, len(x)), -np.inf
        shares = Shares(weighted, weighted)
        for _ in range(n_steps):
            components = maximise(moments, shares, regularise)
            weights = components.sizes / counts.sum()
            log_priors = np.log(weights)[:, None]
            shares = expect(
                moments, counts, components, log_priors, np.inf, len(starts)
            )
            fits = shares.log_density @ counts
            if abs(fits.max() - before) < _TOLERANCE:
                break
            before = fits.max()
        best = np.arange(len(weights)).reshape(len(starts), -1)[fits.argmax()]
        mixture = NormalMixture(
            weights[best], components.means[best], components.covariances[best]
        )
        return mixture, fits.max(), shares.responsibilities[best] / counts

    starts = np.ones((1, 1, len(x)))
    while True:
        shares = run(starts, _SHORT_RUN)[2]
        mixture, fit, shares = run(shares[None], _LONG_RUN)
        yield mixture, float(fit)
        starts = np.array(
            [*_splits(x, mixture, shares), *_births(x, counts, mixture, shares)]
        )


def _splits(x: Array, mixture: NormalMixture, shares: Array) -> Iterator[Array]:
    """Cut each of the largest components in two: side by side, then core and halo."""
    for k in np.argsort(-mixture.weights)[:4]:
        z = (x - mixture.means[k, 0]) / np.sqrt(mixture.covariances[k, 0, 0])
        for part in (1 + np.tanh(2 * z)) / 2, np.exp(-(z**2)):
            start = np.r_[shares, [shares[k] * part]]
            start[k] *= 1 - part
            yield start


def _births(
    x: Array, counts: Array, mixture: NormalMixture, shares: Array
) -> Iterator[Array]:
    """Add a narrow component where, at each of three widths, it would gain the most."""
    X, cumulative, total = x[:, None], counts.cumsum(), counts.sum()
    rows = np.unique(cumulative.searchsorted((np.arange(48) + 0.5) / 48 * total))
    owners = mixture.covariances[shares[:, rows].argmax(axis=0)]
    log_density = mixture.log_pdf(X)
    for width in 0.05, 0.15, 0.4:
        bumps = NormalMixture(np.ones(len(rows)), X[rows], width**2 * owners)
        ratios = np.exp((bumps.log_terms(X) - log_density).clip(-100, 100))
        weights = np.full((len(rows), 1), 0.05)
        for _ in range(5):
            parts = weights * ratios / (1 - weights + weights * ratios)
            weights = np.minimum(parts @ counts[:, None] / total, 0.9)
        part = parts[(np.log1p(weights * (ratios - 1)) @ counts).argmax()]
        yield np.r_[shares * (1 - part), [part]]
