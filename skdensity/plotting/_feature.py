"""What is drawn of one feature: its range, its levels or atoms, and its continuum."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._core.codecs import Codec, Labels, Times
from .._distributions.base import Distribution
from .._distributions.boxes import points_below
from .._typing import Array
from ._laws import bandwidth_of
from ._scale import DateScale, DurationScale, LabelScale, Scale

# The thresholds of this module are conventions of legibility. None changes a density.
#: Most bars on one axis. A finer lattice is a curve, and of more labels the likeliest show.
MAX_BARS = 60
#: So few values are all shown, however far apart, and each gets a violin in a pair.
FEW_LEVELS = 12
#: A value of a fine lattice is a stem if it has this mass, and this many times that of
#: either neighbour, and of every other heap but so few.
_SPIKE_MASS, _SPIKE_RATIO, _MAX_SPIKES = 0.03, 4, 3
#: The range reaches out to an atom of this mass, within this many times its own length.
_ATOM_MASS, _ATOM_REACH = 0.005, 3
_MAX_ATOMS = 256
#: With this share of the draws on levels, the continuum has too few to be drawn.
_ALL_ON_LEVELS = 0.9995
#: Points of a curve. Steps above this share of its height are quartered, so many times.
_CURVE_POINTS, _VISIBLE_STEP, _REFINEMENTS = 600, 0.02, 3
#: The cells of a blurred curve, and its least bandwidth as a share of the axis.
_CURVE_CELLS, _LEAST_BLUR = 240, 0.008
# The years 1 and 9999, between which matplotlib has dates, in days since 1970.
_CALENDAR = -719_000.0, 2_932_000.0


def _nothing() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Feature:
    """One axis of a display, in encoded values.

    Attributes
    ----------
    name : str
    scale : Scale
    values, widths : ndarray of shape (n_values,)
        The values that are drawn with a probability each, which is the density times
        the width.
    span : (float, float) or None
        The range of the curve, if there is one.
    lattice : ndarray
        The only points at which the curve has a density, if there are such.
    """

    name: str
    scale: Scale
    values: Array = field(default_factory=_nothing)
    widths: Array = field(default_factory=_nothing)
    span: tuple[float, float] | None = None
    lattice: Array = field(default_factory=_nothing)

    def grid(self, n_points: int, extra: Array | None = None) -> Array:
        """Even points of the curve, with any others, but none in the cell of an atom."""
        if self.span is None:
            return _nothing()
        x = np.linspace(*self.span, n_points)
        x = x if extra is None else np.r_[x, extra]
        if len(self.lattice):
            return self.lattice[np.unique(nearest(self.lattice, x))]
        beside = np.r_[
            self.values - 1.01 * self.widths, self.values + 1.01 * self.widths
        ]
        x = np.r_[x, beside[(beside > self.span[0]) & (beside < self.span[1])]]
        return np.unique(x[self._off_atoms(x)])

    def curve(self, law: Distribution, draws: Array) -> tuple[Array, Array]:
        """Points and their density: even ones, and more at narrow peaks and at jumps."""
        x = self.grid(_CURVE_POINTS)
        if self.span is None or len(self.lattice):
            return x, pdf(law, x)
        x = self.grid(_CURVE_POINTS, _within(draws[: _CURVE_POINTS // 2], self.span))
        y = pdf(law, x)
        height = y[np.isfinite(y)].max(initial=0)
        for _ in range(_REFINEMENTS):
            steep = np.abs(np.diff(y.clip(max=height))) > _VISIBLE_STEP * height
            if not 0 < steep.sum() < 5 * _CURVE_POINTS:
                break
            more = np.linspace(x[:-1][steep], x[1:][steep], 5)[1:-1].ravel()
            more = more[self._off_atoms(more)]
            x, order = np.unique(np.r_[x, more], return_index=True)
            y = np.r_[y, pdf(law, more)][order]
        return x, y

    def blur(self, draws: Array) -> float:
        """A bandwidth that hides the heaps of some draws, and what is too fine to see."""
        if self.span is None:
            return 0.0
        x = _within(draws[self.on_curve(draws)], self.span)
        least = _LEAST_BLUR * (self.span[1] - self.span[0])
        return max(least, bandwidth_of(x)) if len(x) else least

    def blurred_curve(self, law: Distribution, blur: float) -> tuple[Array, Array]:
        """Even points and their density, from the mass of each cell: no heap is missed."""
        if self.span is None:
            return _nothing(), _nothing()
        edges = np.linspace(*self.span, _CURVE_CELLS + 1)
        if len(self.lattice):  # each cell has whole steps
            step = _spacing(self.lattice)
            edges = np.unique(self.lattice[nearest(self.lattice, edges)]) - step / 2
            edges = np.append(edges, self.lattice[-1] + step / 2)
        atoms = (self.values <= edges[:, None]) @ (pdf(law, self.values) * self.widths)
        below = law.cdf(edges[:, None]) - atoms
        even, width = np.linspace(edges[0], edges[-1], _CURVE_POINTS + 1, retstep=True)
        density = np.diff(np.interp(even, edges, below)).clip(0) / width
        return even[:-1] + width / 2, gaussian_filter1d(density, blur / width)

    def _off_atoms(self, x: Array) -> Array:
        return (np.abs(x[:, None] - self.values) > self.widths).all(axis=1)

    def on_curve(self, x: Array) -> Array:
        """Whether each value belongs to the continuum."""
        return ~np.isin(x, self.values) & (self.span is not None)

    def shown(self) -> Self:
        """The same, without the values that are off the page."""
        low, high = self.scale.limits or (-np.inf, np.inf)
        kept = (self.values >= low) & (self.values <= high)
        return replace(self, values=self.values[kept], widths=self.widths[kept])


def nearest(grid: Array, x: Array) -> Array:
    """The position of the point of a sorted grid that is nearest to each value."""
    return (grid[:-1] / 2 + grid[1:] / 2).searchsorted(x)


def pdf(law: Distribution, *columns: Array) -> Array:
    """The density on the product of some columns, the first running fastest."""
    points = np.stack(np.meshgrid(*columns), axis=-1)
    if not points.size:
        return np.zeros(points.shape[:-1])
    log_density = law.log_pdf(points.reshape(-1, len(columns)))
    return np.exp(log_density).reshape(points.shape[:-1])


def describe(
    name: str,
    law: Distribution,
    codec: Codec,
    kind: str,
    draws: Sequence[Array],
    limits: tuple[float, float] | None = None,
    most: tuple[int, int] = (MAX_BARS, MAX_BARS),
) -> Feature:
    """Decide how to draw a law of one feature.

    ``draws`` has a sample of each group that must fit on the page. ``most`` is the number
    of labels, and of values of a lattice, that may be drawn one by one.
    """
    scale, levels, x = _scale_of(codec), law.levels(), np.concatenate(draws)
    if isinstance(codec, Labels) and not len(codec.labels):
        raise ValueError(f"{name!r} holds identifiers, which the density leaves out.")
    if isinstance(codec, Labels) or kind == "categorical":
        return _side_by_side(name, law, codec, _within(levels, limits), most[0])
    counts = _nothing()
    if len(levels):
        at = nearest(levels, x)
        counts = np.bincount(at[law.snap(x) == levels[at]], minlength=len(levels))
    if kind == "discrete" and counts.sum() < len(x) / 2:  # too fine a lattice to list
        lattice = atoms = _nothing()
    elif kind == "discrete" or counts.sum() > _ALL_ON_LEVELS * len(x):
        if len(levels) > 3:  # a lattice may run far into the tails
            seen = slice(nearest(levels, x.min()), nearest(levels, x.max()) + 1)
            levels, counts = levels[seen], counts[seen]
        if len(levels) <= FEW_LEVELS:
            if np.ptp(levels) > MAX_BARS * _spacing(levels) and limits is None:
                return _side_by_side(name, law, codec, levels, most[0])
            return _bars(name, law, scale, levels, limits or levels[[0, -1]])
        lattice, atoms = levels, _spikes(law, levels, counts / len(x))
    else:
        commonest = np.argsort(-counts, kind="stable")[:_MAX_ATOMS]
        lattice, atoms = _nothing(), levels[np.sort(commonest)]

    atoms, widths, masses = _cells(law, atoms)
    low, high = limits or _range(law, draws, atoms, masses)
    if isinstance(scale, DateScale):
        low, high = np.clip([low, high], *_CALENDAR)
    if len(lattice):
        if len(near := _within(lattice, (low, high))) <= most[1]:
            return _bars(name, law, scale, np.union1d(near, atoms), (low, high))
        lattice = np.setdiff1d(near, atoms)
    first, last = law.ends()
    span = (max(low, first), min(high, last)) if len(atoms) else (low, high)
    span = span if span[0] < span[1] else (low, high)
    if limits is None and len(near := _within(atoms, (low, high))):
        margin = 0.05 * (high - low)  # a stem must not hide in the frame
        low, high = min(low, near[0] - margin), max(high, near[-1] + margin)
    return Feature(
        name, replace(scale, limits=(low, high)), atoms, widths, span, lattice
    )


def _scale_of(codec: Codec) -> Scale:
    if not isinstance(codec, Times):
        return Scale()
    if not codec.are_dates:
        return DurationScale()
    dtype = getattr(codec.blank.dtype, "pyarrow_dtype", codec.blank.dtype)
    zone = getattr(dtype, "tz", getattr(dtype, "time_zone", None))
    if isinstance(zone, str) and zone[0] in "+-":  # matplotlib reads names only
        zone = datetime.strptime(zone, "%z").tzinfo
    return DateScale(zone=zone)


def level_texts(codec: Codec, levels: Array) -> list[str]:
    """How some values of a feature are written."""
    if isinstance(codec, Labels):
        return [str(label) for label in codec.labels[levels.astype(np.intp)]]
    return [*map(_scale_of(codec).write, levels.tolist())]


def likeliest(law: Distribution, levels: Array, n: int) -> Array:
    """At most n of the levels, in their order."""
    masses = np.diff(law.cdf(levels[:, None]), prepend=0)
    if len(levels) > n:  # the first difference holds all that lies below
        masses[0] -= law.cdf(points_below(law, levels[:1])[:, None])[0]
    return levels[np.sort(np.argsort(-masses, kind="stable")[:n])]


def _within(levels: Array, limits: Any) -> Array:
    return (
        levels
        if limits is None
        else levels[(levels >= limits[0]) & (levels <= limits[1])]
    )


def _spacing(levels: Array) -> float:
    return float(np.diff(levels).min()) if len(levels) > 1 else 1.0


def _cells(law: Distribution, values: Array) -> tuple[Array, Array, Array]:
    """Those of the values that hold a mass, the width of the cell of each, and the mass."""
    if not len(values):
        return values, values, values
    below = points_below(law, values)
    masses = law.cdf(values[:, None]) - law.cdf(below[:, None])
    density = pdf(law, values)
    kept = (masses > 0) & (density > 0)
    return values[kept], masses[kept] / density[kept], masses[kept]


def _side_by_side(
    name: str, law: Distribution, codec: Codec, levels: Array, most: int
) -> Feature:
    if not len(levels):
        raise ValueError(f"No level of {name!r} lies within the limits.")
    values, widths, _ = _cells(law, likeliest(law, levels, most))
    texts = dict(zip(values.tolist(), level_texts(codec, values), strict=True))
    n_levels = len(levels) if len(levels) > most else len(values)
    return Feature(name, LabelScale(None, 1.0, True, texts, n_levels), values, widths)


def _bars(
    name: str, law: Distribution, scale: Scale, levels: Array, limits: Any
) -> Feature:
    spacing = _spacing(near := _within(levels, limits))
    room = np.r_[limits, near - 0.6 * spacing, near + 0.6 * spacing]
    whole = bool(np.all(levels == np.rint(levels)))
    scale = replace(
        scale, limits=(room.min(), room.max()), spacing=spacing, whole=whole
    )
    return Feature(name, scale, *_cells(law, levels)[:2])


def _spikes(law: Distribution, levels: Array, shares: Array) -> Array:
    """The values of a lattice that tower over their neighbours and over its heaps."""
    heap = np.sort(shares)[-1 - _MAX_SPIKES]
    at = np.flatnonzero(shares >= max(_SPIKE_MASS, _SPIKE_RATIO * heap))
    around = np.add.outer([0, -1, 1], at)
    density = pdf(law, levels.take(around.ravel(), mode="clip")).reshape(around.shape)
    density[(around < 0) | (around == len(levels))] = 0
    return levels[at[density[0] >= _SPIKE_RATIO * density[1:].max(axis=0)]]


def _range(
    law: Distribution, draws: Sequence[Array], atoms: Array, masses: Array
) -> tuple[float, float]:
    """A range that holds the mass of every group, less the outliers."""
    ends = [bulk(rest) for x in draws if len(rest := x[~np.isin(x, atoms)])]
    low, high = np.clip([np.min(ends), np.max(ends)], *law.ends())
    if low == high:
        return low - 0.5, high + 0.5
    reach = _ATOM_REACH * (high - low)
    near = _within(atoms[masses >= _ATOM_MASS], (low - reach, high + reach))
    return near.min(initial=low), near.max(initial=high)


def bulk(x: Array) -> Array:
    """The ends of a sample without its outliers, with a margin."""
    low, high = np.quantile(x, [0.05, 0.95])
    span = high - low or np.ptp(x)
    near = x[(x >= low - 0.8 * span) & (x <= high + 0.8 * span)]
    return np.quantile(near, [0.001, 0.999]) + np.array([-0.07, 0.07]) * span
