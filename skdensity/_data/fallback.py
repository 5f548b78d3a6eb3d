"""What a mean score counts in place of a log density of minus infinity."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import Array
from .table import Table


@dataclass(frozen=True, eq=False)
class Fallback:
    """One more row, spread as a Cauchy density on each feature.

    It is set by the data alone, so no bandwidth can gain from it.
    """

    center: Array
    scale: Array
    n_rows: float

    @classmethod
    def of(cls, table: Table) -> Self:
        """From the medians and robust scales of the training rows."""
        sample = table.sample
        parts = (
            [sample]
            if table.is_complete
            else [*map(table.observed, range(sample.n_features))]
        )
        center = np.concatenate([part.center for part in parts])
        return cls(center, np.concatenate([part.scale for part in parts]), sample.total)

    def log_pdf(self, X: Array) -> Array:
        """Its log density at the cells that each row has."""
        distance = np.hypot(X / 2 - self.center / 2, self.scale / 2)
        log_cauchy = np.log(self.scale / (4 * np.pi)) - 2 * np.log(distance)
        return np.nansum(log_cauchy, axis=1) - np.log1p(self.n_rows)

    def fill(self, X: Array, log_density: Array) -> Array:
        """Put it, in place, where the density at the rows of X is 0."""
        if (empty := np.isneginf(log_density)).any():
            log_density[empty] = self.log_pdf(X[empty])
        return log_density
