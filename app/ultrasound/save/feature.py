"""Saving clips, views and settings, and batches."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QMenu

from echolume.app.files import refuse_existing
from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.hand_scale import with_spacing
from echolume.app.ultrasound.save.batch_dialog import BatchDialog
from echolume.app.ultrasound.save.save_dialog import SaveDialog, file_stem
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.screenshot import compose_screenshot, write_png
from echolume.batch.api import recorded_settings
from echolume.batch.export import JobControl, Saved, export, keep_off_inputs
from echolume.batch.recipe import Recipe
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen
from echolume.formats.clips.writing import output_paths
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.speckle.settings import SpeckleSettings
from echolume.speckle.settings_file import save_settings

_SETTINGS_FILTERS = ("Settings (*.json)", "A file that Echolume saved (*)")
_HOLD_A_SCALE = ("DICOM", "TIFF")


def _write_clip(
    clip: Clip, recipe: Recipe, frame: int | None, notices: list[str], target: Path, task: Task
) -> Saved:
    paths = output_paths(target, len(clip) if frame is None else 1)
    keep_off_inputs(paths, clip)
    for path in paths:
        if path != target:  # The dialog has not asked about the numbered files of a PNG sequence.
            refuse_existing(path)
    control = JobControl(task.progress, task.cancelled)
    with reopen(clip) as own:  # The player's is in use, and is closed when another file is opened.
        saved = with_cpu_fallback(
            lambda backend: export(own, target, replace(recipe, backend=backend), control, frame=frame),
            recipe.backend,
            notices.append,
        )
    return saved._replace(notices=[*saved.notices, *notices])


class Saving(Feature):
    def __init__(self, workspace: Workspace, hand_spacing: Callable[[], tuple[float, float] | None]) -> None:
        super().__init__(workspace)
        self._hand_spacing = hand_spacing
        self.batch: BatchDialog | None = None
        self.clip_saver = workspace.tab.add_saver()
        self._batches = workspace.tab.threads.worker("batches")
        self._settings_opener = workspace.tab.threads.opener()  # The tab's own would cancel opening a clip.
        self._settings_opener.failed.connect(self.failed)

    def fill_menu(self, menu: QMenu) -> None:
        action = functools.partial(make_action, self.workspace.tab)
        menu.addAction(action("&Save…", self._ask_what_to_save, "Ctrl+S"))
        menu.addAction(action("Save &View…", self._save_view, "Ctrl+Shift+S"))
        menu.addAction(action("&Batch…", self._show_batch, "Ctrl+B"))
        menu.addSeparator()
        menu.addAction(action("Save Se&ttings…", self._save_settings))
        menu.addAction(action("&Load Settings…", self._load_settings))

    def unfinished_work(self) -> list[str]:
        return ["A batch is running; it can be resumed later."] if self._batches.busy else []

    def stop(self) -> None:
        if self.batch is not None:
            self.batch.close()

    def _ask_what_to_save(self) -> None:
        workspace, session = self.workspace, self.workspace.session
        clip, settings = session.clip_to_save(), workspace.filter.settings
        if clip is None:
            self.failed.emit(InputError("There is nothing to save yet. Open a file first."))
            return
        by_hand = self._hand_spacing()
        if session.playing and clip is session.clip:  # So that "this frame" stays in sight.
            session.toggle_freeze()
        dialog = SaveDialog(
            workspace.tab, clip, session.index % len(clip), settings, workspace.tab.preferences
        )

        def ask_where() -> None:
            recipe = Recipe(
                settings, workspace.backend, dialog.output.crop.isChecked(), dialog.pixels.currentData()
            )
            notices = []
            if by_hand and dialog.format.label not in _HOLD_A_SCALE:
                notices.append(
                    f"{dialog.format.label} cannot hold the calibration by hand; DICOM and TIFF can."
                )
            self.clip_saver.save(
                "Save",
                dialog.offered_name(),
                functools.partial(_write_clip, with_spacing(clip, by_hand), recipe, dialog.frame, notices),
                inputs=clip.files,
                kind=dialog.format.label,
                suffixes=dialog.format.suffixes,
            )

        dialog.accepted.connect(ask_where)
        dialog.open()

    def _save_small_file(self, title: str, name: str, kind: str, write: Callable[[Path], None]) -> None:
        clip = self.workspace.session.clip

        def write_checked(path: Path, _: Task) -> None:
            if clip is not None:
                keep_off_inputs(
                    [path], clip
                )  # This also refuses a place among the frames of an input folder.
            write(path)

        self.workspace.tab.saver.save(
            title, name, write_checked, inputs=clip.files if clip else (), kind=kind
        )

    def _save_view(self) -> None:
        view = self.workspace.view
        if view.picture is None:
            self.failed.emit(InputError("There is nothing on show to save. Open a file first."))
            return
        picture = compose_screenshot(view.grabFramebuffer(), self.workspace.captions)
        name = f"{file_stem(view.picture.frame.clip)}_view.png"
        self._save_small_file("Save the view", name, "PNG", functools.partial(write_png, picture))

    def _save_settings(self) -> None:
        write = functools.partial(save_settings, self.workspace.filter.settings)
        self._save_small_file("Save the filter's settings", "settings.json", "Settings", write)

    def _load_settings(self) -> None:
        tab = self.workspace.tab

        def load(path: Path) -> None:
            def use(settings: SpeckleSettings) -> None:
                self.workspace.filter.set_settings(settings)
                tab.saver.banner.show_notice(
                    f"The filter now has the settings of {path.name}.", temporary=True
                )

            self._settings_opener.open(lambda _: recorded_settings(path), use)

        tab.files.choose_input("Load settings", load, _SETTINGS_FILTERS, folder=tab.files.output_folder)

    def _show_batch(self) -> None:
        if self.batch is None:
            self.batch = BatchDialog(self.workspace, self._batches)
            self.batch.ended.connect(self._batch_ended)
        self.batch.show()
        self.batch.raise_()
        self.batch.activateWindow()

    def _batch_ended(self, summary: str) -> None:
        if self.batch is not None and not self.batch.isVisible():
            self.workspace.tab.saver.banner.show_notice(f"Batch — {summary} File > Batch has the details.")
