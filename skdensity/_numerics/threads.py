"""Running array work on threads, with results that do not depend on their number."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def thread_map(
    function: Callable[[Any], Any], items: Sequence[Any], n_jobs: int | None
) -> list[Any]:
    """Apply a function to each item, with BLAS held to one thread meanwhile."""
    if len(items) < 2:
        return [*map(function, items)]
    # Under Dask, joblib counts the cores of the whole cluster.
    n_threads = min(effective_n_jobs(n_jobs), os.cpu_count() or 1)
    with _controller().limit(limits=1, user_api="blas"):
        if n_threads == 1:
            return [*map(function, items)]
        with ThreadPoolExecutor(n_threads) as pool:
            return [*pool.map(function, items)]
