"""Rows as EM sees them: both of its steps are linear in 1, z and zz'."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from .._numerics.chunks import chunks
from .._typing import Array

# The products pay once there is a component for every so many columns; sooner in EM,
# which uses them again and again in single precision.
_COLUMNS_PER_COMPONENT = {False: 4, True: 12}
_MAX_PRODUCTS = 2**24


@cache
def _pairs(d: int) -> tuple[Array, Array, Array]:
    """The upper triangle of a matrix of size d + 1, and how often each entry occurs."""
    i, j = np.triu_indices(d + 1)
    return i, j, np.where(i == j, 1.0, 2.0)


@dataclass(eq=False)
class Moments:
    """Complete rows (n, d), each cell with a variance if it is spread over an interval."""

    Z: Array
    variances: Array | None = None

    @cached_property
    def _products(self) -> Array:
        n, d = self.Z.shape
        i, j, _ = _pairs(d)
        rows = np.ones((d + 1, n))
        rows[1:] = self.Z.T
        products = rows[i]
        products *= rows[j]
        if self.variances is not None:
            products[np.flatnonzero(i == j)[1:]] += self.variances.T
        return products

    @cached_property
    def _single_products(self) -> Array:
        return self._products.astype(np.float32)

    def _stored(self, n_components: int, single: bool) -> Array | None:
        n, d = self.Z.shape
        if (
            d > _COLUMNS_PER_COMPONENT[single] * (n_components + 1)
            or n * d * d > 2 * _MAX_PRODUCTS
        ):
            return None
        return self._single_products if single else self._products

    def distances(self, means: Array, precisions: Array, single: bool = False) -> Array:
        """Expected squared Mahalanobis distances (k, n); perhaps in ``single`` precision."""
        k, d = means.shape
        if (products := self._stored(k, single)) is None:
            out = np.empty((k, len(self.Z)))
            for part in chunks(k, self.Z.size, 2**18):
                offsets = self.Z - means[part, None]
                out[part] = np.vecdot(offsets @ precisions[part], offsets)
            if self.variances is not None:
                out += precisions.diagonal(axis1=1, axis2=2) @ self.variances.T
            return out
        form, linear = (
            np.empty((k, d + 1, d + 1)),
            np.vecdot(precisions, means[:, None]),
        )
        form[:, 0, 0] = np.vecdot(linear, means)
        form[:, 0, 1:], form[:, 1:, 1:] = -linear, precisions
        i, j, repeats = _pairs(d)
        out = (form[:, i, j] * repeats).astype(products.dtype, copy=False) @ products
        return np.maximum(out, 0, out=out)

    def sums(self, weights: Array, single: bool = False) -> tuple[Array, Array, Array]:
        """For weights (k, n): their totals, and the weighted means and scatter matrices."""
        k, d = len(weights), self.Z.shape[1]
        if (products := self._stored(k, single)) is None:
            totals = weights.sum(axis=1, dtype=float) + 1e-9
            first = weights @ self.Z
            scaled = (self.Z * np.sqrt(own)[:, None] for own in weights)
            second = np.array([rows.T @ rows for rows in scaled])
            if self.variances is not None:
                second += (weights @ self.variances)[:, None] * np.eye(d)
        else:
            i, j, _ = _pairs(d)
            sums = np.empty((k, d + 1, d + 1))
            weights = weights.astype(products.dtype, copy=False)
            sums[:, i, j] = sums[:, j, i] = weights @ products.T
            totals, first, second = (
                sums[:, 0, 0] + 1e-9,
                sums[:, 0, 1:],
                sums[:, 1:, 1:],
            )
        means = first / totals[:, None]
        return totals, means, second - means[:, :, None] * first[:, None]
