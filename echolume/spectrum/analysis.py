"""From a spectrum and the user's choices to calibrated peaks. The command and the tab both use this."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.api import unfold
from echolume.spectrum.background import matched_background
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.deviation import Deviation
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.energy_axis import ColumnAxis, EnergyAxis
from echolume.spectrum.identification import calibrated_on, identify_peaks, suggestions
from echolume.spectrum.identity import Identification, Label, PeakName
from echolume.spectrum.labelling import users_label
from echolume.spectrum.nuclides import Line
from echolume.spectrum.observed import Observed
from echolume.spectrum.result import Listener, Peak, Unfolding
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.width_search import estimate_widths
from echolume.spectrum.width_text import widths_from_text
from echolume.spectrum.widths import WidthModel

_SAME_PEAK = 0.3  # Of its FWHM.


class NoWidths(InputError):
    """The peaks' width cannot be estimated, so the user must give it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """What to unfold, and how.

    The peaks' shape comes from the first available of: `response`, `fwhm` (as in "7%" or "12@300"), the
    calibration's widths, an estimate, and the widths in the file, which are often stale. Without
    `background_scale`, the live times give the scale. `edits` and `names` are the user's own, for peaks.
    """

    spectrum: Spectrum
    settings: UnfoldSettings = field(default_factory=UnfoldSettings)
    calibration: Calibration | None = None
    fwhm: str = ""
    response: np.ndarray | None = None
    background: Spectrum | None = None
    background_scale: float | None = None
    edits: PeakEdits = field(default_factory=PeakEdits)
    names: tuple[PeakName, ...] = ()

    def __post_init__(self) -> None:
        channels = len(self.spectrum.counts)
        expected = self.calibration.channels if self.calibration else channels
        if channels != expected:
            raise InputError(f"it has {channels:,} channels, and the calibration is for {expected:,}")

    def changed(self, **changes: Any) -> Self:
        return replace(self, **changes)

    @property
    def axis(self) -> EnergyAxis | None:
        """The user's calibration, or else the file's."""
        if self.calibration and (fitted := self.calibration.axis):
            return fitted
        return None if self.spectrum.edges is None else EnergyAxis(self.spectrum.edges)

    def named(self, peak: Peak, text: str) -> Self:
        """Return the same request with the user's name for a peak. An empty name restores the program's."""
        names = [name for name in self.names if abs(name.channel - peak.position) > _SAME_PEAK * peak.fwhm]
        if text := " ".join(text.split()):
            names.append(PeakName(peak.position, text))
        return self.changed(names=tuple(sorted(names)))

    def between(self, low: float, high: float) -> Self:
        """Return the same request for a range in keV."""
        if (axis := self.axis) is None:
            raise InputError("it has no energy calibration, so give the range in channels")
        start, end = axis.edges[[0, -1]]
        if not (low < high and low < end and high > start):
            raise InputError(f"it spans {start:.0f} to {end:.0f} keV, not {low:g} to {high:g}")
        return self.changed(settings=self.settings.changed(channels=(axis.channel(low), axis.channel(high))))


@dataclass(frozen=True, kw_only=True)
class CalibratedPeak(Peak):
    """A peak in channels, with its values in keV if known.

    Attributes
    ----------
    energy_error : 1σ. It includes `calibration_error`, which neighbouring peaks share.
    label : what the peak is.
    suggestions : the label's main line, and then other nuclides' lines that might be meant.
    """

    energy: float | None = None
    energy_error: float | None = None
    calibration_error: float | None = None
    fwhm_kev: float | None = None
    suggestions: tuple[Line, ...] = ()
    label: Label = field(default_factory=Label)


@dataclass(frozen=True, kw_only=True, eq=False)
class Analysis:
    """A request's result. `widths` is None with a response, and `estimated` if taken from the peaks.

    `deviation` gives the calibration's error at any energy. It is None without a calibration or a peak.
    """

    request: Request
    unfolding: Unfolding
    peaks: tuple[CalibratedPeak, ...]
    widths: WidthModel | None
    estimated: bool
    columns: ColumnAxis
    background_scale: float
    notices: tuple[str, ...]
    identification: Identification = field(default_factory=Identification)
    deviation: Deviation | None = None

    @property
    def lines(self) -> np.ndarray:
        """The unfolded spectrum, with a value for each channel even if the response is not square."""
        return self.columns.spread(self.unfolding.lines)

    def replay(self, progress: Listener) -> None:
        """Repeat the iterations, and report their progress."""
        self.unfolding.after(self.unfolding.iterations, progress=self.columns.wrap(progress))

    def residuals_of(self, refolded: np.ndarray) -> np.ndarray:
        """Return the residuals of an intermediate fit, in the final result's standard deviations."""
        result = self.unfolding
        variance = np.maximum(result.refolded + self.background_scale * result.background, 1)
        return result.residuals + (result.refolded - refolded) / np.sqrt(variance)


