"""The list of peaks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QSortFilterProxyModel, Qt
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QStandardItem,
    QStandardItemModel,
)
from PySide6.QtWidgets import QApplication, QTreeView

from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import SCREEN
from echolume.app.widgets.focus import focus_by_tab
from echolume.spectrum.analysis import CalibratedPeak

_ERROR = "The error is 1σ, from the counting statistics alone"
# Heading, the widest usual cell, and a tip.
_COLUMNS = (
    ("Energy (keV)", "00,000.0000", "By the calibration in use"),
    ("", "± 0.0000", _ERROR),
    ("Channel", "00,000.00", "Channel i is centred on i"),
    ("", "± 0.000", _ERROR),
    ("Net area", "000,000,000", "Counts above the continuum and the background"),
    ("", "± 00,000", _ERROR),
    ("Rate (1/s)", "00,000.000", "The net area per second of live time"),
    ("", "± 0.0000", _ERROR),
    ("FWHM", "000.0 keV", "The width that the peak was fitted with"),
    ("Suggested line", "", "From a table of common lines, likeliest first. A hint, not an identification"),
)
ENERGY, CHANNEL, AREA, RATE, FWHM, SUGGESTED = 0, 2, 4, 6, 8, 9
_ERRORS = (ENERGY + 1, CHANNEL + 1, AREA + 1, RATE + 1)


class _Cell(NamedTuple):
    text: str
    sort_key: float | str


def _rows(peaks: Sequence[CalibratedPeak]) -> list[list[_Cell]]:
    rows: list[list[_Cell]] = [[] for _ in peaks]
    for pairs, separator in (
        ([(peak.energy, peak.energy_error) for peak in peaks], ""),
        ([(peak.position, peak.position_error) for peak in peaks], ""),
        ([(peak.area, peak.area_error) for peak in peaks], ","),
        ([(peak.rate, peak.rate_error) for peak in peaks], ","),
    ):
        for row, texts, pair in zip(rows, _with_errors(pairs, separator), pairs, strict=True):
            row += [_Cell(text, float(number or 0)) for text, number in zip(texts, pair, strict=True)]
    for row, peak in zip(rows, peaks, strict=True):
        width, unit = (peak.fwhm, "ch") if peak.fwhm_kev is None else (peak.fwhm_kev, "keV")
        decimals = 2 if width < 10 else 1
        lines = " or ".join(map(str, peak.suggestions))
        row += [_Cell(f"{width:.{decimals}f} {unit}", float(width)), _Cell(lines, lines or "~")]
    return rows


def _item(column: int, cell: _Cell) -> QStandardItem:
    item = QStandardItem(cell.text)
    item.setData(cell.sort_key, Qt.ItemDataRole.UserRole)
    item.setEditable(False)
    side = Qt.AlignmentFlag.AlignLeft if column in (*_ERRORS, SUGGESTED) else Qt.AlignmentFlag.AlignRight
    item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
    if column in _ERRORS:
        item.setForeground(QColor(SCREEN.text))
    return item


class PeakTable(QTreeView):
    def __init__(self, session: Session) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True, allColumnsShowFocus=True)
        self._session = session
        self._rows: list[list[_Cell]] = []
        self._peaks = QStandardItemModel(0, len(_COLUMNS), self)
        self._sorted = QSortFilterProxyModel(self)
        self._syncing = False
        self._sorted.setSourceModel(self._peaks)
        self._sorted.setSortRole(Qt.ItemDataRole.UserRole)
        self.setModel(self._sorted)
        self.setAccessibleName("Peaks")
        self.setSortingEnabled(True)
        self.sortByColumn(CHANNEL, Qt.SortOrder.AscendingOrder)
        self.header().setSectionsMovable(False)
        self.header().setSortIndicatorShown(False)  # It would separate a value from its error.
        for column, (heading, widest, tip) in enumerate(_COLUMNS):
            item = _item(column, _Cell(heading, heading))
            item.setToolTip(tip)
            self._peaks.setHorizontalHeaderItem(column, item)
            self.setColumnWidth(column, self.fontMetrics().horizontalAdvance(widest) + 18)
        focus_by_tab(self)
        self.selectionModel().selectionChanged.connect(self._select)
        session.analysed.connect(self._fill)
        session.selection_changed.connect(self._show_selection)
        session.progressed.connect(self.viewport().update)

    def copy(self) -> None:
        """Copy the visible columns with plain numbers, for pasting into a spreadsheet."""
        model = self._sorted
        columns = [column for column in range(len(_COLUMNS)) if not self.isColumnHidden(column)]
        rows = [[_COLUMNS[column][0] or "Error" for column in columns]]
        rows += [[model.index(row, column).data() for column in columns] for row in range(model.rowCount())]
        text = "".join("\t".join(row) + "\n" for row in rows)
        QApplication.clipboard().setText(text.replace("± ", "").replace(",", ""))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._rows:
            text = "Unfolding…" if self._session.working else "Not unfolded."
            if self._session.analysis:
                text = "No peak was found. A lower significance finds weaker ones."
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(SCREEN.text))
                painter.drawText(self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, text)

    def _fill(self) -> None:
        rows = _rows(self._session.peaks)
        if rows != self._rows:
            scroll = self.verticalScrollBar().value()
            self._syncing = True
            self._rows = rows
            self._peaks.setRowCount(0)
            for row in rows:
                self._peaks.appendRow([_item(column, cell) for column, cell in enumerate(row)])
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scroll)
        if request := self._session.request:
            for column in (ENERGY, ENERGY + 1, SUGGESTED):
                self.setColumnHidden(column, request.axis is None)
            for column in (RATE, RATE + 1):
                self.setColumnHidden(column, not request.spectrum.live_time)
            self.header().setStretchLastSection(request.axis is not None)
        self._show_selection()

    def _show_selection(self) -> None:
        self._syncing = True
        if (selected := self._session.selected) is None:
            self.setCurrentIndex(QModelIndex())
            self.clearSelection()
        else:
            self.setCurrentIndex(self._sorted.mapFromSource(self._peaks.index(selected, CHANNEL)))
        self._syncing = False

    def _select(self) -> None:
        if not self._syncing:
            rows = (self._sorted.mapToSource(index).row() for index in self.selectedIndexes())
            self._session.select(next(rows, None))


def _with_errors(pairs: Sequence[tuple[float | None, float | None]], separator: str) -> list[tuple[str, str]]:
    """Format a column of values and errors, all with the decimals that the smallest error needs."""
    least = min((error for _, error in pairs if error and error < math.inf), default=1)
    decimals = min(max(-math.floor(math.log10(least / 2)), 0), 8)
    style = f"{separator}.{decimals}f"
    return [
        ("", "") if value is None or error is None else (format(value, style), f"± {error:{style}}")
        for value, error in pairs
    ]
