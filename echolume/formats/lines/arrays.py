"""Lines in .npy, .npz and .mat files, with the numbers that are usually saved beside them."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length
from echolume.formats.header_fields import positive
from echolume.formats.lines.geometry import LIMITS, Geometry
from echolume.formats.lines.layout import Layout, find_layout
from echolume.formats.lines.raw_lines import RawLines, complex_from
from echolume.formats.matrices.arrays import array_kind, load_arrays
from echolume.formats.parsers.npy import read_header

# Names are compared in lower case, without underscores, and without the struct that they are in.
_KIND_NAMES = {
    "rf": r"rf[a-z0-9]{0,10}|(bf|beamformed)(rf)?(data)?",
    "iq": r"iq[a-z0-9]{0,10}",
    "envelope": r"env(elope)?(data)?",
    None: r"lines|data",
}
_PAIR_NAMES = (("i", "q"), ("idata", "qdata"))
_SCALAR_NAMES = {
    "sampling_rate": r"fs|sampl(ing|e)(rate|freq(uency)?)",
    "frequency": r"fc|f0|(cent(er|re|ral)|transmit)freq(uency)?",
    "sound_speed": r"c0?|sos|soundspeed|speedofsound",
    "sample_spacing": r"dz|samplespacing",
    "depth": r"(imaging)?depth",
    "start_depth": r"z0|startdepth",
    "delay": r"t0|tstart|starttime",
    "pitch": r"dx|(line)?pitch|linespacing",
    "radius": r"radius|roc",
}
_FRAME_RATE_NAMES = r"fps|framerate"
_DEPTH_NAMES = r"z(axis)?|depths?|axial"
_ACROSS_NAMES = r"x(axis)?|lateral"
_ANGLE_NAMES = r"thetas?|azimuth"
# A number is in SI units if, in millimetres or microseconds, it would be smaller than this.
_SI_BELOW = {"sample_spacing": 5e-4, "pitch": 5e-3, "depth": 0.5, "radius": 0.5, "delay": 1e-3}
_MOST_LISTED = 8


def open_lines(
    path: Path, variable: str | None, kind: str | None, axes: str | Sequence[str] | None
) -> RawLines:
    file_kind = array_kind(path)
    if file_kind == "npy":
        layout = find_layout(mapped(path), kind, axes)
        return RawLines(
            path.name,
            layout.size("frames"),
            lambda index: layout.frame(mapped(path), index),
            kind=layout.kind,
            axes=layout.roles,
            notices=layout.notices,
        )
    named = load_arrays(path, structs=True)
    name, values = _choose(named, variable)
    if values.ndim > 3:
        values = values.squeeze()
    depths = _vector(named, _DEPTH_NAMES, values.shape)

    def hint() -> tuple[int, str] | None:
        if depths and values.shape.count(depths[1].size) == 1:
            return values.shape.index(depths[1].size), f"it is as long as {depths[0]!r}"
        return None

    if kind is None and values.dtype.kind != "c" and _matches(_KIND_NAMES["envelope"], name):
        kind = "brightness" if values.dtype == np.uint8 else "envelope"
    layout = find_layout(values, kind, axes, frames_last=file_kind == "mat", hint=hint)
    geometry, notices = _geometry(named, layout)
    if variable is None and len(_candidates(named)) > 1:
        notices.insert(0, f"Of its arrays, it reads {name}.")
    count = layout.size("frames")
    rate = next((positive(value) for _, value in _scalars(named, _FRAME_RATE_NAMES)), None)
    return RawLines(
        path.name,
        count,
        lambda index: layout.frame(values, index),
        kind=layout.kind,
        geometry=geometry,
        times=np.arange(count) / rate if rate else None,
        axes=layout.roles,
        variable=name if name in named else None,
        notices=[*layout.notices, *notices],
    )


def variables_in(path: Path) -> list[str]:
    return _candidates(load_arrays(path, structs=True))


def names_lines(names: Sequence[str]) -> bool:
    """Whether the names of a file's arrays say that it holds RF, IQ or an envelope."""
    patterns = [pattern for kind, pattern in _KIND_NAMES.items() if kind]
    return bool(_pair_among(names)) or any(_matches(pattern, name) for pattern in patterns for name in names)


def _pair_among(names: Sequence[str]) -> list[str]:
    """Return the names of I and Q, if they are arrays of their own."""
    pairs = ([name for part in parts for name in names if _matches(part, name)] for parts in _PAIR_NAMES)
    return next((pair for pair in pairs if len(pair) == 2), [])


def mapped(path: Path) -> np.ndarray:
    """Map a .npy file. No map is kept, so that a file which shrinks gives an error and no crash."""
    with path.open("rb") as file:
        header = read_header(file)
        offset = file.tell()
    if header.dtype.kind not in "uifc" or not header.nbytes:
        raise InputError(f"an array of {header.dtype} with the shape {header.shape} holds no lines")
    check_length(path.stat().st_size, offset + header.nbytes)
    return np.memmap(path, header.dtype, "r", offset, header.shape, "F" if header.column_major else "C")


