"""Pairs of columns of states in which one, the parent, tells much about the other.

Within a component states are independent, so a mixture would need a component for each
state of a parent that fixes its child. A table of the child given the parent does it at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Array

# Tuned on real tables: the nats a row that a parent must tell about its child.
_LEAST_GAIN = 0.2
# The rows by which a table may be shrunk towards the child's frequencies.
_PRIOR_ROWS = 0.02 * 3.0 ** np.arange(7)
# Limits on the work: pairs of cells that are counted, and entries of a table.
_MAX_PAIRS, _MAX_ENTRIES = 2**22, 2**14


class Pair(NamedTuple):
    """Two columns of states, and the rows by which their table is shrunk."""

    parent: int
    child: int
    prior: float


class Link(NamedTuple):
    """Two columns of states; ``table`` has a law of the child for each state of the parent."""

    parent: int
    child: int
    table: Array


def find_pairs(
    slots: Array, counts: Array, starts: Array, target: int | None
) -> tuple[Pair, ...]:
    """Disjoint pairs, by how well the parent predicts the child of a row that is left out.

    The ``target`` is no child, since everything that tells about it is wanted.
    """
    k, sizes = slots.shape[1], np.diff(starts)
    if k < 2:
        return ()
    stride = 1 + slots.size * k // _MAX_PAIRS
    slots, counts = slots[::stride], counts[::stride]
    rows, columns = (slots >= 0).nonzero()
    shape, places = (starts[-1], len(slots)), (slots[rows, columns], rows)
    seen = sparse.csr_array((np.ones(len(rows)), places), shape)
    joint = sparse.coo_array((seen * counts) @ seen.T)
    owner, totals = np.arange(k).repeat(sizes), seen @ counts + 0.5
    shares = (totals / np.bincount(owner, totals)[owner])[joint.col]
    margin = joint.row * k + owner[joint.col]
    others = (np.bincount(margin, joint.data)[margin] - 1).clip(0)
    pair, alike = owner[joint.row] * k + owner[joint.col], (joint.data - 1).clip(0)
    ratios = ((alike / shares + prior) / (others + prior) for prior in _PRIOR_ROWS)
    scores = [np.bincount(pair, joint.data * np.log(r), k * k) for r in ratios]
    gains = np.max(scores, axis=0).reshape(k, k) / counts.sum()
    priors = _PRIOR_ROWS[np.round(scores, 6).argmax(axis=0)].reshape(k, k)

    # Either column tells as much about the other, so the one with more states is the parent.
    rank = np.where(np.arange(k) == target, np.inf, sizes - np.arange(k) / k)
    gains[(rank[:, None] <= rank) | (np.outer(sizes, sizes) > _MAX_ENTRIES)] = 0
    pairs = []
    while gains.max() > _LEAST_GAIN:
        parent, child = divmod(int(gains.round(6).argmax()), k)
        pairs.append(Pair(parent, child, float(priors[parent, child])))
        gains[[parent, child]] = gains[:, [parent, child]] = 0
    return tuple(pairs)


def fit_link(pair: Pair, slots: Array, counts: Array, starts: Array) -> Link:
    """The pair's table, from the rows that have both states."""
    columns = [pair.parent, pair.child]
    states = slots[:, columns] - starts[columns]
    both, table = (states >= 0).all(axis=1), np.zeros(np.diff(starts)[columns])
    np.add.at(table, tuple(states[both].T), counts[both])
    totals = table.sum(axis=0) + 0.5
    table += pair.prior * totals / totals.sum()
    return Link(pair.parent, pair.child, table / table.sum(axis=1, keepdims=True))


def without_children(slots: Array, links: Sequence[Pair | Link]) -> Array:
    """The slots, with each child missing where its parent is there."""
    slots = slots.copy() if links else slots
    for parent, child, _ in links:
        slots[slots[:, parent] >= 0, child] = -1
    return slots
