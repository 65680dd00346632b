"""An NRRD header (.nrrd, or .nhdr beside its data) and the array that it describes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import misspelling_notices
from echolume.formats.parsers.array_data import ArrayData, data_files, is_list, open_array
from echolume.formats.streams import lines_of

_TYPES = {
    "u1": "uchar|unsigned char|uint8(_t)?",
    "i1": "signed char|int8(_t)?",
    "u2": "ushort|unsigned short( int)?|uint16(_t)?",
    "i2": "(signed )?short( int)?|int16(_t)?",
    "u4": "uint|unsigned int|uint32(_t)?",
    "i4": "(signed )?int|int32(_t)?",
    "u8": "ulonglong|unsigned long long( int)?|uint64(_t)?",
    "i8": "longlong|(signed )?long long( int)?|int64(_t)?",
    "f4": "float",
    "f8": "double",
}
_ENCODINGS = {"raw": "raw", "gz": "gzip", "gzip": "gzip", "bz2": "bzip2", "bzip2": "bzip2", "hex": "hex"}
_ENCODINGS |= dict.fromkeys(("txt", "text", "ascii"), "text")
_BYTE_ORDERS = {"little": "<", "big": ">"}
COLOUR_KINDS = ("rgb-color", "rgba-color", "3-color", "4-color")
SPATIAL_KINDS = ("domain", "space")
UNKNOWN_KINDS = ("none", "???")
_AXIS_FIELDS = ("sizes", "kinds", "spacings", "units", "labels", "centerings", "axis mins")
_SPACE_FIELDS = ("space", "space directions", "space origin", "space units")
_DATA_FIELDS = ("type", "encoding", "endian", "byte skip", "line skip")
_FIELDS = {name.replace(" ", ""): name for name in _AXIS_FIELDS + _SPACE_FIELDS + _DATA_FIELDS}
_FIELDS["centers"] = "centerings"
_MAX_LINE = 1 << 20


@dataclass(frozen=True)
class Header:
    """A header. `entry` names the data file, or the names are `listed`; else the data starts at `end`."""

    fields: dict[str, Any]
    pairs: dict[str, str]
    entry: str
    listed: list[str]
    end: int
    notices: list[str]

    @property
    def sizes(self) -> list[int]:
        return [int(size) for size in self.fields["sizes"]]

    def axis_entry(self, field: str, axis: int) -> Any:
        """Return what a field lists for this axis, or None."""
        values = self.fields.get(field, [])
        return values[axis] if axis < len(values) else None


def read_header(path: Path) -> Header:
    """Read a header. pynrrd drops every letter beyond ASCII, so it is given only the fields' values."""
    lines = []
    pairs = {}
    entry = ""
    listed = []
    unknown = []
    with path.open("rb") as file:
        for line in (raw.decode("utf-8", "surrogateescape").strip() for raw in lines_of(file, _MAX_LINE)):
            if (not line and not entry) or (entry and "\0" in line):  # A detached header ends with its file.
                break
            key, _, value = line.partition(":")
            name = key.lower().replace(" ", "")
            if is_list(entry):
                if line:
                    listed.append(line)
            elif value.startswith("="):
                pairs[key] = value[1:].replace("\\\\", "\\")
            elif name.startswith("seq_frame"):
                pairs[key] = value
            elif name == "datafile":
                entry = value.strip()
            elif name == "labels":  # Free text, of which only the word "time" matters.
                is_time = (label.lower() == "time" for label in re.findall(r'"((?:[^"\\]|\\.)*)"', value))
                lines.append("labels: " + " ".join('"time"' if found else '""' for found in is_time))
            elif name in _FIELDS:
                value = re.sub(r"(?<=[(,])\s+|\s+(?=[,)])", "", value.strip().lower())
                lines.append(f"{_FIELDS[name]}: {value}")
            elif not line.startswith("#"):
                unknown.append(key.partition("=")[0])
        fields = nrrd.read_header(["NRRD0005", *lines])
        end = file.tell()
    for field in ("type", "sizes", "encoding"):
        if field not in fields:
            raise InputError(f"the header is cut short or incomplete: it has no {field!r} field")
    _check_axis_lists(fields)
    notices = misspelling_notices(unknown, set(_FIELDS.values()) - set(fields))
    return Header(fields, pairs, entry, listed, end, notices)


def _check_axis_lists(fields: dict[str, Any]) -> None:
    """Raise if a list leaves out an axis of time or colour. Its steps would go to the wrong axes."""
    kinds = fields.get("kinds", [])
    for field, blank in (("space directions", "none"), ("spacings", "nan")):
        given = len(fields.get(field, []))
        if given < len(fields["sizes"]) and set(kinds[:given]) - {*SPATIAL_KINDS, *UNKNOWN_KINDS}:
            raise InputError(f"its {field!r} leave out an axis; write {blank!r} for one that is not in space")


def open_data(path: Path, header: Header) -> ArrayData:
    fields = header.fields
    encoding = _ENCODINGS.get(fields["encoding"])
    if encoding is None:
        raise InputError(f"the encoding {fields['encoding']!r} is not supported; save it as raw or gzip")
    dtype = _value_type(fields, encoding)
    files = data_files(path, header.entry, header.listed, header.sizes[-1]) if header.entry else [path]
    start = 0 if header.entry else header.end
    lines = fields.get("line skip", 0)
    skip = fields.get("byte skip", 0)
    return open_array(files, header.sizes[::-1], dtype, encoding, start=start, lines=lines, skip=skip)


def _value_type(fields: Mapping[str, str], encoding: str) -> np.dtype:
    code = next((code for code, names in _TYPES.items() if re.fullmatch(names, fields["type"])), None)
    if code is None:
        raise InputError(f"the pixel type {fields['type']!r} is not supported")
    dtype = np.dtype(code)
    if dtype.itemsize == 1 or encoding == "text":
        return dtype
    if fields.get("endian") not in _BYTE_ORDERS:
        raise InputError(
            f"its header does not give the byte order of its {dtype.name} values; "
            "it needs the line 'endian: little' or 'endian: big'"
        )
    return np.dtype(_BYTE_ORDERS[fields["endian"]] + code)
