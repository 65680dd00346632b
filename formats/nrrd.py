"""NRRD (.nrrd, and .nhdr beside its data), PLUS sequences included."""

import math
import re
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.plus import calibration, frame_times
from echolume.formats.raw import Decode, DeflatedFrames, data_file, frames_at
from echolume.formats.streams import lines_of
from echolume.formats.units import millimetres_in

TYPES: dict[str, tuple[str, ...]] = {
    "u1": ("uchar", "unsigned char", "uint8", "uint8_t"),
    "i1": ("signed char", "int8", "int8_t"),
    "u2": ("ushort", "unsigned short", "unsigned short int", "uint16", "uint16_t"),
    "i2": ("short", "short int", "signed short", "signed short int", "int16", "int16_t"),
    "u4": ("uint", "unsigned int", "uint32", "uint32_t"),
    "i4": ("int", "signed int", "int32", "int32_t"),
    "f4": ("float",),
    "f8": ("double",),
}
_SPATIAL_KINDS = ("domain", "space")
_AXIS_FIELDS = ("sizes", "kinds", "spacings", "units", "centerings", "axis mins")
_SPACE_FIELDS = ("space", "space directions", "space origin", "space units")
_DATA_FIELDS = ("type", "encoding", "endian", "byte skip", "line skip")
_FIELDS = {name.replace(" ", ""): name for name in _AXIS_FIELDS + _SPACE_FIELDS + _DATA_FIELDS}
_FIELDS["centers"] = "centerings"
_MAX_LINE = 1 << 20


def read_header(path: Path) -> tuple[dict[str, Any], dict[str, str], str, int]:
    """The fields, the key and value pairs, the data file's entry, and where the header ends.

    pynrrd's own reading drops every letter beyond ASCII, so it is given only the fields' values to parse.
    """
    fields, pairs, entry = [], {}, ""
    with path.open("rb") as file:
        for line in (raw.decode("utf-8", "surrogateescape").strip() for raw in lines_of(file, _MAX_LINE)):
            if not line:
                break
            key, _, value = line.partition(":")
            name = key.lower().replace(" ", "")
            if value.startswith("="):
                pairs[key] = value[1:].replace("\\\\", "\\")
            elif name.startswith("seq_frame"):
                pairs[key] = value
            elif name == "datafile":
                entry = value.strip()
                if re.fullmatch(r"LIST(\s+\d)?", entry):
                    break
            elif name in _FIELDS:
                value = re.sub(r"(?<=[(,])\s+|\s+(?=[,)])", "", value.strip().lower())
                fields.append(f"{_FIELDS[name]}: {value}")
        return nrrd.read_header(["NRRD0005", *fields]), pairs, entry, file.tell()


def _steps(header: dict[str, Any], axes: slice) -> list[float]:
    """In millimetres."""
    if "space directions" in header:
        unit = millimetres_in(next(iter(header.get("space units", [])), None)) or 1.0
        return [math.hypot(*direction) * unit for direction in header["space directions"][axes]]
    units = [*header.get("units", []), *[None] * len(header["sizes"])][axes]
    return [
        step * (millimetres_in(unit) or 1.0)
        for step, unit in zip(header.get("spacings", [])[axes], units, strict=False)
    ]


def checked_type(header: dict[str, Any], types: dict[str, tuple[str, ...]]) -> np.dtype:
    """The values' type, from a header that has the fields that every one needs."""
    for field in ("type", "sizes", "encoding"):
        if field not in header:
            raise InputError(f"the header is cut short or incomplete: it has no {field!r} field")
    code = next((code for code, names in types.items() if header["type"] in names), None)
    if code is None:
        raise InputError(f"the pixel type {header['type']!r} is not supported")
    return np.dtype("<>"[header.get("endian") == "big"] + code)


def open_clip(path: Path) -> Clip:
    header, pairs, name, offset = read_header(path)
    dtype = checked_type(header, TYPES)

    sizes = [int(size) for size in header["sizes"]]
    first_kind = header.get("kinds", ["domain"])[0]
    first = int(len(sizes) > 2 and first_kind not in _SPATIAL_KINDS)  # The first axis holds channels.
    if len(sizes) < 2 or sum(size > 1 for size in sizes[first + 2 :]) > 1:
        raise InputError(f"sizes {sizes} are neither a frame nor a sequence of frames")
    if first and first_kind in ("list", "time") and sizes[0] > 1:
        raise InputError("its frames are interleaved; save it with time as the last axis")
    count, shape = math.prod(sizes[first + 2 :]), (sizes[first + 1], sizes[first], sizes[0] if first else 1)

    data = path
    if name:
        data, offset = data_file(path, name), 0
    encoding, skip = header["encoding"], header.get("byte skip", 0)
    if header.get("line skip") or (skip and encoding != "raw"):
        raise InputError("skipping lines, or bytes of compressed data, is not supported")
    decode: Decode
    if encoding in ("gz", "gzip"):
        decode = deflated = DeflatedFrames(data, offset, count, shape, dtype)
        deflated.check_complete()
    elif encoding == "raw":
        at_end = data.stat().st_size - count * math.prod(shape) * dtype.itemsize
        decode = frames_at(data, at_end if skip < 0 else offset + skip, count, shape, dtype)
    else:
        raise InputError(f"the encoding {encoding!r} is not supported; save it as raw or gzip")
    spacing = calibration(_steps(header, slice(first, first + 2)))
    times = frame_times(pairs)
    keyframes = None if encoding == "raw" else [0]
    return Clip(path.name, count, decode, times=times, spacing=spacing, keyframes=keyframes, files=[data])
