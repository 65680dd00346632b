"""The raw files of Clarius scanners: NAME_env.raw, NAME_rf.raw or NAME_iq.raw, each with its .yml.

The scanner exports them packed with lzop, in a .tar package.

A raw file has five 32-bit numbers (id, frames, lines, samples, bytes in a sample), and then each frame after
its time in nanoseconds. The .yml is not valid YAML, so its fields are searched for.
"""

import re
import struct
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_length, errors_prefixed
from echolume.formats.frame_limits import MAX_FRAMES, check_frame_count
from echolume.formats.header_fields import positive
from echolume.formats.lines import lzop
from echolume.formats.lines.geometry import Geometry
from echolume.formats.lines.raw_lines import NOT_CALIBRATED, RawLines, check_line_counts, complex_from
from echolume.formats.signatures import find_companion
from echolume.formats.streams import RawStream, Stream

_HEADER = struct.Struct("<5I")
_TIME = struct.Struct("<Q")
_TYPES = {1: ("brightness", "u1"), 2: ("rf", "<i2"), 4: ("iq", "<i2")}
# macOS adds a file that starts with "._" for each one in a package.
_NAME = re.compile(r"(?i)(?!(?:.*/)?\._)(?:.*[_/])?(env|rf|iq)\.raw(?:\.lzo)?")
_MAX_TEXT_BYTES = 4 << 20
_MAX_MEMBERS = 1000
_NUMBER = r"([-+]?\d{1,12}(?:[.,]\d{1,24})?(?:e[-+]?\d{1,2})?)"
_UNITS = {"": 1.0, "mhz": 1.0, "khz": 1e-3, "hz": 1e-6, "mm": 1.0, "cm": 10.0, "um": 1e-3, "µm": 1e-3}
_ASSUMED_PITCH = 0.2  # mm.
_LEAST_LINEAR_FREQUENCY = 7.0  # MHz. Probes that send less are curved or phased.


class _Header(NamedTuple):
    id: int
    frames: int
    lines: int
    samples: int
    sample_bytes: int

    @property
    def frame_bytes(self) -> int:
        return _TIME.size + self.lines * self.samples * self.sample_bytes

    @property
    def file_bytes(self) -> int:
        return _HEADER.size + self.frames * self.frame_bytes


def is_clarius(path: Path) -> bool:
    """Whether it is a raw file, by its header and size or by its name; or such a file packed."""
    if _is_package(path):
        return bool(variables_in(path))
    with path.open("rb") as file:
        head = file.read(_HEADER.size)
    if head.startswith(lzop.SIGNATURE):
        return path.name.lower().endswith(".raw.lzo")
    header = _Header(*_HEADER.unpack_from(head.ljust(_HEADER.size, b"\0")))
    if header.sample_bytes not in _TYPES or not 0 < header.frames <= MAX_FRAMES or not min(header[2:]):
        return False
    is_named = _NAME.fullmatch(path.name) or find_companion(path, ".yml")
    return header.file_bytes == path.stat().st_size or bool(is_named)


def open_lines(path: Path, variable: str | None, kind: str | None) -> RawLines:
    if _is_package(path):
        return _from_package(path, variable, kind)
    companion = find_companion(path.with_suffix("") if path.suffix.lower() == ".lzo" else path, ".yml")
    text = b""
    if companion:
        with companion.open("rb") as file:
            text = file.read(_MAX_TEXT_BYTES)
    lines = _open_raw(path, range(path.stat().st_size), text, kind)
    lines.files = (companion,) if companion else ()
    return lines


