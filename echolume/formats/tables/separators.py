"""Finding a table's column separator and decimal mark, and respelling its numbers for NumPy."""

import csv
import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from echolume.errors import InputError

COMMENT = re.compile(r'^\s*"?(#(?![A-Z/0]+[!?]|N/A)|%|//)+\s*')  # Not a spreadsheet's #N/A or #DIV/0!.
HAS_DIGIT = re.compile(r"\d").search

_SAMPLED_LINES = 300
_SAMPLED_CHARACTERS = 2000
_ONLY_NUMBERS = re.compile(r"[-+−\d.,;|\s\"eE]+").fullmatch
_DECIMAL_COMMA = re.compile(
    r"\s*([-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+))(?:,(\d+))?([eE][-+]?\d+)?\s*"
).fullmatch
_TWO_NAMES = re.compile(r"[^,]*,(?! )[^,]*").fullmatch  # "Amplitude, mV" is one.
_COMMAS_SEPARATE = re.compile(r', |,"|",|,\S*,\S* |(,[^\s,]*){4}')  # Though there are spaces too.
_FEWEST_ROWS = 8
_MANY = 60  # Among this many fractions, some would begin with a zero.
NUMBER = r"[-+]?(?:[.,]?[0-9][0-9.,]*+(?:[eEdD][-+]?[0-9]++)?|(?i:nan|inf(?:inity)?))"
_GAP_IN_NUMBER = re.compile(r"(?<=\d)['’\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_FORTRAN_EXPONENT = str.maketrans("dD", "ee")
_SCIENTIFIC = re.compile(r"([.,])\d+[eE]").search  # No thousands are grouped before an exponent.
_NAMES = {".": "point", ",": "comma"}


def cells_of(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip().replace("\t", " ") for cell in cells]


def find_separator(lines: list[str], notices: list[str]) -> str:
    """Return the first separator that most rows of numbers have; a space for white space or one column."""
    filled = [line for line in lines if HAS_DIGIT(line) and not COMMENT.match(line)]
    sample = [line[:_SAMPLED_CHARACTERS].strip(" ") for line in filled[:: len(filled) // _SAMPLED_LINES + 1]]
    sample = [line for line in sample if _ONLY_NUMBERS(line)] or sample

    def common(test: Callable[[str], object], share: float = 0.5) -> bool:
        return sum(bool(test(line)) for line in sample) > share * len(sample)

    for separator in "\t;|":
        if common(re.compile(re.escape(separator)).search):
            return separator
    if common(re.compile(r"[^\s,] +[^\s,]").search) and not common(_COMMAS_SEPARATE.search):
        return " "
    if not common(re.compile(",").search, 0.9):
        return " "
    if not common(_DECIMAL_COMMA, 0.9):
        return ","
    return " " if _has_decimal_commas(lines, notices) else ","


def _has_decimal_commas(lines: list[str], notices: list[str]) -> bool:
    """Whether rows such as 12,3 are one number each, and not two. A guess adds a notice."""
    rows = [row for line in lines if (row := _DECIMAL_COMMA(line))]
    pairs = [row for row in rows if row[2]]
    if not pairs:
        return True
    wholes, fractions = ([pair[part] for pair in pairs] for part in (1, 2))
    if _steps_evenly(wholes) or _steps_evenly(fractions):
        return False
    if any(re.match(r"0\d", fraction) for fraction in fractions) or "-0" in wholes:
        return True
    above = [line for line in lines[: lines.index(rows[0].string)] if line.strip()]
    if above and _TWO_NAMES(above[-1]):
        return False
    # A program writes either the same number of decimals throughout, or no zeros at their end.
    lengths = set(map(len, fractions))
    if len(lengths) == 1:
        decimal = lengths == {1} or len(pairs) < _MANY
    else:
        decimal = not any(fraction.endswith("0") and fraction != "0" for fraction in fractions)
    decimal = decimal or any(pair[3] for pair in pairs)
    if not decimal and (_runs_one_way(wholes) or _runs_one_way(fractions)):
        return False
    example = pairs[0].string.strip()[:40]
    if decimal:
        reading = "for a decimal mark. If it separates two columns, give them headings"
    else:
        reading = "to separate two columns. If it marks decimals, use points"
    notices.append(f"The comma in {example!r} is taken {reading}.")
    return decimal


def _steps_evenly(cells: list[str]) -> bool:
    """Whether the numbers step evenly as channels do, in whatever order they were sorted."""
    values = np.array(cells, float)
    with np.errstate(all="ignore"):
        steps = np.diff(values if len(values) < _FEWEST_ROWS else np.sort(values))
        # A channel may be missing, which the reader of spectra then names.
        return bool(not len(steps) or (steps[0] and (steps == steps[0]).mean() > 0.98))


def _runs_one_way(cells: list[str]) -> bool:
    return len(cells) >= _FEWEST_ROWS and mostly_one_way(np.array(cells, float))


def mostly_one_way(values: np.ndarray) -> bool:
    """Whether a column rises or falls, but for a few steps back, whose lines a message can then name."""
    with np.errstate(over="ignore"):
        steps = np.diff(values[np.isfinite(values)])
    return bool(len(steps) > 1 and max((steps > 0).mean(), (steps < 0).mean()) > 0.98)


def _spelling(decimal: str, group: str) -> re.Pattern[str]:
    """Return a pattern that matches the first cell of a row that is no number in this spelling."""
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d*+)"
    return re.compile(rf"(?:^|(?<=\t))(?![-+]?+{whole}(?:[{decimal}]\d*+)?(?:[^\d.,]|$))[^\t]+")


_MISSPELT = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def plain_signs(text: str) -> str:
    """Close the gaps between thousands, and use ASCII's digits and minus."""
    if text.isascii() and "'" not in text:
        return text
    return unicodedata.normalize("NFKC", _GAP_IN_NUMBER.sub("", text)).replace("−", "-")


def plain_numbers(rows: Sequence[str], lines: np.ndarray, separator: str) -> list[str]:
    """Respell rows of tab-separated numbers for NumPy. One spelling must explain them all."""
    rows = [row.translate(_FORTRAN_EXPONENT) for row in rows]
    if _decimal_mark(rows, lines, separator) == ".":
        return [row.replace(",", "") for row in rows]
    return [row.replace(".", "").replace(",", ".") for row in rows]


def _decimal_mark(rows: Sequence[str], lines: np.ndarray, separator: str) -> str:
    marks = [mark for mark in ".," if any(mark in row for row in rows)]
    if not marks:
        return "."
    conflicts = {}
    for mark, misspelt in _MISSPELT.items():
        found = ((line, misspelt.search(row)) for line, row in zip(lines, rows, strict=True))
        if conflict := next((f"{cell[0]!r} in line {line}" for line, cell in found if cell), None):
            conflicts[mark] = conflict
    if len(conflicts) == 2:
        cells = " and ".join(dict.fromkeys(conflicts.values()))
        raise InputError(f"neither a decimal point nor a decimal comma explains all its numbers: see {cells}")
    if conflicts:
        return "," if "." in conflicts else "."
    if scientific := next(filter(None, map(_SCIENTIFIC, rows)), None):
        return scientific[1]
    # Every marked number has three digits after its mark. Among whole numbers, they may be thousands.
    mark = marks[-1]
    columns = zip(*(row.split("\t") for row in rows), strict=True)
    mixed = [column for column in columns if len({mark in cell for cell in column}) > 1]
    if mark == "." and (separator == "," or not mixed):
        return "."
    # A program that writes 12 for twelve would not write 1.790 for a fraction.
    if any(mark in cell and cell.endswith("0") for column in mixed for cell in column):
        return "," if mark == "." else "."
    line, row = next((line, row) for line, row in zip(lines, rows, strict=True) if mark in row)
    cell = next(cell for cell in row.split("\t") if mark in cell)
    raise InputError(
        f"the {_NAMES[mark]} of {cell!r} in line {line} may mark decimals or thousands; "
        "save the table without thousands separators, or with another number of decimals"
    )
