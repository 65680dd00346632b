"""Reading back the drawings that Echolume's DICOM reports hold beside their standard content."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydicom import Dataset

from echolume.errors import InputError
from echolume.formats.dicom.header import read_header
from echolume.formats.dicom.identity import text_of
from echolume.measure.entries import Entry
from echolume.measure.reported import ReportedClip

VERSION = 1
SCHEME = "99ECHOLUME"
DRAWING = "DRAWING"


def read_report(path: Path) -> list[ReportedClip]:
    report, _ = read_header(path)
    by_clip: dict[tuple[str, str, str], list[Entry]] = {}
    counts = []
    for text in _drawings(report):
        entry = Entry.from_json(text)
        fields = json.loads(text)
        if fields["version"] > VERSION:
            raise InputError(f"a newer Echolume wrote it (version {fields['version']}); update Echolume")
        key = (str(fields["file"]), str(fields["clip_fingerprint"]), str(fields["instance_uid"]))
        by_clip.setdefault(key, []).append(entry)
        counts.append(fields["count"])
    if any(count != len(counts) for count in counts):  # pydicom reads a file that is cut short in silence.
        raise InputError("it is cut short, or another program has removed some of its measurements")
    patient = text_of(report, "PatientID")
    return [
        ReportedClip(file, tuple(entries), fingerprint, patient, instance)
        for (file, fingerprint, instance), entries in by_clip.items()
    ]


def _drawings(container: Dataset) -> Iterator[str]:
    for item in container.get("ContentSequence", []):
        names = item.get("ConceptNameCodeSequence", [])
        if any(
            (name.get("CodingSchemeDesignator"), name.get("CodeValue")) == (SCHEME, DRAWING) for name in names
        ):
            yield str(item.get("TextValue", ""))
        yield from _drawings(item)
