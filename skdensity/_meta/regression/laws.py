"""The laws that a regressor predicts, one for each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._core.containers import from_array
from ..._core.methods import MAX_DRAWN, check_probabilities
from ..._core.schema import Schema
from ..._core.validation import check_count, check_number, check_rng
from ..._distributions.base import Distribution
from ..._distributions.conditionals import BATCH_VALUES, Batched, Conditionals
from ..._typing import Array, RandomState
from .gaps import Interleaved, Pooled

# Mass below zero that is not worth a correction, and the most that can be cut off.
_NEGLIGIBLE, _NEARLY_ALL = 1e-5, 1 - 1e-6
# Rows pooled at once: few enough that their parts are built once for a whole bisection.
_POOLED_ROWS = 64


@dataclass(frozen=True, eq=False)
class NotNegative(Conditionals):
    """Laws given that their value is not negative. ``edge`` lies just below zero."""

    laws: Conditionals
    edge: float

    def __len__(self) -> int:
        return len(self.laws)

    @cached_property
    def _lost(self) -> Array:
        return self.laws.cdf(np.full((len(self), 1), self.edge)).clip(0, _NEARLY_ALL)

    def log_pdf(self, y: Array) -> Array:
        """Log density."""
        return np.where(y < 0, -np.inf, self.laws.log_pdf(y) - np.log1p(-self._lost))

    def cdf(self, y: Array) -> Array:
        """Mass at or below each point."""
        return ((self.laws.cdf(y) - self._lost) / (1 - self._lost)).clip(0, 1) * (
            y >= 0
        )

    def ppf(self, q: Array) -> Array:
        """Quantiles."""
        levels = self._lost + q * (1 - self._lost)
        return self.laws.ppf(levels.clip(max=1 - 1e-15)).clip(0)

    def mean(self) -> Array:
        """Each law's mean."""
        cut = self._lost[:, 0] > _NEGLIGIBLE
        return np.where(cut, super().mean() if cut.any() else 0, self.laws.mean()).clip(
            0
        )


