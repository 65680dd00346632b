"""The command that makes a figure or a movie."""

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.measure.feature import Measuring


class Figures(Feature):  # SKELETON
    def __init__(self, workspace: Workspace, measuring: Measuring) -> None:
        super().__init__(workspace)

    def fill_menu(self, menu: QMenu) -> None:
        pass
