"""The user's calibrations, each with its own undo history. All are kept until the window closes."""

import dataclasses
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, Signal

from echolume.app.spectrum.session import Session
from echolume.app.tab import Tab
from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import NoWidths
from echolume.spectrum.calibration import Calibration, Draft, Point, point_near
from echolume.spectrum.nuclides import line_from_text


@dataclass(eq=False)
class FileCalibration:
    """The calibration of one file."""

    name: str
    draft: Draft = field(default_factory=Draft)
    saved: Draft = field(default_factory=Draft)
    undo_stack: list[Draft] = field(default_factory=list)
    redo_stack: list[Draft] = field(default_factory=list)
    calibration: Calibration | None = None
    problem: str = ""

    @property
    def unsaved(self) -> bool:
        return bool(self.draft.points) and self.draft != self.saved

    def fit(self, spectrum: Spectrum) -> None:
        """Fit the draft. If that fails, keep its points so that the user can correct them."""
        try:
            self.calibration = self.draft.fitted(spectrum)
            self.problem = ""
        except InputError as error:
            self.calibration = None
            self.problem = str(error)


class Calibrator(QObject):
    changed = Signal()
    picked = Signal()  # A peak has been picked, and needs its line.

    def __init__(self, tab: Tab, session: Session) -> None:
        super().__init__(tab)
        self.active = FileCalibration("")
        self.current: Point | None = None
        self.worker = tab.threads.worker("calibrate")
        self._session = session
        self._by_file: dict[object, FileCalibration] = {}

    @property
    def unsaved(self) -> list[str]:
        return list(dict.fromkeys(file.name for file in self._by_file.values() if file.unsaved))

    @property
    def previous(self) -> FileCalibration | None:
        """The most recent calibration of another file with the same number of channels."""
        for other in reversed(self._by_file.values()):
            channels = other.calibration.channels if other.calibration else None
            if other is not self.active and channels == self._session.channel_count:
                return other
        return None

    def switch_to(self, spectrum: Spectrum) -> Calibration | None:
        """Make a spectrum's calibration active. A file's records share one if their stored ones agree."""
        stored = None if spectrum.edges is None else spectrum.edges.tobytes()
        key = spectrum.path, len(spectrum.counts), stored
        self.active = self._by_file[key] = self._by_file.pop(key, FileCalibration(spectrum.name))
        self.current = None
        return self.active.calibration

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
        if draft != self.active.draft:
            self.active.redo_stack = [draft]
            self.redo()

    def undo(self) -> None:
        self._restore_draft(self.active.undo_stack, self.active.redo_stack)

    def redo(self) -> None:
        self._restore_draft(self.active.redo_stack, self.active.undo_stack)

    def mark_saved(self, file: FileCalibration, draft: Draft) -> None:
        file.saved = draft
        self.changed.emit()

    def _restore_draft(self, source: list[Draft], target: list[Draft]) -> None:
        active = self.active
        request = self._session.request
        if source and request:
            target.append(active.draft)
            active.draft = source.pop()
            active.fit(request.spectrum)
            self.current = self.current and active.draft.same_peak(self.current)
            if active.calibration != request.calibration:
                self._session.change(calibration=active.calibration)
            self.changed.emit()
