"""What follows from a spectrum and its peaks: the regions' sums, the net spectrum and the activities."""

import contextlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from echolume.app.spectrum.history import History, Marks
from echolume.app.spectrum.session import Session
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.activity import Activities, activities
from echolume.spectrum.analysis import Analysis, Request
from echolume.spectrum.regions import NetSpectrum, RegionSum, net_spectrum, sum_request_region


class Overlay(NamedTuple):
    """A second spectrum. `edges` are the user's calibration of it. By default, live times give `scale`."""

    spectrum: Spectrum
    edges: np.ndarray | None = None
    scale: float | None = None


def same_detector(one: Spectrum, other: Spectrum) -> bool:
    """Return whether two spectra are probably from the same detector and set-up."""
    if len(one.counts) != len(other.counts):
        return False
    if one.edges is None or other.edges is None:
        return one.edges is other.edges
    return one.path == other.path or bool(np.allclose(one.edges, other.edges))


def less_overlay(request: Request, overlay: Overlay) -> NetSpectrum:
    """Subtract an overlay, each spectrum on its own calibration.

    The user's calibration of the first holds for both if they are from one detector.
    """
    first = request.spectrum
    second = overlay.spectrum
    own = second.edges if overlay.edges is None else overlay.edges
    notices = []
    if overlay.edges is None and same_detector(first, second):
        second = replace(second, edges=first.edges)
    elif request.axis and own is not None:
        first = replace(first, edges=request.axis.edges)
        second = replace(second, edges=own)
        if own[-1] < 0.98 * request.axis.edges[-1]:
            notices.append(f"It ends at {own[-1]:.0f} keV, so nothing is subtracted above that.")
    elif len(first.counts) == len(second.counts):
        notices.append("One of the two has no energy calibration, so they are matched channel by channel.")
        second = replace(second, edges=None)
    else:
        raise InputError(
            f"it has {len(second.counts):,} channels and {first.name} has {len(first.counts):,}; "
            "without an energy calibration of both they cannot be matched"
        )
    scale = overlay.scale
    if scale is None and not (first.live_time and second.live_time):
        scale = 1.0
        notices.append("A live time is missing, so it is not scaled. View > Scale the Overlay sets a scale.")
    return replace(net_spectrum(first, second, scale), notices=tuple(notices))


@dataclass(frozen=True, kw_only=True)
class _Computed:
    spectrum: Spectrum | None = None
    analysis: Analysis | None = None
    regions: tuple[RegionSum, ...] = ()
    less_overlay: NetSpectrum | None = None
    less_background: NetSpectrum | None = None
    overlay_problem: str = ""
    activities: Activities | None = None
    activity_problem: str = ""


def _compute(request: Request, analysis: Analysis | None, marks: Marks, overlay: Overlay | None) -> _Computed:
    result = _Computed(spectrum=request.spectrum, analysis=analysis)
    with contextlib.suppress(InputError):  # The unfolding reports a background that cannot be used.
        sums = (sum_request_region(request, *ends, analysis=analysis) for ends in marks.regions)
        result = replace(result, regions=tuple(sums))
        if request.background:
            net = net_spectrum(request.spectrum, request.background, request.background_scale)
            result = replace(result, less_background=net)
    try:
        result = replace(result, less_overlay=overlay and less_overlay(request, overlay))
    except InputError as error:
        result = replace(result, overlay_problem=str(error))
    try:
        if analysis and marks.efficiency:
            result = replace(result, activities=activities(analysis, marks.efficiency))
    except InputError as error:
        result = replace(result, activity_problem=str(error))
    return result


class Results(QObject):
    """Computes these off the GUI thread, whenever one of their inputs changes."""

    changed = Signal()
    overlay_noticed = Signal(str)

    def __init__(self, tab: Tab, session: Session, history: History) -> None:
        super().__init__(tab)
        self.overlay: Overlay | None = None
        self.worker = tab.threads.worker("sums")
        self._session = session
        self._history = history
        self._latest = _Computed()
        self._announced: object = None
        for signal in (session.requested, session.analysed, history.changed):
            signal.connect(self._update)

    @property
    def regions(self) -> tuple[RegionSum, ...]:
        return self._current.regions

    @property
    def less_overlay(self) -> NetSpectrum | None:
        return self._current.less_overlay if self.overlay else None

    @property
    def net(self) -> NetSpectrum | None:
        """The spectrum less the overlay, or else less the background."""
        return self.less_overlay or self._current.less_background

    @property
    def activities(self) -> Activities | None:
        """Those of the analysis on show."""
        return self._current.activities if self._current.analysis is self._session.analysis else None

    @property
    def shows_activities(self) -> bool:
        return self._history.marks.efficiency is not None and not self.activity_problem

    @property
    def activity_problem(self) -> str:
        return self._current.activity_problem

    @property
    def _current(self) -> _Computed:
        request = self._session.request
        return self._latest if request and request.spectrum is self._latest.spectrum else _Computed()

    def set_overlay(self, overlay: Overlay | None) -> None:
        self.overlay = overlay
        self._announced = None
        self._update()

    def _update(self) -> None:
        if (request := self._session.request) is None:
            return
        analysis = self._session.analysis
        marks = self._history.marks
        overlay = self.overlay
        if analysis and analysis.request.spectrum is not request.spectrum:
            analysis = None

        def compute(task: Task) -> None:
            task.check()
            task.post(self._deliver, _compute(request, analysis, marks, overlay))

        self.worker.cancel()
        is_needed = marks.regions or marks.efficiency or overlay or request.background
        if is_needed:
            self.worker.start(compute)
        # Another spectrum's sums must not stay on show while the worker is busy.
        if self._latest.spectrum and not (is_needed and self._latest.spectrum is request.spectrum):
            self._latest = _Computed()
            self.changed.emit()

    def _deliver(self, computed: _Computed) -> None:
        self._latest = computed
        if self.overlay:
            name = self.overlay.spectrum.name
            notices = computed.less_overlay.notices if computed.less_overlay else ()
            if computed.overlay_problem:
                self.overlay = None
                self.overlay_noticed.emit(f"{name} is not overlaid: {computed.overlay_problem}.")
            elif notices and notices != self._announced:
                self.overlay_noticed.emit(f"{name}: {' '.join(notices)}")
            self._announced = notices
        self.changed.emit()
