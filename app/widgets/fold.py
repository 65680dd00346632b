"""A heading that shows and hides a part of a panel."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from echolume.app.theme import icon
from echolume.app.widgets.traits import focus_by_tab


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
