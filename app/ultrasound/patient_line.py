"""The patient and the study's date, over the image."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QLabel, QWidget

from echolume.formats import Clip

_MARGIN = 6
_PADDING = 5
SEPARATOR = " · "


def patient_details(clip: Clip) -> list[str]:
    """Return those of the name, the ID and the study's date that the clip has."""
    if (identity := clip.identity) is None:
        return []
    name = identity.display_name
    patient_id = "" if identity.patient_id in ("", name) else f"ID {identity.patient_id}"
    date = identity.date.isoformat() if identity.date else identity.study_date
    return [" ".join(part.split()) for part in (name, patient_id, date) if part]


class PatientLine(QLabel):
    """A label in the view's top left corner.

    It is a widget and not a layer, so it is never in the view's own pixels, from which pictures are saved.
    """

    def __init__(self, view: QWidget) -> None:
        super().__init__(view, textFormat=Qt.TextFormat.PlainText)
        self._view = view
        self._clip: Clip | None = None
        self._shown = True
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("PatientLine { background: rgba(23, 27, 32, 235); border-radius: 3px }")
        self.setContentsMargins(_PADDING, 2, _PADDING, 2)
        self.setIndent(0)
        self.move(_MARGIN, _MARGIN)
        self.hide()
        view.installEventFilter(self)

    def set_clip(self, clip: Clip | None) -> None:
        self._clip = clip
        self._refresh()

    def set_shown(self, shown: bool) -> None:
        self._shown = shown
        self._refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._refresh()
        return False

    def _refresh(self) -> None:
        parts = patient_details(self._clip) if self._clip and self._shown else []
        metrics = self.fontMetrics()
        room = self._view.width() - 2 * (_MARGIN + _PADDING)
        if metrics.horizontalAdvance(SEPARATOR.join(parts)) <= room:
            self.setText(SEPARATOR.join(parts))
        else:
            elided = (metrics.elidedText(part, Qt.TextElideMode.ElideRight, room) for part in parts)
            self.setText("\n".join(elided))
        self.adjustSize()
        self.setVisible(bool(parts))
