"""The Segments page and menu."""

from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.segments.model import SegmentModel


class Segmenting(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)  # SKELETON
        self.model = SegmentModel(self, workspace.history)

    def fill_menu(self, menu: QMenu) -> None:
        pass
