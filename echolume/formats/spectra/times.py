"""The live and real times that are written above a table of counts."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from echolume.formats.header_fields import positive
from echolume.formats.tables.axes import words_of
from echolume.formats.tables.durations import UnclearDuration, parse_duration, written_unit_seconds
from echolume.formats.tables.reading import Table
from echolume.formats.tables.separators import cells_of

_MOST_LINES = 2000
_LONGEST_LINE = 1000
_NAMES = {
    "live": r"live[ -]?time|\blive(?= ?[:=(\[,;\t])|\bt live\b|\blt(?= ?[:=(\[])|^\W*lt\b"
    r"|lebe?n[ds]zeit|temps (?:actif|vif)",
    "real": r"(?:real|true|clock)[ -]?time|\breal(?= ?[:=(\[,;\t])|\bt real\b|echtzeit|temps r[eé]el",
    "measuring": r"(?:total|elapsed|measur\w*|meas\.?|acq\w*\.?|count\w*|collection)[ -]?time"
    r"|duration|messzeit",
    "dead": r"dead[ -]?time",
}
_LABEL = re.compile("|".join(f"(?P<{kind}>{names})" for kind, names in _NAMES.items()))
_BOTH = re.compile(r"(live|real)(?: ?time)? ?(?:/|&|and) ?(live|real) ?time(\D*)(.*)")
_VALUE = re.compile(r"-?\.?\d|\bpt?\d")
_PRESET = re.compile(r"\b(pre ?set|vorwahl|planned|requested|remaining)")
_LIMIT = re.compile(r"\b(set|limit|target|max|maximum)\W*$")  # Only beside the label: a target may be named.
_MARKED_PRESET = re.compile(r"[^(\[]*[(\[]preset[)\]]")
_OF_BACKGROUND = re.compile(r"\b(background|bk?g|bkgd|untergrund)\b")
_OF_ANOTHER = re.compile(r"\b(neutrons?|fast|input)\b")
_FILLERS = re.compile(
    r"in|of|is|was|the|total|elapsed|actual|measured|corrected|value|about|approx|duration"
    r"|detector|gamma|sample|spectrum|mm|ss"
)


class _Statement(NamedTuple):
    """A label, with the words that lead up to it, those between it and its value, and the value."""

    kind: str
    label: str
    before: str
    between: str
    value: str


def times_of(
    table: Table, column: int, spectra: Sequence[int], notices: list[str], *, background: bool
) -> tuple[float | None, float | None]:
    """Return the live and real time of `column`, one of the `spectra`. Unclear times are not used."""
    heading = list(_statements([table.names[column]], table.separator))
    lines = table.preamble[:_MOST_LINES]
    for name in (table.names[each] for each in spectra):
        if any(_statements([name], table.separator)):  # It holds for that column alone.
            lines = tuple(line.replace(name, "") for line in lines)
    shared = list(_statements(lines, table.separator))
    of_background = [each for each in shared if _OF_BACKGROUND.search(f"{each.before} {each.between}")]
    others = [each for each in shared if each not in of_background]
    if background and of_background:
        shared = of_background
    elif of_background and not others and len(spectra) == 1:
        notices.append("It states only a background's time, which is taken for its own.")
    else:
        shared = others
    place = spectra.index(column), len(spectra)

    def time(kind: str, notices: list[str]) -> float | None:
        own = [each for each in heading if each.kind == kind]
        found = own or [each for each in shared if each.kind == kind]
        return _single_duration(found, place, table.separator, notices)

    live, real = time("live", notices), time("real", notices)
    if live and real:
        return live, real
    measuring = time("measuring", [] if live else notices)  # Beside a live time, it is often a date.
    if measuring and not any(each.kind in ("live", "dead") for each in heading + shared):
        notices.append(f"It states no live time, so its measuring time, {measuring:g} s, is taken for that.")
        live = measuring
    return live, real or measuring


def _plain(line: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", line[:_LONGEST_LINE]).lower()


def _statements(lines: Sequence[str], separator: str) -> Iterator[_Statement]:
    in_presets = False
    for line, below in itertools.pairwise([*(_split_pair(_plain(line)) for line in lines), ""]):
        labels = list(_LABEL.finditer(line))
        if not labels and not _VALUE.search(line):  # A heading, such as [Presets].
            in_presets = words_of(line) in ("preset", "presets")
        stops = [label.start() for label in labels[1:]] + [len(line)]
        starts = [0] + [label.end() for label in labels]
        for label, start, stop in zip(labels, starts, stops, strict=False):
            # Brackets and earlier cells belong to the value before: "Real time 310 (preset), live time 300".
            before = re.split(r"[,;\t|()\[\]]|  ", line[start : label.start()])[-1]
            if in_presets or re.fullmatch(r"\W*presets?\W*", line[: labels[0].start()]):
                before = f"preset {before}"
            after = line[label.end() : stop]
            if not _VALUE.search(after):
                after = _value_below(line, label.start(), below, separator)
            if value := _VALUE.search(after):
                between, text = after[: value.start()], after[value.start() :]
                yield _Statement(str(label.lastgroup), label[0], before, between, text)


def _split_pair(line: str) -> str:
    """Turn "live/real time: 290/300" into a label for each value."""
    if not (both := _BOTH.search(line)):
        return line
    one, other, between, text = both.groups()
    values = text.split("/") if "/" in text else re.split(r"[,;]? +(?=\d)|[;\t]", text.strip())
    if len(values) != 2:
        return ""
    if (unit := re.search(r"[a-z]+\s*$", values[1])) and not re.search("[a-z]", values[0]):
        values[0] += unit[0]
    return f"{line[: both.start()]}{one} time{between}{values[0]}, {other} time{between}{values[1]}"


def _value_below(line: str, at: int, below: str, separator: str) -> str:
    """For a row of labels over a row of values: the rest of the label's cell, and the cell beneath it."""
    if _LABEL.search(below):
        return ""
    cells, values = ([row] if separator == " " else cells_of(row, separator) for row in (line, below))
    index = 0 if separator == " " else line.count(separator, 0, at)
    if index >= min(len(cells), len(values)) or not all(map(_VALUE.match, filter(None, values))):
        return ""
    labels = list(_LABEL.finditer(cells[index]))
    return f"{cells[index][labels[0].end() :]} {values[index]}" if len(labels) == 1 else ""


