"""A page of controls beside a tab's views."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QVBoxLayout

from echolume.app.widgets.traits import styled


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
