"""The list of a batch's files, and how each has fared."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from echolume.app.widgets.layout import plain_tip
from echolume.batch.plan import Plan
from echolume.batch.runner import Outcome
from echolume.formats.rf_evidence import LINE_SUFFIXES, RAW_ADVICE

_INPUT, _STATE, _RESULT = range(3)
_STATES = {"written": "Written", "skipped": "Done already", "failed": "Failed"}
_FAILED = QColor("#f08c8c")
_NOTED = QColor("#e6b45a")


def _write(row: QTreeWidgetItem, column: int, text: str, tip: str = "", colour: QColor | None = None) -> None:
    row.setText(column, text)
    row.setToolTip(column, plain_tip(tip or text) if text else "")
    row.setData(column, Qt.ItemDataRole.ForegroundRole, colour)


class BatchList(QTreeWidget):
    """A batch's inputs, the files found in its folders, and the outcome of each."""

    def __init__(self) -> None:
        super().__init__()
        self._inputs: dict[Path, QTreeWidgetItem] = {}
        self._folders: dict[Path, QTreeWidgetItem] = {}
        self._unfinished: dict[Path, QTreeWidgetItem] = {}
        self.setHeaderLabels(["Input", "State", "Result"])
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setAccessibleName("Files of the batch")
        self.setColumnWidth(_INPUT, 44 * self.fontMetrics().averageCharWidth())
        self.setColumnWidth(_STATE, self.fontMetrics().horizontalAdvance("Written, with notes") + 24)

    @property
    def inputs(self) -> list[Path]:
        return list(self._inputs)

    def add(self, paths: list[Path]) -> None:
        for path in paths:
            if path not in self._inputs:
                self._inputs[path] = QTreeWidgetItem(self)
                _write(self._inputs[path], _INPUT, path.name, str(path))

    def remove_all(self) -> None:
        self._inputs.clear()
        self.clear()

    def remove_selected(self) -> None:
        for path, row in list(self._inputs.items()):
            if row.isSelected():
                self.takeTopLevelItem(self.indexOfTopLevelItem(self._inputs.pop(path)))

    def show_plan(self, plan: Plan) -> None:
        for row in self._inputs.values():
            row.takeChildren()
            for column in (_STATE, _RESULT):
                _write(row, column, "")
        # A DICOMDIR stands for files in its own folder.
        self._folders = {path.parent: row for path, row in self._inputs.items()} | self._inputs
        self._unfinished = {job.source: self._row_for(job.source, "Waiting") for job in plan.jobs}
        for path in plan.ignored:
            advice = f" If it holds raw lines, {RAW_ADVICE}." if path.suffix.lower() in LINE_SUFFIXES else ""
            _write(self._row_for(path, "Ignored"), _RESULT, f"It is not a picture.{advice}")
        self.expandAll()

    def show_progress(self, source: Path, done: int, total: int) -> None:
        _write(self._unfinished[source], _STATE, f"{done:,} of {total:,}")

    def show_outcome(self, outcome: Outcome) -> None:
        row = self._unfinished.pop(outcome.source)
        names = [path.name for path in outcome.paths]
        if outcome.notices:
            _write(row, _STATE, f"{_STATES[outcome.state]}, with notes", colour=_NOTED)
        else:
            _write(row, _STATE, _STATES[outcome.state], colour=_FAILED if outcome.error else None)
        written = f"{names[0]} to {names[-1]}" if len(names) > 1 else "".join(names)
        _write(row, _RESULT, written or outcome.cause)
        for notice in outcome.notices:
            line = QTreeWidgetItem(row)
            line.setFirstColumnSpanned(True)
            _write(line, _INPUT, notice, colour=_NOTED)
        row.setExpanded(True)
        if not self.selectedItems():
            self.scrollToItem(row)

    def show_stopped(self) -> None:
        while self._unfinished:
            _write(self._unfinished.popitem()[1], _STATE, "Not done")

    def _row_for(self, source: Path, state: str) -> QTreeWidgetItem:
        row = self._inputs.get(source)
        if row is None:
            folder = next(folder for folder in source.parents if folder in self._folders)
            row = QTreeWidgetItem(self._folders[folder])
            _write(row, _INPUT, str(source.relative_to(folder)), str(source))
        _write(row, _STATE, state)
        return row

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._inputs:
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().placeholderText().color())
                area = self.viewport().rect()
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "Drop files and folders here")
