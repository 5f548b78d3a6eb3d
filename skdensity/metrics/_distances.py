"""Distances between an estimate and a known density."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from .._core.methods import DistributionMethods
from .._core.schema import Schema
from .._distributions.base import Distribution
from .._meta.foreign import as_distribution, final_step, is_ours
from .._numerics.adaptive import integrate
from .._typing import Array
from ..exceptions import UnsupportedError
from ._labels import common_schema, recode

_N_DRAWS = 2**15
# The least number of points in the cell of one level.
_MIN_CELL_POINTS = 4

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


def _kl_integrand(log_g: Array, log_f: Array) -> Array:
    # Adding g - f, whose integral is 0, makes every term positive: nothing cancels.
    out = np.exp(log_g) - np.exp(log_f)
    both = np.isfinite(log_f) & np.isfinite(log_g)
    out[both] += np.exp(log_f[both]) * (log_f[both] - log_g[both])
    out[np.isfinite(log_f) & np.isneginf(log_g)] = np.inf
    return out


class _Side:
    """One of the two densities: its law, and how it reads each column."""

    def __init__(self, estimator: Any, law: Distribution):
        self.law, d = law, law.n_features
        self.schema, self.kinds = Schema.numeric(d), ["continuous"] * d
        if is_ours(estimator):
            last = final_step(estimator)[1]
            self.schema, self.kinds = last._schema, last.feature_kinds_
        #: Whether the density of each column is a probability, rather than per unit.
        self.counted = [
            kind == "categorical" or self.schema.label_kind(j) is not None
            for j, kind in enumerate(self.kinds)
        ]

    def log_pdf(self, X: Array, common: Schema) -> Array:
        return self.law.log_pdf(recode(X, common, self.schema))

    def _cells(self, feature: int) -> tuple[Array, Array, Array]:
        """The levels of a column, their masses, and the widths that they are spread over."""
        law = self.law.on(np.array([feature]))
        if not len(levels := law.levels()):
            return levels, levels, levels
        heights = np.exp(law.log_pdf(levels[:, None]))
        # A point just below each level, but further than float noise would move it.
        gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
        widest = np.min([gaps[1:], gaps[:-1], 1 / heights.clip(1e-300)], axis=0)
        before = levels - np.minimum(1e-3 * widest + 1e-6 * np.abs(levels), widest / 2)
        masses = law.cdf(levels[:, None]) - law.cdf(before[:, None])
        widths = masses / heights.clip(1e-300) * (not self.counted[feature])
        return levels, masses, widths

    def points(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Weighted points that follow the density, which spreads a level over its cell."""
        if self.law.n_features == 1:
            return self._nodes()
        X = self.law.sample(_N_DRAWS, rng)
        for j in np.flatnonzero(np.array(self.kinds) != "continuous").tolist():
            levels, _, widths = self._cells(j)
            if len(levels):
                k = levels[:-1].searchsorted(X[:, j])
                X[:, j] += (
                    (levels[k] == X[:, j]) * widths[k] * (rng.random(len(X)) - 0.5)
                )
        return X, np.full(len(X), 1 / len(X))

    def _nodes(self) -> tuple[Array, Array]:
        levels, masses, widths = self._cells(0)
        free = self.law.typical_points()[:, 0]
        free = free[~np.isin(free, levels)]
        count = max(_MIN_CELL_POINTS, _N_DRAWS // max(1, len(levels)))
        offsets = (np.arange(count) + 0.5) / count - 0.5
        x = np.r_[free, (levels[:, None] + widths[:, None] * offsets).ravel()]
        rest = np.full(len(free), (1 - masses.sum()) / max(1, len(free)))
        weights = np.r_[rest, masses.repeat(count) / count]
        return x[weights > 0, None], weights[weights > 0]


def _integral(integrand: _Integrand, degree: int, estimator: Any, truth: Any) -> float:
    """Integrate a function of both log densities over the whole space."""
    if not isinstance(truth, DistributionMethods):
        raise ValueError(
            "truth must be a density of skdensity.datasets or a fitted skdensity "
            f"estimator; got {truth!r}. For a scipy law, use datasets.from_scipy."
        )
    f, rng = truth._fitted(), np.random.default_rng(0)
    typical = f.sample(2048, rng)
    g = as_distribution(estimator, typical)
    n_features = getattr(estimator, "n_features_in_", g.n_features)
    if n_features != f.n_features:
        raise ValueError(
            f"The estimator has {n_features} features, but truth has {f.n_features}."
        )
    sides = _Side(estimator, g), _Side(truth, f)
    common = common_schema(sides[1].schema, sides[0].schema)
    if sides[0].counted != sides[1].counted:
        j = np.not_equal(sides[0].counted, sides[1].counted).argmax()
        raise ValueError(
            f"Only one of the densities takes {common.labels[j]} for categorical, so "
            "they are not in the same units. Give both the same feature_kinds."
        )

    # In units of the truth's height, nothing overflows and small means negligible.
    log_unit = np.median(f.log_pdf(typical))
    if n_features == 1 and not (len(f.levels()) or len(g.levels())):

        def function(x: Array) -> Array:
            logs = (law.log_pdf(x[:, None]) - log_unit for law in (g, f))
            return integrand(*logs) * np.exp(log_unit)

        total = integrate(function, np.union1d(f.knots(), g.knots()))[1].sum()
    else:
        weights, log_g, log_f, log_proposal = _cover_both(*sides, common, rng)
        shift = (log_proposal + (degree - 1) * log_unit) / degree
        total = weights @ integrand(log_g - shift, log_f - shift)
    return float(total * np.exp((degree - 1) * log_unit))


def _cover_both(
    g: _Side, f: _Side, common: Schema, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """At points that cover both: their weights, log g, log f and their own log density."""
    X, weights = f.points(rng)
    try:
        (others, other_weights), cover = g.points(rng), None
    except UnsupportedError:
        spread = np.where(iqr := stats.iqr(X, axis=0), iqr, X.std(axis=0))
        cover = stats.t(3, np.median(X, axis=0), spread)
        others, other_weights = cover.rvs(X.shape, random_state=rng), weights
    X = np.r_[X, recode(others, g.schema, common)]
    log_g, log_f = g.log_pdf(X, common), f.log_pdf(X, common)
    log_other = log_g if cover is None else cover.logpdf(X).sum(axis=1)
    return np.r_[weights, other_weights], log_g, log_f, np.logaddexp(log_f, log_other)
