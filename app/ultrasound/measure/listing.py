"""The list of a clip's measurements."""

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from echolume.app.ultrasound.measure import drawing, wording
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.widgets.focus import focus_by_tab

_NAME, _VALUE, _FRAME = range(3)
_MIN_ROWS, _MAX_ROWS = 3, 5
_LONGEST_NAME = 200


class Listing(QTreeWidget):
    """The list of a clip's measurements."""

    frame_requested = Signal()

    def __init__(self, store: MeasurementStore) -> None:
        super().__init__()
        self._store = store
        self._filling = False
        self.setHeaderLabels(["Name", "Size", "Frame"])
        self.setRootIsDecorated(False)
        self.setAccessibleName("Measurements")
        self.setToolTip("Double-click a name to change it, or a frame to go there")
        self.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        focus_by_tab(self)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        self.itemSelectionChanged.connect(self._select)
        self.itemChanged.connect(self._rename)
        self.doubleClicked.connect(self._activate)

    def refresh(self) -> None:
        sheet, selected = self._store.sheet, self._store.selected
        rows = list(zip(sheet.measurements, sheet.sizes, strict=True)) if sheet else []
        self._filling = True
        while self.topLevelItemCount() > len(rows):
            self.takeTopLevelItem(len(rows))
        for index, (measurement, size) in enumerate(rows):
            if (item := self.topLevelItem(index)) is None:
                item = QTreeWidgetItem(self)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)  # Slow: it lays out every row.
            mark = " (hand)" if size.scale.source == "hand" and not size.crosses_itself else ""
            frame = "live" if measurement.frame is None else measurement.frame + 1
            for column, text in enumerate((measurement.name, wording.value(size) + mark, frame)):
                item.setText(column, str(text))
            item.setForeground(_NAME, drawing.colour_of(measurement))
            item.setToolTip(_VALUE, wording.scale(size))
        self.setCurrentIndex(QModelIndex() if selected is None else self.model().index(selected, _NAME))
        if selected is None:
            self.clearSelection()
        self._filling = False
        row = max(self.sizeHintForRow(0), self.fontMetrics().height() + 4)
        shown = min(max(len(rows), _MIN_ROWS), _MAX_ROWS)
        self.setFixedHeight(self.header().sizeHint().height() + shown * row + 2 * self.frameWidth())

    def start_renaming(self) -> None:
        if item := self.currentItem():
            self.editItem(item, _NAME)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or event.key() == Qt.Key.Key_Period:
            event.ignore()  # These go on to nudge the shape.
        else:
            super().keyPressEvent(event)

    def _select(self) -> None:
        if not self._filling:
            self._store.select(next((index.row() for index in self.selectedIndexes()), None))

    def _rename(self, item: QTreeWidgetItem) -> None:
        if self._filling:
            return
        index, name = self.indexOfTopLevelItem(item), " ".join(item.text(_NAME).split())[:_LONGEST_NAME]
        if name and name != self._store.measurements[index].name:
            self._store.change("Rename", index, name=name)
        else:
            self.refresh()

    def _activate(self, index: QModelIndex) -> None:
        if index.column() == _NAME:
            self.start_renaming()
        else:
            self.frame_requested.emit()
