"""What a selector returns, and the conversions between families."""

from dataclasses import dataclass, field

import numpy as np

from .._data.scaling import Bandwidth
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel


@dataclass(frozen=True, eq=False)
class Selection:
    """A bandwidth, with how it was reached.

    Attributes
    ----------
    tried : ndarray of shape (M, d)
        The candidates or the iterates; empty if the method has neither.
    risk : ndarray of shape (M,)
        The estimated risk of each candidate.
    collinear : ndarray
        The features whose collinearity ruled a full matrix out.
    """

    bandwidth: Bandwidth
    n_iter: int = 1
    converged: bool = True
    tried: Array = field(default_factory=lambda: np.empty((0, 1)))
    risk: Array = field(default_factory=lambda: np.empty(0))
    collinear: Array = field(default_factory=lambda: np.empty(0, int))


def kernel_factor(kernel: Kernel, d: int) -> float:
    """The best bandwidth of a kernel, over that of the Gaussian."""
    return (kernel.roughness / GAUSSIAN.roughness) ** (d / (d + 4))


def normal_reference(size: float, d: int, kernel: Kernel | None = GAUSSIAN) -> float:
    """The best bandwidth for a standard normal law; with no kernel, the best bin width."""
    if kernel is None:
        return 2 * (3 * np.pi ** (d / 2) / size) ** (1 / (d + 2))
    return (4 / ((d + 2) * size)) ** (1 / (d + 4)) * kernel_factor(kernel, d)
