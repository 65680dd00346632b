"""The open volume's measurements, and which of them is selected."""

import itertools
from collections.abc import Iterable

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QUndoCommand, QUndoStack

from echolume.app.widgets import calipers
from echolume.volume_view.measurements import VolumeMeasurement

Measurements = tuple[VolumeMeasurement, ...]


class MeasurementModel(QObject):
    """A measurement that is being drawn or dragged is a `preview`, until it is committed by `edit`."""

    changed = Signal()  # The measurements themselves.
    shown_changed = Signal()  # Those, the preview or the selection.

    def __init__(self, parent: QObject, history: QUndoStack) -> None:
        super().__init__(parent)
        self.measurements: Measurements = ()
        self.selected: int | None = None
        self._preview: Measurements | None = None
        self._history = history
        self.changed.connect(self.shown_changed)

    @property
    def shown(self) -> Measurements:
        return self.measurements if self._preview is None else self._preview

    def colour_of(self, index: int) -> QColor:
        being_drawn = index >= len(self.measurements)
        return calipers.SELECTED if being_drawn or index == self.selected else calipers.PLAIN

    def replace(self, measurements: Iterable[VolumeMeasurement], selected: int | None = None) -> None:
        """Take these measurements, without an entry in the history."""
        self.measurements = tuple(measurements)
        self.selected = selected
        self._preview = None
        self.changed.emit()

    def edit(self, text: str, measurements: Measurements, selected: int | None) -> None:
        if measurements == self.measurements:
            self.preview(None)
        else:
            self._history.push(_Edit(text, self, measurements, selected))

    def preview(self, measurements: Measurements | None) -> None:
        self._preview = measurements
        self.shown_changed.emit()

    def select(self, index: int | None) -> None:
        if index != self.selected:
            self.selected = index
            self.shown_changed.emit()

    def with_one(self, index: int, *replacement: VolumeMeasurement) -> Measurements:
        """Return the measurements with one replaced, or left out."""
        return (*self.measurements[:index], *replacement, *self.measurements[index + 1 :])

    def free_name(self, prefix: str) -> str:
        taken = {each.name for each in self.measurements}
        return next(name for number in itertools.count(1) if (name := f"{prefix}{number}") not in taken)


class _Edit(QUndoCommand):
    def __init__(self, text: str, model: MeasurementModel, after: Measurements, selected: int | None) -> None:
        super().__init__(text)
        self._model = model
        self._before = model.measurements, model.selected
        self._after = after, selected

    def redo(self) -> None:
        self._model.replace(*self._after)

    def undo(self) -> None:
        self._model.replace(*self._before)
