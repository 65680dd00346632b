"""The page that a tab shows before it has a file."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from echolume.app.theme import styled
from echolume.app.widgets.focus import focus_by_tab


class Welcome(QFrame):
    def __init__(self, title: str, formats: str, example: str, browse: str) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self.example = styled(focus_by_tab(QPushButton(example)), "primary")
        self.browse = focus_by_tab(QPushButton(browse))
        self.browse.setFixedHeight(self.example.sizeHint().height())
        headline = QLabel(title)
        font = headline.font()
        font.setPointSizeF(font.pointSizeF() * 1.5)
        headline.setFont(font)
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(self.example)
        buttons.addWidget(self.browse)
        buttons.addStretch()
        layout = QVBoxLayout(self)
        layout.setSpacing(16)
        layout.addStretch()
        for label in (headline, styled(QLabel(formats), "quiet")):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            label.setWordWrap(True)
            layout.addWidget(label)
        layout.addLayout(buttons)
        layout.addStretch()

    def set_blank(self, blank: bool) -> None:
        """Offer nothing while a file is read: a click would cancel that."""
        for part in self.findChildren(QWidget):
            part.setVisible(not blank)
