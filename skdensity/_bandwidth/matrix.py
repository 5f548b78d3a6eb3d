"""Plug-in selection of a diagonal or a full bandwidth matrix."""

from math import exp, log

import numpy as np
from scipy.linalg import eigh

from .._typing import Array
from . import plugin
from .multivariate import MAX_BINNED, Multivariate
from .result import Selection
from .spectrum import Spectrum
from .univariate import FINE_STRUCTURE, RULES, SILVERMAN, least_bandwidth

#: How much of its log distance from the normal reference a matrix keeps, by that distance:
#: a quarter where noise explains it, and all where it cannot. Tuned on normal samples.
_TRUST = (0.2625, 0.6), (0.25, 1)


def minimize_amise(spectrum: Spectrum, log_pilot: float, full: bool) -> Array:
    """The matrix of least asymptotic error, which is convex in it: by Newton's method."""
    d, omega, size = spectrum.n_features, spectrum.omega, spectrum.size
    rows, columns = np.triu_indices(d) if full else np.diag_indices(d)
    basis, k = np.zeros((len(rows), d, d)), np.arange(len(rows))
    basis[k, rows, columns] = basis[k, columns, rows] = 1
    forms = omega[rows] * omega[columns] * (1 + (rows != columns))[:, None]
    exponent = -0.5 * exp(2 * log_pilot) * (omega**2).sum(axis=0)
    power = spectrum.power * spectrum.volume * np.exp(exponent.clip(-200))
    bias = (forms * power) @ forms.T
    # A flat direction would otherwise get an infinite bandwidth.
    bias += 1e-5 * np.trace(bias) * np.eye(len(bias))
    log_h = plugin.best_bandwidth(spectrum.log_roughness(2, log_pilot), size, d)
    x = (rows == columns) * exp(2 * log_h)
    for _ in range(100):
        matrix = np.tensordot(x, basis, 1)
        variance = 1 / (size * np.sqrt(np.linalg.det(4 * np.pi * matrix)))
        relative = np.linalg.inv(matrix) @ basis
        traces = np.trace(relative, axis1=1, axis2=2)
        products = np.einsum("kab,lba->kl", relative, relative)
        hessian = variance * (np.outer(traces, traces) / 2 + products) + bias
        step = np.linalg.solve(hessian, variance * traces - bias @ x)
        change = np.abs(np.linalg.eigvals(np.tensordot(step, relative, 1))).max()
        x = x + step / max(1, 2 * change)  # stays positive definite
        if change < 1e-9:
            break
    return np.tensordot(x, basis, 1)


def _pilot_for(spectrum: Spectrum, log_h: float) -> float:
    """The pilot at which the estimate of R_2 makes that bandwidth the best."""
    pilots = np.linspace(log(1.2 * spectrum.step), log_h + 2, 64)
    roughness = spectrum.log_roughness(2, pilots)
    implied = plugin.best_bandwidth(roughness, spectrum.size, spectrum.n_features)
    return float(np.interp(log_h, implied, pilots))


def resolved_spectrum(data: Multivariate) -> Spectrum:
    """A spectrum on a grid that is fine enough for the data."""
    step = data.reference / (6 if data.n_features == 2 else 2.5)
    high = log(2 * data.reference)
    for _ in range(4):
        spectrum = data.spectrum(step)
        log_h = plugin.improved_sheather_jones(spectrum, log(spectrum.step), high)
        if log_h > log(1.1 * spectrum.step):
            break
        step = spectrum.step / 4
    return spectrum


def _toward_normal(matrix: Array, reference: float) -> Array:
    """Shrink a matrix towards the normal reference, where noise explains their difference."""
    eigenvalues, vectors = np.linalg.eigh(matrix / reference**2)
    trust = np.interp(np.abs(np.log(eigenvalues)).max(), *_TRUST)
    return reference**2 * (vectors * eigenvalues**trust) @ vectors.T


def _direct(data: Multivariate, spectrum: Spectrum) -> Array:
    """The two-stage direct plug-in, with one pilot for all directions."""
    full = data.is_full
    left = None if full else data.covariance.correlation
    # Halfway to the correlated reference: all the way undersmooths at practical sizes.
    excess = 0.0 if left is None else plugin.correlation_roughness(left) / 2
    return minimize_amise(spectrum, plugin.direct_pilot(spectrum, 2, excess), full)


def _fixed_point(spectrum: Spectrum, matrix: Array, high: float, full: bool) -> Array:
    """The improved Sheather-Jones matrix, with pilots of the shape that it selects."""
    for _ in range(3):
        root = np.linalg.cholesky(matrix / np.linalg.det(matrix) ** (1 / len(matrix)))
        shaped = spectrum.seen_through(root)
        log_h = plugin.improved_sheather_jones(shaped, log(shaped.step), high)
        log_h = min(log_h, plugin.direct(shaped))
        matrix = root @ minimize_amise(shaped, _pilot_for(shaped, log_h), full) @ root.T
    return matrix


def _binned(data: Multivariate, method: str) -> Selection:
    spectrum, high, full = (
        resolved_spectrum(data),
        log(2 * data.reference),
        data.is_full,
    )
    if method not in {"auto", "direct"}:
        log_h = plugin.by_method(spectrum, method, log(spectrum.step), high)
        matrix = minimize_amise(spectrum, _pilot_for(spectrum, log_h), full)
        return Selection(data.to_bandwidth(matrix))
    matrix = _direct(data, spectrum)
    if method == "auto":
        fine = _fixed_point(spectrum, matrix, high, full)
        if eigh(fine, matrix, eigvals_only=True)[0] < FINE_STRUCTURE**2:
            matrix = fine
        elif full:
            matrix = _toward_normal(matrix, data.reference)
    return Selection(data.to_bandwidth(matrix))


def select_matrix(data: Multivariate, method: str) -> Selection:
    """A Gaussian kernel's bandwidth.

    Beyond three features the shape is the covariance's, and only its scale is selected.
    """
    if method in RULES:
        factor = SILVERMAN if method == "silverman" else 1
        return Selection(data.shape * (factor * data.reference))
    if method == "auto":
        found = (
            _binned(data, method).bandwidth
            if data.n_features <= MAX_BINNED
            else data.shape * data.likeliest[0]
        )
        if least := least_bandwidth(data.sample.n_effective, data.n_features):
            found = found.at_least(data.to_bandwidth(data.covariance.matrix()) * least)
        return Selection(found)
    if data.n_features <= MAX_BINNED:
        return _binned(data, method)
    pairs = data.pairs()
    low, high = log(data.reference / 30), log(2 * data.reference / pairs.thinning)
    log_h = plugin.by_method(pairs, method, low, high)
    return Selection(data.shape * (exp(log_h) * pairs.thinning))
