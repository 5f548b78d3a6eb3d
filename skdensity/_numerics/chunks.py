"""Cutting long arrays into pieces that stay in the processor's cache."""

from collections.abc import Iterator

CACHE_VALUES = 2**15


def chunks(
    n_rows: int, row_size: int = 1, values: int = CACHE_VALUES
) -> Iterator[slice]:
    """Yield slices that cover ``n_rows`` rows, about ``values`` values at a time."""
    step = max(1, values // max(1, row_size))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
