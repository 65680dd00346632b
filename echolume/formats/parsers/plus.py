"""What the PLUS toolkit adds to a MetaImage or NRRD header."""

import re
from collections.abc import Iterable, Mapping, Sequence

from echolume.formats.clip import Spacing, plausible_spacing
from echolume.formats.header_fields import positive

_TIMESTAMP = re.compile(r"Seq_Frame(\d+)_Timestamp", re.IGNORECASE)
_SCALE_FIELDS = ("micronsperpixel", "spacingx", "spacingy", "elementspacing")
_SCALE = re.compile(rf"Seq_Frame(\d+)_({'|'.join(_SCALE_FIELDS)})", re.IGNORECASE)
FRAME_FIELDS = ("timestamp", *_SCALE_FIELDS)  # Those that are read.


def is_sequence(keys: Iterable[str]) -> bool:
    """Whether a header's fields mark its third axis as time."""
    return any(key.lower().startswith("seq_frame") for key in keys)


def frame_times(header: Mapping[str, str]) -> list[float] | None:
    stamps = {int(match[1]): value for key, value in header.items() if (match := _TIMESTAMP.fullmatch(key))}
    try:
        return [float(stamps[index]) for index in range(len(stamps))]
    except (KeyError, ValueError):
        return None


def stated_spacing(fields: Mapping[str, str]) -> Spacing | None:
    """Return the scale in one frame's fields, whose keys are in lower case and depend on the device."""
    microns, across, down, steps = (fields.get(name, "").replace(",", ".") for name in _SCALE_FIELDS)
    if step := positive(microns):  # Clarius.
        return plausible_spacing((step / 1000, step / 1000))
    return spacing_from_steps([across, down]) or spacing_from_steps(steps.replace(". ", " ").split())


def sequence_spacing(steps: Sequence[float], header: Mapping[str, str]) -> tuple[Spacing | None, list[str]]:
    """Return the spacing of the header's (x, y) steps, or else the one that its frames share; and notices."""
    if spacing := spacing_from_steps(steps):
        return spacing, []
    frames: dict[str, dict[str, str]] = {}
    for key, value in header.items():
        if match := _SCALE.fullmatch(key):
            frames.setdefault(match[1], {})[match[2].lower()] = value
    spacings = set(map(stated_spacing, frames.values())) - {None}
    if len(spacings) > 1:
        return None, ["Its scale changes from frame to frame, so it counts as uncalibrated."]
    return next(iter(spacings), None), []


def spacing_from_steps(steps: Sequence[object]) -> Spacing | None:
    """Return (row, column) spacing from a header's (x, y) steps. Writers put 1 where they do not know."""
    across, down = (positive(step) for step in [*steps, None, None][:2])
    return plausible_spacing((down, across)) if across and down and (across, down) != (1, 1) else None
