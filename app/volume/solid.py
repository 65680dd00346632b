"""Keeps the 3D view in step with the session and the slices."""

import time

from PySide6.QtCore import QEvent, QObject, Qt

from echolume.app.volume.comparison import Comparison
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.banner import Banner
from echolume.volume_view.flow_snapshot import FlowSnapshot, TextureRequest
from echolume.volume_view.picture import VolumePicture
from echolume.volume_view.summary import VolumeSummary

_SLICES_SECONDS = 0.005  # About what it takes to draw them.
_UNKNOWN_SECONDS = 0.5  # Assumed while a picture is being drawn, so that the next does not come too soon.


class SolidLink(QObject):
    """No pictures are made while the view is out of sight."""

    def __init__(self, view: RaycastView, session: Session, slices: SliceModel, banner: Banner) -> None:
        super().__init__(view)
        self._view, self._session, self._slices, self._banner = view, session, slices, banner
        self._picture: VolumePicture | None = None
        self._given, self._drawing_seconds = 0.0, 0.0
        view.installEventFilter(self)
        view.interop_failed.connect(self._ask_for_pictures)
        view.failed.connect(self._ask_for_pictures, Qt.ConnectionType.QueuedConnection)
        view.drawn.connect(self._note_drawn)
        view.picked.connect(lambda *voxel: slices.set_cursor(voxel))
        session.snapshot_ready.connect(self._show)
        slices.changed.connect(self._follow_slices)

    def set_volume(self, summary: VolumeSummary, *, keep_place: bool) -> None:
        self._picture, camera = None, self._view.camera.settings
        self._view.set_volume(summary)
        if keep_place:
            self._view.move_camera(camera)
        self._ask_for_pictures()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._ask_for_pictures()
        return False

    def _ask_for_pictures(self) -> None:
        view, flow_thread = self._view, self._session.flow_thread
        if flow_thread is not None:
            side = view.max_side if view.isVisible() and not view.broken else 0
            flow_thread.want_pictures(TextureRequest(side, on_host=bool(view.interop_problem)))
            flow_thread.drawing_seconds = _SLICES_SECONDS

    def _show(self, snapshot: FlowSnapshot) -> None:
        flow_thread = self._session.flow_thread
        if flow_thread is None or snapshot.picture is None or snapshot.original is None:
            return
        if self._picture is None:
            self._view.set_original(snapshot.original)
            if flow_thread.notice:
                self._banner.show_notice(flow_thread.notice)
        if snapshot.picture is not self._picture:
            self._picture, self._given = snapshot.picture, time.perf_counter()
            flow_thread.drawing_seconds = max(self._drawing_seconds, _UNKNOWN_SECONDS)
            self._view.show_picture(snapshot.picture)

    def _note_drawn(self, picture: VolumePicture) -> None:
        if picture is self._picture and self._session.flow_thread is not None:
            self._drawing_seconds = time.perf_counter() - self._given + _SLICES_SECONDS
            self._session.flow_thread.drawing_seconds = self._drawing_seconds

    def _follow_slices(self) -> None:
        slices = self._slices
        way = Comparison.ORIGINAL if slices.original_key_held else slices.comparison
        self._view.set_comparison((Comparison.SMOOTHED if way is Comparison.DIFFERENCE else way).value)
        self._view.set_cursor(slices.cursor if slices.crosshair and slices.volume else None)
