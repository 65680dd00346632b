"""Finding the character that separates a table's columns."""

import csv
import re
from collections.abc import Callable

import numpy as np

COMMENT = re.compile(r'^\s*"?(#(?![A-Z/0]+[!?]|N/A)|%|//)+\s*')  # Not a spreadsheet's #N/A or #DIV/0!.
HAS_DIGIT = re.compile(r"\d").search

_SAMPLED_LINES = 300
_SAMPLED_CHARACTERS = 2000
_ONLY_NUMBERS = re.compile(r"[-+−\d.,;|\s\"eE]+").fullmatch
_DECIMAL_COMMA = re.compile(
    r"\s*([-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+))(?:,(\d+))?([eE][-+]?\d+)?\s*"
).fullmatch
_TWO_NAMES = re.compile(r"[^,]*,(?! )[^,]*").fullmatch  # "Amplitude, mV" is one.
_FEWEST_ROWS = 8
_MANY = 60  # Of so many fractions, some would begin with a zero.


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
    if common(re.compile(r"[^\s,] +[^\s,]").search) and not common(re.compile(r', |,"|",|,\S*,\S* ').search):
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
