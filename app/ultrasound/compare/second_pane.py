"""The second clip: its own session and view, which follow the first one's filter and display."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QHideEvent, QMouseEvent, QPainter, QShowEvent

from echolume.app.ultrasound.actions import PlaybackCommands
from echolume.app.ultrasound.compare.bars import NameBar
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.layers import Layer, Placement
from echolume.app.ultrasound.measure.layer import MeasureLayer
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.ultrasound.pane import Pane
from echolume.app.ultrasound.session import Session
from echolume.formats import Clip
from echolume.formats.frame_scale import Spacing
from echolume.live.frame import Picture
from echolume.measure import Measurement
from echolume.speckle.settings import SpeckleSettings


def _for_another_clip(settings: SpeckleSettings) -> SpeckleSettings:
    """Leave out the drawn mask and the value range, which belong to the active clip."""
    return settings.changed(
        mask=settings.mask if isinstance(settings.mask, str) else "auto", value_range=None
    )


class _Calipers(Layer):
    """Shows measurements that cannot be edited. A click with a tool asks for the clip to be made active."""

    wanted = Signal()

    def __init__(self, view: ImageView, active_view: ImageView) -> None:
        super().__init__(view)
        self.store = MeasurementStore(self)
        self.drawing = MeasureLayer(view, self.store)
        self.drawing.changed.connect(self.changed)
        self._active_view = active_view

    def is_blank(self) -> bool:
        return self.drawing.is_blank()

    def paint(self, painter: QPainter, placement: Placement) -> None:
        self.drawing.paint(painter, placement)

    def hover(self, event: QMouseEvent, placement: Placement) -> Qt.CursorShape | None:
        return Qt.CursorShape.PointingHandCursor if self._active_view.has_tool else None

    def press(self, event: QMouseEvent, placement: Placement) -> bool:
        wanted = self._active_view.has_tool and event.button() == Qt.MouseButton.LeftButton
        if wanted:
            self.wanted.emit()
        return wanted


class SecondPane(Pane):
    """After `stop`, join its session and then delete it."""

    def __init__(self, workspace: Workspace) -> None:
        session = Session(workspace.tab, _for_another_clip(workspace.filter.settings), workspace.backend)
        view = ImageView()
        playback = PlaybackCommands(view, session, "Second Clip")
        super().__init__(session, view, playback, workspace.commands)
        session.setParent(self)
        self._active_view = workspace.view
        self._measurements: tuple[Measurement, ...] = ()
        self.name_bar = NameBar(workspace.commands.patient, active=False)
        self.column.insertWidget(0, self.name_bar)
        self.calipers = _Calipers(view, workspace.view)
        view.add_layer(self.calipers)
        view.setAccessibleName("Second ultrasound image")
        view.setFocusProxy(workspace.view)  # The keys stay with the active clip.
        self.playback_bar.scrubber.setAccessibleName("Frame of the second clip")
        self.playback_bar.speed.setAccessibleName("Playback speed of the second clip")
        self._follow_display()
        workspace.view.changed.connect(self._follow_display)
        workspace.filter.changed.connect(self._follow_filter)
        session.picture_ready.connect(self.show_picture)
        session.state_changed.connect(self._update_calipers)

    def open(self, clip: Clip, measurements: tuple[Measurement, ...], frozen_on: int | None = None) -> None:
        self._measurements = measurements
        self.name_bar.set_clip(clip)
        self.view.hide_picture()
        self.playback_bar.set_clip(clip)
        self.session.open(clip, frozen_on)

    def set_measurements(self, measurements: tuple[Measurement, ...]) -> None:
        store = self.calipers.store
        if measurements != store.measurements:
            store.change_worksheet("Compare", measurements=measurements)
        self.ruler.set_source(store.frame.clip if store.frame else None, self.hand_spacing())

    def hand_spacing(self) -> Spacing | None:
        """Return the spacing of the clip that is shown, if it was calibrated by hand."""
        worksheet = self.calipers.store.worksheet
        return worksheet.calibration.spacing(worksheet.clip) if worksheet and worksheet.calibration else None

    def show_picture(self, picture: Picture) -> None:
        clip = picture.frame.clip
        self.calipers.store.show(picture.frame, clip.path)
        if clip is not self.view.clip:
            self.set_measurements(self._measurements)
        self._update_calipers()
        super().show_picture(picture)

    def stop(self) -> None:
        self.session.stop()
        self.hide()
        self.view.release_gl()
        self.view.picture = None  # Its layers may be on the GPU.

    def showEvent(self, event: QShowEvent) -> None:
        self.session.resume()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self.session.suspend()
        super().hideEvent(event)

    def _update_calipers(self) -> None:
        self.calipers.drawing.update_for_frame(playing=self.session.playing)

    def _follow_display(self) -> None:
        self.view.copy_display(self._active_view)

    def _follow_filter(self, settings: SpeckleSettings) -> None:
        self.session.pipeline.change_settings(_for_another_clip(settings))
