"""What a selector returns, and the conversions between families."""

from dataclasses import dataclass, field
from typing import Self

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
    """

    bandwidth: Bandwidth
    n_iter: int = 1
    converged: bool = True
    tried: Array = field(default_factory=lambda: np.empty((0, 1)))
    risk: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, h: float, n_iter: int = 1, converged: bool = True) -> Self:
        """For one feature."""
        return cls(Bandwidth(np.array([h])), n_iter, converged)

    def rows(self) -> Array:
        """The bandwidths that were tried and last the one chosen, of shape (M + 1, d)."""
        scale = self.bandwidth.scale
        return np.concatenate([self.tried.reshape(-1, len(scale)), scale[None]])

    def with_rows(self, rows: Array, correlation: Array | None) -> Self:
        """The same selection, once its `rows` have been changed."""
        found = Bandwidth(rows[-1], correlation)
        return type(self)(found, self.n_iter, self.converged, rows[:-1], self.risk)

    def scaled(self, factor: float) -> Self:
        """The same selection with every bandwidth multiplied."""
        if factor == 1:
            return self
        return self.with_rows(self.rows() * factor, self.bandwidth.correlation)


def kernel_factor(kernel: Kernel, d: int) -> float:
    """The best bandwidth of a kernel, over that of the Gaussian."""
    return (kernel.roughness / GAUSSIAN.roughness) ** (d / (d + 4))


def normal_reference(size: float, d: int, kernel: Kernel | None = GAUSSIAN) -> float:
    """The best bandwidth for a standard normal law; with no kernel, the best bin width."""
    if kernel is None:
        return 2 * (3 * np.pi ** (d / 2) / size) ** (1 / (d + 2))
    return (4 / ((d + 2) * size)) ** (1 / (d + 4)) * kernel_factor(kernel, d)


def geometric_grid(low: float, high: float, ratio: float) -> Array:
    """Increasing values at a constant ratio, above ``low`` and up to ``high``; at least one."""
    return high / ratio ** np.arange(max(np.log(high / low) / np.log(ratio), 1))[::-1]
