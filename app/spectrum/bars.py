"""The bars around the plot: the toolbar, the legend with the read-out, and the status bar."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout

from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.session import Session
from echolume.app.theme import set_tone
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import ignore_wheel_unless_focused
from echolume.app.widgets.layout import ElidedLabel
from echolume.app.widgets.status_bar import Field, StatusBar
from echolume.app.widgets.toolbar import TabToolbar
from echolume.formats.file_errors import counted

_LEGEND_STYLE = """
QToolButton { color: #59636e; padding: 2px 4px; }
QToolButton:checked { background: transparent; color: #c3cbd4; }
QToolButton:hover { background: #2a313a; }
"""


class Toolbar(TabToolbar):
    def __init__(self, commands: Commands, session: Session) -> None:
        super().__init__()
        self._session = session
        self.add_group(commands.scales)
        self.add_group(commands.units)
        self.add_title()
        self.records = self.add_list("Record", "The records that this file holds", (24, 64))
        ignore_wheel_unless_focused(self.records)
        self.add_group(commands.zoom.buttons, optional=True)

    def refresh(self) -> None:
        if self._session.request is None:
            return
        spectrum = self._session.request.spectrum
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
    """Buttons that show and hide the curves, and the values under the cursor."""

    def __init__(self, commands: Commands, session: Session, chart: Chart) -> None:
        super().__init__()
        self.setObjectName("captions")
        self.setStyleSheet(_LEGEND_STYLE)
        self._session = session
        self._chart = chart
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

    def show_channel(self, channel: int | None) -> None:
        self._channel = channel
        self.refresh()

    def refresh(self) -> None:
        request = self._session.request
        values = self._chart.values
        self._buttons["background"].setVisible(bool(request and request.background))
        parts = []
        if request and (channel := self._channel) is not None and channel < self._session.channel_count:
            parts = [f"{axis.energy(channel):.1f} keV"] if (axis := request.axis) else []
            parts += [f"channel {channel}", f"{request.spectrum.counts[channel]:,.10g} counts"]
            if "residuals" in values and values["refolded"][channel] > 0:
                refolded = values["refolded"][channel]
                parts.append(f"refolded {refolded:,.1f}" if refolded < 100 else f"refolded {refolded:,.0f}")
                parts.append(f"{values['residuals'][channel]:+z.1f} σ")
        self.readout.setText(" · ".join(parts))


class SpectrumStatusBar(StatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(
            calibration=Field("Where the energies come from"),
            peaks=Field("The peaks that were found", "000 peaks"),
            device=Field("The device that unfolds"),
            time=Field("Time for the last unfolding", "0,000 ms"),
        )
        session.analysed.connect(lambda: self._refresh(session))

    def _refresh(self, session: Session) -> None:
        if (request := session.request) is None:
            return
        spectrum = request.spectrum
        parts = [counted(len(spectrum.counts), "channel"), f"{spectrum.counts.sum():,.0f} counts"]
        parts.append(f"live {spectrum.live_time:,.6g} s" if spectrum.live_time else "no live time")
        if spectrum.live_time and spectrum.real_time and spectrum.real_time >= spectrum.live_time:
            parts.append(f"dead {1 - spectrum.live_time / spectrum.real_time:.1%}")
        self.summary.setText(" · ".join(parts))
        if request.calibration and request.calibration.energy:
            self.set_fields(calibration="Your calibration")
        else:
            self.set_fields(calibration="Stored calibration" if request.axis else "Uncalibrated")
        if session.analysis is None:
            self.set_fields(peaks="", device="", time="")
        else:
            time = f"{session.runner.seconds * 1000:,.0f} ms"
            self.set_fields(peaks=counted(len(session.peaks), "peak"), device=session.device, time=time)
