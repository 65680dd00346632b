"""MetaImage volumes, whose world is LPS."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import millimetres_in
from echolume.formats.parsers.metadata import LPS_TO_RAS, Metadata, first_three, grid_from_axes
from echolume.formats.parsers.metaimage import open_data, read_header
from echolume.formats.parsers.plus import is_sequence
from echolume.formats.parsers.stored_array import COLOUR, NO_RESCALE, VOLUME_INDEX, check_shape
from echolume.formats.volumes.stored import NotAVolume, StoredVolume, volume_from_array

_MODALITIES = {"MET_MOD_CT": "CT", "MET_MOD_MR": "MR", "MET_MOD_US": "US"}


def open_stored(path: Path, index: int) -> StoredVolume:
    found = read_header(path)
    header = found.fields
    sizes = found.sizes
    check_shape(sizes)
    if len(sizes) < 3:
        raise NotAVolume
    check_shape([*sizes[::-1], found.channels])
    data = open_data(path, found)
    colour = found.channels in (3, 4) and data.array.dtype == np.uint8
    roles = [*[VOLUME_INDEX] * (len(sizes) - 3), *"kji", COLOUR if colour else "Component"]

    metadata = replace(_geometry(header), modality=_MODALITIES.get(header.get("modality", "").upper(), ""))
    if is_sequence(header):
        metadata = replace(metadata.timed(), modality="US")
    metadata = metadata.with_notices(before=[*found.notices, *data.notices])
    slope = [*_numbers(header, "elementtointensityfunctionslope"), 1.0][0]
    intercept = [*_numbers(header, "elementtointensityfunctionoffset"), 0.0][0]
    rescale = (slope, intercept) if slope and math.isfinite(slope + intercept) else NO_RESCALE
    return volume_from_array(data.array, roles, index, metadata, rescale, data.files)


def _numbers(header: dict[str, str], *synonyms: str) -> list[float]:
    text = next(filter(None, map(header.get, synonyms)), "")
    try:
        # Programs in some countries write a decimal comma. Spaces separate the numbers.
        return [float(word.rstrip(",").replace(",", ".")) for word in text.split()]
    except ValueError:
        raise InputError(f"the header is damaged: {text[:60]!r} is not a list of numbers") from None


def _geometry(header: dict[str, str]) -> Metadata:
    """Return the grid. AnatomicalOrientation only summarises the matrix, and ITK ignores it too."""
    matrix = _numbers(header, "transformmatrix", "rotation", "orientation")
    side = math.isqrt(len(matrix))
    given = side >= 3 and side**2 == len(matrix)
    directions = np.reshape(matrix, (side, side))[:3, :3] if given else np.eye(3)
    unit = millimetres_in(header.get("distanceunits")) or 1.0
    steps = first_three(_numbers(header, "elementspacing", "elementsize") or [1, 1, 1], np.nan) * unit
    origin = first_three(_numbers(header, "offset", "position", "origin")) * unit
    return grid_from_axes(directions * steps[:, None], origin, LPS_TO_RAS, oriented=given)
