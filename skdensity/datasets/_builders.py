"""Known densities of your own: scipy's laws, and mixtures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from .._core.frozen import FrozenDensity
from .._core.methods import DistributionMethods
from .._core.schema import Schema
from .._distributions.known import ScipyLaw
from .._distributions.mixture import Mixture
from .._distributions.normal import NormalMixture
from .._typing import Array


def from_scipy(law: Any) -> FrozenDensity:
    """Wrap a continuous law of :mod:`scipy.stats`.

    Parameters
    ----------
    law : frozen rv_continuous
        A law of one variable, such as ``scipy.stats.gamma(3)``.

    Returns
    -------
    FrozenDensity
        The same law, of one feature.

    Examples
    --------
    >>> from scipy import stats
    >>> from_scipy(stats.uniform(0, 4)).pdf([1.0, 5.0])
    array([0.25, 0.  ])
    """
    if not isinstance(getattr(law, "dist", None), stats.rv_continuous):
        raise ValueError(
            "law must be a continuous law of scipy.stats with its parameters given, "
            f"such as scipy.stats.gamma(3); got {law!r}."
        )
    if np.shape(law.support()) != (2,) or np.isnan(law.support()).any():
        raise ValueError(
            f"{law.dist.name} needs one valid number for each parameter; got "
            f"{law.args} and {law.kwds}."
        )
    return FrozenDensity(ScipyLaw(law))


def mixture(weights: ArrayLike, densities: Sequence[Any]) -> FrozenDensity:
    """Mix densities.

    Parameters
    ----------
    weights : array-like of shape (n_components,)
        Positive weights, in any scale.
    densities : sequence
        Known densities, fitted skdensity estimators or laws of :mod:`scipy.stats`,
        all with the same number of features.

    Returns
    -------
    FrozenDensity
        The weighted mean of the densities.

    Examples
    --------
    >>> from scipy import stats
    >>> mixture([3, 1], [stats.uniform(0, 1), stats.uniform(1, 1)]).cdf([1.0])
    array([0.75])
    """
    known = [
        part if isinstance(part, DistributionMethods) else from_scipy(part)
        for part in densities
    ]
    parts = [part._fitted() for part in known]
    if len({part.n_features for part in parts}) != 1:
        raise ValueError("Give one or more densities, all with as many features.")
    schema = known[0]._schema
    if all(part._schema.is_numeric for part in known):
        schema = Schema.numeric(len(schema))
    elif not all(part._schema.encodes_like(schema) for part in known):
        raise ValueError(
            "The densities were fitted on different columns or labels. Give the tables "
            "the same columns, with the same categorical dtypes."
        )
    mixed = FrozenDensity(Mixture(_normalize(weights, len(parts)), parts), schema)
    mixed.feature_kinds_ = [
        kinds[0] if len(set(kinds)) == 1 else "inflated"  # masses beside a continuum
        for kinds in zip(*(part.feature_kinds_ for part in known), strict=True)
    ]
    return mixed


def normal_mixture(
    weights: ArrayLike, means: ArrayLike, covariances: ArrayLike
) -> FrozenDensity:
    """Mix normal laws.

    Parameters
    ----------
    weights : array-like of shape (n_components,)
        Positive weights, in any scale.
    means : array-like of shape (n_components, n_features) or (n_components,)
        The mean of each component.
    covariances : array-like of shape (n_components, n_features, n_features)
        The covariance of each component. With one feature, a flat list of variances.

    Returns
    -------
    FrozenDensity
        The mixture.

    Examples
    --------
    >>> normal_mixture([1, 1], [-2, 2], [1, 1]).cdf([0.0])
    array([0.5])
    """
    means, covariances = np.array(means, float), np.array(covariances, float)
    if means.ndim == covariances.ndim == 1:
        means, covariances = means[:, None], covariances[:, None, None]
    if means.ndim != 2 or covariances.shape != (*means.shape, means.shape[1]):
        raise ValueError(
            "means must have shape (n_components, n_features), and covariances one "
            f"square matrix for each; got {means.shape} and {covariances.shape}."
        )
    if not (
        np.isfinite(means).all()
        and np.allclose(covariances, covariances.mT, atol=0)
        and np.all(np.linalg.eigvalsh(covariances) > 0)
    ):
        raise ValueError(
            "means must be finite, and covariances symmetric and positive definite."
        )
    return FrozenDensity(
        NormalMixture(_normalize(weights, len(means)), means, covariances)
    )


def _normalize(weights: ArrayLike, n_components: int) -> Array:
    array = np.asarray(weights, dtype=float)
    if array.shape != (n_components,) or not np.all((array > 0) & (array < np.inf)):
        raise ValueError(
            f"weights must be {n_components} positive numbers, one for each component; "
            f"got {weights!r}."
        )
    return array / array.sum()
