"""Known densities of several features."""

import numpy as np

from .._core.frozen import FrozenDensity
from .._core.validation import check_count, check_number
from .._typing import Array
from ._builders import normal_mixture
from ._univariate import MARRON_WAND

_MAX_FEATURES = 10_000


def correlated_normal(n_features: int = 2, correlation: float = 0.8) -> FrozenDensity:
    """A centred normal law with covariances ``correlation ** abs(i - j)``.

    Parameters
    ----------
    n_features : int, default=2
        Number of features, at most 10,000.
    correlation : float, default=0.8
        Correlation of neighbouring features, strictly between -1 and 1.

    Returns
    -------
    FrozenDensity
        A density of `n_features` features.

    Examples
    --------
    >>> correlated_normal().conditional({0: 1.0}).ppf([0.5]).round(3)
    array([0.8])
    """
    i = np.arange(check_count("n_features", n_features, 1, _MAX_FEATURES))
    rho = check_number("correlation", correlation, -1, 1, strict=True)
    return normal_mixture([1], [0 * i], [rho ** np.abs(i[:, None] - i)])


def blobs() -> FrozenDensity:
    """Three normal clusters of different sizes and orientations.

    Returns
    -------
    FrozenDensity
        A density of two features.

    Examples
    --------
    >>> blobs().sample(5, random_state=0).shape
    (5, 2)
    """
    return normal_mixture(
        [0.45, 0.35, 0.2],
        [[-1.2, -0.5], [1.2, 0.0], [0.0, 1.5]],
        [
            [[0.4, 0.25], [0.25, 0.3]],
            [[0.1, -0.1], [-0.1, 0.4]],
            [[0.02, 0], [0, 0.02]],
        ],
    )


def ring() -> FrozenDensity:
    """A point of the unit circle, plus normal noise of standard deviation 0.1.

    The circle is 96 points, too close to leave any ripple in the density.

    Returns
    -------
    FrozenDensity
        A density of two features.

    Examples
    --------
    >>> ring().pdf([[0.0, 0.0], [0.6, 0.8]]).round(3)
    array([0.   , 0.636])
    """
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    return _blurred(np.ones(96), np.cos(angles), np.sin(angles), 0.1)


def banana() -> FrozenDensity:
    """The point (t, t²/2) for a standard normal t, plus noise of deviation 0.25.

    The values of t are 121 points of [-4.5, 4.5].

    Returns
    -------
    FrozenDensity
        A density of two features.

    Examples
    --------
    >>> banana().marginal(0).cdf([0.0])
    array([0.5])
    """
    t = np.linspace(-4.5, 4.5, 121)
    return _blurred(np.exp(-(t**2) / 2), t, t**2 / 2, 0.25)


def ridge() -> FrozenDensity:
    """Marron and Wand's claw times a standard normal law, turned by 30 degrees.

    Returns
    -------
    FrozenDensity
        A density of two features, with five narrow parallel ridges.

    Examples
    --------
    >>> ridge().pdf([[0.0, 0.0]]).round(3)
    array([0.239])
    """
    weights, means, stds = np.transpose(MARRON_WAND[10])
    across = np.array([np.sqrt(3) / 2, 1 / 2])
    covariances = np.eye(2) + np.multiply.outer(stds**2 - 1, np.outer(across, across))
    return normal_mixture(weights, np.outer(means, across), covariances)


def _blurred(weights: Array, x: Array, y: Array, noise: float) -> FrozenDensity:
    covariances = np.tile(noise**2 * np.eye(2), (len(x), 1, 1))
    return normal_mixture(weights, np.column_stack([x, y]), covariances)
