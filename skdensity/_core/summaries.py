"""The public summaries of a distribution, shared by estimators and frozen densities."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._distributions.base import Distribution
from .._distributions.boxes import box_probability
from .._distributions.modes import find_modes
from .._typing import Array
from .codecs import Times
from .schema import Schema
from .validation import check_number


class SummaryMethods:
    """Moments, modes, entropy and the mass of a box."""

    distribution_: Distribution
    feature_kinds_: list[str]
    _schema: Schema

    def _fitted(self) -> Distribution:
        return self.distribution_

    def _moments(self) -> tuple[Array, Array]:
        mean, covariance = self._fitted().moments()
        kinds = map(self._schema.label_kind, range(len(mean)))
        blank = np.array([np.nan if kind else 0 for kind in kinds])
        return mean + blank, covariance + blank + blank[:, None]

    def mean(self) -> Array:
        """Compute the mean of each feature.

        Moments are in closed form where the family has one. Otherwise they come from
        quadrature for one feature, and from 262,144 seeded draws for several.

        Returns
        -------
        ndarray of shape (n_features,)
            NaN for labels. Beside dates or durations, the dtype is object.
        """
        mean, schema = self._moments()[0], self._schema
        values = [
            schema.decode_values(j, np.array(x))[()] if isinstance(codec, Times) else x
            for j, (codec, x) in enumerate(
                zip(schema.codecs, mean.tolist(), strict=True)
            )
        ]
        numbers = all(isinstance(value, float) for value in values)
        return mean if numbers else np.array(values, dtype=object)

    def cov(self) -> Array:
        """Compute the covariance matrix.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            NaN for labels. Times count in days.
        """
        return self._moments()[1]

    def std(self) -> Array:
        """Compute the standard deviation of each feature.

        Returns
        -------
        ndarray of shape (n_features,)
            NaN for labels. Times count in days.
        """
        return np.sqrt(self.cov().diagonal())

    def entropy(self) -> float:
        """Compute minus the expected log density.

        Without a closed form it is a mean over 32,768 quantiles or seeded draws.

        Returns
        -------
        float
            The entropy, in nats.
        """
        return self._fitted().entropy()

    def modes(self, threshold: float = 0.02) -> Any:
        """Find the local maxima of the density.

        With several features they are climbed to from seeded draws, so one that holds
        next to no mass may be missed, and there are at most 64.

        Parameters
        ----------
        threshold : float, default=0.02
            Leave out those lower than this share of the highest.

        Returns
        -------
        ndarray or data frame of shape (n_modes, n_features)
            The highest first, in the form that `sample` has by default.
        """
        law, threshold = self._fitted(), check_number("threshold", threshold, 0, 1)
        kinds = np.array(self.feature_kinds_)
        movable = (kinds == "continuous") | (kinds == "inflated")
        X = find_modes(law, movable, kinds != "categorical")
        heights = law.log_pdf(X)
        return self._schema.decode(X[np.exp(heights - heights[0]) >= threshold])

    def probability(self, low: Any = None, high: Any = None) -> float:
        """Compute the mass of a box, with its sides included.

        It is as exact as `cdf` for one or two limited features. For more it comes from
        seeded draws, with a standard error of at most 0.001.

        Parameters
        ----------
        low, high : value, sequence of n_features values, or dict by column
            The corners. None, or a column that a dict leaves out, is an open side. The
            same label on both sides selects that label.

        Returns
        -------
        float
            The probability.
        """
        law = self._fitted()
        low, high = (
            self._corner("low", low, -np.inf),
            self._corner("high", high, np.inf),
        )
        if np.any(low > high):
            raise ValueError("probability needs low <= high for every feature.")
        return box_probability(law, low, high)

    def _corner(self, name: str, given: Any, open_side: float) -> Array:
        schema = self._schema
        if isinstance(given, Mapping):
            given = schema.per_feature(given, None)
        elif np.ndim(given) == 0:
            given = [given] * len(schema)
        if len(given) != len(schema):
            raise ValueError(
                f"{name} must have one value for each of the {len(schema)} features; got "
                f"{given!r}."
            )
        corner = np.concatenate(
            [schema.encode_values(j, [v]) for j, v in enumerate(given)]
        )
        return np.where(np.isnan(corner), open_side, corner)
