"""Getting a volume from a file, a clip or the phantom, off the GUI thread."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.volume.raw_dialog import RawDialog
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.volume import Volume
from echolume.formats.volumes.raw import LayoutNeeded, RawLayout
from echolume.formats.volumes.reading import layout_needed, read_volume
from echolume.formats.volumes.stack import volume_from_clip
from echolume.volume_view.summary import VolumeSummary, summarise_volume


class Opening(QObject):
    """The latest request wins. One that fails or is cancelled changes nothing."""

    opened = Signal(object, object, object)  # The volume, its survey, and the path to open it by again.

    def __init__(self, tab: Tab) -> None:
        super().__init__(tab)
        self._tab = tab
        self._layouts: dict[Path, RawLayout] = {}  # What the user gave last, to correct a wrong guess from.

    def open_path(self, path: Path, index: int = 0, raw: RawLayout | None = None) -> None:
        self._open(path.name, lambda task: read_volume(path, index, raw=raw, progress=task.progress), path)

    def open_raw(self, path: Path) -> None:
        """Ask for a layout, whatever the file seems to be."""

        def load(_: Task) -> Volume:
            with errors_prefixed(os.fspath(path)):
                needed = layout_needed(path, path.name)
            raise needed

        self._open(path.name, load, path)

    def open_clip(self, clip: Clip) -> None:
        def load(task: Task) -> Volume:
            with reopen(clip) as own:  # The player's is in use, and is closed when another file is opened.
                return volume_from_clip(own, task.progress)

        self._open(clip.name, load, None)

    def open_phantom(self) -> None:
        def load(_: Task) -> Volume:
            from echolume.volume.phantom import noisy_phantom

            return noisy_phantom()

        self._open("the phantom", load, None)

    def _open(self, name: str, load: Callable[[Task], Volume], path: Path | None) -> None:
        def load_and_summarise(task: Task) -> tuple[Volume, VolumeSummary] | LayoutNeeded:
            try:
                volume = load(task)
            except LayoutNeeded as needed:
                return needed.with_traceback(None)
            with errors_prefixed(name):
                return volume, summarise_volume(volume.data, volume.header)

        def done(outcome: tuple[Volume, VolumeSummary] | LayoutNeeded) -> None:
            if not isinstance(outcome, LayoutNeeded):
                self.opened.emit(*outcome, path)
            elif path is not None:
                self._ask_layout(path, outcome.size, outcome.guess)

        self._tab.files.open(name, load_and_summarise, done)

    def _ask_layout(self, path: Path, size: int, guess: RawLayout | None) -> None:
        dialog = RawDialog(self._tab, path.name, size, self._layouts.get(path, guess))

        def read() -> None:
            self._layouts[path] = dialog.raw_layout()
            self.open_path(path, raw=self._layouts[path])

        dialog.accepted.connect(read)
        dialog.open()
