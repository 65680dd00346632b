"""The columns of a table that are axes and not data: row numbers, times, wavelengths and the like."""

import dataclasses
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from echolume.errors import InputError
from echolume.formats.tables.durations import written_unit_seconds
from echolume.formats.tables.reading import Table

_QUANTITIES = (
    r"wave ?(lengths?|numbers?)|lambda|λ|wl|wvl|wellenlange|longueur d onde|(raman|chemical) shift|mz|m z"
    r"|times?|timestamps?|zeit|temps|tiempo|freq(uency|uenz|uence)?|energ(y|ie|ia)|depth|distance|angle"
)
# These could as well head a signal, so they count only above numbers that run one way.
_LABELS = (
    r"[etfxznik]|ch|chn|chan|channels?|[ck]anal|bins?|index|idx|rows?|no|nr|samples?|pixels?|bands?|points?"
    r"|pos(ition)?|theta|2 ?theta|mass|range|offset|delay|elapsed|tof|axis"
)
_UNITS = (
    r"[nμumck]?m|microns?|nanomet(er|re)s?|angstroms?|(1 )?cm( 1)?|[kmgt]?hz|[km]?ev|ppm|deg(rees?)?|rad"
    r"|([mμunp]|mu)?s(ecs?)?|(milli|micro|nano|pico)?sec(ond)?s?|min(utes?)?"
)
_QUALIFIERS = (
    r"in|of|no|nr|num|number|index|axis|values?|cent(er|re|ral)|mid|calibrated|photon|gamma|measured|elapsed"
    r"|sample|sampling|fast|rel(ative)?|retention|vacuum|air|band|bin|channel|low(er)?|upper|edge|flight"
)
_FEWEST_ROWS = 4


class Axis(NamedTuple):
    heading: str
    values: np.ndarray

    @property
    def is_time(self) -> bool:
        named = re.search(r"\b(t|times?|timestamps?|zeit|temps|tiempo|tof)\b", words_of(self.heading))
        return bool(named or self.seconds_in_unit)

    @property
    def seconds_in_unit(self) -> float | None:
        if re.search(r"\ufffd+s\b", self.heading):  # The µ of a file that is not in UTF-8.
            return 1e-6
        words = re.sub(r"\bx?\d+ \w+", "", words_of(self.heading))  # "10 ns" is not nanoseconds.
        units = (written_unit_seconds(word.removeprefix("time")) for word in words.split())
        return next((seconds for seconds in units if seconds and seconds <= 1), None)

    @property
    def only_numbers_rows(self) -> bool:
        return _numbers_rows(self.values)


def words_of(heading: str) -> str:
    """Return the words in lower case and without accents: "LiveTime_s" gives "live time s"."""
    apart = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Za-z]{2})(?=\d)", " ", heading[:200])
    letters = "".join(c for c in unicodedata.normalize("NFKD", apart) if not unicodedata.combining(c))
    words = " ".join(re.findall(r"[^\W_]+", letters.lower()))
    return re.sub(r"(?<![a-z])([km]e) v\b", r"\1v", words)


def runs_one_way(values: np.ndarray) -> np.ndarray:
    """Whether the values rise or fall throughout; for a matrix, one answer for each column."""
    return np.asarray((values[1:] > values[:-1]).all(axis=0) | (values[1:] < values[:-1]).all(axis=0))


def steps_evenly(values: np.ndarray, tolerance: float = 0.01) -> bool:
    """Whether every step is within this share of the mean one."""
    if len(values) < _FEWEST_ROWS:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(values.astype(float))
        return bool((abs(steps / steps.mean() - 1) <= tolerance).all())


def without_axes(table: Table) -> tuple[Table, tuple[Axis, ...]]:
    """Return the table without the row and the columns that are axes, and those columns."""
    values = table.values
    lines = table.lines
    notices = list(table.notices)
    if len(values) > 1 and values.shape[1] > 2 and np.array_equal(values[0], np.arange(values.shape[1])):
        values = values[1:]
        lines = lines[1:]
        notices.append("Its first row, 0, 1, 2 and so on, is taken as a heading.")
    found = _axis_columns(table.names, values)
    if len(found) == values.shape[1]:
        last = found.pop()
        if _is_axis_heading(table.names[last], _QUANTITIES) and steps_evenly(values[:, last]):
            raise InputError(f"it has no column of numbers beside its axis, {table.names[last][:40]!r}")
    for column in found:
        name = table.names[column]
        finite = np.isfinite(values[:, column])
        if not finite.all():
            raise InputError(f"line {lines[finite.argmin()]} has no finite number in column {column + 1}")
        role = f", {name[:40]!r}, only places" if name else " only numbers"
        notices.append(f"Column {column + 1}{role} the rows, and is left out.")
    rest = dataclasses.replace(
        table,
        values=np.delete(values, found, axis=1) if found else values,
        names=tuple(name for column, name in enumerate(table.names) if column not in found),
        lines=lines,
        notices=tuple(notices),
    )
    return rest, tuple(Axis(table.names[column], values[:, column].copy()) for column in found)


def _numbers_rows(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))


def _is_axis_heading(heading: str, kinds: str) -> bool:
    """Whether the whole heading names an axis. "Frequency response" and "Channel 2" do not."""
    unit = rf" ?({_UNITS})( (from|since|after) \w+)?"
    pattern = rf"(({_QUALIFIERS}) ){{0,3}}({kinds})( ({_QUALIFIERS})){{0,3}}({unit})?"
    return bool(re.fullmatch(pattern, words_of(heading)))


def _axis_columns(names: tuple[str, ...], values: np.ndarray) -> list[int]:
    found = [n for n, name in enumerate(names) if is_axis(name, values[:, n], first=n == 0)]
    if not found or not np.delete(runs_one_way(values), found).any():
        return found
    # Among decays or powers, a letter such as x or f is more likely the name of another.
    return [n for n in found if len(names[n]) != 1 or (n == 0 and steps_evenly(values[:, 0], 0.1))]


def is_axis(heading: str, values: np.ndarray, *, first: bool) -> bool:
    if first and len(values) >= _FEWEST_ROWS and _numbers_rows(values):
        return True
    if not heading or len(values) < 2:
        return False
    if _is_axis_heading(heading, _QUANTITIES):
        # Its numbers may be rounded until some repeat, or its rows sorted by a signal.
        rising = (values[1:] > values[:-1]).mean()
        falling = (values[1:] < values[:-1]).mean()
        return min(rising, falling) < 0.1 * max(rising, falling) or steps_evenly(np.sort(values), 0.9)
    enough = len(values) >= (_FEWEST_ROWS if first else 2 * _FEWEST_ROWS)
    return enough and _is_axis_heading(heading, f"{_LABELS}|{_UNITS}") and bool(runs_one_way(values))
