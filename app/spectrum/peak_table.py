"""The list of peaks."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QModelIndex, QSortFilterProxyModel, Qt
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QStandardItem,
    QStandardItemModel,
)
from PySide6.QtWidgets import QTreeView

from echolume.app.spectrum.cells import Measured, copy_rows, decimals_for, plain_number, rounded, with_errors
from echolume.app.spectrum.editor import is_renamed
from echolume.app.spectrum.labels import is_line
from echolume.app.spectrum.results import Results
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import SCREEN
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import plain_tip
from echolume.formats.tables.spreadsheet import as_text
from echolume.spectrum.activity import Activities, Activity
from echolume.spectrum.analysis import Analysis, CalibratedPeak

_ERROR = "The error is 1σ"
_COLUMNS = (
    ("Energy (keV)", "By the calibration in use"),
    ("", "The error is 1σ, and includes the calibration's"),
    ("Name", "The line in the peak, or what else causes it. F2 changes it"),
    ("Edit", "What you have changed"),
    ("Net area", "Counts above the continuum and the background"),
    ("", "The error is 1σ: the scatter that repeated measurements would show"),
    ("Model error", "A further 1σ error of the area, from doubt about the line's and the continuum's shapes"),
    ("Rate (1/s)", "The net area per second of live time"),
    ("", _ERROR),
    ("Activity (Bq)", "The nuclide's activity, from this peak alone"),
    ("", "The error is 1σ, and includes those of the model, the efficiency and the line's intensity"),
    ("FWHM", "The width that the peak was fitted with"),
    ("Channel", "Channel i is centred on i"),
    ("", _ERROR),
)
ENERGY, NAME, EDIT, AREA, MODEL, RATE, ACTIVITY, FWHM, CHANNEL = 0, 2, 3, 4, 6, 7, 9, 11, 12
_ERRORS = (ENERGY + 1, AREA + 1, RATE + 1, ACTIVITY + 1, CHANNEL + 1)
_NOTABLE_SHARE = 0.15
_WIDEST_NAME = 40  # Characters.


class _Cell(NamedTuple):
    text: str = ""
    sort_key: float | str = 0.0
    colour: str = ""  # A field of `Palette`.
    tip: str = ""


def _name_cell(peak: CalibratedPeak) -> _Cell:
    label = peak.label
    text = str(label)
    parts = list(zip(label.lines, label.shares, strict=False))
    if label.kind == "gamma" and not label.text:
        for line, share in parts[1:]:
            if share >= _NOTABLE_SHARE:
                text += f" + {str(line).removeprefix(label.lines[0].nuclide).strip()}"
    tips = [", ".join(f"{line} ({share:.0%})" for line, share in parts) + "."] if len(parts) > 1 else []
    if others := [str(line) for line in peak.suggestions if line not in label.lines]:
        tips.append(f"Other lines near it: {', '.join(others)}.")
    if not text and label.candidates:
        return _Cell(f"{' or '.join(label.candidates)}?", "~", "text", " ".join(tips))
    return _Cell(text, text or "~~", "" if is_line(label) else "feature", " ".join(tips) or text)


def _rows(analysis: Analysis, activities: Activities | None) -> list[dict[int, _Cell]]:
    """Return the cells of each peak, and then those of each peak that the user has deleted."""
    peaks = analysis.peaks
    request = analysis.request
    by_peak = activities.peaks if activities else [Activity()] * len(peaks)
    rows: list[dict[int, _Cell]] = [{} for _ in peaks]
    columns: dict[int, Sequence[Measured]] = {
        ENERGY: [(peak.energy, peak.energy_error) for peak in peaks],
        CHANNEL: [(peak.position, peak.position_error) for peak in peaks],
        AREA: [(peak.area, peak.area_error) for peak in peaks],
        RATE: [(peak.rate, peak.rate_error) for peak in peaks],
        ACTIVITY: [rounded(activity.value, activity.error) for activity in by_peak],
    }
    for column, pairs in columns.items():
        texts = with_errors(pairs, "" if column in (ENERGY, CHANNEL) else ",")
        for row, (value_text, error_text), (value, error) in zip(rows, texts, pairs, strict=True):
            row[column] = _Cell(value_text, float(value or 0))
            row[column + 1] = _Cell(error_text, float(error or 0), "text")
    for row, peak, activity in zip(rows, peaks, by_peak, strict=True):
        width, unit = (peak.fwhm, "ch") if peak.fwhm_kev is None else (peak.fwhm_kev, "keV")
        row[FWHM] = _Cell(f"{width:.{2 if width < 10 else 1}f} {unit}", float(width))
        row[NAME] = _name_cell(peak)
        model_error = peak.area_model_error
        row[MODEL] = _Cell(f"± {model_error:,.{decimals_for(model_error)}f}", model_error, "text")
        row[ACTIVITY] = row[ACTIVITY]._replace(tip=activity.note)
        edits = [] if peak.origin == "found" else [str(peak.origin)]
        if is_renamed(request, peak):
            edits.append("renamed")
        row[EDIT] = _Cell(", ".join(edits), ", ".join(edits) or "~", "unfolded")
    added = [peak for peak in peaks if peak.origin == "added"]
    for action, (channel, *_) in request.edits.steps:
        if action == "delete" and not any(abs(peak.position - channel) < peak.fwhm / 4 for peak in added):
            row = {CHANNEL: _Cell(f"{channel:.1f}", channel, "text"), NAME: _Cell("", "~~")}
            row[EDIT] = _Cell("deleted", "deleted", "unfolded")
            if axis := request.axis:
                row[ENERGY] = _Cell(f"{axis.energy(channel):.1f}", float(axis.energy(channel)), "text")
            rows.append(row)
    return rows


def _item(column: int, cell: _Cell) -> QStandardItem:
    item = QStandardItem(cell.text)
    item.setData(cell.sort_key, Qt.ItemDataRole.UserRole)
    item.setEditable(False)
    if not (cell.text or cell.tip):
        return item
    item.setToolTip(plain_tip(cell.tip))
    side = (
        Qt.AlignmentFlag.AlignLeft if column in (*_ERRORS, MODEL, NAME, EDIT) else Qt.AlignmentFlag.AlignRight
    )
    item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
    if cell.colour:
        item.setForeground(QColor(getattr(SCREEN, cell.colour)))
    if cell.colour == "feature":
        font = item.font()
        font.setItalic(True)
        item.setFont(font)
    return item


class PeakTable(QTreeView):
    def __init__(self, session: Session, results: Results) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True, allColumnsShowFocus=True)
        self._session = session
        self._results = results
        self._rows: list[dict[int, _Cell]] = []
        self._peaks = QStandardItemModel(0, len(_COLUMNS), self)
        self._sorted = QSortFilterProxyModel(self)
        self._syncing = False
        self._sorted.setSourceModel(self._peaks)
        self._sorted.setSortRole(Qt.ItemDataRole.UserRole)
        self.setModel(self._sorted)
        self.setAccessibleName("Peaks")
        self.setSelectionMode(QTreeView.SelectionMode.ExtendedSelection)
        self.setSortingEnabled(True)
        self.sortByColumn(CHANNEL, Qt.SortOrder.AscendingOrder)
        self.header().setSectionsMovable(False)
        self.header().setStretchLastSection(False)
        self.header().setSortIndicatorShown(False)  # It would separate a value from its error.
        for column, (heading, tip) in enumerate(_COLUMNS):
            self._peaks.setHorizontalHeaderItem(column, _item(column, _Cell(heading, tip=tip)))
        focus_by_tab(self)
        self.selectionModel().selectionChanged.connect(self._select)
        session.analysed.connect(self._fill)
        results.changed.connect(self._fill)
        session.selection_changed.connect(self._show_selection)
        session.progressed.connect(self.viewport().update)

    def copy(self) -> None:
        """Copy the visible columns with plain numbers, for pasting into a spreadsheet."""
        columns = [column for column in range(len(_COLUMNS)) if not self.isColumnHidden(column)]
        rows = [[_COLUMNS[column][0] or "Error" for column in columns]]
        for place in range(self._sorted.rowCount()):
            index = self._sorted.mapToSource(self._sorted.index(place, 0)).row()
            if index < len(self._session.peaks):
                rows.append([_copied(column, self._rows[index][column].text) for column in columns])
        copy_rows(rows)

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
        analysis = self._session.analysis
        rows = _rows(analysis, self._results.activities) if analysis else []
        if rows != self._rows:
            scroll = self.verticalScrollBar().value()
            self._syncing = True
            self._rows = rows
            self._peaks.setRowCount(0)
            blank = _Cell()
            for index, row in enumerate(rows):
                # Not by `clone`: PySide keeps a clone's wrapper once it is freed, and mistakes others for it.
                items = [_item(column, row.get(column, blank)) for column in range(len(_COLUMNS))]
                if index >= len(self._session.peaks):
                    for item in items:
                        item.setSelectable(False)
                self._peaks.appendRow(items)
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scroll)
        self._fit_columns()
        self._show_selection()

    def _fit_columns(self) -> None:
        """Hide the columns that have nothing to show. Qt would fit the others to the visible rows alone."""
        request = self._session.request
        shown = {AREA, FWHM, CHANNEL}
        if any(peak.area_model_error for peak in self._session.peaks):
            shown.add(MODEL)
        if request and request.axis:
            shown |= {ENERGY, NAME}
        if request and request.spectrum.live_time:
            shown.add(RATE)
        if self._results.shows_activities:
            shown.add(ACTIVITY)
        shown |= {column + 1 for column in shown if column + 1 in _ERRORS}
        start = CHANNEL if ENERGY in shown else 0  # Without energies, the channels come first.
        for offset in (1, 0) if start else (0, 1):
            self.header().moveSection(self.header().visualIndex(CHANNEL + offset), start + offset)
        metrics = self.fontMetrics()
        for column, (heading, _) in enumerate(_COLUMNS):
            texts = {row[column].text for row in self._rows if column in row} - {""}
            self.setColumnHidden(column, not (column in shown or (column in (NAME, EDIT) and texts)))
            widest = max(map(metrics.horizontalAdvance, {heading, *texts}))
            self.setColumnWidth(column, min(widest, _WIDEST_NAME * metrics.averageCharWidth()) + 18)

    def _show_selection(self) -> None:
        if self._syncing and self._selected_rows() == set(self._session.selected_indices):
            self._syncing = False
            return
        self._syncing = True
        column = next(column for column in range(len(_COLUMNS)) if not self.isColumnHidden(column))
        rows = self._session.selected_indices
        indices = [self._sorted.mapFromSource(self._peaks.index(row, column)) for row in rows]
        selection = QItemSelection()
        for index in indices:
            selection.select(index, index)
        flags = QItemSelectionModel.SelectionFlag
        self.selectionModel().setCurrentIndex(indices[-1] if indices else QModelIndex(), flags.NoUpdate)
        self.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
        self._syncing = False

    def _selected_rows(self) -> set[int]:
        return {self._sorted.mapToSource(index).row() for index in self.selectedIndexes()}

    def _select(self) -> None:
        if not self._syncing:
            self._syncing = True
            current = self._sorted.mapToSource(self.currentIndex()).row()
            rows = sorted(self._selected_rows(), key=lambda row: row == current)
            self._session.select_channels([self._session.peaks[row].position for row in rows])


def _copied(column: int, text: str) -> str:
    return as_text(text) if column in (NAME, EDIT) else plain_number(text)