def _is_package(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(262)[257:] == b"ustar"


def _members(path: Path) -> dict[str, range]:
    """Return where each file in a package lies."""
    members = {}
    with tarfile.open(path, "r:") as package:
        for _, member in zip(range(_MAX_MEMBERS), package, strict=False):
            if member.isreg():
                members[member.name] = range(member.offset_data, member.offset_data + member.size)
    return members


def variables_in(path: Path) -> dict[str, str]:
    """Return the names of a package's raw files, by "env", "rf" or "iq"."""
    names = _members(path) if _is_package(path) else ()
    found = [(match[1].lower(), name) for name in names if (match := _NAME.fullmatch(name))]
    if len(dict(found)) < len({name.lower().removesuffix(".lzo") for _, name in found}):
        raise InputError("it holds several captures; extract it, and open one of them")
    return dict(found)


def _from_package(path: Path, variable: str | None, kind: str | None) -> RawLines:
    members = _members(path)
    found = variables_in(path)
    chosen = variable or next(part for part in ("rf", "env", "iq") if part in found)  # IQ may be Doppler.
    if chosen not in found:
        raise InputError(f"it has no {chosen!r} lines; it has {', '.join(found)}")
    name = found[chosen]
    about = members.get(re.sub(r"(?i)raw(\.lzo)?$", "yml", name), range(0))[:_MAX_TEXT_BYTES]
    lines = _open_raw(path, members[name], RawStream(path, about.start, len(about)).read(0, len(about)), kind)
    lines.variable = chosen
    if len(found) > 1 and not variable:
        lines.notices += (f"It holds {', '.join(found)}, of which {chosen} is read.",)
    return lines


def _open_raw(path: Path, extent: range, text: bytes, kind: str | None) -> RawLines:
    size = len(extent)
    stream: Stream = RawStream(path, extent.start, size)
    if stream.read(0, min(size, len(lzop.SIGNATURE))) == lzop.SIGNATURE:
        stream = lzop.LzopStream(stream, size)
        size = stream.size
    check_length(size, _HEADER.size)
    header = _Header(*_HEADER.unpack(stream.read(0, _HEADER.size)))
    if header.sample_bytes not in _TYPES:
        raise InputError(f"a sample of {header.sample_bytes} bytes is not brightness, RF or IQ")
    check_frame_count(header.frames)
    check_line_counts(header.lines, header.samples)
    check_length(size, header.file_bytes)
    if size > header.file_bytes:
        raise InputError(
            f"its header does not match its data, which is {size - header.file_bytes:,} bytes longer"
        )
    stored_kind, dtype = _TYPES[header.sample_bytes]

    def decode(index: int) -> np.ndarray:
        start = _HEADER.size + index * header.frame_bytes + _TIME.size
        frame = np.frombuffer(stream.read(start, header.frame_bytes - _TIME.size), dtype)
        frame = frame.reshape(header.lines, -1)
        return complex_from(frame[:, 0::2], frame[:, 1::2]) if stored_kind == "iq" else frame

    starts = range(_HEADER.size, size, header.frame_bytes)
    stamps = [_TIME.unpack(stream.read(start, _TIME.size))[0] for start in starts]
    geometry, notices = Geometry(), ["Its .yml file, which describes the scan, is missing."]
    if text:
        with errors_prefixed("its .yml file"):
            encoding = "utf-16" if text.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
            geometry, notices = _geometry(text.decode(encoding, "replace").lower(), header)
    return RawLines(
        path.name,
        header.frames,
        decode,
        kind=kind or stored_kind,
        geometry=geometry,
        times=[(stamp - stamps[0]) / 1e9 for stamp in stamps],
        notices=notices,
    )


def _values(text: str, key: str) -> list[float]:
    """Return the numbers after a key, in MHz or mm where they have a unit."""
    found = re.findall(rf"(?m)(?:^|[{{,])[ \t]{{0,16}}{key}:[ \t]{{0,16}}{_NUMBER} ?([a-zµ]{{0,3}})", text)
    return [float(number.replace(",", ".")) * _UNITS.get(unit, 1.0) for number, unit in found]


def _value(text: str, key: str) -> float | None:
    return next(map(positive, _values(text, key)), None)


def _geometry(text: str, header: _Header) -> tuple[Geometry, list[str]]:
    for key, size in (("number of lines", header.lines), ("samples per line", header.samples)):
        if (stated := _value(text, key)) not in (None, size):
            raise InputError(f"it is another file's: its {key} is {stated:g}, and the data's is {size}")
    rate = _value(text, "sampling rate")
    frequency = _value(text, "transmit frequency")
    known: dict[str, Any] = {"sampling_rate": rate, "frequency": frequency}
    if rate:
        known["delay"] = (_value(text, "delay samples") or 0) / rate
    elements = np.array(_values(text, "rx element"))
    angles = np.array(_values(text, "angle"))
    if not len(elements) == len(angles) == header.lines:
        return Geometry(**known), ["Its .yml file does not place each line."]
    if not _is_even(elements) or not _is_even(angles):
        raise InputError("its lines are not evenly spaced, or repeat, as those of Doppler do")
    if np.ptp(angles) and np.ptp(elements) < 1:
        return Geometry(scan="sector", angle=np.ptp(angles), tilt=angles.mean(), **known), []
    if angles.any() or not np.ptp(elements):
        raise InputError("its lines are steered or repeated, as those of Doppler are")
    step = np.ptp(elements) / (header.lines - 1)
    radius = _value(text, "radius")
    if pitch := _value(text, "pitch"):
        pitch /= 1000 if pitch > 20 else 1  # Micrometres.
        return Geometry(scan="convex" if radius else "linear", radius=radius, pitch=pitch * step, **known), []
    if radius or (frequency or 0) < _LEAST_LINEAR_FREQUENCY:
        return Geometry(radius=radius, **known), ["Its .yml file does not give the size of the probe."]
    pitch = _ASSUMED_PITCH * step
    notice = (
        f"Its .yml file does not give the size of the probe, so a linear one "
        f"{pitch * header.lines:.0f} mm wide is assumed. Give the true width. {NOT_CALIBRATED}"
    )
    return Geometry(scan="linear", pitch=pitch, assumed=("pitch",), **known), [notice]


def _is_even(values: np.ndarray) -> bool:
    """Whether they rise in equal steps, to within half a step, or do not change."""
    even = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - even).max() <= 0.45 * (even[1] - even[0]))
