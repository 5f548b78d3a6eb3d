"""Known densities of one feature, and the suites that they make."""

import numpy as np
from scipy import stats

from .._core.frozen import FrozenDensity
from .._core.validation import check_count, check_number
from ._builders import from_scipy, mixture, normal_mixture

# The (weight, mean, standard deviation) of each component.
MARRON_WAND: dict[int, list[tuple[float, float, float]]] = {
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


def marron_wand(k: int) -> FrozenDensity:
    """One of the 15 normal mixtures of Marron and Wand.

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

    References
    ----------
    Marron and Wand, "Exact mean integrated squared error" (1992).

    Examples
    --------
    >>> claw = marron_wand(10)
    >>> claw.pdf([0.0, 0.25]).round(3)
    array([0.598, 0.228])
    >>> claw.sample(100, random_state=0).shape
    (100, 1)
    """
    weights, means, stds = np.transpose(MARRON_WAND[check_count("k", k, 1, 15)])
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
