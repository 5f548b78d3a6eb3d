"""Every default size: run lengths, quadrature, bases and hyperpriors.

All are tuned: for one and two features on the densities of `skdensity.datasets`, and for
more on real tables.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .._typing import Array
from .hmc import Run
from .layers import Hyperprior, Layer
from .network import Network
from .processes import expand

MAX_FEATURES = 100
#: Default runs by number of features, 3 standing for more. The default number of
#: chains is also the number that advance together, in one process.
DENSITY_RUNS = {1: Run(8, 72, 112, 40), 2: Run(4, 100, 90, 30), 3: Run(4, 60, 60, 16)}
CLASSIFIER_RUN = Run(4, 100, 100, 24)
#: The classifier's default `max_rows`.
CLASSIFIER_ROWS = 4096
#: Nodes on each axis of the first layer.
FIRST_NODES = {1: 256, 2: 56, 3: 64}
#: Nodes on each axis of the tables that predictions are read from.
FINE_NODES = {1: 1025, 2: 145}
#: The same for a credible band, which is rougher than a mean.
BAND_NODES = {1: 1025, 2: 289}
#: Most draws that a fitted model keeps, by number of features.
KEPT_DRAWS = {1: 400, 2: 200, 3: 100}


@dataclass(frozen=True)
class Units:
    """The prior of a layer's units, and the functions per axis that expand them."""

    hyperprior: Hyperprior
    n_functions: int
    reach: float


# By the number of inputs of the layer, 3 standing for more.
HIDDEN = {
    1: Units(Hyperprior((0.06, 0.9), (0.6, 0.7), (0.15, 0.5, 0)), 39, 1.5),
    2: Units(Hyperprior((0.08, 1.0), (1.0, 0.5), (0.2, 0.4, 0.2)), 13, 1.5),
    3: Units(Hyperprior((0.04, 1.0), (1.0, 0.5), (0.1, 0.4, 0.15)), 9, 1.5),
}
# The last layer of a density, on a grid, by the number of features; of a density
# that tilts a base measure; and of a classifier.
LOG_DENSITY = {
    1: Units(Hyperprior((0.8, 1.8), (0.4, 1.0), (0, 3, 25)), 87, 1.25),
    2: Units(Hyperprior((2.0, 1.3), (0.4, 1.0), (0, 5, 20)), 81, 1.25),
}
LOG_TILT = Units(Hyperprior((0.15, 1.0), (0.3, 0.7), (0, 0.3, 0.5)), 49, 1.25)
LOG_ODDS = Units(Hyperprior((2.0, 1.0), (0.6, 0.7), (2, 10, 3)), 21, 1.25)
# The part of its range that a unit with inputs of its own leaves to all the others.
_OTHER_INPUTS = 0.1
# Functions per axis of a last layer that is the only one, or that has two inputs.
_ALONE = {1: 129, 2: 29, 3: 25}
_JOINT = 17
_LATER_NODES = {1: 192, 2: 48}


def density_widths(n_features: int) -> tuple[int, ...]:
    """The hidden layers of ``"auto"`` for a density."""
    return (3,) if n_features == 2 else (int(np.clip(n_features, 1, 12)),)


def classifier_widths(n_features: int) -> tuple[int, ...]:
    """The same for a classifier, which need not explain every direction."""
    return (1,) if n_features == 1 else (3,)


def n_noise_points(n_rows: int) -> int:
    """Draws of the base measure that the rows are told from."""
    return max(min(2 * n_rows, 4096), n_rows // 2, 2048)


@dataclass(frozen=True)
class Architecture:
    """What the user chooses of the prior."""

    widths: tuple[int, ...]
    family: str
    smoothness: float
    derivative_bound: float

    def build(
        self,
        n_features: int,
        output: Units,
        dtype: type = np.float32,
        nodes: list[Array] | None = None,
    ) -> Network:
        """Make the network, given the prior of its last layer and its first nodes."""
        layers: list[Layer] = []
        for n_inputs, n_units in pairwise((n_features, *self.widths, 1)):
            first, hidden = not layers, len(layers) < len(self.widths)
            kind, n_axes = min(n_inputs, 3), 2 if n_inputs == 2 else 1
            if hidden:
                units = _summed(HIDDEN[kind], n_inputs // n_axes)
            elif first:
                units = replace(output, n_functions=_ALONE[kind])
            else:
                units = replace(output, n_functions=_JOINT) if n_axes == 2 else output
            n_nodes = FIRST_NODES[kind] if first else _LATER_NODES[n_axes]
            axes = nodes if first and nodes else [np.linspace(-1, 1, n_nodes)] * n_axes
            process = expand(
                self.family, self.smoothness, axes, units.n_functions, units.reach
            )
            layers.append(
                Layer.build(
                    *(n_inputs, n_units, axes, process, units.hyperprior),
                    bounded=hidden,
                    derivative_bound=np.inf if first else self.derivative_bound,
                    dtype=dtype,
                )
            )
        return Network(layers)


def with_own_inputs(network: Network) -> Network:
    """Give each additive unit of the first layer inputs of its own, in turn.

    They share the unit's range, and the other inputs a small part of it. With equal parts
    no unit could follow one feature closely, and chains would not agree on what does.
    """
    first, *later = network.layers
    if not later or len(first.nodes) == 2:
        return network
    width, d = first.n_units, first.n_inputs
    own = np.arange(d) % width == np.arange(width)[:, None] % d
    gains = np.where(own, d / own.sum(axis=1, keepdims=True), _OTHER_INPUTS)
    return Network([replace(first, gains=gains), *later])


def _summed(units: Units, n_parts: int) -> Units:
    """Scale down processes that are summed: their extremes add up, within one bound."""
    prior, fraction = units.hyperprior, 1 / n_parts
    constant, linear, square = (fraction * sd for sd in prior.trend)
    amplitude = (fraction * prior.amplitude[0], prior.amplitude[1])
    trend = (constant, linear, square)
    return replace(units, hyperprior=Hyperprior(amplitude, prior.length, trend))
