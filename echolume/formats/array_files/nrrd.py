"""NRRD (.nrrd, or .nhdr beside its data), with the sequences of PLUS and 3D Slicer.

pynrrd only parses the fields. It cannot read blocks, lists of files or numbered ones.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from echolume.errors import InputError
from echolume.formats import header_fields
from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, TIME, clip_from_array, frame_axes
from echolume.formats.header_fields import even_times, header_unit_seconds, millimetres_in
from echolume.formats.parsers.array_data import ArrayData, data_files, is_list, open_array
from echolume.formats.parsers.metadata import LPS_TO_RAS, Metadata, first_three, grid_from_axes, to_json
from echolume.formats.parsers.stored_array import COLOUR, TIME_POINT, VOLUME_INDEX, check_shape
from echolume.formats.plus.calibration import set_tracking
from echolume.formats.plus.sequence import FrameFields
from echolume.formats.streams import lines_of
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import NotAVolume, StoredVolume, volume_from_array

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
_COLOUR_KINDS = ("rgb-color", "rgba-color", "3-color", "4-color")
_SPATIAL_KINDS = ("domain", "space")
_UNKNOWN_KINDS = ("none", "???")
_AXIS_FIELDS = ("sizes", "kinds", "spacings", "units", "labels", "centerings", "axis mins")
_SPACE_FIELDS = ("space", "space directions", "space origin", "space units")
_DATA_FIELDS = ("type", "encoding", "endian", "byte skip", "line skip")
_FIELDS = {name.replace(" ", ""): name for name in _AXIS_FIELDS + _SPACE_FIELDS + _DATA_FIELDS}
_FIELDS["centers"] = "centerings"
_MAX_LINE = 1 << 20
_KIND_ROLES = dict.fromkeys((None, *_SPATIAL_KINDS, *_UNKNOWN_KINDS), SPACE)
_KIND_ROLES |= dict.fromkeys(_COLOUR_KINDS, CHANNEL)
_FLOAT_NAMES = {"float32": "float", "float64": "double"}
_PATIENT_SPACES = {"ras": np.eye(4), "las": np.diag([-1.0, 1, 1, 1]), "lps": LPS_TO_RAS}
_METADATA_KEY = "echolume"


@dataclass(frozen=True)
class Header:
    """A header. `entry` names the data file, or the names are `listed`; else the data starts at `end`."""

    fields: dict[str, Any]
    pairs: dict[str, str]
    frames: FrameFields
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


def _read_header(path: Path) -> Header:
    """Read a header. pynrrd drops every letter beyond ASCII, so it is given only the fields' values."""
    lines = []
    pairs = {}
    frames = FrameFields()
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
            elif name.startswith("seq_frame"):
                frames.add(key, value.removeprefix("=").replace("\\\\", "\\"))
            elif value.startswith("="):
                pairs[key] = value[1:].replace("\\\\", "\\")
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
    notices = header_fields.misspelling_notices(unknown, set(_FIELDS.values()) - set(fields))
    return Header(fields, pairs, frames, entry, listed, end, notices)


def _check_axis_lists(fields: dict[str, Any]) -> None:
    """Raise if a list leaves out an axis of time or colour. Its steps would go to the wrong axes."""
    kinds = fields.get("kinds", [])
    for field, blank in (("space directions", "none"), ("spacings", "nan")):
        given = len(fields.get(field, []))
        if given < len(fields["sizes"]) and set(kinds[:given]) - {*_SPATIAL_KINDS, *_UNKNOWN_KINDS}:
            raise InputError(f"its {field!r} leave out an axis; write {blank!r} for one that is not in space")


def _open_data(path: Path, header: Header) -> ArrayData:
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


def open_clip(path: Path) -> Clip:
    header = _read_header(path)
    axes = frame_axes(header.sizes, _clip_roles(header))
    steps = [_step_length(header, axis) for axis in (axes.across, axes.down)]
    data = _open_data(path, header)
    found = header.frames.interpret(axes.frame_count, steps, header.pairs)
    notices = [*header.notices, *found.notices]
    times: Sequence[float] | np.ndarray | None = found.times
    if not times and axes.frames is not None:
        times, time_notices = _times(header, axes.frames)
        notices += time_notices
    return set_tracking(clip_from_array(path, data, axes, notices, times, found.spacing), found.tracking)


