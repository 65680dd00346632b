"""Reading from the tab how its volume is shown, and showing it so again."""

from dataclasses import replace

from echolume.app.volume.feature import Workspace
from echolume.app.volume.raycast.transfer_editor import TransferEditor
from echolume.app.volume.segments.model import Masking, SegmentModel
from echolume.study.volume_parts import View
from echolume.volume_view.appearance import Lighting
from echolume.volume_view.camera import initial_camera
from echolume.volume_view.presets import initial_appearance


class Views:
    def __init__(self, workspace: Workspace, segments: SegmentModel) -> None:
        self._view = workspace.view
        self._slices = workspace.slices
        self._pages = workspace.pages
        self._segments = segments

    def present(self) -> View:
        assert self._view.summary is not None
        appearance = self._view.appearance.settings
        window = (self._slices.level, self._slices.width)
        return View(
            camera=self._view.camera.settings,
            lighting=self._view.lighting.settings,
            appearance=None if appearance == initial_appearance(self._view.summary) else appearance,
            window=None if window == self._slices.initial_window else window,
            cursor=self._slices.cursor,
            current=self._segments.current,
            hidden=tuple(sorted(self._segments.hidden)),
            masking=self._segments.masking.value,
            volume_shown=self._segments.volume_shown,
        )

    def first(self) -> View:
        """Return how the volume is shown when nothing is kept for it."""
        summary = self._view.summary
        assert summary is not None
        k, j, i = (side // 2 for side in summary.header.shape)
        camera = replace(initial_camera(summary), perspective=self._view.camera.settings.perspective)
        return View(camera=camera, lighting=Lighting(), appearance=None, window=None, cursor=(k, j, i))

    def show(self, view: View) -> None:
        assert self._view.summary is not None
        self._view.camera.set_settings(view.camera)
        self._view.lighting.set_settings(view.lighting)
        self._view.appearance.set_settings(view.appearance or initial_appearance(self._view.summary))
        for editor in self._pages.findChildren(TransferEditor):
            editor.fit_axis()
        self._slices.set_window(*(view.window or self._slices.initial_window))
        self._slices.set_cursor(view.cursor)
        labels = {segment.label for segment in self._segments.segments}
        self._segments.change(
            current=view.current if view.current in labels else self._segments.current,
            hidden=frozenset(labels.intersection(view.hidden)),
            masking=next((each for each in Masking if each == view.masking and labels), Masking.NONE),
            volume_shown=view.volume_shown or not labels,
        )


def differs(one: View, other: View) -> bool:
    """Whether more than the crosshair has changed. Paging through the slices is only looking."""
    return replace(one, cursor=other.cursor) != other
