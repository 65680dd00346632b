"""The searchable list of a clip's tags."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLineEdit,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from echolume.app.theme import set_tone, styled
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.layout import ElidedLabel, plain_tip
from echolume.formats.file_errors import counted

if TYPE_CHECKING:  # They import pydicom.
    from echolume.app.ultrasound.details.listing import Listing
    from echolume.formats.dicom.tag_list import TagRow

_HEADINGS = ("Tag", "Name", "VR", "Value")
_WIDEST = ("(DDDD,DDDD)", "Sequence of Ultrasound Regions and more", "WW")
_DICOM_COLUMNS = (0, 2)
_ROOT = QModelIndex()
_Index = QModelIndex | QPersistentModelIndex


def _cells(row: TagRow) -> tuple[str, ...]:
    return row.tag, "   " * row.depth + row.name, row.vr, row.value


class TagModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[TagRow] = []

    def set_rows(self, rows: list[TagRow]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(_HEADINGS)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = _cells(self.rows[index.row()])[index.column()]
        return plain_tip(text) if role == Qt.ItemDataRole.ToolTipRole else text

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _HEADINGS[section] if wanted else None


class TagDialog(QDialog):
    """It stays open beside the window, and follows the clip that is shown."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Tags")
        self._listing: Listing | None = None
        self.model = TagModel(self)
        self.search = QLineEdit(placeholderText="Search names, numbers and values", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the tags")
        self.search.textChanged.connect(self._refresh)
        self.table = QTableView(showGrid=False, wordWrap=False)
        self.summary = styled(ElidedLabel(), "quiet")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        self.copy_button = buttons.addButton("Cop&y", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy_button.setToolTip("Copy the selected rows, or else all that are listed (Ctrl+C)")
        self.copy_button.clicked.connect(self._copy)
        for button in (self.copy_button, buttons.button(QDialogButtonBox.StandardButton.Close)):
            button.setAutoDefault(False)  # Enter in the search box must not press one.
        self.addAction(make_action(self, "Copy", self._copy, "Ctrl+C"))
        self._set_up_table()
        foot = QHBoxLayout()
        foot.addWidget(self.summary, 1)
        foot.addWidget(buttons)
        layout = QVBoxLayout(self)
        layout.addWidget(self.search)
        layout.addWidget(self.table)
        layout.addLayout(foot)
        room = self.screen().availableSize() * 0.85
        metrics = self.fontMetrics()
        self.resize(
            min(155 * metrics.averageCharWidth(), room.width()), min(36 * metrics.height(), room.height())
        )

    def show_listing(self, listing: Listing) -> None:
        self._listing = listing
        for column in _DICOM_COLUMNS:
            self.table.setColumnHidden(column, not any(row.tag for row in listing.rows))
        self._refresh()

    def show_message(self, text: str, tone: str = "") -> None:
        """Empty the list, and say why."""
        self._listing = None
        self._show_rows([], text, tone)

    def _set_up_table(self) -> None:
        table = self.table
        table.setModel(self.model)
        table.setTabKeyNavigation(False)
        table.setAccessibleName("Tags")
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        header = table.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        for column, text in enumerate(_WIDEST):
            table.setColumnWidth(column, self.fontMetrics().horizontalAdvance(text) + 12)

    def _refresh(self) -> None:
        if listing := self._listing:
            rows = listing.search(self.search.text())
            count = counted(len(listing.rows), "row")
            part = "" if rows is listing.rows else f"{len(rows):,} of "
            self._show_rows(rows, f"{listing.title} · {part}{count}", "")

    def _show_rows(self, rows: list[TagRow], summary: str, tone: str) -> None:
        self.model.set_rows(rows)
        self.summary.setText(summary)
        set_tone(self.summary, tone)
        self.copy_button.setEnabled(bool(rows))

    def _copy(self) -> None:
        selection = self.table.selectionModel().selection()
        spans = map(selection.at, range(selection.count()))
        chosen = sorted({number for span in spans for number in range(span.top(), span.bottom() + 1)})
        rows = [self.model.rows[number] for number in chosen] or self.model.rows
        columns = [column for column in range(len(_HEADINGS)) if not self.table.isColumnHidden(column)]
        lines = ("\t".join(cells[column] for column in columns) for cells in map(_cells, rows))
        QGuiApplication.clipboard().setText("\n".join(lines))
