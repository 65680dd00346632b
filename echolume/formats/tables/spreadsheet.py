"""CSV files for spreadsheets, in which text stays text."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from echolume.formats.staging import staged

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_LEFT_AS_TEXT = re.compile(r"\s*[-=+@]|[\t\r]|[\s.]*\d[-+\d\s.,:/%e]*$|(true|false)$", re.IGNORECASE)
_LONGEST_CELL = 32_767  # Excel spills a longer one into the next row.


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a CSV file, whole or not at all. It has a byte-order mark, which Excel needs for UTF-8."""
    with (
        staged([path]) as (temporary,),
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns, quoting=csv.QUOTE_NONNUMERIC)
        csv.writer(file).writerow(columns)
        for row in rows:
            writer.writerow({column: _cell(value) for column, value in row.items()})


def as_text(value: str) -> str:
    """Return what a spreadsheet takes as this text, and not as a formula or a number."""
    text = f"'{value}" if _NOT_LEFT_AS_TEXT.match(value) else value
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    return value
