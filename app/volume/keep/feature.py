"""Keeping the work on a volume, and bringing it back."""

from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.measure.feature import Measuring
from echolume.app.volume.segments.model import SegmentModel


class Keeping(Feature):
    def __init__(self, workspace: Workspace, segments: SegmentModel, measuring: Measuring) -> None:
        super().__init__(workspace)  # SKELETON

    def fill_menu(self, menu: QMenu) -> None:
        pass
