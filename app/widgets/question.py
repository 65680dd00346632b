"""A question with named answers, which does not block the event loop."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def ask(
    parent: QWidget,
    title: str,
    text: str,
    answers: Mapping[str, Callable[[], object]],
    way_out: str = "Cancel",
    declined: Callable[[], object] = lambda: None,
    *,
    destructive: str = "",
) -> None:
    """Show a button for each answer. Esc chooses `way_out`, as does Enter if one is `destructive`."""
    icon = QMessageBox.Icon.Warning if destructive else QMessageBox.Icon.Question
    box = QMessageBox(icon, title, text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    roles = QMessageBox.ButtonRole
    buttons = {
        box.addButton(label, roles.DestructiveRole if label == destructive else roles.AcceptRole): run
        for label, run in answers.items()
    }
    escape = box.addButton(QMessageBox.StandardButton.Cancel)
    escape.setText(way_out)
    box.setDefaultButton(escape if destructive else next(iter(buttons)))

    def finish() -> None:
        next((run for button, run in buttons.items() if button is box.clickedButton()), declined)()

    box.finished.connect(finish)
    box.open()
