"""Checks of weights and parameters, with errors that name the cause and the mend."""

import functools
import inspect
import traceback
import warnings
from collections.abc import Callable, Collection
from itertools import takewhile
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_array, check_random_state

from .._typing import Array, RandomState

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


def check_weights(
    sample_weight: Any, n_rows: int, *, allow_all_zero: bool = False
) -> Array | None:
    """Return non-negative float64 weights of shape (n_rows,), or None."""
    if sample_weight is None:
        return None
    if np.ma.is_masked(sample_weight):
        raise ValueError(
            "sample_weight has masked values. To drop those rows, pass "
            "sample_weight.filled(0)."
        )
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


def warn(warning: Warning) -> None:
    """Issue a warning at the user's line: the first outside skdensity and scikit-learn."""
    frames = traceback.walk_stack(inspect.currentframe())
    packages = (
        frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames
    )
    ours = {"skdensity", "sklearn", "joblib", "contextlib"}
    depth = sum(1 for _ in takewhile(ours.__contains__, packages))
    warnings.warn(warning, stacklevel=depth + 1)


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
