"""A dialog of a few typed fields, which stays open until they are right."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCompleter, QDialog, QFormLayout, QLineEdit, QVBoxLayout, QWidget

from echolume.app.theme import set_tone
from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.layout import note
from echolume.errors import InputError


def as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."


def number_in(field: QLineEdit) -> float:
    text = field.text().strip()
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = float("inf")
    if not abs(number) < float("inf"):
        field.setFocus()
        raise InputError(f"{text!r} is not a number" if text else "type a number")
    return number


def completer_for(field: QWidget, texts: Iterable[str]) -> QCompleter:
    completer = QCompleter(list(texts), field)
    completer.setFilterMode(Qt.MatchFlag.MatchContains)
    completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
    return completer


class FormDialog(QDialog):
    """Add the fields, and then call `ask`."""

    def __init__(self, parent: QWidget, title: str, explanation: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 60)
        self.fields: dict[str, QLineEdit] = {}
        self.form = QFormLayout()
        self.problem = note()
        self._apply: Callable[[], object] = lambda: None
        set_tone(self.problem, "error")
        self.problem.hide()
        text = note()
        text.setText(explanation)
        layout = QVBoxLayout(self)
        layout.addWidget(text)
        layout.addLayout(self.form)
        layout.addWidget(self.problem)
        layout.addWidget(dialog_buttons(self, verb)[0])

    def add_field(self, label: str, text: str = "", placeholder: str = "") -> QLineEdit:
        field = QLineEdit(text, placeholderText=placeholder, maxLength=200)
        field.setAccessibleName(label)
        self.form.addRow(label, field)
        self.fields[label] = field
        return field

    def ask(self, apply: Callable[[], object]) -> None:
        """Show the dialog. `apply` is called on accepting, and keeps it open by raising `InputError`."""
        self._apply = apply
        first = next(iter(self.fields.values()))
        first.setFocus()
        first.selectAll()
        self.open()

    def accept(self) -> None:
        try:
            self._apply()
        except InputError as error:
            self.show_problem(error)
        else:
            self.finish()

    def finish(self) -> None:
        super().accept()

    def show_problem(self, error: InputError) -> None:
        self.problem.setText(as_sentence(str(error)))
        self.problem.show()
        self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))
