"""Holding O to see the original."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

_Type = QEvent.Type


def _is_peek_key(event: QEvent) -> bool:
    return isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_O and not event.isAutoRepeat()


class PeekKey(QObject):
    """Tells `peek` whether the key is held anywhere in a tab."""

    def __init__(self, tab: QWidget, peek: Callable[[bool], object]) -> None:
        super().__init__(tab)
        self._peek, self._held = peek, False
        tab.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind in (_Type.ActivationChange, _Type.Hide):  # The key's release may go elsewhere.
            self._hold(False)
        elif kind in (_Type.KeyPress, _Type.KeyRelease) and _is_peek_key(event):
            self._hold(kind == _Type.KeyPress)
        return False

    def _hold(self, held: bool) -> None:
        if held != self._held:
            self._held = held
            self._peek(held)
