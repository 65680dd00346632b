"""The strips around the plot: the toolbar, the legend with the read-out, and the status bar's part."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout

from echolume.app.spectrum import formatting
from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.session import Session
from echolume.app.theme import set_tone
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import ignore_wheel_unless_focused
from echolume.app.widgets.layout import ElidedLabel
from echolume.app.widgets.status_bar import Field, StatusBar
from echolume.app.widgets.toolbar import TabToolbar
from echolume.formats.spectrum import Spectrum

_LEGEND_STYLE = """
QToolButton { color: #59636e; padding: 2px 4px; }
QToolButton:checked { background: transparent; color: #c3cbd4; }
QToolButton:hover { background: #2a313a; }
"""


class Toolbar(TabToolbar):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.add_group(commands.scales)
        self.add_group(commands.units)
        self.add_title()
        self.records = self.add_list("Record", "The records that this file holds", (24, 64))
        ignore_wheel_unless_focused(self.records)
        self.add_group(commands.zoom.buttons, optional=True)

    def describe(self, spectrum: Spectrum) -> None:
        self.title.setText(spectrum.name)
        self.records.clear()
        self.records.setVisible(bool(spectrum.records))
        if spectrum.records:
            self.records.addItem("Sum of the measurements", "sum")
            for index, label in enumerate(spectrum.records):
                self.records.addItem(f"{index}: {label}", index)
            self.records.setCurrentIndex(self.records.findData(spectrum.record))
            self.records.view().setMinimumWidth(min(self.records.view().sizeHintForColumn(0) + 24, 700))


class Legend(QFrame):
    """A click on a curve's name hides or shows it."""

    def __init__(self, commands: Commands, session: Session, chart: Chart) -> None:
        super().__init__()
        self.setObjectName("captions")
        self.setStyleSheet(_LEGEND_STYLE)
        self._session, self._chart = session, chart
        self._channel: int | None = None
        self.readout = ElidedLabel()
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        set_tone(self.readout, "reading")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 2, 14, 0)
        layout.setSpacing(0)
        self._buttons = {name: action_button(action) for name, action in commands.curves.items()}
        for button in self._buttons.values():
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            layout.addWidget(button)
        layout.addWidget(self.readout, 1)

    def read_out(self, channel: int | None) -> None:
        self._channel = channel
        self.refresh()

    def refresh(self) -> None:
        request, values, channel = self._session.request, self._chart.values, self._channel
        self._buttons["background"].setVisible(bool(request and request.background))
        parts = []
        if request and channel is not None and channel < len(request.spectrum.counts):
            parts = [f"{axis.energy(channel):.1f} keV"] if (axis := request.axis) else []
            parts += [f"channel {channel}", f"{request.spectrum.counts[channel]:,.10g} counts"]
            if "residuals" in values and values["refolded"][channel] > 0:
                refolded = values["refolded"][channel]
                parts += [
                    f"refolded {refolded:,.{int(refolded < 100)}f}",
                    f"{values['residuals'][channel]:+z.1f} σ",
                ]
        self.readout.setText(" · ".join(parts))


def make_status_bar() -> StatusBar:
    return StatusBar(
        calibration=Field("Where the energies come from"),
        peaks=Field("The peaks that were found", "000 peaks"),
        device=Field("The device that unfolds"),
        time=Field("Time for the last unfolding", "0,000 ms"),
    )


def show_status(bar: StatusBar, session: Session) -> None:
    if (request := session.request) is None:
        return
    bar.summary.setText(formatting.summary(request.spectrum))
    if request.calibration and request.calibration.energy:
        bar.set_fields(calibration="Your calibration")
    else:
        bar.set_fields(calibration="Stored calibration" if request.axis else "Uncalibrated")
    if session.analysis is None:
        bar.set_fields(peaks="", device="", time="")
    else:
        peaks = formatting.counted(len(session.findings), "peak")
        bar.set_fields(peaks=peaks, device=session.device, time=f"{session.runner.seconds * 1000:,.0f} ms")
