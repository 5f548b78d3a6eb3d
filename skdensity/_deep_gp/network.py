"""The composition of layers, as a function of a state whose prior is N(0, I).

A state holds the standardised coefficients of every process, then their standardised
log amplitudes, then their standardised log lengths. Each row of an array is one state.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from .._numerics.chunks import chunks
from .._numerics.logs import log_sum_exp
from .._typing import Array
from .layers import Adjoint, Layer

Pullback = Callable[[Array], Array]


class Pass(NamedTuple):
    """What a run through the network gives.

    Attributes
    ----------
    outputs : list of ndarray of shape (chains, units, points)
        The values of each layer.
    pullback : callable
        Takes a gradient in the last output, (chains, points), to the states.
    normal : ndarray of shape (chains, size) or None
        Outward normal of the broken constraints; a zero row, or None, if they all hold.
    """

    outputs: list[Array]
    pullback: Pullback
    normal: Array | None


class _Scales(NamedTuple):
    """How the sd of each term depends on the scales of its process.

    With a and l the standardised log amplitude and log length,
    ``log sd = level + by_amplitude a + by_length l - power log(kappa² + omega2)`` and
    ``log kappa² = log_kappa2 + kappa_by_length l``.
    """

    level: Array
    by_amplitude: Array
    by_length: Array
    power: Array
    omega2: Array
    log_kappa2: Array
    kappa_by_length: Array


def _scales(layer: Layer) -> Array:
    """The rows of `_Scales` for one layer."""
    process, n_trend = layer.process, len(layer.trend_sd)
    amplitude, amplitude_sd = layer.hyperprior.amplitude
    length, length_sd = layer.hyperprior.length
    log_kappa2 = np.log(2 * (process.decay or 1) / length**2)
    one = np.zeros((len(_Scales._fields), layer.shape[2]))
    one[0, :n_trend] = np.log(layer.trend_sd)
    one[:, n_trend:] = np.broadcast_arrays(
        np.log(amplitude) + process.log_sd + process.decay * log_kappa2 / 2,
        *(amplitude_sd, -process.decay * length_sd, process.power, process.omega2),
        *(log_kappa2, -2 * length_sd),
    )
    rows = np.tile(one, prod(layer.shape[:2]))
    rows[0] += np.log(np.broadcast_to(layer.gains, layer.shape[:2])).repeat(
        one.shape[1]
    )
    return rows


@dataclass(frozen=True, eq=False)
class Network:
    """Layers from the cube [-1, 1]^d to one real number."""

    layers: list[Layer]

    @property
    def dtype(self) -> np.dtype:
        """Precision of the computation."""
        return self.layers[0].functions[0].dtype

    @cached_property
    def slices(self) -> list[slice]:
        """Where each layer's coefficients are in a state."""
        ends = np.cumsum([0] + [prod(layer.shape) for layer in self.layers]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def _lengths(self) -> Array:
        """Number of terms of each process."""
        shapes = np.array([layer.shape for layer in self.layers])
        return np.repeat(shapes[:, 2], shapes[:, 0] * shapes[:, 1])

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self._lengths) - self._lengths

    @cached_property
    def _scales(self) -> _Scales:
        rows = np.hstack([_scales(layer) for layer in self.layers])
        return _Scales(*rows.astype(self.dtype))

    @property
    def size(self) -> int:
        """Length of a state."""
        return self.slices[-1].stop + 2 * len(self._lengths)

    @property
    def hidden(self) -> Array:
        """Whether each coordinate of a state belongs to a hidden layer."""
        in_coefficients = np.arange(self.slices[-1].stop) < self.slices[-1].start
        return np.concatenate([in_coefficients, *[in_coefficients[self._starts]] * 2])

    def coefficients(self, states: Array) -> tuple[Array, Pullback]:
        """The coefficients of all layers, and the pullback of a gradient in them."""
        s, n_terms = self._scales, self.slices[-1].stop
        hyper = states[:, n_terms:].reshape(len(states), 2, -1)
        amplitude, length = hyper.swapaxes(0, 1).repeat(self._lengths, axis=2)
        kappa2 = np.exp(s.log_kappa2 + s.kappa_by_length * length)
        total = kappa2 + s.omega2
        log_sd = s.level + s.by_amplitude * amplitude + s.by_length * length
        sd = np.exp(log_sd - s.power * np.log(total))
        coefficients = sd * states[:, :n_terms]

        def pullback(gradient: Array) -> Array:
            in_log_sd = gradient * coefficients
            by_length = s.by_length - s.power * s.kappa_by_length * kappa2 / total
            return np.concatenate(
                [
                    gradient * sd,
                    np.add.reduceat(in_log_sd * s.by_amplitude, self._starts, axis=1),
                    np.add.reduceat(in_log_sd * by_length, self._starts, axis=1),
                ],
                axis=1,
            )

        return coefficients, pullback

    def run(self, states: Array, features: Array | None = None) -> Pass:
        """Evaluate at the points of the first layer's ``features``, or at its nodes."""
        coefficients, to_states = self.coefficients(states)
        first, n_chains = self.layers[0], len(states)
        outputs: list[Array] = []
        adjoints: list[Adjoint] = []
        normals = []
        for layer, part in zip(self.layers, self.slices, strict=True):
            own = coefficients[:, part].reshape(n_chains, *layer.shape)
            tables = layer.tables(own)
            if outputs:
                slopes = layer.slopes(tables)
                values, adjoint = layer.compose(tables, slopes, outputs[-1])
                adjoints.append(adjoint)
                normals.append((layer, part, layer.slope_violation(slopes)))
            elif features is None:
                values = tables[:, :, 0]
            else:
                values = own.reshape(-1, len(features)) @ features
                values = values.reshape(n_chains, layer.n_units, -1)
            if (outside := layer.value_violation(tables)) is not None:
                values = np.fmin(np.fmax(values, -1), 1)  # unlike clip, removes NaN
                normals.append((layer, part, outside))
            outputs.append(values)

        def pullback(gradient: Array) -> Array:
            gradient, parts = gradient[:, None], []
            for layer, adjoint in zip(self.layers[:0:-1], adjoints[::-1], strict=True):
                in_tables, gradient = adjoint(gradient)
                parts.append(layer.tables_adjoint(in_tables))
            if features is None:
                parts.append(first.tables_adjoint(gradient))
            else:
                rows = gradient.reshape(-1, features.shape[1]) @ features.T
                parts.append(rows.reshape(n_chains, -1))
            return to_states(np.concatenate(parts[::-1], axis=1))

        normal = None
        for layer, part, outside in normals:
            if outside is not None:
                normal = np.zeros_like(coefficients) if normal is None else normal
                normal[:, part] += layer.tables_adjoint(outside)
        return Pass(outputs, pullback, None if normal is None else to_states(normal))

    def blocks(
        self, states: Array, U: Array, layer: int = -1
    ) -> Iterator[tuple[slice, Array]]:
        """Yield rows of U, and a layer's values (states, units, rows) at them."""
        width = max(prod(each.shape[:2]) for each in self.layers)
        for rows in chunks(len(U), max(len(states), 256), 2**20):
            features = self.layers[0].features(U[rows])
            groups = chunks(len(states), width * max(features.shape[1], 1024), 2**17)
            values = [self.run(states[g], features).outputs[layer] for g in groups]
            yield rows, np.concatenate(values)

    def outputs(self, states: Array, U: Array) -> Array:
        """The last layer's value f, of shape (states, points)."""
        parts = [f[:, 0] for _, f in self.blocks(states, U)]
        return np.hstack([np.empty((len(states), 0)), *parts])

    def log_integrals(self, states: Array, U: Array, log_weights: Array) -> Array:
        """For each state, the log of the weighted sum of ``exp(f)`` over the points."""
        blocks = self.blocks(states, U)
        parts = [
            log_sum_exp(f[:, 0] + log_weights[rows].astype(float)) for rows, f in blocks
        ]
        return np.logaddexp.reduce(parts)

    def log_sums(self, states: Array, U: Array, log_weights: Array) -> Array:
        """For each point, the log of the weighted sum of ``exp(f)`` over the states."""
        out = np.empty(len(U))
        for rows, f in self.blocks(states, U):
            out[rows] = log_sum_exp(f[:, 0] + log_weights[:, None], 0)
        return out

    @property
    def origin(self) -> Array:
        """The features of the centre of the cube, for runs that need no point."""
        return self.layers[0].features(np.zeros((1, self.layers[0].n_inputs)))

    def violation(self, states: Array) -> Array | None:
        """The normal of the broken constraints, as in `Pass`."""
        return self.run(states, self.origin).normal

    def feasible(self, states: Array) -> Array:
        """Whether each state meets every constraint."""
        normal = self.violation(states)
        if normal is None:
            return np.ones(len(states), bool)
        return np.count_nonzero(normal, axis=1) == 0
