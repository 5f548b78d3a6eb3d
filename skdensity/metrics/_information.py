"""Dependence between the features of a fitted density."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.methods import Feature
from .._core.schema import Schema
from .._meta.foreign import as_distribution, check_normalized, final_step, is_ours

_N_DRAWS = 2**16


def mutual_information(
    density: Any, a: Feature | Sequence[Feature], b: Feature | Sequence[Feature]
) -> float:
    """Compute how much some features tell about others, under a fitted density.

    It is the mean of ``log p(a, b) - log p(a) - log p(b)`` over 65,536 seeded draws,
    with a standard error of about 0.004. It is 0 for independent features, and
    ``-log(1 - r**2) / 2`` for normal ones of correlation r, in any units.

    Parameters
    ----------
    density : object
        A fitted density of skdensity, or a fitted ``GaussianMixture``.
    a, b : int, str or a sequence of them
        Two disjoint groups of features, of any kind, by position or column name.

    Returns
    -------
    float
        The mutual information, in nats.

    Examples
    --------
    >>> from skdensity.datasets import normal_mixture
    >>> law = normal_mixture([1], [[0, 0]], [[[1, 0.8], [0.8, 1]]])
    >>> round(mutual_information(law, 0, 1), 2)
    0.51
    """
    if hasattr(density, "fit"):
        check_normalized("density", density)
    d = getattr(density, "n_features_in_", 1)
    law = as_distribution(density, np.zeros((1, d)))
    names = getattr(density, "feature_names_in_", None)
    ours = is_ours(density)
    schema = final_step(density)[1]._schema if ours else Schema.numeric(d, names)
    first, second = schema.positions(a), schema.positions(b)
    if np.isin(first, second).any():
        raise ValueError(f"a and b must not share a feature; got {a!r} and {b!r}.")
    both = np.union1d(first, second)
    joint = law.on(both)
    X = joint.sample(_N_DRAWS, np.random.default_rng(0))
    gain = joint.log_pdf(X)
    for group in np.sort(first), np.sort(second):
        gain = gain - law.on(group).log_pdf(X[:, both.searchsorted(group)])
    return max(0.0, float(gain.mean()))
