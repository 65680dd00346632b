"""Tables of numbers as people save them: any common separator, decimal commas, titles, empty rows."""

import collections
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.memory import check_fits, describe_bytes
from echolume.formats.numerals import NUMBER, plain_numbers

MAX_BYTES = 512_000_000
_COPIES = 5  # Of the text, while it is read.
_SEPARATORS = "\t;|, "  # The earlier wins a tie.
_SAMPLED_LINES = 60
_SAMPLED_CHARACTERS = 2000
_COMMENT = re.compile(r'\s*"?(#(?![A-Z/0]+[!?]|N/A)|%|//)+\s*')  # Not a spreadsheet's #N/A or #DIV/0!.
_IS_NUMBER = re.compile(NUMBER).fullmatch
_ARE_NUMBERS = re.compile(rf"(?:{NUMBER}\t)*+{NUMBER}").fullmatch
_UNIT_APART = re.compile(r"[(\[].*[)\]]")


@dataclass(frozen=True, eq=False)
class Table:
    """`values` is float64, (rows, columns), and may hold NaN and infinities.

    `names` has each column's heading, or "". `lines` has each row's line in the file, counted from 1.
    `preamble` is the text above the numbers. `notices` tell the user what was left out.
    """

    values: np.ndarray
    names: tuple[str, ...]
    lines: np.ndarray
    preamble: tuple[str, ...]
    notices: tuple[str, ...]


class _Row(NamedTuple):
    line: int
    cells: str  # Joined by tabs: a list for each row would take ten times the memory.
    numeric: tuple[int, ...] | range


def read_table(path: Path, *, max_rows: int | None = None, max_bytes: int = MAX_BYTES) -> Table:
    """Read a text file's block of numbers. No row is skipped: one that does not fit is an error.

    Errors do not name the file: call it within `blamed_on`.
    """
    size = path.stat().st_size
    if size > max_bytes:
        raise InputError(
            f"a table of {describe_bytes(size)} is past the limit of {describe_bytes(max_bytes)}"
        )
    check_fits(_COPIES * size, "reading it")
    return parse_table(path.read_text(encoding="utf-8-sig", errors="replace"), max_rows=max_rows)


def parse_table(text: str, *, max_rows: int | None = None) -> Table:
    if "\0" in text:
        raise InputError("it is not plain text; save a table as CSV in UTF-8")
    lines = text.removesuffix("\x1a").split("\n")
    separator = _separator(lines)
    rows = list(_rows(lines, separator, max_rows))
    shapes = collections.Counter(row.numeric for row in rows if row.numeric)
    if not shapes:
        raise InputError("it holds no table of numbers")
    columns = shapes.most_common(1)[0][0]
    fitting = [index for index, row in enumerate(rows) if _fits(row, columns)]
    above, body, below = rows[: fitting[0]], rows[fitting[0] : fitting[-1] + 1], rows[fitting[-1] + 1 :]
    # Beside the block, a row that starts with a number is a damaged row and no title.
    beside = [row for row in above[-1:] + below[:1] if columns[0] in row.numeric]
    for row in body + beside:
        if not _fits(row, columns):
            raise InputError(_misfit(row, columns))

    numbers = np.array([row.line for row in body])
    block = plain_numbers([_kept(row, columns) for row in body], numbers, separator)
    values = np.loadtxt(block, delimiter="\t", ndmin=2, comments=None)
    preamble = tuple(_COMMENT.sub("", line, 1).strip() for line in lines[: body[0].line - 1] if line.strip())
    names = _names(preamble, separator, columns)
    if not names[0] and any(names) and np.array_equal(values[:, 0] - values[0, 0], np.arange(len(values))):
        values, names = values[:, 1:], names[1:]  # The row labels of pandas and R.
    notices = [f"The text from line {row.line} on, {_shown(row.cells)}, is left out." for row in below[:1]]
    return Table(values, names, numbers, preamble, tuple(notices))


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip().replace("\t", " ") for cell in cells]


