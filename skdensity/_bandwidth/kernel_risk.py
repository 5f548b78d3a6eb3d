"""The unbiased estimate of a kernel estimate's risk: least-squares cross-validation."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.spatial.distance import pdist

from .._data.scaling import Bandwidth
from .._typing import Array
from ..kernels import GAUSSIAN, Kernel
from .cloud import MAX_BINNED, Cloud, Pairs
from .line import Line
from .matrix import resolved_spectrum
from .selection import Selection, kernel_factor
from .spectrum import Spectrum


def _spectral_risk(spectrum: Spectrum, kernel: Kernel, root: Array) -> float:
    """Risk of the bandwidth matrix ``root @ root.T``."""
    omega = root.T @ spectrum.omega
    if kernel == GAUSSIAN:
        transform = np.exp(-0.5 * np.minimum((omega**2).sum(axis=0), 200))
    else:
        transform = kernel.characteristic(omega).prod(axis=0)
    return spectrum.risk(transform, np.prod(kernel.roughness / np.diag(root)))


def _paired_risk(pairs: Pairs, kernel: Kernel, root: Array) -> float:
    """Risk of a diagonal bandwidth matrix, from the pairs themselves."""
    h, d, share = np.diag(root), pairs.n_features, 1 / max(pairs.size, 2)
    if kernel == GAUSSIAN and np.ptp(h) == 0:
        squares, mass = pairs.shells
        wide = np.exp(-(squares / (4 * h[0] ** 2)).clip(0, 300))
        overlap, value = wide * kernel.roughness**d, wide**2 * kernel.pdf(0.0) ** d
    else:
        mass = np.append(pairs.shares @ pairs.shares, pairs.mass)
        shifts = np.linspace(0, 2 * min(kernel.radius, 8), 512)
        table, overlap, value = (
            kernel.overlap(shifts),
            np.ones(len(mass)),
            np.ones(len(mass)),
        )
        for z in (pairs.Z / h).T:
            u = np.append(0, pdist(z[:, None], "cityblock"))
            overlap *= np.interp(u, shifts, table, right=0)
            value *= kernel.pdf(u)
    left_out = (mass[1:] @ value[1:] + (mass[0] - share) * value[0]) / (1 - share)
    return float((mass @ overlap - 2 * left_out) * np.exp(-np.log(h).sum()))


def _search(
    risk: Callable[[float], float], low: float, high: float, ratio: float
) -> tuple[Array, Array]:
    """Scales on a geometric grid, plus the minimum between the best one's neighbours."""
    scales = high / ratio ** np.arange(max(np.log(high / low) / np.log(ratio), 1))[::-1]
    risks = np.array([risk(scale) for scale in scales])
    best = np.argmin(risks)
    bracket = np.log(scales.take([best - 1, best + 1], mode="clip"))
    if len(scales) > 1:
        found = minimize_scalar(
            lambda t: risk(np.exp(t)), bounds=bracket, options={"xatol": 1e-3}
        )
        if found.fun < risks[best]:
            at = scales.searchsorted(np.exp(found.x))
            return np.insert(scales, at, np.exp(found.x)), np.insert(
                risks, at, found.fun
            )
    return scales, risks


def _outcome(
    shape: Bandwidth, tried: Array, risks: Array, log_volume: float
) -> Selection:
    """The best of some standard deviations (M, d), from risks in standardised units."""
    with np.errstate(over="ignore"):
        in_data_units = risks * np.exp(min(-log_volume, 700))
    return Selection(
        Bandwidth(tried[np.argmin(risks)], shape.correlation),
        tried=tried,
        risk=in_data_units,
    )


def select_on_line(
    line: Line, kernel: Kernel, ratio: float, candidates: Array | None
) -> Selection:
    """For one feature."""
    if candidates is None:
        high = line.oversmoothed * kernel_factor(kernel, 1)
        low = max(min(high / 10, 4 * line.finest), 2 * line.finest)
        high = max(low, high)
    else:
        low, high = candidates.min() / line.unit, candidates.max() / line.unit
    spectrum = line.spectrum(low / 24, high)

    def risk(h: float) -> float:
        return _spectral_risk(spectrum, kernel, np.array([[h]]))

    if candidates is None:
        scales, risks = _search(risk, low, high, ratio)
        candidates = scales[:, None] * line.unit
    else:
        risks = np.array([risk(h) for h in candidates[:, 0] / line.unit])
    return _outcome(Bandwidth(candidates[0]), candidates, risks, np.log(line.unit))


def _best_shape(spectrum: Spectrum, start: float, high: float, full: bool) -> Array:
    """Cholesky factor of the Gaussian matrix of least risk, nearest to a round one."""
    d = spectrum.n_features
    below = np.tril_indices(d, -1) if full else (np.empty(0, int),) * 2

    def root(x: Array) -> Array:
        slant = np.eye(d)
        slant[below] = x[d:]
        return slant * np.exp(x[:d])

    unit = start**-d / spectrum.size  # the size of the variance term
    found = minimize(
        lambda x: _spectral_risk(spectrum, GAUSSIAN, root(x)) / unit,
        np.append(np.full(d, np.log(start)), np.zeros(len(below[0]))),
        bounds=[(np.log(min(spectrum.step, start)), np.log(high))] * d
        + [(-3, 3)] * len(below[0]),
        jac="3-point",
        options={"ftol": 1e-13, "gtol": 1e-7},
    )
    return root(found.x)


def select_on_cloud(
    cloud: Cloud, kernel: Kernel, full: bool, ratio: float, candidates: Array | None
) -> Selection:
    """For several features: the best shape where they are few, then multiples of it."""
    d, root, thinning = cloud.n_features, np.eye(cloud.n_features), 1.0
    high, low = 2 * cloud.reference, cloud.reference / 20
    scaled = None if candidates is None else candidates / cloud.shape.scale
    if d > MAX_BINNED:
        pairs = cloud.pairs()
        thinning = (pairs.size / cloud.sample.size) ** (1 / (d + 4))
        risk, low = partial(_paired_risk, pairs, kernel), max(low, np.exp(-500 / d))
    else:
        step = resolved_spectrum(cloud).step if scaled is None else scaled.min() / 2
        spectrum = cloud.spectrum(step / 2 if d == 2 else step)
        risk = partial(_spectral_risk, spectrum, kernel)
        if scaled is None:
            scales, risks = _search(
                lambda h: _spectral_risk(spectrum, GAUSSIAN, h * root),
                1.5 * spectrum.step,
                high,
                1.2,
            )
            root = _best_shape(spectrum, scales[np.argmin(risks)], 1.5 * high, full)
            low, high = min(max(1 / 3, spectrum.step / np.diag(root).min()), 1), 3
    if candidates is not None and scaled is not None:
        risks = np.array([risk(np.diag(h / thinning)) for h in scaled])
        return _outcome(cloud.shape, candidates, risks, cloud.shape.log_volume)
    scales, risks = _search(lambda scale: risk(scale * root), low, high, ratio)
    shape = cloud.to_bandwidth(root @ root.T)
    return _outcome(
        shape, np.outer(scales * thinning, shape.scale), risks, cloud.shape.log_volume
    )
