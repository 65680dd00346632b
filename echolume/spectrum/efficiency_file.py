"""Efficiency curves in files: Echolume's own JSON, and tables of energy and efficiency."""

import dataclasses
import json
import os
import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path
from echolume.formats.json_files import load_document, parse_document, save_document
from echolume.formats.spectra.records import KEV_IN
from echolume.formats.tables.reading import Table, parse_table
from echolume.spectrum.efficiency import MAX_POINTS, Efficiency, EfficiencyPoint
from echolume.spectrum.settings_file import from_fields

FORMAT = "echolume-efficiency"
VERSION = 1
_ENTRIES = ("points", "coefficients", "covariance", "scatter")

_ERROR = re.compile(r"\b(err|unc|unsich|fehler|sigma|std|sd\b|dev|delta|[du] ?eff|u\b)|[σ±δ]|\+/-")
_EFFICIENCY = re.compile(r"\b(eff|eps|fepe?\b)|[εϵη]")
_ENERGY = re.compile(r"\b(energ|e\b|[km]?ev\b)")
_PER_CENT = re.compile(r"%|\b(per ?cent|pct|prozent)")
_RELATIVE = re.compile(r"\b(rel|frac)")
_ABSOLUTE = re.compile(r"\babs")
_FACTOR = re.compile(r"‰|\bppm\b|\b(ln|log)|10 ?(\^|\*\*|-)|\de-?\d|[x×*] ?10|\brel")
_LEAST_TOP = 25  # keV. A table without a unit that ends below this is in MeV.
_MOST_TOP = 25_000  # And one that ends above this may be in eV.


def save_efficiency(efficiency: Efficiency, path: str | os.PathLike[str]) -> None:
    """Save an efficiency curve as JSON, with its points and its covariance."""
    check_is_path(path)
    fields = dataclasses.asdict(efficiency)
    document = {"format": FORMAT, "version": VERSION} | {name: fields[name] for name in _ENTRIES}
    save_document(json.dumps(document, indent=2), path)


def load_efficiency(path: str | os.PathLike[str]) -> Efficiency:
    """Load a curve that `save_efficiency` wrote, or a table of energy, efficiency and optionally its error.

    A table's headings give its units: keV or MeV, and % for per cent. Its points are interpolated.
    """
    check_is_path(path)
    return dataclasses.replace(load_document(path, _parse), name=Path(path).name)


def _parse(content: bytes) -> Efficiency:
    text = content.decode("utf-8-sig", errors="replace")
    if not text.lstrip().startswith("{"):
        return _from_table(_table("\n".join(text.splitlines())))
    document = parse_document(text, FORMAT, VERSION, "efficiency curve", _ENTRIES)
    if not isinstance(points := document.get("points"), list):
        raise InputError('"points" must be a list')
    return Efficiency(
        points=tuple(from_fields(EfficiencyPoint, "points", point) for point in points),
        coefficients=document.get("coefficients") or (),
        covariance=document.get("covariance") or (),
        scatter=document.get("scatter") or 0.0,
    )


def _table(text: str) -> Table:
    """Parse the table. A spreadsheet writes % after each number of a column that it shows in per cent."""
    sign = re.compile(r"(?<=\d)[ \u00a0\u202f]?%(?=[\"\s,;|]|$)")
    table = parse_table(sign.sub("", text), max_rows=MAX_POINTS)
    if not sign.search(text):
        return table
    # Reading it again with exponents in place of the signs shows which numbers had one.
    scaled = parse_table(re.sub(r"(?:[eE][-+]?\d+)?" + sign.pattern, "e-99", text), max_rows=MAX_POINTS)
    marked = abs(scaled.values) < abs(table.values)
    per_cent = np.asarray(marked.any(axis=0))
    if (~marked & (table.values != 0) & per_cent).any():
        raise InputError("only some numbers of a column have a % sign; give it to all or none")
    names = (f"{name} %" if has else name for name, has in zip(table.names, per_cent, strict=True))
    return dataclasses.replace(table, names=tuple(names))


