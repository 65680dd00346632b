"""Calibrations and unfolding settings as versioned JSON, shared by the window, the command and Python."""

import dataclasses
import json
import os
from typing import Any

from echolume.errors import InputError
from echolume.formats.json_files import load_document, parse_document, save_document
from echolume.spectrum.calibration import Calibration, Point
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.width_text import parse_widths
from echolume.spectrum.widths import WidthModel

CALIBRATION_FORMAT = "echolume-spectrum-calibration"
SETTINGS_FORMAT = "echolume-unfold-settings"
VERSION = 1


def save_calibration(calibration: Calibration, path: str | os.PathLike[str]) -> None:
    _save(CALIBRATION_FORMAT, dataclasses.asdict(calibration), path)


def load_calibration(path: str | os.PathLike[str]) -> Calibration:
    return load_document(path, _parse_calibration)


def save_unfold_settings(settings: UnfoldSettings, fwhm: str, path: str | os.PathLike[str]) -> None:
    """Save the settings, and `fwhm`: the width as the user typed it, or ""."""
    _save(SETTINGS_FORMAT, {"settings": dataclasses.asdict(settings), "fwhm": fwhm}, path)


def load_unfold_settings(path: str | os.PathLike[str]) -> tuple[UnfoldSettings, str]:
    return load_document(path, _parse_settings)


def _save(format_name: str, entries: dict[str, object], path: str | os.PathLike[str]) -> None:
    save_document(json.dumps({"format": format_name, "version": VERSION, **entries}, indent=2), path)


def _parse_calibration(text: bytes) -> Calibration:
    entries = [field.name for field in dataclasses.fields(Calibration)]
    document = parse_document(text, CALIBRATION_FORMAT, VERSION, "calibration", entries)
    widths = document.get("widths")
    points = document.get("points") or []
    if not isinstance(points, list):
        raise InputError('"points" must be a list')
    return Calibration(
        channels=document.get("channels"),  # type: ignore[arg-type]
        energy=document.get("energy"),
        widths=None if widths is None else from_fields(WidthModel, "widths", widths),
        points=tuple(from_fields(Point, "points", point) for point in points),
    )


def from_fields(kind: Any, entry: str, fields: object) -> Any:
    """Make a dataclass from a JSON object. Its first field is needed, and so is any without a default."""
    first, *others = dataclasses.fields(kind)
    optional = [field.name for field in others if field.default is not dataclasses.MISSING]
    needed = [field.name for field in (first, *others) if field.name not in optional]
    if not (isinstance(fields, dict) and {*needed} <= fields.keys() <= {*needed, *optional}):
        raise InputError(f'"{entry}" must give {" and ".join(needed)}, and may give {", ".join(optional)}')
    return kind(**fields)


def _parse_settings(text: bytes) -> tuple[UnfoldSettings, str]:
    document = parse_document(text, SETTINGS_FORMAT, VERSION, "unfolding settings", ("settings", "fwhm"))
    fwhm = str(document.get("fwhm") or "")
    parse_widths(fwhm)  # Raises if it is invalid.
    return UnfoldSettings().changed(**document.get("settings", {})), fwhm
