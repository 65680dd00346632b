"""The command that de-identifies the selected clips."""

from pathlib import Path

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.save.batch_dialog import BatchDialog
from echolume.app.ultrasound.study.feature import Browsing
from echolume.app.widgets.actions import make_action


class Sharing(Feature):
    def __init__(self, workspace: Workspace, browsing: Browsing) -> None:
        super().__init__(workspace)
        self._browsing = browsing
        self._worker = self.tab.threads.worker("deidentify")
        self._selection: list[Path] = []
        self.dialog: BatchDialog | None = None
        self.deidentify = make_action(self.tab, "&De-identify…", self._show_dialog, "Ctrl+Shift+D")
        browsing.add_row_action(self.deidentify)

    def fill_menu(self, menu: QMenu) -> None:
        menu.addSeparator()
        menu.addAction(self.deidentify)

    def unfinished_work(self) -> list[str]:
        return ["Files are being de-identified."] if self._worker.busy else []

    def stop(self) -> None:
        if self.dialog is not None:
            self.dialog.close()

    def _show_dialog(self) -> None:
        if self.dialog is None:
            self.dialog = BatchDialog(self.workspace, self._worker, filters=False)
        files = self._browsing.selected_files()
        if files != self._selection and not self._worker.busy:  # Or else the last run's results stay.
            self._selection = files
            self.dialog.set_inputs(files)
        self.dialog.bring_to_front()
