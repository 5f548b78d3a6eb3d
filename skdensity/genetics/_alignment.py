"""Aligned sequences in any container, as a matrix of alleles."""

from numbers import Real
from typing import Any

import numpy as np

from .._typing import Array

MISSING = -1

# Bases get codes below that of a missing call, where no numbered allele can be.
_BASES = {"A": -2, "C": -3, "G": -4, "T": -5, "U": -5}
_NO_CALL = {"NA", "NAN", "N/A"}


def read_alignment(haplotypes: Any) -> Array:
    """Whole numbers of shape (n_sequences, n_sites), with `MISSING` for no call."""
    try:
        given = np.ma.asarray(haplotypes)
    except ValueError:
        raise _unaligned() from None
    cells, masked = np.asarray(given.data), np.ma.getmaskarray(given)
    if cells.shape[1:] in {(), (1,)} and cells.ndim and cells.dtype.kind in "OSUT":
        rows = [_text(row) for row in cells.ravel().tolist()]
        if any(isinstance(row, str) for row in rows):
            cells, masked = _split(rows, masked.ravel())
    if cells.ndim != 2 or len(cells) < 2:
        raise ValueError(
            "haplotypes must hold two or more sequences, as strings or as the rows of "
            f"a matrix; got shape {cells.shape}."
        )
    alleles, called = np.full(cells.shape, MISSING), cells[~masked]
    if cells.dtype == object:
        items = called.tolist()
        codes = {item: _allele(item) for item in set(items)}
        alleles[~masked] = [codes[item] for item in items]
    else:
        distinct = np.unique(called)
        codes_in_order = np.array([*map(_allele, distinct.tolist())], int)
        alleles[~masked] = codes_in_order[distinct.searchsorted(called)]
    return alleles


def _unaligned() -> ValueError:
    return ValueError("The sequences differ in length. Align them first.")


def _text(item: Any) -> Any:
    return item.decode() if isinstance(item, bytes) else item


def _split(rows: list[Any], masked: Array) -> tuple[Array, Array]:
    """The letters of whole sequences, and their mask."""
    if masked.any() or not all(isinstance(row, str) for row in rows):
        raise ValueError("Some sequences are missing altogether. Drop those rows.")
    if len(set(map(len, rows))) > 1:
        raise _unaligned()
    letters = np.array([list(row) for row in rows], "U1")
    return letters, np.zeros(letters.shape, bool)


def _allele(cell: Any) -> int:
    """The code of one call."""
    if isinstance(cell := _text(cell), str):
        text = cell.strip().upper()
        if text.removeprefix("-").isdecimal():
            return max(int(text), MISSING)
        if len(text) > 1 and text not in _NO_CALL:
            raise ValueError(
                f"haplotypes holds {cell!r} in one cell. Give one allele for each sequence "
                "and site, or whole sequences in a single column."
            )
        return _BASES.get(text, MISSING)
    if not isinstance(cell, Real | np.bool_) or not float(cell) >= 0:  # None, NA or NaN
        return MISSING
    if not float(cell).is_integer():
        raise ValueError(
            "haplotypes holds fractions. Give an allele, such as 0 or 1, for each "
            "sequence and site, not frequencies."
        )
    return int(float(cell))
