"""MATLAB's .mat files. SciPy reads them, but believes their sizes and crashes on a wrong type code.

So the variables' headers are gone through here first, and SciPy is given only those that hold numbers.
"""

import math
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import cut_short
from echolume.formats.memory import check_fits
from echolume.formats.npz import check_array_count
from echolume.formats.streams import BEST_DEFLATE_RATIO, Bare, Inflated, Stream

_HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_ELEMENT_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 9: 8, 12: 8, 13: 8}
_SPARSE, _NUMERIC_CLASSES, _OPAQUE = 5, range(5, 16), 17
_COMPLEX = 1 << 11
_OLD_ELEMENT_BYTES = (8, 4, 4, 2, 2, 1)
_OLD_TEXT, _OLD_SPARSE = 1, 2
_LONGEST_NAME = 4096


class _Variable(NamedTuple):
    name: str
    numeric: bool
    size_in_bytes: int = 0


def numeric_names(path: Path) -> list[str]:
    return [variable.name for variable in _variables(path) if variable.numeric]


def read_mat(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    wanted = [variable for variable in _variables(path) if variable.numeric]

    check_fits(2 * sum(variable.size_in_bytes for variable in wanted), "reading it")
    names = [variable.name for variable in wanted]
    with path.open("rb") as file:
        loaded = loadmat(file, variable_names=names, spmatrix=False) if names else {}
    return {name: _dense(name, loaded[name]) for name in names}


def _dense(name: str, matrix: Any) -> np.ndarray:
    if isinstance(matrix, str):  # What SciPy leaves in the place of one that it cannot read.
        raise _damaged(name)
    if isinstance(matrix, np.ndarray):
        return matrix
    rows, columns = matrix.shape
    check_fits(
        2 * rows * columns * matrix.dtype.itemsize, f"{name!r}, a sparse matrix of {rows:,} × {columns:,},"
    )
    if matrix.format == "csc":  # Its indices are used unchecked.
        if (np.diff(matrix.indptr) < 0).any() or matrix.indptr.min() < 0:
            raise _damaged(name)
        matrix.check_format(full_check=True)
    return matrix.toarray()


def _damaged(name: str = "") -> InputError:
    return InputError(
        f"it is damaged: the header of {repr(name) if name else 'an array'} does not fit its data"
    )


def _variables(path: Path) -> list[_Variable]:
    variables: dict[str, _Variable] = {}
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
        size = file.seek(0, 2)
        found = _old_variables(file, size) if 0 in head[:4] else _new_variables(path, head, size)
        for count, variable in enumerate(found, 1):
            check_array_count(count)
            if variable.name in variables:
                raise InputError(f"it has two arrays named {variable.name!r}")
            if variable.name:
                variables[variable.name] = variable
    return list(variables.values())


def _new_variables(path: Path, head: bytes, size: int) -> Iterator[_Variable]:
    if size < _HEADER_BYTES:
        raise cut_short(size, _HEADER_BYTES)
    order, at = "<" if head[126:] == b"IM" else ">", _HEADER_BYTES
    if struct.unpack_from(f"{order}H", head, 124)[0] >> 8 == 2:
        raise InputError("it is in MATLAB's format 7.3; save it with save(name, '-v7')")
    if head[126:] not in (b"IM", b"MI"):
        raise InputError("it is not a MATLAB file, or its header is damaged")
    while at < size:
        kind, length = struct.unpack(f"{order}II", Bare(path, at, 8).read(0, 8))
        stream: Stream = Bare(path, at, 8 + length)
        at += 8 + length
        if kind == _COMPRESSED:
            stream, most = Inflated(path, at - length, 0), BEST_DEFLATE_RATIO * length
            kind, length = struct.unpack(f"{order}II", stream.read(0, 8))
            if length > most:
                raise _damaged()
        if kind != _MATRIX:
            raise _damaged()
        yield _matrix(stream.read, order, 8 + length)


def _matrix(read: Callable[[int, int], Any], order: str, end: int) -> _Variable:
    at, name = 8, ""

    def element() -> tuple[int, int, int]:
        """The next one's type, start and length. One of up to four bytes lies within its tag."""
        nonlocal at
        if at + 8 > end:
            raise _damaged(name)
        kind, length = struct.unpack(f"{order}II", read(at, 8))
        start, at = at + 8, at + 8
        if kind >> 16:
            kind, length, start = kind & 0xFFFF, kind >> 16, start - 4
        else:
            at += -(-length // 8) * 8
        if start + length > min(at, end):
            raise _damaged(name)
        return kind, start, length

    def short_element() -> bytes:
        _, start, length = element()
        if length > _LONGEST_NAME:
            raise _damaged(name)
        return bytes(read(start, length))

    flags, _ = struct.unpack(f"{order}II", short_element())
    if flags & 0xFF == _OPAQUE:
        return _Variable("", numeric=False)
    shape = np.frombuffer(short_element(), f"{order}i4").tolist()
    name = short_element().decode("latin-1")
    if flags & 0xFF not in _NUMERIC_CLASSES:
        return _Variable(name, numeric=False)
    sparse, values = flags & 0xFF == _SPARSE, 0
    for _ in range(1 + 2 * sparse + bool(flags & _COMPLEX)):
        kind, _, length = element()
        if kind not in _ELEMENT_BYTES or not (sparse or length == math.prod(shape) * _ELEMENT_BYTES[kind]):
            raise _damaged(name)
        values += length // _ELEMENT_BYTES[kind]
    return _Variable(name, True, 8 * values)


def _old_variables(file: BinaryIO, size: int) -> Iterator[_Variable]:
    """Version 4, which has no header but each array's own."""
    at = file.seek(0)
    order = "<" if 0 <= int.from_bytes(file.read(4), "little") <= 5000 else ">"
    while at < size:
        file.seek(at)
        code, rows, columns, imaginary, letters = struct.unpack(f"{order}5I", file.read(20).ljust(20, b"\0"))
        precision, kind = divmod(code % 1000, 10)
        if (
            code >= 2000
            or precision >= len(_OLD_ELEMENT_BYTES)
            or kind > _OLD_SPARSE
            or letters > _LONGEST_NAME
        ):
            raise InputError("it is not a MATLAB file, or an array's header is damaged")
        length = (
            rows * columns * _OLD_ELEMENT_BYTES[precision] * (1 + (imaginary == 1 and kind != _OLD_SPARSE))
        )
        if (at := at + 20 + letters + length) > size:
            raise cut_short(size, at)
        yield _Variable(file.read(letters).strip(b"\0").decode("latin-1"), kind != _OLD_TEXT, length)
