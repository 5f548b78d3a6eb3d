"""From a sample to a bandwidth, by either selector. A kernel of None is a histogram."""

from dataclasses import dataclass

import numpy as np

from .._data.sample import Sample
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._typing import Array
from ..kernels import Kernel
from . import degenerate, kernel_risk
from .histogram_risk import select_widths, widen_over_heaps
from .matrix import select_matrix
from .multivariate import standardize_features
from .result import Selection, kernel_factor, normal_reference
from .univariate import ITERATIONS, Univariate, select_kernel, select_width

METHODS = ("auto", "sheather-jones", "direct", "isj", "silverman", "scott", *ITERATIONS)
STRUCTURES = ("auto", "diagonal", "full")


@dataclass(frozen=True)
class Plugin:
    """Selection by one of the plug-in `METHODS`. ``cells`` are as in `UnbiasedRisk`."""

    kernel: Kernel | None
    method: str = "auto"
    structure: str = "auto"
    max_iter: int = 1
    cells: Array | None = None

    def select(self, sample: Sample, support: Support) -> Selection:
        """The bandwidth for any sample."""
        part = degenerate.RegularPart.of(sample, support)
        if not part.features.size:
            return part.arbitrary()
        found = self._run(part.sample, part.support)
        if self.kernel is None and self.cells is not None:
            # As if each combination of levels had the same density, from its own rows.
            shares = np.bincount(self.cells, sample.counts) / sample.total
            found = found.scaled(
                float(shares @ shares) ** (-1 / (len(part.features) + 2))
            )
        found = part.adjust(found, self.kernel, _floor(part, self.kernel))
        if self.kernel is None:
            found = widen_over_heaps(part.varying, part.support, found)
        return part.complete(found)

    def _univariate(self, feature: Univariate) -> Selection:
        if self.kernel is None:
            return select_width(feature, self.method, self.max_iter)
        return select_kernel(feature, self.method, self.kernel, self.max_iter)

    def _run(self, sample: Sample, support: Support) -> Selection:
        d, kernel = sample.n_features, self.kernel
        if d == 1:
            return self._univariate(Univariate(sample.ties[0], support))
        if kernel is not None and self.method not in ITERATIONS:
            local = self.method == "auto"
            data = standardize_features(sample, support, kernel, self.structure, local)
            return select_matrix(data, self.method).scaled(kernel_factor(kernel, d))
        # Each feature alone, moved to the rate of d features through the normal reference.
        scale, n_iter, converged = np.empty(d), 1, True
        for j, ties in enumerate(sample.ties):
            found = self._univariate(Univariate(ties, support[[j]]))
            scale[j] = found.bandwidth.scale[0] / normal_reference(
                ties.n_effective, 1, kernel
            )
            n_iter, converged = max(n_iter, found.n_iter), converged and found.converged
        scale *= normal_reference(sample.n_effective, d, kernel)
        return Selection(Bandwidth(scale), n_iter, converged)


@dataclass(frozen=True, eq=False)
class UnbiasedRisk:
    """Selection among ``candidates`` (M, d), or else on a geometric grid.

    ``cells`` numbers each row's combination of levels, which a histogram keeps apart.
    """

    kernel: Kernel | None
    structure: str
    ratio: float
    candidates: Array | None
    cells: Array | None = None

    def select(self, sample: Sample, support: Support) -> Selection:
        """The bandwidth for any sample, with the risk of every candidate."""
        part, given = degenerate.RegularPart.of(sample, support), self.candidates
        if not part.features.size:  # nothing varies, so there is nothing to compare
            tried = part.arbitrary().bandwidth.scale[None] if given is None else given
            return Selection(
                Bandwidth(tried[0]), tried=tried, risk=np.zeros(len(tried))
            )
        if given is None:
            found = self._run(part, None)
            floor = _floor(part, self.kernel)
            return part.complete(part.adjust(found, self.kernel, floor))
        risk = self._run(part, given[:, part.features]).risk
        return Selection(Bandwidth(given[np.argmin(risk)]), tried=given, risk=risk)

    def _run(self, part: degenerate.RegularPart, given: Array | None) -> Selection:
        kernel, ratio, sample, support = (
            self.kernel,
            self.ratio,
            part.sample,
            part.support,
        )
        if kernel is None:
            cells = self.cells
            if cells is not None and (kept := part.varying.off_atoms) is not None:
                if sample.n_features == 1:
                    sample = sample.take(kept)
                cells = cells if sample is part.varying else cells[kept]
            return select_widths(sample, support, ratio, given, cells)
        if sample.n_features == 1:
            feature = Univariate(sample.ties[0], support)
            return kernel_risk.select_univariate(feature, kernel, ratio, given)
        if given is not None:
            data = standardize_features(sample, support, kernel, "diagonal")
            return kernel_risk.compare_multivariate(data, kernel, given)
        data = standardize_features(sample, support, kernel, self.structure)
        return kernel_risk.select_multivariate(data, kernel, ratio)


def _floor(part: degenerate.RegularPart, kernel: Kernel | None) -> Array:
    """The least bandwidth of each feature: it must not resolve the ties.

    A joint method would resolve an atom or a spike too, which the feature's own bandwidth does not.
    """
    sample = part.sample
    floor = 2 * np.spacing(np.abs(sample.center))
    for j, ties in enumerate(sample.ties):
        least = ties.step if kernel is None else ties.resolution(sample.n_effective)
        if ties.rest is not ties.column and sample.n_features > 1:
            alone = Plugin(kernel).select(sample.select([j]), part.support[[j]])
            least = max(least, alone.bandwidth.scale[0])
        floor[j] = max(floor[j], least)
    return floor
