"""Spectra saved as tables: counts alone, or beside channel numbers or energies. TKA is one such table."""

import dataclasses
import functools
import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.spectra.calibrations import edges_around
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, KEV_IN, Record, check_counts
from echolume.formats.spectra.times import times_of
from echolume.formats.spectrum import MAX_CHANNELS, Spectrum, check_channel_count
from echolume.formats.tables.axes import steps_evenly, words_of
from echolume.formats.tables.reading import Table, read_table
from echolume.formats.tables.separators import mostly_one_way

# Each must be a whole word of the heading. The first that is found is the column's meaning.
_WORDS = {
    "other": r"(counts?|[xy])?(err|errors?|errs)(counts?)?|erreur|\w*fehler|unc|uncert\w*|sigmas?"
    r"|std(ev|dev|err)?|sd|variance|unfolded|continuum|refolded|residuals?|fwhm|widths?|cumulative",
    "background": r"back(g\w*)?|(bk?gd?|bkgnd|bck?g)(counts?)?|(unter|hinter)grund\w*",
    "counts": r"(raw|net|gross|total|n)?counts?(rate)?|cts|cnts?|cp[sm]|data|intens\w*|rates?|events"
    r"|\w*impuls\w*|coups|cuentas|conteggi|\w*zahl(rate|ung|ungen)?|^[yn]$",
    "energy": r"\w*energ\w*|e?[km]?ev|^e$",
    "channel": r"channels?|chan|chn?|chnl|[ck]anal(e|nummer|nr)?|bins?|index|adc|^no|^nr",
}
_UNNAMED = re.compile(r"(x|[a-d]|(col|column|v|var|field|unnamed)? ?\d*)").fullmatch
# These do not name the column's content: a divisor, where it came from, its step, a subtracted background.
_IRRELEVANT = re.compile(
    r"\bper \w+|\b(?<=energy )(of|from) channels?|\bwidth \d.*"
    r"|\b(no|without|minus|less) (background|bk?g)|\b(background|bk?g) (sub|corr|rem|free)\w*"
)
_PLAIN_ENERGY = re.compile(rf"\b({_WORDS['energy']}|{_WORDS['channel']}|e|in|of|calibrated)\b ?")
_RATE = re.compile(r"\b(cp[sm]|\w*rates?|(per|counts|cts) (s|sec|second|min|minute|[km]ev))\b").search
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
    meanings = _meanings_of(table)
    return [
        Record(
            table.names[column] or f"Column {column + 1}",
            functools.partial(_spectrum, table, meanings, column),
            BACKGROUND if meanings[column] == "background" else FOREGROUND,
        )
        for column in sorted(_spectra(meanings), key=lambda column: _is_rate(table.names[column]))
    ]


def _is_unnamed(heading: str) -> bool:
    return bool(_UNNAMED(words_of(heading)))


def _is_rate(heading: str) -> bool:
    return bool(_RATE(words_of(heading)))


def _energy_unit(heading: str) -> str | None:
    unit = re.search(r"\b(?:energy|e)??([km]?ev)\b", words_of(heading))
    return unit[1] if unit else None


def _energy_edge(heading: str) -> str | None:
    """Return "lower", "upper" or None. A word such as "to" or "left" names an edge only by itself."""
    words = _PLAIN_ENERGY.sub("", _IRRELEVANT.sub("", words_of(heading))).strip()
    if re.search(r"\bupper\b|^(high|hi|e?max|end|right|to|stop)( edges?| limit| bound\w*)?$", words):
        return "upper"
    if re.search(r"\b(lower|edges?)\b|^(low|lo|e?min|start|left|from)( limit| bound\w*)?$", words):
        return "lower"
    return None


