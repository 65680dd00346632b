"""Holding O to see the original."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

_Type = QEvent.Type


def _is_original_key(event: QEvent) -> bool:
    return isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_O and not event.isAutoRepeat()


class OriginalKeyFilter(QObject):
    """Calls `changed` when O is pressed or released anywhere in a tab."""

    def __init__(self, tab: QWidget, changed: Callable[[bool], object]) -> None:
        super().__init__(tab)
        self._changed = changed
        self._held = False
        tab.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind in (_Type.ActivationChange, _Type.Hide):  # The key's release may go elsewhere.
            self._set_held(False)
        elif kind in (_Type.KeyPress, _Type.KeyRelease) and _is_original_key(event):
            self._set_held(kind == _Type.KeyPress)
        return False

    def _set_held(self, held: bool) -> None:
        if held != self._held:
            self._held = held
            self._changed(held)