@dataclass(frozen=True, eq=False)
class Target:
    """The last feature of a law, as the user's target.

    ``edge`` is None, or a point just below zero at which the law must be cut off.
    """

    law: Distribution
    schema: Schema
    edge: float | None

    def given(self, rows: Array) -> Conditionals:
        """Its law given each row of the other features."""
        laws = self.law.conditionals(
            np.c_[rows, np.full(len(rows), np.nan)], rows.shape[1]
        )
        return laws if self.edge is None else NotNegative(laws, self.edge)

    def given_any(self, completions: Array) -> Conditionals:
        """Its law given one of each row's completions (m, k, d), all equally likely."""
        snap = self._marginal().snap

        def pool(part: Array) -> Conditionals:
            return Pooled(self.given(np.concatenate(part)), part.shape[1], snap)

        return Batched.over(pool, completions, BATCH_VALUES // _POOLED_ROWS)

    def _marginal(self) -> Distribution:
        return self.law.on(np.array([self.law.n_features - 1]))

    def ends(self) -> tuple[float, float]:
        """The least and the greatest value that it can take."""
        low, high = self._marginal().ends()
        return (low if self.edge is None else max(low, 0)), high

    def encode(self, y: ArrayLike) -> Array:
        """Numbers or times as floats, in the same shape."""
        y = np.asanyarray(y)
        values = self.schema.codecs[0].encode(from_array(y.ravel()), "y")
        return np.asarray(values, dtype=float).reshape(y.shape)


class PredictedDistribution:
    """One law of the target for each row, from `DensityRegressor.predict_distribution`.

    A method takes one value for all the rows or an array of shape (n_rows,), and gives
    shape (n_rows,). It also takes k values for each row, of shape (n_rows, k) or (1, k),
    and gives shape (n_rows, k). ``laws[i]`` is the law of one row, whose methods take and
    give any shape; a slice or a mask selects several.

    Examples
    --------
    >>> import numpy as np
    >>> from skdensity import DensityRegressor
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = DensityRegressor(regressor=None).fit(X[:, :1], X.sum(axis=1))
    >>> laws = model.predict_distribution([[-1.0], [1.0]])
    >>> laws.mean().round()
    array([-1.,  1.])
    >>> laws[0].pdf(np.linspace(-3, 3, 50)).shape
    (50,)
    """

    def __init__(self, target: Target, rows: Array, completions: Array, places: Array):
        # A row's place is its position among the completions, or -1 if it needs none.
        self._target, self._rows = target, rows
        self._completions, self._places = completions, places

    def __len__(self) -> int:
        return len(np.atleast_2d(self._rows))

    def __repr__(self) -> str:
        return f"PredictedDistribution(n_rows={len(self)})"

    def __getitem__(self, rows: Any) -> Self:
        kept = np.arange(len(self))[rows]
        rows, places = np.atleast_2d(self._rows)[kept], self._places[np.ravel(kept)]
        return type(self)(self._target, rows, self._completions, places)

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    @cached_property
    def _laws(self) -> Conditionals:
        rows, open_ = np.atleast_2d(self._rows), self._places >= 0
        if not open_.any():
            return self._target.given(rows)
        pooled = self._target.given_any(self._completions[self._places[open_]])
        if open_.all():
            return pooled
        return Interleaved(open_, pooled, self._target.given(rows[~open_]))

    def _apply(self, function: Callable[[Array], Array], values: Array) -> Array:
        m = len(self)
        if self._rows.ndim == 1 or (m == 1 and values.ndim == 1):
            return function(values.reshape(1, -1)).reshape(values.shape)
        if values.ndim > 2 or values.shape[:1] not in {(), (1,), (m,)}:
            raise ValueError(
                f"Give one value, or an array of shape ({m},), ({m}, k) or (1, k); got "
                f"shape {values.shape}."
            )
        columns = values if values.ndim == 2 else values.reshape(-1, 1)
        out = function(np.broadcast_to(columns, (m, columns.shape[1])))
        return out if values.ndim == 2 else out[:, 0]

    def _at(self, function: Callable[[Array], Array], y: Any, *limits: float) -> Array:
        """A function of values, which has these limits at minus and plus infinity."""

        def anywhere(y: Array) -> Array:
            out = function(np.where(np.isfinite(y), y, 0))
            return np.select(
                [y == -np.inf, y == np.inf, y != y], [*limits, np.nan], out
            )

        return self._apply(anywhere, self._target.encode(y))[()]

    def _decoded(self, values: Array) -> Array:
        return self._target.schema.decode_values(0, values)[()]

    def logpdf(self, y: ArrayLike) -> Array:
        """Compute the log density. For whole numbers it is the log probability."""
        return self._at(self._laws.log_pdf, y, -np.inf, -np.inf)

    def pdf(self, y: ArrayLike) -> Array:
        """Compute the density. For whole numbers it is the probability."""
        return np.exp(self.logpdf(y))

    def cdf(self, y: ArrayLike) -> Array:
        """Compute the probability at or below some values."""
        return self._at(self._laws.cdf, y, 0, 1).clip(0, 1)

    def sf(self, y: ArrayLike) -> Array:
        """Compute the probability above some values."""
        return 1 - self.cdf(y)

    def ppf(self, q: ArrayLike) -> Array:
        """Compute the quantiles at levels in [0, 1]."""

        def quantiles(q: Array) -> Array:
            inner = (q > 0) & (q < 1)
            out = self._laws.ppf(np.where(inner, q, 0.5))
            if inner.all():
                return out
            return np.where(inner, out, np.where(q == 0, *self._target.ends()))

        return self._decoded(self._apply(quantiles, check_probabilities("q", q)))

    def interval(self, level: float = 0.9) -> Array:
        """Compute the central intervals of this probability, of shape (n_rows, 2)."""
        tail = (1 - check_number("level", level, 0, 1, strict=True)) / 2
        ends = np.array([tail, 1 - tail])
        return self.ppf(ends if self._rows.ndim == 1 else ends[None])

    def mean(self) -> Array:
        """Compute the mean of each law."""
        return self._decoded(self._laws.mean().reshape(self._rows.shape[:-1]))

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Array:
        """Draw from each law, in the shape (n_rows, n_samples)."""
        n_samples = check_count("n_samples", n_samples, 1, MAX_DRAWN // len(self))
        draws = self._laws.sample(n_samples, check_rng(random_state))
        return self._decoded(draws.reshape(*self._rows.shape[:-1], n_samples))
