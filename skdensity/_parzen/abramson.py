"""Abramson's sample-point bandwidths: wider kernels where the data are sparse.

References
----------
Abramson, "On bandwidth variation in kernel estimates: a square root law".
"""

from dataclasses import replace

import numpy as np

from .._data.scaling import Bandwidth
from .._data.support import Support
from .distribution import KernelMixture

# A row of negligible weight could otherwise get a kernel of any width.
_MAX_SCALE = 1e6


def max_scale(support: Support, bandwidth: Bandwidth) -> float:
    """The most that any rule widens a kernel: to half its bounds, and within the floats."""
    pairs = zip(support.width.tolist(), bandwidth.scale.tolist(), strict=True)
    room = min(min(width / 2, 1e303) / h for width, h in pairs)
    return min(max(room, 1), 1e200 ** (1 / max(len(support), 2)))


def adapt(pilot: KernelMixture, sensitivity: float) -> KernelMixture:
    """Scale each row by ``(pilot / typical) ** -sensitivity``; typical is the geometric mean."""
    centers = pilot.centers
    log_pilot = pilot.log_pdf(centers.points)
    log_scales = sensitivity * (
        np.average(log_pilot, weights=centers.weights) - log_pilot
    )
    most = min(max_scale(pilot.support, centers.bandwidth), _MAX_SCALE)
    scales = np.exp(log_scales.clip(-np.log(_MAX_SCALE), np.log(most)))
    return replace(pilot, centers=replace(centers, widening=scales))
