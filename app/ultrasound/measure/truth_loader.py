"""Loading a clip's truth off the GUI thread."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure.store import MeasurementStore, Record
from echolume.app.widgets.file_chooser import choose_to_read
from echolume.app.widgets.opener import Opener
from echolume.measure.truth import read_truth


class TruthLoader(Opener):
    loaded = Signal()

    def __init__(self, workspace: Workspace, store: MeasurementStore) -> None:
        super().__init__(store)
        self._workspace, self._store = workspace, store

    def ask(self) -> None:
        mode, folder = QFileDialog.FileMode.ExistingFile, self._store.folder
        choose_to_read(
            self._workspace.tab, "Load the truth", folder, mode, lambda paths: self._start(paths[0])
        )

    def _start(self, path: Path) -> None:
        if record := self._store.record:
            self._workspace.banner.show_busy(f"Opening {path.name}…", self.cancel)
            self.open(lambda _: read_truth(path, record.clip)[0], lambda truth: self._take(truth, record))

    def _take(self, truth: np.ndarray, record: Record) -> None:
        self._workspace.banner.end_busy()
        if self._store.record is record:
            self._store.change_sheet("Load Truth", truth=truth)
            self.loaded.emit()
