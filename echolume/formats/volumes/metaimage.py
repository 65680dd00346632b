"""Writing a volume as MetaImage (.mha). `array_files.metaimage` reads it."""

from collections.abc import Iterable, Mapping

import numpy as np

from echolume.formats.header_fields import METAIMAGE_TYPES
from echolume.formats.parsers.metadata import LPS_TO_RAS, is_sheared, to_json
from echolume.formats.volumes.output import Output

_NOTE_FIELD = "EcholumeNote"
_NOTE_LINE = 400  # Older versions of ITK fail on a value of 500 characters.
_SHEAR = "The grid is sheared. MetaImage holds that and ITK reads it, but some programs take it as square."


def save_volume(output: Output) -> list[str]:
    volume = output.header
    to_lps = (LPS_TO_RAS @ volume.affine)[:3]
    steps = np.linalg.norm(to_lps[:, :3], axis=0)
    element = next(name for name, code in METAIMAGE_TYPES.items() if code == output.dtype.str[1:])
    note = to_json(volume, output.record)
    lines = [
        "ObjectType = Image",
        "NDims = 3",
        "BinaryData = True",
        "BinaryDataByteOrderMSB = False",
        "CompressedData = False",
        f"TransformMatrix = {_numbers((to_lps[:, :3] / steps).T.flat)}",
        f"Offset = {_numbers(to_lps[:, 3])}",
        f"ElementSpacing = {_numbers(steps)}",
        f"DimSize = {' '.join(map(str, volume.shape[::-1]))}",
    ]
    if volume.modality:
        lines.append(f"Modality = MET_MOD_{volume.modality}")
    for number, start in enumerate(range(0, len(note), _NOTE_LINE)):
        lines.append(f"{_NOTE_FIELD}{number:03} = {note[start : start + _NOTE_LINE]}")
    lines += [f"ElementType = {element}", "ElementDataFile = LOCAL", ""]
    output.write_after("\n".join(lines).encode())
    return [_SHEAR] if is_sheared(volume.affine) else []


def saved_note(fields: Mapping[str, str]) -> str:
    """Return Echolume's JSON from a header's fields, whose names are in lower case."""
    return "".join(fields[name] for name in sorted(fields) if name.startswith(_NOTE_FIELD.lower()))


def _numbers(values: Iterable[float]) -> str:
    return " ".join(repr(float(value) + 0.0).removesuffix(".0") for value in values)
