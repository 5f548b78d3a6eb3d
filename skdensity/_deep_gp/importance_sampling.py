"""The likelihood of several features, from the rows and importance-sampled nodes."""

from typing import Self

import numpy as np
from scipy.special import ndtri, softmax

from .._data.sample import Sample
from .._numerics.normals import Normals
from .._numerics.rows import group_rows
from .._typing import Array
from .input_map import Box
from .input_map_fit import ATOM_WIDTH, snap


class Proposal(Normals):
    """A normal mixture to draw importance nodes from."""

    def transform(self, uniform: Array) -> Array:
        """Turn uniform rows of d + 1 columns into draws."""
        component = np.cumsum(self.weights)[:-1].searchsorted(uniform[:, 0])
        draws = ndtri(uniform[:, 1:].clip(1e-12, 1 - 1e-12))
        for k, root in enumerate(self._roots):
            draws[component == k] = self.means[k] + draws[component == k] @ root.T
        return draws

    def conditional(self, features: Array, values: Array) -> Self:
        """Nearly the law of the other features."""
        log_evidence, means, covariances = self._given(features, values)
        # A proposal keeps every component alive, and in the box.
        weights = softmax(log_evidence) + 0.05 * self.weights
        return type(self)(weights / weights.sum(), means.clip(-1, 1), covariances)


def sobol(n: int, d: int, rng: np.random.Generator) -> Array:
    """Scrambled Sobol points in the unit cube; n is a power of 2."""
    from scipy.stats import qmc  # slow to import, and seldom needed

    return qmc.Sobol(d, seed=int(rng.integers(2**32))).random(n)


def distinct_rows(U: Array, counts: Array | None, limit: int) -> tuple[Array, Array]:
    """At most ``limit`` distinct rows and their counts, whatever the order of the rows."""
    _, rows, counts = group_rows(U, counts)
    if len(rows) > limit:
        picks = np.bincount(systematic(counts, limit), minlength=len(rows))
        rows, counts = rows[picks > 0], picks[picks > 0] * (counts.sum() / limit)
    return U[rows], counts


def systematic(counts: Array, n: int) -> Array:
    """Positions of n evenly spread picks, in proportion to the counts."""
    levels = (np.arange(n) + 1 / np.pi) / n
    return np.cumsum(counts).searchsorted(levels * counts.sum())


def scattered_rows(
    sample: Sample, box: Box, limit: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The rows in the box, and their counts. Rounded values are spread on their interval."""
    U, counts = distinct_rows(snap(box.forward(sample.X)[0], 11), sample.counts, limit)
    size = min(sample.n_effective, limit)
    all_ties = [ties.over_heaps(sample.n_effective) for ties in sample.ties]
    if any(ties.step or len(ties.atoms) for ties in all_ties):
        n = int(np.clip(size + 1e-6, 256, limit))
        U, counts = U[systematic(counts, n)], np.ones(n)
        for j, (axis, ties) in enumerate(zip(box.axes, all_ties, strict=True)):
            z, width = axis.from_box(U[:, j]), np.full(n, ties.step / axis.unit)
            for atom in snap(axis.to_box(axis.standardise(ties.atoms))[0], 11):
                width[U[:, j] == atom] = max(ATOM_WIDTH, ties.step / axis.unit)
            U[:, j] = axis.to_box(z + snap(width, 9) * rng.uniform(-0.5, 0.5, n))[0]
    return U, (counts * (size / counts.sum())).astype(np.float32)


def fit_normal(U: Array, shares: Array, floor: float) -> tuple[Array, Array]:
    """Weighted mean and covariance, with ``floor`` added to the variances."""
    mean = shares @ U / shares.sum()
    covariance = (shares * (U - mean).T) @ (U - mean) / shares.sum()
    return mean, covariance + floor * np.eye(U.shape[1])


def fit_base(U: Array, counts: Array) -> Normals:
    """A normal law wider than the rows, that carries their correlations."""
    size = counts.sum(dtype=float)
    mean, covariance = fit_normal(U, counts.astype(float), 1e-6 + 0.1 / size**2)
    # Few rows make every covariance look thin.
    doubt = min(1.0, (U.shape[1] / size) ** 2)
    covariance += doubt * np.diag(np.diag(covariance))
    return Normals(np.ones(1), mean[None], 3 * covariance[None])


def fit_proposal(
    U: Array, counts: Array, base: Normals, rng: np.random.Generator
) -> Proposal:
    """A widened mixture fitted by EM, with a share of the base for the far field."""
    n, d = U.shape
    shares = counts / counts.sum(dtype=float)
    k = int(np.clip(n // (20 * d), 1, 8))
    floor = base.covariances[0] * (0.003 + d / n)
    mixture = Normals(
        np.full(k, 1 / k),
        U[rng.choice(n, k, replace=False)],
        np.repeat(base.covariances / 6, k, axis=0),
    )
    for _ in range(30):
        members = softmax(mixture.log_terms(U), axis=0) * shares + 1e-12
        means, covariances = zip(*(fit_normal(U, m, 0) for m in members), strict=True)
        mixture = Normals(
            members.sum(axis=1), np.array(means), np.array(covariances) + floor
        )
    return Proposal(
        np.append(0.8 * mixture.weights / mixture.weights.sum(), 0.2),
        np.vstack([mixture.means, base.means]),
        np.vstack([1.3 * mixture.covariances, base.covariances]),
    )


def importance_nodes(
    proposal: Proposal, limits: Array, n: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Nodes within the limits (2, d), and log weights that integrate over them."""
    nodes = proposal.transform(sobol(n, limits.shape[1] + 1, rng))
    inside = within(nodes, limits)
    # With tens of features all may miss. Such a fit warns, and need only be finite.
    nodes = nodes[inside] if inside.any() else nodes.clip(limits[0], limits[1])
    return nodes, -proposal.log_pdf(nodes) - np.log(n)


def within(U: Array, limits: Array) -> Array:
    """Whether each row lies between the limits (2, d)."""
    return ((limits[0] <= U) & (limits[1] >= U)).all(axis=1)
