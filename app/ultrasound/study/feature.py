"""The study panel's commands, and how its parts are wired together."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.ultrasound.feature import Feature, Workspace


class Browsing(Feature):  # SKELETON
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.panel = QWidget()
        self.panel.hide()

    def fill_menu(self, menu: QMenu) -> None:
        pass

    def selected_files(self) -> list[Path]:
        """Return the readable files under the selected rows, or else the open clip's."""
        clip = self.session.clip
        return [clip.path] if clip and clip.path else []

    def add_files(self, paths: Sequence[Path]) -> None:
        """List these files too, and show the panel."""

    def add_row_action(self, action: QAction) -> None:
        """Offer a command on the selected rows, in the panel's context menu."""
