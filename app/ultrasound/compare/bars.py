"""The bar above two compared clips, and the name above each."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone, styled
from echolume.app.ultrasound.compare.patients import Match
from echolume.app.ultrasound.patient_line import SEPARATOR
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.layout import ElidedLabel, plain_tip
from echolume.formats import Clip
from echolume.formats.file_errors import printable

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
    """Which clip this is, and whether the keys and the tools act on it."""

    def __init__(self, patient_switch: QAction, *, active: bool) -> None:
        super().__init__()
        self._patient_switch = patient_switch
        self._file = ""
        self._origin: list[str] = []
        patient_switch.toggled.connect(self._refresh)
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

    def set_clip(self, clip: Clip | None) -> None:
        self._file = clip.name if clip else ""
        self._origin = _origin(clip) if clip else []
        self._refresh()

    def _refresh(self) -> None:
        origin = self._origin if self._patient_switch.isChecked() else []
        text = printable(SEPARATOR.join(filter(None, [*origin, self._file])))
        self.name.setText(text)
        self.name.setToolTip(plain_tip(text))


def _origin(clip: Clip) -> list[str]:
    """Return what tells a clip from another of the same name: scanners use a few names again and again."""
    if identity := clip.identity:
        return [identity.display_time, identity.series_description or identity.study_description]
    return [clip.path.parent.name] if clip.path else []
