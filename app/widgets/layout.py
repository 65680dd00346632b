"""Labels, rows and columns for laying out a tab."""

from collections.abc import Sequence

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
    """Put widgets side by side. The first takes the remaining width."""
    return _row(QLabel(first) if isinstance(first, str) else first, others, stretch=0)


def even_row(first: QWidget, *others: QWidget) -> QWidget:
    """Put widgets side by side, sharing the width."""
    return _row(first, others, stretch=1)


def _row(first: QWidget, others: Sequence[QWidget], stretch: int) -> QWidget:
    widget = QWidget()
    layout = QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.addWidget(first, 1)
    for other in others:
        layout.addWidget(other, stretch)
    return widget


def column(*parts: QWidget, growing: QWidget) -> QWidget:
    """Stack the parts without gaps. `growing` is the one that takes the remaining height."""
    widget = QWidget()
    layout = QVBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    for part in parts:
        layout.addWidget(part, 1 if part is growing else 0)
    return widget


class ElidedLabel(QLabel):
    """Plain text of any length, such as a file name, that is elided rather than widen the window."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)
