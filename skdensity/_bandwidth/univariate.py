"""Plug-in selection for one feature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import exp, log

from .._data.column import Column
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._data.ties import Ties
from ..kernels import Kernel
from . import plugin, troudi
from .result import Selection, kernel_factor, normal_reference
from .spectrum import Spectrum, close_gaps, univariate_spectrum

ITERATIONS = ("iterative", "analytic")
RULES = ("scott", "silverman")
#: Silverman's rule of thumb, over the normal reference.
SILVERMAN = 0.9 / (4 / 3) ** 0.2
#: A fixed point this far below the direct plug-in shows structure that the latter missed.
FINE_STRUCTURE = 0.75
#: Up to so few rows the normal reference is the least bandwidth, and from so many there is
#: none. Tuned on normal samples, to stay near the error of Scott's rule.
_FEW_ROWS, _ENOUGH_ROWS = 10, 50


@dataclass(frozen=True, eq=False)
class Univariate:
    """One feature with at least two values, and the bandwidths worth considering.

    Bandwidths are in `unit`.
    """

    ties: Ties
    support: Support

    @cached_property
    def unit(self) -> float:
        """The reference scale."""
        return self.ties.rest.unit

    @cached_property
    def oversmoothed(self) -> float:
        """Terrell's upper limit on the best bandwidth; a flat density on an interval has none."""
        width = self.support.width[0] / self.unit
        scale = min(self.ties.rest.std / self.unit, 2)
        return max(
            1.144 * scale * self.ties.n_effective**-0.2, width / 4 if width < 8 else 0
        )

    @cached_property
    def finest(self) -> float:
        """A lower limit on the best bandwidth."""
        peak = min(self.ties.rest.peak_scale / self.unit, 1)
        return peak * self.ties.n_effective**-0.2 / 40

    @cached_property
    def plugin_spectrum(self) -> Spectrum:
        """The spectrum for the plug-in rules."""
        pad = min(2 + 6 * self.oversmoothed, 8)  # several of the widest pilot
        return univariate_spectrum(self.ties, self.support, self.unit, self.finest, pad)

    def spectrum(self, step: float, widest: float = 0.0) -> Spectrum:
        """The spectrum on cells of ``step``, for kernels up to ``widest``."""
        pad = max(8, 6 * widest)
        return univariate_spectrum(self.ties, self.support, self.unit, step, pad)


def _iterate(feature: Univariate, method: str, max_iter: int) -> Selection:
    """The iterations of Troudi, Saoudi and Alimi, as Gaussian bandwidths."""
    rest, size = feature.ties.rest, feature.ties.n_effective
    roughness: Callable[[float], float]
    if method == "analytic":
        # Its J depends on the units; these reproduce the paper on its own example.
        unit = 4 * min(rest.std, 8 * rest.peak_scale)
        column = Column(close_gaps(rest.values, 8 * unit) / unit, rest.counts)
        roughness, limits = partial(troudi.analytic_roughness, column), (0.0, 1.5)
    else:
        unit, finest = feature.unit, feature.finest
        roughness = partial(troudi.numeric_roughness, feature.spectrum(finest / 4))
        limits = 2 * finest, 2 * max(feature.oversmoothed, finest)
    start = normal_reference(size, 1) * feature.unit / unit
    path, converged = troudi.iterate(roughness, size, start, limits, max_iter)
    path = path[:, None] * unit / kernel_factor(troudi.KERNEL, 1)
    return Selection(Bandwidth(path[-1]), len(path) - 1, converged, path)


def _gaussian(feature: Univariate, method: str, max_iter: int) -> Selection:
    """The Gaussian kernel's bandwidth."""
    if method in ITERATIONS:
        return _iterate(feature, method, max_iter)
    if method in RULES:
        h = feature.ties.rest.scale * normal_reference(feature.ties.n_effective, 1)
        return Selection.of(h * SILVERMAN if method == "silverman" else h)
    low = log(feature.finest)
    high = max(log(1.68 * feature.oversmoothed), low)
    h = exp(plugin.by_method(feature.plugin_spectrum, method, low, high))
    h, rest = min(h, 2 * feature.oversmoothed) * feature.unit, feature.ties.rest
    if method == "auto" and (least := least_bandwidth(feature.ties.n_effective, 1)):
        h = max(h, least * min(rest.std, 5 * rest.spread))
    return Selection.of(h)


def least_bandwidth(size: float, d: int) -> float:
    """The least that "auto" takes, in standard deviations: few rows cluster by chance."""
    rows = size / d**0.5
    doubt = min(max((_ENOUGH_ROWS - rows) / (_ENOUGH_ROWS - _FEW_ROWS), 0), 1)
    return doubt**1.5 * normal_reference(size, d)


def select_kernel(
    feature: Univariate, method: str, kernel: Kernel, max_iter: int
) -> Selection:
    """A kernel's bandwidth."""
    return _gaussian(feature, method, max_iter).scaled(kernel_factor(kernel, 1))


def select_width(feature: Univariate, method: str, max_iter: int) -> Selection:
    """A histogram's bin width, which is Wand's ``(6 / (n R_1))**(1/3)``."""
    size, scale = feature.ties.n_effective, feature.ties.rest.scale
    if method == "scott":
        return Selection.of(scale * normal_reference(size, 1, None))
    if method == "silverman":  # stands for Freedman and Diaconis
        return Selection.of(2 * 1.349 * scale * size ** (-1 / 3))
    found, spectrum = _gaussian(feature, method, max_iter), feature.plugin_spectrum
    least = feature.ties.resolution(size / feature.ties.share)
    log_h = log(max(found.bandwidth.scale[0], least) / feature.unit)
    smooth = log_h > log(FINE_STRUCTURE) + plugin.direct(spectrum)
    if method == "direct" or (method == "auto" and smooth):
        log_pilot = plugin.direct_pilot(spectrum, 1)
    else:
        log_pilot = plugin.pilot(1, plugin.implied_roughness(log_h, size, 1), size, 1)
    width = exp((log(6 / size) - spectrum.log_roughness(1, log_pilot)) / 3)
    width = min(width, 8 * feature.oversmoothed) * feature.unit
    return Selection.of(width, found.n_iter, found.converged)
