"""Peaks and curves as CSV tables."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from echolume.errors import EcholumeError, InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.spectra.reading import read_spectrum
from echolume.formats.staging import check_target
from echolume.spectrum.analysis import Analysis

VERSION = 1
PEAK_COLUMNS = (
    *("file", "record", "channel", "channel_error", "energy_keV", "energy_error_keV", "area", "area_error"),
    *("rate_cps", "rate_error_cps", "fwhm_channels", "fwhm_keV", "nuclide", "line_keV", "alternatives"),
    "version",
)
CURVE_COLUMNS = (
    *("file", "channel", "energy_keV", "counts", "unfolded", "continuum", "background", "refolded"),
    *("residual", "version"),
)

Row = dict[str, object]


def check_output(path: Path, suffixes: Sequence[str], inputs: Iterable[Path | None] = ()) -> None:
    """Raise `InputError` if writing to `path` would overwrite an input or any other spectrum."""
    check_target(path, suffixes, inputs)
    with errors_prefixed(str(path)):
        if path.is_file() and _holds_spectrum(path):
            raise InputError("it holds a spectrum, and is not replaced; choose another name")


def _holds_spectrum(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if tuple(file.readline(1000).strip().split(",")) in (PEAK_COLUMNS, CURVE_COLUMNS):
            return False
    with contextlib.suppress(EcholumeError):
        return bool(read_spectrum(path))
    return False


def peak_rows(analysis: Analysis, title: str = "") -> Iterator[Row]:
    """Yield a row for each peak. `title` replaces the spectrum's name."""
    spectrum = analysis.request.spectrum
    for peak in analysis.peaks:
        best, *others = peak.suggestions or (None,)
        yield {
            "file": title or spectrum.name,
            "record": spectrum.record,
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
            "version": VERSION,
        }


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
