"""Read a fitted transformer as a change of variables, or refuse it."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer

from .._data.findings import Findings, collinear_features
from .._data.sample import Sample
from .._data.support import Support
from .._data.table import Table
from .._distributions.affine import Affine
from .._distributions.base import Distribution
from .._distributions.curves import BoxCox, Opaque, YeoJohnson
from .._distributions.truncated import truncate
from .._distributions.warped import Curve, Linear, Warped
from .._typing import Array
from ..exceptions import DegenerateDataWarning
from .foreign import as_fitted_on, thaw

_MAX_PROBES = 1000


@dataclass(frozen=True, eq=False)
class Mixing:
    """The invertible map ``x @ matrix + offset``."""

    matrix: Array
    offset: Array


#: One stage of a change of variables: a curve for each feature, or a mixing of them.
Stage = list[Curve] | Mixing


def check_transformer(transformer: Any) -> None:
    """Refuse what can be seen to be of no use before it is fitted."""
    if isinstance(transformer, type) or not hasattr(transformer, "transform"):
        raise ValueError(
            "transformer must be an instance with fit and transform, such as "
            f"StandardScaler(); got {transformer!r}."
        )
    if any(isinstance(step, ColumnTransformer) for step in _steps(transformer)):
        raise ValueError(
            "A ColumnTransformer may reorder or drop features. To transform only some, "
            "use one FunctionTransformer that returns them all, in order, such as "
            "lambda X: np.c_[np.log(X[:, 0]), X[:, 1:]]."
        )


def knows_its_columns(transformer: Any) -> bool:
    """Whether it was written or fitted for a given set of columns."""
    functions = any(isinstance(s, FunctionTransformer) for s in _steps(transformer))
    return functions or isinstance(transformer, FrozenEstimator)


def read_stages(
    transformer: Any, table: Table, warnings: list[Warning]
) -> tuple[list[Stage], Array]:
    """The stages of a fitted transformer, and the transformed rows. It may add a warning."""
    stages: list[Stage] = []
    sample = table.sample
    for step in _steps(transformer):
        with np.errstate(all="ignore"):
            Z = _transform(step, sample.X)
        if Z.shape != sample.X.shape:
            raise _refusal(
                step, f"turns {sample.n_features} features into {Z.shape[1]}"
            )
        if not np.isfinite(Z).all():
            raise ValueError(
                f"{step!r} gives NaN or infinity for the training row "
                f"{sample.X[~np.isfinite(Z).all(axis=1)][0].tolist()}. Drop such rows "
                "or use a transformer that is finite on them, such as log1p for zeros."
            )
        if isinstance(step, PowerTransformer):
            stages += _power_stages(step, sample.X, Z)
        else:
            stages += _affine_stages(step, sample, Z) or [
                _monotone_stage(step, sample, Z)
            ]
        if isinstance(stages[-1], Mixing) and len(tied := collinear_features(sample)):
            noise = (
                f"{step!r} turns rounding noise into a feature, so the height of the "
                "density is arbitrary. Drop a column, or use a scaler."
            )
            message = Findings(tied[:0], tied).describe(table.labels, "", noise)
            warnings.append(DegenerateDataWarning(message))
        sample = Sample(Z, sample.counts, sample.whole)
    return stages, sample.X


def image(stages: list[Stage], box: Support) -> Support:
    """A box that holds the values that the stages can reach from another."""
    ends = np.c_[box.low, box.high]
    for stage in stages:
        if isinstance(stage, Mixing):
            ends[:] = -np.inf, np.inf
            continue
        with np.errstate(all="ignore"):
            for j, curve in enumerate(stage):
                ends[j] = np.sort(curve.forward(ends[j].clip(*curve.domain)))
    return Support.parse(ends, len(box))


def pull_back(law: Distribution, stages: list[Stage]) -> Distribution:
    """The law of the original rows, from that of the transformed ones."""
    for stage in reversed(stages):
        if isinstance(stage, Mixing):
            law = Affine(law, stage.matrix, stage.offset)
        else:
            law = Warped(
                truncate(law, image([stage], Support.everywhere(len(stage)))), stage
            )
    return law


def _steps(transformer: Any) -> list[Any]:
    if isinstance(transformer := thaw(transformer), Pipeline):
        return [inner for _, step in transformer.steps for inner in _steps(step)]
    return [] if transformer in (None, "passthrough") else [transformer]


def _transform(step: Any, X: Array) -> Array:
    # A FunctionTransformer's own checks would refuse the far points that probe it.
    if isinstance(step, FunctionTransformer) and step.func is not None:
        Z = step.func(X.copy(), **(step.kw_args or {}))
    else:
        Z = step.transform(as_fitted_on(step, X.copy()))
    Z = Z.toarray() if sparse.issparse(Z) else Z
    return np.asarray(Z, dtype=float).reshape(len(X), -1)


def _refusal(step: Any, reason: str) -> ValueError:
    return ValueError(
        f"{step!r} {reason}, so it gives no density in the original units. Use a "
        "scaler, PCA with all its components, PowerTransformer, a FunctionTransformer "
        "that is strictly monotone in each feature, or a Pipeline of those."
    )


def _power_stages(step: PowerTransformer, X: Array, Z: Array) -> list[Stage]:
    """The powers, then the standardisation, read from each feature's extreme rows."""
    family = BoxCox if step.method == "box-cox" else YeoJohnson
    curves: list[Curve] = [family(power) for power in step.lambdas_]
    lines: list[Curve] = []
    for curve, x, z in zip(curves, X.T, Z.T, strict=True):
        low, high = curve.forward(np.array([x.min(), x.max()]))
        if np.ptp(x) and not (np.ptp(z) and high - low > 1e-9 * abs(high)):
            raise ValueError(
                "PowerTransformer maps a feature to nearly one value. Put a "
                "StandardScaler before it, in a Pipeline."
            )
        lines.append(
            Linear(low, np.ptp(z) / (high - low) if np.ptp(x) else 1.0, z.min())
        )
    return [curves, lines]


