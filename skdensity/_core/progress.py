"""Parallel work with a progress bar, on any of joblib's backends."""

from collections.abc import Iterable
from typing import Any

from joblib import Parallel
from tqdm import tqdm


class _Counting(Parallel):
    """Not every backend can stream its results, but all report their progress here."""

    bar: Any

    def print_progress(self) -> None:
        self.bar.update(self.n_completed_tasks - self.bar.n)


def run_tasks(
    tasks: Iterable[Any], n_tasks: int, n_jobs: int | None, verbose: bool, unit: str
) -> list[Any]:
    """The results of some ``delayed`` calls, in order."""
    parallel = _Counting(n_jobs)
    with tqdm(total=n_tasks, unit=unit, disable=not verbose) as parallel.bar:
        results = parallel(tasks)
        parallel.print_progress()
    return list(results)
