"""A MetaImage header (.mha, or .mhd beside its data) and the array that it describes."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.header_fields import misspelling_notices
from echolume.formats.parsers.array_data import ArrayData, data_files, open_array
from echolume.formats.parsers.plus import FRAME_FIELDS
from echolume.formats.streams import lines_of

_TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_ULONG": "u4",
    "MET_LONG": "i4",
    "MET_ULONG_LONG": "u8",
    "MET_LONG_LONG": "i8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_NAMES = (
    *("DimSize", "ElementType", "ElementNumberOfChannels", "ElementDataFile", "HeaderSize"),
    *("BinaryData", "BinaryDataByteOrderMSB", "ElementByteOrderMSB", "CompressedData", "CompressedDataSize"),
    *("ElementSpacing", "ElementSize", "DistanceUnits", "Offset", "Position", "Origin"),
    *("TransformMatrix", "Rotation", "Orientation", "Modality"),
    *("ElementToIntensityFunctionSlope", "ElementToIntensityFunctionOffset"),
)
_READ = {name.lower(): name for name in _NAMES}
_UNREAD = re.compile(
    r"objecttype|ndims|anatomicalorientation|centerofrotation|comment|kinds|seq_frame\d+_\w+"
)
_LINE = re.compile(r"([^=:]*)([=:]?)(.*)", re.DOTALL)
_MAX_LINE = 1 << 16


@dataclass(frozen=True)
class Header:
    """A header's `fields` by lower-case name, the names `listed` after LIST, and where LOCAL data starts."""

    fields: dict[str, str]
    listed: list[str]
    end: int
    notices: list[str]

    @property
    def sizes(self) -> list[int]:
        return [int(size) for size in self.fields.get("dimsize", "").split()]

    @property
    def channels(self) -> int:
        return int(self.fields.get("elementnumberofchannels", 1))


def read_header(path: Path) -> Header:
    """Read a header without its tracking data. Fields after ElementDataFile, normally last, count too."""
    fields: dict[str, str] = {}
    listed = []
    notices = []
    end = 0
    with path.open("rb") as file:
        for raw in lines_of(file, _MAX_LINE):
            line = raw.decode("utf-8-sig", "surrogateescape").strip()
            key, sign, value = (part.strip() for part in _LINE.findall(line)[0])
            key = key.lower()
            entry = fields.get("elementdatafile")
            is_field = sign and (key in _READ or _UNREAD.fullmatch(key))
            if "\0" in line or (entry and entry.upper() == "LOCAL" and not is_field):
                break
            end = file.tell()
            if entry and line and not is_field:
                listed.append(line)
            if key in _READ and fields.get(key, value) != value:
                notices.append(f"The header gives {_READ[key]} twice; the later one is used.")
            if not key.startswith("seq_frame") or key.endswith(FRAME_FIELDS):
                fields[key] = value
    if "elementdatafile" not in fields:
        raise InputError("the header is cut short: it has no ElementDataFile line")
    unknown = (key for key in fields if key not in _READ and not _UNREAD.fullmatch(key))
    notices += misspelling_notices(unknown, (name for key, name in _READ.items() if key not in fields))
    return Header(fields, listed, end, list(dict.fromkeys(notices)))


def open_data(path: Path, header: Header) -> ArrayData:
    """Open the array, whose last axis is the channels."""
    fields = header.fields
    dtype = _value_type(fields)
    entry = fields["elementdatafile"]
    skip = int(fields.get("headersize") or 0)
    if entry.upper() == "LOCAL":
        files = [path]
        start = max(header.end, skip)
        skip = min(skip, 0)
    else:
        files = data_files(path, entry, header.listed, header.sizes[-1])
        start = 0
    encoding = "text" if _flag(fields, "binarydata") is False else "raw"
    packed = 0
    if _flag(fields, "compresseddata"):
        encoding = "gzip"
        start = start + max(skip, 0)
        skip = 0
        packed = int(fields.get("compresseddatasize") or 0)
        if len(files) == 1:
            check_length(files[0].stat().st_size, start + packed)
    return open_array(
        files,
        [*header.sizes[::-1], header.channels],
        dtype,
        encoding,
        start=start,
        skip=skip,
        is_whole=packed > 0,
        may_be_longer="echolumerecordingversion" in fields,  # A crash can leave a frame uncounted.
    )


def element_type(dtype: np.dtype) -> str:
    return next(name for name, code in _TYPES.items() if code == dtype.str[1:])


def _flag(fields: dict[str, str], key: str) -> bool | None:
    word = fields.get(key, "").lower()
    if word[:1] not in "t1f0":
        raise InputError(f"the header is damaged: {_READ[key]} must be True or False, not {word[:20]!r}")
    return word[0] in "t1" if word else None


def _value_type(fields: dict[str, str]) -> np.dtype:
    if "elementtype" not in fields:
        raise InputError("the header is incomplete: it has no ElementType line")
    code = _TYPES.get(fields["elementtype"].upper().removesuffix("_ARRAY"))
    if code is None:
        raise InputError(f"the ElementType {fields['elementtype']!r} is not supported")
    if np.dtype(code).itemsize == 1:
        return np.dtype(code)
    orders = {_flag(fields, "binarydatabyteordermsb"), _flag(fields, "elementbyteordermsb")} - {None}
    if len(orders) > 1:
        raise InputError(
            "its header gives two byte orders: BinaryDataByteOrderMSB and ElementByteOrderMSB differ"
        )
    return np.dtype((">" if True in orders else "<") + code)
