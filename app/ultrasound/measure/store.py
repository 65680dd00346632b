"""The measurements of every clip that the window has shown, and the history of each."""

import dataclasses
import itertools
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from echolume.formats import Clip
from echolume.live.cine import Cine
from echolume.live.frame import Frame
from echolume.measure import Measurement, Shape, Worksheet
from echolume.measure.merging import Measurements, free_name, merged
from echolume.measure.worksheet import clip_of
from echolume.scanlines.clip import BmodeClip
from echolume.tissue.user_masks import Outline, PixelMask

# A step may hold a whole frame, and so does each clip's record.
_MOST_EDITS = 100
_MOST_EMPTIED_CLIPS = 10


class _State(NamedTuple):
    worksheet: Worksheet
    selected: int | None


class _Edit(NamedTuple):
    text: str
    before: _State
    after: _State
    series: object  # Consecutive edits of one series, such as nudges, are undone together.


class ClipRecord:
    """One clip's measurements, drawn mask and history.

    Attributes
    ----------
    clip : a placeholder that keeps no file or buffer alive. It holds the first frame that was shown.
    stream_key : the name, size and scale of a stream, or None for any other clip.
    fingerprint : of the clip's content, or "" until that has been read. A stream has none.
    """

    def __init__(self, clip: Clip, path: Path | None, truth: np.ndarray | None) -> None:
        self.clip = clip
        self.path = path
        self.original: Callable[[], Clip | None] = lambda: None
        self.state = _State(Worksheet(clip, truth=truth), None)
        self.undo_stack: list[_Edit] = []
        self.redo_stack: list[_Edit] = []
        self.exported: tuple[Measurement, ...] = ()
        self.numbers = itertools.count(1)
        self.mask: Outline | PixelMask | None = None
        self.stream_key: object = None
        self.fingerprint = ""
        self.frame_count = 1

    @property
    def worksheet(self) -> Worksheet:
        return self.state.worksheet

    @property
    def has_work(self) -> bool:
        return bool(self.worksheet.measurements or self.mask or self.undo_stack or self.redo_stack)

    def add_edit(self, edit: _Edit) -> None:
        self.undo_stack.append(edit)
        del self.undo_stack[:-_MOST_EDITS]
        self.redo_stack.clear()

    def new_name(self, shape: Shape) -> str:
        taken = {each.name for each in self.worksheet.measurements}
        names = (f"{shape.name_prefix}{number}" for number in self.numbers)
        return next(name for name in names if name not in taken)


