"""The study panel: a search box, the list, and a line that counts what is in it."""

import re
from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QPushButton, QVBoxLayout

from echolume.app.theme import set_tone, styled
from echolume.app.threads import Opener
from echolume.app.ultrasound.study.delegate import RowDelegate, row_heights
from echolume.app.ultrasound.study.model import StudyModel
from echolume.app.ultrasound.study.rows import Row
from echolume.app.ultrasound.study.thumbnails import Thumbnails
from echolume.app.ultrasound.study.tree import StudyTree
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import note, row
from echolume.study.entry import IndexEntry

_TYPING_MS = 120
_TO_LIST_KEYS = (Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter)


class StudyPanel(QFrame):
    def __init__(self, thumbnail_opener: Opener, hide: QAction) -> None:
        super().__init__()
        styled(self, "panel")
        self.model = StudyModel(self, row_heights(self.fontMetrics()))
        self.thumbnails = Thumbnails(self, thumbnail_opener)
        self.search = styled(QLineEdit(placeholderText="Name, ID, date or file"), "typed")
        self.search.setAccessibleName("Search the studies")
        self.tree = StudyTree()
        self.tree.show_model(self.model)
        self.delegate = RowDelegate(self, self.model, self.thumbnails)
        self.tree.setItemDelegate(self.delegate)
        self.status = note()
        self.stop_button = focus_by_tab(QPushButton("Cancel"))
        self.stop_button.setAccessibleName("Cancel reading the folder")
        self.stop_button.hide()
        self.problem = ""  # Why the list is incomplete.
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._lay_out(hide)
        self.search.installEventFilter(self)
        self.search.textChanged.connect(lambda: self._typing.start())
        self._typing.timeout.connect(self.apply_search)
        self.thumbnails.made.connect(self.tree.viewport().update)

    @property
    def open_row(self) -> Row | None:
        return self.delegate.open_row

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().averageCharWidth() * 45, super().sizeHint().height())

    def clear(self, root: Path | None) -> None:
        self.delegate.open_row = None
        self.search.clear()
        self._typing.stop()
        self.model.clear(root)
        self.model.search("")
        self.thumbnails.clear()
        self.problem = ""

    def add(self, entries: Iterable[IndexEntry]) -> None:
        headings = []
        for entry in entries:
            self.thumbnails.forget(entry.path)  # The file may have been replaced.
            headings += self.model.add(entry)
        self.tree.unfold_new(headings, self.open_row)
        self.tree.viewport().update()  # A series may have more slices.

    def mark_open(self, open_row: Row | None) -> None:
        self.delegate.open_row = open_row
        self.tree.follow(open_row)
        self.tree.viewport().update()

    def reveal(self, path: Path) -> None:
        """Scroll to a file's row, and end the search if it leaves the row out."""
        found = self.model.row_of(path)
        if found and not self.model.is_shown(found):
            self.search.clear()
            self.apply_search()
        self.tree.reveal(found)

    def show_status(self, *, reading: bool) -> None:
        if reading:
            text = f"Reading… {self.model.file_count:,} so far"
        elif not self.model.file_count:
            text = "Open or drop a folder to list its studies."
        elif not self.model.shown.rowCount():
            text = "Nothing matches the search."
        else:
            text = re.sub(r"(?<=\d) ", "\N{NO-BREAK SPACE}", self.model.summary)
        self.status.setText("\n".join(filter(None, [text, self.problem])))
        set_tone(self.status, "busy" if reading else "warning" if self.problem else "")
        self.stop_button.setVisible(reading)

    def apply_search(self) -> None:
        self._typing.stop()
        selected = self.tree.selected_rows()
        self.model.search(self.search.text())
        if not all(map(self.model.is_shown, selected)):  # Qt would select a neighbour in its place.
            self.tree.clearSelection()
        self.tree.refold(self.open_row)
        if not self.model.is_searching:
            self.tree.reveal(self.open_row)
        self.show_status(reading=not self.stop_button.isHidden())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """In the search box, Down and Enter go to the first file that is found, and Esc clears the search."""
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        if event.key() == Qt.Key.Key_Escape and self.search.text():
            self.search.clear()
            self.apply_search()
            return True
        if event.key() not in _TO_LIST_KEYS:
            return False
        if self._typing.isActive():
            self.apply_search()
        if first := next(filter(self.model.is_shown, self.model.file_rows()), None):
            self.tree.setFocus()
            self.tree.setCurrentIndex(self.model.index_of(first))
            self.tree.reveal(first)
            if event.key() != Qt.Key.Key_Down and first.is_clip:
                self.tree.row_chosen.emit(first)
        return True

    def _lay_out(self, hide: QAction) -> None:
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 24)
        top = row(self.search, action_button(hide))
        bottom = row(self.status, self.stop_button)
        top.setContentsMargins(8, 5, 4, 5)
        bottom.setContentsMargins(10, 6, 8, 6)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(top)
        column.addWidget(self.tree, 1)
        column.addWidget(bottom)
