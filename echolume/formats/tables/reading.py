"""Tables of numbers as people save them: any common separator, decimal commas, titles, empty rows."""

import collections
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.memory import check_fits, describe_bytes
from echolume.formats.tables import separators
from echolume.formats.tables.separators import COMMENT, HAS_DIGIT, NUMBER, cells_of

MAX_BYTES = 512_000_000
_COPIES = 5  # Of the text, while it is read.
_LINE_BYTES = 300  # Python's objects for each line.
_CELL_BYTES = 80  # And for each cell of the current line.
# What a limit on rows allows of blank lines, and of a line's length.
_LINES_A_ROW = 8
_CHARACTERS_A_ROW = 64
_IS_NUMBER = re.compile(NUMBER).fullmatch
_ARE_NUMBERS = re.compile(rf"(?:{NUMBER}\t)*+{NUMBER}").fullmatch
_NO_VALUE = re.compile(r"(?i)n/?a|null|none|\?+|#[A-Z/0]+[!?]?").fullmatch
_NUMBER_AND_UNIT = re.compile(rf"{NUMBER} ?(%|°?[^\W\d]{{1,6}})").fullmatch
_IS_UNIT = re.compile(r"(?i)|[(\[].*[)\]]|[kM]?eV|cts|[mμun]?[msV]|[kM]?Hz|a\.?u\.?|-|#").fullmatch
_UNIT_APART = re.compile(r"[(\[].*[)\]]")

_Columns = tuple[int, ...] | range


@dataclass(frozen=True, eq=False)
class Table:
    """A table's block of numbers, with the text around it.

    `values` is float64, (rows, columns), and may hold NaN and infinities.

    `names` has each column's heading, or "". `lines` has each row's line in the file, counted from 1.
    `preamble` is the text above the numbers. `notices` are on what was left out.
    """

    values: np.ndarray
    names: tuple[str, ...]
    lines: np.ndarray
    preamble: tuple[str, ...]
    notices: tuple[str, ...]
    separator: str


class _Row(NamedTuple):
    line: int
    cells: str  # Joined by tabs: a list for each row would take ten times the memory.
    numeric: _Columns


def read_table(path: Path, *, max_rows: int | None = None, max_bytes: int = MAX_BYTES) -> Table:
    """Read a text file's block of numbers. No row is skipped: one that does not fit is an error.

    Errors do not name the file: call it within `errors_prefixed`.
    """
    return parse_table(read_text(path, max_bytes), max_rows=max_rows)


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    size = path.stat().st_size
    if size > max_bytes:
        raise InputError(
            f"a table of {describe_bytes(size)} is past the limit of {describe_bytes(max_bytes)}"
        )
    check_fits(_COPIES * size, "reading it")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def parse_table(text: str, *, max_rows: int | None = None) -> Table:
    if "\0" in text:
        raise InputError("it is not plain text; save a table as CSV in UTF-8")
    lines = _lines(separators.plain_signs(text).removesuffix("\x1a"), max_rows)
    notices: list[str] = []
    separator = separators.find_separator(lines, notices)
    rows = list(_rows(lines, separator, max_rows))
    shapes = collections.Counter(row.numeric for row in rows if row.numeric)
    if not shapes:
        raise InputError("it holds no table of numbers")
    columns = shapes.most_common(1)[0][0]
    fitting = [index for index, row in enumerate(rows) if _fits(row, columns)]
    above = rows[: fitting[0]]
    body = rows[fitting[0] : fitting[-1] + 1]
    below = rows[fitting[-1] + 1 :]
    beside = [row for row in above[-1:] if _is_damaged(row, columns, above[-2:-1], body[0])]
    beside += [row for row in below[:1] if _is_damaged(row, columns, [], body[-1])]
    for row in body + beside:
        if not _fits(row, columns):
            raise InputError(_describe_mismatch(row, columns))

    if len(columns) == 1:
        _check_no_empty_cell(lines, above[-1].line if above else 0, body[-1].line)

    numbers = np.array([row.line for row in body])
    block = separators.plain_numbers([_numeric_cells(row, columns) for row in body], numbers, separator)
    values = np.loadtxt(block, delimiter="\t", ndmin=2, comments=None)
    preamble = tuple(COMMENT.sub("", line, 1).strip() for line in lines[: body[0].line - 1] if line.strip())
    names = _headings(preamble, separator, columns)
    only_first_unnamed = not names[0] and len(names) > 1 and all(names[1:])
    if only_first_unnamed and np.array_equal(values[:, 0] - values[0, 0], np.arange(len(values))):
        values = values[:, 1:]  # The row labels of pandas and R.
        names = names[1:]
    notices += [f"The text from line {row.line} on, {_quoted(row.cells)}, is left out." for row in below[:1]]
    for column, cell in enumerate(body[0].cells.split("\t")):
        if separator != " " and column not in columns and _NUMBER_AND_UNIT(cell):
            notices.append(f"Column {column + 1} is left out: {_quoted(cell)} is not a number alone.")
    if len(columns) == 1 and len(above) > 1 and HAS_DIGIT(above[-1].cells):
        notices.append(f"Line {above[-1].line}, {_quoted(above[-1].cells)}, is taken as a heading.")
    if len(columns) == 1 and 0 < len(gaps := np.flatnonzero(np.diff(numbers) > 1)) < len(numbers) - 1:
        notices.append(f"Line {numbers[gaps[0]] + 1} is empty, and is not counted as a row.")
    return Table(values, names, numbers, preamble, tuple(notices), separator)


