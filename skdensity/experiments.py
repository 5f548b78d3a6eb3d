"""Compare density estimators across known densities and sample sizes, in parallel.

Tables are dicts of equally long arrays, like ``cv_results_``; ``pandas.DataFrame``
takes them as they are.
"""

import itertools
import os
import pickle
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import joblib
import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_memory
from tqdm.auto import tqdm

from . import metrics as _metrics
from ._core.frozen import FrozenDensity
from ._core.validation import check_count, check_option, check_rng, warn
from ._meta.foreign import check_normalized, seeded_clone
from ._typing import Array, RandomState

__all__ = ["compare", "convergence_rates", "summarize"]

Metric = Callable[[Any, Any], float]
Table = dict[str, Array]

_METRICS: dict[str, Metric] = {
    "ise": _metrics.integrated_squared_error,
    "hellinger": _metrics.hellinger_distance,
    "kl": _metrics.kl_divergence,
    "l1": _metrics.l1_distance,
}
_KEYS = ("estimator", "density", "n_samples", "repeat")


def compare(
    estimators: Mapping[str, Any],
    densities: Mapping[str, FrozenDensity],
    n_samples: int | Sequence[int],
    *,
    n_repeats: int = 10,
    metrics: str | Sequence[str] | Mapping[str, str | Metric] = "ise",
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    memory: str | os.PathLike[str] | joblib.Memory | None = None,
    verbose: bool = False,
) -> Table:
    """Fit every estimator on the same samples of every density, and measure its error.

    A sample depends only on `random_state`, the density and its name, the size and the
    repeat. So the errors do not depend on `n_jobs` or on joblib's backend, and adding
    an estimator, a density, a size or repeats leaves the other rows as they were.

    Parameters
    ----------
    estimators : dict
        Density estimators by name: anything with ``fit`` and ``score_samples``. Each
        fit is on a clone, in which a ``random_state`` left at None is seeded.
    densities : dict
        True densities by name, as from :mod:`skdensity.datasets`.
    n_samples : int or sequence of int
        The sample sizes.
    n_repeats : int, default=10
        Number of samples of each density and size.
    metrics : str, sequence of str or dict, default="ise"
        Any of "ise", "hellinger", "kl" and "l1". A dict maps column names to those or
        to functions ``metric(fitted_estimator, density)``.
    n_jobs : int, default=None
        Number of joblib workers.
    random_state : int, RandomState, Generator or None, default=0
        Source of the samples and of the estimators' seeds.
    memory : path or joblib.Memory, default=None
        Where to keep each finished fit's row, so that the same call resumes after an
        interruption. Failed fits are tried again.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    dict of ndarray
        One row for each fit, with the columns ``estimator``, ``density``,
        ``n_samples``, ``repeat``, ``fit_time`` in seconds, one for each metric, and
        ``error``. That is empty, unless the fit or a metric raised: it then holds the
        message, the numbers are NaN, and there is one ``FitFailedWarning`` in all.

    Examples
    --------
    >>> from sklearn.mixture import GaussianMixture
    >>> from skdensity.datasets import marron_wand
    >>> results = compare(
    ...     {"one": GaussianMixture(1), "two": GaussianMixture(2)},
    ...     {"bimodal": marron_wand(7)},
    ...     [200],
    ...     n_repeats=3,
    ... )
    >>> summarize(results)["mean"].round(2)
    array([0.14, 0.  ])
    """
    _check_named(estimators, densities)
    sizes = [check_count("n_samples", n) for n in np.ravel(np.array(n_samples, object))]
    if not sizes or len(set(sizes)) < len(sizes):
        raise ValueError(f"n_samples must list distinct sizes; got {n_samples!r}.")
    repeats = range(check_count("n_repeats", n_repeats))
    measures = _check_metrics(metrics)
    measure = _cached_measure(memory, [list(estimators.values()), measures])
    entropy = int(check_rng(random_state).integers(2**63))

    keys = list(itertools.product(estimators, densities, sizes, repeats))
    # Tasks carry seeds and no arrays, so Dask can redo those of a lost worker.
    tasks = (
        delayed(_run)(
            measure,
            estimators[estimator],
            densities[density],
            n,
            [entropy, zlib.crc32(str(density).encode()), n, repeat],
            measures,
        )
        for estimator, density, n, repeat in keys
    )
    # Not every backend can stream its results, so only a progress bar asks for that.
    rows = Parallel(n_jobs, return_as="generator" if verbose else "list")(tasks)
    rows = tqdm(rows, total=len(keys), unit="fit", disable=not verbose)
    table = _table(
        (*_KEYS, "fit_time", *measures, "error"),
        [(*key, *row) for row, key in zip(rows, keys, strict=True)],
    )
    if len(failed := np.flatnonzero(table["error"] != "")):
        warn(
            FitFailedWarning(
                f"{len(failed)} of {len(keys)} fits failed; see the column 'error'. The "
                f"first, {keys[failed[0]]}, raised {table['error'][failed[0]]}"
            )
        )
    return table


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
    check_option("metric", metric, [c for c in results if c not in {*_KEYS, "error"}])
    column, rows = np.asarray(results[metric], dtype=float), []
    for key, members in _groups(results, _KEYS[:3]):
        values = column[members][~np.isnan(column[members])]
        n = len(values)
        spread = values.std(ddof=1) if n > 1 and np.isfinite(values).all() else np.nan
        mean = values.mean() if n else np.nan
        rows.append((*key, mean, spread / np.sqrt(max(n, 1)), n, len(members) - n))
    return _table((*_KEYS[:3], "mean", "std_error", "n_fits", "n_failed"), rows)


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
    for key, members in _groups(summary, _KEYS[:2]):
        n, mean, error = (
            summary[c][members] for c in ("n_samples", "mean", "std_error")
        )
        usable = (mean > 0) & (mean < np.inf)
        rows.append((*key, *_power_law(n[usable], mean[usable], error[usable])))
    return _table((*_KEYS[:2], "exponent", "std_error", "constant"), rows)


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


