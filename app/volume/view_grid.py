"""The 3D view and the slices, in their layouts."""

import enum
import functools
import time

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QFrame, QGridLayout

from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import Comparison, SliceModel
from echolume.app.volume.slices.view import ZOOM_STEP, SliceView
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.focus import make_focusable_view
from echolume.volume_view.flow_thread import FlowSnapshot, TextureRequest
from echolume.volume_view.packing import VolumePicture
from echolume.volume_view.summary import VolumeSummary


class Arrangement(enum.Enum):
    ALL = "all"
    SOLID = "3d"
    SLICES = "slices"


# For the 3D view and then each slice: row, column and rows spanned.
_CELLS = {
    Arrangement.ALL: ((0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 1)),
    Arrangement.SOLID: ((0, 0, 1), None, None, None),
    Arrangement.SLICES: (None, (0, 0, 2), (0, 1, 1), (1, 1, 1)),
}


class Stage(QFrame):
    """`active` is the slice that the keys drive: the last that the mouse or Tab was on."""

    rearranged = Signal()

    def __init__(self, solid: RaycastView, model: SliceModel) -> None:
        super().__init__()
        self.setObjectName("stage")
        self.solid, self.slices = solid, [SliceView(model, number) for number in range(3)]
        self._model = model
        make_focusable_view(solid, "3D view", Qt.FocusPolicy.TabFocus)
        self.arrangement = Arrangement.ALL
        self.enlarged: SliceView | None = None
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(1)
        self._views = (solid.for_layout(), *self.slices)
        for view in self._views:
            view.setParent(self)  # For good: another parent could cost the 3D view its context.
        for view in self.slices:
            view.used.connect(functools.partial(self._activate, view))
            view.enlarge_asked.connect(self.toggle_enlarged)
        self._activate(self.slices[0])
        self.arrange(self.arrangement)

    def arrange(self, arrangement: Arrangement, enlarged: SliceView | None = None) -> None:
        self.arrangement, self.enlarged = arrangement, enlarged
        views, grid = self._views, self._grid
        cells = (
            [(0, 0, 1) if view is enlarged else None for view in views] if enlarged else _CELLS[arrangement]
        )
        for view, cell in zip(views, cells, strict=True):
            grid.removeWidget(view)
            if cell is not None:
                grid.addWidget(view, *cell, 1)
            view.setVisible(cell is not None)
        several = sum(cell is not None for cell in cells) > 1
        for index, stretch in enumerate((1, int(several))):
            grid.setRowStretch(index, stretch)
        grid.setColumnStretch(0, 3)
        grid.setColumnStretch(1, several * (2 if arrangement is Arrangement.SLICES else 3))
        self.rearranged.emit()

    def toggle_enlarged(self) -> None:
        self.arrange(self.arrangement, None if self.enlarged else self.active)

    def zoom(self, way: int) -> None:
        """All the views in sight."""
        views: list[RaycastView | SliceView] = [self.solid, *self.slices]
        for view in views:
            if view.isVisible():
                view.zoom_by(ZOOM_STEP**way)

    def fit(self) -> None:
        for view in self.slices:
            view.fit()
        if self.solid.isVisible() and self.solid.summary:
            self.solid.move_camera(self.solid.camera.settings.fitted(self.solid.summary))

    def move_by(self, right: float, down: float) -> None:
        if self.active.isVisible():
            self.active.move_by(right, down)
        else:
            self.solid.move_camera(self.solid.camera.settings.panned(-right, down))

    def shift_split(self, share: float) -> None:
        self._model.change(split=min(max(self._model.split + share, 0.01), 0.99))
        self.solid.split = min(max(self.solid.split + share, 0.01), 0.99)
        self.solid.redraw()

    def picture(self) -> QImage:
        """The views as they are laid out, with the 3D view at full quality."""
        picture = self.grab().toImage()
        if self.solid.isVisible():
            solid = self.solid.screenshot()
            with QPainter(picture) as painter:
                painter.drawImage(self.solid.geometry(), solid)
        return picture

    def _activate(self, view: SliceView) -> None:
        self.active = view
        for other in self.slices:
            other.set_active(other is view)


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
