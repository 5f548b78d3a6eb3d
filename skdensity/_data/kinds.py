"""The kinds of column, and the rules that tell a column's kind from its values."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._typing import Array
from .column import Column
from .recording import STRAYS
from .ties import Ties

KINDS = ("continuous", "discrete", "inflated", "categorical")

# The thresholds are conventions: near them, either kind gives about the same density.
#: A discrete column has at most this many common values,
_HANDFUL = 10
#: which hold this share of the rows that are not at the commonest value,
_COVERED = 0.985
#: and are seen this many times each, on average.
_MANY_TIMES = 3
#: Values that hold less than this share of the rows may be strays.
_STRAY = 0.005
#: The share of the other rows that may lie in an atom's cell, or beyond a bounding atom.
_SWALLOWED = 0.05
#: A value within so many steps of a cell's edge may cross it by float noise.
_EDGE = 0.01
#: What was never seen is scored as if this much of a row had been.
_UNSEEN_ROWS = 1e-3


@dataclass(frozen=True, eq=False)
class Kind:
    """How one column is modelled: some values with a mass each, and perhaps a continuum.

    Attributes
    ----------
    name : str
        One of `KINDS`.
    levels : ndarray of shape (n_levels,)
        The increasing values that hold a mass: codes, values of a lattice, or atoms.
    step : float
        The width of a level's cell, unless a neighbour is nearer. It is 1 for labels.
    ends : (float, float)
        The limits that atoms at the extremes set on the continuous values.
    log_unseen : float
        The log density of a value that is neither a level nor within `ends`.
    """

    name: str = "continuous"
    levels: Array = field(default_factory=lambda: np.empty(0))
    step: float = 0.0
    ends: tuple[float, float] = (-np.inf, np.inf)
    log_unseen: float = -np.inf

    @property
    def has_levels(self) -> bool:
        """Whether some values hold a mass."""
        return self.name != "continuous"

    @property
    def has_continuum(self) -> bool:
        """Whether some of the mass is spread continuously."""
        return self.name in {"continuous", "inflated"}

    @property
    def n_states(self) -> int:
        """One state for each level and, last, one for the continuum."""
        return len(self.levels) + self.has_continuum

    @cached_property
    def cells(self) -> tuple[Array, Array]:
        """The lower and the upper edge of each level's cell."""
        levels, middles = self.levels, self.levels[:-1] / 2 + self.levels[1:] / 2
        half = self.tolerance if self.name == "categorical" else self.step / 2
        half = np.maximum(half, np.spacing(np.abs(levels)))
        low = np.maximum(levels - half, np.append(-np.inf, middles))
        return low, np.minimum(levels + half, np.append(middles, np.inf))

    @cached_property
    def log_widths(self) -> Array:
        """What turns each state's probability into a density, by subtraction."""
        low, high = self.cells
        widths = np.ones(len(low)) if self.name == "categorical" else high - low
        return np.append(np.log(widths), 0)

    @cached_property
    def tolerance(self) -> Array:
        """How far float noise, even in single precision, may move each level."""
        gap = np.diff(self.levels).min(initial=self.step)
        return np.minimum(2e-7 * np.abs(self.levels) + 1e-12 * gap, gap / 4)

    def states(self, x: Array) -> Array:
        """The state of each value, as a float: -1 if it was never seen, NaN if missing."""
        low, high = self.cells
        k = (low.searchsorted(x, "right") - 1).clip(0)
        out = np.where((low[k] <= x) & (x < high[k]), k, -1.0)
        if self.has_continuum:
            out[(out < 0) & (self.ends[0] <= x) & (x <= self.ends[1])] = len(low)
        out[np.isnan(x)] = np.nan
        return out

    @cached_property
    def _cuts(self) -> tuple[Array, Array]:
        """The length of the cells before each, and where each is once all are cut out."""
        low, high = self.cells
        before = np.append(0, np.cumsum(high - low))
        before -= before[low.searchsorted(self.ends[0])]  # the first values stay put
        return before, low - before[:-1]

    def squeeze(self, x: Array) -> Array:
        """Values on the axis from which the cells are cut out. Lengths are kept."""
        if not self.has_levels:
            return x
        (before, cuts), k = self._cuts, self.cells[1].searchsorted(x, "right")
        return np.minimum(x - before[k], np.append(cuts, np.inf)[k])

    def unsqueeze(self, u: Array) -> Array:
        """The inverse of `squeeze`."""
        if not self.has_levels:
            return u
        before, cuts = self._cuts
        return (u + before[cuts.searchsorted(u, "right")]).clip(*self.ends)

    def snap(self, x: Array) -> Array:
        """Put the values that are within float noise of a level on it."""
        k = (self.levels[:-1] / 2 + self.levels[1:] / 2).searchsorted(x)
        near = np.abs(x - self.levels[k]) <= 2 * self.tolerance[k]
        return np.where(near, self.levels[k], x)


CONTINUOUS = Kind()


