"""MetaImage (.mha, or .mhd beside its data), with the sequences of PLUS. Its world is LPS."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.clips.from_array import CHANNEL, SPACE, clip_from_array, frame_axes
from echolume.formats.file_errors import check_length
from echolume.formats.header_fields import METAIMAGE_TYPES, millimetres_in, misspelling_notices, positive
from echolume.formats.parsers.array_data import ArrayData, data_files, open_array
from echolume.formats.parsers.metadata import LPS_TO_RAS, Metadata, first_three, grid_from_axes
from echolume.formats.parsers.stored_array import COLOUR, NO_RESCALE, VOLUME_INDEX, check_shape
from echolume.formats.plus.calibration import set_tracking
from echolume.formats.plus.sequence import FrameFields
from echolume.formats.streams import lines_of
from echolume.formats.volumes.metaimage import saved_note
from echolume.formats.volumes.stored import NotAVolume, StoredVolume, volume_from_array

_NAMES = (
    *("DimSize", "ElementType", "ElementNumberOfChannels", "ElementDataFile", "HeaderSize"),
    *("BinaryData", "BinaryDataByteOrderMSB", "ElementByteOrderMSB", "CompressedData", "CompressedDataSize"),
    *("ElementSpacing", "ElementSize", "DistanceUnits", "Offset", "Position", "Origin"),
    *("TransformMatrix", "Rotation", "Orientation", "Modality"),
    *("ElementToIntensityFunctionSlope", "ElementToIntensityFunctionOffset"),
)
_FIELDS = {name.lower(): name for name in _NAMES}
_IGNORED = re.compile(
    r"objecttype|ndims|anatomicalorientation|centerofrotation|comment|kinds|seq_frame\d+_\w+"
)
_LINE = re.compile(r"([^=:]*)([=:]?)(.*)", re.DOTALL)
_MAX_LINE = 1 << 16
_MODALITIES = {"MET_MOD_CT": "CT", "MET_MOD_MR": "MR", "MET_MOD_US": "US"}


@dataclass(frozen=True)
class Header:
    """A header's `fields` by lower-case name, the names `listed` after LIST, and where LOCAL data starts.

    `others` has the fields that MetaImage does not define, as they are spelt, but for those of `frames`.
    """

    fields: dict[str, str]
    others: dict[str, str]
    frames: FrameFields
    listed: list[str]
    end: int
    notices: list[str]

    @property
    def sizes(self) -> list[int]:
        return [int(size) for size in self.fields.get("dimsize", "").split()]

    @property
    def channels(self) -> int:
        return int(self.fields.get("elementnumberofchannels", 1))


def _read_header(path: Path) -> Header:
    """Read a header. Fields after ElementDataFile, normally last, count too."""
    fields: dict[str, str] = {}
    others = {}
    frames = FrameFields()
    listed = []
    notices = []
    end = 0
    with path.open("rb") as file:
        for raw in lines_of(file, _MAX_LINE):
            line = raw.decode("utf-8-sig", "surrogateescape").strip()
            spelt, sign, value = map(str.strip, _LINE.findall(line)[0])
            key = spelt.lower()
            entry = fields.get("elementdatafile")
            is_field = sign and (key in _FIELDS or _IGNORED.fullmatch(key))
            if "\0" in line or (entry and entry.upper() == "LOCAL" and not is_field):
                break
            end += len(raw)
            if entry and line and not is_field:
                listed.append(line)
            if key in _FIELDS and fields.get(key, value) != value:
                notices.append(f"The header gives {_FIELDS[key]} twice; the later one is used.")
            if key.startswith("seq_frame"):
                frames.add(spelt, value)
                continue
            fields[key] = value
            if not is_field:
                others[spelt] = value
    if "elementdatafile" not in fields:
        raise InputError("the header is cut short: it has no ElementDataFile line")
    unknown = (key for key in fields if key not in _FIELDS and not _IGNORED.fullmatch(key))
    notices += misspelling_notices(unknown, (name for key, name in _FIELDS.items() if key not in fields))
    return Header(fields, others, frames, listed, end, list(dict.fromkeys(notices)))


def _open_data(path: Path, header: Header) -> ArrayData:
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
        start += max(skip, 0)
        skip = 0
        packed = int(fields.get("compresseddatasize") or 0)
        if len(files) == 1:
            check_length(files[0].stat().st_size, start + packed)
    shape = [*header.sizes[::-1], header.channels]
    is_recording = "echolumerecordingversion" in fields  # A crash can leave a frame uncounted.
    return open_array(
        files, shape, dtype, encoding, start=start, skip=skip, is_whole=packed > 0, may_be_longer=is_recording
    )


def _flag(fields: dict[str, str], key: str) -> bool | None:
    word = fields.get(key, "").lower()
    if word[:1] not in "t1f0":
        raise InputError(f"the header is damaged: {_FIELDS[key]} must be True or False, not {word[:20]!r}")
    return word[0] in "t1" if word else None


def _value_type(fields: dict[str, str]) -> np.dtype:
    if "elementtype" not in fields:
        raise InputError("the header is incomplete: it has no ElementType line")
    code = METAIMAGE_TYPES.get(fields["elementtype"].upper().removesuffix("_ARRAY"))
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


def open_clip(path: Path) -> Clip:
    header = _read_header(path)
    fields = header.fields
    axes = frame_axes([header.channels, *header.sizes], [CHANNEL, *[SPACE] * len(header.sizes)])
    steps = (fields.get("elementspacing") or fields.get("elementsize", "")).split()
    unit = millimetres_in(fields.get("distanceunits")) or 1.0
    lengths = [positive(step.rstrip(",").replace(",", ".")) or 0 for step in steps]
    data = _open_data(path, header)
    found = header.frames.interpret(axes.frame_count, [length * unit for length in lengths], header.others)
    clip = clip_from_array(path, data, axes, [*header.notices, *found.notices], found.times, found.spacing)
    return set_tracking(clip, found.tracking)


def open_stored(path: Path, index: int) -> StoredVolume:
    header = _read_header(path)
    fields = header.fields
    sizes = header.sizes
    check_shape(sizes)
    if len(sizes) < 3:
        raise NotAVolume
    check_shape([*sizes[::-1], header.channels])
    data = _open_data(path, header)
    colour = header.channels in (3, 4) and data.array.dtype == np.uint8
    roles = [*[VOLUME_INDEX] * (len(sizes) - 3), *"kji", COLOUR if colour else "Component"]

    metadata = replace(_geometry(fields), modality=_MODALITIES.get(fields.get("modality", "").upper(), ""))
    if header.frames:
        metadata = replace(metadata.timed(), modality="US")
    metadata = metadata.or_saved(saved_note(fields), tuple(sizes[2::-1]))
    metadata = metadata.with_notices(before=[*header.notices, *data.notices])
    slope = [*_numbers(fields, "elementtointensityfunctionslope"), 1.0][0]
    intercept = [*_numbers(fields, "elementtointensityfunctionoffset"), 0.0][0]
    rescale = (slope, intercept) if slope and math.isfinite(slope + intercept) else NO_RESCALE
    return volume_from_array(data.array, roles, index, metadata, rescale, data.files)


def _numbers(fields: dict[str, str], *synonyms: str) -> list[float]:
    text = next(filter(None, map(fields.get, synonyms)), "")
    try:
        # Programs in some countries write a decimal comma. Spaces separate the numbers.
        return [float(word.rstrip(",").replace(",", ".")) for word in text.split()]
    except ValueError:
        raise InputError(f"the header is damaged: {text[:60]!r} is not a list of numbers") from None


def _geometry(fields: dict[str, str]) -> Metadata:
    """Return the grid. AnatomicalOrientation only summarises the matrix, and ITK ignores it too."""
    matrix = _numbers(fields, "transformmatrix", "rotation", "orientation")
    side = math.isqrt(len(matrix))
    given = side >= 3 and side**2 == len(matrix)
    directions = np.reshape(matrix, (side, side))[:3, :3] if given else np.eye(3)
    unit = millimetres_in(fields.get("distanceunits")) or 1.0
    steps = first_three(_numbers(fields, "elementspacing", "elementsize") or [1, 1, 1], np.nan) * unit
    origin = first_three(_numbers(fields, "offset", "position", "origin")) * unit
    return grid_from_axes(directions * steps[:, None], origin, LPS_TO_RAS, oriented=given)