def _clip_roles(header: Header) -> list[str]:
    sizes = header.sizes
    if len(sizes) < 3:
        return [SPACE] * len(sizes)
    kinds = [header.axis_entry("kinds", axis) for axis in range(len(sizes))]
    roles = [_KIND_ROLES.get(kind, TIME) for kind in kinds]
    # Colour comes first under many names, or none. PLUS always puts its frames last.
    few = sizes[0] <= 4 and "axis 0 index values" not in header.pairs
    if kinds[0] in (None, *_UNKNOWN_KINDS):
        has_step = [_step_length(header, axis) > 0 for axis in range(3)]
        if has_step == [False, True, True] or (kinds[0] and sizes[0] <= 4):
            roles[0] = CHANNEL if few else TIME
    elif kinds[0] not in _SPATIAL_KINDS and (kinds[0] not in ("list", "time") or header.frames):
        roles[0] = CHANNEL
    return roles


def _step_length(header: Header, axis: int) -> float:
    """Return the step along an axis in millimetres, or NaN."""
    if (direction := header.axis_entry("space directions", axis)) is not None:
        units = header.fields.get("space units") or [None]
        parts = zip(direction[:3], itertools.cycle(units), strict=False)
        return math.hypot(*(part * _millimetres(unit) for part, unit in parts if part))
    spacing = header.axis_entry("spacings", axis)
    return math.nan if spacing is None else abs(spacing) * _millimetres(header.axis_entry("units", axis))


def _millimetres(unit: str | None) -> float:
    return (millimetres_in(unit) or math.nan) if unit else 1.0


def _times(header: Header, axis: int) -> tuple[np.ndarray | None, list[str]]:
    """Return the frames' times in seconds, and notices."""
    count = header.sizes[axis]
    unit = header.axis_entry("units", axis) or ""
    is_time = "time" in (header.axis_entry("kinds", axis), header.axis_entry("labels", axis))
    if (values := _index_values(header.pairs)) is not None and len(values) == count:
        if seconds := header_unit_seconds(unit):
            return values * seconds, []
        may_be_time = is_time or "labels" not in header.fields  # Slicer's index is time by default.
        if may_be_time and not unit and not np.array_equal(np.diff(values), np.ones(count - 1)):
            return values, [header_fields.SECONDS_ASSUMED]
    direction = header.axis_entry("space directions", axis)
    if direction is not None and len(direction) == 4 and direction[3] > 0:  # Time is a part of the space.
        return even_times(count, direction[3], header.axis_entry("space units", 3) or "")
    if is_time or unit:
        return even_times(count, header.axis_entry("spacings", axis), unit)
    return None, []


def _index_values(pairs: dict[str, str]) -> np.ndarray | None:
    """Return a Slicer sequence's index. Its key numbers the axes without colour, so any number matches."""
    text = next((value for key, value in pairs.items() if re.fullmatch(r"axis \d index values", key)), "")
    try:
        return np.array(text.split(), float)
    except ValueError:  # They may be names.
        return None


def open_stored(path: Path, index: int) -> StoredVolume:
    header = _read_header(path)
    check_shape(header.sizes[::-1])
    is_plus = bool(header.frames)
    roles, timed = _volume_roles(header, is_plus)
    data = _open_data(path, header)
    axes = [roles.index(role) for role in "ijk"]
    grid = _geometry(header, axes)
    if timed:
        grid = replace(grid.timed(), modality="US" if is_plus else "")
    shape = tuple(header.sizes[axis] for axis in axes[::-1])
    metadata = grid.or_saved(header.pairs.get(_METADATA_KEY, ""), shape)
    metadata = metadata.with_notices(before=[*header.notices, *data.notices])
    return volume_from_array(data.array, roles[::-1], index, metadata, files=data.files)


