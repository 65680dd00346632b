"""Numbers as people spell them: a decimal point or comma, grouped thousands, a typographer's minus."""

import re
from collections.abc import Sequence

import numpy as np

from echolume.errors import InputError

_GAPS = " '’\u00a0\u202f\u2009"  # Between groups of three digits.
NUMBER = (
    rf"[-+−]?(?:(?:(?:[1-9][0-9]{{0,2}}(?:[{_GAPS[1:]}][0-9]{{3}})++(?:[.,][0-9]*+)?|[.,]?[0-9][0-9.,]*+)"
    r"(?:[eEdD][-+−]?[0-9]++)?)|(?i:nan|inf(?:inity)?))"
)
_PLAIN = str.maketrans("−dD", "-ee", _GAPS)
_NAMES = {".": "point", ",": "comma"}


def _spelling(decimal: str, group: str) -> re.Pattern[str]:
    """Matches the first cell of a row that is no number in this spelling."""
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d*+)"
    return re.compile(rf"(?:^|(?<=\t))(?![-+]?{whole}(?:[{decimal}]\d*+)?(?:[^\d.,]|$))[^\t]+")


_MISSPELT = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def plain_numbers(rows: Sequence[str], lines: np.ndarray, separator: str) -> list[str]:
    """Respell rows of tab-separated numbers for NumPy. One spelling must explain them all."""
    rows = [row.translate(_PLAIN) for row in rows]
    if _decimal_mark(rows, lines, separator) == ".":
        return [row.replace(",", "") for row in rows]
    return [row.replace(".", "").replace(",", ".") for row in rows]


def _decimal_mark(rows: Sequence[str], lines: np.ndarray, separator: str) -> str:
    marks = [mark for mark in ".," if any(mark in row for row in rows)]
    if not marks:
        return "."
    objections = {}
    for mark, misspelt in _MISSPELT.items():
        found = ((line, misspelt.search(row)) for line, row in zip(lines, rows, strict=True))
        if objection := next((f"{cell[0]!r} in line {line}" for line, cell in found if cell), None):
            objections[mark] = objection
    if len(objections) == 2:
        cells = " and ".join(dict.fromkeys(objections.values()))
        raise InputError(f"neither a decimal point nor a decimal comma explains all its numbers: see {cells}")
    if objections:
        return "," if "." in objections else "."
    # Every marked number has three digits after its mark. Among whole numbers, they may be thousands.
    cells_by_column = zip(*(row.split("\t") for row in rows), strict=True)
    uniform = all(len({"." in cell for cell in column}) == 1 for column in cells_by_column)
    if marks == ["."] and (separator == "," or uniform):
        return "."
    mark = marks[-1]
    line, row = next((line, row) for line, row in zip(lines, rows, strict=True) if mark in row)
    cell = next(cell for cell in row.split("\t") if mark in cell)
    raise InputError(
        f"the {_NAMES[mark]} of {cell!r} in line {line} may mark decimals or thousands; "
        "save the table without thousands separators, or with another number of decimals"
    )
