"""Laying out a tab, and the pages of its side panel."""

from typing import cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSizePolicy, QVBoxLayout, QWidget

from echolume.app.theme import styled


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


class ElidedLabel(QLabel):
    """Plain text that gives way in the middle, and never makes the window wider."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)