def _run(
    measure: Callable[..., list[float]],
    estimator: Any,
    density: FrozenDensity,
    n: int,
    entropy: list[int],
    metrics: dict[str, Metric],
) -> tuple[Any, ...]:
    """One row: the time of the fit, the metrics, and the message of any failure."""
    rng = np.random.default_rng(entropy)
    try:
        X = density.sample(n, rng)
        estimator = seeded_clone(estimator, int(rng.integers(2**31)))
        return (*measure(estimator, X, metrics, density, density.pdf(X[:64])), "")
    except Exception as error:
        return (*[np.nan] * (1 + len(metrics)), f"{type(error).__name__}: {error}")


def _measure(
    estimator: Any,
    X: Array,
    metrics: dict[str, Metric],
    density: FrozenDensity,
    density_values: Array,
) -> list[float]:
    """Fit and measure. The cache knows a density by its values: its pickle varies."""
    start = time.perf_counter()
    estimator.fit(X)
    fit_time = time.perf_counter() - start
    return [fit_time, *(float(m(estimator, density)) for m in metrics.values())]


def _cached_measure(memory: Any, arguments: Any) -> Callable[..., list[float]]:
    if memory is None:
        return _measure
    try:
        joblib.hash(arguments)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ValueError(
            "With memory=, estimators and metrics must be picklable. Define them at "
            "the top of a module, not as lambdas or inside a function."
        ) from error
    location = os.fspath(memory) if isinstance(memory, os.PathLike) else memory
    return check_memory(location).cache(_measure, ignore=["density"])


def _check_named(estimators: Any, densities: Any) -> None:
    for name, things in ("estimators", estimators), ("densities", densities):
        if not isinstance(things, Mapping) or not things:
            raise ValueError(f"{name} must be a dict {{name: ...}}; got {things!r}.")
    for name, estimator in estimators.items():
        check_normalized(f"estimators[{name!r}]", estimator)
    for name, density in densities.items():
        if not hasattr(density, "distribution_"):
            raise ValueError(
                f"densities[{name!r}] must be a density of skdensity.datasets or a "
                f"fitted skdensity estimator; got {density!r}. For a scipy law, use "
                "datasets.from_scipy."
            )


def _check_metrics(metrics: Any) -> dict[str, Metric]:
    if not isinstance(metrics, Mapping):
        names = metrics if np.ndim(metrics) else [metrics]
        metrics = {getattr(name, "__name__", name): name for name in names}
    if taken := {*_KEYS, "fit_time", "error"} & set(metrics):
        raise ValueError(f"A metric cannot be named {taken.pop()!r}: rename it.")
    return {
        name: m if callable(m) else _METRICS[check_option("A metric", m, _METRICS)]
        for name, m in metrics.items()
    }


def _groups(
    table: Mapping[str, Any], columns: Sequence[str]
) -> Iterator[tuple[tuple[Any, ...], list[int]]]:
    """The rows that share the values of some columns, in order of appearance."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row, key in enumerate(zip(*(table[c] for c in columns), strict=True)):
        groups.setdefault(key, []).append(row)
    yield from groups.items()


def _table(columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> Table:
    labels = {"estimator", "density", "error"}
    return {
        name: np.fromiter(values, object) if name in labels else np.array(values)
        for name, values in zip(columns, zip(*rows, strict=True), strict=True)
    }
