"""A detector's response matrix, from .npy or a table."""

import math
import os
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length, check_not_empty, errors_prefixed
from echolume.formats.memory import check_fits
from echolume.formats.parsers.npy import read_header
from echolume.formats.signatures import recognise
from echolume.formats.spectrum import MAX_CHANNELS
from echolume.formats.tables.axes import without_axes
from echolume.formats.tables.reading import read_table


def read_response(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a response matrix: a row for each measured channel, and a column for each line.

    Raises
    ------
    InputError
        With the file's name and the cause, unless it is a matrix of finite numbers, none negative.
    """
    with errors_prefixed(os.fspath(path)):
        path = Path(path)
        check_not_empty(path)
        matrix = _from_npy(path) if recognise(path) == "npy" else _from_table(path)
        low, high = matrix.min(), matrix.max()
        if not 0 <= low <= high < math.inf:
            row, column = np.unravel_index((np.isfinite(matrix) & (matrix >= 0)).argmin(), matrix.shape)
            raise InputError(
                f"a response is finite and never negative, and row {row + 1}, column {column + 1} "
                f"holds {matrix[row, column]:g}"
            )
        if high == 0:
            raise InputError("the response is zero everywhere")
        return matrix


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] < 2 or shape[1] < 1:
        raise InputError(f"a response is a matrix of channels × lines, and this has shape {shape}")
    if max(shape) > MAX_CHANNELS:
        raise InputError(
            f"a response of {shape[0]:,} × {shape[1]:,} is past the limit of {MAX_CHANNELS:,} a side"
        )


def _from_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        shape, _, dtype = read_header(file)
        needed = file.tell() + math.prod(shape) * dtype.itemsize
    if dtype.kind not in "uifb":
        raise InputError(f"the array holds {dtype}, not integers or floats")
    _check_shape(shape)
    check_length(path.stat().st_size, needed)
    check_fits(needed + 8 * math.prod(shape), "the response")
    return np.load(path).astype(np.result_type(dtype, np.float32).newbyteorder("="), copy=False)


def _from_table(path: Path) -> np.ndarray:
    table, axes = without_axes(read_table(path, max_rows=MAX_CHANNELS + 1))
    _check_shape(table.values.shape)
    return table.values[axes[-1].values.argsort(kind="stable")] if axes else table.values
