"""Commands, and the buttons that run them."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QToolButton, QWidget


def make_action(owner: QWidget, text: str, run: Callable[[], object], *keys: str, tip: str = "") -> QAction:
    action = QAction(text, owner)
    action.setShortcuts([QKeySequence(key) for key in keys])
    key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    action.setToolTip((tip or action.iconText()) + (f" ({key})" if key else ""))
    action.triggered.connect(lambda: run())
    return action


def action_button(action: QAction) -> QToolButton:
    """A click leaves the focus where it was, so that Space and the arrows go on driving playback."""
    button = QToolButton(focusPolicy=Qt.FocusPolicy.TabFocus)
    button.setDefaultAction(action)
    return button
