"""One clip on the screen: its captions, its image with the patient and the ruler, and its playback bar."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QFontMetricsF, QImage, QPainter
from PySide6.QtWidgets import QWidget

from echolume.app.ultrasound.actions import Commands, PlaybackCommands
from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.patient_line import PatientLine
from echolume.app.ultrasound.playback_bar import PlaybackBar
from echolume.app.ultrasound.ruler.layer import RulerLayer
from echolume.app.ultrasound.session import Session
from echolume.app.ultrasound.status import Captions
from echolume.app.widgets.layout import fill_column, fill_row
from echolume.app.widgets.screenshot import compose_screenshot
from echolume.live.frame import Picture


class Pane(QWidget):
    """Shows a session. Its owner passes it each picture, once the features have seen that."""

    def __init__(
        self, session: Session, view: ImageView, playback: PlaybackCommands, shared: Commands
    ) -> None:
        super().__init__()
        self.session = session
        self.view = view
        self.surface = view.for_layout()
        self.captions = Captions()
        self.playback_bar = PlaybackBar(session, playback)
        self.patient = PatientLine(view)
        self.ruler = RulerLayer()
        view.add_layer(self.ruler)
        parts = (self.captions, self.surface, self.playback_bar)
        self.column = fill_column(self, *parts, spacing=0, growing=self.surface)
        for switch, overlay in ((shared.patient, self.patient), (shared.ruler, self.ruler)):
            overlay.set_shown(switch.isChecked())
            switch.toggled.connect(overlay.set_shown)
        shared.ruler.toggled.connect(self._make_room_for_ruler)
        shared.ruler.toggled.connect(view.refresh)
        session.state_changed.connect(self.describe_playback)
        view.clip_changed.connect(self._follow_clip)
        view.changed.connect(self._describe_view)
        view.frameSwapped.connect(session.pipeline.wake, Qt.ConnectionType.SingleShotConnection)
        view.drawn.connect(session.record_drawn)
        view.interop_failed.connect(session.pipeline.deliver_on_host)

    def show_picture(self, picture: Picture) -> None:
        earlier = self.view.picture
        self.view.show_picture(picture)
        self.playback_bar.set_position(picture.frame, self.session.index)
        self.describe_playback()
        if (
            earlier is None
            or earlier.settings != picture.settings
            or len(earlier.layers) != len(picture.layers)
        ):
            self._describe_view()

    def describe_playback(self, *, from_timer: bool = False) -> None:
        """Update the caption. Only a timer shows SEEKING, so that a quick step does not flicker."""
        session = self.session
        if session.playing or not session.has_motion:
            self.captions.state.setText("")  # Unlike clear(), this lays nothing out if it is empty already.
        elif from_timer or not session.seeking:
            self.captions.state.setText("SEEKING…" if session.seeking else "FROZEN")

    def _follow_clip(self) -> None:
        self.patient.set_clip(self.view.clip)
        self._make_room_for_ruler()

    def _make_room_for_ruler(self) -> None:
        """Keep the ruler off a fitted frame, at whose edge scanners print their settings."""
        view = self.view
        margin = self.ruler.margin_for(view.clip, QFontMetricsF(view.font())) * view.devicePixelRatioF()
        view.viewport.margin = margin

    def _describe_view(self) -> None:
        if (picture := self.view.picture) is not None:
            self.captions.describe(self.view.contents, picture.settings, tinted=len(picture.layers) > 2)


class PaneRow(QWidget):
    """The pane that the tab's features act on, and a second one while clips are compared."""

    def __init__(self, active: Pane) -> None:
        super().__init__()
        self.active = active
        side_by_side = QWidget()
        self.row = fill_row(side_by_side, active, spacing=3, growing=active)
        self.column = fill_column(self, side_by_side, spacing=0, growing=side_by_side)

    def screenshot(self) -> QImage:
        """Return the views under their captions. It has no patient, no file name and no banner."""
        panes = sorted((pane for pane in self.findChildren(Pane) if pane.isVisible()), key=Pane.x)
        parts = [compose_screenshot(pane.view.grabFramebuffer(), pane.captions) for pane in panes]
        width = sum(part.width() for part in parts)
        whole = QImage(width, max(part.height() for part in parts), QImage.Format.Format_RGB32)
        whole.fill("black")
        corner = QPoint()
        with QPainter(whole) as painter:
            for part in parts:
                painter.drawImage(corner, part)
                corner += QPoint(part.width(), 0)
        return whole
