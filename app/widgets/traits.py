"""Small adjustments that many widgets get as they are made."""

from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QWidget

Widget = TypeVar("Widget", bound=QWidget)


def styled(widget: Widget, name: str) -> Widget:
    """Pick the style sheet's `#name` rules."""
    widget.setObjectName(name)
    return widget


def focus_by_tab(widget: Widget) -> Widget:
    """A click leaves the focus where it was, so that Space and the arrows go on driving playback."""
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


def as_view(widget: Widget, name: str, policy: Qt.FocusPolicy = Qt.FocusPolicy.StrongFocus) -> Widget:
    """For what the style sheet cannot mark as focused. It gets a ring when Tab reaches it."""
    widget.setFocusPolicy(policy)
    widget.setAccessibleName(name)
    widget.setProperty("ringed", True)
    return widget


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


def ignore_passing_wheel(widget: QWidget) -> None:
    """Scrolling a panel must not change the settings that pass under the pointer."""
    widget.installEventFilter(_WheelGuard(widget))
