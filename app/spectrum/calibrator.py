"""Editing the open file's calibration."""

import dataclasses

from PySide6.QtCore import QObject, Signal

from echolume.app.spectrum.history import FileWork, History
from echolume.app.spectrum.session import Session
from echolume.app.tab import Tab
from echolume.spectrum.analysis import NoWidths
from echolume.spectrum.calibration import Calibration, Draft, Point, point_near
from echolume.spectrum.nuclides import line_from_text


class Calibrator(QObject):
    changed = Signal()
    picked = Signal()  # A peak has been picked, and needs its line.

    def __init__(self, tab: Tab, session: Session, history: History) -> None:
        super().__init__(tab)
        self.history = history
        self.current: Point | None = None
        self.worker = tab.threads.worker("calibrate")
        self._session = session
        history.changed.connect(self._follow_history)

    @property
    def active(self) -> FileWork:
        return self.history.active

    @property
    def previous(self) -> FileWork | None:
        """The most recent other file that has a calibration for the same number of channels."""
        for other in reversed(self.history.files):
            channels = other.calibration.channels if other.calibration else None
            if other is not self.active and channels == self._session.channel_count:
                return other
        return None

    def pick(self, channel: float, tolerance: float = 0) -> None:
        """Add the peak near a channel, or select it if it is already a point."""
        if (request := self._session.request) is None:
            return
        active = self.active
        peaks = self._session.peaks

        def add(point: Point) -> None:
            if active is not self.active:
                return
            known = active.draft.same_peak(point)
            if known is None:
                needed = isinstance(self._session.problem, NoWidths)
                self.edit(active.draft.with_point(point).changed(widths=active.draft.widths or needed))
            self.choose(known or point)
            self.picked.emit()

        self.worker.start(lambda _: point_near(request.spectrum.counts, channel, peaks, tolerance), add)

    def choose(self, point: Point | None) -> None:
        self.current = point
        self.changed.emit()

    def assign(self, text: str) -> None:
        """Give the current point its line. Without text it has none, and is used only for the widths."""
        if (old := self.current) is not None:
            energy, label = line_from_text(text) if text.strip() else (None, "")
            self.current = dataclasses.replace(old, energy=energy, label=label)
            self.edit(self.active.draft.with_point(self.current, instead_of=old))

    def remove(self) -> None:
        self.edit(self.active.draft.with_point(None, instead_of=self.current))

    def use(self, calibration: Calibration) -> None:
        """Use a calibration that was loaded, or belongs to another file."""
        has_widths = calibration.widths is not None
        self.active.saved = Draft(points=calibration.points, widths=has_widths, loaded=calibration)
        self.edit(self.active.saved)

    def edit(self, draft: Draft) -> None:
        self.history.change("Calibrating", draft)

    def mark_saved(self, file: FileWork, draft: Draft) -> None:
        file.saved = draft
        self.changed.emit()

    def _follow_history(self) -> None:
        self.choose(self.current and self.active.draft.same_peak(self.current))
