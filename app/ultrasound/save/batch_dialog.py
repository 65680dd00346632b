"""Filtering many files. The window stays usable meanwhile, and closing the dialog stops nothing."""

import collections
import functools
import html
import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QKeySequence, QPainter, QPaintEvent, QShortcut
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from echolume.app.theme import styled
from echolume.app.threads import Task, Worker
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.save.save_dialog import OutputOptions, describe_filter, privacy_note
from echolume.batch.plan import FOLDER_RULES, Plan, plan_batch
from echolume.batch.recipe import Recipe
from echolume.batch.runner import Batch, Outcome
from echolume.error_messages import explain
from echolume.errors import InputError

_INPUT, _STATE, _RESULT = range(3)
_STATES = {"written": "Written", "skipped": "Done already", "failed": "Failed"}
_FAILED = QColor("#f08c8c")
_NOTED = QColor("#e6b45a")
_STEPS_PER_FILE = 100
_FOLDER_TIP = "Input folders are mirrored here. A file of the same name is replaced, but an input never is."
_RULE_TIP = "Whether the stills in a folder are the frames of one clip, or separate pictures"


def _write(row: QTreeWidgetItem, column: int, text: str, tip: str = "", colour: QColor | None = None) -> None:
    row.setText(column, text)
    row.setToolTip(column, f"<p>{html.escape(tip or text)}</p>" if text else "")
    row.setData(column, Qt.ItemDataRole.ForegroundRole, colour)


class BatchList(QTreeWidget):
    """A batch's inputs, the files found in its folders, and the outcome of each."""

    def __init__(self) -> None:
        super().__init__()
        self._inputs: dict[Path, QTreeWidgetItem] = {}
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

    def remove_selected(self) -> None:
        for path, row in list(self._inputs.items()):
            if row.isSelected():
                self.takeTopLevelItem(self.indexOfTopLevelItem(self._inputs.pop(path)))

    def show_plan(self, plan: Plan) -> None:
        for row in self._inputs.values():
            row.takeChildren()
            for column in (_STATE, _RESULT):
                _write(row, column, "")
        self._unfinished = {job.source: self._row_for(job.source, "Waiting") for job in plan.jobs}
        for path in plan.ignored:
            _write(self._row_for(path, "Passed over"), _RESULT, "It is not a picture.")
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
        _write(row, _RESULT, written or outcome.error.removeprefix(str(outcome.source)).lstrip(":, "))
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
            folder = next(folder for folder in source.parents if folder in self._inputs)
            row = QTreeWidgetItem(self._inputs[folder])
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


def _button(text: str, run: Callable[[], object]) -> QPushButton:
    button = QPushButton(text, autoDefault=False)
    button.clicked.connect(lambda: run())
    return button


def _row(*widgets: QWidget, growing: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget, 1 if widget is growing else 0)
    return row


