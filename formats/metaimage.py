"""MetaImage (.mha, and .mhd beside its data), PLUS sequences included."""

import math
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, cut_short, positive
from echolume.formats.plus import calibration, frame_times
from echolume.formats.raw import Decode, DeflatedFrames, data_file, frames_at
from echolume.formats.units import millimetres_in

TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_ULONG": "u4",
    "MET_LONG": "i4",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_MAX_LINE = 1 << 16


def read_header(path: Path) -> tuple[dict[str, str], int]:
    """The fields by lower-case name, and where they end. Tracking data, which is most of them, is left."""
    header = {}
    with path.open("rb") as file:
        while line := file.readline(_MAX_LINE):
            key, _, value = line.decode("utf-8-sig", "surrogateescape").partition("=")
            key = key.strip().lower()
            if not key.startswith("seq_frame") or key.endswith("_timestamp"):
                header[key] = value.strip()
            if key == "elementdatafile":
                return header, file.tell()
            if b"\0" in line:
                break
    raise InputError("the header is cut short: it has no ElementDataFile line")


def is_true(header: dict[str, str], key: str) -> bool:
    return header.get(key, "").lower() in ("true", "1")


def element_type(header: dict[str, str], types: dict[str, str]) -> np.dtype:
    if "elementtype" not in header:
        raise InputError("the header is incomplete: it has no ElementType line")
    code = types.get(header.get("elementtype", "").upper().removesuffix("_ARRAY"))
    if code is None:
        raise InputError(f"the ElementType {header.get('elementtype')!r} is not supported")
    big_endian = is_true(header, "binarydatabyteordermsb") or is_true(header, "elementbyteordermsb")
    return np.dtype("<>"[big_endian] + code)


def open_clip(path: Path) -> Clip:
    header, offset = read_header(path)
    sizes = [int(size) for size in header.get("dimsize", "").split()]
    if len(sizes) < 2 or sum(size > 1 for size in sizes[2:]) > 1:
        raise InputError(f"DimSize {sizes} is neither a frame nor a sequence of frames")
    dtype = element_type(header, TYPES)
    if "binarydata" in header and not is_true(header, "binarydata"):
        raise InputError("pixels written as text are not supported")
    count, shape = math.prod(sizes[2:]), (sizes[1], sizes[0], int(header.get("elementnumberofchannels", 1)))

    data, name = path, header["elementdatafile"]
    if name.upper() != "LOCAL":
        data, offset = data_file(path, name), int(header.get("headersize", 0))
    size, compressed = data.stat().st_size, is_true(header, "compresseddata")
    decode: Decode
    if compressed:
        decode = deflated = DeflatedFrames(data, offset, count, shape, dtype)
        packed = int(header.get("compresseddatasize") or 0)
        if not packed:
            deflated.check_complete()
        elif size < offset + packed:
            raise cut_short(size, offset + packed)
    else:
        if offset < 0:  # The data is at the end of its file.
            offset = size - count * math.prod(shape) * dtype.itemsize
        decode = frames_at(data, offset, count, shape, dtype)
    steps = [word.rstrip(",").replace(",", ".") for word in header.get("elementspacing", "").split()]
    unit = millimetres_in(header.get("distanceunits")) or 1.0
    spacing = calibration([(positive(step) or 0) * unit for step in steps])
    return Clip(
        path.name,
        count,
        decode,
        times=frame_times(header),
        spacing=spacing,
        keyframes=[0] if compressed else None,
        files=[data],
    )
