"""Known densities, to draw samples from and to measure errors against.

Each is a :class:`~skdensity.FrozenDensity`, with the evaluation methods of a fitted
estimator: ``pdf``, ``score_samples``, ``cdf``, ``ppf``, ``sample``, ``marginal``,
``conditional`` and ``hdr_level``.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ._core.frozen import FrozenDensity
from ._core.validation import check_count, check_number
from ._distributions.known import ScipyLaw
from ._distributions.mixture import Mixture
from ._distributions.normal import NormalMixture
from ._typing import Array

__all__ = [
    "banana",
    "beta",
    "blobs",
    "correlated_normal",
    "exponential",
    "from_scipy",
    "irregular_suite",
    "lognormal",
    "marron_wand",
    "mixture",
    "normal_mixture",
    "normal_uniform",
    "ridge",
    "ring",
    "standard_suite",
    "student_t",
]

# The (weight, mean, standard deviation) of each component.
_MARRON_WAND: dict[int, list[tuple[float, float, float]]] = {
    1: [(1, 0, 1)],
    2: [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    3: [(1 / 8, 3 * ((2 / 3) ** i - 1), (2 / 3) ** i) for i in range(8)],
    4: [(2 / 3, 0, 1), (1 / 3, 0, 1 / 10)],
    5: [(1 / 10, 0, 1), (9 / 10, 0, 1 / 10)],
    6: [(1 / 2, -1, 2 / 3), (1 / 2, 1, 2 / 3)],
    7: [(1 / 2, -3 / 2, 1 / 2), (1 / 2, 3 / 2, 1 / 2)],
    8: [(3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)],
    9: [(9 / 20, -6 / 5, 3 / 5), (9 / 20, 6 / 5, 3 / 5), (1 / 10, 0, 1 / 4)],
    10: [(1 / 2, 0, 1), *((1 / 10, i / 2 - 1, 1 / 10) for i in range(5))],
    11: [
        *((49 / 100, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 350, (i - 3) / 2, 1 / 100) for i in range(7)),
    ],
    12: [
        (1 / 2, 0, 1),
        *((2 ** (1 - i) / 31, i + 1 / 2, 2**-i / 10) for i in range(-2, 3)),
    ],
    13: [
        *((46 / 100, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 300, -i / 2, 1 / 100) for i in (1, 2, 3)),
        *((7 / 300, i / 2, 7 / 100) for i in (1, 2, 3)),
    ],
    14: [(2 ** (5 - i) / 63, (65 - 96 / 2**i) / 21, 32 / 63 / 2**i) for i in range(6)],
    15: [
        *((2 / 7, (12 * i - 15) / 7, 2 / 7) for i in range(3)),
        *((1 / 21, 2 * i / 7, 1 / 21) for i in (8, 9, 10)),
    ],
}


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
    parts = [
        (part if hasattr(part, "distribution_") else from_scipy(part)).distribution_
        for part in densities
    ]
    if len({part.n_features for part in parts}) != 1:
        raise ValueError("Give one or more densities, all with as many features.")
    return FrozenDensity(Mixture(_shares(weights, len(parts)), parts))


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
    shares = _shares(weights, len(means))
    return FrozenDensity(NormalMixture(shares, means, covariances))


def marron_wand(k: int) -> FrozenDensity:
    """One of the 15 normal mixtures of Marron and Wand.

    They come from "Exact mean integrated squared error" (1992).

    Parameters
    ----------
    k : int
        1 Gaussian, 2 skewed, 3 strongly skewed, 4 kurtotic, 5 outlier, 6 bimodal,
        7 separated bimodal, 8 skewed bimodal, 9 trimodal, 10 claw, 11 double claw,
        12 asymmetric claw, 13 asymmetric double claw, 14 smooth comb, 15 discrete comb.

    Returns
    -------
    FrozenDensity
        A density of one feature.

    Examples
    --------
    >>> claw = marron_wand(10)
    >>> claw.pdf([0.0, 0.25]).round(3)
    array([0.598, 0.228])
    >>> claw.sample(100, random_state=0).shape
    (100, 1)
    """
    weights, means, stds = np.transpose(_MARRON_WAND[check_count("k", k, 1, 15)])
    return normal_mixture(weights, means, stds**2)


def normal_uniform() -> FrozenDensity:
    """The mixture 0.75 N(0.3, 0.2²) + 0.25 U(-0.3, 0.2), which has two jumps.

    It is the test case of Troudi, Saoudi and Alimi's plug-in algorithms.

    Returns
    -------
    FrozenDensity
        A density of one feature.

    Examples
    --------
    >>> normal_uniform().pdf([0.199, 0.201]).round(2)
    array([1.82, 1.32])
    """
    return mixture([0.75, 0.25], [stats.norm(0.3, 0.2), stats.uniform(-0.3, 0.5)])


def beta(a: float = 2.0, b: float = 5.0) -> FrozenDensity:
    """The beta law on [0, 1]; ``beta(1, 1)`` is uniform.

    Parameters
    ----------
    a, b : float, default=2 and 5
        Positive shape parameters.

    Returns
    -------
    FrozenDensity
        A density of one feature.

    Examples
    --------
    >>> beta(2, 2).pdf([0.5, 1.5])
    array([1.5, 0. ])
    """
    a, b = check_number("a", a, 0, strict=True), check_number("b", b, 0, strict=True)
    return from_scipy(stats.beta(a, b))


def exponential() -> FrozenDensity:
    """The standard exponential law, which jumps at its lower bound.

    Returns
    -------
    FrozenDensity
        A density of one feature.

    Examples
    --------
    >>> exponential().pdf([-0.1, 0.0])
    array([0., 1.])
    """
    return from_scipy(stats.expon())


def lognormal(sigma: float = 1.0) -> FrozenDensity:
    """The exponential of a centred normal variable.

    Parameters
    ----------
    sigma : float, default=1.0
        Standard deviation of the logarithm.

    Returns
    -------
    FrozenDensity
        A density of one feature.

    Examples
    --------
    >>> float(lognormal().ppf(0.5))
    1.0
    """
    return from_scipy(stats.lognorm(check_number("sigma", sigma, 0, strict=True)))


def student_t(df: float = 3.0) -> FrozenDensity:
    """Student's t law, with heavy tails; ``student_t(1)`` is Cauchy's.

    Parameters
    ----------
    df : float, default=3.0
        Degrees of freedom.

    Returns
    -------
    FrozenDensity
        A density of one feature.

    Examples
    --------
    >>> student_t(1).cdf([1.0])
    array([0.75])
    """
    return from_scipy(stats.t(check_number("df", df, 0, strict=True)))


def correlated_normal(n_features: int = 2, correlation: float = 0.8) -> FrozenDensity:
    """A centred normal law with covariances ``correlation ** abs(i - j)``.

    Parameters
    ----------
    n_features : int, default=2
        Number of features.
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
    i = np.arange(check_count("n_features", n_features))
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
    weights, means, stds = np.transpose(_MARRON_WAND[10])
    across = np.array([np.sqrt(3) / 2, 1 / 2])
    covariances = np.eye(2) + np.multiply.outer(stds**2 - 1, np.outer(across, across))
    return normal_mixture(weights, np.outer(means, across), covariances)


