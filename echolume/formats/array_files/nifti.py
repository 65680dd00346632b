"""NIfTI 1 and 2, as one file or a pair, and the older Analyze."""

import itertools
import math
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import nibabel
import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, TIME, clip_from_array, frame_axes
from echolume.formats.file_errors import check_length
from echolume.formats.header_fields import even_times
from echolume.formats.parsers.array_data import ArrayData, open_array
from echolume.formats.parsers.metadata import MAX_JSON_BYTES, Metadata, is_sheared, to_json, upright_grid
from echolume.formats.parsers.stored_array import COLOUR, NO_RESCALE, VOLUME_INDEX, check_shape
from echolume.formats.plus.scale import spacing_from_steps
from echolume.formats.signatures import encoding_of, find_companion, open_unpacked, plain_suffix
from echolume.formats.volume import spans_space
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.parallel import write_gzip
from echolume.formats.volumes.stored import StoredVolume, volume_from_array

_MM_PER_UNIT = {1: 1e3, 2: 1.0, 3: 1e-3}
_COMMENT_CODE = 6  # An extension's code.
_CLIP_ROLES = {"i": SPACE, "j": SPACE, "k": SPACE, COLOUR: CHANNEL, "Component": CHANNEL}
_TIME_BITS = 0x38
_TIME_UNITS = {0: "", 8: "s", 16: "ms", 24: "us"}
_MAX_SHORT = 2**15 - 1
_SHEAR = "The grid is sheared. NIfTI's sform holds that, but programs built on ITK ignore it; NRRD is safer."


@dataclass(frozen=True)
class Contents:
    """A file's header and array. `roles` are those of the array's axes, fastest first."""

    header: nibabel.Nifti1Header
    data: ArrayData
    roles: list[str]
    rescale: tuple[float, float]
    metadata: Metadata


def _read_contents(path: Path) -> Contents:
    header_path = (find_companion(path, ".hdr") if plain_suffix(path) == ".img" else None) or path
    with open_unpacked(header_path) as file:
        header = _read_header(file)
        saved_json = _first_comment(file, header.endianness)
    magic = header["magic"].item()
    offset = float(header["vox_offset"])
    if not 0 <= offset < 2**62:
        raise InputError(f"the header is damaged: its data starts at byte {offset:g}")
    if magic.startswith(b"n+"):
        data = header_path
        start = max(int(offset), header.single_vox_offset)
    elif image := find_companion(header_path, ".img"):
        data = image
        start = int(offset)
    else:
        raise InputError("its data file, which ends in .img, is missing")

    dim = header["dim"].tolist()
    if not 1 <= dim[0] <= 7:
        raise InputError(f"the header is damaged: it gives {dim[0]} axes")
    sizes = [*dim[1 : dim[0] + 1], 1, 1][: max(dim[0], 3)]
    roles = [*"ijk", VOLUME_INDEX, "Component", "Set", "Group"][: len(sizes)]
    dtype = _voxel_type(header)
    if dtype.names:
        sizes = [len(dtype.names), *sizes]
        roles = [COLOUR, *roles]
        dtype = np.dtype(np.uint8)
    shape = sizes[::-1]
    slope = float(header["scl_slope"])
    intercept = float(header["scl_inter"]) if np.isfinite(header["scl_inter"]) else 0.0
    scaled = slope and math.isfinite(slope) and COLOUR not in roles and dtype.kind != "c"
    rescale = (slope, intercept) if scaled else NO_RESCALE
    check_shape(shape)
    voxels = open_array([data], shape, dtype, encoding_of(data), skip=start, may_be_longer=True)
    grid = _geometry(header, is_analyze=not magic.startswith((b"n+", b"ni")))
    metadata = grid.or_saved(saved_json, dim[3:0:-1])
    return Contents(header, replace(voxels, files=(header_path, data)), roles, rescale, metadata)


def _read_header(file: BinaryIO) -> nibabel.Nifti1Header:
    block = file.read(348)
    second = block[4:8] in (b"n+2\0", b"ni2\0")
    kind = nibabel.Nifti2Header if second else nibabel.Nifti1Header
    block += file.read(kind.sizeof_hdr - 348)
    check_length(len(block), kind.sizeof_hdr)
    return kind(block, "<" if block[0] else ">", check=False)


def _first_comment(file: BinaryIO, order: str) -> bytes:
    flag, size, code = struct.unpack(f"{order}B3xii", file.read(12).ljust(12, b"\0"))
    is_comment = flag and code == _COMMENT_CODE and 8 < size < 2 * MAX_JSON_BYTES
    return file.read(size - 8).rstrip(b"\0") if is_comment else b""


