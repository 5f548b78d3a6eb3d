"""From the trials and their weights to an ensemble that is small and quick to score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._typing import Array
from .columns import Columns
from .ensemble import Ensemble
from .margins import Margin
from .member import Member
from .rows import Rows
from .students import Students
from .trials import Fold, Trial

#: About this many mixtures are kept: a size keeps as many folds as its weight deserves.
N_KEPT = 40
#: The lightest are then dropped until the parameters fit in this many bytes.
MAX_BYTES = 2.5e6
# The range of the weight of the member that ignores the sign of the columns. It keeps the
# score of a first negative value finite, and matters less as the rows grow in number.
_UNSIGNED_WEIGHT = 1e-6, 2e-3


def prune(
    trials: Sequence[Sequence[Trial]], weights: Sequence[Array], merge: bool
) -> tuple[Array, list[Member]]:
    """The weights and the members, from each recipe's trials and the weights of its sizes.

    With ``merge``, the mixtures behind one warp are joined unless they have shifts.
    """
    shares: dict[tuple[Trial, int], float] = {}
    for turn, (own, by_size) in enumerate(zip(trials, weights, strict=True)):
        for level, weight in enumerate(by_size):
            n_folds = min(round(weight * N_KEPT), len(own))
            # Recipes start from different folds, so that every row has its say.
            for fold in 3 * turn + np.arange(n_folds):
                trial = own[fold % len(own)]
                key = trial, trial.level(level)
                shares[key] = shares.get(key, 0) + weight / n_folds
    levels: dict[Trial, list[int]] = {}
    room, sizes = MAX_BYTES, {key: key[0].mixtures[key[1]].n_bytes for key in shares}
    for key in sorted(
        shares, key=lambda key: -round(shares[key] / sizes[key] ** 0.5, 9)
    ):
        trial, level = key
        cost = sizes[key] + (trial not in levels) * sum(
            k.nbytes for k in trial.warp.knots
        )
        if cost <= room or not levels:
            room -= cost
            levels.setdefault(trial, []).append(level)
    totals, members = [], []
    for trial, kept in levels.items():
        together = merge and trial.mixtures[0].shifts is None
        for part in [kept] if together else [[level] for level in kept]:
            parts = np.array([shares[trial, level] for level in part])
            mixture = Students.join(parts, [trial.mixtures[level] for level in part])
            totals.append(parts.sum())
            members.append(Member(trial.warp, mixture))
    return np.array(totals), members


def assemble(
    columns: Columns,
    rows: Rows,
    weights: Sequence[float] | Array = (),
    members: Sequence[Member] = (),
) -> Ensemble:
    """Keep the members to the limits, and add half a row's worth of independent columns."""
    d = len(columns.axes)
    seen = rows.slots >= 0
    weighted = np.broadcast_to(rows.counts[:, None], seen.shape)[seen]
    rates = np.bincount(rows.slots[seen], weighted, columns.starts[-1]) + 0.5
    wide = Students.pack(
        np.ones(1), np.zeros((1, d)), 2 * np.eye(d)[None], rates[None], columns.starts
    )
    broad = Member(Fold(rows, rows, rows).warp(Margin.johnson), wide)
    limited = {m.warp: m.warp.within(*columns.edges) for m in [*members, broad]}
    members = [replace(m, warp=limited[m.warp]) for m in [*members, broad]]
    bounds = columns.support[columns.n_states :]
    members.append(replace(broad, warp=broad.warp.within(bounds.low, bounds.high)))
    one_row = 1 / (rows.counts.sum() + 1)
    weights, unsigned = (
        np.r_[weights, one_row / 2],
        np.clip(one_row**2, *_UNSIGNED_WEIGHT),
    )
    weights = np.r_[weights / weights.sum() * (1 - unsigned), unsigned]
    return Ensemble(columns, weights, members)
