"""The likelihood of one or two features, from counts on a grid: its cost is free of n."""

from functools import reduce
from itertools import product

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import ndtr

from .._data.sample import Sample
from .._data.ties import Ties
from .._typing import Array
from .input_map import Axis, InputMap
from .input_map_fit import ATOM_WIDTH, order_statistics, snap
from .likelihoods import IntervalCounts, PointCounts


def grid_nodes(sample: Sample, input_map: InputMap, n_nodes: int) -> list[Array]:
    """For each axis, nodes from -1 to 1 that are closer where the data are."""
    nodes, u = [], np.linspace(-1, 1, 513)
    for axis, column in zip(input_map.axes, sample.columns, strict=True):
        images = axis.forward(axis.standardise(order_statistics(column, 16)))[0]
        smooth_cdf = ndtr((u[:, None] - snap(images, 4)) / 0.2).mean(axis=1)
        measure = 0.35 * u + smooth_cdf
        levels = np.linspace(measure[0], measure[-1], n_nodes)
        nodes.append(np.interp(levels, measure, u))
    return nodes


def grid_points(nodes: list[Array]) -> Array:
    """All the nodes of a grid, of shape (n, d), the last axis running fastest."""
    return np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))


def even_nodes(input_map: InputMap, n_nodes: int) -> list[Array]:
    """For each axis, evenly spaced nodes that span the image of the support."""
    return [np.linspace(low, high, n_nodes) for low, high in input_map.limits.T]


def read_table(table: Array, input_map: InputMap, U: Array) -> Array:
    """Interpolate values at `even_nodes` linearly; they are constant past the ends."""
    position = _position(table.shape, input_map, U)
    return map_coordinates(table, position, order=1, mode="nearest")


def nodes_read(shape: tuple[int, ...], input_map: InputMap, U: Array) -> Array:
    """Whether `read_table` needs each entry of a table of this shape."""
    position, needed = _position(shape, input_map, U), np.zeros(shape, bool)
    sides = np.stack([np.floor(position), np.ceil(position)], axis=1).astype(np.intp)
    for corner in product(*sides):
        needed[corner] = True
    return needed


def _position(shape: tuple[int, ...], input_map: InputMap, U: Array) -> Array:
    """Fractional indices, of shape (d, n)."""
    (low, high), last = input_map.limits, np.array(shape) - 1
    return ((U - low) * (last / (high - low))).clip(0, last).T


def cell_edges(nodes: Array) -> Array:
    """Edges of the cells of the points that are nearest to each node."""
    return np.concatenate([nodes[:1], (nodes[1:] + nodes[:-1]) / 2, nodes[-1:]])


def log_cell_sizes(nodes: list[Array]) -> Array:
    """Log weights of the trapezoid rule, in the order of `grid_points`."""
    sizes = [np.log(np.diff(cell_edges(u))) for u in nodes]
    return reduce(np.add.outer, sizes).ravel()


def grid_likelihood(
    sample: Sample, input_map: InputMap, nodes: list[Array], dtype: type
) -> PointCounts | IntervalCounts:
    """Count the rows in cells, or in wider bins where rounding or an atom needs it."""
    index = np.zeros(len(sample), np.intp)
    overlaps: list[Array] = [np.ones((1, 1), dtype)]
    for axis, ties, u, x in zip(
        input_map.axes, sample.ties, nodes, sample.X.T, strict=True
    ):
        cells = cell_edges(u)
        cuts, overlap = _bins(axis, ties, ties.interval(sample.n_effective), cells)
        index = index * len(overlap) + cuts.searchsorted(axis.standardise(x))
        overlaps.append(overlap.astype(dtype))
    first, second = overlaps[-2:]
    counts = np.bincount(index, sample.counts, len(first) * len(second))
    # Single precision hides the order of the rows in the sums of relative weights.
    counts = (
        (counts * (sample.n_effective / sample.total)).astype(np.float32).astype(dtype)
    )
    size = float(counts.sum(dtype=float))
    log_weights: Array = (
        log_cell_sizes(nodes) + input_map.log_base(grid_points(nodes))
    ).astype(dtype)
    if all(np.array_equal(o, np.eye(len(o))) for o in overlaps):
        return PointCounts(counts, log_weights, size)
    counts = counts.reshape(len(first), len(second))
    return IntervalCounts(counts, (first, second), log_weights, size)


def _bins(axis: Axis, ties: Ties, interval: float, cells: Array) -> tuple[Array, Array]:
    """Cuts in z between bins that split no rounding interval, and their overlaps."""
    cuts = axis.inverse(cells[1:-1])
    values, step = axis.standardise(ties.rest.values), interval / axis.unit
    if step and (ties.step or not ties.rounded):
        anchor = axis.standardise(np.array([ties.rest.mode]))
        cuts = anchor + step * (np.floor((cuts - anchor) / step + 1e-4) + 0.5)
    elif step:  # the rounding step drifts
        inside = (values[0] < cuts) & (cuts < values[-1])
        right = values.searchsorted(cuts[inside])
        cuts[inside] = (values[right - 1] + values[right]) / 2
        cuts = cuts[
            inside | (cuts < values[0] - step / 2) | (cuts > values[-1] + step / 2)
        ]
    for atom in axis.standardise(ties.atoms):
        cuts = cuts[np.abs(cuts - atom) > ATOM_WIDTH / 2]

    # In units of cells. Cuts less than an eighth of a cell apart become one.
    n_cells = len(cells) - 1
    position = snap(np.interp(axis.forward(cuts)[0], cells, np.arange(n_cells + 1)), 3)
    position, kept = np.unique(position, return_index=True)
    inner = (position > 0) & (position < n_cells)
    edges = np.concatenate([[0], position[inner], [n_cells]])
    below = (edges[:, None] - np.arange(n_cells)).clip(0, 1)
    return cuts[kept[inner]], np.diff(below, axis=0)
