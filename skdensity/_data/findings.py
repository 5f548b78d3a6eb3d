"""Continuous columns that have no density: constant ones, and collinear ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import Array
from .sample import Sample

# An eigenvalue of the correlation matrix below this is 0. Derived: rounding to single
# precision leaves 1e-13, and a residual of 1e-4 standard deviations leaves 1e-8.
_FLAT = 1e-9
# A relation that holds on this many random pairs of rows holds on nearly all.
_N_PAIRS = 2**11
_MAX_NAMED = 8


def collinear_features(sample: Sample) -> Array:
    """The features that an exact linear relation ties, given rows enough to tell."""
    d, none = sample.n_features, np.empty(0, np.intp)
    if d < 2 or sample.n_effective <= 2 * d:
        return none
    pairs = np.random.default_rng(0).integers(
        len(sample), size=(2, max(_N_PAIRS, 4 * d))
    )
    D = sample.X[pairs[0]] - sample.X[pairs[1]]
    varying = np.flatnonzero(
        [ties.n_values > 1 for ties in sample.ties] & D.any(axis=0)
    )
    if len(varying) < 2:
        return none
    # Only the directions of the differences count, so that no outlier or far cluster does.
    units = [np.quantile(x[x > 0], 0.2) for x in np.abs(D.T[varying])]
    with np.errstate(over="ignore"):
        D = (D[:, varying] / units).clip(-1e300, 1e300)
    D /= np.abs(D).max(axis=1, keepdims=True).clip(1)
    D /= np.linalg.norm(D, axis=0).clip(1e-300)
    eigenvalues, vectors = np.linalg.eigh(D.T @ D)
    return varying[(vectors[:, eigenvalues < _FLAT] ** 2).sum(axis=1) > 1e-6]


@dataclass(frozen=True, eq=False)
class Findings:
    """The positions of the constant features, and of the collinear ones."""

    constant: Array
    collinear: Array

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Examine a sample of continuous columns."""
        constant = np.array([ties.n_values == 1 for ties in sample.ties]).nonzero()[0]
        return cls(constant, collinear_features(sample))

    def __bool__(self) -> bool:
        return bool(len(self.constant) or len(self.collinear))

    def describe(self, labels: Sequence[str], constant: str, collinear: str) -> str:
        """A message that names the columns, and says what is done about either kind."""
        phrases, remedies = [], []
        for features, what, remedy in (
            (self.constant, "a single value", constant),
            (self.collinear, "collinear", collinear),
        ):
            if len(features):
                named = ", ".join(labels[j] for j in features[:_MAX_NAMED])
                unnamed = len(features) - _MAX_NAMED
                phrases.append(
                    named + f" and {unnamed} more" * (unnamed > 0) + f": {what}"
                )
                remedies.append(remedy)
        found, done = "; ".join(phrases), " ".join(dict.fromkeys(remedies))
        return f"The data have no ordinary density ({found}). {done}"
