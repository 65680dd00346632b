"""The figures and the plot before and after the filter, and the thread that computes them."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from echolume.app.theme import styled
from echolume.app.ultrasound.measure import wording
from echolume.app.ultrasound.measure.analyst import Reading
from echolume.app.widgets.layout import ElidedLabel, fill_column
from echolume.measure import Area, Measurement, Worksheet

if TYPE_CHECKING:
    from echolume.app.ultrasound.measure.plot import Plot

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

    def prepare(self, sheet: Worksheet | None, measurement: Measurement | None) -> None:
        """Show the rows that apply."""
        names: list[str] = []
        if measurement and isinstance(measurement.shape, Area):
            names += _REGION if measurement.background else _REGION | _CONTRAST
        if sheet and sheet.truth is not None:
            names += _TRUTH
        for name, labels in self.rows.items():
            for label in labels:
                label.setVisible(name in names)
        self.setVisible(bool(names or measurement))
        if measurement is None:
            self._show_plot(False)

    def clear(self) -> None:
        self._fill({}, {})
        self.caption.clear()
        for line in self.plot.lines if self.plot else ():
            line.hide()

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
                label.setText(wording.figure(figures.get(name)))

    def _show_plot(self, shown: bool) -> None:
        if shown and self.plot is None:
            from echolume.app.ultrasound.measure.plot import Plot

            self.plot = Plot(BEFORE, AFTER)
            self._layout.insertWidget(2, self.plot, 100)
        self.caption.setVisible(shown)
        if self.plot is not None:
            self.plot.setVisible(shown)
