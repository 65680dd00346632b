"""The playback bar."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QLabel, QWidget

from echolume.app.theme import styled
from echolume.app.ultrasound.actions import PlaybackCommands
from echolume.app.ultrasound.session import Session
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.slider import Slider
from echolume.formats import Clip
from echolume.live.cine import Cine
from echolume.live.frame import Frame

_SPEEDS = {"¼×": 0.25, "½×": 0.5, "1×": 1.0, "2×": 2.0}
_SHORTEST_SCRUBBER = 60


class PlaybackBar(QFrame):
    def __init__(self, session: Session, commands: PlaybackCommands) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._session = session
        self.commands = commands
        self._session.source_changed.connect(self._follow_stream)
        self.badge: QWidget | None = None
        self.scrubber = Slider("Frame")
        self.scrubber.setToolTip("Drag to go through the frames")
        self.position = styled(QLabel(), "quiet")
        self.position.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.speed = focus_by_tab(QComboBox())
        self.speed.setToolTip("Playback speed")
        self.speed.setAccessibleName("Playback speed")
        for label, speed in _SPEEDS.items():
            self.speed.addItem(label, speed)
        self.speed.setCurrentText("1×")
        self.speed.currentIndexChanged.connect(lambda: session.set_speed(self.speed.currentData()))
        self.scrubber.valueChanged.connect(session.seek)
        self.scrubber.sliderPressed.connect(lambda: session.seek(self.scrubber.value()))
        layout = self._row = QHBoxLayout(self)
        layout.setContentsMargins(8, 4, 8, 4)
        layout.setSizeConstraint(QHBoxLayout.SizeConstraint.SetNoConstraint)
        previous, freeze, following = map(action_button, (commands.previous, commands.freeze, commands.next))
        # Beside a second clip there may be no room for all. The last are hidden first.
        self._optional: list[tuple[QWidget, ...]] = [(self.speed,), (previous, following)]
        self.scrubber.setMinimumWidth(_SHORTEST_SCRUBBER)
        for part in (previous, freeze, following, self.scrubber, self.position, self.speed):
            layout.addWidget(part, 1 if part is self.scrubber else 0)
        self.buttons = QHBoxLayout()
        layout.addLayout(self.buttons)
        self._enable(False)

    def minimumSizeHint(self) -> QSize:
        shown = [part for group in self._optional for part in group if not part.isHidden()]
        return self._row.minimumSize() - QSize(self._width_of(shown), 0)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest, QEvent.Type.Show):
            remaining = self.width() - self.minimumSizeHint().width()
            for group in self._optional:
                remaining -= self._width_of(group)
                for part in group:
                    part.setVisible(remaining >= 0)
        return super().event(event)

    def _width_of(self, parts: Iterable[QWidget]) -> int:
        return sum(part.minimumSizeHint().width() + self._row.spacing() for part in parts)

    def add_badge(self, badge: QWidget) -> None:
        """Show a stream's state before the scrubber."""
        self.badge = badge
        self._row.insertWidget(self._row.indexOf(self.scrubber), badge)

    def _enable(self, enabled: bool) -> None:
        for control in (self.scrubber, self.speed):
            control.setEnabled(enabled)

    def _follow_stream(self) -> None:
        if self._session.live:
            self._enable(False)
            self.position.hide()
            with QSignalBlocker(self.scrubber):
                self.scrubber.setValue(0)
        elif isinstance(cine := self._session.clip, Cine):
            self.set_clip(cine)
            self._move_handle(self._session.index)

    def set_clip(self, clip: Clip) -> None:
        self._enable(len(clip) > 1)
        self.position.clear()
        self.position.show()
        with QSignalBlocker(self.scrubber):
            self.scrubber.setRange(0, len(clip) - 1)
            self.scrubber.setPageStep(max(1, len(clip) // 10))
        # A fixed width keeps the scrubber still, and avoids a new layout for every frame.
        width = self.fontMetrics().horizontalAdvance(_position(clip, len(clip) - 1)) + 12
        self.position.setFixedSize(width, self.fontMetrics().height())

    def set_position(self, shown: Frame, requested: int) -> None:
        """Label the frame that is shown, and move the handle to the requested one, which may be ahead."""
        self.position.setText(_position(shown.clip, shown.index))
        self._move_handle(requested)

    def _move_handle(self, index: int) -> None:
        if not self.scrubber.isSliderDown():
            with QSignalBlocker(self.scrubber):
                self.scrubber.setValue(index)


def _position(clip: Clip, index: int) -> str:
    if len(clip) == 1:
        return "Still"
    time = "" if clip.times is None else f" · {clip.times[index]:.2f} s"
    return f"{index + 1} / {len(clip)}{time}"
