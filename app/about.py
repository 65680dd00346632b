"""The Help menu's dialogs."""

import html
from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMessageBox, QWidget

from echolume import __version__


def _show(parent: QWidget, title: str, text: str) -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, QMessageBox.StandardButton.Close, parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def show_about(parent: QWidget) -> None:
    _show(
        parent,
        "About Echolume",
        f"<h3>Echolume {__version__}</h3><p>Live speckle reduction for ultrasound.</p>"
        "<p><b>This is research software, not a medical device.</b> Do not base a diagnosis or a treatment "
        "on it. Filtering can hide real detail, so compare with the original.</p>",
    )


def show_shortcuts(parent: QWidget, actions: Iterable[QAction], gestures: Iterable[tuple[str, str]]) -> None:
    keys = [
        (action.shortcut().toString(QKeySequence.SequenceFormat.NativeText), action.text().replace("&", ""))
        for action in actions
        if not action.shortcut().isEmpty()
    ]
    rows = "".join(
        f"<tr><td align=right><b>{html.escape(key)}</b>&nbsp;&nbsp;</td><td>{html.escape(meaning)}</td></tr>"
        for key, meaning in [*gestures, *keys]
    )
    _show(parent, "Keyboard and mouse", f"<table style='white-space: nowrap'>{rows}</table>")
