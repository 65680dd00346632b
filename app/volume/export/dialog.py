"""The questions that come before a file's name."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLabel, QLayout, QWidget

from echolume.app.preferences import Preferences
from echolume.app.theme import styled
from echolume.app.widgets.actions import dialog_buttons


class ExportDialog(QDialog):
    """A few lists to choose from, which remember their choices, above a `hint`."""

    def __init__(self, parent: QWidget, title: str, hint: str, preferences: Preferences) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.choices: dict[str, QComboBox] = {}
        self._preferences = preferences
        buttons, self.save = dialog_buttons(self, "&Save As…")
        self._form = QFormLayout(self, verticalSpacing=8)
        self._form.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self._form.addRow(styled(QLabel(hint), "quiet"))
        self._form.addRow(buttons)

    def add_choice(self, name: str, label: str, options: Mapping[str, str]) -> None:
        """Add a list. `options` gives each value's text."""
        key = f"volume/{name}"
        box = QComboBox()
        for value, text in options.items():
            box.addItem(text, value)
        box.setCurrentIndex(max(0, box.findData(self._preferences.get(key, ""))))
        self.accepted.connect(lambda: self._preferences.set(key, box.currentData()))
        self._form.insertRow(len(self.choices), label, box)
        self.choices[name] = box

    def chosen(self, name: str) -> str:
        return self.choices[name].currentData()
