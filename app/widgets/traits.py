"""Small adjustments that many widgets get as they are made."""

from typing import TypeVar

from PySide6.QtCore import Qt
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
