"""The user's calibrations, each with its own undo history. None is dropped while the window is open."""

import dataclasses
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, Signal

from echolume.app.spectrum.session import Session
from echolume.app.tab import Tab
from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.analysis import NoWidths
from echolume.spectrum.calibrated_peaks import point_near
from echolume.spectrum.calibration import Calibration, Draft, Point
from echolume.spectrum.nuclides import line_from_text


@dataclass(eq=False)
class Sheet:
    """The calibration of one file."""

    name: str
    draft: Draft = field(default_factory=Draft)
    saved: Draft = field(default_factory=Draft)
    before: list[Draft] = field(default_factory=list)
    after: list[Draft] = field(default_factory=list)
    calibration: Calibration | None = None
    problem: str = ""

    @property
    def unsaved(self) -> bool:
        return bool(self.draft.points) and self.draft != self.saved

    def fit(self, spectrum: Spectrum) -> None:
        """Points that cannot be fitted stay, to be mended."""
        try:
            self.calibration, self.problem = self.draft.fitted(spectrum), ""
        except InputError as error:
            self.calibration, self.problem = None, str(error)


class Calibrator(QObject):
    changed = Signal()
    picked = Signal()  # A peak waits for its line.

    def __init__(self, tab: Tab, session: Session) -> None:
        super().__init__(tab)
        self.sheet = Sheet("")
        self.current: Point | None = None
        self.worker = tab.threads.worker("calibrate")
        self._session = session
        self._sheets: dict[object, Sheet] = {}

    @property
    def unsaved(self) -> list[str]:
        return list(dict.fromkeys(sheet.name for sheet in self._sheets.values() if sheet.unsaved))

    @property
    def previous(self) -> Sheet | None:
        """The last other file's calibration that could serve this spectrum."""
        size = len(self._session.request.spectrum.counts) if self._session.request else 0
        others = (sheet for sheet in reversed(self._sheets.values()) if sheet is not self.sheet)
        return next((s for s in others if s.calibration and s.calibration.channels == size), None)

    def turn_to(self, spectrum: Spectrum) -> Calibration | None:
        """A file's records share a calibration if they share the stored one."""
        stored = None if spectrum.edges is None else spectrum.edges.tobytes()
        key = spectrum.path, len(spectrum.counts), stored
        self.sheet = self._sheets[key] = self._sheets.pop(key, Sheet(spectrum.name))
        self.current = None
        return self.sheet.calibration

    def pick(self, channel: float, reach: float = 0) -> None:
        """Add the peak near a channel, or choose it if it is there."""
        if (request := self._session.request) is None:
            return
        sheet, findings = self.sheet, self._session.findings

        def add(point: Point) -> None:
            if sheet is not self.sheet:
                return
            known = sheet.draft.same_peak(point)
            if known is None:
                needed = isinstance(self._session.problem, NoWidths)
                self.edit(sheet.draft.with_point(point).changed(widths=sheet.draft.widths or needed))
            self.choose(known or point)
            self.picked.emit()

        self.worker.start(lambda _: point_near(request.spectrum.counts, channel, findings, reach), add)

    def choose(self, point: Point | None) -> None:
        self.current = point
        self.changed.emit()

    def assign(self, text: str) -> None:
        """Give the current point its line. Without text it has none, and serves only the widths."""
        if (old := self.current) is not None:
            energy, label = line_from_text(text) if text.strip() else (None, "")
            self.current = dataclasses.replace(old, energy=energy, label=label)
            self.edit(self.sheet.draft.with_point(self.current, instead_of=old))

    def remove(self) -> None:
        self.edit(self.sheet.draft.with_point(None, instead_of=self.current))

    def use(self, calibration: Calibration) -> None:
        """Take over a calibration that is kept elsewhere."""
        self.sheet.saved = Draft.of(calibration)
        self.edit(self.sheet.saved)

    def edit(self, draft: Draft) -> None:
        if draft != self.sheet.draft:
            self.sheet.after = [draft]
            self.redo()

    def undo(self) -> None:
        self._move(self.sheet.before, self.sheet.after)

    def redo(self) -> None:
        self._move(self.sheet.after, self.sheet.before)

    def mark_saved(self, sheet: Sheet, draft: Draft) -> None:
        sheet.saved = draft
        self.changed.emit()

    def _move(self, source: list[Draft], target: list[Draft]) -> None:
        sheet, request = self.sheet, self._session.request
        if source and request:
            target.append(sheet.draft)
            sheet.draft = source.pop()
            sheet.fit(request.spectrum)
            self.current = self.current and sheet.draft.same_peak(self.current)
            if sheet.calibration != request.calibration:
                self._session.change(calibration=sheet.calibration)
            self.changed.emit()
