"""What the user has done to each file, with one undo history a file. All is kept until the window closes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, Signal

from echolume.app.spectrum.session import Session
from echolume.errors import InputError
from echolume.formats.spectrum import Spectrum
from echolume.spectrum.calibration import Calibration, Draft
from echolume.spectrum.edits import PeakEdits
from echolume.spectrum.efficiency import Efficiency
from echolume.spectrum.identity import PeakName

Record = int | str
Region = tuple[int, int]  # The first and the last channel.


class Marks(NamedTuple):
    """The user's changes to one record's results."""

    edits: PeakEdits = PeakEdits()
    names: tuple[PeakName, ...] = ()
    regions: tuple[Region, ...] = ()
    efficiency: Efficiency | None = None


class Step(NamedTuple):
    """What undoing or redoing restores. A file's records share the calibration, whose `record` is None."""

    text: str
    record: Record | None
    value: Draft | Marks


@dataclass(eq=False)
class FileWork:
    """The calibration of one file, and the edits to each of its records."""

    name: str
    draft: Draft = field(default_factory=Draft)
    saved: Draft = field(default_factory=Draft)
    calibration: Calibration | None = None
    problem: str = ""
    marks: dict[Record, Marks] = field(default_factory=dict)
    saved_marks: dict[Record, Marks] = field(default_factory=dict)
    undo_steps: list[Step] = field(default_factory=list)
    redo_steps: list[Step] = field(default_factory=list)

    @property
    def unsaved(self) -> bool:
        """Whether the calibration is unsaved."""
        return bool(self.draft.points) and self.draft != self.saved

    def unsaved_sentences(self) -> list[str]:
        changed = [(marks, self.saved_marks.get(record, Marks())) for record, marks in self.marks.items()]
        sentences = [f"The calibration of {self.name} is not saved."] if self.unsaved else []
        if any(
            (now.edits or now.names) and (now.edits, now.names) != (old.edits, old.names)
            for now, old in changed
        ):
            sentences.append(f"The edited peaks of {self.name} are not saved.")
        if any(now.regions and now.regions != old.regions for now, old in changed):
            sentences.append(f"The regions of {self.name} are not saved.")
        return sentences

    def mark_saved(self, record: Record, fields: dict[str, Any]) -> None:
        self.saved_marks[record] = self.saved_marks.get(record, Marks())._replace(**fields)

    def fit(self, spectrum: Spectrum) -> None:
        """Fit the draft. If that fails, keep its points so that the user can correct them."""
        try:
            self.calibration = self.draft.fitted(spectrum)
            self.problem = ""
        except InputError as error:
            self.calibration = None
            self.problem = str(error)


def _key(spectrum: Spectrum) -> object:
    """Return what identifies a file. Its records share a calibration only if their stored ones agree."""
    return spectrum.path, len(spectrum.counts), None if spectrum.edges is None else spectrum.edges.tobytes()


class History(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self.active = FileWork("")
        self.record: Record = 0
        self.last_efficiency: Efficiency | None = None
        self.saved_curves: set[Efficiency] = set()
        self._session = session
        self._by_file: dict[object, FileWork] = {}

    @property
    def files(self) -> list[FileWork]:
        """The most recently shown is the last."""
        return list(self._by_file.values())

    @property
    def marks(self) -> Marks:
        return self.active.marks.get(self.record, Marks())

    @property
    def next_undo(self) -> Step | None:
        return self._last_of(self.active.undo_steps)

    @property
    def next_redo(self) -> Step | None:
        return self._last_of(self.active.redo_steps)

    def switch_to(self, spectrum: Spectrum, *, similar: bool) -> None:
        """Make a spectrum's work active. If it is new, and `similar` to the last, it gets that efficiency."""
        efficiency = self.marks.efficiency
        self.last_efficiency = efficiency or self.last_efficiency
        key = _key(spectrum)
        self.active = self._by_file[key] = self._by_file.pop(key, FileWork(spectrum.name))
        self.record = spectrum.record
        self.active.marks.setdefault(self.record, Marks(efficiency=efficiency if similar else None))

    def calibration_of(self, spectrum: Spectrum) -> Calibration | None:
        work = self._by_file.get(_key(spectrum))
        return work.calibration if work else None

    def is_unsaved(self, efficiency: Efficiency | None) -> bool:
        return efficiency is not None and efficiency not in self.saved_curves

    def unsaved_sentences(self) -> list[str]:
        sentences = [sentence for file in self.files for sentence in file.unsaved_sentences()]
        if any(self.is_unsaved(marks.efficiency) for file in self.files for marks in file.marks.values()):
            sentences.append("An efficiency curve is not saved.")
        return list(dict.fromkeys(sentences))

    def change(self, text: str, value: Draft | Marks) -> None:
        """Make a change that can be undone. `text` follows "Undo" in the menu."""
        if value != (self.active.draft if isinstance(value, Draft) else self.marks):
            others = [step for step in self.active.redo_steps if step.record not in (None, self.record)]
            record = None if isinstance(value, Draft) else self.record
            self.active.redo_steps = [*others, Step(text, record, value)]
            self.redo()

    def undo(self) -> None:
        self._restore(self.active.undo_steps, self.active.redo_steps)

    def redo(self) -> None:
        self._restore(self.active.redo_steps, self.active.undo_steps)

    def _last_of(self, steps: list[Step]) -> Step | None:
        """Return the last step that affects the record on show."""
        return next((step for step in reversed(steps) if step.record in (None, self.record)), None)

    def _restore(self, source: list[Step], target: list[Step]) -> None:
        active = self.active
        request = self._session.request
        step = self._last_of(source)
        if step is None or request is None:
            return
        source[:] = [other for other in source if other is not step]
        if isinstance(step.value, Draft):
            target.append(step._replace(value=active.draft))
            active.draft = step.value
            active.fit(request.spectrum)
            if active.calibration != request.calibration:
                self._session.change(calibration=active.calibration)
        else:
            target.append(step._replace(value=self.marks))
            active.marks[self.record] = step.value
            if (step.value.edits, step.value.names) != (request.edits, request.names):
                self._session.change(edits=step.value.edits, names=step.value.names)
        self.changed.emit()
