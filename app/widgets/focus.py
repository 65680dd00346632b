"""Keyboard focus: which widgets take it, in what order, and how it is shown."""

import functools
from collections.abc import Container, Iterator

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QComboBox, QTabBar, QWidget

from echolume.app.theme import Widget

_Key = Qt.Key
_HANDLED_KEYS = {
    QAbstractButton: (_Key.Key_Space,),
    QComboBox: (_Key.Key_Space, _Key.Key_Home, _Key.Key_End),
    QTabBar: (_Key.Key_Left, _Key.Key_Right),
    QAbstractItemView: (_Key.Key_Home, _Key.Key_End),
}
_RING_WIDTH = 2


def _compare_positions(first: QWidget, second: QWidget) -> int:
    one, other = first.geometry(), second.geometry()
    side_by_side = one.top() <= other.bottom() and other.top() <= one.bottom()
    return one.left() - other.left() if side_by_side else one.top() - other.top()


def tab_stops(parent: QWidget) -> Iterator[QWidget]:
    """Yield the widgets that Tab reaches, in reading order.

    Qt's own order is that of creation, and a focus proxy cuts it short.
    """
    children = parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    usable = (child for child in children if child.isVisible() and child.isEnabled() and not child.isWindow())
    for child in sorted(usable, key=functools.cmp_to_key(_compare_positions)):
        if child.focusPolicy() & Qt.FocusPolicy.TabFocus and child.focusProxy() is None:
            yield child
        yield from tab_stops(child)


def handles_key(control: QWidget | None, key: int) -> bool:
    """Return whether a focused control needs a key that is otherwise a shortcut."""
    return any(isinstance(control, kind) and key in keys for kind, keys in _HANDLED_KEYS.items())


def overrides_shortcut(event: QEvent, keys: Container[int]) -> bool:
    """Accept the event, and return True, if it offers a widget one of these keys ahead of the shortcuts."""
    if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and event.key() in keys:
        event.accept()
        return True
    return False


class FocusRing(QWidget):
    """Outlines a view that Tab has reached. It is a separate widget, so saved pictures do not show it."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def surround(self, view: QWidget) -> None:
        """Outline a view until it loses the focus or is clicked."""
        view.installEventFilter(self)
        self._follow(view)
        self.raise_()
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusOut, QEvent.Type.Hide, QEvent.Type.MouseButtonPress):
            watched.removeEventFilter(self)
            self.hide()
        elif event.type() in (QEvent.Type.Move, QEvent.Type.Resize) and isinstance(watched, QWidget):
            self._follow(watched)
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("#4fb3d9"))

    def _follow(self, view: QWidget) -> None:
        self.setGeometry(QRect(self.mapToParent(self.mapFromGlobal(view.mapToGlobal(QPoint()))), view.size()))
        self.setMask(
            QRegion(self.rect())
            - QRegion(self.rect().adjusted(_RING_WIDTH, _RING_WIDTH, -_RING_WIDTH, -_RING_WIDTH))
        )


def focus_by_tab(widget: Widget) -> Widget:
    """Let only Tab focus a widget, so that Space and the arrows still control playback after a click."""
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


def make_focusable_view(
    widget: Widget, name: str, policy: Qt.FocusPolicy = Qt.FocusPolicy.StrongFocus
) -> Widget:
    """Name a view, and give it a `FocusRing` when Tab reaches it, as the style sheet cannot mark it."""
    widget.setFocusPolicy(policy)
    widget.setAccessibleName(name)
    widget.setProperty("needs_focus_ring", True)
    return widget


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel and isinstance(watched, QWidget) and not watched.hasFocus():
            event.ignore()
            return True
        return False


def ignore_wheel_unless_focused(widget: QWidget) -> None:
    """Keep scrolling a panel from changing a control that passes under the pointer."""
    widget.installEventFilter(_WheelGuard(widget))