def _matches(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, name.rpartition(".")[2].lower().replace("_", "")))


def _candidates(named: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name, array in named.items() if sum(size > 1 for size in array.shape) >= 2]


def _choose(named: Mapping[str, np.ndarray], variable: str | None) -> tuple[str, np.ndarray]:
    names = _candidates(named)
    listed = ", ".join(f"{name} {named[name].shape}" for name in names[:_MOST_LISTED])
    if not names:
        raise InputError("it holds no array of lines; those in a cell or in an array of structs are not read")
    if variable is not None:
        if variable not in names:
            raise InputError(f"it has no array of lines named {variable!r}; it has {listed}")
        return variable, named[variable]
    if (pair := _pair_among(names)) and not any(np.iscomplexobj(named[name]) for name in pair):
        return " and ".join(pair), complex_from(named[pair[0]], named[pair[1]])
    usual = [name for name in names if any(_matches(pattern, name) for pattern in _KIND_NAMES.values())]
    if len(usual or names) > 1:
        raise InputError(f"several of its arrays may be the lines: {listed}; choose one as the variable")
    return (usual or names)[0], named[(usual or names)[0]]


def _scalars(named: Mapping[str, np.ndarray], pattern: str) -> list[tuple[str, float]]:
    real = {name: array for name, array in named.items() if array.size == 1 and array.dtype.kind in "uif"}
    return [(name, float(array.item())) for name, array in real.items() if _matches(pattern, name)]


def _vector(
    named: Mapping[str, np.ndarray], pattern: str, sizes: Sequence[int]
) -> tuple[str, np.ndarray] | None:
    """Return a row or column with such a name and one of these sizes, if it rises evenly."""
    for name, array in named.items():
        is_vector = array.size > 1 and array.size in array.shape and array.dtype.kind in "uif"
        if is_vector and array.size in sizes and _matches(pattern, name):
            values = array.ravel().astype(np.float64)
            with np.errstate(all="ignore"):
                steps = np.diff(values)
                if steps.min() > 0 and steps.max() < 1.01 * steps.min():
                    return name, values
    return None


def _in_our_units(field: str, value: float) -> float:
    if field in ("sampling_rate", "frequency"):
        return value / 1e6 if value >= 1e4 else value
    if field == "sound_speed":
        return value * 1000 if value < 20 else value
    if abs(value) < _SI_BELOW.get(field, 0.1):
        return value * (1e6 if field == "delay" else 1e3)
    return value


def _geometry(named: Mapping[str, np.ndarray], layout: Layout) -> tuple[Geometry, list[str]]:
    found: dict[str, tuple[str, float]] = {}
    unused = []
    for field, pattern in _SCALAR_NAMES.items():
        stated = [(name, _in_our_units(field, value)) for name, value in _scalars(named, pattern)]
        if stated and all(math.isclose(value, stated[0][1]) for _, value in stated):
            found[field] = stated[0]
        elif len(stated) > 1:
            names = " and ".join(name for name, _ in stated[:_MOST_LISTED])
            unused.append(f"Its {names} differ, so they are not used.")
    if depths := _vector(named, _DEPTH_NAMES, [layout.size("samples")]):
        name, z = depths
        z = z * (1000 if z[-1] < _SI_BELOW["depth"] else 1)
        found |= {"start_depth": (name, z[0]), "sample_spacing": (name, np.diff(z).mean())}
    if across := _vector(named, _ACROSS_NAMES, [layout.size("lines")]):
        found["pitch"] = across[0], _in_our_units("pitch", np.diff(across[1]).mean())
    if angles := _vector(named, _ANGLE_NAMES, [layout.size("lines")]):
        name, theta = angles
        theta = np.degrees(theta) if theta[-1] - theta[0] <= 2 * math.pi else theta
        found |= {"angle": (name, theta[-1] - theta[0]), "tilt": (name, theta.mean())}
        found.pop("pitch", None)
    if "sample_spacing" in found or "sampling_rate" in found:  # A depth may be only that of the display.
        found.pop("depth", None)
    if "start_depth" in found:
        found.pop("delay", None)
    if found.get("radius", ("", 0))[1] == math.inf:  # As a linear array is often described.
        del found["radius"]
    usable = {field: it for field, it in found.items() if LIMITS[field][0] <= it[1] <= LIMITS[field][1]}
    words = [
        f"{field.replace('_', ' ')} {value:.5g} {LIMITS[field][2]} ({name})"
        for field, (name, value) in usable.items()
    ]
    notices = [f"The file gives: {', '.join(words)}."] if words else []
    notices += [
        f"Its {name!r} cannot be a {field.replace('_', ' ')}, and is not used."
        for field, (name, _) in found.items()
        if field not in usable
    ]
    return Geometry().updated(**{field: value for field, (_, value) in usable.items()}), [*notices, *unused]
