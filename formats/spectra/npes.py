"""NPES JSON, versions 1 and 2."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import positive
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, Record
from echolume.formats.spectrum import Spectrum, check_channel_count

_ENTRIES = {"energySpectrum": FOREGROUND, "backgroundEnergySpectrum": BACKGROUND}


def read_records(path: Path) -> list[Record]:
    document = json.loads(path.read_bytes())
    version = document.get("schemaVersion")
    if version not in ("NPESv1", "NPESv2"):
        raise InputError(f"its schemaVersion is {version!r}, and Echolume reads NPESv1 and NPESv2")
    records = []
    for index, package in enumerate(document["data"] if version == "NPESv2" else [document]):
        name = " ".join(str((package.get("sampleInfo") or {}).get("name") or "").split())
        for key, kind in _ENTRIES.items():
            if entry := package["resultData"].get(key):
                parts = "Background" if kind == BACKGROUND else "Foreground", f"sample {index + 1}", name
                label = ", ".join(filter(None, parts))
                records.append(Record(label, functools.partial(_spectrum, entry), kind, index))
    return records


def _spectrum(entry: dict[str, Any]) -> Spectrum:
    channels = len(entry["spectrum"])
    check_channel_count(channels)
    if (declared := int(entry.get("numberOfChannels", channels))) != channels:
        raise InputError(f"it declares {declared:,} channels and holds {channels:,}")
    coefficients = [float(each) for each in (entry.get("energyCalibration") or {}).get("coefficients") or ()]
    return Spectrum(
        counts=np.array(entry["spectrum"], float).reshape(channels),
        edges=np.polyval(coefficients[::-1], np.arange(channels + 1.0)) if any(coefficients) else None,
        live_time=positive(entry.get("measurementTime")),
    )
