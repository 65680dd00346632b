"""Saving a clip as a sequence of PLUS (MetaImage or NRRD) or of 3D Slicer (.seq.nrrd), with its tracking."""

import contextlib
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from echolume.formats.clip_output import MAX_RECORD_BYTES, Excerpt, Record
from echolume.formats.frame_scale import Spacing
from echolume.formats.header_fields import METAIMAGE_TYPES
from echolume.formats.plus.sequence import IMAGE_FRAME, REFERENCE_FRAME
from echolume.formats.streams import lines_of
from echolume.formats.tracking import IMAGE_STATUS, TIMESTAMP, Tracking
from echolume.formats.transforms import format_matrix

FORMAT_VERSION = 1
Fields = dict[str, object]

_RECORD_LINE = 400  # Older versions of ITK fail on a value of 500 characters.
_RECORD_PART = re.compile(rb"EcholumeRecord\d+(?: = |:=)\[(.*)\]\r?\n")
_AFTER_RECORD = (b"Seq_Frame", b"ElementDataFile", b"\n", b"\r\n")
_NRRD_TYPES = {"float32": "float", "float64": "double"}
_SIZE_FIELD = "CompressedDataSize"
_SIZE_DIGITS = 20
_PLAIN_NAME = re.compile(r"[\w.-]+")


def save_clip(frames: Iterable[np.ndarray], paths: list[Path], excerpt: Excerpt, record: Record) -> list[str]:
    name = excerpt.name.lower()
    tracking = excerpt.tracking or Tracking(len(excerpt))
    # A scale that comes from the poses is left to them. 3D Slicer would apply it twice.
    spacing = tracking.spacing if tracking.reference and not tracking.holds_lines else excerpt.source.spacing
    text = record.to_text()
    own: Fields = {"EcholumeSequenceVersion": FORMAT_VERSION}
    for number, start in enumerate(range(0, len(text), _RECORD_LINE)):
        own[f"EcholumeRecord{number}"] = f"[{text[start : start + _RECORD_LINE]}]"  # Readers strip spaces.
    own |= calibration_fields(tracking)
    with paths[0].open("wb") as file:
        if name.endswith(".nrrd"):
            _write_nrrd(file, frames, excerpt, tracking, spacing, own, for_slicer=name.endswith(".seq.nrrd"))
        else:
            _write_metaimage(file, frames, excerpt, tracking, spacing, own)
    return []


def record_text(path: Path) -> str:
    parts = []
    with path.open("rb") as file:
        for line in lines_of(file, 4 * _RECORD_LINE):
            if line.startswith(_AFTER_RECORD) or file.tell() > MAX_RECORD_BYTES:
                break
            if match := _RECORD_PART.fullmatch(line):
                parts.append(match[1] if b" = [" in line[:32] else match[1].replace(b"\\\\", b"\\"))
    return b"".join(parts).decode(errors="replace")


def metaimage_lines(fields: Mapping[str, object]) -> bytes:
    return "".join(f"{key} = {value}\n" for key, value in fields.items()).encode(errors="surrogateescape")


def metaimage_fields(
    shape: tuple[int, ...], dtype: np.dtype, count: int, spacing: Spacing | None, tracking: Tracking
) -> Fields:
    """Return a header's start. Its length does not depend on the count, so it can be overwritten."""
    down, across = spacing or (1, 1)
    return {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": False,
        "DimSize": f"{shape[1]} {shape[0]} {count:<10}",
        "Kinds": "domain domain list",
        "ElementNumberOfChannels": math.prod(shape[2:]),
        "ElementSpacing": f"{across} {down} 1",
        "ElementType": next(name for name, code in METAIMAGE_TYPES.items() if code == dtype.str[1:]),
        "UltrasoundImageOrientation": tracking.orientation,
        "UltrasoundImageType": _image_type(shape, tracking),
    }


def calibration_fields(tracking: Tracking) -> Fields:
    own = tracking.own
    fields: Fields = {f"{name}Transform": format_matrix(matrix) for name, matrix in own.transforms.items()}
    fields |= {IMAGE_FRAME: own.image, REFERENCE_FRAME: own.reference}
    return {key: value for key, value in fields.items() if value and _PLAIN_NAME.fullmatch(key)}


def numbered_fields(index: int, fields: Mapping[str, object]) -> Fields:
    return {
        f"Seq_Frame{index:04}_{key}": value for key, value in fields.items() if _PLAIN_NAME.fullmatch(key)
    }


def _image_type(shape: tuple[int, ...], tracking: Tracking) -> str:
    return tracking.image_type if tracking.holds_lines else "RGB_COLOR" if len(shape) == 3 else "BRIGHTNESS"


def _timestamps(excerpt: Excerpt, tracking: Tracking) -> list[str] | None:
    """Return the source's timestamps; or seconds from the first frame, if it has none or is reversed."""
    stamps = tracking.fields.get(TIMESTAMP)
    if stamps is not None and (excerpt.indices.step > 0 or excerpt.times is None):
        return list(stamps)
    return None if excerpt.times is None else [f"{seconds:.6f}" for seconds in excerpt.times]


