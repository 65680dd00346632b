"""Peaks and curves as CSV tables."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import EcholumeError, InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.spectra.reading import read_spectrum
from echolume.formats.staging import check_target
from echolume.formats.tables.spreadsheet import write_rows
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

Row = dict[str, Any]


def check_output(path: Path, suffixes: Sequence[str], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a name that would cost the user an input or any other measurement."""
    check_target(path, suffixes, inputs)
    with errors_prefixed(os.fspath(path)):
        if path.is_file() and _is_measurement(path):
            raise InputError("it holds a spectrum, and is not replaced; choose another name")


def _is_measurement(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if tuple(file.readline(1000).strip().split(",")) in (PEAK_COLUMNS, CURVE_COLUMNS):
            return False
    with contextlib.suppress(EcholumeError):
        return bool(read_spectrum(path))
    return False


def peak_rows(analysis: Analysis, title: str = "") -> Iterator[Row]:
    """`title` stands in for the spectrum's name."""
    spectrum = analysis.request.spectrum
    for finding in analysis.findings:
        peak, (best, *others) = finding.peak, finding.suggestions or (None,)
        yield {
            "file": title or spectrum.name,
            "record": spectrum.record,
            "channel": peak.position,
            "channel_error": peak.position_error,
            "energy_keV": finding.energy,
            "energy_error_keV": finding.energy_error,
            "area": peak.area,
            "area_error": peak.area_error,
            "rate_cps": peak.rate,
            "rate_error_cps": peak.rate_error,
            "fwhm_channels": peak.fwhm,
            "fwhm_keV": finding.fwhm,
            "nuclide": best and best.nuclide,
            "line_keV": best and best.energy,
            "alternatives": "; ".join(map(str, others)),
            "version": VERSION,
        }


def curve_rows(analysis: Analysis, title: str = "") -> Iterator[Row]:
    """Outside the range that was unfolded, a row has only its counts."""
    spectrum, axis, unfolding = analysis.request.spectrum, analysis.request.axis, analysis.unfolding
    channels = np.arange(len(spectrum.counts))
    energies = axis.energy(channels).tolist() if axis else [None] * len(channels)
    curves = (
        analysis.lines,
        unfolding.continuum,
        unfolding.background,
        unfolding.refolded,
        unfolding.residuals,
    )
    first, last = unfolding.channels
    for channel, (count, *values) in enumerate(np.column_stack([spectrum.counts, *curves]).tolist()):
        row = {"file": title or spectrum.name, "channel": channel, "energy_keV": energies[channel]}
        row |= {"counts": int(count) if count.is_integer() else count, "version": VERSION}
        yield row | dict(zip(CURVE_COLUMNS[4:9], values, strict=True)) if first <= channel <= last else row


def write_peaks(path: str | os.PathLike[str], analysis: Analysis) -> None:
    """Write a row for each peak. The file appears whole or not at all."""
    check_output(Path(path), [".csv"], [analysis.request.spectrum.path])
    write_rows(Path(path), PEAK_COLUMNS, peak_rows(analysis))


def write_curves(path: str | os.PathLike[str], analysis: Analysis) -> None:
    """Write a row for each channel. The file appears whole or not at all."""
    check_output(Path(path), [".csv"], [analysis.request.spectrum.path])
    write_rows(Path(path), CURVE_COLUMNS, curve_rows(analysis))