def _affine_stages(step: Any, sample: Sample, Z: Array) -> list[Stage]:
    """The stages of an affine step; none if the rows or far points show it is not."""
    center, d = sample.center, sample.n_features
    unit = np.maximum(np.ptp(sample.X, axis=0), 1e-6 * np.abs(center))
    unit[unit == 0] = 1.0
    probes = (
        center + 1000 * unit * np.r_[np.eye(d), -np.eye(d), np.ones((1, d)), [0 * unit]]
    )
    with np.errstate(all="ignore"):
        values = _transform(step, probes)
        offset = values[-1]
        matrix = (values[:d] - values[d : 2 * d]) / 2000
        expected = (np.r_[probes, sample.X] - center) / unit @ matrix + offset
        size = np.abs(matrix).sum(axis=0)
        if not np.all(
            np.abs(np.r_[values, Z] - expected)
            <= 1e-6 * (size + abs(expected - offset))
        ):
            return []
    if not size.all() or np.linalg.cond(matrix / size) > 1e12:
        raise _refusal(step, "is not invertible")
    if np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()):
        slopes = matrix.diagonal() / unit
        # A mean that an outlier has dragged far off takes the bulk's digits with it.
        blur = np.spacing(np.abs(offset)) / np.abs(slopes)
        if np.any(blur > np.maximum(1e-3 * sample.scale, 8 * np.spacing(abs(center)))):
            raise ValueError(
                f"{step!r} rounds most rows to nearly one value, as it does beside a "
                "huge outlier. Use RobustScaler, or drop such rows."
            )
        return [[Linear(*line) for line in zip(center, slopes, offset, strict=True)]]
    lines: list[Curve] = [Linear(c, 1 / u) for c, u in zip(center, unit, strict=True)]
    return [lines, Mixing(matrix, offset)]


def _monotone_stage(step: Any, sample: Sample, Z: Array) -> list[Curve]:
    if not isinstance(step, FunctionTransformer):
        raise _refusal(step, "is not affine")
    rows = slice(None, None, 1 + len(sample) // _MAX_PROBES)
    curves: list[Curve] = []
    for j, (x, z) in enumerate(zip(sample.X[rows].T, Z[rows].T, strict=True)):
        curve = Opaque(partial(_transform, step), sample.center, j, sample.scale[j])
        if not np.allclose(curve.forward(x), z, rtol=1e-9, atol=1e-9 * np.ptp(z)):
            raise _refusal(step, "is not a fixed function of each feature alone")
        reach = sample.scale[j] * 2.0 ** np.arange(-10, 60, 0.25)
        far = sample.center[j] + np.r_[-reach, reach]
        values = curve.forward(np.sort(np.r_[x, far].clip(*curve.domain)))
        with np.errstate(all="ignore"):
            rises = np.diff(values) * (1 if curve.rises else -1)
            backwards = rises < -1e-12 * np.minimum(np.abs(values[1:]), 1e300)
            flat = np.isneginf(curve.log_slope(x))
        if backwards.any() or flat.any() or np.isnan(values).any():
            raise _refusal(step, "is not strictly monotone wherever it is defined")
        _refuse_poles(step, curve, sample.X[:, j])
        curves.append(curve)
    return curves


def _refuse_poles(step: Any, curve: Opaque, x: Array) -> None:
    """Refuse rows at an end of the domain where the slope is infinite."""
    for end, inward in zip(curve.domain, (curve.scale, -curve.scale), strict=True):
        if np.any(x == end):
            at_end, nearby = curve.log_slope(end + inward * np.array([0, 1e-6]))
            if at_end > nearby + 1:
                raise ValueError(
                    f"{step!r} has an infinite slope at the training value {end:g}, so "
                    "the density there would be infinite. Shift the values first, as "
                    "in np.sqrt(X + 0.5), or use log1p or arcsinh."
                )
