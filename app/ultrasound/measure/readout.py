"""The figures and the plot before and after the filter, and the thread that computes them."""

import importlib
import threading
import time
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from echolume.app.theme import styled
from echolume.app.ultrasound.measure import formatting
from echolume.app.widgets.layout import ElidedLabel, fill_column
from echolume.formats import Clip
from echolume.live.frame import Filtered
from echolume.live.pipeline import Pipeline
from echolume.live.threads import Mailbox
from echolume.measure import Area, Distance, Measurement, Size, Worksheet
from echolume.measure.worksheet import Curves, curves_of

_MIN_PAUSE_SECONDS = 0.25  # Figures that change faster cannot be read.
_PAUSE_FACTOR = 3  # Pause this many times as long as the work took, to leave the cores to the filter.
BEFORE, AFTER = "#9aa5b1", "#e6b45a"
_REGION = {
    "mean": ("Mean", "The mean grey of the region's pixels, in the file's own values"),
    "std": ("Std. deviation", "The standard deviation of the region's pixels"),
    "snr": ("Speckle SNR", "The mean over the standard deviation"),
}
_CONTRAST = {
    "cnr": ("CNR", "Contrast to noise against the background: |μ₁ − μ₂| / √(σ₁² + σ₂²)"),
    "gcnr": ("gCNR", "1 minus the overlap of the region's and the background's histograms"),
}
_TRUTH = {
    "psnr": ("Frame PSNR, dB", "The whole frame's peak signal-to-noise ratio against the truth"),
    "ssim": ("Frame SSIM", "The whole frame's structural similarity to the truth; 1 is equal"),
}


class ReadoutRequest(NamedTuple):
    clip: Clip
    worksheet: Worksheet
    selected: int | None


class Reading(NamedTuple):
    request: ReadoutRequest
    filtered: Filtered
    before: dict[str, float]
    after: dict[str, float]
    curves: Curves | None


class ReadoutWorker(QObject):
    """Computes the latest request's figures on the newest frame. With no request, it gets no frames."""

    ready = Signal(object)
    failed = Signal(object)
    _computed = Signal(object)

    def __init__(self, parent: QObject, pipeline: Pipeline) -> None:
        super().__init__(parent)
        self._pipeline = pipeline
        self._request: ReadoutRequest | None = None
        self._filtered: Filtered | None = None
        self._scores: Reading | None = None
        self._wakeups: Mailbox[bool] = Mailbox()
        self._skip_pause = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="echolume-measure", daemon=True)
        self._computed.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._thread.start()

    def submit(self, request: ReadoutRequest | None) -> None:
        earlier, self._request = self._request, request
        if request is None:
            self._pipeline.stop_listening(self._on_filtered)
            self._filtered = None
        elif earlier is None:
            self._pipeline.listen(self._on_filtered)
        if request != earlier:
            self._skip_pause.set()
            self._wakeups.put(True)

    def stop(self) -> None:
        self.submit(None)
        self._wakeups.close()
        self._skip_pause.set()

    def join(self) -> None:
        self._thread.join()

    def _on_filtered(self, filtered: Filtered) -> None:
        if self._filtered is None or self._filtered.frame.clip is not filtered.frame.clip:
            self._skip_pause.set()
        self._filtered = filtered
        self._wakeups.put(True)

    def _serve(self) -> None:
        while self._wakeups.take(wait=True):
            self._skip_pause.clear()
            request = self._request
            filtered = self._filtered
            if request is None or filtered is None or filtered.frame.clip is not request.clip:
                self._scores = None  # Its frame may keep a whole cine buffer alive.
                continue
            began = time.perf_counter()
            try:
                self._computed.emit(self._compute(request, filtered))
            except Exception as error:
                self.failed.emit(error)
            if not self._wakeups.closed:
                self._skip_pause.wait(max(_MIN_PAUSE_SECONDS, _PAUSE_FACTOR * (time.perf_counter() - began)))

    def _compute(self, request: ReadoutRequest, filtered: Filtered) -> Reading:
        _, worksheet, selected = request
        images = (filtered.frame.pixels, filtered.pixels)
        # The scores against the truth take longest, and do not change while a shape is dragged.
        last = self._scores
        if not (last and last.filtered is filtered and last.request.worksheet.truth is worksheet.truth):
            before, after = map(worksheet.truth_figures, images)
            last = Reading(request, filtered, before, after, None)
            self._scores = last
        if selected is None:
            return last._replace(request=request)
        measurement = worksheet.measurements[selected]
        before, after = (worksheet.region_figures(measurement, image) for image in images)
        curves = curves_of(worksheet, selected, *images)
        importlib.import_module("pyqtgraph")  # For the plot. It would stall the GUI thread.
        return Reading(request, filtered, last.before | before, last.after | after, curves)

    def _deliver(self, reading: Reading) -> None:
        """Pass a reading on even if its shape has since moved, so that figures update during a drag."""
        latest = self._request
        if latest and latest.clip is reading.request.clip and latest.selected == reading.request.selected:
            self.ready.emit(reading)