def _voxel_type(header: nibabel.Nifti1Header) -> np.dtype:
    try:
        dtype = header.get_data_dtype()
    except KeyError:
        dtype = np.dtype("V")
    if dtype.kind == "V" and not dtype.names:
        raise InputError(f"the NIfTI data type {int(header['datatype'])} is not supported")
    return dtype


def _geometry(header: nibabel.Nifti1Header, *, is_analyze: bool) -> Metadata:
    """Return the grid from the sform, else the qform, else the spacing alone."""
    unit = 0 if is_analyze else int(header["xyzt_units"]) & 7
    scale = _MM_PER_UNIT.get(unit, 1.0)
    steps = np.abs(header["pixdim"][1:4].astype(float))
    damaged: list[str] = []
    for form in () if is_analyze else ("sform", "qform"):
        if header[f"{form}_code"] > 0:
            affine = _form(header, form, steps) * [[scale], [scale], [scale], [1]]
            if spans_space(affine):
                return Metadata(affine=affine, calibrated=True, oriented=True, notices=tuple(damaged))
            damaged.append(f"The header's {form} is damaged, and is not used.")
    return upright_grid(steps * scale if unit or (steps != 1).any() else ()).with_notices(before=damaged)


def _form(header: nibabel.Nifti1Header, form: str, steps: np.ndarray) -> np.ndarray:
    if form == "sform":
        return header.get_sform()
    header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *np.where(steps > 0, steps, 1)]
    try:
        return header.get_qform()
    except ValueError:  # The quaternion is longer than 1.
        return np.zeros((4, 4))


def open_clip(path: Path) -> Clip:
    """Open a clip whose frames run along the third axis, or along the fourth if that is time."""
    contents = _read_contents(path)
    roles = [_CLIP_ROLES.get(role, TIME) for role in contents.roles]
    if contents.data.array.dtype != np.uint8:  # A vector of other numbers is no colour.
        roles = [TIME if role == CHANNEL else role for role in roles]
    axes = frame_axes(contents.data.array.shape[::-1], roles)
    steps = dict(zip("ijk", np.linalg.norm(contents.metadata.affine[:3, :3], axis=0), strict=True))
    # Seven digits are what the header's float32 holds.
    in_plane = [f"{steps.get(contents.roles[axis], 0):.7g}" for axis in (axes.across, axes.down)]
    times = None
    notices: list[str] = []
    along = None if axes.frames is None else contents.roles[axes.frames]
    if along == VOLUME_INDEX:
        unit = _TIME_UNITS.get(int(contents.header["xyzt_units"]) & _TIME_BITS, "other")
        times, notices = even_times(axes.frame_count, f"{contents.header['pixdim'][4]:.7g}", unit)
    elif along not in (None, "k"):
        notices.append("Its frames are the components of each pixel, and may not follow each other in time.")
    notices = [*contents.metadata.notices, *notices]
    spacing = spacing_from_steps(in_plane) if contents.metadata.calibrated else None
    return clip_from_array(path, contents.data, axes, notices, times, spacing, contents.rescale)


def open_stored(path: Path, index: int) -> StoredVolume:
    contents = _read_contents(path)
    data = contents.data
    metadata = contents.metadata.with_notices(after=data.notices)
    return volume_from_array(data.array, contents.roles[::-1], index, metadata, contents.rescale, data.files)


def save_volume(output: Output) -> list[str]:
    volume = output.header
    header_class = nibabel.Nifti2Header if max(volume.shape) > _MAX_SHORT else nibabel.Nifti1Header
    header = header_class(endianness="<")
    header.set_data_dtype(output.dtype)
    header.set_data_shape(volume.shape[::-1])
    header.set_slope_inter(*output.rescale)
    header.set_xyzt_units("mm" if volume.calibrated else "unknown")
    code = "scanner" if volume.oriented else "aligned"
    header.set_qform(volume.affine, code)
    header.set_sform(volume.affine, code)
    saved_json = to_json(volume, output.record).encode()
    saved_json += bytes(-(len(saved_json) + 8) % 16)
    extension = struct.pack("<B3xii", 1, len(saved_json) + 8, _COMMENT_CODE) + saved_json
    header["vox_offset"] = header.sizeof_hdr + len(extension)
    head = header.binaryblock + extension
    if output.name.endswith(".gz"):
        with output.paths[0].open("wb") as file:
            write_gzip(file, itertools.chain([head], (slab.tobytes() for slab in output.slabs)))
    else:
        output.write_after(head)
    return [_SHEAR] if is_sheared(volume.affine) else []
