"""Spectra saved as tables: counts alone, or beside channel numbers or energies. TKA is one such table."""

import dataclasses
import functools
import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import positive
from echolume.formats.spectra import headings
from echolume.formats.spectra.calibrations import edges_around
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, KEV_IN, Record, check_counts
from echolume.formats.spectra.times import times_of
from echolume.formats.spectrum import MAX_CHANNELS, Spectrum, check_channel_count
from echolume.formats.tables.reading import Table, read_table

_MAX_BYTES = 32_000_000
_LOWEST_FULL_SCALE = 25  # keV. An unnamed axis that ends below it is more likely in MeV, or volts.
_UNIT_IN_BRACKETS = re.compile(r"(?i)[(\[]([km]?ev)[)\]]").search  # Where spaces hide which heading is whose.
_CALIBRATION = re.compile(
    r"(?i)(calib|coeff|slope|offset)(?!.{0,20}date).{0,40}\d[.,]\d|kev ?(/|per) ?ch"
).search


def read_records(path: Path) -> list[Record]:
    table = read_table(path, max_rows=2 * MAX_CHANNELS, max_bytes=_MAX_BYTES)
    if table.values.shape[0] == 1:  # One row of counts.
        lines = np.repeat(table.lines, table.values.size)
        table = dataclasses.replace(table, values=table.values.T, names=("",), lines=lines)
    if table.values.shape[1] == 1 and _is_tka(path, table.values[:, 0]):
        return [Record("", functools.partial(_tka, table))]
    check_channel_count(len(table.values))
    meanings = headings.meanings_of(table)
    spectra = _spectra(meanings)
    return [
        Record(
            table.names[column] or f"Column {column + 1}",
            functools.partial(_spectrum, table, meanings, column),
            BACKGROUND if meanings[column] == "background" else FOREGROUND,
        )
        for column in sorted(spectra, key=lambda column: headings.is_rate(table.names[column]))
    ]


def _spectra(meanings: list[str]) -> list[int]:
    return [column for column, meaning in enumerate(meanings) if meaning in ("counts", "background")]


def _axis(table: Table, meanings: list[str]) -> int | None:
    """Energies are best, and best of all with their unit."""
    for wanted in ("energy", "axis", "channel"):
        if columns := [column for column, meaning in enumerate(meanings) if meaning == wanted]:
            return min(columns, key=lambda column: headings.energy_unit(table.names[column]) is None)
    return None


def _is_tka(path: Path, values: np.ndarray) -> bool:
    """Under another name, it shows by two fractions above whole numbers."""
    fractional = np.isfinite(values) & (values != np.round(values))
    return path.suffix.lower() == ".tka" or (fractional[:2].any() and not fractional[2:].any())


def _tka(table: Table) -> Spectrum:
    """The two times take the place of channels 0 and 1, unless all the channels follow them."""
    counts, lines = table.values[:, 0].copy(), table.lines
    check_channel_count(min(len(counts), max(len(counts) - 2, MAX_CHANNELS)))
    live, real = counts[:2]
    counts[:2] = 0
    if (len(counts) - 2).bit_count() == 1:
        counts, lines = counts[2:], lines[2:]
    check_counts(counts, lambda channel: f"line {lines[channel]}")
    return Spectrum(counts=counts, live_time=positive(live), real_time=positive(real), notices=table.notices)


def _spectrum(table: Table, meanings: list[str], column: int) -> Spectrum:
    counts, notices, edges = table.values[:, column], list(table.notices), None
    check_counts(counts, lambda row: f"line {table.lines[row]}")
    if (axis := _axis(table, meanings)) is not None:
        values, heading, meaning = table.values[:, axis], table.names[axis], meanings[axis]
        order = _order(values, table.lines, evenly=meaning == "channel")
        values, counts = values[order], counts[order]
        unnamed = headings.is_unnamed(heading)
        if not heading and table.preamble and (unit := _UNIT_IN_BRACKETS(table.preamble[-1])):
            heading, meaning = unit[1], "energy" if meaning == "axis" else meaning
        if meaning == "energy" or (meaning == "axis" and unnamed and values[-1] >= _LOWEST_FULL_SCALE):
            edges = _edges(values, heading, notices)
        elif meaning == "axis":
            notices.append(f"Column {axis + 1} is not known to be in keV. If it is, head it 'energy (keV)'.")
        elif values[0] != 0:
            notices.append(f"The table's channel {values[0]:g} is channel 0 here.")
    if edges is None and any(map(_CALIBRATION, table.preamble)):
        notices.append("A calibration above a table is not used. Add a column headed 'energy (keV)'.")
    if headings.is_rate(name := table.names[column]):
        notices.append(f"{name[:40]!r} is used as if it were counts. Areas, rates and errors need counts.")
    elif counts.max() < 100 and (counts != np.round(counts)).any():
        notices.append("The values are not whole counts. Errors are right only for counts, not for rates.")
    background = meanings[column] == "background"
    live, real = times_of(table, column, _spectra(meanings), notices, background=background)
    return Spectrum(counts=counts.copy(), edges=edges, live_time=live, real_time=real, notices=tuple(notices))


def _order(values: np.ndarray, lines: np.ndarray, *, evenly: bool) -> np.ndarray:
    """The rows from the lowest channel up. A sheet may have been sorted by any column."""
    if not np.isfinite(values).all():
        raise InputError(f"line {lines[np.isfinite(values).argmin()]} has no finite channel or energy")
    order = np.argsort(values, kind="stable")
    steps = np.diff(values[order])
    if not steps.all():
        first, second = order[steps.argmin() :][:2]
        raise InputError(f"lines {lines[first]} and {lines[second]} are both at {values[first]:g}")
    gaps = steps > 1.5 * steps.min() if evenly else np.zeros(len(steps), bool)
    if gaps.any():
        before, after = order[gaps.argmax() :][:2]
        raise InputError(
            f"the channels jump from {values[before]:g} to {values[after]:g} at line {lines[after]}"
        )
    return order


def _edges(energies: np.ndarray, heading: str, notices: list[str]) -> np.ndarray | None:
    """A row's energy is its channel's centre, unless the heading calls it an edge."""
    unit = headings.energy_unit(heading)
    if unit is None and energies[-1] < _LOWEST_FULL_SCALE:
        notices.append(f"The energies end at {energies[-1]:g}. Head their column with its unit: keV or MeV.")
        return None
    if unit is None and np.array_equal(energies, np.arange(len(energies))):
        notices.append("The energies are just the channel numbers, so the spectrum is taken as uncalibrated.")
        return None
    energies = energies * KEV_IN[unit or "kev"]
    edge = headings.energy_edge(heading)
    if edge == "upper":
        return np.r_[2 * energies[0] - energies[1], energies]
    if edge == "lower":
        return np.r_[energies, 2 * energies[-1] - energies[-2]]
    return edges_around(energies)