def _lines(text: str, max_rows: int | None) -> list[str]:
    """Split a text into lines, within limits. Short lines and cells take far more memory than their text."""
    count = text.count("\n")
    if max_rows is not None and count > _LINES_A_ROW * max_rows:
        raise _too_many_rows(max_rows)
    check_fits(_LINE_BYTES * count, f"reading its {count:,} lines")
    lines = text.split("\n")
    longest = max(map(len, lines))
    if max_rows is not None and longest > _CHARACTERS_A_ROW * max_rows:
        raise InputError(
            f"a line of {longest:,} characters is past the limit of {_CHARACTERS_A_ROW * max_rows:,}"
        )
    check_fits(_CELL_BYTES * longest // 2, f"reading a line of {longest:,} characters")
    return lines


def _too_many_rows(limit: int) -> InputError:
    return InputError(f"it has more than {limit:,} rows, which is the limit")


def _rows(lines: list[str], separator: str, max_rows: int | None) -> Iterator[_Row]:
    counted = 0
    for number, line in enumerate(lines, 1):
        if not line or COMMENT.match(line):
            continue
        cells = cells_of(line, separator)
        joined = "\t".join(cells).rstrip("\t")
        if not joined:
            continue
        numeric: _Columns
        if _ARE_NUMBERS(joined):
            numeric = range(joined.count("\t") + 1)
        else:
            numeric = tuple(index for index, cell in enumerate(cells) if _IS_NUMBER(cell))
            numeric = range(len(numeric)) if numeric and numeric[-1] == len(numeric) - 1 else numeric
        counted += bool(numeric)
        if max_rows is not None and counted > max_rows:
            raise _too_many_rows(max_rows)
        yield _Row(number, joined, numeric)


def _fits(row: _Row, columns: _Columns) -> bool:
    """Whether a row has just the table's columns. Notes may stand beside them, but no adjacent number."""
    if row.numeric == columns:
        return True
    return set(columns) <= set(row.numeric) and not {columns[0] - 1, columns[-1] + 1} & set(row.numeric)


def _is_damaged(row: _Row, columns: _Columns, before: list[_Row], nearest: _Row) -> bool:
    """Whether a row next to the block is one of its own, rather than a heading, a setting or a total."""
    cells = row.cells.split("\t")
    first = cells[columns[0]] if columns[0] < len(cells) else None
    if columns[0] in row.numeric or (first and _NO_VALUE(first) and len(columns) == 1):
        return True
    if first is None or not set(columns[1:]) & set(row.numeric):
        return False
    if not first:  # pandas numbers its columns above the row labels.
        numbered = cells[1:] == [str(number) for number in range(len(cells) - 1)]
        return bool(before) or not numbered or not nearest.cells.startswith("0\t")
    headed = any(not other.numeric and other.cells.count("\t") >= columns[-1] for other in before)
    return bool(headed or _NO_VALUE(first) or HAS_DIGIT(first))


def _check_no_empty_cell(lines: list[str], start: int, stop: int) -> None:
    """Raise for a line of two quotes, which is how programs write a missing value in a single column."""
    for number in range(start, stop):
        if lines[number].strip() == '""':
            raise InputError(f"line {number + 1} has no number in column 1")


def _numeric_cells(row: _Row, columns: _Columns) -> str:
    if row.cells.count("\t") + 1 == len(columns):
        return row.cells
    cells = row.cells.split("\t")
    return "\t".join(cells[column] for column in columns)


def _describe_mismatch(row: _Row, columns: _Columns) -> str:
    cells = row.cells.split("\t")
    numeric = set(row.numeric)
    column = next((column for column in columns if column not in numeric), None)
    if column is None:
        return f"line {row.line} has {len(numeric)} numbers, and the other rows have {len(columns)}"
    if column >= len(cells) or not cells[column]:
        return f"line {row.line} has no number in column {column + 1}"
    return f"line {row.line} has {_quoted(cells[column])} where a number belongs"


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return repr(text if len(text) <= 40 else text[:39] + "…")


def _headings(preamble: tuple[str, ...], separator: str, columns: _Columns) -> tuple[str, ...]:
    """Return the last heading that spans the columns, with a row of units beneath it if there is one."""
    headings = []
    for line in preamble[-3:]:
        cells = cells_of(line, separator)
        if separator == " ":
            for index in range(len(cells) - 1, 0, -1):
                if _UNIT_APART.fullmatch(cells[index]) and not _UNIT_APART.fullmatch(cells[0]):
                    cells[index - 1 : index + 1] = [" ".join(cells[index - 1 : index + 1])]
            if len(cells) != columns[-1] + 1:
                cells = re.split(r"\s{2,}|\s*[,;\t]\s*", line)
        if len(cells) > columns[-1] and any(re.search(r"\w", cells[column]) for column in columns):
            headings.append([cells[column] for column in columns])
    if not headings:
        return ("",) * len(columns)
    has_units = all(map(_IS_UNIT, headings[-1]))
    return tuple(" ".join(parts).strip() for parts in zip(*headings[-2 if has_units else -1 :], strict=True))
