"""The slider that every tab uses."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QSlider

from echolume.app.widgets.focus import overrides_shortcut

_HANDLED_KEYS = (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Home, Qt.Key.Key_End)


class Slider(QSlider):
    """A slider that takes the arrow keys from playback only if Tab has focused it."""

    def __init__(self, name: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(name)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Move the handle to the click, rather than a page closer."""
        if event.button() == Qt.MouseButton.LeftButton:
            middle = Qt.MouseButton.MiddleButton  # Qt has that behaviour, but on this button.
            event = QMouseEvent(
                event.type(), event.position(), event.globalPosition(), middle, middle, event.modifiers()
            )
        super().mousePressEvent(event)

    def event(self, event: QEvent) -> bool:
        return overrides_shortcut(event, _HANDLED_KEYS) or super().event(event)
