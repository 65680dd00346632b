"""Writing measurements as a DICOM structured report, and reading reports and tables back."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path, errors_prefixed
from echolume.formats.memory import describe_bytes
from echolume.formats.reports import report_kind
from echolume.formats.signatures import recognise
from echolume.formats.staging import staged
from echolume.measure.reported import ReportedClip, study_of
from echolume.measure.table_reading import read_table
from echolume.measure.worksheet import Worksheet

MAX_BYTES = 64 << 20


def write_report(
    path: str | os.PathLike[str],
    worksheets: Worksheet | Iterable[Worksheet],
    *,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[str]:
    """Write the measurements of one study's clips as a DICOM report (TID 1500), whole or not at all.

    `progress` is called after each measurement, and may raise to cancel.

    Returns
    -------
    list of str
        Notices on what the report lacks, such as a patient or references to images.

    Raises
    ------
    InputError
        If there are no measurements, the clips are of several studies, or the file cannot be written.
    """
    from echolume.measure.report_writing import build_report

    check_is_path(path)
    target = Path(path)
    sheets = [worksheets] if isinstance(worksheets, Worksheet) else list(worksheets)
    with errors_prefixed(os.fspath(path)):
        if target.is_file() and recognise(target) and report_kind(target) != "dicom":
            raise InputError("it holds pictures or another program's data, and is not replaced")
        sheets = [sheet for sheet in sheets if sheet.measurements]
        if not sheets:
            raise InputError("there are no measurements to report")
        if len({study_of(sheet.clip) for sheet in sheets}) > 1:
            raise InputError("the clips are of several patients or studies, and a report holds one study")
    report, notices = build_report(sheets, progress)
    with staged([target]) as (temporary,):
        report.save_as(temporary, enforce_file_format=True)
    return notices


def read_measurements(path: str | os.PathLike[str]) -> list[ReportedClip]:
    """Read a DICOM report or a CSV table that Echolume wrote, and return each clip's part of it.

    A part has `.measurements`. Its `.worksheet(clip)` puts them on their clip, and refuses any other.
    """
    check_is_path(path)
    file = Path(path)
    with errors_prefixed(os.fspath(path)):
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"it is past the limit of {describe_bytes(MAX_BYTES)} for a report")
        kind = report_kind(file)
        if kind is None:
            raise InputError("it is not a DICOM report or a table of measurements that Echolume wrote")
        if kind == "dicom":
            from echolume.measure.report_reading import read_report

            clips = read_report(file)
        else:
            clips = read_table(file)
        if not clips:
            raise InputError("it holds no measurements")
        return clips