def _single_duration(
    statements: list[_Statement], place: tuple[int, int], separator: str, notices: list[str]
) -> float | None:
    """Return the duration that the statements agree on. Presets are not measurements, and are skipped."""
    lengths = []
    problems = []
    for each in statements:
        try:
            lengths.append(_seconds(each, _own_cell(each, place, separator), separator))
        except UnclearDuration as cause:
            problems.append(f"The {each.kind} time, {each.value.strip(' ,;)')[:30]!r}, is not used: {cause}.")
    if lengths and max(lengths) - min(lengths) > 0.01 * max(lengths):
        both = f"{min(lengths):g} s and {max(lengths):g} s"
        notices.append(f"The {statements[0].kind} time is not used: it is given as both {both}.")
        return None
    if lengths:
        return positive(lengths[0])
    notices += problems[:1]
    return None


def _own_cell(statement: _Statement, place: tuple[int, int], separator: str) -> str:
    """Return one spectrum's value from a row such as "Live time,300,600", with any unit after it."""
    index, count = place
    if separator not in statement.between or (separator == " " and count == 1):
        return statement.value
    opening = '"' if statement.between.endswith('"') else ""
    cells = [cell for cell in cells_of(opening + statement.value, separator) if cell]
    values = list(itertools.takewhile(_VALUE.match, cells))
    if len(values) < 2:
        return statement.value
    if len(values) != count:
        if separator in ", " and "." not in values[0]:  # The separator may stand within one number.
            return statement.value
        if count > 1:
            raise UnclearDuration("its row has not one value for each spectrum")
    return ";".join([values[index], *cells[len(values) :]])


def _seconds(statement: _Statement, value: str, separator: str) -> float:
    if another := _OF_ANOTHER.search(statement.before):
        raise UnclearDuration(f"it is marked {another[0]!r}")
    beside = (statement.before, statement.between)
    if any(_PRESET.search(it) or _LIMIT.search(it) for it in beside) or _MARKED_PRESET.match(value):
        raise UnclearDuration("it is a preset, and the measurement may have ended sooner")
    if re.search(r"[(\[][^)\]]*$", statement.between) and re.search(r"[)\]]\W+\d", value):
        raise UnclearDuration("its unit is not understood")
    may_be_start = statement.kind == "measuring" and not re.match("duration|total|elapsed", statement.label)
    if may_be_start and re.match(r"(0?[1-9]|1\d|2[0-3]):", value):
        raise UnclearDuration("it may be a time of day")
    words = re.findall(r"[^\W\d_]+|%", statement.between.replace("hh", "h").replace("mm:ss", "min"))
    for word in words:
        if not (written_unit_seconds(word) or _FILLERS.fullmatch(word) or _OF_BACKGROUND.match(word)):
            raise UnclearDuration(f"{word!r} is no unit of time")
    unit = next(filter(None, map(written_unit_seconds, words)), None)
    return parse_duration(value, unit, points_group=separator == ";" or ";" in statement.between)
