"""Parts of a tab's status bar."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QLabel

from echolume.app.widgets.gl_surface import GlSurface


def add_field(layout: QBoxLayout, tip: str, widest: str = "") -> QLabel:
    label = QLabel(textFormat=Qt.TextFormat.PlainText)
    label.setToolTip(tip)
    label.setMinimumWidth(label.fontMetrics().horizontalAdvance(widest) + 24)  # So that nothing jumps.
    layout.addWidget(label)
    return label


def describe_route(field: QLabel, surface: GlSurface) -> None:
    """Say how results reach the screen."""
    if surface.through_interop:
        route, why = "CUDA–OpenGL interop", "The result goes to the screen without leaving the GPU"
    elif surface.interop_problem:
        route, why = "Host upload (no interop)", f"Interop cannot work here: {surface.interop_problem}"
    else:
        route, why = "Host upload", "The result is uploaded to OpenGL from main memory"
    field.setText(route)
    field.setToolTip(why)
