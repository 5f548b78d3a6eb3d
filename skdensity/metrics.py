"""Distances between an estimate and a known density, and a scorer for held-out rows.

The distances take any fitted estimator with ``score_samples``. With one feature they
are integrated adaptively, to about six digits, between points that resolve both
densities. With more they are means over 65,536 seeded draws from both densities, with
a relative error of about 1%.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.utils.validation import check_array

from ._core.validation import check_weights
from ._distributions.base import Distribution
from ._meta.foreign import as_distribution, final_step
from ._numerics.adaptive import integrate
from ._typing import Array
from .exceptions import UnsupportedError

__all__ = [
    "hellinger_distance",
    "integrated_squared_error",
    "kl_divergence",
    "l1_distance",
    "l2_scorer",
]

_N_DRAWS = 2**15

#: An integrand, from the logs of the estimate g and of the truth f. It must be
#: homogeneous in the two densities, of a degree that comes with it.
_Integrand = Callable[[Array, Array], Array]


def integrated_squared_error(estimator: Any, truth: Any) -> float:
    """Compute ∫(g - f)², for an estimate g of a density f.

    Parameters
    ----------
    estimator : object
        A fitted density estimator, with ``score_samples``.
    truth : FrozenDensity
        The true density, as from :mod:`skdensity.datasets`, or a fitted skdensity
        estimator.

    Returns
    -------
    float
        The error, in the units of a density.

    Examples
    --------
    >>> from skdensity.datasets import beta
    >>> round(integrated_squared_error(beta(1, 1), beta(2, 2)), 6)
    0.2
    """
    return _integral(lambda g, f: (np.exp(g) - np.exp(f)) ** 2, 2, estimator, truth)


def l1_distance(estimator: Any, truth: Any) -> float:
    """Compute ∫|g - f|, which is twice the total variation distance.

    Parameters
    ----------
    estimator : object
        A fitted density estimator, with ``score_samples``.
    truth : FrozenDensity
        The true density, or a fitted skdensity estimator.

    Returns
    -------
    float
        The distance, from 0 to 2.

    Examples
    --------
    >>> from skdensity.datasets import beta
    >>> round(l1_distance(beta(1, 1), beta(2, 1)), 6)
    0.5
    """
    return _integral(lambda g, f: np.abs(np.exp(g) - np.exp(f)), 1, estimator, truth)


def hellinger_distance(estimator: Any, truth: Any) -> float:
    """Compute the square root of ∫(√g - √f)² / 2.

    Parameters
    ----------
    estimator : object
        A fitted density estimator, with ``score_samples``.
    truth : FrozenDensity
        The true density, or a fitted skdensity estimator.

    Returns
    -------
    float
        The distance, from 0 to 1.

    Examples
    --------
    >>> from skdensity.datasets import beta
    >>> round(hellinger_distance(beta(1, 1), beta(2, 1)), 4)
    0.2391
    """
    squared = _integral(
        lambda g, f: (np.exp(g / 2) - np.exp(f / 2)) ** 2, 1, estimator, truth
    )
    return float(np.sqrt(squared / 2))


def kl_divergence(estimator: Any, truth: Any) -> float:
    """Compute ∫f log(f / g), the loss in mean log density from using g for f.

    It is infinite if the estimate is 0 where the truth is not, as a histogram is. If it
    diverges only through the tails, as for Gaussian kernels on Cauchy data, the result
    is large but finite.

    Parameters
    ----------
    estimator : object
        A fitted density estimator, with ``score_samples``.
    truth : FrozenDensity
        The true density, or a fitted skdensity estimator.

    Returns
    -------
    float
        The Kullback-Leibler divergence, in nats.

    Examples
    --------
    >>> from skdensity.datasets import marron_wand, normal_mixture
    >>> round(kl_divergence(normal_mixture([1], [1], [1]), marron_wand(1)), 6)
    0.5
    """
    return _integral(_kl_integrand, 1, estimator, truth)


def l2_scorer(
    estimator: Any,
    X: ArrayLike,
    y: None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Score held-out rows by 2·mean g(x) - ∫g².

    Its expectation is a constant minus the integrated squared error. Unlike the mean
    log density it is bounded, so outliers cannot move it. Pass it as ``scoring=``.

    Parameters
    ----------
    estimator : object
        A fitted density estimator, or a pipeline that ends in one. As with ``score``,
        the density is that of the rows that reach the last step.
    X : array-like of shape (n_samples, n_features)
        Rows that the estimator was not fitted on.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights of the mean.

    Returns
    -------
    float
        The score; higher is better.

    Examples
    --------
    >>> from skdensity.datasets import beta
    >>> round(l2_scorer(beta(2, 2), [[0.5], [7.0]]), 6)
    0.3
    """
    density = np.exp(estimator.score_samples(X))
    weights = check_weights(sample_weight, len(density))
    mean = np.average(
        density, weights=None if weights is None else weights / weights.max()
    )
    steps, last = final_step(estimator)
    for step in steps:
        X = step.transform(X)
    rows = check_array(X, ensure_2d=False).reshape(len(density), -1)
    return float(2 * mean - as_distribution(last, rows).squared_norm())


