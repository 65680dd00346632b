"""Laying out a tab, and the pages of its side panel."""

from collections.abc import Sequence
from typing import cast

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from echolume.app.widgets.scroll_panel import ScrollPanel
from echolume.app.widgets.traits import styled


def heading(text: str) -> QLabel:
    return styled(QLabel(text), "heading")


def note() -> QLabel:
    label = styled(QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText), "quiet")
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return label


def row(first: str | QWidget, *others: QWidget) -> QWidget:
    """The first takes the room that is left."""
    widget = QWidget()
    layout = QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.addWidget(QLabel(first) if isinstance(first, str) else first, 1)
    for other in others:
        layout.addWidget(other)
    return widget


def even_row(*widgets: QWidget) -> QWidget:
    """They share the room that is left."""
    widget = row(*widgets)
    for index in range(len(widgets)):
        cast(QHBoxLayout, widget.layout()).setStretch(index, 1)
    return widget


def column(parts: tuple[QWidget, ...]) -> QWidget:
    """The last takes the room that is left."""
    whole = QWidget()
    layout = QVBoxLayout(whole)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    for part in parts:
        layout.addWidget(part, int(part is parts[-1]))
    return whole


class Page(ScrollPanel):
    entered = Signal()  # A control is done with the keyboard.

    def __init__(self) -> None:
        super().__init__()
        self.field_width = self.fontMetrics().horizontalAdvance("Ratio of the live times") + 36

    def fill(self, groups: Sequence[Sequence[QWidget]], growing: Sequence[QWidget]) -> None:
        self.column.setSpacing(5)
        self.column.setContentsMargins(14, 10, 14, 0)
        for group in groups:
            for widget in group:
                self.column.addWidget(widget, 100 * (widget in growing))
            self.column.addSpacing(5)
        self.column.addStretch(1)
        self.widen()
