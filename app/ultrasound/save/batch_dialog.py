"""Filtering or de-identifying many files. The window stays usable, and closing the dialog stops nothing."""

import functools
import os
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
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
    QVBoxLayout,
    QWidget,
)

from echolume.app.theme import styled
from echolume.app.threads import Result, Task, Worker
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.review.preview import Source
from echolume.app.ultrasound.review.review_dialog import Approval, ReviewDialog
from echolume.app.ultrasound.save.batch_list import BatchList
from echolume.app.ultrasound.save.save_dialog import OutputOptions, describe_filter
from echolume.app.widgets.actions import push_button
from echolume.app.widgets.compile_notice import CompileNotice
from echolume.batch.plan import FOLDER_RULES, Plan, plan_batch
from echolume.batch.runner import Batch, Outcome
from echolume.batch.summary import summarise, write_contact_sheet
from echolume.deidentification.key import Key
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats.file_errors import counted
from echolume.study.anonymous_reports import write_anonymous_reports

_STEPS_PER_FILE = 100
_FOLDER_TIP = "Input folders are mirrored here. A file of the same name is replaced, but an input never is."
_RULE_TIP = "Whether the stills in a folder are the frames of one clip, or separate pictures"


def _row(*widgets: QWidget, growing: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget, 1 if widget is growing else 0)
    return row