def _kl_integrand(log_g: Array, log_f: Array) -> Array:
    # Adding g - f, whose integral is 0, makes every term positive: nothing cancels.
    out = np.exp(log_g) - np.exp(log_f)
    both = np.isfinite(log_f) & np.isfinite(log_g)
    out[both] += np.exp(log_f[both]) * (log_f[both] - log_g[both])
    out[np.isfinite(log_f) & np.isneginf(log_g)] = np.inf
    return out


def _integral(integrand: _Integrand, degree: int, estimator: Any, truth: Any) -> float:
    """Integrate a function of both log densities over the whole space."""
    if not hasattr(truth, "distribution_"):
        raise ValueError(
            "truth must be a density of skdensity.datasets or a fitted skdensity "
            f"estimator; got {truth!r}. For a scipy law, use datasets.from_scipy."
        )
    f, rng = truth.distribution_, np.random.default_rng(0)
    typical = f.sample(2048, rng)
    g = as_distribution(estimator, typical)
    if (
        n_features := getattr(estimator, "n_features_in_", g.n_features)
    ) != f.n_features:
        raise ValueError(
            f"The estimator has {n_features} features, but truth has {f.n_features}."
        )

    # In units of the truth's height, nothing overflows and small means negligible.
    log_unit = np.median(f.log_pdf(typical))
    if f.n_features == 1:

        def function(x: Array) -> Array:
            logs = (law.log_pdf(x[:, None]) - log_unit for law in (g, f))
            return integrand(*logs) * np.exp(log_unit)

        total = integrate(function, np.union1d(f.knots(), g.knots()))[1].sum()
    else:
        log_g, log_f, log_proposal = _draw_from_both(g, f, rng)
        shift = (log_proposal + (degree - 1) * log_unit) / degree
        total = integrand(log_g - shift, log_f - shift).mean()
    return float(total * np.exp((degree - 1) * log_unit))


def _draw_from_both(
    g: Distribution, f: Distribution, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """At draws that cover both densities: log g, log f and the draws' log density."""
    X = f.sample(_N_DRAWS, rng)
    try:
        others, cover = g.sample(_N_DRAWS, rng), None
    except UnsupportedError:
        cover = stats.t(3, np.median(X, axis=0), stats.iqr(X, axis=0))
        others = cover.rvs(X.shape, random_state=rng)
    X = np.r_[X, others]
    log_g, log_f = g.log_pdf(X), f.log_pdf(X)
    log_other = log_g if cover is None else cover.logpdf(X).sum(axis=1)
    return log_g, log_f, np.logaddexp(log_f, log_other) - np.log(2)
