"""Getting and sending in the background, with progress and Cancel in a banner."""

import threading
from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QDialogButtonBox, QPlainTextEdit, QWidget

from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.ultrasound.pacs.parts import Dialog, sentence
from echolume.app.widgets.banner import Banner
from echolume.pacs.results import Progress, Transfer

_STEPS = 1000
_REPORT_SECONDS = 0.05

Work = Callable[[threading.Event, Progress], Transfer]


class ReportDialog(Dialog):
    """Every problem and note of the transfers since it was last closed."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "PACS report", 620)
        self.lines = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.lines.setAccessibleName("Problems and notes")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        for part in (self.message, self.lines, buttons):
            self.column.addWidget(part)

    def add(self, transfer: Transfer) -> None:
        if not self.isVisible():
            self.lines.clear()
        self.lines.appendPlainText("\n".join([*transfer.problems, *transfer.notes]))
        self.say(transfer.summary, "error" if transfer.problems else "")
        self.show()


class Transfers(QObject):
    """Runs transfers one after another. Opening a file leaves their banner alone."""

    def __init__(self, tab: Tab) -> None:
        super().__init__(tab)
        self.banner = Banner()
        self.worker = tab.threads.worker("pacs-transfer")
        self.report: ReportDialog | None = None
        self._tab = tab
        self._outcomes: list[Transfer | Exception] = []
        tab.banners.append(self.banner)
        self.worker.failed.connect(lambda error: self._outcomes.append(error))
        self.worker.idle.connect(self._announce)

    def start(self, text: str, work: Work, done: Callable[[Transfer], object] = lambda _: None) -> None:
        """`done` gets the result even if the transfer was cancelled, since some files may have moved."""

        def job(task: Task) -> Transfer:
            last_report = 0.0

            def progress(files: float, total: int) -> None:
                nonlocal last_report
                if task.seconds - last_report >= _REPORT_SECONDS:
                    last_report = task.seconds
                    task.post(self._show_progress, text, files, total)

            task.post(self._show_progress, text, 0, 0)
            return work(task.cancelled, progress)

        def finish(transfer: Transfer) -> None:
            done(transfer)
            self._outcomes.append(transfer)
            if transfer.problems or transfer.notes:
                self.report = self.report or ReportDialog(self._tab)
                self.report.add(transfer)

        self.worker.start(job, finish)

    def _show_progress(self, text: str, files: float, total: int) -> None:
        count = f" {int(files):,} of {total:,}" if total else ""
        self.banner.show_busy(f"{text}…{count}", self.worker.cancel)
        if total:
            self.banner.set_progress(int(_STEPS * min(files / total, 1)), _STEPS)

    def _announce(self) -> None:
        """It waits for the last transfer, whose progress would hide what became of the others."""
        self.banner.end_busy()
        outcomes = self._outcomes
        self._outcomes = []
        text = "\n".join(one.summary if isinstance(one, Transfer) else sentence(one) for one in outcomes)
        transfers = [one for one in outcomes if isinstance(one, Transfer) and not one.problems]
        if len(transfers) < len(outcomes):
            self.banner.show_error(text)
        elif text:  # The panel shows what was fetched, but nothing else shows what was sent.
            self.banner.show_notice(
                text, temporary=all(one.complete and not one.sending for one in transfers)
            )
