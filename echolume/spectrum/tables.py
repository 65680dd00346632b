"""Peaks, nuclides, regions and curves as CSV tables."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from echolume.errors import EcholumeError, InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.spectra.polynomial import fit_polynomial
from echolume.formats.spectra.reading import read_spectrum
from echolume.formats.spectra.writing import is_own_spectrum
from echolume.formats.staging import check_target
from echolume.spectrum.activity import Activities, Activity
from echolume.spectrum.analysis import Analysis, Request
from echolume.spectrum.background import matched_background
from echolume.spectrum.identity import LineMatch
from echolume.spectrum.regions import RegionSum

VERSION = 1
PEAKS_VERSION = 2
_MEASUREMENT_COLUMNS = (
    *("live_time_s", "real_time_s", "start", "calibration", "calibration_keV"),
    *("background_file", "background_record", "background_live_time_s", "background_scale"),
)
_ANALYSIS_COLUMNS = (*_MEASUREMENT_COLUMNS, "widths", "settings", "edits", "efficiency_curve")
_ACTIVITY_COLUMNS = ("activity_Bq", "activity_error_Bq", "activity_note")
_PEAK_COLUMNS_1 = (
    *("file", "record", "channel", "channel_error", "energy_keV", "energy_error_keV", "area", "area_error"),
    *("rate_cps", "rate_error_cps", "fwhm_channels", "fwhm_keV", "nuclide", "line_keV", "alternatives"),
    "version",
)
PEAK_COLUMNS = (
    *_PEAK_COLUMNS_1,
    *("kind", "label", "confidence", "origin", "named_by", "calibration_error_keV", "area_model_error"),
    *("efficiency", "efficiency_error", *_ACTIVITY_COLUMNS, *_ANALYSIS_COLUMNS),
)
NUCLIDE_COLUMNS = (
    *("file", "record", "nuclide", "confidence", "chain", *_ACTIVITY_COLUMNS),
    *("lines_found_keV", "lines_missing_keV", "alternatives", *_ANALYSIS_COLUMNS, "version"),
)
# Each column's attribute of `RegionSum`.
_REGION_VALUES = {
    "first_channel": "first",
    "last_channel": "last",
    "low_keV": "low_kev",
    "high_keV": "high_kev",
    "side_channels": "side",
    **{
        name + end: name + end
        for name in ("gross", "background", "continuum", "net")
        for end in ("", "_error")
    },
    "rate_cps": "rate",
    "rate_error_cps": "rate_error",
    "centroid_channel": "centroid",
    "centroid_error_channels": "centroid_error",
    "centroid_keV": "energy",
    "centroid_error_keV": "energy_error",
    "calibration_error_keV": "calibration_error",
}
REGION_COLUMNS = ("file", "record", *_REGION_VALUES, "note", *_MEASUREMENT_COLUMNS, "version")
CURVE_COLUMNS = (
    *("file", "channel", "energy_keV", "counts", "unfolded", "continuum", "background", "refolded"),
    *("residual", "version"),
)

Row = dict[str, object]


def check_output(path: Path, suffixes: Sequence[str], inputs: Iterable[Path | None] = ()) -> None:
    """Raise `InputError` if writing to `path` would overwrite an input, or a spectrum from elsewhere."""
    check_target(path, suffixes, inputs)
    with errors_prefixed(str(path)):
        if path.is_file() and not is_own_spectrum(path) and _holds_spectrum(path):
            raise InputError("it holds a spectrum, and is not replaced; choose another name")


def _holds_spectrum(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        heading = tuple(file.readline(2000).strip().split(","))
    if heading in (_PEAK_COLUMNS_1, PEAK_COLUMNS, NUCLIDE_COLUMNS, REGION_COLUMNS, CURVE_COLUMNS):
        return False
    with contextlib.suppress(EcholumeError):
        return bool(read_spectrum(path))
    return False


def peak_rows(analysis: Analysis, title: str = "", activities: Activities | None = None) -> Iterator[Row]:
    """Yield a row for each peak. `title` replaces the spectrum's name."""
    common = _analysis_cells(analysis, title, activities)
    confidences = {nuclide.name: nuclide.confidence for nuclide in analysis.identification.nuclides}
    named = analysis.request.names
    for index, peak in enumerate(analysis.peaks):
        best, *others = peak.suggestions or (None,)
        label = peak.label
        author = "program" if str(label) else ""
        if analysis.request.named(peak, "").names != tuple(sorted(named)):
            author = "user"
        row = common | {
            "channel": peak.position,
            "channel_error": peak.position_error,
            "energy_keV": peak.energy,
            "energy_error_keV": peak.energy_error,
            "area": peak.area,
            "area_error": peak.area_error,
            "rate_cps": peak.rate,
            "rate_error_cps": peak.rate_error,
            "fwhm_channels": peak.fwhm,
            "fwhm_keV": peak.fwhm_kev,
            "nuclide": best and best.nuclide,
            "line_keV": best and best.energy,
            "alternatives": "; ".join(map(str, others)),
            "version": PEAKS_VERSION,
            "kind": label.kind,
            "label": str(label),
            "confidence": confidences.get(label.lines[0].nuclide) if label.lines else None,
            "origin": peak.origin,
            "named_by": author,
            "calibration_error_keV": peak.calibration_error,
            "area_model_error": peak.area_model_error,
        }
        if activities:
            row |= _activity_cells(activities.peaks[index])
            energy = (label.lines[0].energy if label.lines else peak.energy) or 0
            row["efficiency"] = float(activities.efficiency.at(energy))
            row["efficiency_error"] = float(activities.efficiency.error_at(energy))
        yield row


