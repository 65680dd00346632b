"""A page of controls beside a tab's views."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QFrame, QScrollArea, QToolButton, QVBoxLayout, QWidget

from echolume.app.theme import icon, styled
from echolume.app.widgets.focus import focus_by_tab


class ScrollPanel(QScrollArea):
    """Fill `column`. It scrolls up and down only, so it grows as wide as its controls come to need."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 52)  # Alike on every tab.
        content = styled(QFrame(), "panel")
        self.column = QVBoxLayout(content)
        self.column.setContentsMargins(14, 12, 14, 8)
        self.column.setSpacing(8)
        self.setWidget(content)

    def widen(self) -> None:
        """Call it once the column is filled. Later changes are noticed while the page is on show."""
        needed = self.column.minimumSize().width() + self.verticalScrollBar().sizeHint().width()
        self.setMinimumWidth(max(self.minimumWidth(), needed))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self.widget() and event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show):
            self.widen()
        return super().eventFilter(watched, event)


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


class Fold(QToolButton):
    """It starts folded. `content` is laid out by the caller."""

    def __init__(self, text: str, tip: str, content: QWidget) -> None:
        super().__init__()
        self._content = content
        self.setObjectName("fold")
        self.setText(text)
        self.setToolTip(tip)
        self.setCheckable(True)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        focus_by_tab(self)
        self.toggled.connect(self._unfold)
        self._unfold(False)

    def _unfold(self, unfolded: bool) -> None:
        self._content.setVisible(unfolded)
        self.setIcon(icon("chevron" if unfolded else "chevron-right"))