def _from_table(table: Table) -> Efficiency:
    names = [re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_", " ", name).lower() for name in table.names]
    notices = list(table.notices)
    energy, value, error = _columns(table, names)
    for column in (energy, value):
        if (wrong := ~np.isfinite(table.values[:, column]) | (table.values[:, column] < 0)).any():
            number = table.values[wrong.argmax(), column]
            raise InputError(
                f"line {table.lines[wrong.argmax()]} has {number:g}, where a positive number belongs"
            )
    energies = table.values[:, energy] * _kev_in(names[energy], table.values[:, energy].max(), notices)
    if _FACTOR.search(names[value]):
        raise InputError(f"{table.names[value]!r} is not a plain efficiency; give it as a fraction or in %")
    unit = 0.01 if _PER_CENT.search(names[value]) else 1.0
    if unit == 1 and any(map(_PER_CENT.search, _titles(table))):
        notices.append("The efficiencies are taken as fractions, since their heading has no %.")
    values = table.values[:, value] * unit
    if values.max() > 1:
        raise InputError(
            f"line {table.lines[values.argmax()]} has an efficiency of {values.max():g}, which is above 1; "
            'if they are per cent, head the columns "energy (keV)" and "efficiency (%)"'
        )
    errors = np.zeros(len(values))
    if error is not None:
        errors = _errors(table.values[:, error], names[error], values, unit)
        if (wrong := ~(errors >= 0) | ((errors >= values) & (values > 0))).any():
            raise InputError(
                f"the error in line {table.lines[wrong.argmax()]} is not from 0 to under its efficiency; "
                'if it is per cent of it, head its column "relative error (%)"'
            )
    if not _EFFICIENCY.search(names[value]) and unit == 1:
        notices.append(f"Column {value + 1} is taken for the efficiency, as a fraction and not in per cent.")
    used = (values > 0) & (energies > 0)
    if not used.all():
        notices.append("Rows whose energy or efficiency is zero are left out.")
    rows = np.column_stack([energies, values, errors])[used].tolist()
    points = tuple(
        EfficiencyPoint(energy=row[0], efficiency=row[1], shared_error=row[2], source="table") for row in rows
    )
    return Efficiency(points=points, notices=tuple(notices))


def _titles(table: Table) -> tuple[str, ...]:
    """Return the lines above the table that speak of the efficiency, other than its headings."""
    above = table.preamble[:-1] if any(name.strip(" %") for name in table.names) else table.preamble
    return tuple(line.lower() for line in above if _EFFICIENCY.search(line.lower()))


def _columns(table: Table, names: list[str]) -> tuple[int, int, int | None]:
    """Return the columns of the energy, the efficiency and its error: by their headings, or else by order."""
    errors = [index for index, name in enumerate(names) if _ERROR.search(name)]
    values = [index for index, name in enumerate(names) if _EFFICIENCY.search(name) and index not in errors]
    energies = [i for i, name in enumerate(names) if _ENERGY.search(name) and i not in errors + values]
    if len(values) > 1 or len(energies) > 1:
        listed = " and ".join(repr(table.names[index]) for index in (values if len(values) > 1 else energies))
        raise InputError(f"it has the columns {listed}; keep one")
    errors = [i for i in errors if _EFFICIENCY.search(names[i]) or not _ENERGY.search(names[i])]
    if len(errors) > 1:
        errors = [index for index in errors if _EFFICIENCY.search(names[index])] or errors
    if len(errors) > 1:
        raise InputError(f"it has the columns {' and '.join(repr(table.names[i]) for i in errors)}; keep one")
    others = [index for index in range(len(names)) if index not in errors + values + energies]
    if len(names) in (2, 3):
        energies = energies or [others.pop(0) for _ in others[:1]]
        values = values or [others.pop(0) for _ in others[:1]]
        errors = errors or [index for index in others if not names[index].strip(" %")]
    if not (energies and values) or re.search(
        r"\b(counts?|channel)\b", names[values[0]] + " " + names[energies[0]]
    ):
        raise InputError('it needs the columns "energy (keV)" and "efficiency", and may have "error"')
    return energies[0], values[0], errors[0] if errors else None


def _kev_in(heading: str, top: float, notices: list[str]) -> float:
    if stated := re.search(r"(?:\b|(?<=energy))([km]?ev)\b", heading):
        return KEV_IN[stated[1]]
    if top > _MOST_TOP:
        raise InputError(f'its energies reach {top:g}; give their unit in the heading, as in "energy (eV)"')
    if top < _LEAST_TOP:
        notices.append(f"Its energies have no unit and end at {top:g}, so they are taken as MeV.")
        return KEV_IN["mev"]
    return 1.0


def _errors(column: np.ndarray, heading: str, values: np.ndarray, unit: float) -> np.ndarray:
    """Return absolute errors at 1σ. `unit` is that of the efficiencies' column."""
    if coverage := re.search(r"k ?= ?([1-3])|([1-3]) ?(?:σ|sigma)", heading):
        column = column / int(coverage[1] or coverage[2])
    per_cent = _PER_CENT.search(heading)
    if _RELATIVE.search(heading):
        return column * values * (0.01 if per_cent else 1)
    if not per_cent:
        return column * unit
    if _ABSOLUTE.search(heading):
        return column * 0.01
    if unit == 1 or (column * 0.01 >= values).any():
        return column * 0.01 * values
    raise InputError(
        "its errors in % may be parts of the efficiency or percentage points; "
        'head their column "relative error (%)" or "absolute error (%)"'
    )
