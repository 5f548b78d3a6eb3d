"""The two iterations of Troudi, Saoudi and Alimi, for the Epanechnikov kernel.

Both repeat ``h = (M / (n J(h)))**(1/5)``, and differ in their estimate J of the
integral of the squared second derivative.
"""

from collections.abc import Callable

import numpy as np

from .._data.column import Column
from .._typing import Array
from ..kernels import KERNELS
from .spectrum import Spectrum

KERNEL = KERNELS["epanechnikov"]


def analytic_roughness(column: Column, h: float) -> float:
    """The paper's J, from the integral of the squared number of points within reach.

    That integral is the sum of the overlaps of all pairs of supports.
    """
    x, weights, reach = column.values, column.weights, 2 * KERNEL.radius * h
    first = x.searchsorted(x - reach)
    mass, moment = (np.append(0, np.cumsum(a)) for a in (weights, weights * x))
    overlaps = (reach - x) * (mass[:-1] - mass[first]) + moment[:-1] - moment[first]
    integral = 2 * weights @ overlaps + reach * weights @ weights
    return float(9 / 500 * integral / (column.total**2 * h**4.5))


def numeric_roughness(spectrum: Spectrum, h: float) -> float:
    """J from the central second difference of the estimate, with a step of h."""
    theta = h * spectrum.omega[0]
    difference = KERNEL.characteristic(theta) * (2 * np.sin(theta / 2) / h) ** 2
    return float((spectrum.power * spectrum.volume) @ difference**2)


def iterate(
    roughness: Callable[[float], float],
    size: float,
    start: float,
    limits: tuple[float, float],
    max_iter: int,
) -> tuple[Array, bool]:
    """The iterates from ``start``, kept within limits, and whether they settled."""
    path = [start]
    for _ in range(max_iter):
        h = (KERNEL.roughness / (size * max(roughness(path[-1]), 1e-300))) ** 0.2
        path.append(min(max(h, limits[0]), limits[1]))
        if abs(path[-1] - path[-2]) <= 1e-7 * path[-1]:
            return np.array(path), True
    return np.array(path), False