def _meanings_of(table: Table) -> list[str]:
    """Return each column's meaning: a key of `_WORDS`, "axis", "unnamed" or "unknown"."""
    meanings = [_meaning(name, values) for name, values in zip(table.names, table.values.T, strict=True)]
    if len(meanings) == 1:
        values = table.values[:, 0]
        if meanings[0] != "counts" and mostly_one_way(values) and values[-1] > values[0]:
            raise InputError(
                "its only column rises steadily, as channels or energies do; the counts are missing"
            )
        return ["counts"]
    for column, values in enumerate(table.values.T):
        if meanings[column] in ("unnamed", "unknown") and mostly_one_way(values):
            numbers = np.median(abs(np.diff(values))) == 1 and values[0] == round(values[0])
            meanings[column] = "channel" if numbers else "axis"
    if "counts" not in meanings:
        left = [column for column, meaning in enumerate(meanings) if meaning in ("unnamed", "unknown")]
        has_axis = bool({"energy", "channel", "axis"} & set(meanings))
        named = all(meanings[column] == "unknown" for column in left)
        if has_axis and (len(left) == 1 or named):
            meanings = ["counts" if column in left else meaning for column, meaning in enumerate(meanings)]
    if "counts" not in meanings:  # Errors are fractions, so "Counts (Cs-137 std)" holds counts.
        for column, values in enumerate(table.values.T):
            is_named = meanings[column] == "other" and _has(words_of(table.names[column]), "counts")
            if is_named and _is_whole(values) and not mostly_one_way(values):
                meanings[column] = "counts"
    if not {"counts", "background"} & set(meanings):
        raise InputError(
            f"it is unclear which of its {len(meanings)} columns holds the counts; "
            "head the columns with their meanings: channel, energy (keV), counts"
        )
    return meanings


def _meaning(heading: str, values: np.ndarray) -> str:
    if heading.strip() == "#":
        return "channel"
    words = _IRRELEVANT.sub("", words_of(heading)).strip()
    found = [meaning for meaning in _WORDS if _has(words, meaning)]
    if not found:
        return "unnamed" if _is_unnamed(heading) else "unknown"
    if found[0] in ("counts", "background") and steps_evenly(values, 0.9):  # As in "Energy data", or "N".
        found = [meaning for meaning in found if meaning in ("energy", "channel")] or found
        found = ["channel"] if words == "n" else found
    if found[0] in ("energy", "channel") and _scatters(values):
        return "unknown"  # As in "Bin content", "Energy spectrum" or "Cs-137 662 keV".
    if found[0] == "energy" and not _energy_unit(heading):
        if re.search(r"\b(ch|chn|channels?|adc)$", words):
            return "channel" if _is_whole(values) else "axis"
        if re.search(r"\b(uncalibrated|a u|au|arb\w*|m?v|j|nm)\b", words):
            return "axis"
    return found[0]


def _has(words: str, meaning: str) -> bool:
    return bool(re.search(rf"\b({_WORDS[meaning]})\b", words))


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _scatters(values: np.ndarray) -> bool:
    """Whether it goes up and down as counts do, and is no axis of a table that was sorted by them."""
    values = values[np.isfinite(values)]
    if len(values) < 3 or min((values[1:] > values[:-1]).mean(), (values[1:] < values[:-1]).mean()) < 0.02:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(np.sort(values))
        return bool((abs(np.log(steps / np.median(steps))) < 1).mean() < 0.9)


def _spectra(meanings: list[str]) -> list[int]:
    return [column for column, meaning in enumerate(meanings) if meaning in ("counts", "background")]


def _axis(table: Table, meanings: list[str]) -> int | None:
    """Return the column to use as the axis. Energies are best, and best of all with their unit."""
    for wanted in ("energy", "axis", "channel"):
        if columns := [column for column, meaning in enumerate(meanings) if meaning == wanted]:
            return min(columns, key=lambda column: _energy_unit(table.names[column]) is None)
    return None


def _is_tka(path: Path, values: np.ndarray) -> bool:
    """Whether a column is TKA: by the suffix, or by two fractions above whole numbers."""
    fractional = np.isfinite(values) & (values != np.round(values))
    return path.suffix.lower() == ".tka" or (fractional[:2].any() and not fractional[2:].any())


