"""The Parzen estimate: one kernel on each row, folded onto the support."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from .._data.layout import patterns
from .._data.scaling import Bandwidth
from .._data.support import Support
from .._distributions.base import (
    Distribution,
    draw_indices,
    no_density_at,
    weighted_moments,
)
from .._distributions.conditionals import (
    Batched,
    Conditionals,
    KernelConditionals,
    without_feature,
)
from .._numerics.caches import without_caches
from .._numerics.chunks import chunks
from .._numerics.logs import UNDERFLOW
from .._sums import blocked
from .._sums.centers import Centers
from .._sums.choose import Engine, KernelSum
from .._sums.cumulative import cumulative, has_fast_cumulative
from .._sums.folding import folded_log_sum, has_few_images
from .._typing import Array
from ..exceptions import UnsupportedError
from ..kernels import GAUSSIAN

# Beyond this many terms, a few seconds' worth, the cdf comes from draws instead.
_MAX_CDF_TERMS = 10**8


@dataclass(frozen=True, eq=False)
class KernelMixture(Distribution):
    """The law of ``support.fold(point + kernel noise)``, for a point drawn by weight."""

    centers: Centers
    support: Support
    engine: Engine

    def __getstate__(self) -> dict[str, object]:
        return without_caches(self)

    @cached_property
    def total(self) -> KernelSum:
        """The sum of the kernels, before folding."""
        return KernelSum(self.centers, self.engine)

    def log_pdf(self, X: Array) -> Array:
        """Log density, within the engine's tolerance."""
        out = folded_log_sum(self.total, X, self.support)
        out -= np.log(self.centers.total) + self.centers.bandwidth.log_volume
        return out

    def widen(self, factor: float) -> Self:
        """The same mixture with its bandwidth multiplied."""
        wider = replace(self.centers, bandwidth=self.centers.bandwidth * factor)
        return replace(self, centers=wider)

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        centers = self.centers
        if centers.weights is None:
            rows = rng.integers(len(centers), size=n)
        else:
            rows = draw_indices(centers.weights, n, rng)
        return self.sample_around(rows, rng)

    def sample_around(self, rows: Array, rng: np.random.Generator) -> Array:
        """One draw from the kernel of each of these rows."""
        centers, shape = self.centers, (len(rows), self.n_features)
        X = centers.bandwidth.color(centers.kernel.sample(shape, rng))
        if centers.scales is not None:
            X *= centers.scales[rows, None]
        X += centers.points.take(rows, axis=0)
        return self.support.fold(X)

    def cdf(self, X: Array) -> Array:
        """Mass at or below each row: in closed form where the kernel has one."""
        centers, support = self.centers, self.support
        separable = centers.bandwidth.correlation is None
        affordable = centers.points.size * len(X) <= _MAX_CDF_TERMS
        closed_form = has_fast_cumulative(centers) or (separable and affordable)
        if closed_form and has_few_images(centers, support):
            return cumulative(centers, X, support) / centers.total
        return super().cdf(X)

    def ends(self) -> tuple[float, float]:
        """The ends of the range on which the density is positive."""
        low, high = self.support.low[0], self.support.high[0]
        centers, x = self.centers, self.centers.points[:, 0]
        radius = centers.kernel.radius * centers.bandwidth.scale[0] * centers.row_scales
        first, last = np.min(x - radius), np.max(x + radius)
        if self.support.periodic[0] and (first < low or last > high):
            return low, high
        return max(low, first), min(high, last)

    def knots(self) -> Array:
        """Points half a bandwidth apart wherever there is mass, and a kernel's kinks."""
        kernel, h = self.centers.kernel, self.centers.bandwidth.scale[0]
        origin, parts = self.centers.origin[0], []
        for band in self.centers.bands:
            x, step = band.points[:, 0], band.scale_range[0] * h / 2
            reach = band.extent(40.0)[0]
            # One point stands for all those in a cell as wide as a kernel's reach.
            cells = np.floor(band.whitened[:, 0] / (reach / h))
            leaders = x[np.flatnonzero(np.diff(cells, prepend=-np.inf))]
            leaders -= np.fmod(leaders - origin, step)
            offsets = np.arange(-reach // step - 1, 2 * reach // step + 3) * step
            parts.append(np.add.outer(leaders, offsets).ravel())
            if kernel != GAUSSIAN and len(band) <= 4096:
                radius = min(kernel.radius, 8) * h * band.row_scales
                parts += [x - radius, x, x + radius]
        folded = self.support.fold(np.concatenate(parts)[:, None])[:, 0]
        knots = np.concatenate([folded, self.support.low, self.support.high])
        return np.unique(knots[np.isfinite(knots)])

    def squared_norm(self) -> float:
        """Integral of the squared density: a convolution, for Gaussians of one shape."""
        centers = self.centers
        alike = centers.bandwidth.correlation is None or not self.support.has_bounds
        if centers.kernel != GAUSSIAN or centers.scales is not None or not alike:
            return super().squared_norm()
        points = self.support.fold(centers.points)
        density = np.exp(self.widen(np.sqrt(2)).log_pdf(points))
        return float(np.average(density, weights=centers.weights))

    def affine_image(self, origin: Array, matrix: Array) -> Self | None:
        """Law of ``(x - origin) @ matrix``, for Gaussian kernels without bounds."""
        if self.support.has_bounds or self.centers.kernel != GAUSSIAN:
            return None
        root = self.centers.bandwidth.color(np.eye(self.n_features)) @ matrix
        centers = replace(
            self.centers,
            points=(self.centers.points - origin) @ matrix,
            bandwidth=Bandwidth.from_matrix(root.T @ root),
            column=None,
        )
        return replace(self, centers=centers)

    def _projected(self, features: Array) -> Centers:
        """The centers on some features alone."""
        centers = self.centers
        leading = np.array_equal(features, np.arange(len(features)))
        separable = centers.bandwidth.correlation is None
        if not (centers.kernel == GAUSSIAN or separable or leading):
            raise UnsupportedError(
                f"With a full bandwidth matrix, the {centers.kernel.name} kernel has a closed "
                "form for the leading features only, in order. Use the Gaussian kernel or "
                "one bandwidth per feature, or reorder the columns."
            )
        points, bandwidth = centers.points[:, features], centers.bandwidth[features]
        return replace(centers, points=points, bandwidth=bandwidth)

    def _on(self, features: Array, centers: Centers) -> "KernelMixture":
        """A mixture on some features, where another engine may be the one that serves."""
        engine = replace(self.engine, algorithm="auto")
        return KernelMixture(centers, self.support[features], engine)

    def marginal(self, features: Array) -> Distribution:
        """The mixture on those features."""
        return self._on(features, self._projected(features))

    def conditional(self, features: Array, values: Array) -> Distribution:
        """The mixture with each row weighed by its kernel at the values, and shifted."""
        law = self.given(features, values)[2]
        assert law is not None
        return law

    def given(
        self, features: Array, values: Array
    ) -> tuple[Array, Array, "KernelMixture | None"]:
        """The conditional's rows and weights; and its law, if any feature is left."""
        centers, free = self.centers, self.others(features)
        fixed, support = self._projected(features), self.support[features]
        points, correlation = centers.points[:, free], centers.bandwidth.correlation
        bandwidth = centers.bandwidth[free if len(free) else features]
        if correlation is None or not len(free):
            log_weights = blocked.folded_terms(fixed, values[None], support)[0]
        else:
            cross = correlation[np.ix_(features, free)]
            slopes = np.linalg.solve(correlation[np.ix_(features, features)], cross)
            images = np.vstack(blocked.all_images(fixed, values[None], support))
            log_weights = blocked.log_terms(fixed, images).ravel()
            unit = Bandwidth(fixed.bandwidth.scale)
            shifts = np.vstack([unit.whiten(fixed.points, v) @ slopes for v in images])
            points = np.tile(points, (len(images), 1)) - shifts * bandwidth.scale
            residual = correlation[np.ix_(free, free)] - cross.T @ slopes
            bandwidth = Bandwidth.from_matrix(residual, bandwidth.scale)
        if np.isneginf(log_weights.max()):
            raise no_density_at(values)
        kept = np.flatnonzero(log_weights >= log_weights.max() + UNDERFLOW)
        weights = np.exp(log_weights[kept] - log_weights.max())
        rows = kept % len(centers)
        if not len(free):
            return rows, weights, None
        scales = None if centers.scales is None else centers.scales[rows]
        rest = Centers(points[kept], centers.kernel, bandwidth, weights, scales)
        return rows, weights, self._on(free, rest)

    def has_simple_conditionals(self, feature: int) -> bool:
        """Whether each row's kernel, given the other features, is one kernel again."""
        if self.centers.bandwidth.correlation is None:
            return not self.support.bounded[feature]
        return self.centers.kernel == GAUSSIAN and not self.support.has_bounds

    def conditionals(self, X: Array, feature: int) -> Conditionals:
        """For each row, the mixture of one feature given the other cells."""
        if self.n_features == 1 or not self.has_simple_conditionals(feature):
            return super().conditionals(X, feature)

        def build(rows: Array) -> Conditionals:
            zeros = np.zeros((len(rows), len(self.centers)))
            return self.weigh_rows(without_feature(self, rows, feature), feature, zeros)

        return Batched.over(build, X, len(self.centers))

    def weigh_rows(self, X: Array, feature: int, log_factors: Array) -> Conditionals:
        """The `conditionals`, with the weights (m, n) multiplied by these factors."""
        centers, correlation = self.centers, self.centers.bandwidth.correlation
        locations = np.tile(centers.points[:, feature], (len(X), 1))
        widths = np.full((len(X), 1), h := centers.bandwidth.scale[feature])
        for rows, given in patterns(X):
            if not len(given):
                log_factors[rows] += np.log(centers.row_weights)
                continue
            fixed, values = self._projected(given), X[rows][:, given]
            for part in chunks(len(rows), len(centers), blocked.BLOCK):
                log_factors[rows[part]] += blocked.folded_terms(
                    fixed, values[part], self.support[given]
                )
            if correlation is not None:
                cross = correlation[given, feature]
                slopes = np.linalg.solve(correlation[np.ix_(given, given)], cross)
                widths[rows] *= np.sqrt(1 - slopes @ cross)
                slopes *= h / fixed.bandwidth.scale
                ours, theirs = (
                    (A - fixed.origin) @ slopes for A in (values, fixed.points)
                )
                locations[rows] += ours[:, None] - theirs
        scales = np.broadcast_to(widths * centers.row_scales, locations.shape)
        return KernelConditionals(
            centers.kernel, softmax(log_factors, axis=1), locations, scales
        )

    def moments(self) -> tuple[Array, Array]:
        """The rows' mean, and their covariance plus the kernels'; unless they are folded."""
        if self.support.has_bounds:
            return super().moments()
        centers = self.centers
        mean, covariance = weighted_moments(centers.points, centers.weights)
        squares = np.broadcast_to(centers.row_scales, len(centers)) ** 2
        inflation = np.average(squares, weights=centers.weights)
        return mean, covariance + inflation * centers.bandwidth.matrix()
