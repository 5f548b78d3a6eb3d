"""A convex mixture of any distributions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._data.support import Support
from .._typing import Array
from .base import Distribution


@dataclass(eq=False)
class Mixture(Distribution):
    """Components with positive weights that sum to 1."""

    weights: Array
    components: Sequence[Distribution]

    def __post_init__(self) -> None:
        supports = [part.support for part in self.components]
        self.support = Support(
            np.min([support.low for support in supports], axis=0),
            np.max([support.high for support in supports], axis=0),
            np.all([support.periodic for support in supports], axis=0),
        )

    def log_pdf(self, X: Array) -> Array:
        """Log density, of shape (m,)."""
        terms = np.array([part.log_pdf(X) for part in self.components])
        return np.logaddexp.reduce(terms + np.log(self.weights)[:, None])

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row."""
        return self.weights @ [part.cdf(X) for part in self.components]

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws, of shape (n, d)."""
        sizes = rng.multinomial(n, self.weights)
        draws = [np.empty((0, self.n_features))] + [
            part.sample(int(size), rng)
            for part, size in zip(self.components, sizes, strict=True)
            if size
        ]
        return np.concatenate(draws)[rng.permutation(n)]

    def knots(self) -> Array:
        """The knots of every component."""
        return np.unique(np.concatenate([part.knots() for part in self.components]))

    def ends(self) -> tuple[float, float]:
        """The outermost ends of the components."""
        lows, highs = zip(*(part.ends() for part in self.components), strict=True)
        return min(lows), max(highs)

    def marginal(self, features: Array) -> "Mixture":
        """Law of these distinct features, in that order."""
        parts = [part.marginal(features) for part in self.components]
        return Mixture(self.weights, parts)

    def conditional(self, features: Array, values: Array) -> "Mixture":
        """The components' conditionals, weighted by Bayes' rule."""
        evidence = np.log(self.weights) + [
            part.marginal(features).log_pdf(values[None])[0] for part in self.components
        ]
        if np.isneginf(evidence).all():
            raise ValueError(
                f"Cannot condition on {values.tolist()}: the density is 0 there. "
                "Choose values nearer to the data."
            )
        weights = softmax(evidence)
        kept = np.flatnonzero(weights).tolist()
        parts = [self.components[k].conditional(features, values) for k in kept]
        return Mixture(weights[kept], parts)
