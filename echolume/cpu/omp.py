"""Making a matrix's columns into rows of unit length."""

import math
from typing import Any

import numba
import numpy as np

from echolume.cpu.compile import kernel, read_only, threaded_kernel

_TILE = 16


def unit_rows(matrix: np.ndarray, multiple: int = 1) -> tuple[np.ndarray, np.ndarray, bool]:
    """The rows, with zero ones up to a `multiple`; the float64 lengths they had; whether all are finite."""
    length, count = matrix.shape
    rows = np.empty((-(-count // multiple) * multiple, length), matrix.dtype)
    rows[count:] = 0
    turned = matrix.flags.f_contiguous
    if turned:
        rows[:count] = matrix.T
    lengths = np.zeros(len(rows))
    _fill(read_only(matrix[:0] if turned else matrix), rows, lengths)
    return rows, lengths, bool(np.isfinite(lengths).all())


@threaded_kernel
def _fill(matrix: Any, rows: Any, lengths: Any) -> None:
    for tile in numba.prange(-(-len(rows) // _TILE)):
        _fill_tile(matrix, rows, lengths, np.intp(tile) * _TILE)


@kernel()
def _fill_tile(matrix: Any, rows: Any, lengths: Any, first: int) -> None:
    for top in range(0, len(matrix), _TILE):
        for column in range(first, min(first + _TILE, matrix.shape[1])):
            for row in range(top, min(top + _TILE, len(matrix))):
                rows[np.uintp(column), np.uintp(row)] = matrix[np.uintp(row), np.uintp(column)]
    for column in range(first, min(first + _TILE, len(rows))):
        lengths[column] = _normalise(rows[column])


@kernel(inner=True)
def _normalise(row: Any) -> float:
    unit, squares = 1.0, _squares(row)
    if not 1e-250 < squares < 1e250:  # The squares may have left the range of a float64.
        unit = 2.0 ** (600 if squares < 1 else -600)
        if row.itemsize == 8:
            _scale(row, unit)
        squares = _squares(row)
    if not 0 < squares < math.inf:
        return 0.0 if squares == 0 else math.nan
    _scale(row, 1 / math.sqrt(squares))
    return math.sqrt(squares) / unit


@kernel(inner=True, sums=True)
def _squares(row: Any) -> float:
    total = 0.0
    for at in range(len(row)):
        total += np.float64(row[at]) * row[at]
    return total


@kernel(inner=True)
def _scale(row: Any, factor: float) -> None:
    for at in range(len(row)):
        row[at] *= factor


def rescale(support: Any, values: Any, signal_lengths: Any, atom_lengths: Any) -> None:
    """From the coefficients of unit atoms for unit signals, to those of the given ones."""
    values *= signal_lengths[:, None] / np.append(atom_lengths, 1)[support]


def scatter(support: Any, values: Any, size: int) -> Any:
    flat = np.zeros(len(support) * size + 1, values.dtype)  # The last one takes the padding.
    flat[np.where(support < 0, -1, support + size * np.arange(len(support))[:, None])] = values
    return flat[:-1].reshape(-1, size)
