"""A box for typing a number."""

import re

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent, QValidator
from PySide6.QtWidgets import QDialog, QDoubleSpinBox

_ALL_DECIMALS = 60  # Qt rounds every value to its decimals.


class NumberBox(QDoubleSpinBox):
    """A spin box that takes a decimal point or comma, and clamps a number that is out of range.

    Qt's own box drops invalid characters, which turns 2,5 into 25 and 50 into 5.
    With `figures`, it shows that many significant figures in place of fixed decimals, and takes 1e-4.
    """

    finished = Signal()

    def __init__(self, figures: int = 0) -> None:
        super().__init__()
        self._figures = figures
        if figures:
            self.setDecimals(_ALL_DECIMALS)
        self.setKeyboardTracking(False)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def _is_command(self, event: QEvent) -> bool:
        """Return whether this is a letter or Space, which are left to the window's shortcuts."""
        if not isinstance(event, QKeyEvent) or (self._figures and event.text().lower() == "e"):
            return False
        return event.text().isalpha() or event.text() == " "

    def textFromValue(self, value: float) -> str:
        return f"{value:.{self._figures}g}" if self._figures else super().textFromValue(value)

    def _digits(self, text: str) -> str:
        return text.removesuffix(self.suffix()).strip().replace(",", ".").replace("−", "-")

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        digits = self._digits(text)
        exponent = r"([eE][-+]?\d*)?" if self._figures else ""
        if not re.fullmatch(r"[-+]?\d*\.?\d*" + exponent, digits):
            return QValidator.State.Invalid, text, position
        complete = re.fullmatch(r"[-+]?(\d+\.?|\d*\.\d+)([eE][-+]?\d+)?", digits)
        return QValidator.State.Acceptable if complete else QValidator.State.Intermediate, text, position

    def valueFromText(self, text: str) -> float:
        try:
            typed = round(float(self._digits(text)), self.decimals())
        except ValueError:
            return self.value()
        return min(max(typed, self.minimum()), self.maximum())

    def event(self, event: QEvent) -> bool:
        if self._is_command(event) and event.type() == QEvent.Type.ShortcutOverride:
            return False
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._is_command(event):
            event.ignore()
            return
        if event.key() == Qt.Key.Key_Escape:
            self.setValue(self.value())  # Puts the old text back.
            event.setAccepted(not isinstance(self.window(), QDialog))  # There, it closes the dialog.
        else:
            super().keyPressEvent(event)
        if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.finished.emit()
