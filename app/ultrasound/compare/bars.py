"""The bar above two compared clips, and the name above each."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone, styled
from echolume.app.ultrasound.compare.patients import Match
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.layout import ElidedLabel

_WARNING_STYLE = "background: #b3262d; color: white; font-weight: bold; border-radius: 4px"
_ACTIVE_STYLE = "NameBar { background: #24475a }"


class CompareBar(QFrame):
    """Says whether the clips are of one patient. Unlike a banner, it cannot be dismissed."""

    def __init__(self, actions: Iterable[QAction]) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.patients = styled(QLabel(indent=0, margin=5), "quiet")
        self.note = styled(ElidedLabel(Qt.TextElideMode.ElideRight), "quiet")
        set_tone(self.note, "warning")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 2, 8, 4)
        layout.addWidget(self.patients)
        layout.addWidget(self.note, 1)
        for action in actions:
            layout.addWidget(styled(action_button(action), "outlined"))

    def show_match(self, match: Match | None) -> None:
        self.patients.setText(match.value if match else "")
        set_tone(self.patients, "warning" if match is Match.UNKNOWN else "")
        self.patients.setStyleSheet(_WARNING_STYLE if match is Match.DIFFERENT else "")


class NameBar(QFrame):
    """A clip's name, and whether the keys and the tools act on it."""

    def __init__(self, *, active: bool) -> None:
        super().__init__()
        self.name = ElidedLabel()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 3, 12, 3)
        layout.addWidget(self.name, 1)
        if active:
            self.setStyleSheet(_ACTIVE_STYLE)
            mark = QLabel("<b>ACTIVE</b>")
            mark.setToolTip("The keys and the measuring tools act on this clip")
            layout.addWidget(mark)
        else:
            styled(self.name, "quiet")
