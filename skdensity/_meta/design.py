"""A table of any columns as plain numbers on one scale, for trees and linear models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from .._data.recording import TINY
from .._typing import Array

_N_KNOTS = 200
#: Standard deviations beyond which values are cut off.
_REACH = 6.0
# Where an additive model may bend, in normal scores, if there are at most so many numbers.
_BENDS, _MAX_BENT = np.linspace(-1.5, 1.5, 5), 40
#: Labels of one column that have an indicator: in the linear model, and in the others.
_MAX_LABELS, _COMMON_LABELS = 256, 16


@dataclass(frozen=True, eq=False)
class Scores:
    """An increasing map to normal scores, straight beyond the outermost knots."""

    x: Array
    z: Array
    mean: float
    std: float

    @classmethod
    def of(cls, x: Array, weights: Array) -> Self:
        """From the weighted values that are not NaN."""
        seen = ~np.isnan(x)
        if not seen.any():
            return cls(np.zeros(1), np.zeros(1), 0.0, 1.0)
        values, which = np.unique((x * (np.abs(x) >= TINY))[seen], return_inverse=True)
        masses = np.bincount(which, weights[seen]) / weights[seen].sum()
        z = ndtri((masses.cumsum() - masses / 2).clip(1e-6, 1 - 1e-6))
        kept = np.unique(z.searchsorted(np.linspace(z[0], z[-1], _N_KNOTS)))
        # The moments are those of the values, but for the furthest of them.
        low, middle, high = np.interp([-2.3, 0, 2.3], z, values)
        unit = (high - low) or 1.0
        u = ((values - middle) / unit).clip(-2, 2)
        mean = masses @ u
        std = np.sqrt(masses @ (u - mean) ** 2) or 1.0
        return cls(values[kept], z[kept], middle + unit * mean, unit * std)

    def normal(self, x: Array) -> Array:
        """Normal scores, which stop at the outermost ones."""
        return np.interp(x, self.x, self.z)

    def linear(self, x: Array) -> Array:
        """Standardised values."""
        with np.errstate(over="ignore"):
            return ((x - self.mean) / self.std).clip(-_REACH, _REACH)

    def log(self, x: Array) -> Array:
        """For positive values: logarithms, which span what the normal scores span."""
        low, high = np.log(self.x[[0, -1]])
        return (np.log(x.clip(self.x[0] / 2)) - low) * np.ptp(self.z) / (high - low)

    def __call__(self, x: Array) -> Array:
        """Halfway between `normal` and `linear`: skew is tamed, but lines bend little."""
        return (self.normal(x) + self.linear(x)) / 2


@dataclass(frozen=True, eq=False)
class Design:
    """How each column becomes numbers. A missing number is a middling one, with a flag.

    Attributes
    ----------
    numbers : dict
        The scores of each column of numbers, times or ordered labels.
    labels : dict
        The values that have an indicator, commonest first, for each column that has any.
    """

    numbers: dict[int, Scores]
    labels: dict[int, Array]

    @classmethod
    def of(cls, X: Array, weights: Array, labelled: Sequence[bool]) -> Self:
        """From the encoded training rows."""
        numbers, labels = {}, {}
        for j, x in enumerate(X.T):
            if labelled[j]:
                values, first, which = np.unique(_keys(x), True, True)
                order = np.lexsort([first, -np.bincount(which, weights)])
                labels[j] = values[order[: _MAX_LABELS if len(order) > 2 else 1]]
            else:
                numbers[j] = Scores.of(x, weights)
                if np.isnan(x).any():
                    labels[j] = np.array([np.inf])
        return cls(numbers, labels)

    def indicators(self, X: Array, most: int = _MAX_LABELS) -> list[Array]:
        """A block of indicators for each column that has any."""
        return [_keys(X[:, [j]]) == own[:most] for j, own in self.labels.items()]

    def plain(self, X: Array) -> Array:
        """The numbers in standard units, and all the indicators."""
        numbers = [(X[:, j] - s.mean) / s.std for j, s in self.numbers.items()]
        return np.nan_to_num(
            np.column_stack([*numbers, *self.indicators(X)]).astype(float)
        )

    def compact(self, X: Array) -> Array:
        """One score for each number, and the indicators of the common labels."""
        numbers = [scores(X[:, j]) for j, scores in self.numbers.items()]
        columns = [*numbers, *self.indicators(X, _COMMON_LABELS)]
        return np.nan_to_num(np.column_stack(columns).astype(np.float32))

    def additive(self, X: Array, bent: bool = True) -> Array:
        """A basis of additive functions: two slopes for each number, and some bends."""
        bends = _BENDS if bent and len(self.numbers) <= _MAX_BENT else _BENDS[:0]
        columns = [2.0 * block for block in self.indicators(X)]
        for j, scores in self.numbers.items():
            z = scores.normal(X[:, j])
            columns += [z, scores.linear(X[:, j])]
            if len(scores.x) > 2:
                columns.append(0.3 * np.abs(z[:, None] - bends))
        return np.nan_to_num(np.column_stack(columns))


def _keys(x: Array) -> Array:
    return np.nan_to_num(x, nan=np.inf)
