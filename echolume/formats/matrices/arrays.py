"""Named arrays of numbers, in .npy, .npz, MATLAB's .mat or a table."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length, check_not_empty, errors_prefixed
from echolume.formats.matrices.mat import ArrayShape, numeric_shapes, read_mat
from echolume.formats.matrices.tables import read_named_table
from echolume.formats.memory import check_fits
from echolume.formats.parsers.npy import array_members, read_header
from echolume.formats.signatures import recognise
from echolume.formats.staging import open_output, staged
from echolume.formats.tables.axes import Axis

DICTIONARY_NAMES = ("dictionary", "a", "d", "phi", "matrix")
MEASUREMENT_NAMES = ("measurements", "signals", "signal", "y", "b")


class Arrays(NamedTuple):
    """A file's arrays. That of a .npy file or a table is named "". `axes` are a table's omitted columns."""

    path: Path
    named: dict[str, np.ndarray]
    notices: tuple[str, ...] = ()
    axes: tuple[Axis, ...] = ()
    column_names: tuple[str, ...] = ()  # Of a table. Any may be empty.
    row_names: tuple[str, ...] = ()

    def called(self, names: Sequence[str]) -> np.ndarray | None:
        """Return the array with the first of these names that is present, ignoring case."""
        matches = (array for name in names for key, array in self.named.items() if key.lower() == name)
        return next(matches, None)

    def only(self, names: Sequence[str], what: str) -> np.ndarray:
        """Return the array with one of these names, or else the only one that is no scalar, as a matrix."""
        found = self.called(names)
        large = [array for array in self.named.values() if array.size > 1] or list(self.named.values())
        if found is None and len(large) != 1:
            raise InputError(
                f"{self.path}: any of its {len(large)} arrays may be the {what}; name one {names[0]!r}"
            )
        array = large[0] if found is None else found
        if array.ndim > 2 or not array.size:
            raise InputError(f"{self.path}: the {what} cannot have the shape {array.shape}")
        array = array.reshape(len(array) if array.ndim else 1, -1)
        if not np.isfinite(array).all():
            row, column = np.unravel_index(np.isfinite(array).argmin(), array.shape)
            raise InputError(f"{self.path}: row {row + 1}, column {column + 1} of the {what} is not finite")
        return array


def array_kind(path: Path) -> str | None:
    """Return "npy", "npz", "mat" or "table"; or None for a picture, a video and the like."""
    with path.open("rb") as file:
        head = file.read(512)
    if head.startswith(b"MATLAB ") or (path.suffix.lower() == ".mat" and b"\0" in head):
        return "mat"
    kind = recognise(path) or "table"
    return kind if kind in ("npy", "npz", "table") else None


def array_shapes(path: Path) -> dict[str, ArrayShape]:
    """Describe the arrays of a .npz or .mat file by their headers."""
    if array_kind(path) == "mat":
        return numeric_shapes(path, structs=True)
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for member in array_members(archive):
            with archive.open(member) as file:
                header = read_header(file)
            shapes[member.filename.removesuffix(".npy")] = ArrayShape(header.shape, header.dtype.kind == "c")
    return shapes


def holds_problem(path: Path) -> bool:
    """Whether it names both a dictionary and measurements. Only its directory is read."""
    kind = array_kind(path)
    if kind == "npz":
        with zipfile.ZipFile(path) as archive:
            names = {name.removesuffix(".npy").lower() for name in archive.namelist()}
    else:
        names = {name.lower() for name in numeric_shapes(path)} if kind == "mat" else set()
    return bool(names.intersection(DICTIONARY_NAMES) and names.intersection(MEASUREMENT_NAMES))


def read_arrays(path: str | os.PathLike[str]) -> Arrays:
    """Read a file's arrays of numbers. Anything else is left out, and nothing is unpickled."""
    with errors_prefixed(os.fspath(path)):
        path = Path(path).absolute()
        check_not_empty(path)
        kind = array_kind(path)
        if kind is None:
            raise InputError("it is not .npy, .npz, .mat or a table")
        if kind == "table":
            table, axes, row_names = read_named_table(path)
            return Arrays(path, {"": table.values}, table.notices, axes, table.names, row_names)
        named = load_arrays(path)
        if not named:
            raise InputError("it holds no array of numbers")
        return Arrays(path, named)


def load_arrays(path: Path, *, structs: bool = False) -> dict[str, np.ndarray]:
    """Read a .npy, .npz or .mat file, for a caller that adds the file's name to errors itself."""
    kind = array_kind(path)
    if kind == "mat":
        return read_mat(path, structs=structs)
    return _from_npz(path) if kind == "npz" else _from_npy(path)


def write_arrays(path: Path, named: Mapping[str, Any]) -> None:
    """Write arrays in the format of the path's suffix. A .npy file gets the first array alone."""
    with staged([path]) as (temporary,), open_output(temporary) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, next(iter(named.values())))
        elif path.suffix.lower() == ".npz":
            np.savez(file, **named)
        else:
            from scipy.io import savemat

            savemat(file, dict(named), oned_as="column")


def _bytes_needed(file: IO[bytes], size: int) -> int | None:
    """Return the size of the array in a file of `size` bytes, or None if it does not hold numbers."""
    header = read_header(file)
    if header.dtype.kind not in "uifbc":
        return None
    check_length(size, file.tell() + header.nbytes)
    return header.nbytes


def _from_npy(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        needed = _bytes_needed(file, path.stat().st_size)
    check_fits(2 * (needed or 0), "reading it")
    return {} if needed is None else {"": np.load(path)}


def _from_npz(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        sizes = {}
        for member in array_members(archive):
            with archive.open(member) as file:
                if (needed := _bytes_needed(file, member.file_size)) is not None:
                    sizes[member.filename.removesuffix(".npy")] = needed
    check_fits(2 * sum(sizes.values()), "reading it")
    with np.load(path) as arrays:
        return {name: arrays[name] for name in sizes}
