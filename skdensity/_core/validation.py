"""Checks of data and parameters, with errors that name the cause and the mend."""

import functools
import inspect
import traceback
import warnings
from collections.abc import Callable, Collection
from itertools import takewhile
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_array, check_random_state, validate_data

from .._data.sample import Sample
from .._data.support import Support
from .._typing import Array, RandomState
from ..exceptions import DegenerateDataWarning

#: Largest magnitude of a training value: differences must not overflow.
MAX_VALUE = 1e300

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def atomic(fit: _Fit) -> _Fit:
    """Make a fitting method leave the estimator as it was when it fails."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(_Fit, guarded)


def column_labels(estimator: Any) -> list[str]:
    """How messages name each feature of an estimator that has seen data."""
    names = getattr(estimator, "feature_names_in_", range(estimator.n_features_in_))
    return [f"column {name!r}" for name in names]


def check_rows(estimator: Any, X: Any, *, reset: bool) -> Array:
    """Return X as finite float64 of shape (n, d), and record or check its columns."""
    _refuse_other_than_numbers(X)
    X = validate_data(
        estimator, X, dtype=np.float64, reset=reset, ensure_all_finite=False
    )
    limit = MAX_VALUE if reset else np.finfo(float).max
    flat = X.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        ordinary = np.isfinite(flat @ flat)  # the quickest pass over the values
    if not ordinary and not -limit <= X.min() <= X.max() <= limit:
        row, j = np.argwhere(~(np.abs(X) <= limit))[0]
        value = "NaN" if np.isnan(X[row, j]) else f"{X[row, j]:g}"
        rule = f"finite, and at most {MAX_VALUE:g} in size" if reset else "finite"
        raise ValueError(
            f"X contains {value} in {column_labels(estimator)[j]}, row {row}. Values must "
            f"be {rule}: drop or impute such rows, or use marginal to ignore a feature."
        )
    return X


def _refuse_other_than_numbers(X: Any) -> None:
    """Name the column that holds text or dates, and see a mask, as scikit-learn does not."""
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError(
            "X has masked values. Drop those rows with np.ma.compress_rows."
        )
    if not hasattr(X, "columns"):
        if getattr(getattr(X, "dtype", None), "kind", "") in {"M", "m"}:
            raise ValueError(
                "X holds dates or durations. Convert them to numbers, such as days."
            )
        return
    for name, dtype in zip(X.columns, X.dtypes, strict=True):
        if str(dtype).lower().startswith(("float", "int", "uint", "bool")):
            continue
        try:
            values = np.asarray(X[name])
            values.astype(float)
        except (TypeError, ValueError):
            pass
        else:
            if values.dtype.kind not in "Mm":
                continue
        raise ValueError(
            f"X has values that are not numbers in column {name!r} ({dtype}). Convert "
            "that column to numbers, or drop it."
        )


def check_weights(
    sample_weight: Any, n_rows: int, *, allow_all_zero: bool = False
) -> Array | None:
    """Return non-negative float64 weights of shape (n_rows,), or None."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_all_finite=False,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must have one value per row, shape ({n_rows},); got shape "
            f"{weights.shape}."
        )
    if not 0 <= weights.min() <= weights.max() < np.inf:
        row = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[0]
        raise ValueError(
            f"sample_weight must be finite and non-negative, with no NaN; row {row} has "
            f"{weights[row]}. Give a row the weight 0 to leave it out."
        )
    if not (allow_all_zero or weights.any()):
        raise ValueError(
            "sample_weight is all zero. At least one weight must be positive."
        )
    return weights


def check_support(estimator: Any, sample: Sample) -> Support:
    """Read the estimator's ``bounds``, and check that they hold the training rows."""
    periodic = getattr(estimator, "periodic", False)
    support = Support.parse(estimator.bounds, sample.n_features, periodic)
    for j in np.flatnonzero(support.bounded):
        x, low, high = sample.X[:, j], support.low[j], support.high[j]
        if x.min() < low or x.max() > high:
            outside = x[(x < low) | (x > high)]
            raise ValueError(
                f"{len(outside)} training rows are outside bounds=({low}, {high}) in "
                f"{column_labels(estimator)[j]}, such as {outside[0]}. Widen the bounds, "
                "or drop, clip or wrap those rows."
            )
    return support


def warn(message: str, category: type[Warning]) -> None:
    """Issue a warning at the user's line: the first outside skdensity and scikit-learn."""
    frames = traceback.walk_stack(inspect.currentframe())
    packages = (
        frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames
    )
    ours = {"skdensity", "sklearn", "joblib", "contextlib"}
    depth = sum(1 for _ in takewhile(ours.__contains__, packages))
    warnings.warn(message, category, stacklevel=depth + 1)


def warn_degenerate(phrases: list[str], action: str) -> None:
    """Issue the one warning of a fit on degenerate data, if there is anything to say."""
    if phrases:
        message = f"The data have no ordinary density ({'; '.join(phrases)}). {action}"
        warn(message, DegenerateDataWarning)


def check_option(name: str, value: Any, options: Collection[str]) -> str:
    """Check that a parameter is one of some strings."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}; got {value!r}.")
    return value


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, strict: bool = False
) -> float:
    """Check that a parameter is a finite number in a range, without its ends if strict."""
    number = float(value) if isinstance(value, Real) else np.nan
    if low < number < high or (
        not strict and number in (low, high) and np.isfinite(number)
    ):
        return number
    opening, closing = "()" if strict else "[)" if high == np.inf else "[]"
    raise ValueError(
        f"{name} must be a number in {opening}{low:g}, {high:g}{closing}; got {value!r}."
    )


def check_count(name: str, value: Any, low: int = 1, high: float = np.inf) -> int:
    """Check that a parameter is a whole number in a range."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        limit = "" if high == np.inf else f" and at most {high:g}"
        raise ValueError(
            f"{name} must be a whole number, at least {low}{limit}; got {value!r}."
        )
    return int(value)


def check_rng(random_state: RandomState) -> np.random.Generator:
    """Make a generator from anything that ``random_state`` may be."""
    if isinstance(random_state, Integral | np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(
        check_random_state(random_state).randint(2**31, size=4)
    )