def _tka(table: Table) -> Spectrum:
    """Read TKA. The two times take the place of channels 0 and 1, unless all the channels follow them."""
    counts = table.values[:, 0].copy()
    lines = table.lines
    check_channel_count(min(len(counts), max(len(counts) - 2, MAX_CHANNELS)))
    live, real = counts[:2]
    counts[:2] = 0
    if (len(counts) - 2).bit_count() == 1:
        counts = counts[2:]
        lines = lines[2:]
    check_counts(counts, lambda channel: f"line {lines[channel]}")
    return Spectrum(counts=counts, live_time=positive(live), real_time=positive(real), notices=table.notices)


def _spectrum(table: Table, meanings: list[str], column: int) -> Spectrum:
    counts = table.values[:, column]
    notices = list(table.notices)
    edges = None
    check_counts(counts, lambda row: f"line {table.lines[row]}")
    if (axis := _axis(table, meanings)) is not None:
        values = table.values[:, axis]
        heading = table.names[axis]
        meaning = meanings[axis]
        order = _order(values, table.lines, evenly=meaning == "channel")
        values = values[order]
        counts = counts[order]
        unnamed = _is_unnamed(heading)
        if not heading and table.preamble and (unit := _UNIT_IN_BRACKETS(table.preamble[-1])):
            heading = unit[1]
            meaning = "energy" if meaning == "axis" else meaning
        if meaning == "energy" or (meaning == "axis" and unnamed and values[-1] >= _LOWEST_FULL_SCALE):
            edges = _edges(values, heading, notices)
        elif meaning == "axis":
            notices.append(f"Column {axis + 1} is not known to be in keV. If it is, head it 'energy (keV)'.")
        elif values[0] != 0:
            notices.append(f"The table's channel {values[0]:g} is channel 0 here.")
    if edges is None and any(map(_CALIBRATION, table.preamble)):
        notices.append("A calibration above a table is not used. Add a column headed 'energy (keV)'.")
    if _is_rate(name := table.names[column]):
        notices.append(f"{name[:40]!r} is used as if it were counts. Areas, rates and errors need counts.")
    elif counts.max() < 100 and not _is_whole(counts):
        notices.append("The values are not whole counts. Errors are right only for counts, not for rates.")
    background = meanings[column] == "background"
    live, real = times_of(table, column, _spectra(meanings), notices, background=background)
    return Spectrum(counts=counts.copy(), edges=edges, live_time=live, real_time=real, notices=tuple(notices))


def _order(values: np.ndarray, lines: np.ndarray, *, evenly: bool) -> np.ndarray:
    """Return the rows from the lowest channel up. A table may have been sorted by any column."""
    if not np.isfinite(values).all():
        raise InputError(f"line {lines[np.isfinite(values).argmin()]} has no finite channel or energy")
    order = np.argsort(values, kind="stable")
    steps = np.diff(values[order])
    if not steps.all():
        first, second = order[steps.argmin() :][:2]
        raise InputError(f"lines {lines[first]} and {lines[second]} are both at {values[first]:g}")
    if evenly and (gaps := steps > 1.5 * steps.min()).any():
        before, after = order[gaps.argmax() :][:2]
        raise InputError(
            f"the channels jump from {values[before]:g} to {values[after]:g} at line {lines[after]}"
        )
    return order


def _edges(energies: np.ndarray, heading: str, notices: list[str]) -> np.ndarray | None:
    """Return the edges. A row's energy is its channel's centre, unless the heading calls it an edge."""
    unit = _energy_unit(heading)
    if unit is None and energies[-1] < _LOWEST_FULL_SCALE:
        notices.append(f"The energies end at {energies[-1]:g}. Head their column with its unit: keV or MeV.")
        return None
    if unit is None and np.array_equal(energies, np.arange(len(energies))):
        notices.append("The energies are just the channel numbers, so the spectrum is taken as uncalibrated.")
        return None
    energies = energies * KEV_IN[unit or "kev"]
    edge = _energy_edge(heading)
    if edge == "upper":
        return np.r_[2 * energies[0] - energies[1], energies]
    if edge == "lower":
        return np.r_[energies, 2 * energies[-1] - energies[-2]]
    return edges_around(energies)
