"""The study panel's rows as a Qt model.

Qt's own classes hold the rows and filter them, so that laying out a long list runs no Python.
"""

import bisect
import operator
from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import (
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRegularExpression,
    QSize,
    QSortFilterProxyModel,
    Qt,
)
from PySide6.QtGui import QStandardItem, QStandardItemModel

from echolume.app.ultrasound.study.rows import (
    Level,
    Row,
    describe,
    search_words,
    searchable_text,
    study_details,
)
from echolume.formats.listing import is_dicomdir
from echolume.study.entry import IndexEntry, Kind
from echolume.study.grouping import StudyTimes, place_of, summary

Index = QModelIndex | QPersistentModelIndex

_NUMBER_ROLE = Qt.ItemDataRole.UserRole + 1
_SEARCH_ROLE = Qt.ItemDataRole.UserRole + 2
_DICOM_LEVELS = (Level.PATIENT, Level.STUDY, Level.FILE)
_FOLDER_LEVELS = (Level.FOLDER, Level.FILE)
_KEY = operator.attrgetter("key")


class StudyModel(QObject):
    """Keeps the rows in order as files arrive. `shown` holds those that match the search."""

    def __init__(self, parent: QObject, heights: dict[Level, int]) -> None:
        super().__init__(parent)
        self.root: Path | None = None  # The folder that was opened.
        self.top: list[Row] = []
        self.is_searching = False
        self._sizes = {level: QSize(0, height) for level, height in heights.items()}
        self._rows: dict[int, Row] = {}  # By the number that each item holds.
        self._items: dict[Row, QStandardItem] = {}
        self._listed: dict[object, tuple[Row, IndexEntry]] = {}
        self._times: StudyTimes = {}
        self._counts = dict.fromkeys(Level, 0)
        self._damaged = 0
        self._all = QStandardItemModel(self)
        self.shown = QSortFilterProxyModel(self)
        self.shown.setRecursiveFilteringEnabled(True)
        self.shown.setFilterRole(_SEARCH_ROLE)
        self.shown.setSourceModel(self._all)

    @property
    def file_count(self) -> int:
        return len(self._listed)

    @property
    def summary(self) -> str:
        patients = self._counts[Level.PATIENT]
        studies = self._counts[Level.STUDY]
        return summary(patients=patients, studies=studies, files=self.file_count, damaged=self._damaged)

    def clear(self, root: Path | None) -> None:
        self.root = root
        self._items = {}
        self._all.clear()
        self.top = []
        for row in self._rows.values():
            row.children.clear()  # Without the cycles, the rows are freed at once.
        self._rows = {}
        self._listed = {}
        self._times = {}
        self._counts = dict.fromkeys(Level, 0)
        self._damaged = 0

    def add(self, entry: IndexEntry) -> list[Row]:
        """List a file, in place of what was known about it. Return the headings that are new."""
        name = (entry.path, entry.cause) if is_dicomdir(entry.path) else entry.path
        if earlier := self._listed.get(name):
            if earlier[1] == entry:
                return []
            self._remove(*earlier)
        row = None
        made = []
        levels = _DICOM_LEVELS if entry.identity else _FOLDER_LEVELS
        for level, key in zip(levels, place_of(entry, self._times), strict=True):
            siblings = row.children if row else self.top
            position = bisect.bisect_left(siblings, key, key=_KEY)
            if position == len(siblings) or siblings[position].key != key:
                siblings.insert(position, Row(level, key, entry, row))
                self._insert_item(siblings[position], position)
                made.append(siblings[position])
            row = siblings[position]
            if level is Level.STUDY and len(study_details(entry)) > len(study_details(row.first)):
                self._describe_study(row, entry)
        assert row is not None
        row.entries.append(entry)
        self._listed[name] = (row, entry)
        self._damaged += entry.kind is Kind.DAMAGED
        return [one for one in made if one is not row]

    def search(self, text: str) -> None:
        """Show only the files that every word finds, and their headings."""
        words = search_words(text)
        self.is_searching = bool(words)
        pattern = "".join(f"(?=.*{QRegularExpression.escape(word)})" for word in words)
        self.shown.setFilterRegularExpression(f"^{pattern}" if words else "")

    def row_at(self, index: Index) -> Row | None:
        return self._rows.get(index.data(_NUMBER_ROLE))

    def row_of(self, path: Path | None) -> Row | None:
        listed = self._listed.get(path)
        return listed[0] if listed else None

    def index_of(self, row: Row | None) -> QModelIndex:
        """Return a row's index in `shown`. It is invalid if the row is gone, or the search leaves it out."""
        item = self._items.get(row) if row else None
        return QModelIndex() if item is None else self.shown.mapFromSource(item.index())

    def is_shown(self, row: Row) -> bool:
        return not self.is_searching or self.index_of(row).isValid()

    def file_rows(self) -> Iterator[Row]:
        for row in self.top:
            yield from row.file_rows()

    def _insert_item(self, row: Row, position: int) -> None:
        lines = describe(row, self.root)
        if row.kind is Kind.SLICE:
            del lines[1]  # The number of slices is still to grow.
        item = QStandardItem(", ".join(lines))  # For screen readers. The delegate draws the lines.
        item.setEditable(False)
        item.setSizeHint(self._sizes[row.level])
        item.setData(id(row), _NUMBER_ROLE)
        if row.level is Level.FILE:
            item.setData(searchable_text(row, self.root), _SEARCH_ROLE)
        self._rows[id(row)] = row
        self._items[row] = item
        self._counts[row.level] += 1
        self._item_above(row).insertRow(position, [item])

    def _describe_study(self, study: Row, entry: IndexEntry) -> None:
        """Take a study's words from this entry. They find all its files, even a report that lacks them."""
        study.first = entry
        self._items[study].setText(", ".join(describe(study, self.root)))
        for row in study.children:
            self._items[row].setData(searchable_text(row, self.root), _SEARCH_ROLE)

    def _item_above(self, row: Row) -> QStandardItem:
        return self._items[row.parent] if row.parent else self._all.invisibleRootItem()

    def _remove(self, row: Row, entry: IndexEntry) -> None:
        """Remove an entry, and the rows that this leaves empty."""
        self._damaged -= entry.kind is Kind.DAMAGED
        row.entries.remove(entry)
        if row.entries:
            row.first = row.entries[0]
        emptied: Row | None = row
        while emptied and not (emptied.entries or emptied.children):
            (emptied.parent.children if emptied.parent else self.top).remove(emptied)
            position = self._items.pop(emptied).row()
            del self._rows[id(emptied)]
            self._counts[emptied.level] -= 1
            self._item_above(emptied).removeRow(position)
            emptied = emptied.parent
