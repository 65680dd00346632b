"""The measurements of every clip that the window has shown, and the history of each."""

import dataclasses
import itertools
import weakref
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from echolume.formats import Clip
from echolume.live.cine import Cine
from echolume.live.frame import Frame
from echolume.measure import Measurement, Shape, Worksheet
from echolume.measure.worksheet import clip_of


class _State(NamedTuple):
    sheet: Worksheet
    selected: int | None


class Record:
    """One clip's measurements and history. `clip` is a placeholder that keeps no file or buffer alive."""

    def __init__(self, clip: Clip, path: Path | None, truth: np.ndarray | None, history: QUndoStack) -> None:
        self.clip, self.path, self.history = clip, path, history
        self.original: Callable[[], Clip | None] = lambda: None
        self.state = _State(Worksheet(clip, truth=truth), None)
        self.exported: tuple[Measurement, ...] = ()
        self.numbers = itertools.count(1)

    @property
    def sheet(self) -> Worksheet:
        return self.state.sheet


class _Edit(QUndoCommand):
    """Edits in a row with the same `series`, such as nudges, are undone as one."""

    def __init__(self, text: str, record: Record, after: _State, series: object) -> None:
        super().__init__(text)
        self.record, self.before, self.after, self.series = record, record.state, after, series

    def undo(self) -> None:
        self.record.state = self.before

    def redo(self) -> None:
        self.record.state = self.after

    def id(self) -> int:
        return -1 if self.series is None else 0

    def mergeWith(self, other: QUndoCommand) -> bool:
        if isinstance(other, _Edit) and other.series == self.series:
            self.after = other.after
            return True
        return False


