"""The questions that measuring asks."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QFormLayout, QLabel, QLineEdit, QWidget

from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.number_box import NumberBox

_LONGEST_TEXT = 200


class WordsDialog(QDialog):
    """Asks what a text or an arrow says."""

    def __init__(self, parent: QWidget, text: str, *, required: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("Words on the image")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.words = QLineEdit(text, maxLength=max(_LONGEST_TEXT, len(text)))
        self.words.setMinimumWidth(40 * self.fontMetrics().averageCharWidth())
        self.words.selectAll()
        buttons, accept = dialog_buttons(self, "OK")
        if required:
            accept.setEnabled(bool(text.strip()))
            self.words.textChanged.connect(lambda words: accept.setEnabled(bool(words.strip())))
        layout = QFormLayout(self)
        layout.addRow("&Words", self.words)
        layout.addRow(buttons)
        self.words.setFocus()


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
        self.length.setFocus()
        QShortcut(QKeySequence.StandardKey.Cancel, self, self.reject)  # The box would keep Esc to itself.
