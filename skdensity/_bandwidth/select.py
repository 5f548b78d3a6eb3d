"""From a sample to a bandwidth: what every method needs done before and after it.

Constant features and atoms are set aside first. Afterwards the bandwidth is kept from
resolving the rounding. A kernel of None stands for a histogram.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._sums.folding import MAX_FOLDED
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from . import kernel_risk
from .cloud import MAX_BINNED, Cloud
from .histogram_risk import admissible_widths, select_widths
from .likelihood import likelihood_scale
from .line import Line, select_kernel, select_width
from .matrix import select_matrix
from .selection import Selection, kernel_factor, normal_reference

METHODS = (
    "auto",
    "sheather-jones",
    "direct",
    "isj",
    "silverman",
    "scott",
    "iterative",
    "analytic",
)
STRUCTURES = ("auto", "diagonal", "full")


def plugin_bandwidth(
    sample: Sample,
    support: Support,
    kernel: Kernel | None,
    method: str,
    structure: str,
    max_iter: int,
) -> Selection:
    """Select by one of the plug-in `METHODS`."""

    def on_line(line: Line) -> Selection:
        return (
            select_width(line, method, max_iter)
            if kernel is None
            else select_kernel(line, method, kernel, max_iter)
        )

    def run(sample: Sample, support: Support, _: Array) -> Selection:
        d = sample.n_features
        if d == 1:
            return on_line(Line(sample.ties[0], support))
        if kernel is None or method in {"iterative", "analytic"}:
            # Each feature alone, moved to the rate of d features through the normal reference.
            each = [
                on_line(Line(ties, support[[j]])) for j, ties in enumerate(sample.ties)
            ]
            scale = [
                s.bandwidth.scale[0] / normal_reference(t.size, 1, kernel)
                for s, t in zip(each, sample.ties, strict=True)
            ]
            bandwidth = Bandwidth(
                np.array(scale) * normal_reference(sample.size, d, kernel)
            )
            return Selection(
                bandwidth, max(s.n_iter for s in each), all(s.converged for s in each)
            )
        cloud, full = _standardize(sample, support, kernel, structure)
        found = select_matrix(cloud, method, full)
        return replace(
            found,
            bandwidth=found.bandwidth * kernel_factor(kernel, d),
            collinear=cloud.collinear,
        )

    return _guarded(run, sample, support, kernel)


def risk_bandwidth(
    sample: Sample,
    support: Support,
    kernel: Kernel | None,
    structure: str,
    ratio: float,
    candidates: Array | None,
) -> Selection:
    """Select by unbiased risk, among ``candidates`` (M, d) or on a geometric grid."""

    def run(sample: Sample, support: Support, features: Array) -> Selection:
        given = None if candidates is None else candidates[:, features]
        if kernel is None:
            return select_widths(sample, support, ratio, given)
        if sample.n_features == 1:
            return kernel_risk.select_on_line(
                Line(sample.ties[0], support), kernel, ratio, given
            )
        cloud, full = _standardize(
            sample, support, kernel, structure if given is None else "diagonal"
        )
        return replace(
            kernel_risk.select_on_cloud(cloud, kernel, full, ratio, given),
            collinear=cloud.collinear,
        )

    found = _guarded(run, sample, support, kernel, adjust=candidates is None)
    if not len(found.risk):  # nothing varies, so there is nothing to compare
        tried = found.bandwidth.scale[None] if candidates is None else candidates
        found = replace(found, tried=tried, risk=np.zeros(len(tried)))
    if candidates is not None:
        return replace(
            found,
            bandwidth=Bandwidth(candidates[np.argmin(found.risk)]),
            tried=candidates,
        )
    return found


def _standardize(
    sample: Sample, support: Support, kernel: Kernel, structure: str
) -> tuple[Cloud, bool]:
    """The cloud to select on, and whether the matrix is to be full."""
    d, size, full = sample.n_features, sample.size, structure == "full"
    if structure == "auto":
        # Rows pressed against a bound call for reflection, which only a diagonal one has.
        reach = sample.scale * normal_reference(size, d) / 4
        pressed = any(
            column.quantile(0.02) < low + r or column.quantile(0.98) > high - r
            for column, low, high, r in zip(
                sample.columns, support.low, support.high, reach, strict=True
            )
            if np.isfinite(low) or np.isfinite(high)
        )
        full = (
            kernel == GAUSSIAN
            and size >= 10 * d
            and not pressed
            and support.bounded.sum() <= MAX_FOLDED
        )
    cloud = Cloud.standardize(sample, support, full)
    full = full and cloud.shape.correlation is not None
    if full and structure == "auto" and d > MAX_BINNED:
        # The correlations were fitted to these rows: charge for them as Akaike does.
        diagonal = Cloud.standardize(sample, support, False)
        if (
            likelihood_scale(cloud)[1] - d * (d - 1) / (2 * size)
            < likelihood_scale(diagonal)[1]
        ):
            return diagonal, False
    return cloud, full


def _guarded(
    run: Callable[[Sample, Support, Array], Selection],
    sample: Sample,
    support: Support,
    kernel: Kernel | None,
    adjust: bool = True,
) -> Selection:
    """Run a method on the part of the sample that has a density, and complete its answer."""
    d = sample.n_features
    varying = np.flatnonzero([ties.n_values > 1 for ties in sample.ties])
    scale = np.minimum(sample.scale, support.width) if len(varying) < d else np.empty(d)
    if not len(varying):
        return Selection(Bandwidth(scale), tried=np.empty((0, d)))
    part, inner = (
        (sample, support)
        if len(varying) == d
        else (sample.select(varying), support[varying])
    )
    regular, share = _without_atoms(part)
    found = run(regular, inner, varying)

    # The chosen bandwidth goes last, through the same steps as those that were tried.
    rows = np.vstack([found.tried.reshape(-1, len(varying)), found.bandwidth.scale])
    correlation = found.bandwidth.correlation
    if adjust:
        # An atom has no width, so it is smoothed as if all the rows were continuous.
        rows *= share ** (1 / (len(varying) + (2 if kernel is None else 4)))
        floor = _floor(regular, inner, kernel)
        if kernel is None:
            rows = admissible_widths(part, inner, np.maximum(rows, floor))
        else:
            if correlation is not None:
                lifted = _lift(Bandwidth(rows[-1], correlation), floor)
                rows, correlation = rows * (lifted.scale / rows[-1]), lifted.correlation
            rows = _without_ripple(
                rows.clip(floor, np.maximum(inner.width, floor)), part, kernel
            )
    complete = np.tile(scale, (len(rows), 1))
    complete[:, varying] = rows
    if correlation is not None:
        correlation, block = np.eye(d), correlation
        correlation[np.ix_(varying, varying)] = block
    return replace(
        found,
        bandwidth=Bandwidth(complete[-1], correlation),
        tried=complete[:-1],
        collinear=varying[found.collinear],
    )


def _without_atoms(sample: Sample) -> tuple[Sample, float]:
    """The rows that lie on no atom, if enough do, and their share."""
    if sample.n_features == 1 or not any(len(ties.atoms) for ties in sample.ties):
        return sample, sample.ties[0].share  # one feature is read through its ties
    kept = np.ones(len(sample), bool)
    for x, ties in zip(sample.X.T, sample.ties, strict=True):
        for atom in ties.atoms:
            kept &= np.abs(x - atom) > 1e-9 * ties.rest.scale
    if kept.any():
        rest = sample.take(kept)
        if (
            all(ties.n_values > 1 for ties in rest.ties)
            and rest.size >= 10 * sample.n_features
        ):
            return rest, sample.weights @ kept / sample.total
    return sample, 1.0


def _floor(sample: Sample, support: Support, kernel: Kernel | None) -> Array:
    """The least bandwidth of each feature.

    Other features tell apart the rows that are heaped on one feature's values, so a
    joint method would resolve those heaps. That feature's own bandwidth does not.
    """
    steps = np.maximum(sample.steps, 4 * np.spacing(np.abs(sample.center)))
    floor = steps * (1 if kernel is None else 0.5)
    for j, ties in enumerate(sample.ties if sample.n_features > 1 else []):
        if len(ties.atoms) or ties.size < sample.size / 2:
            alone = plugin_bandwidth(
                sample.select([j]), support[[j]], kernel, "auto", "auto", 1
            )
            floor[j] = alone.bandwidth.scale[0]
    return floor


def _lift(bandwidth: Bandwidth, floor: Array) -> Bandwidth:
    """Widen a full matrix until it is no narrower than ``floor`` in any direction."""
    matrix = bandwidth.matrix(bandwidth.scale)
    excess, vectors = eigh(np.diag((floor / bandwidth.scale) ** 2), matrix)
    directions = matrix @ vectors
    return Bandwidth.from_matrix(
        (directions * np.maximum(excess, 1)) @ directions.T, bandwidth.scale
    )


def _without_ripple(rows: Array, sample: Sample, kernel: Kernel) -> Array:
    """Widen bandwidths a little where the kernel would pass the lattice's frequency."""
    if kernel == GAUSSIAN:
        return rows
    for h, ties in zip(rows.T, sample.ties, strict=True):
        if not ties.aligned:
            continue
        if kernel.name == "tophat":  # flat only over an odd number of steps
            unit = ties.step / (2 * kernel.radius)
            h[:] = unit * np.maximum(2 * np.rint((h / unit - 1) / 2) + 1, 3)
        else:
            ladder = h[:, None] + ties.step * np.linspace(0, 0.8, 81)
            ripple = np.abs(kernel.characteristic(2 * np.pi * ladder / ties.step))
            h[:] = ladder[np.arange(len(h)), np.maximum(ripple, 0.01).argmin(axis=1)]
    return rows
