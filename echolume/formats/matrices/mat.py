"""MATLAB's .mat files. SciPy reads them, but trusts their sizes and crashes on a wrong type code.

So the variables' headers are checked here first, and SciPy is given only those that hold numbers. The numbers
in a struct are read without it, since it would read the struct's other fields too.
"""

import math
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.memory import check_fits
from echolume.formats.parsers.npy import check_array_count
from echolume.formats.streams import BEST_DEFLATE_RATIO, InflatedStream, RawStream, Stream, read_at

_HEADER_BYTES = 128
_MATRIX = 14
_COMPRESSED = 15
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_ELEMENT_BYTES = {kind: np.dtype(code).itemsize for kind, code in _TYPES.items()}
_STRUCT = 2
_STRUCT_DEPTH = 3
_SPARSE = 5
_NUMERIC_CLASSES = range(5, 16)
_OPAQUE = 17
_COMPLEX = 1 << 11
_OLD_ELEMENT_BYTES = (8, 4, 4, 2, 2, 1)
_OLD_TEXT = 1
_OLD_SPARSE = 2
_LONGEST_NAME = 4096
_Read = Callable[[int, int], bytes | bytearray]


class _Variable(NamedTuple):
    name: str
    numeric: bool
    size_in_bytes: int = 0
    shape: tuple[int, ...] = ()
    is_complex: bool = False
    load: Callable[[], np.ndarray] | None = None  # For a field of a struct.


class ArrayShape(NamedTuple):
    shape: tuple[int, ...]
    is_complex: bool


def numeric_shapes(path: Path, *, structs: bool = False) -> dict[str, ArrayShape]:
    return {it.name: ArrayShape(it.shape, it.is_complex) for it in _variables(path, structs) if it.numeric}


def read_mat(path: Path, *, structs: bool = False) -> dict[str, np.ndarray]:
    """Return the arrays of numbers. With `structs`, those in single structs too, named as in "param.fs"."""
    from scipy.io import loadmat

    wanted = [variable for variable in _variables(path, structs) if variable.numeric]
    check_fits(2 * sum(variable.size_in_bytes for variable in wanted), "reading it")
    names = [variable.name for variable in wanted if not variable.load]
    with path.open("rb") as file:
        loaded = loadmat(file, variable_names=names, spmatrix=False) if names else {}
    return {it.name: it.load() if it.load else _dense(it.name, loaded[it.name]) for it in wanted}


def _dense(name: str, matrix: Any) -> np.ndarray:
    if isinstance(matrix, str):  # What SciPy leaves in the place of one that it cannot read.
        raise _damaged(name)
    if isinstance(matrix, np.ndarray):
        return matrix
    rows, columns = matrix.shape
    subject = f"{name!r}, a sparse matrix of {rows:,} × {columns:,},"
    check_fits(2 * rows * columns * matrix.dtype.itemsize, subject)
    if matrix.format == "csc":  # Its indices are used unchecked.
        if (np.diff(matrix.indptr) < 0).any() or matrix.indptr.min() < 0:
            raise _damaged(name)
        matrix.check_format(full_check=True)
    return matrix.toarray()


def _damaged(name: str = "") -> InputError:
    subject = repr(name) if name else "an array"
    return InputError(f"it is damaged: the header of {subject} does not fit its data")


def _variables(path: Path, structs: bool) -> list[_Variable]:
    variables: dict[str, _Variable] = {}
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
        size = file.seek(0, 2)
        found = _old_variables(file, size) if 0 in head[:4] else _new_variables(path, head, size, structs)
        for count, variable in enumerate(found, 1):
            check_array_count(count)
            if variable.name in variables:
                raise InputError(f"it has two arrays named {variable.name!r}")
            if variable.name:
                variables[variable.name] = variable
    return list(variables.values())


