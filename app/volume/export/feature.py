"""Saving and opening masks, and saving meshes and statistics."""

from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.segments.model import SegmentModel


class Exporting(Feature):
    def __init__(self, workspace: Workspace, segments: SegmentModel) -> None:
        super().__init__(workspace)  # SKELETON

    def fill_menu(self, menu: QMenu) -> None:
        pass
