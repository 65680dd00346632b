"""Reading and writing the OMP tab's files, off the GUI thread."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QWidget

from echolume.app.preferences import Preferences
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.file_chooser import choose_to_read, choose_to_write, safe_name, with_ending
from echolume.app.widgets.opener import Opener, Progress
from echolume.app.widgets.worker import Worker

ARRAYS = ("Arrays and tables (*.npy *.npz *.mat *.csv *.tsv *.txt)",)
PICTURES = ("Pictures and clips (*.png *.jpg *.bmp *.tif *.tiff *.dcm *.mha *.nrrd *.mp4 *.npy)",)


class Files(QObject):
    def __init__(self, tab: QWidget, preferences: Preferences) -> None:
        super().__init__(tab)
        self._tab, self._preferences = tab, preferences
        self._folder: Path | None = None
        self.banner, self.opener, self.writer = Banner(), Opener(self), Worker(self, "save")
        self.opener.progressed.connect(self.banner.set_progress)
        self.opener.failed.connect(self.banner.show_failure)
        self.writer.failed.connect(self._note_loss)

    def read(self, name: str, read: Callable[[Progress], Any], take: Callable[[Any], object]) -> None:
        """The latest request wins. One that fails or is cancelled changes nothing."""

        def done(content: Any) -> None:
            self.banner.end_busy()
            take(content)

        self.banner.show_busy(f"Opening {name}…", self.opener.cancel)
        self.opener.open(read, done)

    def choose(self, title: str, filters: Sequence[str], use: Callable[[Path], object]) -> None:
        def chosen(paths: list[Path]) -> None:
            self._folder = paths[0].parent
            use(paths[0])

        mode = QFileDialog.FileMode.ExistingFile
        choose_to_read(self._tab, title, self._start(), mode, chosen, ("All files (*)", *filters))

    def save(
        self, name: str, ending: str, suffixes: tuple[str, ...], write: Callable[[Path], object]
    ) -> None:
        def job(chosen: Path) -> Path:
            write(target := with_ending(chosen, suffixes))
            return target

        def announce(path: Path) -> None:
            self.banner.end_busy()
            self.banner.show_notice(f"Saved {path.name} in {path.parent}.", passing=True)

        def start(chosen: Path) -> None:
            self._folder = chosen.parent
            self.banner.forget_losses()
            self.banner.show_busy(f"Saving {chosen.name}…")
            self.writer.start(lambda _: job(chosen), announce)

        offer = self._start() / f"{safe_name(Path(name).stem)}_{ending}{suffixes[0]}"
        choose_to_write(self._tab, "Save", offer, "By the name's ending", start, suffixes)

    def _note_loss(self, error: Exception) -> None:
        self.banner.end_busy()
        self.banner.show_loss(error)

    def _start(self) -> Path:
        recent = self._preferences.recent_files()
        return self._folder or (recent[0].parent if recent else Path.home())
