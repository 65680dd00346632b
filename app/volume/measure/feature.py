"""Distances and angles on the slices."""

from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace


class Measuring(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)  # SKELETON

    def fill_menu(self, menu: QMenu) -> None:
        pass
