"""Saving the views as a picture or a turning movie."""

from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace


class Figures(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)  # SKELETON

    def fill_menu(self, menu: QMenu) -> None:
        pass