def nuclide_rows(analysis: Analysis, title: str = "", activities: Activities | None = None) -> Iterator[Row]:
    """Yield a row for each nuclide that was identified."""

    def listed(matches: Iterable[LineMatch]) -> str:
        return "; ".join(f"{match.line.energy:g} keV" for match in matches)

    common = _analysis_cells(analysis, title, activities)
    for nuclide in analysis.identification.nuclides:
        row = common | {
            "nuclide": nuclide.name,
            "confidence": nuclide.confidence,
            "chain": nuclide.chain,
            "lines_found_keV": listed(nuclide.found),
            "lines_missing_keV": listed(nuclide.missing),
            "alternatives": "; ".join(nuclide.alternatives),
            "version": VERSION,
        }
        yield row | _activity_cells(activities.nuclides[nuclide.name]) if activities else row


def region_rows(request: Request, sums: Iterable[RegionSum], title: str = "") -> Iterator[Row]:
    """Yield a row for each region that was summed with this request."""
    _, scale = matched_background(request.spectrum, request.background, request.background_scale, [])
    common = _measurement_cells(request, title, scale)
    for region in sums:
        values = {column: getattr(region, name) for column, name in _REGION_VALUES.items()}
        yield common | values | {"note": _without_commas(" ".join(region.notices)), "version": VERSION}


def _activity_cells(activity: Activity) -> Row:
    return dict(
        zip(_ACTIVITY_COLUMNS, (activity.value, activity.error, _without_commas(activity.note)), strict=True)
    )


def _measurement_cells(request: Request, title: str, background_scale: float) -> Row:
    spectrum = request.spectrum
    cells: Row = {
        "file": title or spectrum.name,
        "record": spectrum.record,
        "live_time_s": spectrum.live_time,
        "real_time_s": spectrum.real_time,
        "start": spectrum.start and spectrum.start.isoformat(timespec="seconds"),
        "calibration": "none",
    }
    if request.calibration and request.calibration.energy:
        cells |= {"calibration": "user", "calibration_keV": _coefficients(request.calibration.energy)}
    elif spectrum.edges is not None:
        polynomial = fit_polynomial(spectrum.edges)
        cells["calibration"] = "file" if polynomial.exact else "file (approximated)"
        cells["calibration_keV"] = _coefficients(polynomial.at_centres)
    if background := request.background:
        cells["background_file"] = background.name
        cells["background_record"] = background.record
        cells["background_live_time_s"] = background.live_time
        cells["background_scale"] = float(background_scale)
    return cells


def _analysis_cells(analysis: Analysis, title: str, activities: Activities | None) -> Row:
    request = analysis.request
    widths = analysis.widths
    edits = (f"{action} {' '.join(f'{x:.2f}' for x in channels)}" for action, channels in request.edits.steps)
    return _measurement_cells(request, title, analysis.background_scale) | {
        "widths": _named_values(dataclasses.asdict(widths)) if widths else "response matrix",
        "settings": _named_values(dataclasses.asdict(request.settings) | {"fwhm": request.fwhm or None}),
        "edits": "; ".join(edits),
        "efficiency_curve": _without_commas(str(activities.efficiency)) if activities else "",
    }


def _coefficients(terms: Iterable[float]) -> str:
    return _named_values({f"c{power}": term for power, term in enumerate(terms)})


def _named_values(values: Mapping[str, object]) -> str:
    def text(value: object) -> str:
        if isinstance(value, tuple):
            return " ".join(map(text, value))
        if isinstance(value, float):
            return f"{value:.10g}"
        return "auto" if value is None else str(value)

    return "; ".join(f"{name}={text(value)}" for name, value in values.items())


def _without_commas(text: str) -> str:
    """Scripts such as NumPy's `genfromtxt` split at every comma, even within quotes."""
    return text.replace(", ", "; ")


def curve_rows(analysis: Analysis, title: str = "") -> Iterator[Row]:
    """Yield a row for each channel. Outside the range that was unfolded, a row has only its counts."""
    spectrum = analysis.request.spectrum
    axis = analysis.request.axis
    result = analysis.unfolding
    channels = np.arange(len(spectrum.counts))
    energies = axis.energy(channels).tolist() if axis else [None] * len(channels)
    curves = [analysis.lines, result.continuum, result.background, result.refolded, result.residuals]
    first, last = result.channels
    for channel, (count, *values) in enumerate(np.column_stack([spectrum.counts, *curves]).tolist()):
        row: Row = {"file": title or spectrum.name, "channel": channel, "energy_keV": energies[channel]}
        row |= {"counts": int(count) if count.is_integer() else count, "version": VERSION}
        if first <= channel <= last:
            row.update(zip(CURVE_COLUMNS[4:9], values, strict=True))
        yield row
