"""From a spectrum and the user's choices to a list of peaks. The command and the tab both call this."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum, rebinned
from echolume.spectrum.api import unfold
from echolume.spectrum.calibrated_peaks import Columns, Finding, findings_of
from echolume.spectrum.calibration import Calibration
from echolume.spectrum.energy_axis import EnergyAxis
from echolume.spectrum.result import Progress, Unfolding
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.width_search import estimate_widths
from echolume.spectrum.width_text import widths_from_text
from echolume.spectrum.widths import WidthModel


class NoScale(InputError):
    """The user can mend this by giving the background's scale."""


def fitted_background(
    spectrum: Spectrum, background: Spectrum, scale: float | None
) -> tuple[np.ndarray, float, list[str]]:
    """The background's counts in the spectrum's channels, their scale, and notices for the user.

    The two files' stored calibrations are compared. One that the user has fitted holds for both alike.
    """
    counts, notices = background.counts, []
    own, other = spectrum.edges, background.edges
    if own is not None and other is not None:
        if own.shape != other.shape or (abs(own - other) > 0.01 * np.diff(own).min()).any():
            counts = rebinned(counts, other, own)
            notices.append("The background has another energy calibration, so it was rebinned.")
            if other[-1] < own[-1] - 0.02 * np.ptp(own) or other[0] > own[0] + 0.02 * np.ptp(own):
                notices.append(f"The background covers only {other[0]:.0f} to {other[-1]:.0f} keV.")
    elif len(counts) != len(spectrum.counts):
        raise InputError(
            f"it has {len(spectrum.counts):,} channels and the background has {len(counts):,}; "
            "without an energy calibration in both files they cannot be matched"
        )
    if scale is None:
        if not (spectrum.live_time and background.live_time):
            which = "the background" if spectrum.live_time else "the spectrum"
            raise NoScale(f"{which} has no live time, so the background cannot be scaled")
        scale = spectrum.live_time / background.live_time
    if scale * counts.sum() > 1.1 * spectrum.counts.sum():
        notices.append("Scaled, the background has more counts than the spectrum. Check the live times.")
    return counts, scale, notices


Listener = Callable[[Progress], object]


class NoWidths(InputError):
    """The user can mend this by giving the peaks' width."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """What to unfold, and how.

    The peaks' shape comes from the first there is of: `response`, `fwhm` (as in "7%" or "12@300"), the
    calibration's widths, an estimate, and the widths in the file, which are often stale. Without
    `background_scale`, the live times give the scale.
    """

    spectrum: Spectrum
    settings: UnfoldSettings = field(default_factory=UnfoldSettings)
    calibration: Calibration | None = None
    fwhm: str = ""
    response: np.ndarray | None = None
    background: Spectrum | None = None
    background_scale: float | None = None

    def __post_init__(self) -> None:
        channels = len(self.spectrum.counts)
        if self.calibration and self.calibration.channels != channels:
            raise InputError(
                f"it has {channels:,} channels, and the calibration is for {self.calibration.channels:,}"
            )

    def changed(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def axis(self) -> EnergyAxis | None:
        """The user's calibration, or else the file's."""
        if self.calibration and (fitted := self.calibration.axis):
            return fitted
        return None if self.spectrum.edges is None else EnergyAxis(self.spectrum.edges)

    def between(self, low: float, high: float) -> Self:
        """The same request, for a range in keV."""
        if (axis := self.axis) is None:
            raise InputError("it has no energy calibration, so give the range in channels")
        if not (low < high and low < axis.edges[-1] and high > axis.edges[0]):
            raise InputError(
                f"it spans {axis.edges[0]:.0f} to {axis.edges[-1]:.0f} keV, not {low:g} to {high:g}"
            )
        return self.changed(settings=self.settings.changed(channels=tuple(axis.channel([low, high]))))


@dataclass(frozen=True, kw_only=True, eq=False)
class Analysis:
    """`widths` is None with a response. `estimated` says that they come from the spectrum's own peaks."""

    request: Request
    unfolding: Unfolding
    findings: tuple[Finding, ...]
    widths: WidthModel | None
    estimated: bool
    columns: Columns
    background_scale: float
    notices: tuple[str, ...]

    @property
    def lines(self) -> np.ndarray:
        """The unfolded spectrum, with a value for each channel even if the response is not square."""
        return self.columns.spread(self.unfolding.lines)

    def replay(self, progress: Listener) -> None:
        """Do the iterations again, and report each stage of them."""
        self.unfolding.after(self.unfolding.iterations, progress=_in_channels(progress, self.columns))

    def residuals_of(self, refolded: np.ndarray) -> np.ndarray:
        """Those of a stage on the way, in the result's standard deviations."""
        result = self.unfolding
        variance = np.maximum(result.refolded + self.background_scale * result.background, 1)
        return result.residuals + (result.refolded - refolded) / np.sqrt(variance)


def analyse(
    request: Request,
    *,
    backend: str = "auto",
    progress: Listener | None = None,
    earlier: Analysis | None = None,
) -> Analysis:
    """Unfold a spectrum, and give its peaks their energies and likely nuclides.

    The work of an `earlier` analysis is used again where it still holds. That never changes the result.
    """
    spectrum, settings = request.spectrum, request.settings
    if earlier and earlier.request.spectrum is not spectrum:
        earlier = None
    notices: list[str] = []
    widths, estimated = _widths(request, earlier, notices)
    background, scale = None, 1.0
    if request.background is not None:
        background, scale, more = fitted_background(spectrum, request.background, request.background_scale)
        notices += more
    same_response = earlier is not None and earlier.request.response is request.response
    columns = (
        earlier.columns if earlier and same_response else Columns.of(request.response, len(spectrum.counts))
    )
    listener = _in_channels(progress, columns) if progress else None
    if (
        earlier
        and same_response
        and earlier.widths == widths
        and _same_but_iterations(earlier.request, request)
    ):
        unchanged = earlier.request.settings.iterations == settings.iterations
        unfolding = (
            earlier.unfolding
            if unchanged
            else earlier.unfolding.after(settings.iterations, progress=listener)
        )
    else:
        unfolding = unfold(
            spectrum.counts,
            fwhm=widths,
            response=request.response,
            background=background,
            background_scale=scale,
            live_time=spectrum.live_time,
            backend=backend,
            progress=listener,
            **dataclasses.asdict(settings),
        )
    return Analysis(
        request=request,
        unfolding=unfolding,
        findings=findings_of(unfolding, columns, request.axis, settings.significance),
        widths=widths,
        estimated=estimated,
        columns=columns,
        background_scale=scale,
        notices=tuple(notices),
    )


def _in_channels(progress: Listener, columns: Columns) -> Listener:
    return lambda state: progress(
        state if state.lines is None else dataclasses.replace(state, lines=columns.spread(state.lines))
    )


def _widths(request: Request, earlier: Analysis | None, notices: list[str]) -> tuple[WidthModel | None, bool]:
    counts, calibration = request.spectrum.counts, request.calibration
    if request.response is not None:
        return None, False
    if given := widths_from_text(request.fwhm, request.axis, len(counts)) or (
        calibration and calibration.widths
    ):
        return given, False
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


def _same_but_iterations(one: Request, other: Request) -> bool:
    return (
        one.settings.changed(iterations=None) == other.settings.changed(iterations=None)
        and one.background is other.background
        and one.background_scale == other.background_scale
    )
