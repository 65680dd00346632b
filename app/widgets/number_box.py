"""A box for typing a number."""

import re

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QValidator
from PySide6.QtWidgets import QDoubleSpinBox


def _is_command(event: QEvent) -> bool:
    """Letters and Space are no part of a number, so they go on to drive the window."""
    return isinstance(event, QKeyEvent) and (event.text().isalpha() or event.text() == " ")


class NumberBox(QDoubleSpinBox):
    """Takes a decimal point or comma, and brings a number that is out of range to the nearest end.

    Qt's own box drops the keys that it dislikes, which turns 2,5 into 25 and 50 into 5.
    """

    finished = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setKeyboardTracking(False)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def _digits(self, text: str) -> str:
        return text.removesuffix(self.suffix()).strip().replace(",", ".").replace("−", "-")

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        digits = self._digits(text)
        if not re.fullmatch(r"[-+]?\d*\.?\d*", digits):
            return QValidator.State.Invalid, text, position
        complete = any(map(str.isdigit, digits))
        return QValidator.State.Acceptable if complete else QValidator.State.Intermediate, text, position

    def valueFromText(self, text: str) -> float:
        try:
            typed = round(float(self._digits(text)), self.decimals())
        except ValueError:
            return self.value()
        return min(max(typed, self.minimum()), self.maximum())

    def event(self, event: QEvent) -> bool:
        if _is_command(event) and event.type() == QEvent.Type.ShortcutOverride:
            return False
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if _is_command(event):
            event.ignore()
            return
        if event.key() == Qt.Key.Key_Escape:
            self.setValue(self.value())  # Puts the old text back.
        else:
            super().keyPressEvent(event)
        if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.finished.emit()
