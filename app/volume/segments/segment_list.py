"""The list of segments."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPixmap
from PySide6.QtWidgets import QColorDialog, QTreeWidget, QTreeWidgetItem

from echolume.app.volume.segments.model import SegmentModel
from echolume.app.widgets.focus import focus_by_tab, overrides_shortcut
from echolume.app.widgets.layout import plain_tip
from echolume.resources import resource_path

_LONGEST_NAME = 200
_FEWEST_ROWS = 2
_MOST_ROWS = 5
_STYLE = f"""
QTreeView::indicator {{ width: 12px; height: 12px; border: 1px solid #59636e; border-radius: 3px; }}
QTreeView::indicator:checked {{ image: url("{resource_path("icons/check.svg").as_posix()}"); }}
"""
_LABEL = Qt.ItemDataRole.UserRole


class SegmentList(QTreeWidget):
    """The selected row is the current segment, and a ticked one is visible."""

    delete_requested = Signal()

    def __init__(self, model: SegmentModel) -> None:
        super().__init__()
        self._model = model
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setAccessibleName("Segments")
        self.setEditTriggers(QTreeWidget.EditTrigger.EditKeyPressed)
        self.setStyleSheet(_STYLE)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        focus_by_tab(self)
        self.currentItemChanged.connect(self._choose)
        self.itemChanged.connect(self._take_change)
        self.doubleClicked.connect(self.start_renaming)
        model.changed.connect(self._refresh)
        self._refresh()

    def event(self, event: QEvent) -> bool:
        return overrides_shortcut(event, (Qt.Key.Key_Space, Qt.Key.Key_Delete)) or super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete and not event.isAutoRepeat():
            self.delete_requested.emit()
        else:
            super().keyPressEvent(event)

    def start_renaming(self) -> None:
        if item := self.currentItem():
            self.editItem(item)

    def choose_colour(self) -> None:
        label = self._model.current
        dialog = QColorDialog(QColor(self._model.colour_of(label)), self)
        dialog.setWindowTitle("The segment’s colour")
        dialog.colorSelected.connect(lambda colour: self._restyle(label, colour=colour.name()))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _refresh(self) -> None:
        segments = self._model.segments
        with QSignalBlocker(self):
            while self.topLevelItemCount() > len(segments):
                self.takeTopLevelItem(len(segments))
            current = QModelIndex()
            for row, segment in enumerate(segments):
                if (item := self.topLevelItem(row)) is None:
                    item = QTreeWidgetItem(self)
                    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                hidden = segment.label in self._model.hidden
                item.setData(0, _LABEL, segment.label)
                item.setText(0, segment.name)
                item.setToolTip(0, plain_tip(segment.name))
                item.setIcon(0, _swatch(segment.colour))
                item.setCheckState(0, Qt.CheckState.Unchecked if hidden else Qt.CheckState.Checked)
                if segment.label == self._model.current:
                    current = self.indexFromItem(item)
            self.setCurrentIndex(current)
        row_height = max(self.sizeHintForRow(0), self.fontMetrics().height() + 4)
        rows = min(max(len(segments), _FEWEST_ROWS), _MOST_ROWS)
        self.setFixedHeight(rows * row_height + 2 * self.frameWidth())

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item is not None:
            self._model.change(current=item.data(0, _LABEL))

    def _take_change(self, item: QTreeWidgetItem) -> None:
        label = item.data(0, _LABEL)
        hidden = self._model.hidden - {label}
        if item.checkState(0) is Qt.CheckState.Unchecked:
            hidden |= {label}
        segment = self._model.find(label)
        name = " ".join(item.text(0).split())[:_LONGEST_NAME]
        if segment and name and item.text(0) != segment.name:
            self._restyle(label, name=name)
        self._model.change(hidden=hidden)

    def _restyle(self, label: int, **fields: str) -> None:
        if segment := self._model.find(label):
            self._model.restyle(replace(segment, **fields))  # type: ignore[arg-type]


def _swatch(colour: str) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(QColor(colour))
    swatch = QIcon(square)
    swatch.addPixmap(square, QIcon.Mode.Selected)  # Or Qt tints it.
    return swatch