def _new_variables(path: Path, head: bytes, size: int, structs: bool) -> Iterator[_Variable]:
    check_length(size, _HEADER_BYTES)
    order = "<" if head[126:] == b"IM" else ">"
    at = _HEADER_BYTES
    if struct.unpack_from(f"{order}H", head, 124)[0] >> 8 == 2:
        raise InputError("it is in MATLAB's format 7.3; save it with save(name, '-v7')")
    if head[126:] not in (b"IM", b"MI"):
        raise InputError("it is not a MATLAB file, or its header is damaged")
    while at < size:
        kind, length = struct.unpack(f"{order}II", RawStream(path, at, 8).read(0, 8))
        stream: Stream = RawStream(path, at, 8 + length)
        at += 8 + length
        if kind == _COMPRESSED:
            stream = InflatedStream(path, at - length, 0)
            most = BEST_DEFLATE_RATIO * length
            kind, length = struct.unpack(f"{order}II", stream.read(0, 8))
            if length > most:
                raise _damaged()
        if kind != _MATRIX:
            raise _damaged()
        yield from _matrix(stream.read, order, 8, 8 + length, _STRUCT_DEPTH if structs else 0)


def _matrix(read: _Read, order: str, at: int, end: int, depth: int, field: str = "") -> Iterator[_Variable]:
    """Yield a variable, or a struct's `field`; or the fields of a struct, to so many levels."""
    name = field

    def element() -> tuple[int, int, int]:
        """Return the next element's type, start and length. Up to four bytes lie within the tag."""
        nonlocal at
        if at + 8 > end:
            raise _damaged(name)
        kind, length = struct.unpack(f"{order}II", read(at, 8))
        at += 8
        start = at
        if kind >> 16:
            length, kind = divmod(kind, 1 << 16)
            start -= 4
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
        return
    shape = np.frombuffer(short_element(), f"{order}i4").tolist()
    name = field + short_element().decode("latin-1")
    if flags & 0xFF == _STRUCT and depth and math.prod(shape) == 1:
        (width,) = struct.unpack(f"{order}I", short_element())
        _, first, length = element()
        check_array_count(length // width)
        if width > _LONGEST_NAME:
            raise _damaged(name)
        for label in np.frombuffer(read(first, length), f"S{width}").tolist():
            _, start, length = element()
            if length:
                inner = f"{name}.{label.decode('latin-1')}"
                yield from _matrix(read, order, start, start + length, depth - 1, inner)
        return
    sparse = flags & 0xFF == _SPARSE
    if flags & 0xFF not in _NUMERIC_CLASSES or (sparse and field):
        yield _Variable(name, numeric=False)
        return
    stored = []
    values = 0
    parts = 3 if sparse else 1  # A sparse matrix has two arrays of indices too.
    if flags & _COMPLEX:
        parts += 1
    for _ in range(parts):
        kind, start, length = element()
        if kind not in _ELEMENT_BYTES or not (sparse or length == math.prod(shape) * _ELEMENT_BYTES[kind]):
            raise _damaged(name)
        values += length // _ELEMENT_BYTES[kind]
        stored.append((start, length, order + _TYPES[kind]))

    def load() -> np.ndarray:
        real, *imaginary = (np.frombuffer(read(start, length), dtype) for start, length, dtype in stored)
        return (real + 1j * imaginary[0] if imaginary else real).reshape(shape, order="F")

    yield _Variable(name, True, 8 * values, tuple(shape), bool(flags & _COMPLEX), load if field else None)


def _old_variables(file: BinaryIO, size: int) -> Iterator[_Variable]:
    """Yield the variables of version 4, in which only the arrays have headers."""
    at = file.seek(0)
    order = "<" if 0 <= int.from_bytes(file.read(4), "little") <= 5000 else ">"
    while at < size:
        head = read_at(file, at, 20).ljust(20, b"\0")
        code, rows, columns, imaginary, name_length = struct.unpack(f"{order}5I", head)
        precision, kind = divmod(code % 1000, 10)
        is_known = code < 2000 and precision < len(_OLD_ELEMENT_BYTES) and kind <= _OLD_SPARSE
        if not is_known or name_length > _LONGEST_NAME:
            raise InputError("it is not a MATLAB file, or an array's header is damaged")
        parts = 2 if imaginary == 1 and kind != _OLD_SPARSE else 1
        length = rows * columns * _OLD_ELEMENT_BYTES[precision] * parts
        at += 20 + name_length + length
        check_length(size, at)
        name = file.read(name_length).strip(b"\0").decode("latin-1")
        yield _Variable(name, kind != _OLD_TEXT, length, (rows, columns), parts == 2)
