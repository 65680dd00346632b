"""The measured spectra, found through ECHOLUME_SAMPLES."""

import csv
import os
from pathlib import Path

import pytest

_FOLDER = Path(os.environ.get("ECHOLUME_SAMPLES", ""), "spectra")
_READ_WITHOUT_SPECUTILS = (".txt", ".csv", ".json", ".tka", ".tsv", ".spe", ".chn")


def spectrum_sample(name):
    if not os.environ.get("ECHOLUME_SAMPLES") or not (_FOLDER / name).exists():
        pytest.skip("needs the samples: set ECHOLUME_SAMPLES to their folder")
    if not name.lower().endswith(_READ_WITHOUT_SPECUTILS):
        pytest.importorskip("SpecUtils")
    return _FOLDER / name


def manifest():
    """Without the samples it has one row, which makes a test skip."""
    if not (_FOLDER / "MANIFEST.tsv").exists():
        return [{"file": "MANIFEST.tsv"}]
    with (_FOLDER / "MANIFEST.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))
