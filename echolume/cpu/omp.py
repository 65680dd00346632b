"""Preparing atoms and signals for a pursuit, and finishing its codes. See `echolume.contract.omp`."""

import math

import numpy as np
from numpy.typing import DTypeLike

from echolume.array_types import Array, FloatArray
from echolume.contract.omp import CodeRows, UnitRows
from echolume.cpu.compile import kernel, read_only, threaded
from echolume.cpu.omp_batch import BatchPursuit
from echolume.cpu.omp_complex import ComplexBatchPursuit
from echolume.cpu.omp_nonnegative import pursue_nonnegative
from echolume.cpu.omp_single import SinglePursuit

__all__ = [
    "BatchPursuit",
    "ComplexBatchPursuit",
    "SinglePursuit",
    "dense_on_host",
    "pursue_nonnegative",
    "rescale",
    "scatter",
    "unit_rows",
    "upload",
]

_TILE = 16
_THREADED_SIZE = 1 << 17  # Fewer numbers do not repay waking the threads.


def upload(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    return np.asarray(array, dtype)


def unit_rows(matrix: np.ndarray, multiple: int = 1) -> UnitRows:
    length, count = matrix.shape
    rows = np.empty((-(-count // multiple) * multiple, length), matrix.dtype)
    rows[count:] = 0
    transposed = matrix.flags.f_contiguous
    if transposed:
        rows[:count] = matrix.T
    lengths = np.zeros(len(rows))
    source = read_only(matrix[:0] if transposed else matrix)
    step = max(len(rows), 1) if rows.size < _THREADED_SIZE else _TILE
    _fill_columns(-(-len(rows) // step), step, source, rows, lengths)
    return UnitRows(rows, lengths, bool(np.isfinite(lengths).all()))


@threaded
@kernel(inner=True)
def _fill_columns(part: int, step: int, matrix: FloatArray, rows: FloatArray, lengths: FloatArray) -> None:
    first = part * step
    stop = min(first + step, len(rows))
    for top in range(0, len(matrix), _TILE):
        for column in range(first, min(stop, matrix.shape[1])):
            for row in range(top, min(top + _TILE, len(matrix))):
                rows[np.uintp(column), np.uintp(row)] = matrix[np.uintp(row), np.uintp(column)]
    for column in range(first, stop):
        lengths[column] = _normalise(rows[column])


@kernel(inner=True)
def _normalise(row: FloatArray) -> float:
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
def _squares(row: FloatArray) -> float:
    total = 0.0
    for at in range(len(row)):
        total += np.float64(row[at]) * row[at]
    return total


@kernel(inner=True)
def _scale(row: FloatArray, factor: float) -> None:
    for at in range(len(row)):
        row[at] *= factor


def rescale(code: CodeRows, signal_lengths: Array, atom_lengths: Array) -> None:
    code.values[...] *= signal_lengths[:, None] / np.append(atom_lengths, 1)[code.support]


def scatter(support: Array, values: Array, size: int) -> Array:
    flat = np.zeros(len(support) * size + 1, values.dtype)  # The last one takes the padding.
    flat[np.where(support < 0, -1, support + size * np.arange(len(support))[:, None])] = values
    return flat[:-1].reshape(-1, size)


def dense_on_host(support: Array, values: Array, size: int) -> np.ndarray:
    return scatter(support, values, size)