if TYPE_CHECKING:
    from echolume.app.ultrasound.measure.plot import Plot


class Readout(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plot: Plot | None = None
        self.rows: dict[str, tuple[QLabel, ...]] = {}
        self.caption = styled(ElidedLabel(), "quiet")
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        for column, (text, colour) in enumerate((("Before", BEFORE), ("After", AFTER)), 1):
            heading = QLabel(text, alignment=Qt.AlignmentFlag.AlignRight)
            heading.setStyleSheet(f"color: {colour}; font-weight: bold")
            grid.addWidget(heading, 0, column)
            grid.setColumnMinimumWidth(column, self.fontMetrics().horizontalAdvance("00000000"))
        for row, (name, (text, tip)) in enumerate((_REGION | _CONTRAST | _TRUTH).items(), 1):
            values = (QLabel(alignment=Qt.AlignmentFlag.AlignRight) for _ in range(2))
            self.rows[name] = (styled(QLabel(text), "quiet"), *values)
            for column, label in enumerate(self.rows[name]):
                label.setToolTip(tip)
                grid.addWidget(label, row, column)
        grid.setColumnStretch(0, 1)
        self._layout = fill_column(self)
        self._layout.addLayout(grid)
        self._layout.addWidget(self.caption)
        self._layout.addStretch(1)

    def prepare(
        self, worksheet: Worksheet | None, measurement: Measurement | None, size: Size | None
    ) -> None:
        """Show the rows that apply."""
        names: list[str] = []
        if measurement and isinstance(measurement.shape, Area):
            names += _REGION if measurement.background else _REGION | _CONTRAST
        if worksheet and worksheet.truth is not None:
            names += _TRUTH
        for name, labels in self.rows.items():
            for label in labels:
                label.setVisible(name in names)
        plotted = Area if size and size.trace else Area | Distance
        has_plot = measurement is not None and isinstance(measurement.shape, plotted)
        self.setVisible(bool(names) or has_plot)
        if not has_plot:
            self._show_plot(False)

    def clear(self) -> None:
        self._fill({}, {})
        self.caption.clear()
        if self.plot is not None:
            self.plot.hide_curves()

    def show_reading(self, reading: Reading) -> None:
        self._fill(reading.before, reading.after)
        self._show_plot(reading.curves is not None)
        if (curves := reading.curves) is None or self.plot is None:
            return
        if curves.unit:
            self.caption.setText(f"Grey against distance in {curves.unit}")
        else:
            self.caption.setText(f"Histogram, % of {reading.before['count']:,} pixels")
        dotted = "; the background is dotted" if len(curves.ys) > 2 else ""
        self.plot.setToolTip(f"Grey is before the filter and amber after it{dotted}")
        self.plot.show_curves(curves)

    def _fill(self, before: dict[str, float], after: dict[str, float]) -> None:
        for name, (_, *labels) in self.rows.items():
            for label, figures in zip(labels, (before, after), strict=True):
                label.setText(formatting.figure(figures.get(name)))

    def _show_plot(self, shown: bool) -> None:
        if shown and self.plot is None:
            from echolume.app.ultrasound.measure.plot import Plot

            self.plot = Plot(BEFORE, AFTER)
            self._layout.insertWidget(2, self.plot, 100)
        self.caption.setVisible(shown)
        if self.plot is not None:
            self.plot.setVisible(shown)
