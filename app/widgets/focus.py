"""Going through the controls with the keyboard."""

import functools
from collections.abc import Iterator

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QComboBox, QTabBar, QWidget

from echolume.app.theme import Widget

_Key = Qt.Key
_OWN_KEYS = {
    QAbstractButton: (_Key.Key_Space,),
    QComboBox: (_Key.Key_Space, _Key.Key_Home, _Key.Key_End),
    QTabBar: (_Key.Key_Left, _Key.Key_Right),
    QAbstractItemView: (_Key.Key_Home, _Key.Key_End),
}
_RING = 2


def _by_place(first: QWidget, second: QWidget) -> int:
    one, other = first.geometry(), second.geometry()
    side_by_side = one.top() <= other.bottom() and other.top() <= one.bottom()
    return one.left() - other.left() if side_by_side else one.top() - other.top()


def tab_stops(parent: QWidget) -> Iterator[QWidget]:
    """In reading order. Qt's own is that in which the widgets were made, and a focus proxy cuts it short."""
    children = parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    usable = (child for child in children if child.isVisible() and child.isEnabled() and not child.isWindow())
    for child in sorted(usable, key=functools.cmp_to_key(_by_place)):
        if child.focusPolicy() & Qt.FocusPolicy.TabFocus and child.focusProxy() is None:
            yield child
        yield from tab_stops(child)


def needs_key(control: QWidget | None, key: int) -> bool:
    """Whether a control that has the focus must get a key that is otherwise a command's."""
    return any(isinstance(control, kind) and key in keys for kind, keys in _OWN_KEYS.items())


class FocusRing(QWidget):
    """Outlines a view that Tab has reached. It is no part of the view, so it is in no saved picture."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    def surround(self, view: QWidget) -> None:
        """Until it loses the focus, or the mouse takes over."""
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
        self.setMask(QRegion(self.rect()) - QRegion(self.rect().adjusted(_RING, _RING, -_RING, -_RING)))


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
