"""The box on which a density lives, and the folding of the whole space onto it."""

from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from .._numerics.caches import without_caches
from .._typing import Array


@dataclass(frozen=True, eq=False)
class Support:
    """A closed interval per feature; an open side is infinite. Shapes are (d,)."""

    low: Array
    high: Array
    periodic: Array

    __getstate__ = without_caches

    @classmethod
    @lru_cache(8)
    def everywhere(cls, n_features: int) -> Self:
        """The whole space."""
        high = np.full(n_features, np.inf)
        return cls(-high, high, np.zeros(n_features, bool))

    @classmethod
    def parse(cls, bounds: Any, n_features: int, periodic: Any = False) -> Self:
        """Read the ``bounds`` and ``periodic`` parameters."""
        if bounds is None and periodic is False:
            return cls.everywhere(n_features)
        low, high = _read_bounds((None, None) if bounds is None else bounds, n_features)
        wraps = np.asarray(periodic)
        if wraps.dtype != bool or wraps.shape not in {(), (n_features,)}:
            raise ValueError(
                f"periodic must be True, False or one of them for each of the "
                f"{n_features} features; got {periodic!r}."
            )
        if np.any(wraps & np.isinf(high - low)):
            raise ValueError(
                "A periodic feature needs finite bounds that span one period, such as "
                f"bounds=(0, 360); got bounds={bounds!r}."
            )
        return cls(low, high, np.broadcast_to(wraps, n_features).copy())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Support) and all(
            map(np.array_equal, astuple(self), astuple(other))
        )

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, features: Any) -> Self:
        return type(self)(
            self.low[features], self.high[features], self.periodic[features]
        )

    def beside(self, other: Self) -> Self:
        """These features, then those of another box."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    @cached_property
    def bounded(self) -> Array:
        """Whether each feature has a finite side."""
        return np.isfinite(self.low) | np.isfinite(self.high)

    @cached_property
    def has_bounds(self) -> bool:
        """Whether any feature has one."""
        return bool(self.bounded.any())

    @cached_property
    def width(self) -> Array:
        """Length of each interval."""
        return self.high - self.low

    def lies_in(self, other: "Support") -> bool:
        """Whether another box holds this one."""
        return bool(np.all((self.low >= other.low) & (self.high <= other.high)))

    def contains(self, X: Array) -> Array:
        """Whether each row lies in the box."""
        inside = np.ones(len(X), bool)
        for j in np.flatnonzero(self.bounded):
            inside &= (X[:, j] >= self.low[j]) & (X[:, j] <= self.high[j])
        return inside

    def fold(self, X: Array) -> Array:
        """Bring rows into the box, by reflection or by whole periods."""
        X = X.copy()
        for j in np.flatnonzero(self.bounded):
            low, high, width = self.low[j], self.high[j], self.width[j]
            # The others stay as they are, with every digit.
            rows = np.flatnonzero((X[:, j] < low) | (X[:, j] >= high))
            x = X[rows, j]
            if self.periodic[j]:
                x = low + (x - low) % width
            elif np.isfinite(width):
                x = high - np.abs((x - low) % (2 * width) - width)
            else:
                x = (
                    low + np.abs(x - low)
                    if np.isfinite(low)
                    else high - np.abs(x - high)
                )
            X[rows, j] = np.clip(x, low, high)
        return X

    def mirrors(self, feature: int, reach: float) -> list[tuple[float, float, float]]:
        """The copies of one interval that fold onto it, out to ``reach`` beyond it.

        Each is ``(sign, source, target)``: it holds ``target + sign * (x - source)``.
        The identity comes first.
        """
        low, high = self.low[feature], self.high[feature]
        copies = [(1.0, 0.0, 0.0)]
        if np.isinf(high - low):
            return copies + [
                (-1.0, end, end) for end in (low, high) if np.isfinite(end)
            ]
        for k in range(1, int(np.ceil(reach / (high - low))) + 1):
            shift = (k - 1) * (high - low)
            if k % 2 and not self.periodic[feature]:
                copies += [(-1.0, low, low - shift), (-1.0, high, high + shift)]
            else:
                copies += [(1.0, high, low - shift), (1.0, low, high + shift)]
        return copies


def _read_bounds(bounds: Any, n_features: int) -> tuple[Array, Array]:
    try:
        one_pair = len(bounds) == 2 and all(np.ndim(side) == 0 for side in bounds)
        pairs = [bounds] * n_features if one_pair else bounds
        pairs = [(None, None) if pair is None else pair for pair in pairs]
        low = np.array([-np.inf if a is None else a for a, _ in pairs], dtype=float)
        high = np.array([np.inf if b is None else b for _, b in pairs], dtype=float)
    except (TypeError, ValueError):
        low = high = np.empty(0)
    if low.shape != (n_features,):
        raise ValueError(
            f"bounds must be (low, high), or one such pair for each of the {n_features} "
            f"features, with None for an open side; got {bounds!r}."
        )
    if not np.all(low < high):
        raise ValueError(f"bounds must have low < high, and no NaN; got {bounds!r}.")
    return low, high
