"""The fields of a MetaImage or NRRD header that describe lines."""

import re
from pathlib import Path

_MOST_BYTES = 1 << 18  # They come before the fields of the frames.
_FIELD = re.compile(
    rb"(?im)^[ \t]*(ultrasound ?image ?(?:type|orientation)"
    rb"|RadiusSampleSize|LateralAngularSeparation|FirstSampleDistance)[ \t]*:?=[ \t]*([\w.+-]{1,40})"
)
_UNSIGNED = re.compile(rb"(?im)^[ \t]*(ElementType[ \t]*=[ \t]*MET_U|type:[ \t]*u)")


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MOST_BYTES).partition(b"\0")[0]


def is_unsigned(path: Path) -> bool:
    return bool(_UNSIGNED.search(_start_of(path)))


def ultrasound_fields(path: Path) -> dict[str, str]:
    """Return them in upper case, by their names in lower case and without spaces."""
    return {
        key.decode().lower().replace(" ", ""): value.decode().upper()
        for key, value in _FIELD.findall(_start_of(path))
    }


def header_says_lines(path: Path) -> bool:
    """Whether PLUS marks it as RF, as IQ, or as brightness with a line in each row."""
    fields = ultrasound_fields(path)
    image_type = fields.get("ultrasoundimagetype", "")
    lines_are_rows = fields.get("ultrasoundimageorientation", "").startswith(("F", "N"))
    return image_type.startswith("RF_") or (image_type == "BRIGHTNESS" and lines_are_rows)
