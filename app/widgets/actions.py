"""Commands, and the buttons that run them."""

from collections.abc import Callable, Iterable

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QMenu, QPushButton, QToolButton, QWidget

from echolume.app.widgets.focus import focus_by_tab


def make_action(owner: QWidget, text: str, run: Callable[[], object], *keys: str, tip: str = "") -> QAction:
    action = QAction(text, owner)
    action.setShortcuts([QKeySequence(key) for key in keys])
    key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    tip = tip or action.iconText()
    action.setToolTip(f"{tip} ({key})" if key else tip)
    action.triggered.connect(lambda: run())
    return action


def make_switch(
    owner: QWidget, text: str, toggled: Callable[[bool], object], *keys: str, on: bool = False
) -> QAction:
    switch: QAction = make_action(owner, text, lambda: toggled(switch.isChecked()), *keys)
    switch.setCheckable(True)
    switch.setChecked(on)
    return switch


def action_button(action: QAction) -> QToolButton:
    button = focus_by_tab(QToolButton())
    button.setDefaultAction(action)
    if len(action.iconText()) <= len("1:1"):  # A symbol means nothing to a screen reader.
        button.setAccessibleName(action.text().replace("&", ""))
    return button


def push_button(text: str, run: Callable[[], object]) -> QPushButton:
    """Return a dialog's button that Enter does not press."""
    button = QPushButton(text, autoDefault=False)
    button.clicked.connect(lambda: run())
    return button


def fill_menu(menu: QMenu, *groups: Iterable[QAction]) -> QMenu:
    for group in groups:
        menu.addSeparator()
        menu.addActions(list(group))
    return menu


def make_exclusive(owner: QWidget, actions: Iterable[QAction]) -> None:
    """Make the actions checkable, so that checking one unchecks the others."""
    group = QActionGroup(owner)
    for action in actions:
        group.addAction(action).setCheckable(True)


def dialog_buttons(dialog: QDialog, verb: str) -> tuple[QDialogButtonBox, QPushButton]:
    """Return a box with Cancel and a default button that accepts the dialog, and that button."""
    box = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel, dialog)
    accept = box.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
    accept.setDefault(True)
    box.accepted.connect(dialog.accept)
    box.rejected.connect(dialog.reject)
    return box, accept
