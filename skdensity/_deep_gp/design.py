"""The classifier's inputs, from columns of any kind."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.kinds import Kind
from .._data.support import Support
from .._data.table import Table
from .._typing import Array
from .defaults import MAX_FEATURES

# A level of fewer rows cannot show an effect of its own; a convention.
_LEVEL_ROWS = 5


@dataclass(frozen=True, eq=False)
class Design:
    """The columns that have an order, then indicators of labels and of atoms.

    Attributes
    ----------
    ordered : ndarray of int
        The columns that are inputs as they are.
    indicators : list of (int, Kind, ndarray of int)
        A column, its kind, and its states that have an indicator.
    """

    ordered: Array
    indicators: list[tuple[int, Kind, Array]]

    @classmethod
    def of(cls, table: Table) -> Self:
        """Give indicators to the commonest levels, as far as the network has room."""
        sample, names = table.sample, np.array([kind.name for kind in table.kinds])
        ordered, candidates = np.flatnonzero(names != "categorical"), []
        for j in np.flatnonzero(np.isin(names, ["categorical", "inflated"])).tolist():
            kind = table.kinds[j]
            states = kind.states(sample.X[:, j]).astype(np.intp)
            counts = np.bincount(states + 1, sample.weights, kind.n_states + 1)[1:]
            # Of two labels, one indicator tells both.
            n_levels = 1 if kind.n_states == 2 else len(kind.levels)
            candidates += [(-counts[k], j, k) for k in range(n_levels)]
        n_common = sum(-count >= _LEVEL_ROWS for count, _, _ in candidates)
        n_kept = min(
            max(n_common, not len(ordered)), max(MAX_FEATURES - len(ordered), 0)
        )
        kept: dict[int, list[int]] = {}
        for _, j, k in sorted(candidates)[:n_kept]:
            kept.setdefault(j, []).append(k)
        return cls(
            ordered, [(j, table.kinds[j], np.array(kept[j])) for j in sorted(kept)]
        )

    def __call__(self, X: Array) -> Array:
        """The inputs of the encoded rows."""
        flags = [
            kind.states(X[:, j])[:, None] == own for j, kind, own in self.indicators
        ]
        return np.hstack([X[:, self.ordered], *flags])

    def support(self, columns: Support) -> Support:
        """The support of the inputs, from that of the columns."""
        n_flags = sum(len(states) for _, _, states in self.indicators)
        return columns[self.ordered].beside(Support.everywhere(n_flags))
