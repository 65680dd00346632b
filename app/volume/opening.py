"""Getting a volume from a file, a clip or the phantom, off the GUI thread."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from echolume.app.volume.raw_dialog import RawDialog
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.opener import Opener, Progress
from echolume.formats import Clip
from echolume.formats.clip import errors_prefixed
from echolume.formats.reading import reopen
from echolume.formats.volume import Volume
from echolume.formats.volumes.raw import LayoutNeeded, RawLayout
from echolume.formats.volumes.reading import layout_needed, read_volume
from echolume.formats.volumes.stack import volume_from_clip
from echolume.volume_view.summary import summarise_volume


class Opening(QObject):
    """The latest request wins. One that fails or is cancelled changes nothing."""

    opened = Signal(object, object, object)  # The volume, its survey, and the path to open it by again.
    abandoned = Signal()

    def __init__(self, tab: QWidget, banner: Banner) -> None:
        super().__init__(tab)
        self._tab, self._banner = tab, banner
        self._layouts: dict[Path, RawLayout] = {}  # What the user gave last, to mend a wrong guess from.
        self._opener = Opener(self)
        self._opener.failed.connect(self._fail)
        self._opener.progressed.connect(banner.set_progress)

    @property
    def busy(self) -> bool:
        return self._opener.busy

    def open_path(self, path: Path, index: int = 0, raw: RawLayout | None = None) -> None:
        self._open(path.name, lambda progress: read_volume(path, index, raw=raw, progress=progress), path)

    def open_raw(self, path: Path) -> None:
        """Ask for a layout, whatever the file seems to be."""

        def load(_: Progress) -> Volume:
            with errors_prefixed(os.fspath(path)):
                needed = layout_needed(path, path.name)
            raise needed

        self._open(path.name, load, path)

    def open_clip(self, clip: Clip) -> None:
        def load(progress: Progress) -> Volume:
            with reopen(clip) as own:  # The player's is in use, and is closed when another file is opened.
                return volume_from_clip(own, progress)

        self._open(clip.name, load, None)

    def open_phantom(self) -> None:
        def load(_: Progress) -> Volume:
            from echolume.volume.phantom import noisy_phantom

            return noisy_phantom()

        self._open("the phantom", load, None)

    def cancel(self) -> None:
        self._opener.cancel()
        self.abandoned.emit()

    def join(self) -> None:
        self._opener.join()

    def _open(self, name: str, load: Callable[[Progress], Volume], path: Path | None) -> None:
        def load_and_summarise(progress: Progress) -> object:
            try:
                volume = load(progress)
            except LayoutNeeded as needed:
                return needed.size, needed.guess
            with errors_prefixed(name):
                return volume, summarise_volume(volume.data, volume.header)

        def done(outcome: tuple) -> None:
            self._banner.end_busy()
            if isinstance(outcome[0], Volume):
                self.opened.emit(*outcome, path)
            elif path is not None:
                self._ask_layout(path, *outcome)

        self._banner.show_busy(f"Opening {name}…", self.cancel)
        self._opener.open(load_and_summarise, done)

    def _ask_layout(self, path: Path, size: int, guess: RawLayout | None) -> None:
        dialog = RawDialog(self._tab, path.name, size, self._layouts.get(path, guess))

        def read() -> None:
            self._layouts[path] = dialog.raw_layout()
            self.open_path(path, raw=self._layouts[path])

        dialog.accepted.connect(read)
        dialog.open()

    def _fail(self, error: Exception) -> None:
        self._banner.show_failure(error)
        self.abandoned.emit()
