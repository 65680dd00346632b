"""Giving the de-identified copies of clips the measurements that are kept for the originals."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from echolume.batch.runner import Outcome
from echolume.deidentification.key import Key
from echolume.formats import read_clip
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.staging import staged
from echolume.measure import Measurement, Worksheet
from echolume.study.database import kept_worksheet

_ENDING = "-measurements.dcm"
_DATED_TODAY = (
    *("InstanceCreationDate", "InstanceCreationTime", "SeriesDate", "SeriesTime"),
    "ContributingEquipmentSequence",
)


def write_anonymous_reports(
    outcomes: Sequence[Outcome], key: Key, progress: Callable[[int, int], object] = lambda done, total: None
) -> list[Path]:
    """Write a DICOM report beside each uncropped DICOM copy whose original has measurements.

    What the user typed is left out, because it may name the patient. `progress` may raise to cancel.
    """
    reports = []
    copies = [outcome for outcome in outcomes if outcome.paths and outcome.paths[0].suffix == ".dcm"]
    for done, outcome in enumerate(copies):
        progress(done, len(copies))
        path = outcome.paths[0]
        target = path.with_name(path.stem + _ENDING)
        with read_clip(outcome.source) as original, read_clip(path) as copy:
            measurements = _without_words(kept_worksheet(original).measurements)
            if measurements and copy.shape[:2] == original.shape[:2]:
                _write(target, Worksheet(copy, measurements), key)
                reports.append(target)
            else:
                target.unlink(missing_ok=True)  # An earlier run's report is no longer true.
    return reports


def _without_words(measurements: Sequence[Measurement]) -> tuple[Measurement, ...]:
    shapes = [each for each in measurements if each.shape.kind != "text"]
    return tuple(
        dataclasses.replace(each, name=f"{each.shape.name_prefix}{number}", text="", pixels=None)
        for number, each in enumerate(shapes, 1)
    )


def _write(target: Path, worksheet: Worksheet, key: Key) -> None:
    from echolume.measure.report_writing import build_report

    copy = worksheet.clip.identity
    assert copy is not None
    with errors_prefixed(str(target)):
        report, _ = build_report([worksheet], lambda done, total: None)
    # Today's date may be the study's true one.
    report.ContentDate = copy.study_date or "19000101"
    report.ContentTime = copy.study_time or "000000"
    for keyword in _DATED_TODAY:
        report.pop(keyword, None)
    # The same measurements get the same UIDs, so that an archive stores a repeated report once.
    report.SeriesInstanceUID = key.uid(copy.study_uid, "reports")
    report.SOPInstanceUID = key.uid(copy.instance_uid, "report", repr(worksheet.measurements))
    report.file_meta.MediaStorageSOPInstanceUID = report.SOPInstanceUID
    with staged([target]) as (temporary,):
        report.save_as(temporary, enforce_file_format=True)
