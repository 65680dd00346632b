"""The dark theme."""

import functools
from typing import TypeVar

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from echolume.resources import resource_path, resource_text

_Role = QPalette.ColorRole
_STYLE_CACHE_MS = 300_000
_DISABLED = "#59636e"
_COLOURS = {
    "#171b20": (_Role.Window,),
    "#222830": (_Role.Base, _Role.AlternateBase, _Role.Button, _Role.ToolTipBase),
    "#dde3ea": (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText),
    "#8793a0": (_Role.PlaceholderText,),
    "#24627f": (_Role.Highlight,),
    "#ffffff": (_Role.HighlightedText,),
    "#4fb3d9": (_Role.Link, _Role.Accent),
}


@functools.cache
def icon(name: str) -> QIcon:
    drawing = QIcon(str(resource_path(f"icons/{name}.svg"))).pixmap(64)
    # Qt's own disabled icon is made for light themes, and leaves the icon bright.
    faded = drawing.copy()
    with QPainter(faded) as painter:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(faded.rect(), QColor(_DISABLED))
    both = QIcon(drawing)
    both.addPixmap(faded, QIcon.Mode.Disabled)
    return both


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(QColor("#222830"), QColor("#171b20"))
    for colour, roles in _COLOURS.items():
        for role in roles:
            palette.setColor(role, QColor(colour))
    for role in (_Role.WindowText, _Role.Text, _Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(_DISABLED))
    application.setPalette(palette)
    application.setStyleSheet(resource_text("theme.qss").replace("@icons", resource_path("icons").as_posix()))
    application.setWindowIcon(icon("echolume"))


def clear_style_cache(application: QApplication) -> None:
    """Have Qt forget the rules that it has matched to each widget. It matches them again when needed.

    Qt never removes the entry of a spin box's editor or of a list's frame: about 1 kB for each one made.
    """
    application.style().unpolish(application)


def clear_style_cache_periodically(application: QApplication) -> None:
    timer = QTimer(application, interval=_STYLE_CACHE_MS)
    timer.timeout.connect(lambda: clear_style_cache(application))
    timer.start()


def set_tone(widget: QWidget, tone: str) -> None:
    """Switch between the style sheet's `[tone=...]` rules."""
    if widget.property("tone") != tone:
        widget.setProperty("tone", tone)
        widget.style().polish(widget)


Widget = TypeVar("Widget", bound=QWidget)


def styled(widget: Widget, name: str) -> Widget:
    """Apply the style sheet's `#name` rules to a widget, and return it."""
    widget.setObjectName(name)
    return widget