def _frame_fields(excerpt: Excerpt, tracking: Tracking, status_name: str) -> Iterator[Fields]:
    stamps = _timestamps(excerpt, tracking)
    for index in range(len(excerpt)):
        fields = tracking.frame_fields(index)
        if stamps and stamps[index]:
            fields[TIMESTAMP] = stamps[index]
        fields[status_name] = fields.pop(IMAGE_STATUS, "OK")
        yield numbered_fields(index, fields)


def _write_pixels(file: BinaryIO, frames: Iterable[np.ndarray], window_bits: int | None) -> int:
    """Write the frames, compressed if `window_bits` is given. Return the bytes written."""
    start = file.tell()
    packer = zlib.compressobj(1, wbits=window_bits) if window_bits else None
    for frame in frames:
        data = np.ascontiguousarray(frame, frame.dtype.newbyteorder("<")).data
        file.write(packer.compress(data) if packer else data)
    if packer:
        file.write(packer.flush())
    return file.tell() - start


def _write_metaimage(
    file: BinaryIO,
    frames: Iterable[np.ndarray],
    excerpt: Excerpt,
    tracking: Tracking,
    spacing: Spacing | None,
    own: Fields,
) -> None:
    fields = metaimage_fields(excerpt.shape, excerpt.dtype, len(excerpt), spacing, tracking)
    if excerpt.compress:
        fields |= {"CompressedData": True, _SIZE_FIELD: " " * _SIZE_DIGITS}
    file.write(metaimage_lines(fields | own))
    file.writelines(map(metaimage_lines, _frame_fields(excerpt, tracking, IMAGE_STATUS)))
    file.write(metaimage_lines({"ElementDataFile": "LOCAL"}))
    size = _write_pixels(file, frames, zlib.MAX_WBITS if excerpt.compress else None)
    if excerpt.compress:
        file.seek(0)
        file.write(metaimage_lines(fields | {_SIZE_FIELD: f"{size:<{_SIZE_DIGITS}}"}))


def _nrrd_pairs(fields: Fields) -> bytes:
    lines = (f"{key}:={value}\n".replace("\\", "\\\\") for key, value in fields.items())
    return "".join(lines).encode(errors="surrogateescape")


def _write_nrrd(
    file: BinaryIO,
    frames: Iterable[np.ndarray],
    excerpt: Excerpt,
    tracking: Tracking,
    spacing: Spacing | None,
    own: Fields,
    *,
    for_slicer: bool,
) -> None:
    rows, columns, *colour = excerpt.shape
    down, across = spacing or (1, 1)
    pairs: Fields = {
        "ultrasound image orientation": tracking.orientation,
        "ultrasound image type": _image_type(excerpt.shape, tracking),
    }
    # Each axis has a size, a kind and a direction.
    axes = [(3, "RGB-color" if for_slicer else "vector", "none")] if colour else []
    if for_slicer:
        axes += [(columns, "domain", f"({across},0,0)"), (rows, "domain", f"(0,{down},0)")]
        axes += [(1, "domain", "(0,0,1)")]
        # Slicer applies a transform to RAS. A clip without one is upright in LPS.
        space = "right-anterior-superior" if tracking.is_tracked else "left-posterior-superior"
        index_name, values = _slicer_index(excerpt, tracking)
        labels = '"" ' * len(axes) + f'"{index_name}"'
        placement = [f"space: {space}", "space origin: (0,0,0)", f"labels: {labels}"]
        if index_name == "time":
            placement.append("units: " + '"" ' * len(axes) + '"s"')
        pairs["DataNodeClassName"] = "vtkMRMLVectorVolumeNode" if colour else "vtkMRMLScalarVolumeNode"
        pairs |= {f"axis {len(axes)} index type": "numeric", f"axis {len(axes)} index values": values}
    else:
        axes += [(columns, "domain", f"({across},0)"), (rows, "domain", f"(0,{down})")]
        placement = ["space dimension: 2", "space origin: (0,0)"]
    sizes, kinds, directions = zip(*axes, (len(excerpt), "list", "none"), strict=True)
    lines = [
        "NRRD0005",
        f"type: {_NRRD_TYPES.get(excerpt.dtype.name, excerpt.dtype.name)}",
        f"dimension: {len(sizes)}",
        f"sizes: {' '.join(map(str, sizes))}",
        *placement,
        f"space directions: {' '.join(directions)}",
        f"kinds: {' '.join(kinds)}",
        "endian: little",
        f"encoding: {'gzip' if excerpt.compress else 'raw'}",
    ]
    file.write("".join(f"{line}\n" for line in lines).encode() + _nrrd_pairs(own | pairs))
    file.writelines(map(_nrrd_pairs, _frame_fields(excerpt, tracking, "Status")))
    file.write(b"\n")
    _write_pixels(file, frames, zlib.MAX_WBITS | 16 if excerpt.compress else None)


def _slicer_index(excerpt: Excerpt, tracking: Tracking) -> tuple[str, str]:
    """Return the index's name and values. Slicer merges items whose values are under a thousandth apart."""
    with contextlib.suppress(ValueError):
        stamps = [stamp.replace(",", ".") for stamp in _timestamps(excerpt, tracking) or []]
        if stamps and (np.diff(np.array(stamps, float)) > 1e-3).all():
            return "time", " ".join(stamps)
    return "frame", " ".join(map(str, range(len(excerpt))))
