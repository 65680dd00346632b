"""Saving a spectrum with the calibration that is in use."""

import os
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path, errors_prefixed
from echolume.formats.spectra.records import check_counts
from echolume.formats.spectra.writing import SPECTRUM_SUFFIXES, save_spectrum
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import Request
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.known_source import as_datetime
from echolume.spectrum.nuclide_api import as_spectrum
from echolume.spectrum.tables import check_output


def write_spectrum(
    path: str | os.PathLike[str],
    spectrum: Spectrum | ArrayLike,
    *,
    calibration: Calibration | None = None,
    title: str | None = None,
    start: date | str | None = None,
) -> tuple[str, ...]:
    """Save a spectrum's counts, times, title and energy calibration. Return notices on what was not kept.

    Parameters
    ----------
    path : ends in .n42 or .spe. It may not be the spectrum's own file, nor a spectrum from another program.
    spectrum : a `Spectrum`, or its counts.
    calibration, title, start : each in place of the spectrum's own.
    """
    check_is_path(path)
    path = Path(path)
    spectrum = as_spectrum(spectrum)
    check_output(path, SPECTRUM_SUFFIXES, [spectrum.path])
    with errors_prefixed(str(path)):
        counts = np.asarray(spectrum.counts, float)
        check_counts(counts)
        axis = Request(spectrum=spectrum, calibration=calibration).axis
        edges = np.asarray(axis.edges, float) if axis else None
        if edges is not None and not (edges.shape == (len(counts) + 1,) and (np.diff(edges) > 0).all()):
            raise InputError("the spectrum's edges must rise, and be one more than its counts")
        saved = replace(
            spectrum,
            counts=counts,
            edges=edges,
            title=spectrum.title if title is None else str(title),
            start=as_datetime(start) or spectrum.start,
        )
    notices = save_spectrum(path, saved)
    if edges is None:
        notices.append("It has no energy calibration, so none was saved.")
    return tuple(notices)
