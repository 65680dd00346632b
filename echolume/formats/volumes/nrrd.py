"""NRRD volumes. pynrrd parses the fields; it cannot read blocks, lists of files or numbered ones."""

from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from echolume.formats.header_fields import millimetres_in
from echolume.formats.parsers.metadata import padded, placed
from echolume.formats.parsers.metadata_json import note_text, noted, same_grid
from echolume.formats.parsers.nrrd import (
    COLOUR_KINDS,
    SPATIAL_KINDS,
    UNKNOWN_KINDS,
    axis_entry,
    open_data,
    read_header,
)
from echolume.formats.parsers.plus import is_sequence
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import (
    COLOUR,
    LPS_TO_RAS,
    TIME_NOTICE,
    OnlyAPicture,
    StoredVolume,
    check_shape,
    volume_in,
)

_FLOAT_NAMES = {"float32": "float", "float64": "double"}
_PATIENT_SPACES = {"ras": np.eye(4), "las": np.diag([-1.0, 1, 1, 1]), "lps": LPS_TO_RAS}
_NOTE_KEY = "echolume"


def open_stored(path: Path, index: int) -> StoredVolume:
    header = read_header(path)
    pairs, sizes = header.pairs, header.sizes
    check_shape(sizes[::-1])
    roles, timed = _roles(header.fields, sizes, is_sequence(pairs))
    data = open_data(path, header)
    grid = [roles.index(role) for role in "ijk"]
    fields = _geometry(header.fields, grid)
    if timed:
        fields |= {"notices": (TIME_NOTICE,), "oriented": False, "modality": "US" * is_sequence(pairs)}
    volume_shape = tuple(sizes[axis] for axis in grid[::-1])
    fields |= noted(
        pairs.get(_NOTE_KEY, ""), volume_shape, lambda affine: same_grid(affine, fields["affine"])
    )
    fields["notices"] = (*header.notices, *data.notices, *fields["notices"])
    return volume_in(data.array, roles[::-1], index, files=data.files, **fields)


def _roles(header: dict[str, Any], sizes: list[int], is_plus: bool) -> tuple[list[str], bool]:
    """Each axis's role, fastest first, and whether time has to serve as the third."""
    axes = range(len(sizes))
    kinds = [*header.get("kinds", []), *["none"] * len(sizes)]
    spatial = [axis for axis in axes if kinds[axis] in SPATIAL_KINDS + UNKNOWN_KINDS]
    measured = [axis for axis in axes if np.nan_to_num(_step(header, axis, 0)).any()]
    spatial = (measured if len(measured) >= 3 else spatial)[:3]
    roles = [{"time": "Time point", "list": "Volume"}.get(kinds[axis], "Component") for axis in axes]
    if 0 not in spatial and sizes[0] <= 4 and (kinds[0] in COLOUR_KINDS or is_plus):
        roles[0] = COLOUR
    timed = len(spatial) == 2
    if timed:
        spatial += [axis for axis in axes if roles[axis] in ("Time point", "Volume")][-1:]
    if len(spatial) < 3:
        raise OnlyAPicture
    for axis, role in zip(spatial, "ijk", strict=True):
        roles[axis] = role
    return roles, timed or is_plus


def _step(header: dict[str, Any], axis: int, along: int) -> np.ndarray:
    """From one sample to the next, in mm. Without directions, the axis lies `along` x, y or z."""
    if axis_entry(header, "kinds", axis) == "time":
        return np.full(3, np.nan)
    if (direction := axis_entry(header, "space directions", axis)) is not None:
        return padded(direction) * _space_unit(header)
    spacing = axis_entry(header, "spacings", axis)
    return np.eye(3)[along] * (np.nan if spacing is None else spacing) * _axis_unit(header, axis)


def _space_unit(header: dict[str, Any]) -> np.ndarray:
    return padded([millimetres_in(unit) or 1.0 for unit in header.get("space units", [])], 1.0)


def _axis_unit(header: dict[str, Any], axis: int) -> float:
    return millimetres_in(axis_entry(header, "units", axis)) or 1.0


def _geometry(header: dict[str, Any], grid: list[int]) -> dict[str, Any]:
    """A space without anatomy is taken as LPS, as ITK takes it."""
    steps = np.array([_step(header, axis, along) for along, axis in enumerate(grid)])
    origin = padded(header.get("space origin", [])) * _space_unit(header)
    for along, axis in enumerate(grid):
        if (edge := axis_entry(header, "axis mins", axis)) is not None and "space origin" not in header:
            on_node = axis_entry(header, "centerings", axis) == "node"
            origin[along] = edge * _axis_unit(header, axis) + (0 if on_node else steps[along, along] / 2)
    space = header.get("space", "")
    initials = ("".join(word[:1] for word in space.split("-")) if "-" in space else space)[:3]
    other = np.diag([-1.0, -1, -1, 1]) if space.startswith("3d-left") else LPS_TO_RAS
    to_ras = _PATIENT_SPACES.get(initials, other)
    return placed(
        steps, origin, to_ras, oriented=initials in _PATIENT_SPACES and "space directions" in header
    )


def write(output: Output) -> list[str]:
    volume = output.header
    i, j, k, origin = (nrrd.format_vector(column + 0.0) for column in volume.affine[:3].T)
    note = note_text(volume, output.record).replace("\\", "\\\\")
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
        *['space units: "mm" "mm" "mm"'] * volume.calibrated,
        f"space origin: {origin}",
        f"{_NOTE_KEY}:={note}",
    ]
    output.write_after("\n".join([*lines, "", ""]).encode())
    return []
