"""The list of summed regions."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor, QKeyEvent, QKeySequence

from echolume.app.spectrum.cells import SmallTable, copy_rows, plain_number, with_errors
from echolume.app.spectrum.editor import Editor
from echolume.app.spectrum.results import Results
from echolume.app.spectrum.view import SCREEN

_ERROR = "The error is 1σ, from the counting statistics"
_COLUMNS = {  # The errors' headings are blank.
    "Range (keV)": "The outer edges of the region's channels",
    "Channels": "The first and the last channel that are summed",
    "Gross": "All the counts in the region",
    " ": _ERROR,
    "Background": "The scaled background spectrum's counts",
    "Continuum": "The counts under a straight line through the channels on both sides",
    "Net": "The gross counts, less the background and the continuum",
    "  ": _ERROR,
    "Rate (1/s)": "The net counts per second of live time",
    "   ": _ERROR,
    "Centroid (keV)": "The mean energy of the net counts, if they pass 3σ",
}
GROSS, NET = 2, 6
_ERRORS = (3, 7, 9)


class RegionTable(SmallTable):
    def __init__(self, results: Results, editor: Editor) -> None:
        super().__init__(
            "Regions", _COLUMNS, [column for column in range(len(_COLUMNS)) if column not in _ERRORS]
        )
        self._results = results
        self._editor = editor
        self.setMinimumHeight(0)
        self.header().setStretchLastSection(False)
        self.setStyleSheet("QTreeView::item { padding: 1px 8px; }")
        results.changed.connect(self._fill)
        editor.region_selected.connect(self._show_selection)
        self.itemSelectionChanged.connect(self._select)
        self.itemActivated.connect(lambda: editor.ask_for_region(editor.region))

    def copy(self) -> None:
        columns = [column for column in range(len(_COLUMNS)) if not self.isColumnHidden(column)]
        rows = [[self.headerItem().text(column) or "Error" for column in columns]]
        for row in range(self.topLevelItemCount()):
            rows.append([plain_number(self.model().index(row, column).data()) for column in columns])
        copy_rows(rows)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def _fill(self) -> None:
        sums = self._results.regions
        nets = with_errors([(region.net, region.net_error) for region in sums])
        rates = with_errors([(region.rate, region.rate_error) for region in sums])
        filled = set()
        with QSignalBlocker(self):
            self.clear()
            for region, net, rate in zip(sums, nets, rates, strict=True):
                cells = [
                    "" if region.low_kev is None else f"{region.low_kev:.1f} to {region.high_kev:.1f}",
                    f"{region.first} to {region.last}",
                    f"{region.gross:,.0f}",
                    f"± {region.gross_error:,.0f}",
                    f"{region.background:,.0f}" if region.background else "",
                    f"{region.continuum:z,.0f}",
                    *net,
                    *rate,
                    "" if region.energy is None else f"{region.energy:.1f}",
                ]
                item = self.add_row(cells)
                filled |= {column for column, text in enumerate(cells) if text}
                for column in _ERRORS:
                    item.setForeground(column, QColor(SCREEN.text))
                item.setToolTip(NET, " ".join(region.notices))
        for column in range(len(_COLUMNS)):
            self.setColumnHidden(column, column not in filled)
        self._show_selection()

    def _show_selection(self) -> None:
        with QSignalBlocker(self):
            self.clearSelection()
            for row, region in enumerate(self._results.regions):
                if (region.first, region.last) == self._editor.region:
                    self.setCurrentIndex(self.model().index(row, GROSS))

    def _select(self) -> None:
        sums = (self._results.regions[index.row()] for index in self.selectedIndexes())
        self._editor.select_region(next(((region.first, region.last) for region in sums), None))