def _volume_roles(header: Header, is_plus: bool) -> tuple[list[str], bool]:
    """Return each axis's role, fastest first, and whether time has to serve as the third."""
    sizes = header.sizes
    axes = range(len(sizes))
    kinds = [*header.fields.get("kinds", []), *["none"] * len(sizes)]
    spatial = [axis for axis in axes if kinds[axis] in _SPATIAL_KINDS + _UNKNOWN_KINDS]
    measured = [axis for axis in axes if np.nan_to_num(_step_vector(header, axis, 0)).any()]
    spatial = (measured if len(measured) >= 3 else spatial)[:3]
    roles = [{"time": TIME_POINT, "list": VOLUME_INDEX}.get(kinds[axis], "Component") for axis in axes]
    if 0 not in spatial and sizes[0] <= 4 and (kinds[0] in _COLOUR_KINDS or is_plus):
        roles[0] = COLOUR
    timed = len(spatial) == 2
    if timed:
        spatial += [axis for axis in axes if roles[axis] in (TIME_POINT, VOLUME_INDEX)][-1:]
    if len(spatial) < 3:
        raise NotAVolume
    for axis, role in zip(spatial, "ijk", strict=True):
        roles[axis] = role
    return roles, timed or is_plus


def _step_vector(header: Header, axis: int, along: int) -> np.ndarray:
    """Return the step between samples, in mm. Without directions, the axis lies `along` x, y or z."""
    if header.axis_entry("kinds", axis) == "time":
        return np.full(3, np.nan)
    if (direction := header.axis_entry("space directions", axis)) is not None:
        return first_three(direction) * _space_unit(header)
    spacing = header.axis_entry("spacings", axis)
    return np.eye(3)[along] * (np.nan if spacing is None else spacing) * _axis_unit(header, axis)


def _space_unit(header: Header) -> np.ndarray:
    return first_three([millimetres_in(unit) or 1.0 for unit in header.fields.get("space units", [])], 1.0)


def _axis_unit(header: Header, axis: int) -> float:
    return millimetres_in(header.axis_entry("units", axis)) or 1.0


def _geometry(header: Header, grid: list[int]) -> Metadata:
    """Return the grid. A space without anatomy is taken as LPS, as ITK takes it."""
    steps = np.array([_step_vector(header, axis, along) for along, axis in enumerate(grid)])
    origin = first_three(header.fields.get("space origin", [])) * _space_unit(header)
    for along, axis in enumerate(grid):
        if (edge := header.axis_entry("axis mins", axis)) is not None and "space origin" not in header.fields:
            on_node = header.axis_entry("centerings", axis) == "node"
            origin[along] = edge * _axis_unit(header, axis) + (0 if on_node else steps[along, along] / 2)
    space = header.fields.get("space", "")
    initials = ("".join(word[:1] for word in space.split("-")) if "-" in space else space)[:3]
    other = np.diag([-1.0, -1, -1, 1]) if space.startswith("3d-left") else LPS_TO_RAS
    to_ras = _PATIENT_SPACES.get(initials, other)
    oriented = initials in _PATIENT_SPACES and "space directions" in header.fields
    return grid_from_axes(steps, origin, to_ras, oriented=oriented)


def save_volume(output: Output) -> list[str]:
    volume = output.header
    i, j, k, origin = (nrrd.format_vector(column + 0.0) for column in volume.affine[:3].T)
    saved_json = to_json(volume, output.record).replace("\\", "\\\\")
    lines = [
        "NRRD0004",
        f"type: {_FLOAT_NAMES.get(output.dtype.name, output.dtype.name)}",
        "dimension: 3",
        "space: right-anterior-superior",
        f"sizes: {' '.join(map(str, volume.shape[::-1]))}",
        f"space directions: {i} {j} {k}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: raw",
    ]
    if volume.calibrated:
        lines.append('space units: "mm" "mm" "mm"')
    lines += [f"space origin: {origin}", f"{_METADATA_KEY}:={saved_json}", "", ""]
    output.write_after("\n".join(lines).encode())
    return []
