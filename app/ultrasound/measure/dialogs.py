"""Asking for a known length."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QFormLayout, QLabel, QWidget

from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.number_box import NumberBox


class LengthDialog(QDialog):
    """Asks for a line's true length."""

    def __init__(self, parent: QWidget, length: float) -> None:
        super().__init__(parent)
        self.setWindowTitle("Calibrate by hand")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.length = NumberBox()
        self.length.setDecimals(3)
        self.length.setRange(0, 10_000)
        self.length.setSuffix(" mm")
        self.length.setValue(length)
        self.length.selectAll()
        buttons, _ = dialog_buttons(self, "OK")
        layout = QFormLayout(self)
        layout.addRow("True &length of the line", self.length)
        layout.addRow(QLabel("It sets the scale of this clip's measurements."))
        layout.addRow(buttons)
        QShortcut(QKeySequence.StandardKey.Cancel, self, self.reject)  # The box would keep Esc to itself.
