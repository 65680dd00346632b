"""NIfTI 1 and 2, as one file or a pair, and the Analyze files that came before them."""

import itertools
import math
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import nibabel
import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import cut_short
from echolume.formats.parsers.array_data import Payload, payload
from echolume.formats.parsers.metadata_json import MAX_NOTE_BYTES, is_sheared, note_text, noted, same_grid
from echolume.formats.signatures import encoding_of, partner, plain_suffix, unpacked
from echolume.formats.volume import spans_space
from echolume.formats.volumes.gzipping import write_gzip
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import COLOUR, NO_RESCALE, StoredVolume, check_shape, grid_of, volume_in

_MM_PER_UNIT = {1: 1e3, 2: 1.0, 3: 1e-3}
_COMMENT = 6  # An extension's code.
_MAX_SHORT = 2**15 - 1


@dataclass(frozen=True)
class Contents:
    """`roles` are the axes', fastest first. `fields` are those of a volume's header."""

    header: Any
    data: Payload
    roles: list[str]
    rescale: tuple[float, float]
    fields: dict[str, Any]


def open_stored(path: Path, index: int) -> StoredVolume:
    found = read_contents(path)
    data, fields = found.data, dict(found.fields)
    fields["notices"] = (*fields.get("notices", ()), *data.notices)
    return volume_in(data.array, found.roles[::-1], index, rescale=found.rescale, files=data.files, **fields)


def read_contents(path: Path) -> Contents:
    header_path = (partner(path, ".hdr") if plain_suffix(path) == ".img" else None) or path
    with unpacked(header_path) as file:
        header = _read_header(file)
        note = _first_comment(file, header.endianness)
    magic, offset = header["magic"].item(), float(header["vox_offset"])
    if not 0 <= offset < 2**62:
        raise InputError(f"the header is damaged: its data starts at byte {offset:g}")
    if magic.startswith(b"n+"):
        data, start = header_path, max(int(offset), header.single_vox_offset)
    elif image := partner(header_path, ".img"):
        data, start = image, int(offset)
    else:
        raise InputError("its data file, which ends in .img, is missing")

    dim = header["dim"].tolist()
    if not 1 <= dim[0] <= 7:
        raise InputError(f"the header is damaged: it gives {dim[0]} axes")
    sizes = [*dim[1 : dim[0] + 1], 1, 1][: max(dim[0], 3)]
    roles = [*"ijk", "Volume", "Component", "Set", "Group"][: len(sizes)]
    dtype = _voxel_type(header)
    if dtype.names:
        sizes, roles, dtype = [len(dtype.names), *sizes], [COLOUR, *roles], np.dtype(np.uint8)
    shape, slope, intercept = sizes[::-1], float(header["scl_slope"]), float(header["scl_inter"])
    scaled = slope and math.isfinite(slope) and COLOUR not in roles and dtype.kind != "c"
    rescale = (slope, intercept if math.isfinite(intercept) else 0.0) if scaled else NO_RESCALE
    check_shape(shape)
    voxels = payload([data], shape, dtype, encoding_of(data), skip=start, may_be_longer=True)
    fields = _geometry(header, is_analyze=not magic.startswith((b"n+", b"ni")))
    fields |= noted(note, tuple(dim[3:0:-1]), lambda affine: same_grid(affine, fields["affine"]))
    return Contents(header, replace(voxels, files=(header_path, data)), roles, rescale, fields)


def _read_header(file: BinaryIO) -> Any:
    block = file.read(348)
    second = block[4:8] in (b"n+2\0", b"ni2\0")
    kind = nibabel.Nifti2Header if second else nibabel.Nifti1Header
    block += file.read(kind.sizeof_hdr - 348)
    if len(block) < kind.sizeof_hdr:
        raise cut_short(len(block), kind.sizeof_hdr)
    return kind(block, "<" if block[0] else ">", check=False)


def _first_comment(file: BinaryIO, order: str) -> bytes:
    flag, size, code = struct.unpack(f"{order}B3xii", file.read(12).ljust(12, b"\0"))
    return (
        file.read(size - 8).rstrip(b"\0")
        if flag and code == _COMMENT and 8 < size < 2 * MAX_NOTE_BYTES
        else b""
    )


def _voxel_type(header: Any) -> np.dtype:
    try:
        dtype = header.get_data_dtype()
    except KeyError:
        dtype = np.dtype("V")
    if dtype.kind == "V" and not dtype.names:
        raise InputError(f"the NIfTI data type {int(header['datatype'])} is not supported")
    return dtype


def _geometry(header: Any, *, is_analyze: bool) -> dict[str, Any]:
    """The sform, else the qform, else the bare spacing."""
    unit = 0 if is_analyze else int(header["xyzt_units"]) & 7
    scale = _MM_PER_UNIT.get(unit, 1.0)
    steps = np.abs(header["pixdim"][1:4].astype(float))
    damaged: list[str] = []
    for form in () if is_analyze else ("sform", "qform"):
        if header[f"{form}_code"] > 0:
            affine = _form(header, form, steps) * [[scale], [scale], [scale], [1]]
            if spans_space(affine):
                return {"affine": affine, "calibrated": True, "oriented": True, "notices": tuple(damaged)}
            damaged.append(f"The header's {form} is damaged, and is not used.")
    fields = grid_of(steps * scale if unit or (steps != 1).any() else ())
    return fields | {"notices": (*damaged, *fields.get("notices", ()))}


def _form(header: Any, form: str, steps: np.ndarray) -> np.ndarray:
    if form == "sform":
        return header.get_sform()
    header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *np.where(steps > 0, steps, 1)]
    try:
        return header.get_qform()
    except ValueError:  # The quaternion is longer than 1.
        return np.zeros((4, 4))


def write(output: Output) -> list[str]:
    volume = output.header
    header: Any = (nibabel.Nifti2Header if max(volume.shape) > _MAX_SHORT else nibabel.Nifti1Header)(
        endianness="<"
    )
    header.set_data_dtype(output.dtype)
    header.set_data_shape(volume.shape[::-1])
    header.set_slope_inter(*output.rescale)
    header.set_xyzt_units("mm" if volume.calibrated else "unknown")
    code = "scanner" if volume.oriented else "aligned"
    header.set_qform(volume.affine, code)
    header.set_sform(volume.affine, code)
    note = note_text(volume, output.record).encode()
    note += bytes(-(len(note) + 8) % 16)
    extension = struct.pack("<B3xii", 1, len(note) + 8, _COMMENT) + note
    header["vox_offset"] = header.sizeof_hdr + len(extension)
    head = header.binaryblock + extension
    if output.name.endswith(".gz"):
        with output.paths[0].open("wb") as file:
            write_gzip(file, itertools.chain([head], (slab.tobytes() for slab in output.slabs)))
    else:
        output.write_after(head)
    sheared = (
        "The grid is sheared. NIfTI's sform holds that, but programs built on ITK ignore it; NRRD is safer."
    )
    return [sheared] if is_sheared(volume.affine) else []
