"""The pages of controls beside a tab's views."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QFrame, QScrollArea, QToolButton, QVBoxLayout, QWidget

from echolume.app.theme import icon, styled
from echolume.app.widgets.focus import focus_by_tab


class ScrollPanel(QScrollArea):
    """A `column` of controls that scrolls only vertically, and grows as wide as they need."""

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
        """Fit the width to the filled column. While the panel is visible, this happens automatically."""
        needed = self.column.minimumSize().width() + self.verticalScrollBar().sizeHint().width()
        self.setMinimumWidth(max(self.minimumWidth(), needed))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self.widget() and event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show):
            self.widen()
        return super().eventFilter(watched, event)


class Page(ScrollPanel):
    """A panel that is filled with groups of controls."""

    entered = Signal()  # Editing has finished, so the focus can return to the view.

    def __init__(self) -> None:
        super().__init__()
        self.field_width = self.fontMetrics().horizontalAdvance("Ratio of the live times") + 36

    def fill(self, groups: Sequence[Sequence[QWidget]], growing: Sequence[QWidget]) -> None:
        self.column.setSpacing(5)
        self.column.setContentsMargins(14, 10, 14, 0)
        for group in groups:
            for widget in group:
                self.column.addWidget(widget, 100 if widget in growing else 0)
            self.column.addSpacing(5)
        self.column.addStretch(1)
        self.widen()


class Expander(QToolButton):
    """A heading that shows and hides `content`, which the caller lays out. It starts collapsed."""

    def __init__(self, text: str, tip: str, content: QWidget) -> None:
        super().__init__()
        self._content = content
        self.setObjectName("fold")
        self.setText(text)
        self.setToolTip(tip)
        self.setCheckable(True)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        focus_by_tab(self)
        self.toggled.connect(self._set_expanded)
        self._set_expanded(False)

    def _set_expanded(self, expanded: bool) -> None:
        self._content.setVisible(expanded)
        self.setIcon(icon("chevron" if expanded else "chevron-right"))
