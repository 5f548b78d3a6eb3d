"""Passing a sample's weights to other people's estimators and functions."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np

from .._data.sample import Sample

MAX_REPEATED_ROWS = 10**7


def weight_keyword(function: Callable[..., Any]) -> str | None:
    """The parameter through which a function takes weights, if it has one."""
    parameters = signature(function).parameters
    return next(
        (name for name in ("sample_weight", "weights") if name in parameters), None
    )


def call_on_sample(
    function: Callable[..., Any], sample: Sample, keyword: str | None
) -> Any:
    """Call on the rows and their weights; without a keyword for those, repeat the rows."""
    if sample.counts is None or np.all(sample.counts == 1):
        parameter = signature(function).parameters.get(keyword or "")
        if parameter is None or parameter.default is not parameter.empty:
            return function(sample.X)
    if keyword:
        return function(sample.X, **{keyword: sample.weights})
    if not sample.whole or sample.total > MAX_REPEATED_ROWS:
        owner = getattr(function, "__self__", None)
        name = repr(function) if owner is None else f"{type(owner).__name__}.fit"
        raise ValueError(
            f"{name} takes no sample_weight, so weights must be whole numbers that sum "
            f"to at most {MAX_REPEATED_ROWS:,}. Round them, or use one that takes weights."
        )
    return function(sample.X.repeat(sample.weights.astype(np.intp), axis=0))
