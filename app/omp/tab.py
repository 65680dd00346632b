"""The OMP tab: its three jobs, and the commands and toolbar that they share."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QFrame, QLabel, QMenu, QProgressBar, QStackedWidget

from echolume.app.omp.fit_view import FitView
from echolume.app.omp.images_job import ImagesJob
from echolume.app.omp.job import ARRAY_FILES, PICTURE_FILES, Export, Job
from echolume.app.omp.rf_job import LinesFile, RfJob
from echolume.app.omp.rf_view import RfView
from echolume.app.omp.signals_job import ProblemFiles, SignalsJob
from echolume.app.omp.signals_view import MapPlot, SignalsView
from echolume.app.tab import Tab
from echolume.app.theme import styled
from echolume.app.threads import Task
from echolume.app.widgets.actions import action_button, fill_menu, make_action, make_exclusive, make_switch
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.original_key import OriginalKeyFilter
from echolume.app.widgets.status_bar import Field, StatusBar, duration_text
from echolume.app.widgets.toolbar import TabToolbar
from echolume.app.widgets.zoom import ZoomCommands
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.matrices.arrays import array_kind, holds_problem, read_arrays
from echolume.formats.rf_evidence import RAW_ADVICE
from echolume.live.frame import Frame
from echolume.reconstruction.rf_lines import LINE_NAMES, read_line_arrays
from echolume.reconstruction.source_image import SourceImage, read_image

_PROGRESS_DELAY_MS = 250  # Quicker work would only make the bar flicker.


class Toolbar(TabToolbar):
    """The choice of job, the progress of its work, and the zoom."""

    def __init__(
        self, jobs: Iterable[QAction], cancel: QAction, again: QAction, zoom: Iterable[QAction]
    ) -> None:
        super().__init__()
        self.state = styled(QLabel(margin=4), "quiet")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(80)
        self.cancel = styled(action_button(cancel), "outlined")
        self.again = styled(action_button(again), "outlined")
        self._delay = QTimer(self, singleShot=True, interval=_PROGRESS_DELAY_MS)
        self._delay.timeout.connect(lambda: self._show_progress(True))
        self.add_group(jobs)
        self.add_title()
        self.add_group((self.state, self.bar, self.cancel, self.again))
        self.add_group(zoom, optional=True)
        self._show_progress(False)

    def show_job(self, job: Job) -> None:
        working = [runner for runner in job.runners if runner.busy]
        fraction = working[-1].fraction_done if working else 0
        self.title.setText(job.name)
        self.state.setText("Not up to date" if job.runner.stale else "")
        self.again.setVisible(job.runner.stale)
        self.bar.setRange(0, 1000 if fraction else 0)  # An empty range shows a busy indicator.
        self.bar.setValue(round(1000 * fraction))
        if not working:
            self._delay.stop()
        elif self.bar.isHidden() and not self._delay.isActive():
            self._delay.start()
        self._show_progress(bool(working) and not self.bar.isHidden())

    def _show_progress(self, visible: bool) -> None:
        self.bar.setVisible(visible)
        self.cancel.setVisible(visible)


class OmpTab(Tab):
    gestures = (
        ("Hold O", "Show the original picture"),
        ("Wheel", "Zoom"),
        ("Drag", "Pan, or move the enlarged part of a line"),
        ("Double-click", "Fit"),
        ("Click the map", "Try that problem"),
    )
    file_filters = (ARRAY_FILES, PICTURE_FILES)

    def build(self, backend: str) -> Iterator[None]:
        self.status = StatusBar(device=Field("The device in use"), time=Field("Time taken", "0,000 ms"))
        fit = FitView()
        yield
        phase_map = MapPlot()
        yield
        signals_view = SignalsView(fit, phase_map)
        yield
        self.signals = SignalsJob(self, backend, signals_view)
        yield
        self.images = ImagesJob(self, backend)
        yield
        rf_view = RfView()
        yield
        self.rf = RfJob(self, backend, rf_view)
        yield
        self.jobs: tuple[Job, ...] = (self.signals, self.images, self.rf)
        self.job: Job = self.signals
        self._views = QStackedWidget()
        self._panels = QStackedWidget(self)
        self._blank = styled(QFrame(), "welcome")
        self._views.addWidget(self._blank)
        action = functools.partial(make_action, self)
        self._job_actions = {
            job: action(job.title, functools.partial(self.show_job, job), str(key))
            for key, job in enumerate(self.jobs, 1)
        }
        self._cancel = action("&Cancel", self._cancel_work, "Esc")
        self._again = action("&Run Again", lambda: self.job.run(), "Space")
        self._export = action("&Save…", lambda: self._save(self.job.export()), "Ctrl+S", "Ctrl+E")
        self._export_map = action("Save the Phase &Map…", lambda: self._save(self.signals.export_map()))
        self._export_view = action("Save &View…", self._save_view, "Ctrl+Shift+S")
        self._zoom = ZoomCommands(self, self._zoom_views, self._fit_views, self._move_views)
        self.toolbar = Toolbar(self._job_actions.values(), self._cancel, self._again, self._zoom.buttons)
        make_exclusive(self, self._job_actions.values())
        for job in self.jobs:
            self._add_job(job)
        yield
        self.lay_out(self.toolbar, self._views, view=self._views, panel=self._panels)
        self.setSizes([10_000, 1])
        make_focusable_view(self._views, "The reconstruction")
        self.images.frame_requested.connect(lambda: self.fetch_requested.emit("ultrasound"))
        OriginalKeyFilter(self, self.images.view.set_original_key_held)
        self._switch_to(self.signals)

    def show_job(self, job: Job) -> None:
        self._switch_to(job)
        if job.name:
            self.opened.emit(job.name, None)
        self._start_job()

    def accepts(self, path: Path, suitable: tuple[str, ...]) -> bool:
        return suitable[:1] == ("ultrasound",) or path.suffix.lower() in (".csv", ".tsv", ".txt", ".npy")

    def open_path(self, path: Path) -> None:
        """Open a file in the job that it suits. An array of no evident kind goes to the current job."""
        current = self.job

        def read(task: Task) -> SourceImage | LinesFile | ProblemFiles:
            with errors_prefixed(str(path)):
                kind = None if path.is_dir() else array_kind(path)
                is_problem = kind is not None and holds_problem(path)
            if not is_problem and (kind is None or (current is self.images and kind in ("npy", "npz"))):
                image = read_image(path, 0, task.progress)
                if current is self.rf and any(RAW_ADVICE in notice for notice in image.notices):
                    return self.rf.read(read_line_arrays(path))
                return image
            arrays = read_arrays(path)
            if not is_problem and (current is self.rf or arrays.called(LINE_NAMES[:-1]) is not None):
                return self.rf.read(arrays)
            return self.signals.read(arrays)

        self.files.open(path.name, read, self._load)

    def _load(self, content: SourceImage | LinesFile | ProblemFiles) -> None:
        if isinstance(content, SourceImage):
            self._switch_to(self.images)
            self.images.load(content)
        elif isinstance(content, LinesFile):
            self._switch_to(self.rf)
            self.rf.load(content)
        else:
            self._switch_to(self.signals)
            self.signals.load(content)

    def receive(self, item: object) -> None:
        """Open the Ultrasound tab's frame, which is None if it has none."""
        if isinstance(item, Frame):
            self._switch_to(self.images)
            self.images.open_frame(item)
        else:
            self.banner.show_error("The Ultrasound tab shows no frame. Open a clip there first.")

    def fill_examples(self, menu: QMenu) -> None:
        for job in self.jobs:
            menu.addAction(make_action(self, job.example_title, functools.partial(self._open_example, job)))

    def fill_file_menu(self, menu: QMenu) -> None:
        menu.addActions([self._export, self._export_map, self._export_view])

    def make_menus(self) -> list[QMenu]:
        action = functools.partial(make_action, self)
        controls = make_switch(self, "&Controls", self._panels.setVisible, "C", on=True)
        stepping = [
            action("&Previous Step, Frame or Line", lambda: self.job.scrubber.move_by(-1), "Left"),
            action("&Next Step, Frame or Line", lambda: self.job.scrubber.move_by(1), "Right"),
        ]
        drawing = [action("Draw the Phase &Map", self._draw_map, "B")]
        return [
            fill_menu(QMenu("&View", self), self._job_actions.values(), self._zoom.for_menu, [controls]),
            fill_menu(QMenu("&Pursuit", self), [self._again, self._cancel], stepping, drawing),
        ]

    def restore_layout(self) -> None:
        self.remember_sizes("omp/splitter", self)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        QTimer.singleShot(0, self, self._start_job)  # Deferred, since a file may be opened next.

    def _start_job(self) -> None:
        if not (self.job.started or self.files.opener.busy):
            self.job.open_example()

    def _add_job(self, job: Job) -> None:
        self._views.addWidget(job.view)
        self._panels.addWidget(job.panel)
        job.panel.entered.connect(self.setFocus)
        job.opened.connect(lambda name, path: self.opened.emit(name, path) if job is self.job else None)
        job.status_changed.connect(self._refresh)
        for runner in job.runners:
            runner.changed.connect(self._refresh)
            runner.progressed.connect(self._refresh)
            runner.produced.connect(lambda _: self.solver_banner.hide() if job is self.job else None)
            runner.failed.connect(self.solver_banner.show_failure)
            runner.noticed.connect(self.banner.show_notice)

    def _switch_to(self, job: Job) -> None:
        if job is not self.job:
            self.clear_messages()  # They are about the other job's data.
        self.job = job
        self._panels.setCurrentWidget(job.panel)
        self._job_actions[job].setChecked(True)
        self.setFocus()
        self._refresh()

    def _open_example(self, job: Job) -> None:
        self.clear_messages()
        self._switch_to(job)
        job.open_example()

    def _draw_map(self) -> None:
        self.show_job(self.signals)
        self.signals.draw_map()

    def _zoom_views(self, direction: int) -> None:
        for view in self.job.zoomable:
            view.zoom(direction)

    def _fit_views(self) -> None:
        for view in self.job.zoomable:
            view.fit()

    def _move_views(self, right: float, down: float) -> None:
        for view in self.job.zoomable:
            view.move_by(right, down)

    def _cancel_work(self) -> None:
        for runner in self.job.runners:
            runner.cancel()

    def _refresh(self) -> None:
        job = self.job
        self.toolbar.show_job(job)
        timing = duration_text(job.runner.seconds) if job.device and job.runner.seconds else ""
        self.status.summary.setText(job.summary)
        self.status.set_fields(device=job.device, time=timing)
        self._views.setCurrentWidget(job.view if job.summary else self._blank)
        self._cancel.setEnabled(any(runner.busy for runner in job.runners))
        self._export.setEnabled(job.export() is not None)
        self._export_view.setEnabled(bool(job.summary))
        self._export_map.setEnabled(self.signals.success is not None)

    def _save(self, export: Export | None, inputs: Sequence[Path] = ()) -> None:
        if export:
            self.saver.save(
                "Save the result",
                f"{Path(self.job.name).stem}_{export.label}{export.suffixes[0]}",
                lambda path, _: export.write(path),
                inputs=inputs,
                kind="By file extension",
                suffixes=export.suffixes,
            )

    def _save_view(self) -> None:
        original = self.images.original
        picture = self._views.grab().toImage()
        self.saver.save_view(picture, Path(self.job.name).stem, original.files if original else ())
