"""Plug-in estimates of one Gaussian bandwidth, in any dimension.

The best bandwidth depends on the roughness R_2 of the density, where R_s is the integral
of ``|omega|**(2 s)`` times its power spectrum. Estimating R_s takes a pilot bandwidth,
which depends on R_{s+1}; the methods differ in how they end that chain. Bandwidths and
roughnesses are logarithms throughout, in units where the reference scale is 1.

References
----------
Wand and Jones, "Kernel Smoothing".
Sheather and Jones, "A reliable data-based bandwidth selection method for kernel density
estimation".
Botev, Grotowski and Kroese, "Kernel density estimation via diffusion".
"""

from functools import cache
from math import lgamma, log, pi
from typing import Any, Protocol

import numpy as np

# Fixed points are interpolated between log bandwidths this far apart, to about 0.05%.
_RUNG = 0.04


class Roughness(Protocol):
    """A sample's estimates of R_s."""

    @property
    def size(self) -> float:
        """Effective number of rows."""

    @property
    def n_features(self) -> int:
        """Number of features."""

    def log_roughness(self, order: int, log_pilot: Any) -> Any:
        """Log of R_order, estimated with each pilot."""


@cache
def _self_term(order: int, d: int) -> float:
    """Log of what a row paired with itself adds to R_order, at a pilot of 1."""
    return order * log(2) + lgamma(d / 2 + order) - lgamma(d / 2) - d / 2 * log(2 * pi)


def normal_roughness(order: int, d: int) -> float:
    """Log of R_order for the standard normal law."""
    return _self_term(order, d) - (order + d / 2) * log(2)


def correlation_roughness(correlation: Any) -> float:
    """What a correlation matrix adds to the log of a normal law's R_4."""

    def fourth_moment(eigenvalues: Any) -> float:
        """Of a weighted sum of squared normals, from its cumulants."""
        a, b, c, e = (
            k * np.sum(eigenvalues**-j) for j, k in enumerate((1, 2, 8, 48), 1)
        )
        return e + 4 * c * a + 3 * b**2 + 6 * b * a**2 + a**4

    eigenvalues = np.linalg.eigvalsh(correlation).clip(0.02)
    return (
        log(fourth_moment(eigenvalues) / fourth_moment(eigenvalues**0))
        - np.log(eigenvalues).sum() / 2
    )


def pilot(order: int, next_roughness: Any, size: float, d: int) -> Any:
    """The pilot at which the self pairs cancel the smoothing bias of R_order."""
    return (log(2 / size) + _self_term(order, d) - next_roughness) / (2 * order + d + 2)


def best_bandwidth(roughness: Any, size: float, d: int) -> Any:
    """The minimiser of the asymptotic mean integrated squared error, given R_2."""
    return (log(d / size) - d / 2 * log(4 * pi) - roughness) / (d + 4)


def implied_roughness(bandwidth: Any, size: float, d: int) -> Any:
    """The R_2 for which a bandwidth is best."""
    return (d + 4) * (best_bandwidth(0.0, size, d) - bandwidth)


def direct_pilot(data: Roughness, order: int, excess: float = 0.0) -> float:
    """The pilot for R_order, two stages away from a normal reference times ``exp(excess)``."""
    size, d = data.size, data.n_features
    first = pilot(order + 1, normal_roughness(order + 2, d) + excess, size, d)
    return float(pilot(order, data.log_roughness(order + 1, first), size, d))


def direct(data: Roughness) -> float:
    """The two-stage direct plug-in of Wand and Jones."""
    return float(
        best_bandwidth(
            data.log_roughness(2, direct_pilot(data, 2)), data.size, data.n_features
        )
    )


def sheather_jones(data: Roughness, low: float, high: float) -> float:
    """The largest solution of the equation of Sheather and Jones, within limits."""
    size, d, h = data.size, data.n_features, _ladder(low, high)
    second, third = (
        data.log_roughness(s, pilot(s, normal_roughness(s + 1, d), size, d))
        for s in (2, 3)
    )
    pairs = log(size / max(size - 1, 1))  # they divide by n (n - 1)
    g = pilot(2, implied_roughness(h, size, d) + (third - second), size, d)
    excess = h - best_bandwidth(data.log_roughness(2, g) + pairs, size, d)
    below = (excess < 0).nonzero()[0]
    return _root(h, excess, below[-1] + 1) if len(below) else low


def improved_sheather_jones(data: Roughness, low: float, high: float) -> float:
    """The smallest stable fixed point of Botev, Grotowski and Kroese; infinite if none."""
    size, d, h = data.size, data.n_features, _ladder(low, high)
    roughness = data.log_roughness(7, h + log(2) / 2)
    for s in range(6, 1, -1):
        widening = log(2) / 2 + log((1 + 2 ** (-s - d / 2)) / 3) / (2 * s + d + 2)
        roughness = data.log_roughness(s, pilot(s, roughness, size, d) + widening)
    excess = h - best_bandwidth(roughness, size, d)
    above = (excess >= 0).nonzero()[0]
    return _root(h, excess, above[0]) if len(above) else np.inf


def by_method(data: Roughness, method: str, low: float, high: float) -> float:
    """The bandwidth of "direct", "sheather-jones", "isj" or "auto".

    "auto" is the lesser of the other two; "isj" falls back where it has no fixed point.
    """
    if method == "direct":
        return direct(data)
    found = np.inf
    if method != "sheather-jones":
        found = improved_sheather_jones(data, low, high)
    if method != "isj" or found == np.inf:
        found = min(found, sheather_jones(data, low, high))
    return found


def _ladder(low: float, high: float) -> Any:
    count = max(int((high - low) / _RUNG), 1)
    return low + np.arange(count + 1) * ((high - low) / count)


def _root(h: Any, excess: Any, k: int) -> float:
    """Where the excess crosses 0, just before rung k; or the end that k lies beyond."""
    if not 0 < k < len(h):
        return float(h[min(k, len(h) - 1)])
    return float(h[k] - excess[k] * (h[k] - h[k - 1]) / (excess[k] - excess[k - 1]))
