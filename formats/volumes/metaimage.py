"""MetaImage volumes, whose world is LPS."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import cut_short
from echolume.formats.metaimage import TYPES, element_type, is_true, read_header
from echolume.formats.plus import is_sequence
from echolume.formats.units import millimetres_in
from echolume.formats.volumes.packed import packed_array
from echolume.formats.volumes.payload import data_files, payload
from echolume.formats.volumes.placement import padded, placed
from echolume.formats.volumes.stored import (
    COLOUR,
    LPS_TO_RAS,
    NO_RESCALE,
    TIME_NOTICE,
    OnlyAPicture,
    StoredVolume,
    check_shape,
    volume_in,
)

_TYPES = TYPES | {"MET_LONG_LONG": "i8", "MET_ULONG_LONG": "u8"}
_MODALITIES = {"MET_MOD_CT": "CT", "MET_MOD_MR": "MR", "MET_MOD_US": "US"}


def open_stored(path: Path, index: int) -> StoredVolume:
    header, end = read_header(path)
    dtype, sizes = element_type(header, _TYPES), [int(size) for size in header.get("dimsize", "").split()]
    channels = int(header.get("elementnumberofchannels", 1))
    check_shape(sizes)
    if len(sizes) < 3:
        raise OnlyAPicture
    check_shape(shape := [*sizes[::-1], channels])
    colour = channels in (3, 4) and dtype == np.uint8
    roles = [*["Volume"] * (len(sizes) - 3), *"kji", COLOUR if colour else "Component"]

    files, start, skip, entry = [path], end, 0, header["elementdatafile"]
    if entry.upper() != "LOCAL":
        files, start, skip = data_files(path, entry, end, sizes[-1]), 0, int(header.get("headersize", 0))
    encoding = "text" if "binarydata" in header and not is_true(header, "binarydata") else "raw"
    if is_true(header, "compresseddata"):
        encoding, start, skip = "gzip", start + max(skip, 0), 0
        needed = start + int(header.get("compresseddatasize") or 0)
        if len(files) == 1 and files[0].stat().st_size < needed:
            raise cut_short(files[0].stat().st_size, needed)
    array = packed_array(payload(files, shape, dtype, encoding, start, 0, skip), shape, dtype)

    fields = _geometry(header) | {"modality": _MODALITIES.get(header.get("modality", "").upper(), "")}
    if is_sequence(header):
        fields |= {"notices": (TIME_NOTICE,), "oriented": False, "modality": "US"}
    slope = [*_numbers(header, "elementtointensityfunctionslope"), 1.0][0]
    intercept = [*_numbers(header, "elementtointensityfunctionoffset"), 0.0][0]
    rescale = (slope, intercept) if slope and math.isfinite(slope + intercept) else NO_RESCALE
    return volume_in(array, roles, index, rescale=rescale, files=tuple(files), **fields)


def _numbers(header: dict[str, str], *synonyms: str) -> list[float]:
    text = next(filter(None, map(header.get, synonyms)), "")
    try:
        # Programs in some countries write a decimal comma. Spaces part the numbers, so it is no separator.
        return [float(word.rstrip(",").replace(",", ".")) for word in text.split()]
    except ValueError:
        raise InputError(f"the header is damaged: {text[:60]!r} is not a list of numbers") from None


def _geometry(header: dict[str, str]) -> dict[str, Any]:
    """AnatomicalOrientation is only a summary of the matrix, and ITK ignores it too."""
    matrix = _numbers(header, "transformmatrix", "rotation", "orientation")
    side = math.isqrt(len(matrix))
    given = side >= 3 and side**2 == len(matrix)
    directions = np.reshape(matrix, (side, side))[:3, :3] if given else np.eye(3)
    unit = millimetres_in(header.get("distanceunits")) or 1.0
    steps = padded(_numbers(header, "elementspacing", "elementsize") or [1, 1, 1], np.nan) * unit
    origin = padded(_numbers(header, "offset", "position", "origin")) * unit
    return placed(directions * steps[:, None], origin, LPS_TO_RAS, oriented=given)
