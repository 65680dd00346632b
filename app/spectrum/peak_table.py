"""The list of peaks."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QSortFilterProxyModel, Qt
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QTreeView

from echolume.app.spectrum import formatting
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import SCREEN
from echolume.app.widgets.focus import focus_by_tab
from echolume.spectrum.calibrated_peaks import Finding

_ERROR = "The error is 1σ, from the counting statistics alone"
# Heading, the widest usual cell, and a tip.
_COLUMNS = (
    ("Energy (keV)", "00,000.0000", "By the calibration in use"),
    ("", "± 0.0000", _ERROR),
    ("Channel", "00,000.00", "Channel i is centred on i"),
    ("", "± 0.000", _ERROR),
    ("Net area", "000,000,000", "Counts above the continuum and the background"),
    ("", "± 00,000", _ERROR),
    ("Rate (1/s)", "00,000.000", "The net area for each second of live time"),
    ("", "± 0.0000", _ERROR),
    ("FWHM", "000.0 keV", "The width that the peak was fitted with"),
    ("Suggested line", "", "From a table of common lines, likeliest first. A hint, and no identification"),
)
ENERGY, CHANNEL, AREA, RATE, FWHM, SUGGESTED = 0, 2, 4, 6, 8, 9
_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag


def _rows(findings: Sequence[Finding]) -> list[list[tuple[str, Any]]]:
    """Each cell's text, and what it is sorted by."""
    rows: list[list[tuple[str, Any]]] = [[] for _ in findings]
    peaks = [finding.peak for finding in findings]
    for pairs, grouped in (
        ([(finding.energy, finding.energy_error) for finding in findings], False),
        ([(peak.position, peak.position_error) for peak in peaks], False),
        ([(peak.area, peak.area_error) for peak in peaks], True),
        ([(peak.rate, peak.rate_error) for peak in peaks], True),
    ):
        for row, texts, pair in zip(rows, formatting.with_errors(pairs, grouped=grouped), pairs, strict=True):
            row += zip(texts, (float(number or 0) for number in pair), strict=True)
    for row, finding in zip(rows, findings, strict=True):
        width, unit = (finding.peak.fwhm, "ch") if finding.fwhm is None else (finding.fwhm, "keV")
        lines = " or ".join(map(str, finding.suggestions))
        row += [(f"{width:.{1 + int(width < 10)}f} {unit}", float(width)), (lines, lines or "~")]
    return rows


class _Peaks(QAbstractTableModel):
    def __init__(self, parent: QTreeView) -> None:
        super().__init__(parent)
        self.rows: list[list[tuple[str, Any]]] = []

    def rowCount(self, parent: Any = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(_COLUMNS)

    def data(self, index: Any, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.DisplayRole, _Role.UserRole):
            return self.rows[index.row()][index.column()][role == _Role.UserRole]
        if role == _Role.ForegroundRole and not _COLUMNS[index.column()][0]:
            return QColor(SCREEN.text)
        return (
            self.headerData(index.column(), Qt.Orientation.Horizontal, role)
            if role == _Role.TextAlignmentRole
            else None
        )

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        heading, _, tip = _COLUMNS[section]
        side = _Align.AlignRight if heading and section != SUGGESTED else _Align.AlignLeft
        answers: dict[int, Any] = {
            _Role.DisplayRole: heading,
            _Role.ToolTipRole: tip,
            _Role.TextAlignmentRole: side | _Align.AlignVCenter,
        }
        return answers.get(role)


class PeakTable(QTreeView):
    def __init__(self, session: Session) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True, allColumnsShowFocus=True)
        self._session, self._peaks, self._sorted = session, _Peaks(self), QSortFilterProxyModel(self)
        self._following = False
        self._sorted.setSourceModel(self._peaks)
        self._sorted.setSortRole(_Role.UserRole)
        self.setModel(self._sorted)
        self.setAccessibleName("Peaks")
        self.setSortingEnabled(True)
        self.sortByColumn(CHANNEL, Qt.SortOrder.AscendingOrder)
        self.header().setSectionsMovable(False)
        self.header().setSortIndicatorShown(False)  # It would stand between a value and its error.
        for column, (_, widest, _) in enumerate(_COLUMNS):
            self.setColumnWidth(column, self.fontMetrics().horizontalAdvance(widest) + 18)
        focus_by_tab(self)
        self.selectionModel().selectionChanged.connect(self._select)
        session.analysed.connect(self._fill)
        session.selection_changed.connect(self._follow)
        session.progressed.connect(self.viewport().update)

    def as_text(self) -> str:
        """For pasting into a sheet: the columns on show, with plain numbers."""
        model = self._sorted
        columns = [column for column in range(len(_COLUMNS)) if not self.isColumnHidden(column)]
        rows = [[_COLUMNS[column][0] or "Error" for column in columns]]
        rows += [[model.index(row, column).data() for column in columns] for row in range(model.rowCount())]
        return "".join("\t".join(row).replace("± ", "").replace(",", "") + "\n" for row in rows)

    def copy(self) -> None:
        QApplication.clipboard().setText(self.as_text())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._peaks.rows:
            text = "Unfolding…" if self._session.working else "Not unfolded."
            if self._session.analysis:
                text = "No peak was found. A lower significance finds weaker ones."
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(SCREEN.text))
                painter.drawText(self.viewport().rect(), _Align.AlignCenter, text)

    def _fill(self) -> None:
        rows = _rows(self._session.findings)
        if rows != self._peaks.rows:
            place, self._following = self.verticalScrollBar().value(), True
            self._peaks.beginResetModel()
            self._peaks.rows = rows
            self._peaks.endResetModel()
            self.doItemsLayout()
            self.verticalScrollBar().setValue(place)
        if request := self._session.request:
            for column in (ENERGY, ENERGY + 1, SUGGESTED):
                self.setColumnHidden(column, request.axis is None)
            for column in (RATE, RATE + 1):
                self.setColumnHidden(column, not request.spectrum.live_time)
            self.header().setStretchLastSection(request.axis is not None)
        self._follow()

    def _follow(self) -> None:
        self._following, selected = True, self._session.selected
        if selected is None:
            self.setCurrentIndex(QModelIndex())
            self.clearSelection()
        else:
            self.setCurrentIndex(self._sorted.mapFromSource(self._peaks.index(selected, CHANNEL)))
        self._following = False

    def _select(self) -> None:
        if not self._following:
            rows = (self._sorted.mapToSource(index).row() for index in self.selectedIndexes())
            self._session.select(next(rows, None))
