"""What Echolume writes beside a format's own fields: the exact affine, what it means, and the settings."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.volume import VolumeHeader, spans_space

_FORMAT, _VERSION = "echolume-volume", 1
MAX_NOTE_BYTES = 1 << 16


def note_text(header: VolumeHeader, record: dict[str, Any] | None) -> str:
    """One line of ASCII with no spaces or backslashes outside escapes, which every header can hold."""
    note = {
        "format": _FORMAT,
        "version": _VERSION,
        "shape": [int(size) for size in header.shape],
        "affine": (header.affine[:3] + 0.0).tolist(),
        "calibrated": bool(header.calibrated),
        "oriented": bool(header.oriented),
        "modality": header.modality,
        "record": record,
    }
    try:
        text = json.dumps(note, separators=(",", ":")).replace(" ", "\\u0020")
    except (TypeError, ValueError) as error:
        raise InputError(f"the record cannot be saved as JSON: {error}") from None
    if len(text) > MAX_NOTE_BYTES:
        raise InputError(f"the record is past the limit of {MAX_NOTE_BYTES:,} characters")
    return text


def noted(text: str | bytes, shape: tuple[int, ...], agrees: Callable[[np.ndarray], bool]) -> dict[str, Any]:
    """The header's fields from a note, or none.

    Other programs copy a note along while they change the grid. So it counts only if the shape is the same,
    and its affine `agrees` with the format's own fields.
    """
    try:
        note = json.loads(text)
        affine = np.array([*note["affine"], [0, 0, 0, 1]], float)
        if (note["format"], note["version"], note["shape"]) != (_FORMAT, _VERSION, list(shape)):
            return {}
        fields = {
            "affine": affine,
            "calibrated": bool(note["calibrated"]),
            "oriented": bool(note["oriented"]),
            "modality": note["modality"] if note["modality"] in ("CT", "MR", "US") else "",
            "record": note["record"] if isinstance(note["record"], dict) else None,
            "notices": (),
        }
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        return {}
    return fields if spans_space(affine) and agrees(affine) else {}


def is_note(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(MAX_NOTE_BYTES).startswith(f'{{"format":"{_FORMAT}"'.encode())


def same_grid(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two affines differ by no more than a header's rounding."""
    voxel = np.abs(one[:3, :3]).max()
    return np.allclose(one[:3], other[:3], rtol=1e-5, atol=1e-5 * voxel)


def is_sheared(affine: np.ndarray) -> bool:
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)


def only_noted(label: str, what: str) -> str:
    return f"{label} has no field for {what}, so it is kept in a note that only Echolume reads."
