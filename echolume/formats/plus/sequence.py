"""What the PLUS toolkit adds to a MetaImage or NRRD header."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from echolume.formats.frame_scale import Spacing
from echolume.formats.memory import check_fits
from echolume.formats.plus.scale import SCALE_FIELDS, shared_spacing, spacing_from_steps
from echolume.formats.tracking import IMAGE_STATUS, TIMESTAMP, Calibration, Tracking, status_field
from echolume.formats.transforms import ends_of, parse_matrix

MAX_FIELDS = 256  # Different names, among all frames.
IMAGE_FRAME = "ImageCoordinateFrame"
REFERENCE_FRAME = "ReferenceCoordinateFrame"

_KEY = re.compile(r"Seq_Frame(\d{1,9})_(.+)", re.IGNORECASE)
_SPELLINGS = {"timestamp": TIMESTAMP, "imagestatus": IMAGE_STATUS, "status": IMAGE_STATUS}  # NRRD has Status.
_TRANSFORM = "transform"


class SequenceHeader(NamedTuple):
    times: list[float] | None
    spacing: Spacing | None
    tracking: Tracking | None
    notices: list[str]


class FrameFields:
    """Collects a header's Seq_Frame lines. It is true if there are any: the third axis is then time."""

    def __init__(self) -> None:
        self._columns: dict[str, dict[int, str]] = {}
        self._names: dict[str, str] = {}  # The first spelling of each, by lower-case name.
        self._is_sequence = False
        self._has_too_many = False

    def __bool__(self) -> bool:
        return self._is_sequence

    def add(self, key: str, value: str) -> None:
        self._is_sequence = True
        if not (match := _KEY.fullmatch(key.strip())):
            return
        name = _SPELLINGS.get(match[2].lower(), match[2])
        lower = name.lower()
        if lower not in self._columns:
            if len(self._columns) >= MAX_FIELDS and lower not in (*_SPELLINGS, *SCALE_FIELDS):
                self._has_too_many = True
                return
            self._columns[lower] = {}
            self._names[lower] = name
        value = value.strip()
        self._columns[lower][int(match[1])] = sys.intern(value) if lower.endswith("status") else value

    def interpret(self, count: int, steps: Sequence[float], header: Mapping[str, str]) -> SequenceHeader:
        """Return what these lines and the rest of the `header` say. `steps` is its (x, y) spacing."""
        transforms, fields = self._arrays(count)
        spacing = spacing_from_steps(steps)
        notices: list[str] = []
        if not spacing:
            spacing, notices = shared_spacing(fields)
        if self._has_too_many:
            transforms = {}
            notices.append(f"Its frames have more than {MAX_FIELDS} kinds of field, so tracking is not read.")
        named = {key.lower().replace(" ", ""): value.strip() for key, value in header.items()}
        orientation = named.get("ultrasoundimageorientation", "")
        if not (self or orientation):
            return SequenceHeader(None, spacing, None, notices)
        fixed = {name: parse_matrix(text) for key, text in header.items() if (name := _transform_name(key))}
        own = Calibration(fixed, named.get(IMAGE_FRAME.lower(), ""), named.get(REFERENCE_FRAME.lower(), ""))
        tracking = Tracking(
            count,
            transforms,
            fields,
            own,
            orientation=orientation or "MF",
            image_type=named.get("ultrasoundimagetype", ""),
            spacing=spacing,
        )
        return SequenceHeader(self._times(), spacing, tracking, notices)

    def _times(self) -> list[float] | None:
        stamps = self._columns.get(TIMESTAMP.lower(), {})
        try:
            return [float(stamps[index].replace(",", ".")) for index in range(len(stamps))]
        except (KeyError, ValueError):
            return None

    def _arrays(self, count: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        names = {lower: _transform_name(name) for lower, name in self._names.items()}
        check_fits(count * sum(128 if name else 8 for name in names.values()), "its tracking data")
        statuses = {status_field(name).lower(): status_field(name) for name in names.values() if name}
        transforms = {}
        fields = {}
        for lower, column in self._columns.items():
            values = np.full((count, 4, 4), np.nan) if names[lower] else np.full(count, "", object)
            for index, text in column.items():
                if index < count:
                    values[index] = parse_matrix(text) if names[lower] else text
            if names[lower]:
                transforms[names[lower]] = values
            else:
                fields[statuses.get(lower, self._names[lower])] = values
        return transforms, fields


def _transform_name(key: str) -> str:
    """Return "ProbeToTracker" for "ProbeToTrackerTransform", and "" for a key that names no transform."""
    name = key.strip()[: -len(_TRANSFORM)]
    return name if key.strip().lower().endswith(_TRANSFORM) and all(ends_of(name)) else ""