def analyse(
    request: Request, *, backend: str = "auto", progress: Listener = None, earlier: Analysis | None = None
) -> Analysis:
    """Unfold a spectrum, and give its peaks their energies, and identify its nuclides.

    The work of an `earlier` analysis is reused where it is still valid. That never changes the result.
    """
    spectrum = request.spectrum
    settings = request.settings
    if earlier and earlier.request.spectrum is not spectrum:
        earlier = None
    notices: list[str] = []
    widths, estimated = _choose_widths(request, earlier, notices)
    background, scale = matched_background(spectrum, request.background, request.background_scale, notices)
    if earlier and earlier.request.response is not request.response:
        earlier = None
    columns = earlier.columns if earlier else ColumnAxis.of(request.response, len(spectrum.counts))
    listener = columns.wrap(progress)
    if earlier and earlier.widths == widths and _same_except_iterations(earlier.request, request):
        unfolding = earlier.unfolding
        if earlier.request.settings.iterations != settings.iterations:
            unfolding = unfolding.after(settings.iterations, progress=listener)
        if unfolding.edits != request.edits:
            unfolding = unfolding.edited(request.edits, progress=listener)
    else:
        unfolding = unfold(
            spectrum.counts,
            fwhm=widths,
            response=request.response,
            background=background,
            background_scale=scale,
            live_time=spectrum.live_time,
            backend=backend,
            edits=request.edits,
            progress=listener,
            **asdict(settings),
        )
    peaks, identification, deviation = _calibrate_peaks(request, unfolding, columns)
    return Analysis(
        request=request,
        unfolding=unfolding,
        peaks=peaks,
        widths=widths,
        estimated=estimated,
        columns=columns,
        background_scale=scale,
        notices=(*notices, *identification.notices),
        identification=identification,
        deviation=deviation,
    )


def unchecked_deviation(request: Request, axis: EnergyAxis, default_fwhm: float) -> Deviation:
    """Return how far off the calibration may be, before nuclides have checked it. The FWHM is in channels."""
    try:
        widths = _choose_widths(request, None, [])[0]
    except NoWidths:
        widths = None
    channels = np.arange(len(request.spectrum.counts))
    fwhm = (widths.at(channels) if widths else default_fwhm) * np.diff(axis.edges)
    return Deviation.of(request.calibration, lambda energy: np.interp(energy, axis.energy(channels), fwhm))


def _choose_widths(
    request: Request, earlier: Analysis | None, notices: list[str]
) -> tuple[WidthModel | None, bool]:
    """Return the widths to unfold with, and whether they are estimated."""
    counts = request.spectrum.counts
    if request.response is not None:
        return None, False
    if typed := widths_from_text(request.fwhm, request.axis, len(counts)):
        return typed, False
    if request.calibration and request.calibration.widths:
        return request.calibration.widths, False
    if earlier and earlier.estimated:
        return earlier.widths, True
    try:
        return estimate_widths(counts), True
    except InputError as error:
        if (stored := request.spectrum.fwhm) is None:
            raise NoWidths("no peak stands out, so the peaks' width cannot be estimated") from error
    notices.append("No peak stands out, so the peaks' widths are those stored in the file.")
    channels = np.linspace(0, len(counts) - 1, 9).astype(int)
    return WidthModel.through(channels, stored[channels]), False


def _same_except_iterations(one: Request, other: Request) -> bool:
    same = one.settings.changed(iterations=None) == other.settings.changed(iterations=None)
    return same and one.background is other.background and one.background_scale == other.background_scale


def _calibrate_peaks(
    request: Request, unfolding: Unfolding, columns: ColumnAxis
) -> tuple[tuple[CalibratedPeak, ...], Identification, Deviation | None]:
    peaks = sorted(map(columns.in_channels, unfolding.peaks), key=lambda peak: peak.position)
    axis = request.axis
    texts = _names_by_peak(request.names, peaks)
    if axis is None or not peaks:
        labels = [
            users_label(texts[index], None, 0) if index in texts else Label() for index in range(len(peaks))
        ]
        plain = zip(peaks, labels, strict=True)
        named_peaks = tuple(
            CalibratedPeak(**vars(peak), label=label, suggestions=label.lines) for peak, label in plain
        )
        return named_peaks, Identification(labels=tuple(labels)), None
    fwhm = unfolding.fwhm
    if columns.places is not None:
        fwhm = np.full(columns.channels, max(np.median([peak.fwhm for peak in peaks]), 1))
    under = unfolding.continuum + unfolding.background
    significance = request.settings.significance
    observed = Observed(
        peaks, axis, fwhm, unfolding.refolded, under, significance, request.spectrum.live_time
    )
    named = {
        index: users_label(text, observed.energy[index], observed.fwhm[index])
        for index, text in texts.items()
    }
    prior = Deviation.of(request.calibration, observed.fwhm_at)
    expected = calibrated_on(request.calibration, peaks)
    identification, deviation = identify_peaks(observed, prior, named, expected)
    errors = deviation.errors(observed.energy)
    gains = axis.gain(np.array([peak.position for peak in peaks]))
    calibrated = tuple(
        CalibratedPeak(
            **vars(peak),
            energy=float(observed.energy[index]),
            energy_error=math.hypot(peak.position_error * gains[index], errors[index]),
            calibration_error=float(errors[index]),
            fwhm_kev=float(observed.fwhm[index]),
            suggestions=suggestions(identification, label, observed.fwhm[index]),
            label=label,
        )
        for index, (peak, label) in enumerate(zip(peaks, identification.labels, strict=True))
    )
    return calibrated, identification, deviation


def _names_by_peak(names: tuple[PeakName, ...], peaks: list[Peak]) -> dict[int, str]:
    """Give each name to the nearest peak, since peaks move a little when they are fitted again."""
    texts = {}
    for name in names if peaks else ():
        distances = [abs(peak.position - name.channel) / peak.fwhm for peak in peaks]
        if min(distances) < _SAME_PEAK:
            texts[distances.index(min(distances))] = name.text
    return texts
