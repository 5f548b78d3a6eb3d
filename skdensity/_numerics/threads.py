"""Running array work on threads, with results that do not depend on their number."""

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
    with _controller().limit(limits=1, user_api="blas"):
        if (n_threads := effective_n_jobs(n_jobs)) == 1:
            return [*map(function, items)]
        with ThreadPoolExecutor(n_threads) as pool:
            return [*pool.map(function, items)]
