"""The IAEA's SPE text files, as ORTEC and others write them.

SandiaSpecUtils ignores their first channel, their unit of energy and their decimal commas.
"""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import misspelling_notices, positive
from echolume.formats.memory import check_fits
from echolume.formats.spectra import calibrations
from echolume.formats.spectra.calibrations import Calibration, UnusableCalibration
from echolume.formats.spectra.records import KEV_IN, Record, counts_from_text, start_from_text
from echolume.formats.spectrum import MAX_CHANNELS, Spectrum

Fields = dict[str, str]

_FIELD = re.compile(r"(?m)^[ \t]*\$([A-Za-z_][^:\n]{0,40}+)(?::|$)")
_UNIT = re.compile(r"(?<=[\d\s])[(\[]?(?![eEdD][-+]?\d)([^\W\d_]\S*?)[)\]]?\Z")
_USUAL = ("MEAS_TIM", "MCA_CAL", "ENER_FIT")
_POINTS = ("ENER_TABLE", "ENER_DATA_X", "MCA_CAL_DATA", "ENER_DATA")
_COPIES = 40  # Reading takes this many times the file's size, if it is all short fields.


def read_records(path: Path) -> list[Record]:
    check_fits(_COPIES * path.stat().st_size, "reading it")
    text = path.read_text(encoding="utf-8-sig", errors="replace").partition("\x1a")[0].rstrip("\0")
    records = [_record(number, fields) for number, fields in enumerate(_split_records(text), 1)]
    if not records:
        raise InputError("it has no $DATA block")
    return records


def _split_records(text: str) -> Iterator[Fields]:
    """Yield the records. One ends at $ENDRECORD or, in joined files, where its first field comes again."""
    parts = _FIELD.split(re.sub(r"(?m)^END\s*\Z", "", text))
    names = [name.strip().upper() for name in parts[1::2]]
    remaining = names.count("DATA")
    fields: Fields = {}
    for name, content in zip(names, parts[2::2], strict=True):
        if remaining and "DATA" in fields and name in ("ENDRECORD", "DATA", names[0]):
            yield fields
            fields = {}
        fields[name] = content.strip()
        remaining -= name == "DATA"
    if "DATA" in fields:
        yield fields


def _record(number: int, fields: Fields) -> Record:
    title = " ".join(fields.get("SPEC_ID", "")[:80].split())
    label = f"Sample {number}, {title}" if title else f"Sample {number}"
    return Record(label, functools.partial(_spectrum, fields))


def _spectrum(fields: Fields) -> Spectrum:
    notices = misspelling_notices(fields, (f"${name}" for name in _USUAL if name not in fields))
    first, counts = _counts(fields["DATA"], notices)
    bounds = calibrations.bounds_of(first, len(counts), notices)
    edges = calibrations.first_usable(_calibrations(fields, bounds), notices)
    if edges is not None and "NON_LINEAR_DEVIATIONS" in fields:
        corrected = functools.partial(_with_deviations, edges, fields["NON_LINEAR_DEVIATIONS"])
        deviated = calibrations.first_usable({"$NON_LINEAR_DEVIATIONS": corrected}, notices)
        edges = edges if deviated is None else deviated
    live, real = _times(fields.get("MEAS_TIM", ""), notices)
    fwhm = _widths(fields.get("SHAPE_CAL", ""), bounds)
    return Spectrum(
        counts=counts,
        edges=edges,
        fwhm=fwhm,
        live_time=live,
        real_time=real,
        start=start_from_text(fields.get("DATE_MEA", "")),
        title=" ".join(fields.get("SPEC_ID", "")[:1000].split()),
        notices=tuple(notices),
    )


def _counts(block: str, notices: list[str]) -> tuple[int, np.ndarray]:
    span = re.match(r"(\d{1,12})[ \t,]+(\d{1,12})\b", block)
    if span is None:
        raise InputError("its $DATA block does not start with its first and last channel")
    counts = counts_from_text(block[span.end() :])
    first, last = map(int, span.groups())
    declared = last - first + 1
    # Some programs give the number of channels in place of the last.
    if len(counts) == declared or (len(counts) == last and first == 0 and last.bit_count() == 1):
        return first, counts
    if len(counts) < declared:
        raise InputError(f"it is cut short: it has {len(counts):,} of its {declared:,} channels")
    notices.append(f"It declares channels {first} to {last}, but holds {len(counts):,}. All are used.")
    return first, counts


def _numbers(text: str) -> np.ndarray:
    """Parse numbers. A comma is a decimal mark, unless they have points or nothing else separates them."""
    words = []
    for line in text.upper().replace("D", "E").splitlines()[: MAX_CHANNELS + 2]:
        decimal = "." not in line and re.search(r"\d[ \t;]+[-+\d]", line)
        words += line.replace(",", "." if decimal else " ").replace(";", " ").split()
    try:
        return np.array(words, float)
    except ValueError:
        raise UnusableCalibration("holds something that is no number") from None


