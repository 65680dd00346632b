"""The OMP tab's toolbar, with the progress of its work, and its part of the status bar."""

from collections.abc import Iterable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QProgressBar

from echolume.app.omp.job import Job
from echolume.app.theme import styled
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.status_bar import Field, StatusBar
from echolume.app.widgets.toolbar import TabToolbar

_PATIENCE_MS = 250  # Quicker work would only make the bar flicker.


class Toolbar(TabToolbar):
    def __init__(
        self, jobs: Iterable[QAction], cancel: QAction, again: QAction, zoom: Iterable[QAction]
    ) -> None:
        super().__init__()
        self._job: Job | None = None
        self.state = styled(QLabel(margin=4), "quiet")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(80)
        self.cancel, self.again = (styled(action_button(it), "outlined") for it in (cancel, again))
        self._delay = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._delay.timeout.connect(lambda: self._show_work(True))
        self.add_group(jobs)
        self.add_title()
        self.add_group((self.state, self.bar, self.cancel, self.again))
        self.add_group(zoom, optional=True)
        self._show_work(False)

    def follow(self, job: Job) -> None:
        self._job, working = job, [runner for runner in job.runners if runner.busy]
        self.title.setText(job.name)
        self.again.setVisible(job.runner.stale)
        share = working[-1].fraction_done if working else None
        self.bar.setRange(0, 1000 * bool(share))
        self.bar.setValue(round(1000 * (share or 0)))
        if not working:
            self._delay.stop()
        elif self.bar.isHidden() and not self._delay.isActive():
            self._delay.start()
        self._show_work(bool(working) and not self.bar.isHidden())

    def _show_work(self, shown: bool) -> None:
        self.bar.setVisible(shown)
        self.cancel.setVisible(shown)
        first = shown and self._job and not self._job.device and not self._job.runner.fraction_done
        stale = self._job and self._job.runner.stale
        self.state.setText(
            "The first time can take half a minute" if first else "Not up to date" if stale else ""
        )


def make_status_bar() -> StatusBar:
    return StatusBar(
        device=Field("The device that pursues"), time=Field("Time for all of the last work", "0,000 ms")
    )


def show_status(bar: StatusBar, job: Job) -> None:
    seconds = job.runner.seconds
    bar.summary.setText(job.summary)
    bar.set_fields(device=job.device, time=f"{1000 * seconds:,.0f} ms" if job.device and seconds else "")
