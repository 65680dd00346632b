"""Whether the picture is live: a badge in the playback bar, and a mark on the image if it is not."""

import enum
from typing import NamedTuple

from PySide6.QtCore import QMarginsF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen
from PySide6.QtWidgets import QLabel

from echolume.app.ultrasound.layers import Layer, Placement
from echolume.app.ultrasound.session import Session
from echolume.live.cine import Cine
from echolume.live.frame import Picture
from echolume.live.stream import STALE_SECONDS, Stream, StreamFrame

_MARGIN = 10
_WRAPPED = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap


class State(enum.Enum):
    """A stream's state, with the badge's text, colour and tool tip."""

    WAITING = ("#4a5563", "No frame has come yet")
    LIVE = ("#1d7a45", "The picture is live. Space freezes it.")
    STALLED = ("#a85a00", "The source is connected, but the picture is old")
    LOST = ("#b3262d", "The source is gone, and the picture is old")
    FROZEN = ("#24627f", "The stream's last seconds. Shift+Space replays them.")
    REPLAY = ("#6947a8", "The stream's last seconds are playing in a loop")

    def __init__(self, colour: str, meaning: str) -> None:
        self.colour = colour
        self.meaning = meaning


class Mark(NamedTuple):
    state: State
    title: str = ""
    detail: str = ""


def _age(seconds: float) -> str:
    if seconds < STALE_SECONDS:
        return "under 1 s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _cause(stream: Stream) -> str:
    if not stream.connected:
        return f"{stream.problem[:1].upper()}{stream.problem[1:]}. Trying again…" if stream.problem else ""
    if stream.problem:
        return f"Frames are being rejected: {stream.problem}."
    if stream.latest is not None and stream.latest.age < STALE_SECONDS:
        return "Frames are coming, but the filter is not ready for them."
    if stream.devices and (stream.latest is None or len(stream.devices) > 1):
        return f"Images have come from: {', '.join(stream.devices)}."
    return "Connected, but no images are coming."


def mark_for(session: Session, picture: Picture | None) -> Mark | None:
    """Return the mark for the picture that is shown, which a slow filter may leave behind the stream."""
    stream = session.stream
    frame = picture.frame if picture else None
    if session.waiting:
        if stream is None:
            return Mark(State.WAITING, "Not connected")
        verb = "Waiting for" if stream.connected else "Connecting to"
        return Mark(State.WAITING, f"{verb} {stream.name}", _cause(stream))
    if isinstance(frame, StreamFrame):
        age = f"this frame is {_age(frame.age)} old"
        if stream is None:
            return Mark(State.LOST, f"DISCONNECTED · {age}")
        if not session.live:
            return Mark(State.FROZEN, "CINE · frozen")
        if not stream.connected:
            return Mark(State.LOST, f"SOURCE LOST · {age}", _cause(stream))
        if frame.age > STALE_SECONDS:
            return Mark(State.STALLED, f"STALLED · {age}", _cause(stream))
        return Mark(State.LIVE)
    if frame is None or not isinstance(frame.clip, Cine):
        return None
    if session.playing and not session.live:
        return Mark(State.REPLAY, "CINE · replay, not live")
    return Mark(State.FROZEN, "CINE · frozen" + (", Space goes live" if stream else ", disconnected"))


class StreamBadge(QLabel):
    def __init__(self) -> None:
        super().__init__(alignment=Qt.AlignmentFlag.AlignCenter)
        self.setAccessibleName("State of the stream")
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("STALLED") + 28)
        self.hide()

    def show_state(self, state: State | None) -> None:
        self.setVisible(state is not None)
        if state is not None and state.name != self.text():
            self.setText(state.name)
            self.setToolTip(state.meaning)
            style = f"background: {state.colour}; color: white; font-weight: bold; border-radius: 4px"
            self.setStyleSheet(f"StreamBadge {{ {style} }}")


class MarkLayer(Layer):
    """Draws the mark over the image. A live picture has none."""

    mark: Mark | None = None

    def show_mark(self, mark: Mark | None) -> None:
        if mark != self.mark:
            self.mark = mark
            self.changed.emit()

    def is_blank(self) -> bool:
        return self.mark is None or self.mark.state is State.LIVE

    def paint(self, painter: QPainter, placement: Placement) -> None:
        assert self.mark is not None
        if self.mark.state in (State.FROZEN, State.REPLAY):
            self._paint_card(painter, placement.pane, scale=1, across=0, down=0)
        elif self.mark.state is State.WAITING:
            painter.fillRect(placement.pane, Qt.GlobalColor.black)
            self._paint_card(painter, placement.pane, scale=1.3, across=0.5, down=0.5)
        else:
            painter.setPen(QPen(QColor(self.mark.state.colour), 8, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(placement.pane)
            self._paint_card(painter, placement.pane, scale=1.3, across=0.5, down=0)

    def _paint_card(self, painter: QPainter, pane: QRectF, scale: float, across: float, down: float) -> None:
        """Paint the mark's text. `across` and `down` place it in the pane, from 0 to 1."""
        assert self.mark is not None
        state, title, detail = self.mark
        plain, bold = QFont(painter.font()), QFont(painter.font())
        bold.setBold(True)
        bold.setPointSizeF(plain.pointSizeF() * scale)
        padding = QMarginsF(_MARGIN, _MARGIN / 2, _MARGIN, _MARGIN / 2) * scale
        room = pane - QMarginsF(_MARGIN, _MARGIN, _MARGIN, _MARGIN) - padding
        upper, lower = (
            QFontMetricsF(font).boundingRect(room, _WRAPPED, text) if text else QRectF()
            for font, text in ((bold, title), (plain, detail))
        )
        box = QRectF(0, 0, max(upper.width(), lower.width()) + 2, upper.height() + lower.height())
        spare = room.size() - box.size()
        box.moveTopLeft(room.topLeft() + QPointF(across * spare.width(), down * spare.height()))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(state.colour))
        painter.drawRoundedRect(box + padding, 4, 4)
        painter.setPen(Qt.GlobalColor.white)
        for font, text, top in ((bold, title, 0), (plain, detail, upper.height())):
            painter.setFont(font)
            painter.drawText(box.translated(0, top), _WRAPPED, text)
