"""The study panel's list: its keys, its clicks and its selection."""

from PySide6.QtCore import QEvent, QItemSelectionModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QTreeView

from echolume.app.ultrasound.study.model import StudyModel
from echolume.app.ultrasound.study.rows import Level, Row
from echolume.app.widgets.focus import overrides_shortcut

_MOST_FILES_UNFOLDED = 200  # A longer list is easier to read by its patients.
_REPLACE = QItemSelectionModel.SelectionFlag.ClearAndSelect


class StudyTree(QTreeView):
    row_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__(headerHidden=True, indentation=12)
        self.setAccessibleName("Patients, studies and clips")
        self.setSelectionMode(QTreeView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QTreeView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._is_folded = False

    def show_model(self, studies: StudyModel) -> None:
        self.studies = studies
        self.setModel(studies.shown)
        self.doubleClicked.connect(self._choose_by_double_click)

    def selected_rows(self) -> list[Row]:
        ranges = self.selectionModel().selection()
        rows = (self.studies.row_at(index) for index in ranges.indexes())
        return [row for row in rows if row]

    def follow(self, row: Row | None) -> None:
        """Bring the open clip's row into view, and select it unless a selected row holds it already."""
        index = self.studies.index_of(row)
        if row is None or not index.isValid():
            self.clearSelection()
            return
        is_covered = any(row.is_within(selected) for selected in self.selected_rows())
        flag = QItemSelectionModel.SelectionFlag.NoUpdate if is_covered else _REPLACE
        self.selectionModel().setCurrentIndex(index, flag)
        self.reveal(row)

    def reveal(self, row: Row | None) -> None:
        index = self.studies.index_of(row)
        if index.isValid():
            self.expand(index.parent())
            self.expand(index.parent().parent())
            self.scrollTo(index)

    def unfold_new(self, headings: list[Row], open_row: Row | None) -> None:
        """Open the headings that have just been listed. Once the list is long, its patients start closed."""
        if self._is_folded != self._is_long():
            self.refold(open_row)
            return
        for row in headings:
            if row.level is Level.STUDY or not self._is_folded:
                self.expand(self.studies.index_of(row))

    def refold(self, open_row: Row | None) -> None:
        """Open every heading, but of a long list's patients only the open clip's."""
        self._is_folded = self._is_long()
        self.expandAll()
        if self._is_folded:
            self.scheduleDelayedItemsLayout()  # Or each change would lay the list out again.
            for row in self.studies.top:
                if not (open_row and open_row.is_within(row)):
                    self.collapse(self.studies.index_of(row))

    def _is_long(self) -> bool:
        studies = self.studies
        return studies.file_count > _MOST_FILES_UNFOLDED and len(studies.top) > 1 and not studies.is_searching

    def _choose_by_double_click(self, index: QModelIndex) -> None:
        row = self.studies.row_at(index)
        if row and row.kind and not row.is_clip:  # The first click has opened a clip.
            self.row_chosen.emit(row)

    def event(self, event: QEvent) -> bool:
        """On a heading, Left and Right close and open it. On a clip, they step through the frames."""
        if event.type() == QEvent.Type.ShortcutOverride:
            row = self.studies.row_at(self.currentIndex())
            if row and not row.kind and overrides_shortcut(event, (Qt.Key.Key_Left, Qt.Key.Key_Right)):
                return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        index = self.currentIndex()
        row = self.studies.row_at(index)
        if row and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if row.kind:
                self.row_chosen.emit(row)
            else:
                self.setExpanded(index, not self.isExpanded(index))
        elif event.text().isalnum() and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            event.ignore()  # Letters are the tab's keys, and do not search.
        else:
            super().keyPressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        row = self.studies.row_at(self.indexAt(event.position().toPoint()))
        is_plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
        if is_plain and row and row.is_clip and self.selected_rows() == [row]:
            self.row_chosen.emit(row)
