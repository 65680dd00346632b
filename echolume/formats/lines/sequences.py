"""Lines in MetaImage and NRRD files: the sequences of PLUS, and the RF images of ITK."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, Decode
from echolume.formats.file_errors import closed_on_error
from echolume.formats.header_fields import positive
from echolume.formats.lines.geometry import Geometry
from echolume.formats.lines.header import ultrasound_fields
from echolume.formats.lines.layout import FIXED_AXES, find_layout
from echolume.formats.lines.raw_lines import RawLines, complex_from
from echolume.formats.rf_evidence import find_pattern

_PLUS_KINDS = {"RF_REAL": "rf", "RF_IQ_LINE": "iq", "RF_I_LINE_Q_LINE": "iq", "BRIGHTNESS": "brightness"}
_ORIENTATION = re.compile(r"[FN][MU]|[MU][FN]")
_IS_A_PICTURE = "it is a B-mode picture already; if its columns are lines, give the kind brightness"


def open_lines(path: Path, file_kind: str, kind: str | None, axes: str | Sequence[str] | None) -> RawLines:
    from echolume.formats.array_files import metaimage, nrrd

    clip = (nrrd if file_kind == "nrrd" else metaimage).open_clip(path)
    with closed_on_error(clip.close):
        if len(clip.shape) > 2 or any("two channels" in notice for notice in clip.notices):
            raise InputError(
                "its pixels have several channels, and lines have one; save IQ as a complex .npy"
            )
        fields = ultrasound_fields(path)
        orientation = fields.get("ultrasoundimageorientation", "")[:2]
        image_type = fields.get("ultrasoundimagetype", "")
        if not image_type and _ORIENTATION.fullmatch(orientation) and axes is None:
            image_type = _type_of(clip, kind)
        if image_type in _PLUS_KINDS:
            if axes is not None:
                raise InputError(FIXED_AXES)
            return _from_plus(clip, image_type, orientation, kind)
        return _from_image(clip, fields, kind, axes)


def _type_of(clip: Clip, kind: str | None) -> str:
    """Return the type of a sequence that gives only its orientation, as older ones do."""
    if clip.dtype == np.uint8:
        return "BRIGHTNESS"
    found = kind or find_layout(clip[len(clip) // 2], None, None).kind
    return {"rf": "RF_REAL", "iq": "RF_IQ_LINE"}.get(found, "BRIGHTNESS")


def _from_plus(clip: Clip, image_type: str, orientation: str, kind: str | None) -> RawLines:
    """Read a sequence. Its orientation names where x and y lead: Far or Near, and the Marked side or not."""
    notices = list(clip.notices)
    if not _ORIENTATION.fullmatch(orientation):
        orientation = "MF" if image_type == "BRIGHTNESS" else "FM"
        notices.append(f"It does not give its orientation, and is read as {orientation}.")
    pattern = find_pattern(clip[len(clip) // 2]) if image_type == "RF_REAL" and kind in (None, "rf") else None
    if pattern and not pattern.is_interleaved and pattern.axis == int(orientation[0] in "MU"):
        orientation = orientation[::-1]
        notices.append(f"Its values oscillate across its header’s lines, so it is read as {orientation}.")
    lines_are_rows = orientation[0] in "FN"
    if image_type == "BRIGHTNESS" and not lines_are_rows and kind is None:
        raise InputError(_IS_A_PICTURE)
    kind = kind or _PLUS_KINDS[image_type]

    def decode(index: int) -> np.ndarray:
        frame = clip[index] if lines_are_rows else clip[index].T
        if kind == "iq" and image_type == "RF_I_LINE_Q_LINE":
            frame = complex_from(frame[0::2], frame[1::2])
        elif kind == "iq":
            frame = complex_from(frame[:, 0::2], frame[:, 1::2])
        return frame[:: -1 if "U" in orientation else 1, :: -1 if "N" in orientation else 1]

    # PLUS's spacing is 1, or is that of the picture which the lines become.
    return _lines_of(clip, decode, kind, Geometry(), notices)


def _from_image(
    clip: Clip, fields: dict[str, str], kind: str | None, axes: str | Sequence[str] | None
) -> RawLines:
    def hint() -> tuple[int, str] | None:
        if clip.spacing and clip.spacing[0] != clip.spacing[1]:
            return int(np.argmin(clip.spacing)), "its spacing is the finer"
        return None

    layout = find_layout(clip[len(clip) // 2], kind, axes, hint=hint)
    notices = [*clip.notices, *layout.notices]
    geometry = Geometry()
    step, angle = (positive(fields.get(name)) for name in ("radiussamplesize", "lateralangularseparation"))
    has_square_pixels = clip.spacing and clip.spacing[0] == clip.spacing[1]
    if layout.kind == "brightness" and has_square_pixels and not (kind or axes or step):
        raise InputError(_IS_A_PICTURE)
    if step and angle:  # ITK's curvilinear array.
        radius = positive(fields.get("firstsampledistance")) or 0.0
        span = math.degrees(angle) * (layout.size("lines") - 1)
        geometry = Geometry(sample_spacing=step, radius=radius, angle=span)
    elif clip.spacing:
        along, across = (clip.spacing[layout.roles.index(role)] for role in ("samples", "lines"))
        along *= 2 if layout.kind == "iq" else 1
        geometry = Geometry(scan="linear", sample_spacing=along, pitch=across)
        notices.append(f"Its spacing gives a linear scan, {across:.4g} mm from line to line.")
    lines = _lines_of(clip, lambda index: layout.frame(clip[index], 0), layout.kind, geometry, notices)
    lines.axes = layout.roles
    return lines


def _lines_of(clip: Clip, decode: Decode, kind: str, geometry: Geometry, notices: list[str]) -> RawLines:
    return RawLines(
        clip.name,
        len(clip),
        decode,
        kind=kind,
        geometry=geometry,
        times=clip.times,
        tracking=clip.tracking,
        files=clip.files,
        notices=notices,
        close=clip.close,
    )
