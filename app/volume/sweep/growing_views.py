"""Showing one state of a growing volume after another, without moving the camera."""

from PySide6.QtCore import QObject

from echolume.app.volume.feature import Workspace
from echolume.freehand.live import Preview
from echolume.volume_view.camera import Camera
from echolume.volume_view.presets import initial_appearance
from echolume.volume_view.slices import voxel_of
from echolume.volume_view.summary import VolumeSummary

_ROOM = 1.5  # The first view leaves this much room for the sweep to grow into.


class GrowingViews(QObject):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.tab)
        self._workspace = workspace
        self._view = workspace.view
        self._slices = workspace.slices
        self.is_showing = False  # True while the tab announces one of these volumes.
        self._summary: VolumeSummary | None = None  # The latest, which the 3D view may not have yet.
        self._own_camera: Camera | None = None  # Unless the user has moved it, the view still has this.
        self._moved_cursor = False
        self._view.packed_given.connect(self._update_3d)
        self._slices.cursor_moved.connect(self._note_cursor)

    @property
    def is_ready(self) -> bool:
        """Whether the views have the last preview. Replacing it sooner could keep them from getting any."""
        session = self._workspace.session
        if self._summary is None or session.snapshot is None:
            return True
        awaited = self._view.isVisible() and not self._view.broken and session.snapshot.packed is None
        return not (session.working or awaited)

    def show(self, preview: Preview) -> None:
        if self._summary is None:
            self._open(preview)
            self._view.zoom_by(1 / _ROOM)
            self._own_camera = self._view.camera.settings
        else:
            self._workspace.session.follow(preview.volume, preview.summary)
            self._slices.follow_volume(preview.volume)
        self._summary = preview.summary
        if not self._moved_cursor:  # Until the user takes it, the crosshair stays in the middle of the sweep.
            self._slices.set_cursor(voxel_of(preview.volume.header, preview.middle))
            self._moved_cursor = False

    def finish(self, result: Preview) -> None:
        """Show the result as any volume is shown, but keep what the user has changed meanwhile."""
        view = self._view
        slices = self._slices
        old = view.summary
        if self._summary is None or old is None or slices.volume is None:
            self._open(result)
            return
        camera = view.camera.settings
        appearance = view.appearance.settings
        window = slices.level, slices.width
        first_window = slices.initial_window
        place = slices.volume.affine @ (*slices.cursor[::-1], 1)
        moved = camera != self._own_camera
        moved_cursor = self._moved_cursor
        self.forget()
        self._open(result)
        if moved:
            view.move_camera(camera.carried_over(old, result.summary))
        if appearance != initial_appearance(old):
            view.appearance.set_settings(appearance)
        if window != first_window:
            slices.set_window(*window)
        if moved_cursor:
            slices.set_cursor(voxel_of(result.volume.header, place))

    def forget(self) -> None:
        self._summary = None

    def _open(self, preview: Preview) -> None:
        self.is_showing = True
        try:
            self._workspace.opening.opened.emit(preview.volume, preview.summary, None)
        finally:
            self.is_showing = False
        self._moved_cursor = False

    def _note_cursor(self) -> None:
        self._moved_cursor = True

    def _update_3d(self) -> None:
        """The 3D view takes a new grid only together with its voxels, or it would stretch the old ones."""
        view = self._view
        old = view.summary
        new = self._summary
        if old is None or new is None:
            return
        view.redraw()  # A slow renderer then draws a draft, and keeps up.
        if new is old:
            return
        moved = view.camera.settings != self._own_camera
        view.summary = new
        view.move_camera(view.camera.settings.carried_over(old, new))
        self._own_camera = None if moved else view.camera.settings
        if view.appearance.settings == initial_appearance(old):
            view.appearance.set_settings(initial_appearance(new))
            view.volume_changed.emit()
