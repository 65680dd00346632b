"""The bars around the plot: the toolbar, the legend with the read-out, and the status bar."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout

from echolume.app.spectrum.actions import Commands
from echolume.app.spectrum.chart import Chart
from echolume.app.spectrum.markings import visible_lines
from echolume.app.spectrum.session import Session
from echolume.app.spectrum.view import View
from echolume.app.theme import set_tone
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import ignore_wheel_unless_focused
from echolume.app.widgets.layout import ElidedLabel
from echolume.app.widgets.status_bar import Field, StatusBar, duration_text
from echolume.app.widgets.toolbar import TabToolbar
from echolume.formats.file_errors import counted

_NEAR_A_LINE = 0.005  # Of the visible range.
_LEGEND_STYLE = """
QToolButton { color: #59636e; padding: 2px 1px; }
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

    def __init__(self, commands: Commands, view: View, chart: Chart) -> None:
        super().__init__()
        self.setObjectName("captions")
        self.setStyleSheet(_LEGEND_STYLE)
        self._view = view
        self._session = view.session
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
        self.setMinimumHeight(self.sizeHint().height())  # The buttons can be hidden.

    def show_channel(self, channel: int | None) -> None:
        self._channel = channel
        self.refresh()

    def refresh(self) -> None:
        request = self._session.request
        values = self._chart.values
        lacking = {
            "background": not (request and request.background),
            "overlay": not self._view.results.overlay,
        }
        for name, button in self._buttons.items():
            button.setVisible(not (self._view.shows_net or lacking.get(name)))
        parts = self._captions()
        if request and (channel := self._channel) is not None and channel < self._session.channel_count:
            parts = [f"{axis.energy(channel):.1f} keV"] if (axis := request.axis) else []
            parts += [f"channel {channel}", f"{request.spectrum.counts[channel]:,.10g} counts"]
            if "net" in values:
                parts += [f"net {values['net'][channel]:z,.1f}", f"{values['residuals'][channel]:+z.1f} σ"]
            elif "residuals" in values and values["fitted"][channel] > 0:
                refolded = values["fitted"][channel]
                parts.append(f"refolded {refolded:,.1f}" if refolded < 100 else f"refolded {refolded:,.0f}")
                parts.append(f"{values['residuals'][channel]:+z.1f} σ")
            if "overlay" in values and values["overlay"][channel] >= 0:
                parts.append(f"overlay {values['overlay'][channel]:,.1f}")
            parts += self._line_near(channel)
        self.readout.setText(" · ".join(parts))

    def _captions(self) -> list[str]:
        view = self._view
        captions = []
        if second := view.second_spectrum:
            captions.append(f"Measured less {second}" if view.shows_net else second)
        if self._chart.markings.lines:
            captions.append(f"Lines of {view.nuclide}")
        return captions

    def _line_near(self, channel: int) -> list[str]:
        low, high = self._view.span
        reach = max(_NEAR_A_LINE * (high - low), 0.5)
        near = [line for line, place in visible_lines(self._view).items() if abs(place - channel) <= reach]
        line = max(near, key=lambda line: line.intensity, default=None)
        return [f"{line} ({line.intensity:.3g}%)"] if line else []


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
            time = duration_text(session.runner.seconds)
            self.set_fields(peaks=counted(len(session.peaks), "peak"), device=session.device, time=time)
