"""The command that de-identifies clips."""

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.study.feature import Browsing


class Sharing(Feature):  # SKELETON
    def __init__(self, workspace: Workspace, browsing: Browsing) -> None:
        super().__init__(workspace)

    def fill_menu(self, menu: QMenu) -> None:
        pass