class MeasurementStore(QObject):
    """Holds each clip's record. A shape being drawn or dragged is a preview until it is committed."""

    changed = Signal()
    interrupted = Signal()  # Whatever was being drawn or dragged no longer applies.
    set_aside = Signal(object)  # A record with measurements, whose clip was replaced by another.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.frame: Frame | None = None
        self.record: Record | None = None
        self._records: dict[object, Record] = {}
        self._proposal: _State | None = None

    @property
    def sheet(self) -> Worksheet | None:
        return (self._proposal or self.record.state).sheet if self.record else None

    @property
    def selected(self) -> int | None:
        return (self._proposal or self.record.state).selected if self.record else None

    @property
    def proposing(self) -> bool:
        return self._proposal is not None

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return self.sheet.measurements if self.sheet else ()

    @property
    def current(self) -> Measurement | None:
        return None if self.selected is None else self.measurements[self.selected]

    @property
    def frame_index(self) -> int | None:
        """The index of the frame that is shown. A live frame has none."""
        return None if self.frame is None or self.frame.live else self.frame.index

    @property
    def records(self) -> list[Record]:
        """The records that hold measurements."""
        return [record for record in self._records.values() if record.sheet.measurements]

    @property
    def folder(self) -> Path:
        """Where file dialogs start."""
        return self.record.path.parent if self.record and self.record.path else Path()

    def show(self, frame: Frame, path: Path | None) -> None:
        """Follow the frame that is shown. A clip of another size or scale has a record of its own."""
        earlier, self.frame = self.frame, frame
        clip = frame.clip
        if earlier is not None and earlier.clip is clip:
            return
        truth = getattr(clip, "truth", None)
        key: object = (path, clip.name, clip.shape[:2], clip.spacing, clip.aspect, repr(clip.regions))
        key = key if truth is None else (key, zlib.crc32(truth))
        previous, placeholder = self.record, clip_of(frame.pixels.copy(), clip)
        for known, record in list(self._records.items()):
            if known != key and not record.history.count():
                self._records.pop(known).history.deleteLater()
        if key not in self._records:
            self._records[key] = Record(placeholder, path, truth, QUndoStack(self))
        self.record = self._records[key]
        self.record.clip, self.record.original = placeholder, weakref.ref(clip)
        if self.record is previous and self._proposal:  # Freezing does not end a drag.
            self.changed.emit()
        else:
            self._set_state(self.record.state)
        if previous is not None and previous is not self.record and previous.sheet.measurements:
            self.set_aside.emit(previous)

    def select(self, index: int | None) -> None:
        if self.record and index != self.selected:
            self._set_state(_State(self.record.sheet, index))

    def propose(self, shape: Shape, *, new: bool = False) -> None:
        """Preview a new shape, or a new shape for the selected measurement."""
        assert self.record and self.frame
        sheet, index = self.record.state
        if new or index is None:
            index = len(sheet.measurements)
            measurement = Measurement("", shape)
        else:
            measurement = sheet.measurements[index]
        measurement = dataclasses.replace(measurement, shape=shape, frame=self.frame_index, pixels=None)
        self._proposal = _State(sheet.with_measurement(index, measurement), index)
        self.changed.emit()

    def withdraw(self) -> None:
        if self.record and self._proposal:
            self._set_state(self.record.state)

    def accept(self, text: str, *, series: object = None, **fields: object) -> None:
        """Add the preview to the history, as a measurement of the frame that is shown."""
        if self.record and self.frame and self._proposal and (current := self.current):
            name = current.name or f"{current.shape.kind[0].upper()}{next(self.record.numbers)}"
            pixels = self._kept_pixels()
            self.change(text, None, series=series, name=name, frame=self.frame_index, pixels=pixels, **fields)

    def calibrate(self, length: float) -> None:
        """Give the previewed or selected distance its true length."""
        if self._proposal:
            self.accept("Calibration", known_length=length)
        else:
            self.change("Calibration", known_length=length)

    def change(self, text: str, index: int | None = None, *, series: object = None, **fields: Any) -> None:
        """Change the fields of a measurement, by default the selected one."""
        index = self.selected if index is None else index
        if self.sheet and index is not None:
            measurement = dataclasses.replace(self.measurements[index], **fields)
            self._push(text, self.sheet.with_measurement(index, measurement), self.selected, series)

    def remove(self, text: str, index: int | None) -> None:
        if self.sheet and index is not None:
            self._push(text, self.sheet.with_measurement(index, None), None)

    def change_sheet(self, text: str, **fields: object) -> None:
        self.withdraw()
        if self.sheet:
            selected = None if "measurements" in fields else self.selected
            self._push(text, self.sheet.changed(**fields), selected)

    def undo(self) -> None:
        if self.record and self.record.history.canUndo():
            self.record.history.undo()
            self._set_state(self.record.state)

    def redo(self) -> None:
        if self.record and self.record.history.canRedo():
            self.record.history.redo()
            self._set_state(self.record.state)

    def is_made_on_frame(self, measurement: Measurement) -> bool:
        """Return whether it was made on the frame that is shown. Each freeze renumbers a stream's frames."""
        frame, pixels = self.frame, measurement.pixels
        if frame is None or pixels is None:
            return True
        streamed = frame.live or isinstance(frame.clip, Cine)
        return (streamed or measurement.frame == frame.index) and np.array_equal(pixels, frame.pixels)

    def _kept_pixels(self) -> np.ndarray:
        """Return a copy of the frame's pixels, which all measurements on that frame share."""
        assert self.record and self.frame
        for other in self.record.sheet.measurements:
            if other.pixels is not None and self.is_made_on_frame(other):
                return other.pixels
        return self.frame.pixels.copy()

    def _push(self, text: str, sheet: Worksheet, selected: int | None, series: object = None) -> None:
        assert self.record
        self.record.history.push(_Edit(text, self.record, _State(sheet, selected), series))
        self._set_state(self.record.state)

    def _set_state(self, state: _State) -> None:
        assert self.record
        if state.sheet.clip is not self.record.clip:
            state = state._replace(sheet=state.sheet.changed(clip=self.record.clip))
        self.record.state, self._proposal = state, None
        self.interrupted.emit()
        self.changed.emit()
