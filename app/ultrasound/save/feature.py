"""Saving clips, views and settings, and batches."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtWidgets import QMenu

from echolume.app.files import refuse_existing
from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.review.preview import Source
from echolume.app.ultrasound.review.review_dialog import Approval, ReviewDialog
from echolume.app.ultrasound.save.batch_dialog import BatchDialog
from echolume.app.ultrasound.save.save_dialog import SaveDialog, file_stem
from echolume.app.widgets.actions import make_action
from echolume.batch.api import recorded_settings
from echolume.batch.export import JobControl, Saved, check_not_inputs, export
from echolume.batch.recipe import Recipe
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen
from echolume.formats.clips.writing import Format, output_paths
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.speckle.settings import SpeckleSettings
from echolume.speckle.settings_file import save_settings

_SETTINGS_FILTERS = ("Settings (*.json)", "A file that Echolume saved (*)")
_FORMATS_WITH_SCALE = ("DICOM", "TIFF", "PLUS sequence", "Slicer sequence")


@dataclass(frozen=True)
class _SaveRequest:
    clip: Clip
    recipe: Recipe
    frame: int | None
    format: Format
    name: str
    notices: tuple[str, ...] = ()


def _write_clip(request: _SaveRequest, approval: Approval | None, target: Path, task: Task) -> Saved:
    clip = request.clip
    frame = request.frame
    recipe = approval.applied_to(request.recipe) if approval else request.recipe
    notices = list(request.notices)
    frames = recipe.frames
    paths = output_paths(target, len(range(len(clip))[frames or slice(None)]) if frame is None else 1)
    check_not_inputs(paths, clip)
    for path in paths:
        if path != target:  # The dialog has not asked about the numbered files of a PNG sequence.
            refuse_existing(path)
    control = JobControl(task.progress, task.cancelled)
    with reopen(clip) as own:  # The player's clip is in use, and is closed when another file is opened.

        def export_on(backend: str) -> Saved:
            chosen = own[frames] if frames else own
            return export(chosen, target, replace(recipe, backend=backend), control, frame=frame)

        saved = with_cpu_fallback(export_on, recipe.backend, notices.append)
    return saved._replace(notices=[*saved.notices, *notices])


class Saving(Feature):
    def __init__(self, workspace: Workspace, measuring: Measuring) -> None:
        super().__init__(workspace)
        self._measuring = measuring
        self.batch: BatchDialog | None = None
        self.review: ReviewDialog | None = None
        self.clip_saver = self.tab.add_saver()
        self._batches = self.tab.threads.worker("batches")
        self._settings_opener = self.tab.threads.opener()  # The tab's own would cancel opening a clip.
        self._settings_opener.failed.connect(self.failed)

    def fill_menu(self, menu: QMenu) -> None:
        action = functools.partial(make_action, self.tab)
        menu.addAction(action("&Save…", self._ask_what_to_save, "Ctrl+S"))
        menu.addAction(action("Save &View…", self._save_view, "Ctrl+Shift+S"))
        menu.addAction(action("&Batch…", self._show_batch, "Ctrl+B"))

    def add_settings_commands(self, menu: QMenu) -> None:
        action = functools.partial(make_action, self.tab)
        menu.addAction(action("Save Se&ttings…", self._save_settings))
        menu.addAction(action("&Load Settings…", self._load_settings))

    def unfinished_work(self) -> list[str]:
        return ["A batch is running; it can be resumed later."] if self._batches.busy else []

    def stop(self) -> None:
        if self.batch is not None:
            self.batch.close()

    def _ask_what_to_save(self) -> None:
        clip = self.session.clip_to_save()
        settings = self.filter.settings
        if clip is None:
            self.failed.emit(InputError("There is nothing to save yet. Open a file first."))
            return
        by_hand = self._measuring.hand_spacing()
        calibrated = self._measuring.with_hand_spacing(clip)
        if self.session.playing and clip is self.session.clip:  # So that "this frame" stays visible.
            self.session.toggle_freeze()
        dialog = SaveDialog(self.tab, clip, self.session.index % len(clip), settings)

        def go_on() -> None:
            recipe = dialog.output.recipe(
                settings, self.workspace.backend, filtered=dialog.pixels.currentData()
            )
            recipe = replace(recipe, frames=dialog.frame_range)
            request = _SaveRequest(calibrated, recipe, dialog.frame, dialog.format, dialog.offered_name())
            if by_hand and dialog.format.label not in _FORMATS_WITH_SCALE:
                notice = f"{dialog.format.label} cannot hold the calibration by hand; DICOM and TIFF can."
                request = replace(request, notices=(notice,))
            if dialog.output.deidentify.isChecked():
                self.review = self.review or ReviewDialog(self.tab, self.tab)
                self.review.review([Source.of_clip(calibrated)], functools.partial(self._ask_where, request))
            else:
                self._ask_where(request, None)

        dialog.accepted.connect(go_on)
        dialog.open()

    def _ask_where(self, request: _SaveRequest, approval: Approval | None) -> None:
        self.clip_saver.save(
            "Save the clip",
            request.name,
            functools.partial(_write_clip, request, approval),
            inputs=request.clip.files,
            kind=request.format.label,
            suffixes=request.format.suffixes,
        )

    def _inputs(self) -> tuple[Sequence[Path], Callable[[Path], None]]:
        """Return the open clip's files, and a check that also refuses a place among a folder's frames."""
        clip = self.session.clip
        if clip is None:
            return (), lambda _: None
        return clip.files, lambda path: check_not_inputs([path], clip)

    def _save_view(self) -> None:
        if self.view.clip is None:
            self.failed.emit(InputError("There is no picture to save. Open a file first."))
            return
        self.tab.saver.save_view(
            self.workspace.panes.screenshot(), file_stem(self.view.clip), *self._inputs()
        )

    def _save_settings(self) -> None:
        settings = self.filter.settings
        inputs, check = self._inputs()

        def write(path: Path, _: Task) -> None:
            check(path)
            save_settings(settings, path)

        self.tab.saver.save("Save the settings", "settings.json", write, inputs=inputs)

    def _load_settings(self) -> None:
        def use(path: Path, settings: SpeckleSettings) -> None:
            self.filter.set_settings(settings)
            notice = f"The filter now has the settings of {path.name}."
            self.tab.saver.banner.show_notice(notice, temporary=True)

        def load(path: Path) -> None:
            self._settings_opener.open(lambda _: recorded_settings(path), functools.partial(use, path))

        files = self.tab.files
        files.choose_input("Load settings", load, _SETTINGS_FILTERS, folder=files.output_folder)

    def _show_batch(self) -> None:
        if self.batch is None:
            self.batch = BatchDialog(self.workspace, self._batches)
        self.batch.bring_to_front()
