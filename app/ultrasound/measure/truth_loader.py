"""Loading a clip's truth off the GUI thread."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure.notebook import Notebook, Record
from echolume.app.ultrasound.opener import Opener
from echolume.app.widgets.file_chooser import choose_to_read
from echolume.formats import Clip
from echolume.measure.truth import read_truth


class TruthLoader(Opener):
    loaded = Signal()

    def __init__(self, workspace: Workspace, notebook: Notebook) -> None:
        super().__init__(notebook)
        self._workspace, self._notebook = workspace, notebook
        self._record: Record | None = None
        self.opened.connect(self._take)

    def ask(self) -> None:
        mode, folder = QFileDialog.FileMode.ExistingFile, self._notebook.folder
        choose_to_read(
            self._workspace.tab, "Load the truth", folder, mode, lambda paths: self._start(paths[0])
        )

    def _start(self, path: Path) -> None:
        if record := self._notebook.record:
            self._record = record
            self._workspace.banner.show_busy(f"Opening {path.name}…", self.cancel)
            self.open(lambda: read_truth(path, record.clip), path)

    def _take(self, truth: Clip) -> None:
        self._workspace.banner.end_busy()
        if self._notebook.record is self._record:
            self._notebook.change_sheet("Load Truth", truth=truth[0])
            self.loaded.emit()
