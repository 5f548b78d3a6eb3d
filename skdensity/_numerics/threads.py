"""Running array work on threads, with results that do not depend on their number."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


class _SerialBlas:
    """Holds BLAS to one thread. The limit is the process's, so the last to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def thread_map(
    function: Callable[[Any], Any], items: Sequence[Any], n_jobs: int | None
) -> list[Any]:
    """Apply a function to each item, with BLAS held to one thread meanwhile."""
    if len(items) < 2:
        return [*map(function, items)]
    # Under Dask, joblib counts the cores of the whole cluster.
    n_threads = min(effective_n_jobs(n_jobs), os.cpu_count() or 1)
    with serial_blas:
        if n_threads == 1:
            return [*map(function, items)]
        with ThreadPoolExecutor(n_threads) as pool:
            return [*pool.map(function, items)]
