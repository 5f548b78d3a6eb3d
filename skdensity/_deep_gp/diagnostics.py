"""Convergence diagnostics: the bulk R-hat and effective sample size, on split chains.

References
----------
Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization, folding, and
localization: an improved R-hat for assessing convergence of MCMC".
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from .._typing import Array
from .hmc import Chains
from .rows import systematic_resample

_N_PROBES = 20


def probes(rows: Array, counts: Array) -> Array:
    """Typical rows, at which the chains are compared."""
    return rows[systematic_resample(counts.astype(float), _N_PROBES)]


def diagnose(chains: Chains, values: Array) -> dict[str, Any]:
    """Summarise a run, given a quantity (all draws, probes) that should have mixed."""
    r_hat, ess = r_hat_and_ess(values.reshape(*chains.draws.shape[:2], -1))
    return {
        "r_hat": float(r_hat.max()),
        "r_hat_median": float(np.median(r_hat)),
        "ess": float(np.median(ess)),
        "ess_min": float(ess.min()),
        "divergences": int(chains.divergences.sum()),
        "n_draws": len(values),
        "acceptance": float(chains.acceptance.mean()),
        "step_size": float(np.median(chains.step_size)),
    }


def r_hat_and_ess(draws: Array) -> tuple[Array, Array]:
    """Both, for draws (chains, draws, quantities); NaN below four draws a chain."""
    n = draws.shape[1] // 2
    if n < 2:
        return np.full(draws.shape[2], np.nan), np.full(draws.shape[2], np.nan)
    scores = _normal_scores(np.concatenate([draws[:, :n], draws[:, -n:]]))
    means = scores.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(scores - means, 2 * n, axis=1)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0), axis=0)[:n] / n
    within = covariance[0] * n / (n - 1) + 1e-12
    pooled = covariance[0] + means[:, 0].var(axis=0, ddof=1) + 1e-12

    # Geyer's rule: sum pairs of autocorrelations while they are positive and decrease.
    correlation = 1 - (within - covariance * n / (n - 1)) / pooled
    pairs = correlation[: n - 1 : 2] + correlation[1::2]
    time = 2 * np.minimum.accumulate(pairs.clip(0)).sum(axis=0) - 1
    total = len(scores) * n
    return np.sqrt(pooled / within), total / np.maximum(time, 1 / np.log10(total))


def _normal_scores(draws: Array) -> Array:
    """Replace each draw by the normal quantile of its rank; ties share their mean rank."""
    from scipy.stats import rankdata  # slow to import

    ranks = rankdata(draws.reshape(-1, draws.shape[2]), axis=0)
    return ndtri((ranks - 0.375) / (len(ranks) + 0.25)).reshape(draws.shape)
