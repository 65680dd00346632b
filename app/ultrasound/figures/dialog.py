"""The Figure or Movie dialog."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from echolume.app.theme import set_tone
from echolume.app.threads import Runner
from echolume.app.ultrasound.figures.boxes_dialog import BoxesDialog
from echolume.app.ultrasound.figures.form import FrameChooser, OptionsForm
from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.figures.plan import FigurePlan
from echolume.app.ultrasound.figures.preview import Preview, PreviewMaker
from echolume.app.ultrasound.figures.source import Request, Source
from echolume.app.ultrasound.save.save_dialog import file_stem
from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.layout import column, note
from echolume.app.widgets.preview import PreviewView
from echolume.app.widgets.screenshot import SUFFIXES
from echolume.deidentification.blanking import Box
from echolume.error_messages import explain
from echolume.formats.file_errors import counted

_CHECK = "Check the preview: the search for text can miss some."


class FigureDialog(QDialog):
    """`preview` is the latest one that was made, or None if that failed."""

    def __init__(
        self, parent: QWidget, runner: Runner, source: Source, index: int, options: FigureOptions
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Figure or movie")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.preview: Preview | None = None
        self._boxes: tuple[Box, ...] = ()
        self._searched: range | None = None  # The frames of a movie in which text was last looked for.
        self._runner = runner
        self._source = source
        self._maker = PreviewMaker(source, self._show_search)
        self.form = OptionsForm(options, source)
        self.view = PreviewView()
        self.frame = FrameChooser(len(source.clip), index)
        self.summary = note()
        self.notes = note()
        self._lay_out()

        self.form.changed.connect(self._request_preview)
        self.form.range_end_moved.connect(self.frame.slider.setValue)
        self.frame.slider.valueChanged.connect(self._request_preview)
        self.form.blank_more.clicked.connect(self._edit_boxes)
        runner.produced.connect(self._show_preview)
        runner.failed.connect(self._show_failure)
        self.finished.connect(self._release)
        self.summary.setText("Preparing the preview…")
        self.save.setEnabled(False)
        self.form.blank_more.setEnabled(False)
        self._request_preview()

    @property
    def request(self) -> Request:
        options = self.form.options
        shown = range(self.frame.index, self.frame.index + 1)
        return Request(
            self._source, options, self._boxes, self.form.movie_frames if options.is_movie else shown
        )

    def offered_name(self) -> str:
        """Return a file name. The clip's own may be the patient's, so it is used only if they are shown."""
        options = self.form.options
        name = ("movie" if options.is_movie else "figure") + SUFFIXES[options.format][0]
        return f"{file_stem(self._source.clip)}_{name}" if options.patient == "shown" else name

    def _lay_out(self) -> None:
        buttons, self.save = dialog_buttons(self, "&Save As…")
        self.notes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.notes.setMinimumHeight(
            3 * self.fontMetrics().lineSpacing()
        )  # So that the preview keeps its size.
        grid = QGridLayout(self)
        grid.setSpacing(12)
        grid.addWidget(self.form, 0, 0)
        grid.addWidget(self.summary, 1, 0, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(column(self.view, self.frame, spacing=8, growing=self.view), 0, 1, 2, 1)
        grid.addWidget(self.notes, 2, 0, 1, 2)
        grid.addWidget(buttons, 3, 0, 1, 2)
        grid.setColumnStretch(1, 1)
        grid.setRowStretch(1, 1)
        self.frame.setVisible(len(self._source.clip) > 1)
        self.setTabOrder(self.frame.number, buttons)
        self.form.choices["format"].setFocus()
        self.resize(self.sizeHint().boundedTo(self.screen().availableSize() * 0.95))

    def _request_preview(self) -> None:
        request = self.request
        options = request.options
        searched = request.indices if options.is_movie and options.patient == "hidden" else None
        needless = self._searched not in (None, searched)
        self._searched = searched
        self._runner.request(functools.partial(self._maker.make, request, self.frame.index), at_once=needless)

    def _edit_boxes(self) -> None:
        assert self.preview is not None
        dialog = BoxesDialog(self, self.preview.whole_frame, self._source.clip.aspect, self._boxes)

        def use_boxes() -> None:
            self._boxes = tuple(dialog.view.boxes)
            self._request_preview()

        dialog.accepted.connect(use_boxes)
        dialog.open()

    def _show_search(self, percent: int) -> None:
        fraction = f" {percent}%" if self._searched else ""
        self.summary.setText(f"Looking for the scanner's text…{fraction}")

    def _show_preview(self, preview: Preview) -> None:
        self.preview = preview
        plan = preview.plan
        self.view.set_image(preview.image)
        if plan.options == self.form.options:
            self.form.show_width(plan.layout.width)
        self.summary.setText(self._describe(plan))
        notes = list(plan.notes)
        if preview.measurements_left_out and plan.options.is_movie:
            notes.append("Each measurement shows for one frame only.")
        elif preview.measurements_left_out:
            notes.append(
                f"Left out: {counted(preview.measurements_left_out, 'measurement')} from other frames."
            )
        tone = "warning" if notes else "plain"
        if plan.found is not None:
            notes.append(_CHECK)
        self._show_notes(plan.refusal or " ".join(notes), "error" if plan.refusal else tone)

    def _show_failure(self, error: Exception) -> None:
        self.preview = None
        self.view.set_image(QImage())
        self.summary.clear()
        self._show_notes(explain(error, window=True), "error")

    def _show_notes(self, text: str, tone: str) -> None:
        self.notes.setText(text)
        set_tone(self.notes, tone)
        self.save.setEnabled(tone != "error")
        self.form.blank_more.setEnabled(self.preview is not None)

    def _describe(self, plan: FigurePlan) -> str:
        sides = (plan.layout.width, plan.layout.height)
        size = "{} × {} pixels".format(*sides)
        if not plan.options.is_movie:
            printed = (side / plan.options.dpi * 25.4 for side in sides)
            return "{}; {:.0f} × {:.0f} mm in print".format(size, *printed)
        indices = self.form.movie_frames
        length = counted(len(indices), "frame")
        times = self._source.clip.times
        if times is None or len(indices) == 1:
            return f"{size}; {length}, with no timing"
        seconds = (times[indices[-1]] - times[indices[0]]) * len(indices) / (len(indices) - 1)
        return f"{size}; {length}, {seconds:.2f} s"

    def _release(self) -> None:
        maker = self._maker
        self._runner.produced.disconnect(self._show_preview)
        self._runner.failed.disconnect(self._show_failure)
        self.form.blockSignals(True)  # A box that loses the focus may still report a typed number.
        self.frame.slider.blockSignals(True)
        self._runner.cancel()
        self._runner.start(lambda _: maker.close())
