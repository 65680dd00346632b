"""Showing segments in the 3D view."""

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.segments.model import SegmentModel


class Surfaces(Feature):
    def __init__(self, workspace: Workspace, segments: SegmentModel) -> None:
        super().__init__(workspace)  # SKELETON
