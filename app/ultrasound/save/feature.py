"""Saving clips, views and settings, and batches."""

import functools
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.hand_scale import with_spacing
from echolume.app.ultrasound.save.batch_dialog import BatchDialog
from echolume.app.ultrasound.save.save_dialog import SaveDialog, file_stem
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.file_chooser import choose_to_read, choose_to_write, with_ending
from echolume.app.widgets.screenshot import take_snapshot, write_snapshot
from echolume.app.widgets.worker import Worker
from echolume.batch.api import recorded_settings
from echolume.batch.export import JobControl, Saved, export, keep_off_inputs
from echolume.batch.recipe import Recipe
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.reading import reopen
from echolume.formats.staging import clear_litter
from echolume.formats.writing import output_paths
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.speckle.settings import SpeckleSettings
from echolume.speckle.settings_file import save_settings

_SETTINGS_FILTERS = ("Settings (*.json)", "A file that Echolume saved (*)")
_HOLD_A_SCALE = ("DICOM", "TIFF")


def _target(chosen: Path, suffixes: tuple[str, ...], clip: Clip | None, frames: int = 1) -> Path:
    """The name to write to. Of the files that exist, only the one that the dialog asked about is replaced."""
    target = with_ending(chosen, suffixes)
    paths = output_paths(target, frames)
    if clip is not None:
        keep_off_inputs(paths, clip)
    for path in paths:
        if path != chosen and os.path.lexists(path):
            raise InputError(f"{path}: it exists already; choose another name")
    clear_litter(target.parent)
    return target


