"""Showing segments in the 3D view."""

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.segments.model import SegmentModel
from echolume.app.volume.surfaces.link import SegmentLink


class Surfaces(Feature):
    def __init__(self, workspace: Workspace, segments: SegmentModel) -> None:
        super().__init__(workspace)
        self.worker = self.tab.threads.worker("surfaces")
        self.worker.failed.connect(self.tab.banner.show_failure)
        self._link = SegmentLink(workspace.view, segments, self.worker)