class BatchDialog(QDialog):
    """Without `filters`, it only de-identifies, and each file keeps its format where it can."""

    def __init__(self, workspace: Workspace, worker: Worker, *, filters: bool = True) -> None:
        super().__init__(workspace.tab)
        self.setWindowTitle("Batch" if filters else "De-identify")
        self.setAcceptDrops(True)
        self._workspace = workspace
        self._worker = worker
        self._filters = filters
        self._outcomes: list[Outcome] = []
        self._files = 0
        self._started = 0.0
        self._problem = ""
        self._extras: list[str] = []  # Sentences on what was written besides the clips.
        self._written_to: Path | None = None
        self.review: ReviewDialog | None = None
        self.list = BatchList()
        self.folder = QLineEdit()
        self.rule = QComboBox()
        self.folder.setPlaceholderText("Where the results go")
        self.folder.setToolTip(_FOLDER_TIP if filters else "")
        for name, label in FOLDER_RULES.items():
            self.rule.addItem(label, name)
        self.rule.setToolTip(_RULE_TIP)
        self.resume = QCheckBox("S&kip files that are done already")
        self.resume.setChecked(True)
        self.resume.setToolTip(
            "An output counts if it is complete, and made from the same input and settings."
        )
        self.reports = QCheckBox("Add my m&easurements, as DICOM reports without my text")
        self.reports.setChecked(True)
        self.reports.setToolTip("For DICOM copies that are not cropped. Names and text are left out.")
        self.filter_note = styled(QLabel(), "quiet")
        self.filter_note.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.summary = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.progress = QProgressBar(textVisible=False)
        self.remove = push_button("Remo&ve", self._remove)
        self.start = push_button("&Start", self._start)
        self.stop = push_button("S&top", worker.cancel)
        self.open_results = push_button("Ope&n Results", self._open_results)
        self.stop.setToolTip("Finished files are kept, and Start goes on from there.")
        self._lay_out()
        delete = QShortcut(QKeySequence.StandardKey.Delete, self.list, self.remove.click)
        delete.setContext(Qt.ShortcutContext.WidgetShortcut)
        for change in (self.list.itemSelectionChanged, self.folder.textChanged, workspace.filter.changed):
            change.connect(self._refresh)
        self.output.deidentify.toggled.connect(self._refresh)
        worker.failed.connect(self._show_problem)
        worker.idle.connect(self._end)
        self._refresh()
        self.resize(QSize(860, 600).boundedTo(self.screen().availableSize() - QSize(40, 80)))

    def add(self, paths: list[Path]) -> None:
        self.list.add(paths)
        self._refresh()

    def set_inputs(self, paths: list[Path]) -> None:
        self.list.remove_all()
        self.summary.clear()
        self.progress.reset()
        self._written_to = None
        self.add(paths)

    def bring_to_front(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()

    def _lay_out(self) -> None:
        mode = QFileDialog.FileMode
        add_files = self._browse_button("Add &Files…", "Add files", mode.ExistingFiles, self._add_one)
        add_folder = self._browse_button("Add F&older…", "Add a folder", mode.Directory, self._add_one)
        choose = self._browse_button("C&hoose…", "Output folder", mode.Directory, self._set_folder)
        self._options = QWidget()
        label = QLabel("O&utput folder")
        label.setBuddy(self.folder)
        form = QFormLayout(self._options)
        self._form = form
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Fol&ders", self.rule)
        form.addRow(label, _row(self.folder, choose, growing=self.folder))
        self.output = OutputOptions(form, self._workspace.tab.preferences)
        form.addRow("", self.reports)
        form.addRow("", self.resume)
        if not self._filters:
            self.output.only_deidentify()
            form.setRowVisible(self.rule, False)
        self._editing = (add_files, add_folder, self._options)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addLayout(_row(add_files, add_folder, self.remove, self.filter_note, growing=self.filter_note))
        layout.addWidget(self.list, 1)
        for part in (self._options, self.output.privacy_note, CompileNotice(), self.progress):
            layout.addWidget(part)
        close = push_button("&Close", self.close)
        close.setToolTip("A running batch goes on.")
        buttons = (self.open_results, self.start, self.stop, close)
        layout.addLayout(_row(self.summary, *buttons, growing=self.summary))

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

        return push_button(text, browse)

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
        self._form.setRowVisible(self.reports, self.output.deidentify.isChecked())
        self.open_results.setVisible(not running and self._written_to is not None)
        if self._filters and not running:
            settings = self._workspace.filter.settings
            self.filter_note.setText(f"The window's filter: {describe_filter(settings)}")

    def _start(self) -> None:
        if not self.output.deidentify.isChecked():
            self._run(None)
            return
        make_plan = self._planner()
        self._begin(lambda _: make_plan(None), self._review)

    def _planner(self) -> Callable[[Key | None], Plan]:
        """Return a function that plans the batch as the dialog describes it now."""
        inputs = self.list.inputs
        folder = self._output_folder
        file_format = self.output.format.currentData() if self._filters else None
        rule = self.rule.currentData()

        def make_plan(key: Key | None) -> Plan:
            if not folder.is_absolute():
                raise InputError("Give the output folder's whole path, or choose it.")
            return plan_batch(inputs, f"{folder}{os.sep}", file_format, rule, key=key)

        return make_plan

    @property
    def _output_folder(self) -> Path:
        return Path(os.path.expanduser(self.folder.text().strip()))  # noqa: PTH111  It does not raise.

    def _review(self, plan: Plan) -> None:
        if self.isVisible():
            self.review = self.review or ReviewDialog(self._workspace.tab, self)
            self.review.review([Source.of_file(job.source) for job in plan.jobs], self._run)

    def _run(self, approval: Approval | None) -> None:
        post = self._worker.post
        make_plan = self._planner()
        folder = self._output_folder
        workspace = self._workspace
        recipe = self.output.recipe(workspace.filter.settings, workspace.backend, filtered=self._filters)
        resume = self.resume.isChecked()
        add_reports = self.reports.isChecked()

        def run(task: Task) -> None:
            chosen = approval.applied_to(recipe, folder) if approval else recipe
            plan = make_plan(chosen.key)
            post(self._show_plan, plan)
            progress = functools.partial(post, self._show_progress)
            outcomes = []
            for outcome in Batch(plan, chosen, resume=resume, progress=progress, cancel=task.cancelled).run():
                outcomes.append(outcome)
                post(self._show_outcome, outcome, folder)
            if chosen.key is None:
                return
            task.check()
            post(self.summary.setText, "Writing the contact sheet…")
            if write_contact_sheet(outcomes, folder, task.cancelled):
                post(self._extras.append, "Before sharing, check the contact sheet in the output folder.")
            if add_reports and (reports := write_anonymous_reports(outcomes, chosen.key, task.progress)):
                post(self._extras.append, f"Measurements are in {counted(len(reports), 'report')}.")

        self._begin(run)

    def _begin(
        self, job: Callable[[Task], Result], done: Callable[[Result], object] = lambda _: None
    ) -> None:
        self.output.remember()
        self._outcomes = []
        self._extras = []
        self._files = 0
        self._problem = ""
        self._written_to = None
        self._started = time.monotonic()
        self.summary.setText("Looking for files…")
        self.progress.setRange(0, 0)
        self._worker.start(job, done)
        self._refresh()
        self.stop.setFocus()

    def _open_results(self) -> None:
        if self._written_to:
            self._workspace.tab.open_path(self._written_to)
            self.close()

    def _show_plan(self, plan: Plan) -> None:
        self._files = len(plan.jobs)
        self.list.show_plan(plan)
        self.progress.setRange(0, self._files * _STEPS_PER_FILE)
        self.progress.setValue(0)
        self._advance(0)

    def _show_progress(self, source: Path, done: int, total: int) -> None:
        self.list.show_progress(source, done, total)
        self._advance(done / total)

    def _show_outcome(self, outcome: Outcome, folder: Path) -> None:
        self._outcomes.append(outcome)
        if outcome.paths:
            self._written_to = folder
        self.list.show_outcome(outcome)
        self._advance(0)

    def _advance(self, fraction_of_file: float) -> None:
        done = len(self._outcomes)
        self.progress.setValue(max(self.progress.value(), int((done + fraction_of_file) * _STEPS_PER_FILE)))
        self.summary.setText(f"{done:,} of {self._files:,} finished")

    def _show_problem(self, error: Exception) -> None:
        self._problem = explain(error, window=True)

    def _end(self) -> None:
        self.list.show_stopped()
        lines = []
        if self._files:
            summary = summarise(self._outcomes, time.monotonic() - self._started, planned=self._files)
            lines = [summary.headline, summary.details[0], *self._extras]  # The list has the causes.
        else:
            self.progress.setRange(0, 1)
            self.progress.reset()
        self.summary.setText(" ".join([*lines, self._problem]).strip())
        self._refresh()
        self.start.setFocus()
        if self.summary.text() and not self.isVisible():
            command = "File > Batch" if self._filters else "Study > De-identify"
            text = f"{self.windowTitle()} — {self.summary.text()} {command} has the details."
            self._workspace.tab.saver.banner.show_notice(text)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if not self._worker.busy and any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.add([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])
        event.acceptProposedAction()
