"""The 3D view and the slices: their layouts, and what keeps them in step."""

import enum
import functools
import time

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QFrame, QGridLayout

from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import Comparison, SliceModel
from echolume.app.volume.slices.view import ZOOM_STEP, SliceView
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.focus import make_focusable_view
from echolume.volume_view.flow_thread import FlowSnapshot, TextureRequest
from echolume.volume_view.packing import PackedVolume
from echolume.volume_view.summary import VolumeSummary

_SLICES_SECONDS = 0.005  # Roughly the time to draw the slices.
_UNKNOWN_SECONDS = 0.5  # Assumed while the 3D view is drawing, so that the next step does not come too soon.


class Arrangement(enum.Enum):
    ALL = "all"
    ONLY_3D = "3d"
    SLICES = "slices"


# For the 3D view and then each slice: row, column and rows spanned.
_CELLS = {
    Arrangement.ALL: ((0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 1)),
    Arrangement.ONLY_3D: ((0, 0, 1), None, None, None),
    Arrangement.SLICES: (None, (0, 0, 2), (0, 1, 1), (1, 1, 1)),
}


class ViewGrid(QFrame):
    """Lays out the four views. The keys act on `active`, the slice that last had the mouse or the focus."""

    rearranged = Signal()

    def __init__(self, view_3d: RaycastView, model: SliceModel) -> None:
        super().__init__()
        self.setObjectName("view_grid")
        self.view_3d = view_3d
        self.slices = [SliceView(model, number) for number in range(3)]
        self._model = model
        make_focusable_view(view_3d, "3D view", Qt.FocusPolicy.TabFocus)
        self.arrangement = Arrangement.ALL
        self.enlarged: SliceView | None = None
        self._layout = QGridLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(1)
        self._layout.setRowStretch(0, 1)
        self._layout.setColumnStretch(0, 3)
        self._views = (view_3d.for_layout(), *self.slices)
        for view in self._views:
            view.setParent(self)  # Only once: reparenting can destroy the 3D view's context.
        for view in self.slices:
            view.used.connect(functools.partial(self._activate, view))
            view.enlarge_requested.connect(self.toggle_enlarged)
        self._activate(self.slices[0])
        self.arrange(self.arrangement)

    def arrange(self, arrangement: Arrangement, enlarged: SliceView | None = None) -> None:
        self.arrangement = arrangement
        self.enlarged = enlarged
        cells = [(0, 0, 1) if view is enlarged else None for view in self._views]
        for view, cell in zip(self._views, cells if enlarged else _CELLS[arrangement], strict=True):
            self._layout.removeWidget(view)
            if cell is not None:
                self._layout.addWidget(view, *cell, 1)
            view.setVisible(cell is not None)
        single = enlarged is not None or arrangement is Arrangement.ONLY_3D
        right_stretch = 2 if arrangement is Arrangement.SLICES else 3
        self._layout.setRowStretch(1, 0 if single else 1)
        self._layout.setColumnStretch(1, 0 if single else right_stretch)
        self.rearranged.emit()

    def toggle_enlarged(self) -> None:
        self.arrange(self.arrangement, None if self.enlarged else self.active)

    def zoom(self, direction: int) -> None:
        """Zoom all visible views in (1) or out (-1)."""
        views: list[RaycastView | SliceView] = [self.view_3d, *self.slices]
        for view in views:
            if view.isVisible():
                view.zoom_by(ZOOM_STEP**direction)

    def fit(self) -> None:
        for view in self.slices:
            view.fit()
        if self.view_3d.isVisible() and self.view_3d.summary:
            self.view_3d.move_camera(self.view_3d.camera.settings.fitted(self.view_3d.summary))

    def move_by(self, right: float, down: float) -> None:
        if self.active.isVisible():
            self.active.move_by(right, down)
        else:
            self.view_3d.move_camera(self.view_3d.camera.settings.panned(-right, down))

    def shift_split(self, fraction: float) -> None:
        self._model.change(split=min(max(self._model.split + fraction, 0.01), 0.99))
        self.view_3d.split = min(max(self.view_3d.split + fraction, 0.01), 0.99)
        self.view_3d.redraw()

    def _activate(self, view: SliceView) -> None:
        self.active = view
        for other in self.slices:
            other.set_active(other is view)


class RaycastLink(QObject):
    """Keeps the 3D view in step with the session and the slices. Nothing is packed while it is hidden."""

    def __init__(self, view: RaycastView, session: Session, slices: SliceModel, banner: Banner) -> None:
        super().__init__(view)
        self._view = view
        self._session = session
        self._slices = slices
        self._banner = banner
        self._packed: PackedVolume | None = None
        self._sent_at = 0.0
        self._drawing_seconds = 0.0
        view.installEventFilter(self)
        view.interop_failed.connect(self._request_textures)
        view.failed.connect(self._request_textures, Qt.ConnectionType.QueuedConnection)
        view.drawn.connect(self._record_drawing_time)
        view.picked.connect(lambda *voxel: slices.set_cursor(voxel))
        session.snapshot_ready.connect(self._show)
        session.followed.connect(self._request_textures)
        slices.changed.connect(self._follow_slices)

    def set_volume(self, summary: VolumeSummary, *, keep_position: bool) -> None:
        self._packed = None
        camera = self._view.camera.settings
        self._view.set_volume(summary)
        if keep_position:
            self._view.move_camera(camera)
        self._request_textures()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:  # After painting, which the first packing's imports would slow.
            QTimer.singleShot(0, self, self._request_textures)
        elif event.type() == QEvent.Type.Hide:
            self._request_textures()
        return False

    def _request_textures(self) -> None:
        flow_thread = self._session.flow_thread
        if flow_thread is not None:
            side = self._view.max_side if self._view.isVisible() and not self._view.broken else 0
            flow_thread.request_textures(TextureRequest(side, on_host=bool(self._view.interop_problem)))
            flow_thread.drawing_seconds = _SLICES_SECONDS

    def _show(self, snapshot: FlowSnapshot) -> None:
        flow_thread = self._session.flow_thread
        if flow_thread is None or snapshot.packed is None or snapshot.original is None:
            return
        if snapshot.original is not self._view.original.wanted:
            self._view.set_original(snapshot.original)
        if self._packed is None and flow_thread.notice:
            self._banner.show_notice(flow_thread.notice)
        if snapshot.packed is not self._packed:
            self._packed = snapshot.packed
            self._sent_at = time.perf_counter()
            flow_thread.drawing_seconds = max(self._drawing_seconds, _UNKNOWN_SECONDS)
            self._view.show_packed(snapshot.packed)

    def _record_drawing_time(self, packed: PackedVolume) -> None:
        if packed is self._packed and self._session.flow_thread is not None:
            self._drawing_seconds = time.perf_counter() - self._sent_at + _SLICES_SECONDS
            self._session.flow_thread.drawing_seconds = self._drawing_seconds

    def _follow_slices(self) -> None:
        comparison = Comparison.ORIGINAL if self._slices.original_key_held else self._slices.comparison
        self._view.set_comparison(Comparison.SMOOTHED if comparison is Comparison.DIFFERENCE else comparison)
        self._view.set_cursor(self._slices.cursor if self._slices.crosshair and self._slices.volume else None)
