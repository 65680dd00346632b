"""Distances and angles on the slices."""

from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.measure.model import MeasurementModel


class Measuring(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model = MeasurementModel(self, workspace.history)

    def fill_menu(self, menu: QMenu) -> None:
        pass
