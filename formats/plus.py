"""What the PLUS toolkit adds to a MetaImage or NRRD header."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from echolume.formats.clip import likely_spacing, positive

_TIMESTAMP = re.compile(r"Seq_Frame(\d+)_Timestamp", re.IGNORECASE)
SCALE_FIELDS = ("micronsperpixel", "spacingx", "spacingy", "elementspacing")


def is_sequence(keys: Iterable[str]) -> bool:
    """Whether a header's fields say that its third axis is time."""
    return any(key.lower().startswith("seq_frame") for key in keys)


def frame_times(header: Mapping[str, Any]) -> list[float] | None:
    stamps = {int(match[1]): value for key, value in header.items() if (match := _TIMESTAMP.fullmatch(key))}
    try:
        return [float(stamps[index]) for index in range(len(stamps))]
    except (KeyError, ValueError):
        return None


def stated_spacing(fields: Mapping[str, str]) -> tuple[float, float] | None:
    """The scale among one frame's fields, whose keys are in lower case. PLUS names it by the device."""
    microns, across, down, steps = (fields.get(name, "").replace(",", ".") for name in SCALE_FIELDS)
    if step := positive(microns):  # Clarius.
        return likely_spacing((step / 1000, step / 1000))
    return calibration([across, down]) or calibration(steps.replace(". ", " ").split())


def calibration(steps: Sequence[Any]) -> tuple[float, float] | None:
    """(row, column) spacing from a header's (x, y) steps. Writers put 1 where they do not know."""
    across, down = (positive(step) for step in [*steps, None, None][:2])
    return likely_spacing((down, across)) if across and down and (across, down) != (1, 1) else None