class MeasurementStore(QObject):
    """Holds each clip's record. A shape being drawn or dragged is a preview until it is committed."""

    changed = Signal()
    interrupted = Signal()  # Whatever was being drawn or dragged no longer applies.
    record_replaced = Signal(object)  # A stream's record with measurements, which another has replaced.
    all_forgotten = Signal()
    record_shown = Signal(object)  # A record that has become the current one.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.frame: Frame | None = None
        self.record: ClipRecord | None = None
        self._records: list[ClipRecord] = []
        self._preview: _State | None = None

    @property
    def worksheet(self) -> Worksheet | None:
        return (self._preview or self.record.state).worksheet if self.record else None

    @property
    def selected(self) -> int | None:
        return (self._preview or self.record.state).selected if self.record else None

    @property
    def previewing(self) -> bool:
        return self._preview is not None

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return self.worksheet.measurements if self.worksheet else ()

    @property
    def current(self) -> Measurement | None:
        return None if self.selected is None else self.measurements[self.selected]

    @property
    def frame_index(self) -> int | None:
        """The index of the frame that is shown. A live frame has none."""
        return None if self.frame is None or self.frame.live else self.frame.index

    @property
    def records(self) -> list[ClipRecord]:
        """The records that hold measurements."""
        return [record for record in self._records if record.worksheet.measurements]

    @property
    def folder(self) -> Path:
        """Where file dialogs start."""
        return self.record.path.parent if self.record and self.record.path else Path()

    def show(self, frame: Frame, path: Path | None) -> None:
        """Follow the frame that is shown.

        Each clip that is opened starts a new record, because its file may have been replaced; see
        `take_over`. A stream has a record for each size and scale.
        """
        earlier, self.frame = self.frame, frame
        clip = frame.clip
        if earlier is not None and earlier.clip is clip:
            return
        key = None
        if frame.live or isinstance(clip, Cine):
            key = (clip.name, clip.shape[:2], clip.spacing, clip.aspect, repr(clip.regions))
        previous = self.record
        placeholder = clip_of(frame.pixels.copy(), clip)
        known = next((each for each in self._records if key and each.stream_key == key), None)
        self._drop_old_histories(known)
        self._records = [each for each in self._records if each is known or each.has_work]
        self.record = known or ClipRecord(placeholder, path, getattr(clip, "truth", None))
        self.add_record(self.record)
        self.record.clip = placeholder
        self.record.original = weakref.ref(clip)
        self.record.stream_key = key
        self.record.frame_count = len(clip)
        if self.record is previous and self._preview:  # Freezing does not end a drag.
            self.changed.emit()
        else:
            self._set_state(self.record.state)
        if self.record is not previous:
            self.record_shown.emit(self.record)
            if previous and previous.stream_key and previous.worksheet.measurements:
                self.record_replaced.emit(previous)

    def select(self, index: int | None) -> None:
        if self.record and index != self.selected:
            self._set_state(_State(self.record.worksheet, index))

    def preview(self, shape: Shape, *, new: bool = False) -> None:
        """Preview a new shape, or a new shape for the selected measurement."""
        assert self.record and self.frame
        worksheet, index = self.record.state
        if new or index is None:
            index = len(worksheet.measurements)
            measurement = Measurement("", shape)
        else:
            measurement = worksheet.measurements[index]
        measurement = dataclasses.replace(measurement, shape=shape, frame=self.frame_index, pixels=None)
        self._preview = _State(worksheet.with_measurement(index, measurement), index)
        self.changed.emit()

    def discard_preview(self) -> None:
        if self.record and self._preview:
            self._set_state(self.record.state)

    def commit(self, text: str, /, *, series: object = None, **fields: object) -> None:
        """Add the preview to the history, as a measurement of the frame that is shown."""
        if self.record and self.frame and self._preview and (current := self.current):
            name = current.name or self.record.new_name(current.shape)
            pixels = self._kept_pixels()
            self.change(text, None, series=series, name=name, frame=self.frame_index, pixels=pixels, **fields)

    def calibrate(self, length: float) -> None:
        """Give the previewed or selected distance its true length."""
        if self._preview:
            self.commit("Calibration", known_length=length)
        else:
            self.change("Calibration", known_length=length)

    def change(self, text: str, /, index: int | None = None, *, series: object = None, **fields: Any) -> None:
        """Change the fields of a measurement, by default the selected one."""
        index = self.selected if index is None else index
        if self.worksheet and index is not None:
            measurement = dataclasses.replace(self.measurements[index], **fields)
            self._push(text, self.worksheet.with_measurement(index, measurement), self.selected, series)

    def delete_selected(self) -> None:
        if self.worksheet and self.selected is not None:
            self._push("Delete", self.worksheet.with_measurement(self.selected, None), None)

    def change_worksheet(self, text: str, **fields: object) -> None:
        self.discard_preview()
        if self.worksheet:
            selected = None if "measurements" in fields else self.selected
            self._push(text, self.worksheet.changed(**fields), selected)

    def add_record(self, record: ClipRecord) -> None:
        """Hold the record of a clip that is not shown."""
        if record not in self._records:
            self._records.append(record)

    def edit(self, record: ClipRecord, text: str, worksheet: Worksheet) -> None:
        """Add a step to the history of any record, shown or not."""
        if record is self.record:
            self._push(text, worksheet, None)
            return
        self.add_record(record)
        after = _State(worksheet, None)
        record.add_edit(_Edit(text, record.state, after, None))
        record.state = after
        self.changed.emit()

    def take_over(self, record: ClipRecord, earlier: ClipRecord) -> None:
        """Give a record the work of an earlier one, which has turned out to be of the same clip."""
        self._records = [each for each in self._records if each is not earlier]
        self.add_record(record)
        record.mask = record.mask or earlier.mask
        record.exported = earlier.exported
        if record.undo_stack or record.redo_stack or (record is self.record and self._preview):
            self.follow(record, (), earlier.worksheet.measurements)
            return
        truth = earlier.worksheet.truth if record.worksheet.truth is None else record.worksheet.truth
        worksheet = earlier.worksheet.changed(clip=record.clip, truth=truth)
        record.state = _State(worksheet, earlier.state.selected)
        record.undo_stack = earlier.undo_stack
        record.redo_stack = earlier.redo_stack
        record.numbers = earlier.numbers
        self.changed.emit()

    def follow(self, record: ClipRecord, before: Measurements, after: Measurements) -> None:
        """Apply a change that was made elsewhere to every step of the history, so that no undo takes it back.

        A drawing in progress goes on. Where two measurements would share a name, this window's gets another.
        """
        added = set(after) - set(before)
        removed = set(before) - set(after)
        if not added and not removed:
            return
        new_names = {each.name for each in added}
        taken = new_names | {each.name for each in record.worksheet.measurements}
        renamed: dict[str, str] = {}

        def with_free_name(own: Measurement) -> Measurement:
            if own.name not in new_names or own in removed or own in added:
                return own
            if own.name not in renamed:
                renamed[own.name] = free_name(own.name, {*taken, *renamed.values()})
            return dataclasses.replace(own, name=renamed[own.name])

        def followed(state: _State) -> _State:
            ours = [with_free_name(each) for each in state.worksheet.measurements]
            result = merged(before, ours, after)
            selected = None if state.selected is None else ours[state.selected]
            index = result.index(selected) if selected in result else None
            return _State(state.worksheet.changed(measurements=result), index)

        record.state = followed(record.state)
        for edits in (record.undo_stack, record.redo_stack):
            edits[:] = [
                each._replace(before=followed(each.before), after=followed(each.after)) for each in edits
            ]
        if record is self.record and self._preview:
            self._preview = followed(self._preview)
        if record is self.record and removed:
            self._set_state(record.state)
        else:
            self.changed.emit()

    def forget(self, records: list[ClipRecord] | None = None) -> None:
        """Empty some records or all, with their histories."""
        for record in self._records if records is None else records:
            record.state = _State(record.worksheet.changed(measurements=()), None)
            record.undo_stack.clear()
            record.redo_stack.clear()
            record.mask = None
        if records is None:
            self.all_forgotten.emit()
        if self.record:
            self._set_state(self.record.state)

    def undo(self) -> None:
        if self.record and self.record.undo_stack:
            edit = self.record.undo_stack.pop()
            self.record.redo_stack.append(edit)
            self._set_state(edit.before)

    def redo(self) -> None:
        if self.record and self.record.redo_stack:
            edit = self.record.redo_stack.pop()
            self.record.undo_stack.append(edit)
            self._set_state(edit.after)

    def is_made_on_frame(self, measurement: Measurement) -> bool:
        """Return whether it was made on the frame that is shown. Each freeze renumbers a stream's frames."""
        frame = self.frame
        pixels = measurement.pixels
        if frame is None:
            return True
        if pixels is None or isinstance(frame.clip, BmodeClip):  # Its gain may have changed since.
            return measurement.frame in (None, frame.index)
        streamed = frame.live or isinstance(frame.clip, Cine)
        return (streamed or measurement.frame == frame.index) and np.array_equal(pixels, frame.pixels)

    def _drop_old_histories(self, spared: ClipRecord | None) -> None:
        """Of the clips that have nothing left but their history, only the latest keep it."""
        others = (each for each in self._records if each.has_work and each not in (spared, self.record))
        emptied = [each for each in others if not (each.worksheet.measurements or each.mask)]
        for record in emptied[:-_MOST_EMPTIED_CLIPS]:
            record.undo_stack.clear()
            record.redo_stack.clear()

    def _kept_pixels(self) -> np.ndarray:
        """Return a copy of the frame's pixels, or else the record's earlier copy of the same frame."""
        assert self.record and self.frame
        for kept in (*(other.pixels for other in self.record.worksheet.measurements), self.record.clip[0]):
            if kept is not None and np.array_equal(kept, self.frame.pixels):
                return kept
        return self.frame.pixels.copy()

    def _push(self, text: str, worksheet: Worksheet, selected: int | None, series: object = None) -> None:
        assert self.record
        edits = self.record.undo_stack
        edit = _Edit(text, self.record.state, _State(worksheet, selected), series)
        if series is not None and edits and edits[-1].series == series:
            edit = edits.pop()._replace(after=edit.after)
        self.record.add_edit(edit)
        self._set_state(edit.after)

    def _set_state(self, state: _State) -> None:
        assert self.record
        if state.worksheet.clip is not self.record.clip:
            state = state._replace(worksheet=state.worksheet.changed(clip=self.record.clip))
        self.record.state = state
        self._preview = None
        self.interrupted.emit()
        self.changed.emit()