class Saving(Feature):
    def __init__(self, workspace: Workspace, hand_spacing: Callable[[], tuple[float, float] | None]) -> None:
        super().__init__(workspace)
        self._hand_spacing = hand_spacing
        # Its own banner, so that opening another file neither hides the progress nor takes over Cancel.
        self.banner = Banner()
        self.batch: BatchDialog | None = None
        self._folder: Path | None = None
        self._workers = [Worker(self, name) for name in ("save", "small-files", "batches", "settings")]
        self._clips, self._small_files, self._batches, self._reading = self._workers
        for worker in (self._clips, self._small_files):
            worker.failed.connect(workspace.banner.show_loss)
        self._reading.failed.connect(self.failed)
        self._clips.idle.connect(self.banner.end_busy)

    def fill_menu(self, menu: QMenu) -> None:
        action = functools.partial(make_action, self.workspace.tab)
        menu.addAction(action("&Save…", self._ask_what_to_save, "Ctrl+S"))
        menu.addAction(action("Save &View…", self._save_view, "Ctrl+Shift+S"))
        menu.addAction(action("&Batch…", self._show_batch, "Ctrl+B"))
        menu.addSeparator()
        menu.addAction(action("Save Se&ttings…", self._save_settings))
        menu.addAction(action("&Load Settings…", self._load_settings))

    def unfinished_work(self) -> str:
        saving = ["A file is being saved, and would be lost."] * (self._clips.busy or self._small_files.busy)
        return " ".join(saving + ["A batch is running; it can be resumed later."] * self._batches.busy)

    def stop(self) -> None:
        for worker in self._workers:
            worker.stop()
        if self.batch is not None:
            self.batch.close()

    def join(self) -> None:
        for worker in self._workers:
            worker.join()

    def _usual_folder(self) -> Path:
        recent = self.workspace.preferences.recent_files()
        return self._folder or (recent[0].parent if recent else Path.home())

    def _ask_where(self, title: str, name: str, kind: str, write: Callable[[Path], None]) -> None:
        def chosen(path: Path) -> None:
            self._folder = path.parent
            self.workspace.banner.forget_losses()
            write(path)

        choose_to_write(self.workspace.tab, title, self._usual_folder() / name, kind, chosen)

    def _ask_what_to_save(self) -> None:
        workspace, session = self.workspace, self.workspace.session
        clip, settings = session.clip_to_save(), workspace.filter.settings
        if clip is None:
            self.failed.emit(InputError("There is nothing to save yet. Open a file first."))
            return
        by_hand = self._hand_spacing()
        if session.playing and clip is session.clip:  # So that "this frame" stays in sight.
            session.toggle_freeze()
        dialog = SaveDialog(workspace.tab, clip, session.index % len(clip), settings, workspace.preferences)

        def ask_where() -> None:
            recipe = Recipe(
                settings, workspace.backend, dialog.output.crop.isChecked(), dialog.pixels.currentData()
            )
            notices = []
            if by_hand and dialog.format.label not in _HOLD_A_SCALE:
                notices.append(
                    f"{dialog.format.label} cannot hold the calibration by hand; DICOM and TIFF can."
                )
            source, suffixes = with_spacing(clip, by_hand), dialog.format.suffixes
            save = functools.partial(self._save_clip, source, recipe, dialog.frame, suffixes, notices)
            self._ask_where("Save", dialog.offered_name(), dialog.format.label, save)

        dialog.accepted.connect(ask_where)
        dialog.open()

    def _save_clip(
        self,
        clip: Clip,
        recipe: Recipe,
        frame: int | None,
        suffixes: tuple[str, ...],
        notices: list[str],
        chosen: Path,
    ) -> None:
        post = self._clips.post

        def job(cancel: threading.Event) -> Saved:
            post(self.banner.show_busy, f"Saving {chosen.name}…", cancel.set)
            target = _target(chosen, suffixes, clip, len(clip) if frame is None else 1)
            control = JobControl(functools.partial(post, self.banner.set_progress), cancel)
            with reopen(clip) as own:  # The player's is in use, and is closed when another file is opened.
                saved = with_cpu_fallback(
                    lambda backend: export(
                        own, target, replace(recipe, backend=backend), control, frame=frame
                    ),
                    recipe.backend,
                    notices.append,
                )
            return saved._replace(notices=[*saved.notices, *notices])

        self._clips.start(job, self._announce)

    def _announce(self, saved: Saved) -> None:
        first, *others = saved.paths
        names = f"{first.name} to {others[-1].name}" if others else first.name
        text = " ".join([f"Saved {names} in {first.parent}.", *saved.notices])
        self.banner.show_notice(text, passing=not saved.notices)

    def _save_small_file(self, title: str, name: str, kind: str, write: Callable[[Path], None]) -> None:
        clip = self.workspace.session.clip

        def job(chosen: Path, _: threading.Event) -> Path:
            write(target := _target(chosen, (Path(name).suffix,), clip))
            return target

        def done(path: Path) -> None:
            self._tell(f"Saved {path.name} in {path.parent}.")

        self._ask_where(
            title, name, kind, lambda path: self._small_files.start(functools.partial(job, path), done)
        )

    def _tell(self, text: str, *, passing: bool = True) -> None:
        """A clip's progress is not covered."""
        (self.workspace.banner if self._clips.busy else self.banner).show_notice(text, passing=passing)

    def _save_view(self) -> None:
        view = self.workspace.view
        if view.picture is None:
            self.failed.emit(InputError("There is nothing on show to save. Open a file first."))
            return
        picture = take_snapshot(view.grabFramebuffer(), self.workspace.captions)
        name = f"{file_stem(view.picture.frame.clip)}_view.png"
        self._save_small_file("Save the view", name, "PNG", functools.partial(write_snapshot, picture))

    def _save_settings(self) -> None:
        write = functools.partial(save_settings, self.workspace.filter.settings)
        self._save_small_file("Save the filter's settings", "settings.json", "Settings", write)

    def _load_settings(self) -> None:
        def load(paths: list[Path]) -> None:
            def use(settings: SpeckleSettings) -> None:
                self.workspace.filter.set_settings(settings)
                self._tell(f"The filter now has the settings of {paths[0].name}.")

            self._reading.start(lambda _: recorded_settings(paths[0]), use)

        mode = QFileDialog.FileMode.ExistingFile
        choose_to_read(
            self.workspace.tab, "Load settings", self._usual_folder(), mode, load, _SETTINGS_FILTERS
        )

    def _show_batch(self) -> None:
        if self.batch is None:
            self.batch = BatchDialog(self.workspace, self._batches, self._usual_folder)
            self.batch.ended.connect(self._batch_ended)
        self.batch.show()
        self.batch.raise_()
        self.batch.activateWindow()

    def _batch_ended(self, summary: str) -> None:
        if self.batch is not None and not self.batch.isVisible():
            self._tell(f"Batch — {summary} File > Batch has the details.", passing=False)
