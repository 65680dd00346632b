"""Reading a table of measurements back, in any version, and after a spreadsheet has saved it."""

import csv
import io
import itertools
import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.header_fields import positive
from echolume.formats.reports import KEY_COLUMNS, is_heading
from echolume.formats.tables import separators
from echolume.measure.entries import Entry
from echolume.measure.reported import ReportedClip
from echolume.measure.shapes import SHAPES, Distance, Shape
from echolume.measure.table import IS_BACKGROUND, IS_KNOWN_LENGTH, VERSION, text_of_cell
from echolume.measure.worksheet import Measurement

Row = dict[str, str]
_NUMBER = r"\s*([-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)\s*"
_POINT = re.compile(rf"\s*\({_NUMBER},{_NUMBER}\)\s*")
_KNOWN_LENGTH = re.compile(r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)\s*mm", re.IGNORECASE)
# The columns by which a clip is checked if the table has no fingerprints, and their names in `figures`.
_FIGURES = {
    "length": "length",
    "mm_per_pixel_x": "across",
    "mm_per_pixel_y": "down",
    "pixels": "count",
    "mean_before": "mean",
    "std_before": "std",
}
_COLUMNS_NEEDED = {
    1: ("note", *_FIGURES),
    2: ("note", "text", "known_length", "clip_fingerprint", "frame_fingerprint"),
}


def read_table(path: Path) -> list[ReportedClip]:
    rows = _rows(path.read_text(encoding="utf-8-sig", errors="replace"))
    old = {line: row for line, row in rows.items() if _version(line, row) == 1}
    figures = _figures(old)
    by_clip: dict[tuple[str, str], list[int]] = {}
    for line, row in rows.items():
        fingerprint = row.get("clip_fingerprint", "").strip().lower()
        by_clip.setdefault((fingerprint, "" if fingerprint else row["file"].strip()), []).append(line)
    clips = []
    for (fingerprint, _), lines in by_clip.items():
        first = rows[lines[0]]
        entries = tuple(_entry(line, rows[line], figures.get(line)) for line in lines)
        file, patient, instance = (
            text_of_cell(first.get(name, "").strip()) for name in ("file", "patient_id", "instance_uid")
        )
        checked = tuple(figures[line] for line in lines) if figures.keys() >= set(lines) else ()
        clips.append(ReportedClip(file, entries, fingerprint, patient, instance, checked))
    return clips


def _rows(text: str) -> dict[int, Row]:
    """Return the rows below the heading by their line numbers, without the empty ones."""
    if "\0" in text:
        raise InputError("it is not plain text; save the table as CSV in UTF-8")
    lines = io.StringIO(text.removesuffix("\x1a")).readlines()
    start = next((number for number, line in enumerate(lines) if is_heading(line)), None)
    if start is None:
        raise InputError(f"it has no heading with the columns {', '.join(KEY_COLUMNS)}")
    separator = max(",;\t|", key=lines[start].count)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    columns = [cell.strip().lower() for cell in next(reader)]
    if twice := next((name for name in columns if name and columns.count(name) > 1), None):
        raise InputError(f"it has two columns named {twice}")
    rows = {}
    for cells in reader:
        is_comment = separators.COMMENT.match(cells[0]) and not any(cells[1:]) if cells else False
        if "".join(cells).strip() and not is_comment and not is_heading(separator.join(cells)):
            if "".join(cells[len(columns) :]).strip():
                raise InputError(f"line {start + reader.line_num} has more cells than the heading")
            rows[start + reader.line_num] = dict(zip(columns, [*cells, *[""] * len(columns)], strict=False))
    return rows


def _version(line: int, row: Row) -> int:
    version = _whole_number(row.get("version", ""))
    if not version:
        raise InputError(f"line {line} has no version, so it is cut short or is not a measurement")
    if version > VERSION:
        raise InputError(f"a newer Echolume wrote it (version {version}); update Echolume")
    if missing := [name for name in _COLUMNS_NEEDED[version] if name not in row]:
        raise InputError(f"it has lost the column {missing[0]}")
    return version


def _whole_number(cell: str) -> int | None:
    found = re.fullmatch(r"'?\+?(\d{1,9})(?:[.,]0{1,2})?", cell.strip())
    return int(found[1]) if found else None


def _figures(rows: dict[int, Row]) -> dict[int, dict[str, float]]:
    """Return each row's figures. One decimal mark must explain them all."""
    cells = [
        (line, name, cell)
        for line, row in rows.items()
        for column, name in _FIGURES.items()
        if (cell := separators.plain_signs(row[column]).strip())
    ]
    for line, _, cell in cells:
        if not re.fullmatch(separators.NUMBER, cell):
            raise InputError(f"line {line} has {cell[:40]!r} where a number belongs")
    numbers = separators.plain_numbers(
        [cell for *_, cell in cells], np.array([line for line, *_ in cells]), ","
    )
    figures: dict[int, dict[str, float]] = {line: {} for line in rows}
    for (line, name, _), number in zip(cells, numbers, strict=True):
        figures[line][name] = float(number)
    return figures


def _entry(line: int, row: Row, figures: dict[str, float] | None) -> Entry:
    with errors_prefixed(f"line {line}"):
        shape = _shape(row)
        frame = _whole_number(row["frame"])
        if row["frame"].strip() and not frame:
            raise InputError("its frame is not a whole number from 1 up")
        if "\ufffd" in row["name"] + row.get("text", ""):
            raise InputError("some of its letters are not UTF-8; save the table as CSV in UTF-8")
        notes = [note.strip() for note in row["note"].lower().split(";")]
        known_length = None
        if figures is None and (cell := text_of_cell(row["known_length"]).strip()):
            known_length = _known_length(cell)
        elif IS_KNOWN_LENGTH in notes:
            known_length = positive((figures or {}).get("length"))
            if not known_length:
                raise InputError("it is the known length, but has lost that length")
        if known_length and not isinstance(shape, Distance):
            raise InputError("only a distance can have a known length")
        measurement = Measurement(
            text_of_cell(row["name"]),
            shape,
            frame - 1 if frame else None,
            background=IS_BACKGROUND in notes,
            known_length=known_length,
            text=text_of_cell(row.get("text", "")),
        )
        return Entry(measurement, row.get("frame_fingerprint", "").strip().lower())


def _known_length(cell: str) -> float:
    found = _KNOWN_LENGTH.fullmatch(cell)
    if not found or not (length := positive(float(found[1].replace(",", ".")))):
        raise InputError('its known length is not written as in "12.5 mm"')
    return length


def _shape(row: Row) -> Shape:
    kind = row["shape"].strip().lower()
    if kind not in SHAPES:
        raise InputError(f"its shape is none of {', '.join(SHAPES)}")
    more = itertools.takewhile(row.__contains__, (f"points_{number}" for number in itertools.count(2)))
    text = separators.plain_signs("".join(row[column] for column in ("points", *more)))
    if _POINT.sub("", text):
        raise InputError("its points are cut short, or are not written as in (35, 95) (125.5, 95)")
    return SHAPES[kind]([(float(x), float(y)) for x, y in _POINT.findall(text)])
