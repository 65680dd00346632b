"""A table as an array: its numbers, which may be complex, and the names of its columns and rows."""

import dataclasses
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.tables.axes import Axis, without_axes
from echolume.formats.tables.reading import Table, parse_table, read_text
from echolume.formats.tables.separators import NUMBER, cells_of

_UNSIGNED = r"(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
# As Python, NumPy, MATLAB and R write them: (1+2j), 1-2i, 1 + 2i and 2j.
_COMPLEX = re.compile(
    rf'(?<![^\s,;|"])\(?([-+]?{_UNSIGNED}(?:[-+]|\+-| [-+] )|[-+]?)({_UNSIGNED})[ij]\)?(?![^\s,;|"])'
)
_ENDS_COMPLEX = re.compile(rf'[-+] ?{_UNSIGNED}[ij]\)?(?![^\s,;|"])')
_IS_NUMBER = re.compile(NUMBER).fullmatch


class NamedTable(NamedTuple):
    table: Table  # Without its axes.
    axes: tuple[Axis, ...]
    row_names: tuple[str, ...]  # Empty unless the rows start with text.


def read_named_table(path: Path) -> NamedTable:
    text = read_text(path)
    numbers: list[complex] = []

    def set_aside(cell: re.Match[str]) -> str:
        numbers.append(complex(f"{cell[1]}{cell[2]}j".replace(" ", "").replace("+-", "-")))
        return "nan"

    # Letters are much quicker to look for than the pattern is.
    if ("i" in text[len(text) // 2 :] or "j" in text) and _ENDS_COMPLEX.search(text):
        text = _COMPLEX.sub(set_aside, text)
    table, axes = without_axes(parse_table(text))
    places = np.isnan(table.values)
    if numbers and places.any():
        if np.count_nonzero(places) != len(numbers):
            raise InputError("not all of its complex numbers are in the table, or one is missing there")
        values = table.values.astype(complex)
        values[places] = numbers
        table = dataclasses.replace(table, values=values)
    return NamedTable(table, axes, _row_names(text, table))


def _row_names(text: str, table: Table) -> tuple[str, ...]:
    last = text.split("\n", table.lines[-1])[table.lines[-1] - 1]
    if not (name := cells_of(last, table.separator)[0]) or _IS_NUMBER(name):
        return ()
    lines = text.split("\n")
    return tuple(cells_of(lines[number - 1], table.separator)[0] for number in table.lines)
