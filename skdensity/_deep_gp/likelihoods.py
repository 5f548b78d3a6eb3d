"""Log likelihoods of the network's output f, of shape (chains, points)."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._typing import Array


class Likelihood(Protocol):
    """What the posterior needs of a model of the data."""

    @property
    def size(self) -> float:
        """Effective number of rows."""

    def value(self, f: Array) -> Array:
        """Log likelihood of each chain, up to a constant."""

    def gradient(self, f: Array) -> Array:
        """Its gradient in f."""


def _log_masses(f: Array, log_weights: Array) -> Array:
    """Log of each point's part in the integral of ``exp(f)``, in double precision."""
    log_mass = f.astype(float) + log_weights
    log_mass -= log_mass.max(axis=1, keepdims=True)
    return log_mass - np.log(np.exp(log_mass).sum(axis=1, keepdims=True))


def _masses(f: Array, log_weights: Array, total: float) -> Array:
    mass = f + log_weights
    mass -= mass.max(axis=1, keepdims=True)
    np.exp(mass, out=mass)
    mass *= total / mass.sum(axis=1, keepdims=True)
    return mass


@dataclass(frozen=True, eq=False)
class PointCounts:
    """Rows counted at quadrature points: ``Σ counts f - size log Σ weights exp(f)``."""

    counts: Array
    log_weights: Array
    size: float

    def value(self, f: Array) -> Array:
        """Log likelihood of each chain."""
        return _log_masses(f, self.log_weights) @ self.counts

    def gradient(self, f: Array) -> Array:
        """Observed minus expected counts."""
        return self.counts - _masses(f, self.log_weights, self.size)


@dataclass(frozen=True, eq=False)
class IntervalCounts:
    """Rows known only by their bin: ``Σ counts log(mass of the bin)``.

    Attributes
    ----------
    counts : ndarray of shape (bins of axis 0, bins of axis 1)
    overlaps : pair of ndarray of shape (bins, nodes)
        For each axis, the fraction of each node's cell that lies in each bin. With one
        feature, axis 0 has one bin and one node.
    """

    counts: Array
    overlaps: tuple[Array, Array]
    log_weights: Array
    size: float

    def _in_bins(self, mass: Array) -> Array:
        first, second = self.overlaps
        mass = mass.reshape(len(mass), first.shape[1], second.shape[1])
        return first @ mass @ second.T + 1e-25

    def value(self, f: Array) -> Array:
        """Log likelihood of each chain."""
        bins = self._in_bins(np.exp(_log_masses(f, self.log_weights)))
        return (np.log(bins) * self.counts).sum(axis=(1, 2))

    def gradient(self, f: Array) -> Array:
        """Counts shared within each bin as the density suggests, minus expected ones."""
        first, second = self.overlaps
        mass = _masses(f, self.log_weights, 1)
        ratio = first.T @ (self.counts / self._in_bins(mass)) @ second
        return mass * (ratio.reshape(f.shape) - self.size)


@dataclass(frozen=True, eq=False)
class Bernoulli:
    """Labels with log odds f: ``Σ successes f - trials log(1 + exp(f))``."""

    successes: Array
    trials: Array
    size: float

    def value(self, f: Array) -> Array:
        """Log likelihood of each chain."""
        f = f.astype(float)
        return f @ self.successes - np.logaddexp(0, f) @ self.trials

    def gradient(self, f: Array) -> Array:
        """Observed minus expected successes."""
        return self.successes - self.trials / (1 + np.exp(-f))


@dataclass(frozen=True, eq=False)
class NoiseContrast:
    """Rows, which come first, told from the draws of a base measure that follow them.

    The odds of a row against a draw are ``size exp(f)`` over the sum of ``exp(f)`` on the
    draws. So a constant added to f changes nothing, and does not stiffen the dynamics.
    """

    counts: Array
    size: float

    def _odds(self, f: Array) -> Array:
        noise = f[:, len(self.counts) :]
        odds = np.exp((f - noise.max(axis=1, keepdims=True)).clip(-60, 60))
        odds *= self.size / odds[:, len(self.counts) :].sum(axis=1, keepdims=True)
        return odds

    def value(self, f: Array) -> Array:
        """Log likelihood of each chain."""
        rows, noise = np.split(self._odds(f.astype(float)), [len(self.counts)], axis=1)
        return -np.log1p(1 / rows) @ self.counts - np.log1p(noise).sum(axis=1)

    def gradient(self, f: Array) -> Array:
        """Observed minus expected rows, with their total taken off through the sum."""
        odds, n = self._odds(f), len(self.counts)
        gradient = 1 / (1 + odds)
        gradient[:, :n] *= self.counts
        gradient[:, n:] *= -odds[:, n:]
        gradient[:, n:] -= odds[:, n:] * (
            gradient.sum(axis=1, keepdims=True) / self.size
        )
        return gradient
