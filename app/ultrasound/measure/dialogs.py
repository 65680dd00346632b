"""The questions that measuring asks. None blocks."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QFormLayout, QLabel, QWidget

from echolume.app.widgets.number_box import NumberBox


class LengthDialog(QDialog):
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
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QFormLayout(self)
        layout.addRow("True &length of the line", self.length)
        layout.addRow(QLabel("It sets the scale of this clip's measurements."))
        layout.addRow(buttons)
        QShortcut(QKeySequence.StandardKey.Cancel, self, self.reject)  # The box would keep Esc to itself.


def ask_for_file(
    parent: QWidget, title: str, start: Path, chosen: Callable[[Path], None], *, csv: bool
) -> None:
    """A table to write, or else a picture to read."""
    dialog = QFileDialog(parent, title, str(start))
    if csv:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilter("CSV table (*.csv)")
        dialog.setDefaultSuffix("csv")
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
