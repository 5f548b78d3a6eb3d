"""The three Gaussian process families, each as a finite sum of basis functions.

References
----------
Rasmussen and Williams, "Gaussian Processes for Machine Learning", chapter 4.
van der Vaart and van Zanten, "Rates of contraction of posterior distributions based on
Gaussian process priors".
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import gammaln, hyp2f1

from .._typing import Array

FAMILIES = ("matern", "integrated-brownian", "riemann-liouville")


@dataclass(frozen=True, eq=False)
class Expansion:
    """A process on [-1, 1] or its square: a sum of terms with N(0, sd²) coefficients.

    Term k is the product over the axes a of ``functions[a][terms[a, k]]``. With
    ``kappa = sqrt(2 smoothness) / length``,

    ``sd = amplitude * exp(log_sd) * kappa**decay / (kappa**2 + omega2)**power``.

    Attributes
    ----------
    functions : list of ndarray of shape (n_functions, n_nodes)
        For each axis, functions of one variable at its nodes.
    terms : ndarray of shape (n_axes, n_terms)
    log_sd, omega2 : ndarray of shape (n_terms,)
    decay, power : float
        Both 0 for a self-similar process, whose amplitude is its only scale.
    """

    functions: list[Array]
    terms: Array
    log_sd: Array
    omega2: Array
    decay: float = 0.0
    power: float = 0.0


def expand(
    family: str, smoothness: float, nodes: list[Array], n_functions: int, reach: float
) -> Expansion:
    """Expand a process of one of `FAMILIES` on one or two axes of nodes."""
    if family == "matern":
        return matern(smoothness, nodes, n_functions, reach)
    # Brownian motion integrated N times is the case N + 1/2 of Riemann-Liouville.
    return riemann_liouville(smoothness, nodes, n_functions)


def matern(nu: float, nodes: list[Array], n_functions: int, reach: float) -> Expansion:
    """The Fourier series of the Matérn process of period ``2 * reach``.

    With an odd number of functions each sine has its cosine, so the sum is stationary.
    Its covariance is the sum of the Matérn covariance over shifts by whole periods.
    """
    d, k = len(nodes), np.arange(n_functions)[:, None]
    harmonic = (k + 1) // 2
    omega = np.pi * harmonic / reach
    norm = np.sqrt(reach * np.where(k, 1, 2))
    waves = [np.cos(omega * u - np.pi / 2 * (k % 2)) / norm for u in nodes]
    terms = _low_terms(d, harmonic[:, 0])
    log_constant = d / 2 * np.log(4 * np.pi) + gammaln(nu + d / 2) - gammaln(nu)
    return Expansion(
        waves,
        terms,
        log_sd=np.full(terms.shape[1], log_constant / 2),
        omega2=(omega[terms, 0] ** 2).sum(axis=0),
        decay=nu,
        power=nu / 2 + d / 4,
    )


def riemann_liouville(alpha: float, nodes: list[Array], n_functions: int) -> Expansion:
    """Leading eigenvectors of the covariance; on two axes, of the product of two."""
    functions, log_sds = [], []
    for u in nodes:
        values, vectors = np.linalg.eigh(riemann_liouville_covariance(alpha, u))
        values, vectors = values[::-1][:n_functions], vectors.T[::-1][:n_functions]
        signs = np.where(vectors[:, -1:] < 0, -1, 1)
        functions.append(signs * vectors * np.sqrt(len(u)))
        log_sds.append(np.log(np.maximum(values, 1e-16 * values[0]) / len(u)) / 2)
    terms = _low_terms(len(nodes), np.arange(n_functions))
    log_sd = reduce(np.add.outer, log_sds)[tuple(terms)]
    return Expansion(functions, terms, log_sd, np.zeros_like(log_sd))


def riemann_liouville_covariance(alpha: float, u: Array) -> Array:
    """Covariance of the process released at -1, with ``t = u + 1``.

    ``Z(t) = ∫ (t - s)^(alpha - 1/2) dW(s) / Γ(alpha + 1/2) + Σ Z_k t^k / k!``, where
    the sum, over ``k < alpha``, frees the value and the derivatives at the origin.
    """
    t, a = u + 1, alpha - 0.5
    early, late = np.minimum.outer(t, t), np.maximum.outer(t, t).clip(1e-300)
    integral = (late ** (2 * alpha) * (early / late) ** (a + 1) / (a + 1)) * hyp2f1(
        -a, 1, a + 2, early / late
    )
    k = np.arange(np.ceil(alpha))
    powers = t[:, None] ** k / np.exp(gammaln(k + 1))
    return integral / np.exp(2 * gammaln(a + 1)) + powers @ powers.T


def _low_terms(n_axes: int, frequencies: Array) -> Array:
    """Indices of the products of functions, without the corner of high frequencies."""
    terms = np.indices((len(frequencies),) * n_axes).reshape(n_axes, -1)
    return terms[
        :, (frequencies[terms] ** 2).sum(axis=0) < (frequencies[-1] + 0.5) ** 2
    ]
