"""Spectra saved as tables: counts alone, or beside channel numbers or energies. TKA is one such table."""

import functools
import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import positive
from echolume.formats.spectra.records import BACKGROUND, FOREGROUND, KEV_IN, Record, check_counts
from echolume.formats.spectrum import MAX_CHANNELS, Spectrum, check_channel_count
from echolume.formats.table import Table, read_table

_MAX_BYTES = 32_000_000
# The first that matches a heading is its meaning.
_HEADINGS = {
    "other": r"err|uncert|sigma|std|unfolded|continuum|refolded|residual|fwhm",
    "background": r"back|\bbk?g|untergrund",
    "counts": r"count|cts|\bcps|\bdata|intens|rate|events|impul|coups|cuentas|conteggi|z[aä]hl|^[yn]$",
    "energy": r"[eé]nerg|(?<![a-z])[km]?ev\b|^e$",
    "channel": r"chan|^chn?\b|[ck]anal|\bbin|index|adc|^#$|^no\b",
    "unnamed": r"^(x|[a-d]|(col|column|v|var|field|unnamed)?\W*\d*)$",
}
_LOWEST_FULL_SCALE = 25  # keV. An unnamed axis that ends below it is more likely in MeV, or volts.
_GROUPED = r"[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:\.\d{3})+,\d{1,2})"  # Thousands, and then decimals.
_SECONDS_IN = {"ms": 1e-3, "min": 60, "h": 3600}


def read_records(path: Path) -> list[Record]:
    table = read_table(path, max_rows=2 * MAX_CHANNELS, max_bytes=_MAX_BYTES)
    if table.values.shape[0] == 1:  # One row of counts.
        lines = np.repeat(table.lines, table.values.size)
        table = Table(table.values.T, ("",), lines, table.preamble, table.notices)
    if table.values.shape[1] == 1 and _is_tka(path, table.values[:, 0]):
        return [Record("", functools.partial(_tka, table))]
    check_channel_count(len(table.values))
    meanings = _meanings(table)
    axis = next((meanings.index(name) for name in ("energy", "axis", "channel") if name in meanings), None)
    return [
        Record(
            table.names[column] or f"Column {column + 1}",
            functools.partial(_spectrum, table, column, axis, "" if axis is None else meanings[axis]),
            BACKGROUND if meaning == "background" else FOREGROUND,
        )
        for column, meaning in enumerate(meanings)
        if meaning in ("counts", "background")
    ]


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


def _meanings(table: Table) -> list[str]:
    """What each column holds: by its heading, or else by how its numbers run."""
    meanings = [
        next((name for name, words in _HEADINGS.items() if re.search(words, heading)), "unknown")
        for heading in (name.lower().replace("_", " ") for name in table.names)
    ]
    if len(meanings) == 1:
        values = table.values[:, 0]
        if meanings[0] != "counts" and _runs_one_way(values) and values[-1] > values[0]:
            raise InputError(
                "its only column rises steadily, as channels or energies do; the counts are missing"
            )
        return ["counts"]
    for column, values in enumerate(table.values.T):
        if meanings[column] in ("unnamed", "unknown") and _runs_one_way(values):
            numbers = np.median(abs(np.diff(values))) == 1 and values[0] == round(values[0])
            meanings[column] = "channel" if numbers else "axis"
    if "counts" not in meanings:
        left = [column for column, meaning in enumerate(meanings) if meaning in ("unnamed", "unknown")]
        has_axis = bool({"energy", "channel", "axis"} & set(meanings))
        named = all(meanings[column] == "unknown" for column in left)
        if has_axis and (len(left) == 1 or named):
            meanings = ["counts" if column in left else meaning for column, meaning in enumerate(meanings)]
    if not {"counts", "background"} & set(meanings):
        raise InputError(
            f"it is unclear which of its {len(meanings)} columns holds the counts; "
            "head the columns with their meanings: channel, energy (keV), counts"
        )
    return meanings


def _runs_one_way(values: np.ndarray) -> bool:
    """A few steps back are allowed here, so that the message can name their line."""
    with np.errstate(over="ignore"):
        steps = np.diff(values[np.isfinite(values)])
    return bool(len(steps) > 1 and max((steps > 0).mean(), (steps < 0).mean()) > 0.98)


def _spectrum(table: Table, column: int, axis: int | None, meaning: str) -> Spectrum:
    counts, notices, edges = table.values[:, column], list(table.notices), None
    check_counts(counts, lambda row: f"line {table.lines[row]}")
    if axis is not None:
        values, heading = table.values[:, axis], table.names[axis]
        order = _order(values, table.lines, evenly=meaning == "channel")
        values, counts = values[order], counts[order]
        unnamed = re.search(_HEADINGS["unnamed"], heading.lower())
        if meaning == "energy" or (meaning == "axis" and unnamed and values[-1] >= _LOWEST_FULL_SCALE):
            edges = _edges(values, heading, notices)
        elif meaning == "axis":
            notices.append(f"Column {axis + 1} is not known to be in keV. If it is, head it 'energy (keV)'.")
        elif values[0] != 0:
            notices.append(f"The table's channel {values[0]:g} is channel 0 here.")
    if counts.max() < 100 and (counts != np.round(counts)).any():
        notices.append("The values are not whole counts. Errors are right only for counts, not for rates.")
    live, real = (_time(table.preamble, word, notices) for word in ("live", "real"))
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
    unit = re.search(r"(?<![a-z])[km]?ev(?![a-z])", heading.lower())
    if unit is None and energies[-1] < _LOWEST_FULL_SCALE:
        notices.append(f"The energies end at {energies[-1]:g}. Head their column with its unit: keV or MeV.")
        return None
    if unit is None and np.array_equal(energies, np.arange(len(energies))):
        notices.append("The energies are just the channel numbers, so the spectrum is taken as uncalibrated.")
        return None
    energies = energies * KEV_IN[unit[0] if unit else "kev"]
    padded = np.r_[2 * energies[0] - energies[1], energies, 2 * energies[-1] - energies[-2]]
    return padded[1:] if re.search("low|edge", heading.lower()) else (padded[:-1] + padded[1:]) / 2


def _time(preamble: tuple[str, ...], word: str, notices: list[str]) -> float | None:
    pattern = (
        rf"(?i)\b{word}[ _-]?time([^\d\n]{{0,16}})({_GROUPED}|\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)(?![\d:])\s*(\w*)"
    )
    if not (found := re.search(pattern, "\n".join(preamble))):
        return None
    number = found[2]
    # A table with semicolons comes from where a point marks thousands.
    if re.fullmatch(rf"[1-9]\d{{0,2}}[,{'.' * (';' in found[1])}]\d{{3}}", number):
        notices.append(f"The {word} time, {number}, is not used: its mark may be for decimals or thousands.")
        return None
    if re.fullmatch(_GROUPED, number):
        number = number.replace(number.lstrip("0123456789")[0], "")
    unit = re.search(r"(?i)\b(ms\b|min|h\b|h(?=our))", f"{found[1]} {found[3]}")
    return positive(float(number.replace(",", ".")) * _SECONDS_IN.get(unit[0].lower() if unit else "", 1))
