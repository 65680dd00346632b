"""NPES JSON, versions 1 and 2."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.json_files import parse_json
from echolume.formats.memory import check_fits
from echolume.formats.spectra.calibrations import MOST_TERMS
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, Record, start_from_text
from echolume.formats.spectrum import Spectrum, check_channel_count

_ENTRIES = {"energySpectrum": FOREGROUND, "backgroundEnergySpectrum": BACKGROUND}
_BYTES_A_LETTER = 24  # The most that Python's objects take for each character of JSON.


def read_records(path: Path) -> list[Record]:
    check_fits(_BYTES_A_LETTER * path.stat().st_size, "reading it")
    document = _typed(parse_json(path.read_bytes()), dict, "the file")
    version = document.get("schemaVersion")
    if version not in ("NPESv1", "NPESv2"):
        raise InputError(f"its schemaVersion is {version!r}, and Echolume reads NPESv1 and NPESv2")
    packages = _typed(document.get("data"), list, '"data"') if version == "NPESv2" else [document]
    records = []
    for index, package in enumerate(packages):
        package = _typed(package, dict, 'each entry of "data"')
        about = _typed(package.get("sampleInfo") or {}, dict, '"sampleInfo"')
        name = " ".join(str(about.get("name") or "").split())
        for key, kind in _ENTRIES.items():
            if entry := _typed(package.get("resultData"), dict, '"resultData"').get(key):
                entry = _typed(entry, dict, f'"{key}"')
                parts = "Background" if kind == BACKGROUND else "Foreground", f"sample {index + 1}", name
                label = ", ".join(filter(None, parts))
                began = package["resultData"].get("startTime") if kind == FOREGROUND else None
                records.append(Record(label, functools.partial(_spectrum, entry, name, began), kind, index))
    return records


def _typed(value: object, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{what} must be a JSON {'list' if kind is list else 'object'}")
    return value


def _numbers(values: object, what: str) -> np.ndarray:
    """Return a JSON list as floats. Some programs put numbers in quotes."""
    for value in _typed(values, list, what):
        if isinstance(value, bool) or not isinstance(value, int | float | str):
            raise InputError(f"{what} must hold numbers, and it holds {json.dumps(value)[:20]}")
    return np.array(values, float)


def _spectrum(entry: dict[str, object], title: str, began: object) -> Spectrum:
    counts = _numbers(entry.get("spectrum"), '"spectrum"')
    check_channel_count(channels := len(counts))
    if (declared := positive(entry.get("numberOfChannels")) or channels) != channels:
        raise InputError(f"it declares {declared:,.10g} channels and holds {channels:,}")
    calibration = _typed(entry.get("energyCalibration") or {}, dict, '"energyCalibration"')
    coefficients = _numbers(calibration.get("coefficients") or [], '"coefficients"')
    if len(coefficients) > MOST_TERMS:
        raise InputError(f"a calibration has at most {MOST_TERMS} coefficients")
    edges = np.polyval(coefficients[::-1], np.arange(channels + 1.0)) if coefficients.any() else None
    live = positive(entry.get("measurementTime"))
    return Spectrum(
        counts=counts, edges=edges, live_time=live, start=start_from_text(str(began)), title=title
    )
