"""Plug-in selection for one feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import exp, log

import numpy as np

from .._data.column import Column
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._data.ties import Ties
from ..kernels import Kernel
from . import plugin, troudi
from .selection import Selection, kernel_factor, normal_reference
from .spectrum import Spectrum, close_gaps, line_spectrum

#: Silverman's rule of thumb, over the normal reference.
SILVERMAN = 0.9 / (4 / 3) ** 0.2
#: A fixed point this far below the direct plug-in shows structure that the latter missed.
FINE_STRUCTURE = 0.75


@dataclass(frozen=True, eq=False)
class Line:
    """One feature with at least two values, and the bandwidths worth considering.

    Bandwidths are in `unit`.
    """

    ties: Ties
    support: Support

    @cached_property
    def unit(self) -> float:
        """The reference scale, which clusters far apart do not inflate."""
        return min(self.ties.rest.scale, 8 * self.ties.rest.peak_scale)

    @cached_property
    def oversmoothed(self) -> float:
        """Terrell's upper limit on the best bandwidth; a flat density on an interval has none."""
        width = self.support.width[0] / self.unit
        scale = min(self.ties.rest.std / self.unit, 2)
        return max(1.144 * scale * self.ties.size**-0.2, width / 4 if width < 8 else 0)

    @cached_property
    def finest(self) -> float:
        """A lower limit on the best bandwidth."""
        peak = min(self.ties.rest.peak_scale / self.unit, 1)
        return max(
            peak * self.ties.size**-0.2 / 40, min(self.ties.step / self.unit, 16) / 4
        )

    @cached_property
    def plugin_spectrum(self) -> Spectrum:
        """The spectrum for the plug-in rules; rounded values need finer cells."""
        return self.spectrum(self.finest / (8 if self.ties.step else 1))

    def spectrum(self, step: float, widest: float = 0.0) -> Spectrum:
        """The spectrum on cells of ``step``, for kernels up to ``widest``."""
        return line_spectrum(
            self.ties, self.support, self.unit, step, max(8, 6 * widest)
        )


def _gaussian(line: Line, method: str, spectrum: Spectrum) -> tuple[float, int]:
    """Log of the Gaussian bandwidth that a method selects, and its number of steps."""
    if method == "direct":
        return plugin.direct(spectrum), 1
    low = log(line.finest)
    high = max(log(1.68 * line.oversmoothed), low)
    found = (
        []
        if method == "sheather-jones"
        else [plugin.improved_sheather_jones(spectrum, low, high)]
    )
    if method != "isj" or np.isinf(found[0][0]):
        found.append(plugin.sheather_jones(spectrum, low, high))
    return min(found)


def _paper(line: Line, method: str, max_iter: int) -> Selection:
    """The paper's iterations, as Gaussian bandwidths."""
    rest, size = line.ties.rest, line.ties.size
    roughness: Callable[[float], float]
    if method == "analytic":
        # Its J depends on the units; these reproduce the paper on its own example.
        unit = 4 * min(rest.std, 8 * rest.peak_scale)
        column = Column(close_gaps(rest.values, 8 * unit) / unit, rest.counts)
        roughness, limits = partial(troudi.analytic_roughness, column), (0.0, 1.5)
    else:
        unit, limits = (
            line.unit,
            (2 * line.finest, 2 * max(line.oversmoothed, line.finest)),
        )
        roughness = partial(troudi.numeric_roughness, line.spectrum(line.finest / 4))
    start = normal_reference(size, 1) * line.unit / unit
    path, converged = troudi.iterate(roughness, size, start, limits, max_iter)
    path = path[:, None] * unit / kernel_factor(troudi.KERNEL, 1)
    return Selection(Bandwidth(path[-1]), len(path) - 1, converged, path)


def select_kernel(line: Line, method: str, kernel: Kernel, max_iter: int) -> Selection:
    """A kernel's bandwidth."""
    factor = kernel_factor(kernel, 1)
    if method in {"iterative", "analytic"}:
        found = _paper(line, method, max_iter)
        return Selection(
            found.bandwidth * factor,
            found.n_iter,
            found.converged,
            found.tried * factor,
        )
    if method in {"scott", "silverman"}:
        h = line.ties.rest.scale * normal_reference(line.ties.size, 1)
        return Selection(
            Bandwidth(
                np.array([h * factor * (SILVERMAN if method == "silverman" else 1)])
            )
        )
    log_h, n_iter = _gaussian(line, method, line.plugin_spectrum)
    h = min(exp(log_h), 2 * line.oversmoothed)
    return Selection(Bandwidth(np.array([h * line.unit * factor])), n_iter)


def select_width(line: Line, method: str, max_iter: int) -> Selection:
    """A histogram's bin width, ``(6 / (n R_1))**(1/3)``, as in Wand's "Data-based choice"."""
    size, rest = line.ties.size, line.ties.rest
    if method in {"scott", "silverman"}:  # the latter stands for Freedman and Diaconis
        factor = (
            normal_reference(size, 1, None)
            if method == "scott"
            else 2 * 1.349 * size ** (-1 / 3)
        )
        return Selection(Bandwidth(np.array([rest.scale * factor])))
    spectrum = line.plugin_spectrum
    n_iter, converged = 1, True
    if method in {"iterative", "analytic"}:
        found = _paper(line, method, max_iter)
        log_h, n_iter, converged = (
            log(found.bandwidth.scale[0] / line.unit),
            found.n_iter,
            found.converged,
        )
    else:
        log_h, n_iter = _gaussian(line, method, spectrum)
    if method == "direct" or (
        method == "auto" and log_h > log(FINE_STRUCTURE) + plugin.direct(spectrum)
    ):
        log_pilot = plugin.direct_pilot(spectrum, 1)
    else:
        log_pilot = plugin.pilot(1, plugin.implied_roughness(log_h, size, 1), size, 1)
    width = exp((log(6 / size) - spectrum.log_roughness(1, log_pilot)) / 3)
    return Selection(
        Bandwidth(np.array([min(width, 8 * line.oversmoothed) * line.unit])),
        n_iter,
        converged,
    )
