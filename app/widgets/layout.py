"""Labels, rows and columns for laying out a tab."""

import html
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QSizePolicy, QVBoxLayout, QWidget

from echolume.app.theme import styled


def heading(text: str) -> QLabel:
    return styled(QLabel(text), "heading")


def note() -> QLabel:
    label = styled(QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText), "quiet")
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return label


def plain_tip(text: str) -> str:
    """Return a tool tip that shows the text as it is. It is rich text, because Qt wraps only that."""
    return f"<p>{html.escape(text)}</p>" if text else ""


def fill_row(
    parent: QWidget, *parts: QWidget, spacing: int = -1, growing: QWidget | None = None
) -> QBoxLayout:
    """Lay parts out side by side in a widget, without margins. `growing` takes the remaining room."""
    return _fill(QHBoxLayout(parent), parts, spacing, growing)


def fill_column(
    parent: QWidget, *parts: QWidget, spacing: int = -1, growing: QWidget | None = None
) -> QBoxLayout:
    """As `fill_row`, from top to bottom. In both, a `spacing` of -1 is the style's own."""
    return _fill(QVBoxLayout(parent), parts, spacing, growing)


def _fill(layout: QBoxLayout, parts: Sequence[QWidget], spacing: int, growing: QWidget | None) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for part in parts:
        layout.addWidget(part, 1 if part is growing else 0)
    return layout


def row(first: str | QWidget, *others: QWidget) -> QWidget:
    """Return a widget with these side by side. The first takes the remaining width."""
    widget = QWidget()
    label = QLabel(first) if isinstance(first, str) else first
    fill_row(widget, label, *others, spacing=4, growing=label)
    return widget


def even_row(*parts: QWidget) -> QWidget:
    """Return a widget with these side by side, sharing the width."""
    widget = QWidget()
    layout = fill_row(widget, spacing=4)
    for part in parts:
        layout.addWidget(part, 1)
    return widget


def column(*parts: QWidget, spacing: int = 0, growing: QWidget | None = None) -> QWidget:
    widget = QWidget()
    fill_column(widget, *parts, spacing=spacing, growing=growing)
    return widget


class ElidedLabel(QLabel):
    """Plain text of any length, such as a file name, that is elided rather than widen the window."""

    def __init__(self, cut: Qt.TextElideMode = Qt.TextElideMode.ElideMiddle) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._cut = cut
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), self._cut, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)
