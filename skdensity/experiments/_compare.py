"""Fitting every estimator on the same samples of known densities."""

import itertools
import os
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.validation import check_memory

from .. import metrics as _metrics
from .._core.frozen import FrozenDensity
from .._core.methods import DistributionMethods
from .._core.progress import run_tasks
from .._core.validation import check_count, check_option, check_rng, warn
from .._meta.foreign import check_normalized, seeded_clone
from .._typing import RandomState
from ._fingerprint import fingerprint
from ._tables import KEYS, Table, make_table

Metric = Callable[[Any, Any], float]

_METRICS: dict[str, Metric] = {
    "ise": _metrics.integrated_squared_error,
    "hellinger": _metrics.hellinger_distance,
    "kl": _metrics.kl_divergence,
    "l1": _metrics.l1_distance,
}
#: Most values in one sample, and most fits in one call. Either takes gigabytes.
_MAX_VALUES, _MAX_FITS = 10**9, 10**7


@dataclass(frozen=True)
class _Task:
    """One fit. It holds a seed and no rows, so Dask can redo that of a lost worker."""

    estimator: Any
    density: FrozenDensity
    n_samples: int
    entropy: list[int]
    metrics: list[Metric]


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
        The sample sizes. A sample has at most 1e9 values.
    n_repeats : int, default=10
        Number of samples of each density and size. There are at most 1e7 fits in all.
    metrics : str, sequence of str or dict, default="ise"
        Any of "ise", "hellinger", "kl" and "l1". A dict maps column names to those or
        to functions ``metric(fitted_estimator, density)``.
    n_jobs : int, default=None
        Number of joblib workers.
    random_state : int, RandomState, Generator or None, default=0
        Source of the samples and of the estimators' seeds.
    memory : path or joblib.Memory, default=None
        Where to keep each finished fit's row, so that the same call resumes after an
        interruption. Failed fits are tried again, and so are those whose estimator,
        density or metrics have changed, in their values or in your own code.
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
    >>> from skdensity.experiments import summarize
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
    most = _MAX_VALUES // max(
        density._fitted().n_features for density in densities.values()
    )
    sizes = [
        check_count("n_samples", n, 1, most)
        for n in np.ravel(np.array(n_samples, object))
    ]
    if not sizes or len(set(sizes)) < len(sizes):
        raise ValueError(f"n_samples must list distinct sizes; got {n_samples!r}.")
    most = _MAX_FITS // (len(estimators) * len(densities) * len(sizes))
    repeats = range(check_count("n_repeats", n_repeats, 1, most))
    measures = _check_metrics(metrics)
    entropy = int(check_rng(random_state).integers(2**63))

    location = os.fspath(memory) if isinstance(memory, os.PathLike) else memory
    measure, prints = _measure, {}
    if memory is not None:
        measure = check_memory(location).cache(_measure, ignore=["task"])
        prints = _fingerprints(estimators, densities, measures)

    def call(estimator: str, density: str, n: int, repeat: int) -> Any:
        seed = [entropy, zlib.crc32(str(density).encode()), n, repeat]
        task = _Task(
            estimators[estimator], densities[density], n, seed, [*measures.values()]
        )
        return joblib.delayed(_run)(
            measure, task, (prints.get((estimator, density)), seed)
        )

    keys = list(itertools.product(estimators, densities, sizes, repeats))
    rows = run_tasks(itertools.starmap(call, keys), len(keys), n_jobs, verbose, "fit")
    table = make_table(
        (*KEYS, "fit_time", *measures, "error"),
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


def _run(measure: Callable[..., list[float]], task: _Task, key: Any) -> tuple[Any, ...]:
    """One row: the time of the fit, the metrics, and the message of any failure."""
    try:
        return (*measure(task, key), "")
    except Exception as error:
        return (*[np.nan] * (1 + len(task.metrics)), f"{type(error).__name__}: {error}")


def _measure(task: _Task, key: Any) -> list[float]:
    """Draw, fit and measure. The cache knows a task by ``key`` alone."""
    rng = np.random.default_rng(task.entropy)
    X = task.density.sample(task.n_samples, rng)
    estimator = seeded_clone(task.estimator, int(rng.integers(2**31)))
    start = time.perf_counter()
    estimator.fit(X)
    fit_time = time.perf_counter() - start
    return [fit_time, *(float(m(estimator, task.density)) for m in task.metrics)]


def _fingerprints(
    estimators: Mapping[str, Any],
    densities: Mapping[str, Any],
    metrics: Mapping[str, Metric],
) -> dict[tuple[str, str], tuple[str, ...]]:
    """What the rows of each estimator and density depend on, beside their seeds."""
    fits = {name: fingerprint(clone(e, safe=False)) for name, e in estimators.items()}
    laws = {
        name: fingerprint((d._fitted(), d._schema)) for name, d in densities.items()
    }
    measures = fingerprint(list(metrics.values()))
    return {(e, d): (fits[e], laws[d], measures) for e in fits for d in laws}


def _check_named(estimators: Any, densities: Any) -> None:
    for name, things in ("estimators", estimators), ("densities", densities):
        if not isinstance(things, Mapping) or not things:
            raise ValueError(f"{name} must be a dict {{name: ...}}; got {things!r}.")
    for name, estimator in estimators.items():
        check_normalized(f"estimators[{name!r}]", estimator)
    for name, density in densities.items():
        if not isinstance(density, DistributionMethods):
            raise ValueError(
                f"densities[{name!r}] must be a density of skdensity.datasets or a "
                f"fitted skdensity estimator; got {density!r}. For a scipy law, use "
                "datasets.from_scipy."
            )


def _check_metrics(metrics: Any) -> dict[str, Metric]:
    if not isinstance(metrics, Mapping):
        names = metrics if np.ndim(metrics) else [metrics]
        metrics = {getattr(name, "__name__", name): name for name in names}
    if taken := {*KEYS, "fit_time", "error"} & set(metrics):
        raise ValueError(f"A metric cannot be named {taken.pop()!r}: rename it.")
    return {
        name: m if callable(m) else _METRICS[check_option("A metric", m, _METRICS)]
        for name, m in metrics.items()
    }
