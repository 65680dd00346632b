"""Calibrating a gamma spectrum, and identifying its nuclides."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import Analysis, NoWidths, Request, analyse
from echolume.spectrum.calibration import Calibration, Draft, Point, point_near
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.identity import Identification, PeakName
from echolume.spectrum.inputs import checked_counts
from echolume.spectrum.nuclides import line_from_text
from echolume.spectrum.settings import UnfoldSettings


def calibrate(
    spectrum: Spectrum | ArrayLike,
    lines: Iterable[tuple[float, float | str]],
    *,
    unit: str = "channel",
    degree: int | None = None,
    refine: bool = True,
    fwhm: str = "",
) -> Calibration:
    """Fit an energy calibration to peaks whose lines are known.

    Parameters
    ----------
    spectrum : a `Spectrum`, or its counts.
    lines : pairs of where a peak is, and its line: keV, or text such as "Cs-137" or "Co-60 1173".
    unit : "channel", or "keV" if the places are energies in the calibration that the file came with.
    degree : 1 or 2. Unless given, four or more lines give a parabola. One line sets only the gain.
    refine : whether to fit the peak near each place. If false, the places are taken as exact.
    fwhm : as in `analyse_spectrum`.

    Examples
    --------
    >>> x = np.arange(1024)
    >>> counts = 50 + 2000 * sum(np.exp(-2.773 * ((x - line) / 12) ** 2) for line in (325.8, 725.4))
    >>> calibration = calibrate(counts, [(320, "Cs-137"), (730, "K-40")])
    >>> [round(coefficient, 1) for coefficient in calibration.energy]
    [10.1, 2.0]
    """
    spectrum = as_spectrum(spectrum)
    if unit not in ("channel", "keV"):
        raise InputError(f'unit must be "channel" or "keV", not {unit!r}')
    if degree not in (None, 1, 2):
        raise InputError(f"degree must be 1 or 2, not {degree!r}")
    given = [_given_point(pair, spectrum, unit) for pair in _pairs(lines, "lines", '[(331, "Cs-137")]')]
    if not given:
        raise InputError("a calibration needs at least one line")
    if refine:
        try:
            peaks = analyse(Request(spectrum=spectrum, fwhm=fwhm)).peaks
        except NoWidths:
            peaks = ()
        given = [
            replace(point_near(spectrum.counts, point.channel, peaks), energy=point.energy, label=point.label)
            for point in given
        ]
    points = tuple(sorted(given, key=lambda point: point.channel))
    calibration = Draft(points=points, degree=degree).fitted(spectrum)
    assert calibration
    return calibration


def analyse_spectrum(
    spectrum: Spectrum | ArrayLike,
    *,
    calibration: Calibration | None = None,
    background: Spectrum | ArrayLike | None = None,
    background_scale: float | None = None,
    fwhm: str = "",
    edits: PeakEdits | None = None,
    names: Iterable[tuple[float, str]] = (),
    backend: str = "auto",
    **settings: Any,
) -> Analysis:
    """Find a spectrum's peaks, and give them their energies and names, as the Spectrum tab does.

    Parameters
    ----------
    spectrum, background : each a `Spectrum`, or its counts.
    calibration : from `calibrate`. Unless given, the file's is used. Without either, peaks have no energies.
    background_scale : what the background is multiplied by. Unless given, the ratio of the live times.
    fwhm : the peaks' width as text, such as "7%" or "12@300". Unless given, it is estimated.
    edits : peaks to add, delete and merge.
    names : pairs of a peak's channel and your own name for it.
    settings : the fields of `UnfoldSettings`.

    Examples
    --------
    >>> x = np.arange(1024)
    >>> counts = 50 + 2000 * sum(np.exp(-2.773 * ((x - line) / 12) ** 2) for line in (586.6, 666.2))
    >>> analysis = analyse_spectrum(counts, calibration=Calibration(channels=1024, energy=(0, 2)))
    >>> [(round(peak.energy), str(peak.label)) for peak in analysis.peaks]
    [(1173, 'Co-60 1173.23'), (1332, 'Co-60 1332.49')]
    """
    if not isinstance(calibration, Calibration | None):
        raise InputError(f"calibration must be a Calibration, as calibrate gives, not {calibration!r}")
    if not isinstance(fwhm, str):
        fwhm = str(fwhm)
    pairs = _pairs(names, "names", '[(331, "Cs-137")]')
    request = Request(
        spectrum=as_spectrum(spectrum),
        settings=UnfoldSettings().changed(**settings),
        calibration=calibration,
        fwhm=fwhm,
        background=None if background is None else as_spectrum(background, "background"),
        background_scale=background_scale,
        edits=edits or PeakEdits(),
        names=tuple(PeakName(channel, " ".join(str(text).split())) for channel, text in pairs),
    )
    return analyse(request, backend=backend)


def identify(spectrum: Spectrum | ArrayLike, **options: Any) -> Identification:
    """Name the nuclides in a spectrum, each with a confidence and its lines found and missing.

    The options are those of `analyse_spectrum`, whose result also has the peaks that the lines refer to.

    Examples
    --------
    >>> x = np.arange(1024)
    >>> counts = 50 + 2000 * sum(np.exp(-2.773 * ((x - line) / 12) ** 2) for line in (586.6, 666.2))
    >>> (cobalt,) = identify(counts, calibration=Calibration(channels=1024, energy=(0, 2))).nuclides
    >>> cobalt.name, cobalt.confidence > 0.9, [match.line.energy for match in cobalt.found]
    ('Co-60', True, [1173.23, 1332.49])
    """
    analysis = analyse_spectrum(spectrum, **options)
    if analysis.request.axis is None:
        raise InputError("the spectrum has no energy calibration; give one from calibrate")
    return analysis.identification


def as_spectrum(given: Spectrum | ArrayLike, name: str = "counts") -> Spectrum:
    """Return a spectrum as it is, or make one of bare counts, which errors call `name`."""
    if isinstance(given, Spectrum):
        return given
    return Spectrum(counts=np.asarray(checked_counts(given, name, batch=False), float))


def _pairs(given: Any, name: str, example: str) -> list[tuple[float, Any]]:
    try:
        pairs = [
            (float(place), other) for place, other in (given.items() if isinstance(given, dict) else given)
        ]
    except (TypeError, ValueError):
        raise InputError(f"{name} must be pairs, such as {example}") from None
    return pairs


def _given_point(pair: tuple[float, float | str], spectrum: Spectrum, unit: str) -> Point:
    place, line = pair
    if unit == "keV":
        if spectrum.edges is None:
            raise InputError("the spectrum has no energy calibration, so give the peaks' channels")
        low, high = spectrum.edges[[0, -1]]
    else:
        low, high = 0, len(spectrum.counts) - 1
    if not low <= place <= high:
        raise InputError(f"the spectrum spans {low:.0f} to {high:.0f}, so it has no peak at {place:g}")
    if unit == "keV" and spectrum.edges is not None:
        place = max(float(EnergyAxis(spectrum.edges).channel(place)), 0)
    energy, label = (float(line), "") if isinstance(line, Real) else line_from_text(str(line))
    return Point(channel=place, energy=energy, label=label)
