"""The unbiased estimate of a kernel estimate's risk: least-squares cross-validation."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.spatial.distance import pdist

from .._data.scaling import Bandwidth
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from .matrix import resolved_spectrum
from .multivariate import MAX_BINNED, Multivariate
from .pairs import Pairs
from .result import Selection, geometric_grid, kernel_factor
from .spectrum import Spectrum
from .univariate import Univariate


def _spectral_risk(spectrum: Spectrum, kernel: Kernel, root: Array) -> float:
    """Risk of the bandwidth matrix ``root @ root.T``."""
    omega = root.T @ spectrum.omega
    if kernel == GAUSSIAN:
        transform = np.exp(-0.5 * np.minimum((omega**2).sum(axis=0), 200))
    else:
        transform = kernel.characteristic(omega).prod(axis=0)
    return spectrum.risk(transform, np.prod(kernel.roughness / np.diag(root)))


def _paired_risk(pairs: Pairs, kernel: Kernel, h: Array) -> float:
    """Risk of one bandwidth for each feature, from the pairs themselves."""
    d, share = pairs.n_features, 1 / max(pairs.size, 2)
    if kernel == GAUSSIAN and np.ptp(h) == 0:
        squares, mass = pairs.shells
        wide = np.exp(-(squares / (4 * h[0] ** 2)).clip(0, 300))
        overlap, value = wide * kernel.roughness**d, wide**2 * kernel.pdf(0.0) ** d
    else:
        mass, shifts = pairs.mass, np.linspace(0, 2 * min(kernel.radius, 8), 512)
        table, (overlap, value) = kernel.overlap(shifts), np.ones((2, len(mass)))
        for z in (pairs.Z / h).T:
            u = np.append(0, pdist(z[:, None], "cityblock"))
            overlap *= np.interp(u, shifts, table, right=0)
            value *= kernel.pdf(u)
    left_out = (mass[1:] @ value[1:] + (mass[0] - share) * value[0]) / (1 - share)
    return float((mass @ overlap - 2 * left_out) * np.exp(-np.log(h).sum()))


def _search(risk: Callable[[float], float], scales: Array) -> tuple[Array, Array]:
    """Increasing scales, with the minimum between the best one's neighbours; their risks."""
    risks = np.array([risk(scale) for scale in scales])
    best, options = np.argmin(risks), {"xatol": 1e-3}
    bracket = np.log(scales.take([best - 1, best + 1], mode="clip"))
    found = minimize_scalar(lambda t: risk(np.exp(t)), bounds=bracket, options=options)
    if len(scales) > 1 and found.fun < risks[best]:
        at = scales.searchsorted(np.exp(found.x))
        scales = np.insert(scales, at, np.exp(found.x))
        risks = np.insert(risks, at, found.fun)
    return scales, risks


def _outcome(
    tried: Array, risks: Array, unit: Bandwidth, correlation: Array | None = None
) -> Selection:
    """The best of some standard deviations (M, d), from their risks measured in ``unit``."""
    best = Bandwidth(tried[np.argmin(risks)], correlation)
    with np.errstate(over="ignore"):
        risks = risks * np.exp(min(-unit.log_volume, 700))
    return Selection(best, tried=tried, risk=risks)


def select_univariate(
    feature: Univariate, kernel: Kernel, ratio: float, given: Array | None
) -> Selection:
    """For one feature, among the candidates given or on the geometric grid."""
    if given is None:
        high = feature.oversmoothed * kernel_factor(kernel, 1)
        low = max(min(high / 10, 4 * feature.finest), 2 * feature.finest)
        scales = geometric_grid(low, max(low, high), ratio)
    else:
        scales = given[:, 0] / feature.unit
        low = scales.min()
    spectrum = feature.spectrum(low / 24, scales.max())

    def risk(h: float) -> float:
        return _spectral_risk(spectrum, kernel, np.array([[h]]))

    if given is None:
        scales, risks = _search(risk, scales)
    else:
        risks = np.array([risk(h) for h in scales])
    return _outcome(
        scales[:, None] * feature.unit, risks, Bandwidth(np.array([feature.unit]))
    )


def _best_shape(spectrum: Spectrum, high: float, full: bool) -> Array:
    """Cholesky factor of the Gaussian matrix of least risk, nearest to a round one."""
    d, risk = spectrum.n_features, partial(_spectral_risk, spectrum, GAUSSIAN)
    ladder = geometric_grid(1.5 * spectrum.step, high, 1.2)
    scales, risks = _search(lambda h: risk(h * np.eye(d)), ladder)
    start = scales[np.argmin(risks)]
    below = np.tril_indices(d if full else 0, -1)

    def root(x: Array) -> Array:
        slant = np.eye(d)
        slant[below] = x[d:]
        return slant * np.exp(x[:d])

    variance = start**-d / spectrum.size
    limits = np.log([min(spectrum.step, start), 1.5 * high])
    found = minimize(
        lambda x: risk(root(x)) / variance,
        np.append(np.full(d, np.log(start)), np.zeros(len(below[0]))),
        bounds=[limits] * d + [(-3, 3)] * len(below[0]),
        jac="3-point",
        options={"ftol": 1e-13, "gtol": 1e-7},
    )
    return root(found.x)


def _fine_spectrum(data: Multivariate, step: float) -> Spectrum:
    return data.spectrum(step / 2 if data.n_features == 2 else step)


def compare_multivariate(data: Multivariate, kernel: Kernel, given: Array) -> Selection:
    """For several features, among diagonal candidates (M, d)."""
    scaled = given / data.shape.scale
    if data.n_features > MAX_BINNED:
        pairs = data.pairs()
        risks = [_paired_risk(pairs, kernel, h / pairs.thinning) for h in scaled]
    else:
        spectrum = _fine_spectrum(data, scaled.min() / 2)
        risks = [_spectral_risk(spectrum, kernel, np.diag(h)) for h in scaled]
    return _outcome(given, np.array(risks), data.shape)


def select_multivariate(data: Multivariate, kernel: Kernel, ratio: float) -> Selection:
    """For several features: the best shape where they are few, then multiples of it."""
    d, high = data.n_features, 2 * data.reference
    if d > MAX_BINNED:
        pairs = data.pairs()
        ladder = geometric_grid(max(high / 40, np.exp(-500 / d)), high, ratio)
        scales, risks = _search(
            lambda h: _paired_risk(pairs, kernel, np.full(d, h)), ladder
        )
        shape = data.shape * pairs.thinning
    else:
        spectrum = _fine_spectrum(data, resolved_spectrum(data).step)
        root = _best_shape(spectrum, high, data.is_full)
        low = np.clip(spectrum.step / np.diag(root).min(), 1 / 3, 1)
        ladder = geometric_grid(low, 3, ratio)
        scales, risks = _search(
            lambda t: _spectral_risk(spectrum, kernel, t * root), ladder
        )
        shape = data.to_bandwidth(root @ root.T)
    return _outcome(np.outer(scales, shape.scale), risks, data.shape, shape.correlation)