def _counted_numbers(text: str, each: int = 1) -> np.ndarray:
    """Return the numbers that follow a line with how many entries there are."""
    declared, _, rest = text.strip().partition("\n")
    if declared and not re.fullmatch(r"\d{1,9}\s*", declared):
        raise UnusableCalibration("does not start with how many entries it has")
    numbers = _numbers(rest)
    if len(numbers) < each * int(declared or 0) or len(numbers) % each:
        raise UnusableCalibration("has fewer numbers than it declares")
    return numbers


def _times(text: str, notices: list[str]) -> tuple[float | None, float | None]:
    with contextlib.suppress(UnusableCalibration):
        times = [positive(time) for time in _numbers(text)]
        if len(times) <= 2:
            live, real = [*times, None, None][:2]
            return live, real
    notices.append(f"$MEAS_TIM, {text[:40]!r}, is not a live and a real time in seconds, so it is not used.")
    return None, None


def _widths(text: str, bounds: np.ndarray) -> np.ndarray | None:
    try:
        return calibrations.polynomial_widths(_counted_numbers(text), bounds)
    except UnusableCalibration:
        return None


def _calibrations(fields: Fields, bounds: np.ndarray) -> dict[str, Calibration]:
    """Return the calibrations, best first. $ENER_FIT is usually $MCA_CAL, rounded and cut to a line."""
    full, unit = _without_unit(fields.get("MCA_CAL", ""), "keV")
    line, line_unit = _without_unit(fields.get("ENER_FIT", ""), unit)

    def from_full() -> np.ndarray | None:
        return calibrations.polynomial_edges(_counted_numbers(full) * _kev_in(unit), bounds)

    def from_line() -> np.ndarray | None:
        terms = _numbers(line)
        if not terms.any() or _is_start_of(terms, full):
            return None
        return calibrations.polynomial_edges(terms * _kev_in(line_unit), bounds)

    found: dict[str, Calibration] = {"$MCA_CAL": from_full, "$ENER_FIT": from_line}
    for name in _POINTS:
        found[f"${name}"] = functools.partial(_from_points, fields.get(name, ""), bounds)
    xia = fields.get("GAIN_OFFSET_XIA", "")
    found["$GAIN_OFFSET_XIA"] = lambda: calibrations.polynomial_edges(_numbers(xia), bounds)
    found["$IDENTIFY_PARAMETER"] = lambda: _from_identify(fields.get("IDENTIFY_PARAMETER", ""), bounds)
    return found


def _without_unit(text: str, usual: str) -> tuple[str, str]:
    unit = _UNIT.search(text, max(len(text) - 20, 0))
    return (text[: unit.start()], unit[1]) if unit else (text, usual)


def _kev_in(unit: str) -> float:
    if unit.lower() not in KEV_IN:
        raise UnusableCalibration(f"is in {unit!r}, which is no unit of energy")
    return KEV_IN[unit.lower()]


def _is_start_of(line: np.ndarray, full: str) -> bool:
    try:
        terms = _counted_numbers(full)[: len(line)]
    except UnusableCalibration:
        return False
    return bool(terms.any()) and terms.shape == line.shape and np.allclose(terms, line, rtol=1e-4, atol=1e-6)


def _from_points(text: str, bounds: np.ndarray) -> np.ndarray | None:
    """Return edges from a few peaks, or from a row for each channel. With one row more, those are edges."""
    text, unit = _without_unit(text, "keV")
    points = _counted_numbers(text, 2).reshape(-1, 2) * (1, _kev_in(unit))
    if len(points) in (len(bounds) - 1, len(bounds)) and (np.diff(points[:, 0]) == 1).all():
        return points[:, 1] if len(points) == len(bounds) else calibrations.edges_around(points[:, 1])
    return calibrations.fitted_edges(points, bounds)


def _from_identify(text: str, bounds: np.ndarray) -> np.ndarray | None:
    """Return edges from the Identify program's coefficients, each named in German on the line above."""
    names = ("Offset", "Steigung", "Quadrat")
    found = (re.search(rf"(?i)Energieeichung_{name}.*\n(.*)", text) for name in names)
    terms = _numbers(" ".join(term[1] if term else "0" for term in found))
    return calibrations.polynomial_edges(terms, bounds)


def _with_deviations(edges: np.ndarray, text: str) -> np.ndarray | None:
    """Apply GADRAS's deviation pairs: a true energy, and how far below it the polynomial falls."""
    from scipy.interpolate import CubicSpline

    pairs = _counted_numbers(text, 2).reshape(-1, 2)
    if not pairs[:, 1].any():
        return None
    energies, offsets = pairs[pairs[:, 0].argsort()].T
    if len(pairs) == 1:
        raise UnusableCalibration("has only one point")
    knots = calibrations.check_rising(energies - offsets)
    spline = CubicSpline(knots, offsets, bc_type=("natural", "clamped"))
    return edges + spline(edges.clip(knots[0], knots[-1]))
