"""IEC 1455 (61455), the text format that Genie 2000 exports: 58 lines of header, then five counts a line."""

import re
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.spectra.calibrations import UnusableCalibration, fitted_edges, polynomial_edges
from echolume.formats.spectra.records import Record, counts_from_text, single_record
from echolume.formats.spectrum import MAX_CHANNELS, check_channel_count

_PREFIX = "A004"
_TIMES = 1
_POLYNOMIAL = 3
_POINTS = slice(10, 22)
_HEADER_LINES = 58
_INDEX_WIDTH = 6
_COUNT_WIDTH = 10
# A number that fills its field touches the next, so an exponent must end where another number can begin.
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?(?:\d{2,3}?(?=\d?\.|\D|$)|\d))?")


def read_records(path: Path) -> list[Record]:
    text = path.read_text(encoding="utf-8-sig", errors="replace").partition("\x1a")[0]
    if text.count("\n") > 2 * MAX_CHANNELS:
        raise InputError(f"its lines are past the limit of {MAX_CHANNELS:,} channels")
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith(_PREFIX):
            lines.append(line.removeprefix(_PREFIX)[:200].rstrip())
        elif line.strip():
            raise InputError(f"line {number} does not begin with {_PREFIX}, as those of IEC 1455 do")
    if len(lines) <= _HEADER_LINES:
        raise InputError("it is cut short: it ends before its counts")
    try:
        live, real, channels = _numbers(lines[_TIMES])
    except (UnusableCalibration, ValueError):
        raise InputError("its second line is not a live time, a real time and a number of channels") from None
    check_channel_count(int(channels))
    first, counts = _counts(lines[_HEADER_LINES:], int(channels))
    stored = {
        "its coefficients": lambda bounds: polynomial_edges(_numbers(lines[_POLYNOMIAL]), bounds),
        "its list of peaks": lambda bounds: fitted_edges(_points(lines[_POINTS]), bounds),
    }
    return single_record(counts, first, stored, positive(live), positive(real))


def _numbers(line: str) -> list[float]:
    line = line.upper().replace(",", ".").replace("D", "E")
    if _NUMBER.sub("", line).strip():
        raise UnusableCalibration("holds something that is no number")
    return [float(number) for number in _NUMBER.findall(line)]


def _points(lines: list[str]) -> np.ndarray:
    """Return rows of (channel, energy). The file has each energy before its channel."""
    numbers = [number for line in lines for number in _numbers(line)]
    if len(numbers) % 2:
        raise UnusableCalibration("has an energy without a channel")
    return np.reshape(numbers, (-1, 2))[:, ::-1]


def _counts(lines: list[str], channels: int) -> tuple[int, np.ndarray]:
    """Return the first channel and the counts. A line starts with its channel; zeros may pad the last."""
    first = 0
    words: list[str] = []
    for line in filter(None, lines):
        index, *cells = line.split()
        if max(map(len, [index, *cells])) > _COUNT_WIDTH:  # A count of ten digits touches the one before.
            index = line[:_INDEX_WIDTH].strip()
            cells = [line[at : at + _COUNT_WIDTH] for at in range(_INDEX_WIDTH, len(line), _COUNT_WIDTH)]
        if not words and index.isdecimal():
            first = int(index)
        if not index.isdecimal() or int(index) != first + len(words):
            raise InputError(f"a line starts at {index!r}, where channel {first + len(words)} belongs")
        words += cells
    if len(words) < channels:
        raise InputError(f"it is cut short: it has {len(words):,} of its {channels:,} channels")
    if any(word.strip(" 0.") for word in words[channels:]):
        raise InputError(f"it declares {channels:,} channels and holds {len(words):,}")
    return first, counts_from_text(" ".join(words[:channels]))
