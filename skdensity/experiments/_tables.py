"""The tables of an experiment: means over the repeats, and rates of convergence."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._core.validation import check_option
from .._typing import Array

Table = dict[str, Array]

#: The columns that tell the fits apart.
KEYS = ("estimator", "density", "n_samples", "repeat")


def summarize(results: Mapping[str, Any], metric: str = "ise") -> Table:
    """Average a metric over the repeats.

    Parameters
    ----------
    results : dict or DataFrame
        What :func:`compare` returned.
    metric : str, default="ise"
        The column to average, such as a metric or ``fit_time``.

    Returns
    -------
    dict of ndarray
        One row for each ``estimator``, ``density`` and ``n_samples``, with the ``mean``
        and its ``std_error`` over the ``n_fits`` that succeeded, and ``n_failed``.

    Examples
    --------
    >>> results = {
    ...     "estimator": ["a", "a"], "density": ["f", "f"], "n_samples": [10, 10],
    ...     "ise": [1.0, 3.0],
    ... }
    >>> summary = summarize(results)
    >>> summary["mean"], summary["std_error"]
    (array([2.]), array([1.]))
    """
    check_option("metric", metric, [c for c in results if c not in {*KEYS, "error"}])
    column, rows = np.asarray(results[metric], dtype=float), []
    for key, members in _groups(results, KEYS[:3]):
        values = column[members][~np.isnan(column[members])]
        n = len(values)
        spread = values.std(ddof=1) if n > 1 and np.isfinite(values).all() else np.nan
        mean = values.mean() if n else np.nan
        rows.append((*key, mean, spread / np.sqrt(max(n, 1)), n, len(members) - n))
    return make_table((*KEYS[:3], "mean", "std_error", "n_fits", "n_failed"), rows)


def convergence_rates(results: Mapping[str, Any], metric: str = "ise") -> Table:
    """Fit ``mean error = constant * n ** exponent``, by least squares on the logs.

    Parameters
    ----------
    results : dict or DataFrame
        What :func:`compare` returned.
    metric : str, default="ise"
        The column to fit.

    Returns
    -------
    dict of ndarray
        One row for each ``estimator`` and ``density``, with the ``exponent``, the
        ``std_error`` that the noise of the means gives it, and the ``constant``. They
        are NaN without two sizes of positive, finite mean.

    Examples
    --------
    >>> results = {
    ...     "estimator": ["a", "a"], "density": ["f", "f"], "n_samples": [10, 1000],
    ...     "ise": [0.5, 0.05],
    ... }
    >>> convergence_rates(results)["exponent"]
    array([-0.5])
    """
    summary, rows = summarize(results, metric), []
    for key, members in _groups(summary, KEYS[:2]):
        n, mean, error = (
            summary[c][members] for c in ("n_samples", "mean", "std_error")
        )
        usable = (mean > 0) & (mean < np.inf)
        rows.append((*key, *_power_law(n[usable], mean[usable], error[usable])))
    return make_table((*KEYS[:2], "exponent", "std_error", "constant"), rows)


def _power_law(n: Array, mean: Array, error: Array) -> tuple[float, float, float]:
    """The exponent, its standard error and the constant."""
    if len(n) < 2:
        return np.nan, np.nan, np.nan
    solver = np.linalg.pinv(np.vander(np.log(n), 2))
    exponent, log_constant = solver @ np.log(mean)
    return (
        exponent,
        float(np.linalg.norm(solver[0] * error / mean)),
        np.exp(log_constant),
    )


def _groups(
    table: Mapping[str, Any], columns: Sequence[str]
) -> Iterator[tuple[tuple[Any, ...], list[int]]]:
    """The rows that share the values of some columns, in order of appearance."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row, key in enumerate(zip(*(table[c] for c in columns), strict=True)):
        groups.setdefault(key, []).append(row)
    yield from groups.items()


def make_table(columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> Table:
    """A dict of columns, from rows."""
    labels = {"estimator", "density", "error"}
    return {
        name: np.fromiter(values, object) if name in labels else np.array(values)
        for name, values in zip(columns, zip(*rows, strict=True), strict=True)
    }
