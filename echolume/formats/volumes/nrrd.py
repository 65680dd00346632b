"""NRRD volumes. pynrrd parses the fields; it cannot read blocks, lists of files or numbered ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from nrrd import format_vector

from echolume.formats.header_fields import millimetres_in
from echolume.formats.parsers import nrrd
from echolume.formats.parsers.metadata import LPS_TO_RAS, Metadata, first_three, grid_from_axes, to_json
from echolume.formats.parsers.nrrd import COLOUR_KINDS, SPATIAL_KINDS, UNKNOWN_KINDS, Header
from echolume.formats.parsers.plus import is_sequence
from echolume.formats.parsers.stored_array import COLOUR, TIME_POINT, VOLUME_INDEX, check_shape
from echolume.formats.volumes.output import Output
from echolume.formats.volumes.stored import NotAVolume, StoredVolume, volume_from_array

_FLOAT_NAMES = {"float32": "float", "float64": "double"}
_PATIENT_SPACES = {"ras": np.eye(4), "las": np.diag([-1.0, 1, 1, 1]), "lps": LPS_TO_RAS}
_METADATA_KEY = "echolume"


def open_stored(path: Path, index: int) -> StoredVolume:
    header = nrrd.read_header(path)
    check_shape(header.sizes[::-1])
    is_plus = is_sequence(header.pairs)
    roles, timed = _roles(header, is_plus)
    data = nrrd.open_data(path, header)
    axes = [roles.index(role) for role in "ijk"]
    grid = _geometry(header, axes)
    if timed:
        grid = replace(grid.timed(), modality="US" if is_plus else "")
    shape = tuple(header.sizes[axis] for axis in axes[::-1])
    metadata = grid.or_saved(header.pairs.get(_METADATA_KEY, ""), shape)
    metadata = metadata.with_notices(before=[*header.notices, *data.notices])
    return volume_from_array(data.array, roles[::-1], index, metadata, files=data.files)


def _roles(header: Header, is_plus: bool) -> tuple[list[str], bool]:
    """Each axis's role, fastest first, and whether time has to serve as the third."""
    sizes = header.sizes
    axes = range(len(sizes))
    kinds = [*header.fields.get("kinds", []), *["none"] * len(sizes)]
    spatial = [axis for axis in axes if kinds[axis] in SPATIAL_KINDS + UNKNOWN_KINDS]
    measured = [axis for axis in axes if np.nan_to_num(_step(header, axis, 0)).any()]
    spatial = (measured if len(measured) >= 3 else spatial)[:3]
    roles = [{"time": TIME_POINT, "list": VOLUME_INDEX}.get(kinds[axis], "Component") for axis in axes]
    if 0 not in spatial and sizes[0] <= 4 and (kinds[0] in COLOUR_KINDS or is_plus):
        roles[0] = COLOUR
    timed = len(spatial) == 2
    if timed:
        spatial += [axis for axis in axes if roles[axis] in (TIME_POINT, VOLUME_INDEX)][-1:]
    if len(spatial) < 3:
        raise NotAVolume
    for axis, role in zip(spatial, "ijk", strict=True):
        roles[axis] = role
    return roles, timed or is_plus


def _step(header: Header, axis: int, along: int) -> np.ndarray:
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
    steps = np.array([_step(header, axis, along) for along, axis in enumerate(grid)])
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


def write(output: Output) -> list[str]:
    volume = output.header
    i, j, k, origin = (format_vector(column + 0.0) for column in volume.affine[:3].T)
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
