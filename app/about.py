"""The Help menu's dialogs."""

import html
import math
from collections.abc import Iterable, Iterator

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFrame,
    QMenu,
    QMessageBox,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from echolume import __version__

_COLUMN_CHARACTERS = 50
_COLUMN_ROWS = 24
_LARGEST = QSize(1320, 680)  # What a laptop's screen has room for. A longer list scrolls.
_COMMON_KEYS = (
    ("Tab, Shift+Tab", "Go through the controls"),
    ("Esc", "Back to the view; cancel; dismiss"),
)


def show_about(parent: QWidget) -> None:
    text = (
        f"<h3>Echolume {__version__}</h3>"
        "<p>Reduces the speckle in live ultrasound, smooths volumes, unfolds gamma spectra, and reconstructs "
        "sparse signals.</p>"
        "<p><b>This is research software, not a medical device.</b> Do not base a diagnosis or a treatment "
        "on it. Filtering can hide real detail, so compare with the original.</p>"
    )
    box = QMessageBox(
        QMessageBox.Icon.NoIcon, "About Echolume", text, QMessageBox.StandardButton.Close, parent
    )
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def show_shortcuts(parent: QWidget, menus: Iterable[QMenu], gestures: Iterable[tuple[str, str]]) -> None:
    sections = {"Mouse and held keys": list(gestures), "On every tab": list(_COMMON_KEYS)}
    sections |= {menu.title().replace("&", ""): list(_shortcuts_in(menu)) for menu in menus}
    largest = (parent.screen().availableSize() - QSize(40, 80)).boundedTo(_LARGEST)
    total = sum(len(rows) + 1 for rows in sections.values() if rows)
    fitting = largest.width() // (_COLUMN_CHARACTERS * parent.fontMetrics().averageCharWidth())
    count = max(min(math.ceil(total / _COLUMN_ROWS), fitting), 2)
    rows_per_column = total / count
    columns = [""] * count
    placed = 0
    for title, rows in sections.items():
        if rows:
            columns[int((placed + len(rows) / 2) / rows_per_column)] += _section_html(title, rows)
            placed += len(rows) + 1
    cells = "".join(f"<td><table style='white-space: nowrap'>{rows}</table></td>" for rows in columns)
    text = QTextBrowser()
    text.setAccessibleName("Keys and gestures")
    text.setFrameShape(QFrame.Shape.NoFrame)
    text.setHtml(f"<table cellpadding=8><tr>{cells}</tr></table>")
    text.document().adjustSize()
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    dialog = QDialog(parent)
    dialog.setWindowTitle("Keyboard and mouse")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    buttons.rejected.connect(dialog.reject)
    layout = QVBoxLayout(dialog)
    layout.addWidget(text)
    layout.addWidget(buttons)
    preferred = text.document().size().toSize() + QSize(60, 70)
    dialog.resize(preferred.boundedTo(largest))
    dialog.open()


def _shortcuts_in(menu: QMenu) -> Iterator[tuple[str, str]]:
    for action in menu.actions():
        if inner := QMenu.menuInAction(action):
            yield from _shortcuts_in(inner)
        elif key := action.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
            yield key, action.text().replace("&", "").removesuffix("…")


def _section_html(title: str, rows: list[tuple[str, str]]) -> str:
    heading = f"<tr><td></td><td style='padding-top: 8px; color: #6cc4e6'><b>{title}</b></td></tr>"
    return heading + "".join(
        f"<tr><td align=right><b>{html.escape(key)}</b>&nbsp;&nbsp;</td><td>{html.escape(meaning)}</td></tr>"
        for key, meaning in rows
    )
