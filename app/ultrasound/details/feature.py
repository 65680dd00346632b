"""The command that lists a clip's tags."""

from typing import TYPE_CHECKING

from echolume.app.ultrasound.details.dialog import TagDialog
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.widgets.actions import make_action
from echolume.error_messages import explain
from echolume.formats import Clip

if TYPE_CHECKING:
    from echolume.app.ultrasound.details.listing import Listing


def _read_listing(clip: Clip, patient_shown: bool) -> "Listing":
    from echolume.app.ultrasound.details.listing import Listing  # It imports pydicom.

    return Listing(clip, patient_shown=patient_shown)


class Details(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.dialog: TagDialog | None = None
        self.action = make_action(self.tab, "Ta&gs…", self._show_dialog, "Ctrl+I")
        self._reader = self.tab.threads.opener()
        self.view.clip_changed.connect(self._read)
        workspace.commands.patient.toggled.connect(self._read)

    def stop(self) -> None:
        if self.dialog is not None:
            self.dialog.close()

    def _show_dialog(self) -> None:
        if self.dialog is None:
            dialog = self.dialog = TagDialog(self.tab)
            self._reader.failed.connect(
                lambda error: dialog.show_message(explain(error, window=True), "error")
            )
        self.dialog.show()
        self.dialog.raise_()
        self.dialog.activateWindow()
        self.dialog.search.setFocus()
        self._read()

    def _read(self) -> None:
        self._reader.cancel()
        if self.dialog is None or self.dialog.isHidden():
            return
        clip: Clip | None = self.view.clip
        shown = self.workspace.commands.patient.isChecked()
        self.dialog.show_message("No clip is shown." if clip is None else f"Reading {clip.name}…")
        if clip is not None:
            self._reader.open(lambda _: _read_listing(clip, shown), self.dialog.show_listing)
