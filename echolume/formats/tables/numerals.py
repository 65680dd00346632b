"""Numbers as people spell them: a decimal point or comma, grouped thousands, a typographer's minus."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from echolume.errors import InputError

NUMBER = r"[-+]?(?:[.,]?[0-9][0-9.,]*+(?:[eEdD][-+]?[0-9]++)?|(?i:nan|inf(?:inity)?))"
_GAP_IN_NUMBER = re.compile(r"(?<=\d)['’\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_FORTRAN_EXPONENT = str.maketrans("dD", "ee")
_SCIENTIFIC = re.compile(r"([.,])\d+[eE]").search  # No thousands are grouped before an exponent.
_NAMES = {".": "point", ",": "comma"}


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