class BatchDialog(QDialog):
    ended = Signal(str)  # A summary.

    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        super().__init__(workspace.tab)
        self.setWindowTitle("Batch")
        self.setAcceptDrops(True)
        self._workspace = workspace
        self._worker = worker
        self._counts: collections.Counter[str] = collections.Counter()
        self._files = 0
        self._problem = ""
        self.list = BatchList()
        self.folder = QLineEdit()
        self.rule = QComboBox()
        self.folder.setPlaceholderText("Where the results go")
        self.folder.setToolTip(_FOLDER_TIP)
        for name, label in FOLDER_RULES.items():
            self.rule.addItem(label, name)
        self.rule.setToolTip(_RULE_TIP)
        self.resume = QCheckBox("S&kip files that are done already")
        self.resume.setChecked(True)
        self.resume.setToolTip(
            "An output counts if it is complete, and made from the same input and settings."
        )
        self.filter_note = styled(QLabel(), "quiet")
        self.filter_note.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.summary = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.progress = QProgressBar(textVisible=False)
        self.remove = _button("Remo&ve", self._remove)
        self.start = _button("&Start", self._start)
        self.stop = _button("S&top", worker.cancel)
        self.stop.setToolTip("Finished files are kept, and Start goes on from there.")
        self._lay_out()
        delete = QShortcut(QKeySequence.StandardKey.Delete, self.list, self.remove.click)
        delete.setContext(Qt.ShortcutContext.WidgetShortcut)
        for change in (self.list.itemSelectionChanged, self.folder.textChanged, workspace.filter.changed):
            change.connect(self._refresh)
        worker.failed.connect(self._show_problem)
        worker.idle.connect(self._end)
        self._refresh()
        self.resize(QSize(860, 600).boundedTo(self.screen().availableSize() - QSize(40, 80)))

    def add(self, paths: list[Path]) -> None:
        self.list.add(paths)
        self._refresh()

    def _lay_out(self) -> None:
        mode = QFileDialog.FileMode
        add_files = self._browse_button("Add &Files…", "Add files", mode.ExistingFiles, self._add_one)
        add_folder = self._browse_button("Add F&older…", "Add a folder", mode.Directory, self._add_one)
        choose = self._browse_button("C&hoose…", "Output folder", mode.Directory, self._set_folder)
        self._options = QWidget()
        label = QLabel("O&utput folder")
        label.setBuddy(self.folder)
        form = QFormLayout(self._options)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Fol&ders", self.rule)
        form.addRow(label, _row(self.folder, choose, growing=self.folder))
        self.output = OutputOptions(form, self._workspace.tab.preferences)
        form.addRow("", self.resume)
        self._editing = (add_files, add_folder, self._options)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addLayout(_row(add_files, add_folder, self.remove, self.filter_note, growing=self.filter_note))
        layout.addWidget(self.list, 1)
        for part in (self._options, privacy_note(), self.progress):
            layout.addWidget(part)
        close = _button("&Close", self.close)
        close.setToolTip("A running batch goes on.")
        layout.addLayout(_row(self.summary, self.start, self.stop, close, growing=self.summary))

    def _add_one(self, path: Path) -> None:
        self.add([path])

    def _set_folder(self, path: Path) -> None:
        self.folder.setText(str(path))

    def _browse_button(
        self, text: str, title: str, mode: QFileDialog.FileMode, chosen: Callable[[Path], object]
    ) -> QPushButton:
        def browse() -> None:
            files = self._workspace.tab.files
            folder = self.list.inputs[-1].parent if self.list.inputs else files.output_folder
            files.choose_input(title, chosen, mode=mode, folder=folder, parent=self)

        return _button(text, browse)

    def _remove(self) -> None:
        self.list.remove_selected()
        self._refresh()

    def _refresh(self) -> None:
        running = self._worker.busy
        for widget in self._editing:
            widget.setEnabled(not running)
        self.remove.setEnabled(not running and any(row.parent() is None for row in self.list.selectedItems()))
        self.start.setEnabled(not running and bool(self.list.inputs and self.folder.text().strip()))
        self.start.setVisible(not running)
        self.stop.setVisible(running)
        if not running:
            settings = self._workspace.filter.settings
            self.filter_note.setText(f"The window's filter: {describe_filter(settings)}")

    def _start(self) -> None:
        post = self._worker.post
        crop = self.output.crop.isChecked()
        recipe = Recipe(self._workspace.filter.settings, self._workspace.backend, crop)
        inputs = self.list.inputs
        folder = self.folder.text().strip()
        file_format = self.output.format.currentData()
        rule = self.rule.currentData()
        resume = self.resume.isChecked()

        def run(task: Task) -> None:
            output = Path(folder).expanduser()
            if not output.is_absolute():
                raise InputError("Give the output folder's whole path, or choose it.")
            plan = plan_batch(inputs, f"{output}{os.sep}", file_format, rule)
            post(self._show_plan, plan)
            progress = functools.partial(post, self._show_progress)
            for outcome in Batch(plan, recipe, resume=resume, progress=progress, cancel=task.cancelled).run():
                post(self._show_outcome, outcome)

        self.output.remember()
        self._counts.clear()
        self._files = 0
        self._problem = ""
        self.summary.setText("Looking for files…")
        self.progress.setRange(0, 0)
        self._worker.start(run)
        self._refresh()
        self.stop.setFocus()

    def _show_plan(self, plan: Plan) -> None:
        self._files = len(plan.jobs)
        self.list.show_plan(plan)
        self.progress.setRange(0, self._files * _STEPS_PER_FILE)
        self.progress.setValue(0)
        self._advance(0)

    def _show_progress(self, source: Path, done: int, total: int) -> None:
        self.list.show_progress(source, done, total)
        self._advance(done / total)

    def _show_outcome(self, outcome: Outcome) -> None:
        self._counts[outcome.state] += 1
        self.list.show_outcome(outcome)
        self._advance(0)

    def _advance(self, fraction_of_file: float) -> None:
        done = self._counts.total()
        self.progress.setValue(max(self.progress.value(), int((done + fraction_of_file) * _STEPS_PER_FILE)))
        self.summary.setText(f"{done:,} of {self._files:,} finished")

    def _show_problem(self, error: Exception) -> None:
        self._problem = explain(error, window=True)
        self.progress.setRange(0, 1)
        self.progress.reset()

    def _end(self) -> None:
        self.list.show_stopped()
        counts = self._counts
        parts = [f"{counts[state]:,} {label.lower()}" for state, label in _STATES.items() if counts[state]]
        if left := self._files - self._counts.total():
            parts.append(f"{left:,} not done")
        self.summary.setText(self._problem or f"{'Stopped' if left else 'Finished'}: {', '.join(parts)}.")
        self._refresh()
        self.start.setFocus()
        self.ended.emit(self.summary.text())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if not self._worker.busy and any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.add([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])
        event.acceptProposedAction()
