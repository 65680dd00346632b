"""NumPy's .npy files. Geometry is in a sidecar, NAME.npy.json."""

import io
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.npy import read_header
from echolume.formats.parsers.metadata_json import MAX_NOTE_BYTES, note_text, noted
from echolume.formats.parsers.stored_array import packed_array, packed_bytes
from echolume.formats.streams import Bare
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import COLOUR, OnlyAPicture, StoredVolume, volume_in


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def open_stored(path: Path, index: int) -> StoredVolume:
    with path.open("rb") as file:
        shape, column_major, dtype = read_header(file)
        offset = file.tell()
    if len(shape) == 2:
        raise OnlyAPicture
    if len(shape) < 3:
        raise InputError(f"an array of shape {shape} is not a volume")
    colour = len(shape) > 3 and shape[-1] in (3, 4) and dtype == np.uint8 and not column_major
    roles = [*["Volume"] * (len(shape) - 3 - colour), *"kji", *[COLOUR] * colour]
    fields, sidecar = {}, sidecar_of(path)
    if sidecar.is_file():
        with sidecar.open("rb") as file:
            fields = noted(file.read(2 * MAX_NOTE_BYTES), shape, lambda _: True)
        unused = f"{sidecar.name} does not describe this array, so its geometry is not used."
        fields = fields | {"files": (sidecar,)} if fields else {"notices": (unused,)}
    if column_major:
        shape, roles = shape[::-1], roles[::-1]
    array = packed_array(Bare(path, offset, packed_bytes(shape, dtype)), shape, dtype)
    return volume_in(array, roles, index, **fields)


def write(output: Output) -> list[str]:
    output.paths[1].write_text(note_text(output.header, output.record) + "\n")
    head, shape = io.BytesIO(), tuple(map(int, output.header.shape))
    np.lib.format.write_array_header_1_0(
        head, {"descr": output.dtype.str, "fortran_order": False, "shape": shape}
    )
    output.write_after(head.getvalue())
    return []
