"""The commands that open and close a second clip."""

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.study.feature import Browsing


class Comparing(Feature):  # SKELETON
    def __init__(self, workspace: Workspace, browsing: Browsing) -> None:
        super().__init__(workspace)

    def fill_menu(self, menu: QMenu) -> None:
        pass