def _log_unseen(total: float, width: float) -> float:
    return float(np.log(_UNSEEN_ROWS / (total + 1)) - np.log(width))


def label_kind(name: str, column: Column) -> Kind:
    """The kind of a column of labels, or of numbers that stand for labels."""
    levels = column.distinct.values
    return Kind(name, levels, 1.0, log_unseen=_log_unseen(column.total, 1))


def number_kind(name: str, ties: Ties, recorded: Column) -> Kind:
    """The kind of a column of numbers: the one named, or with "auto" the one they show."""
    column = ties.column
    many = len(column) > (1 if column.counts is None else 20 * _HANDFUL)
    if name == "auto" and many and not len(ties.atoms):
        return CONTINUOUS
    handful = _is_handful(_without_sentinel(column).weights)
    if name == "discrete" or len(column) == 1 or (name == "auto" and handful):
        return _discrete(column, _STRAY * handful, ties.step * handful)
    if name == "auto" and not len(ties.atoms):
        return CONTINUOUS
    atoms = ties.atoms if len(ties.atoms) else column.values[[column.weights.argmax()]]
    # Each atom is the first of the recorded values that were merged into it.
    following = np.append(column.values, np.inf)[ties.index(atoms) + 1]
    lasts = recorded.values[recorded.values.searchsorted(following) - 1]
    return _inflated(column, atoms, float(np.max(np.nextafter(lasts, np.inf) - atoms)))


def _without_sentinel(column: Column) -> Column:
    """The column without its far outliers, if they are no more than strays."""
    bulk = column.bulk if len(column) > 2 else column
    return bulk if bulk.total >= (1 - STRAYS) * column.total else column


def _is_handful(counts: Array) -> bool:
    """Whether a few values, seen many times, hold nearly all the rows."""
    counts = np.sort(counts)[::-1]
    # A large atom would make anything pass, so the test is on the other values.
    others = counts[1:] if len(counts) > 3 else counts
    common = others[: _HANDFUL - 1]
    covered = common.sum() >= _COVERED * others.sum()
    return bool(covered and common.mean() >= _MANY_TIMES - 1e-9)


def _discrete(column: Column, stray: float, lattice: float = 0.0) -> Kind:
    """Levels at the values, but for strays that lie in the cell of a commoner value."""
    x, common = column.values, column.weights >= stray * column.total
    if len(x) == 1:
        decimals = len(np.format_float_positional(x[0], 9, trim=".").partition(".")[2])
        step = max(10.0**-decimals, 1e-6 * abs(x[0]))
    else:
        if lattice:
            on = np.cos((x - column.mode) % lattice * (2 * np.pi / lattice)) > 0.6
            on |= column.weights >= STRAYS * column.total
            common = on & (common | (np.count_nonzero(on & common) < 2))
        common |= common.sum() < 2
        gaps = np.diff(x[common])
        step = float(np.median(gaps))
        # Among uneven values, more of the cells are made to touch.
        if np.mean(np.abs(gaps - step) < 0.01 * step) < 0.5:
            step = float(np.quantile(gaps, 0.75))
        common |= Kind("discrete", x[common], step * (1 - _EDGE)).states(x) < 0
    return Kind("discrete", x[common], step, log_unseen=_log_unseen(column.total, step))


def _inflated(column: Column, atoms: Array, noise: float) -> Kind:
    """Cells of one recording step at the atoms, which bound the rest if they are extreme.

    A cell holds the values up to ``noise`` above its atom, however fine the step.
    """
    rest = _without_sentinel(column[~np.isin(column.values, atoms)])
    if len(rest) < 2:  # too few values for a continuum beside the atoms
        return _discrete(column, 0)
    step = float(np.median(np.diff(rest.values)))
    # A cell must not swallow more than a few rows. An atom that others crowd is a heap,
    # if another atom has room.
    distances = np.abs(rest.values - atoms[:, None])
    room = np.array(
        [1.9 * Column.sort(d, rest.counts).quantile(_SWALLOWED) for d in distances]
    )
    step = min(step, float(room.max()))
    atoms, step = atoms[room >= step], max(step, 3 * noise)
    rest = column[~np.isin(column.values, atoms)]
    levels, ends = [atoms], [-np.inf, np.inf]
    for side, sign in enumerate((-1, 1)):
        edge = atoms[-side] + sign * step / 2
        beyond = sign * (rest.values - edge) > -_EDGE * step
        # A sentinel beyond the atom gets a cell too, so that the atom remains a bound.
        if rest.weights @ beyond <= min(_STRAY * column.total, _SWALLOWED * rest.total):
            levels.append(rest.values[beyond])
            ends[side] = atoms[-side] - sign * step / 2
    if not ends[0] < ends[1]:
        ends = [-np.inf, np.inf]
    log_unseen = _log_unseen(column.total, max(rest.spread, step))
    levels = np.unique(np.concatenate(levels))  # type: ignore[assignment]
    return Kind("inflated", np.asarray(levels), step, (ends[0], ends[1]), log_unseen)
