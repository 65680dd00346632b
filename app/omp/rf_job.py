"""The RF Lines job: finding the reflectors along RF lines."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from echolume.app.omp.job import ARRAY_FILES, Export, Job, Scrubber
from echolume.app.omp.rf_view import RfView, Trace
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.layout import even_row, heading
from echolume.app.widgets.settings_form import SettingsModel
from echolume.backends import get_backend
from echolume.formats.matrices.arrays import Arrays, read_arrays
from echolume.reconstruction import rf_lines
from echolume.reconstruction.echoes import find_echoes
from echolume.reconstruction.exports import TABLE_SUFFIXES, write_echoes
from echolume.reconstruction.pulses import Pulse
from echolume.reconstruction.settings import EchoSettings


class LinesFile(NamedTuple):
    arrays: Arrays  # Kept so that the lines can be read again along the other axis.
    lines: rf_lines.Lines


class _PulseFile(NamedTuple):
    pulse: Pulse
    path: Path


class _Request(NamedTuple):
    lines: rf_lines.Lines | None  # None for a simulated line.
    settings: EchoSettings
    pulse: Pulse | None


class RfResult(NamedTuple):
    request: _Request
    trace: Trace
    device: str


class RfJob(Job):
    title = "&RF Lines"
    example_title = "&Overlapping Echoes"
    view: RfView

    def __init__(self, tab: Tab, backend: str, view: RfView) -> None:
        super().__init__(tab, backend)
        self.view = view
        self.zoomable = [self.view.detail]
        self.settings = SettingsModel(self, EchoSettings())
        self.shown: RfResult | None = None
        self._file: LinesFile | None = None
        self._recorded: _PulseFile | None = None
        self._lines_in = EchoSettings.lines_in
        self.scrubber = Scrubber("Line")
        self._orientation = self.form(self.settings, "lines_in")
        self._simulation = self.form(self.settings, "separation", "noise", "seed")
        self._band = self.form(self.settings, "frequency", "bandwidth")
        self.pulse_button = self.button("", "One row or column, sampled like the lines.", self._toggle_pulse)
        sources = even_row(
            self.button("Simulate", "A line in which two echoes overlap.", self.open_example),
            self.button("Open…", "RF or IQ: one line per column, or a scanner's file.", self._choose_lines),
        )
        rate = self.form(self.settings, "sampling_rate", "sound_speed")
        groups = (
            (heading("LINES"), sources, self._simulation, self._orientation, self.scrubber, rate),
            (heading("PULSE"), self._band, self.pulse_button),
            (heading("RECOVERY"), self.form(self.settings, "dynamic_range", "pairs")),
        )
        self.panel.fill(groups, growing=())
        self.settings.changed.connect(self._apply_settings)
        self.scrubber.moved.connect(lambda _: self.run())
        self.runner.produced.connect(self._show)
        self._set_pulse(None)

    def open_example(self) -> None:
        self.load(None)

    def read(self, arrays: Arrays) -> LinesFile:
        """Find the lines in a file's arrays. This runs off the GUI thread."""
        settings = self.settings.settings
        lines = rf_lines.lines_from(arrays, settings.lines_in)
        notices = lines.notices + rf_lines.rate_notices(lines, settings.sampling_rate)
        rate = lines.rate or settings.sampling_rate or rf_lines.ASSUMED_RATE
        if lines.rate is None:
            notices += (f"It states no sampling rate, so {rate:g} MHz is assumed. The depths depend on it.",)
        return LinesFile(arrays, replace(lines, rate=rate, notices=notices))

    def load(self, file: LinesFile | None) -> None:
        """Switch to a file's lines, or to a simulated line."""
        self._file = file
        self.shown = None
        self._simulation.setVisible(file is None)
        self._orientation.setVisible(file is not None)
        self.scrubber.reset(file.lines.values.shape[1] if file else 1)
        if file:
            self.set_source(file.lines.name, file.arrays.path, file.lines.notices)
        else:
            self.set_source(rf_lines.SIMULATED_NAME)
        self.run()

    def run(self) -> None:
        pulse = self._recorded.pulse if self._recorded else None
        request = _Request(self._file.lines if self._file else None, self.settings.settings, pulse)
        line = self.scrubber.value
        earlier = self.shown

        def work(task: Task, backend: str) -> RfResult:
            if earlier and earlier.request == request:
                return earlier._replace(trace=Trace(earlier.trace.echoes, line))
            lines, settings, pulse = request
            if lines is None:
                lines, settings = rf_lines.simulate(settings, pulse)
            echoes = find_echoes(lines, settings, pulse, backend=backend, progress=task.progress)
            return RfResult(request, Trace(echoes, line), get_backend(echoes.backend).device_name())

        if self.started:
            self.runner.request(work)

    def export(self) -> Export | None:
        if self.shown is None:
            return None
        echoes = self.shown.trace.echoes
        inputs = [self._recorded.path] if self._recorded else []
        return Export("reflectors", TABLE_SUFFIXES, lambda path: write_echoes(path, echoes, inputs))

    def _choose_lines(self) -> None:
        self.choose_file(
            "Open RF lines", ARRAY_FILES, lambda path: self.read(rf_lines.read_line_arrays(path)), self.load
        )

    def _apply_settings(self, settings: EchoSettings) -> None:
        transposed = settings.lines_in != self._lines_in
        self._lines_in = settings.lines_in
        if transposed and (file := self._file):
            self.files.open(file.lines.name, lambda _: self.read(file.arrays), self.load)
        else:
            self.run()

    def _toggle_pulse(self) -> None:
        def read(path: Path) -> _PulseFile:
            return _PulseFile(rf_lines.pulse_from(read_arrays(path)), path)

        if self._recorded:
            self._set_pulse(None)
        else:
            self.choose_file("Open a pulse", ARRAY_FILES, read, self._set_pulse)

    def _set_pulse(self, recorded: _PulseFile | None) -> None:
        self._recorded = recorded
        self._band.setEnabled(recorded is None)
        self.pulse_button.setText("Remove the Recorded Pulse" if recorded else "Load a Recorded Pulse…")
        self.run()

    def _show(self, result: RfResult) -> None:
        self.shown = result
        echoes = result.trace.echoes
        self.view.show_trace(result.trace)
        frequency = None if echoes.lines.is_iq else echoes.frequency
        self.suggest(sampling_rate=echoes.rate, frequency=frequency, bandwidth=echoes.bandwidth)
        samples, lines = echoes.lines.values.shape
        size = f"{lines:,} lines of {samples:,} samples" if lines > 1 else f"{samples:,} samples"
        width = echoes.depth(echoes.pulse.width)
        self.set_status(f"{size} · the pulse is {width:.2g} mm long at −6 dB", result.device)