def standard_suite() -> dict[str, FrozenDensity]:
    """The ten densities on which the package's accuracy is quoted.

    Returns
    -------
    dict
        By name: Marron-Wand 1, 3, 4, 5, 6, 10 and 14, `normal_uniform`, `lognormal`
        and `student_t`.

    Examples
    --------
    >>> list(standard_suite())[-4:]
    ['MW14', 'normal+uniform', 'lognormal', 't3']
    """
    return {f"MW{k}": marron_wand(k) for k in (1, 3, 4, 5, 6, 10, 14)} | {
        "normal+uniform": normal_uniform(),
        "lognormal": lognormal(),
        "t3": student_t(),
    }


def irregular_suite() -> dict[str, FrozenDensity]:
    """Eight densities of one feature, none of which is a normal mixture.

    They have skew, corners, narrow peaks on broad backgrounds and several scales.

    Returns
    -------
    dict
        The densities, by name.

    Examples
    --------
    >>> len(irregular_suite())
    8
    """
    return {
        "gamma": from_scipy(stats.gamma(2)),
        "log-logistic": from_scipy(stats.fisk(2.5)),
        "skewed Laplace": from_scipy(stats.laplace_asymmetric(0.6)),
        "two triangles": mixture(
            [3, 2], [stats.triang(0.25, 0, 3), stats.triang(0.5, 2.5, 0.8)]
        ),
        "line on a slope": mixture([3, 1], [stats.gamma(3), stats.cauchy(4, 0.06)]),
        "spike on a dome": mixture(
            [4, 1], [stats.beta(2.5, 2.5), stats.laplace(0.3, 0.008)]
        ),
        "three scales": mixture(
            [1, 1, 1],
            [stats.logistic(0, 0.04), stats.gumbel_r(1, 0.3), stats.t(5, 6, 2)],
        ),
        "two lognormals": mixture(
            [3, 2], [stats.lognorm(0.6), stats.lognorm(0.5, 3, 0.6)]
        ),
    }


def _blurred(weights: Array, x: Array, y: Array, noise: float) -> FrozenDensity:
    covariances = np.tile(noise**2 * np.eye(2), (len(x), 1, 1))
    return normal_mixture(weights, np.column_stack([x, y]), covariances)


def _shares(weights: ArrayLike, n_components: int) -> Array:
    array = np.asarray(weights, dtype=float)
    if array.shape != (n_components,) or not np.all((array > 0) & (array < np.inf)):
        raise ValueError(
            f"weights must be {n_components} positive numbers, one for each component; "
            f"got {weights!r}."
        )
    return array / array.sum()
