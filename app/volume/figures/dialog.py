"""The Save View dialog."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from echolume.app.theme import set_tone
from echolume.app.threads import Runner
from echolume.app.volume.figures.form import ViewForm
from echolume.app.volume.figures.options import FRAME_RATE, ViewOptions
from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.layout import note
from echolume.app.widgets.preview import PreviewView
from echolume.app.widgets.screenshot import DPI
from echolume.error_messages import explain


def _describe(options: ViewOptions) -> str:
    size = "{} × {} pixels".format(*options.pixels)
    if options.is_movie:
        return f"{size}; one turn in {options.frames} frames, at {FRAME_RATE} a second"
    printed = (side / DPI * 25.4 for side in options.pixels)
    return "{}; {:.0f} × {:.0f} mm at {} dpi".format(size, *printed, DPI)


class ViewDialog(QDialog):
    """`request_preview` has the runner produce an image for some options."""

    def __init__(
        self,
        parent: QWidget,
        form: ViewForm,
        runner: Runner,
        request_preview: Callable[[ViewOptions], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save the view")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._runner = runner
        self._request_preview = request_preview
        self.form = form
        self.view = PreviewView()
        self.summary = note()
        buttons, self.save = dialog_buttons(self, "&Save As…")
        grid = QGridLayout(self)
        grid.setSpacing(12)
        grid.addWidget(form, 0, 0)
        grid.addWidget(self.summary, 1, 0, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(self.view, 0, 1, 2, 1)
        grid.addWidget(buttons, 2, 0, 1, 2)
        grid.setColumnStretch(1, 1)
        grid.setRowStretch(1, 1)
        self.setTabOrder(form.switches["annotations"], buttons)
        form.choices["format"].setFocus()
        self.resize(self.sizeHint().boundedTo(self.screen().availableSize() * 0.95))
        form.changed.connect(self._follow_form)
        runner.produced.connect(self._show_preview)
        runner.failed.connect(self._show_failure)
        self.finished.connect(self._release)
        self._follow_form()

    def _follow_form(self) -> None:
        self._say("Drawing the preview…")
        self._request_preview(self.form.options)

    def _show_preview(self, image: QImage) -> None:
        self.view.set_image(image)
        self._say(_describe(self.form.options))

    def _show_failure(self, error: Exception) -> None:
        self.view.set_image(QImage())
        self._say(explain(error, window=True), "error")

    def _say(self, text: str, tone: str = "plain") -> None:
        self.summary.setText(text)
        set_tone(self.summary, tone)

    def _release(self) -> None:
        self._runner.produced.disconnect(self._show_preview)
        self._runner.failed.disconnect(self._show_failure)
        self.form.blockSignals(True)  # A box that loses the focus may still report a typed number.
        self._runner.cancel()
