"""A tab's part of the window's status bar."""

from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from echolume.app.widgets.gl_surface import GlSurface
from echolume.app.widgets.layout import ElidedLabel, fill_row


def duration_text(seconds: float) -> str:
    """Return the time that a computation took, in about three digits."""
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    return f"{1000 * seconds:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f} ms"


class Field(NamedTuple):
    tip: str = ""
    widest: str = ""  # Room is kept for this text, so that the fields do not move as it changes.


class StatusBar(QWidget):
    """A summary of what is open, followed by the given fields."""

    def __init__(self, **fields: Field) -> None:
        super().__init__()
        self.summary = ElidedLabel()
        self.fields: dict[str, QLabel] = {}
        layout = fill_row(self, self.summary, spacing=0, growing=self.summary)
        for name, field in fields.items():
            label = QLabel(textFormat=Qt.TextFormat.PlainText)
            label.setToolTip(field.tip)
            label.setMinimumWidth(label.fontMetrics().horizontalAdvance(field.widest) + 24)
            layout.addWidget(label)
            self.fields[name] = label

    def set_fields(self, **texts: str) -> None:
        for name, text in texts.items():
            self.fields[name].setText(text)

    def show_route(self, surface: GlSurface) -> None:
        """Show in the field `route` how results reach the screen."""
        if surface.through_interop:
            text = "CUDA–OpenGL interop"
            tip = "The result goes to the screen without leaving the GPU"
        elif surface.interop_problem:
            text = "Host upload (no interop)"
            tip = f"Interop cannot work here: {surface.interop_problem}"
        else:
            text = "Host upload"
            tip = "The result is uploaded to OpenGL from main memory"
        self.fields["route"].setText(text)
        self.fields["route"].setToolTip(tip)