def _separator(lines: list[str]) -> str:
    """The one under which the most lines are the same number of numbers."""
    filled = [line for line in lines if line.strip(_SEPARATORS) and not _COMMENT.match(line)]
    sample = [line[:_SAMPLED_CHARACTERS] for line in filled[:: max(1, len(filled) // _SAMPLED_LINES)]]
    sample += [line[:_SAMPLED_CHARACTERS] for line in filled[:3]]

    def merit(separator: str) -> tuple[int, int, int]:
        split = [[cell for cell in _cells(line, separator) if cell] for line in sample]
        if separator == " " and any(cells[0][-1] in _SEPARATORS for cells in split if cells):
            split = [cells for cells in split if cells and cells[0][-1] not in _SEPARATORS]
        widths = [sum(bool(_IS_NUMBER(cell)) for cell in cells) for cells in split]
        width, rows = (collections.Counter(min(w, 9) for w in widths if w).most_common(1) or [(0, 0)])[0]
        whole = sum(0 < count == len(cells) for count, cells in zip(widths, split, strict=True))
        # "1,5" is two numbers, unless the heading is one word or other rows are one number.
        headed = bool(filled) and not _IS_NUMBER(filled[0].strip()) and "," not in filled[0]
        return rows, whole, width * (not headed or width > 2 or separator != ",")

    return max(_SEPARATORS, key=merit)


def _rows(lines: list[str], separator: str, max_rows: int | None) -> Iterator[_Row]:
    counted = 0
    for number, line in enumerate(lines, 1):
        if not line or _COMMENT.match(line):
            continue
        cells = _cells(line, separator)
        joined = "\t".join(cells).rstrip("\t")
        if not joined:
            continue
        numeric: tuple[int, ...] | range
        if _ARE_NUMBERS(joined):
            numeric = range(joined.count("\t") + 1)
        else:
            numeric = tuple(index for index, cell in enumerate(cells) if _IS_NUMBER(cell))
            numeric = range(len(numeric)) if numeric and numeric[-1] == len(numeric) - 1 else numeric
        counted += bool(numeric)
        if max_rows is not None and counted > max_rows:
            raise InputError(f"it has more than {max_rows:,} rows, which is the limit")
        yield _Row(number, joined, numeric)


def _fits(row: _Row, columns: tuple[int, ...] | range) -> bool:
    """Notes may stand beside the table, but a number that touches it belongs to it."""
    if row.numeric == columns:
        return True
    return set(columns) <= set(row.numeric) and not {columns[0] - 1, columns[-1] + 1} & set(row.numeric)


def _kept(row: _Row, columns: tuple[int, ...] | range) -> str:
    if row.cells.count("\t") + 1 == len(columns):
        return row.cells
    cells = row.cells.split("\t")
    return "\t".join(cells[column] for column in columns)


def _misfit(row: _Row, columns: tuple[int, ...] | range) -> str:
    cells, numeric = row.cells.split("\t"), set(row.numeric)
    column = next((column for column in columns if column not in numeric), None)
    if column is None:
        return f"line {row.line} has {len(numeric)} numbers, and the other rows have {len(columns)}"
    if column >= len(cells) or not cells[column]:
        return f"line {row.line} has no number in column {column + 1}"
    return f"line {row.line} has {_shown(cells[column])} where a number belongs"


def _shown(text: str) -> str:
    text = " ".join(text.split())
    return repr(text if len(text) <= 40 else text[:39] + "…")


def _names(preamble: tuple[str, ...], separator: str, columns: tuple[int, ...] | range) -> tuple[str, ...]:
    """The last heading that spans the columns, with a row of units beneath it if there is one."""
    headings = []
    for line in preamble[-3:]:
        cells = _cells(line, separator)
        if separator == " ":
            for index in range(len(cells) - 1, 0, -1):
                if _UNIT_APART.fullmatch(cells[index]) and not _UNIT_APART.fullmatch(cells[0]):
                    cells[index - 1 : index + 1] = [" ".join(cells[index - 1 : index + 1])]
            if len(cells) != columns[-1] + 1:
                cells = re.split(r"\s{2,}|\s*[,;\t]\s*", line)
        elif len(cells) == columns[-1] and line != preamble[-1]:
            continue
        if len(cells) > columns[-1] and any(re.search(r"\w", cells[column]) for column in columns):
            headings.append([cells[column] for column in columns])
    if not headings:
        return ("",) * len(columns)
    units = all(re.fullmatch(r"|[(\[].*[)\]]|[kM]?eV|cts|-|#", cell) for cell in headings[-1])
    return tuple(" ".join(parts).strip() for parts in zip(*headings[-1 - units :], strict=True))
