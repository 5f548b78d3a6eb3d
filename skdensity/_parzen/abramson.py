"""Abramson's sample-point bandwidths: wider kernels where the data are sparse."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._typing import Array
from .distribution import KernelMixture

# A row of negligible weight could otherwise get a kernel of any width.
_MAX_SCALE = 1e6


@dataclass(frozen=True, eq=False)
class Abramson:
    """The scale ``(pilot / typical) ** -sensitivity``; typical is the rows' geometric mean."""

    pilot: KernelMixture
    sensitivity: float
    log_typical: float

    @classmethod
    def adapt(
        cls, pilot: KernelMixture, sensitivity: float
    ) -> tuple[Self, KernelMixture]:
        """The rule for a pilot estimate, and that estimate with a scale for each row."""
        centers = pilot.centers
        log_pilot = pilot.log_pdf(centers.points)
        rule = cls(pilot, sensitivity, np.average(log_pilot, weights=centers.weights))
        return rule, replace(
            pilot, centers=replace(centers, scales=rule._scales(log_pilot), column=None)
        )

    def scales(self, X: Array) -> Array:
        """The scale that a row would have at each point."""
        return self._scales(self.pilot.log_pdf(X))

    def _scales(self, log_pilot: Array) -> Array:
        room = (self.pilot.support.width / self.pilot.centers.bandwidth.scale).min() / 2
        limits = np.log([1 / _MAX_SCALE, np.clip(room, 1, _MAX_SCALE)])
        return np.exp((self.sensitivity * (self.log_typical - log_pilot)).clip(*limits))
