"""What is drawn of a fitted estimator: its law, its rows, and which part of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from .._core.frozen import FrozenDensity
from .._meta.foreign import Foreign, as_distribution
from .._typing import Array

_MAX_ROWS = 2000


def feature_labels(estimator: Any, n_features: int) -> list[str]:
    """The column names, or else x, or x0, x1 and so on."""
    default = ["x"] if n_features == 1 else [f"x{j}" for j in range(n_features)]
    return [str(name) for name in getattr(estimator, "feature_names_in_", default)]


@dataclass(frozen=True, eq=False)
class View:
    """A density, a label for each feature, and the rows to show, if any."""

    density: FrozenDensity
    labels: list[str]
    rows: Array | None

    @classmethod
    def of(cls, estimator: Any, X: Any, features: Any = None) -> Self:
        """The marginal on some features of any fitted density estimator."""
        if isinstance(estimator, OutlierMixin):
            raise ValueError(
                "An outlier detector is not a density. To draw that of a "
                "DensityOutlierDetector, pass its estimator_."
            )
        if hasattr(estimator, "fit"):
            check_is_fitted(estimator)
        d = estimator.n_features_in_
        names = getattr(estimator, "feature_names_in_", None)
        if names is None and len(getattr(X, "columns", ())) == d:
            names = np.array(list(X.columns), dtype=object)
        # An estimator known only by its scores is looked for around the rows.
        shape = FrozenDensity(as_distribution(estimator, np.zeros((1, d))), names)
        rows = None if X is None else shape._check_queries(X)
        if isinstance(shape.distribution_, Foreign):
            if rows is None:
                raise ValueError(
                    f"Pass X, to show where {type(estimator).__name__} has its mass."
                )
            shape = FrozenDensity(Foreign(estimator, rows), names)
        whole = cls(shape, feature_labels(shape, d), rows)
        return whole if features is None else whole[features]

    def __getitem__(self, features: Any) -> Self:
        kept = self.density._schema.positions(features)
        rows = None if self.rows is None else self.rows[:, kept]
        density = self.density.marginal(kept.tolist())
        return type(self)(density, [self.labels[j] for j in kept], rows)

    def require(self, n_features: int, mend: str) -> Self:
        """Check the number of features."""
        if len(self.labels) != n_features:
            raise ValueError(
                f"This display shows {n_features} of the features, not "
                f"{len(self.labels)}. {mend}"
            )
        return self

    def shown_rows(self) -> Array | None:
        """The rows, or a fixed random part of them if they would only blot the page."""
        if self.rows is None or len(self.rows) <= _MAX_ROWS:
            return self.rows
        return np.random.default_rng(0).choice(self.rows, _MAX_ROWS, replace=False)

    def limits(self, given: Any = None) -> Array:
        """Each feature's range, of shape (d, 2): the mass, less the outliers."""
        if given is not None:
            limits = np.array(given, dtype=float)
            if limits.size != 2 * len(self.labels) or not (
                np.isfinite(limits).all() and np.all(np.diff(limits.reshape(-1, 2)) > 0)
            ):
                raise ValueError(
                    f"limits must be a finite (low, high) per axis; got {given!r}."
                )
            return limits.reshape(-1, 2)
        ends = []
        for x in self.density.sample(20_000, 0).T:
            low, high = np.quantile(x, [0.05, 0.95])
            span = high - low
            near = x[(x >= low - 0.8 * span) & (x <= high + 0.8 * span)]
            ends.append(
                np.quantile(near, [0.001, 0.999]) + np.array([-0.07, 0.07]) * span
            )
        low, high = np.transpose(ends)
        support = self.density.distribution_.support
        return np.c_[np.maximum(low, support.low), np.minimum(high, support.high)]

    def line(self, limits: Any = None) -> Array:
        """For one feature: points that are even, but also follow peaks and jumps."""
        low, high = self.limits(limits)[0]
        knots = self.density.distribution_.knots()
        knots = knots[(knots > low) & (knots < high)]
        knots = knots[:: 1 + len(knots) // 1000]
        nudge = 1e-7 * (high - low)
        x = np.r_[np.linspace(low, high, 600), knots - nudge, knots + nudge]
        return np.unique(x.clip(low, high))
