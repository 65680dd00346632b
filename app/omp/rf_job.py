"""The third job: the reflectors along RF lines."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

from echolume.app.files import ALL_FILES
from echolume.app.omp.job import ARRAYS, Export, Job
from echolume.app.omp.rf_view import RfView, Trace
from echolume.app.omp.scrubber import Scrubber
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.layout import even_row, heading
from echolume.app.widgets.settings_form import SettingsModel
from echolume.backends import get_backend
from echolume.formats.matrices.arrays import Arrays, read_arrays
from echolume.reconstruction import exports, rf_lines
from echolume.reconstruction.echoes import find_echoes
from echolume.reconstruction.pulses import Pulse
from echolume.reconstruction.rf_lines import Lines
from echolume.reconstruction.settings import EchoSettings


class Shown(NamedTuple):
    request: tuple[Lines | None, EchoSettings, Pulse | None]
    trace: Trace
    device: str


class RfJob(Job):
    title = "&RF Lines"
    view: RfView

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab, backend)
        self.view, self.settings = RfView(), SettingsModel(self, EchoSettings())
        self.shown: Shown | None = None
        self._arrays: Arrays | None = None
        self._lines: Lines | None = None
        self._lines_in = EchoSettings.lines_in
        self._pulse: Pulse | None = None
        self._pulse_path: Path | None = None
        self.line, self._layout = Scrubber("Line"), self.form(self.settings, "lines_in")
        self._simulation = self.form(self.settings, "separation", "noise", "seed")
        self._shape = self.form(self.settings, "frequency", "bandwidth")
        self.pulse_button = self.button(
            "", "One row or column of samples, at the lines' sampling rate.", self._toggle_pulse
        )
        sources = (
            self.button("Simulate", "A line in which two echoes overlap.", self.open_example),
            self.button(
                "Open…",
                "A line to a column.",
                lambda: self.files.choose_input("Open RF lines", self._open, (ALL_FILES, ARRAYS)),
            ),
        )
        self.panel.fill(
            (
                (
                    heading("LINES"),
                    even_row(*sources),
                    self._simulation,
                    self._layout,
                    self.line,
                    self.form(self.settings, "sampling_rate"),
                ),
                (heading("PULSE"), self._shape, self.pulse_button),
                (heading("RECOVERY"), self.form(self.settings, "dynamic_range", "pairs")),
            ),
            growing=(),
        )
        self.settings.changed.connect(self._take_settings)
        self.line.moved.connect(lambda _: self.run())
        self.runner.produced.connect(self._show)
        self._use_pulse(None, None)

    def open_example(self) -> None:
        self.take((None, None))

    def read(self, arrays: Arrays) -> tuple[Arrays, Lines]:
        """Off the GUI thread."""
        lines = rf_lines.lines_from(arrays, self.settings.settings.lines_in)
        given = self.settings.settings.sampling_rate
        lines = dataclasses.replace(lines, notices=lines.notices + rf_lines.rate_notices(lines, given))
        if lines.rate is None:
            rate = given or rf_lines.USUAL_RATE
            notice = f"It states no sampling rate, so {rate:g} MHz is assumed. The depths need the true one."
            lines = dataclasses.replace(lines, rate=rate, notices=(*lines.notices, notice))
        return arrays, lines

    def take(self, content: tuple[Arrays | None, Lines | None]) -> None:
        self._arrays, lines = content
        self._lines, self.shown = lines, None
        self._simulation.setVisible(lines is None)
        self._layout.setVisible(lines is not None)
        self.line.offer(lines.values.shape[1] if lines else 1, 0)
        self.announce(
            *(lines.name, lines.files[0], lines.notices) if lines else ("Simulated RF line", None, ())
        )
        self.runner.cancel()
        self.run()

    def run(self) -> None:
        request = lines, settings, pulse = self._lines, self.settings.settings, self._pulse
        earlier, line = self.shown if self.shown and self.shown.request == request else None, self.line.value

        def work(task: Task, backend: str) -> Shown:
            if earlier:
                return earlier._replace(trace=Trace.of(earlier.trace.echoes, line))
            source, own = (lines, settings) if lines else rf_lines.simulate(settings, pulse)
            echoes = find_echoes(source, own, pulse, backend=backend, progress=task.progress)
            return Shown(request, Trace.of(echoes, line), get_backend(echoes.backend).device_name())

        if self.started:
            self.runner.request(work)

    def export(self) -> Export | None:
        write = functools.partial(exports.write_echoes, inputs=[self._pulse_path])
        return self.shown and Export(
            "reflectors", exports.TABLES, functools.partial(write, echoes=self.shown.trace.echoes)
        )

    def step(self, count: int) -> None:
        self.line.move_by(count)

    def zoomable(self) -> list[Any]:
        return [self.view.part]

    def _open(self, path: Path) -> None:
        self.files.open(path.name, lambda _: self.read(read_arrays(path)), self.take)

    def _take_settings(self, settings: EchoSettings) -> None:
        turned, self._lines_in = settings.lines_in != self._lines_in, settings.lines_in
        if turned and (arrays := self._arrays):
            self.files.open(arrays.path.name, lambda _: self.read(arrays), self.take)
        else:
            self.run()

    def _toggle_pulse(self) -> None:
        def read(path: Path) -> None:
            self.files.open(
                path.name,
                lambda _: rf_lines.pulse_from(read_arrays(path)),
                lambda pulse: self._use_pulse(pulse, path),
            )

        if self._pulse is None:
            self.files.choose_input("Open a pulse", read, (ALL_FILES, ARRAYS))
        else:
            self._use_pulse(None, None)

    def _use_pulse(self, pulse: Pulse | None, path: Path | None) -> None:
        self._pulse, self._pulse_path = pulse, path
        self._shape.setEnabled(pulse is None)
        self.pulse_button.setText("Load a Recorded Pulse…" if pulse is None else "Remove the Recorded Pulse")
        self.run()

    def _show(self, shown: Shown) -> None:
        self.shown, echoes = shown, shown.trace.echoes
        self.view.show_trace(shown.trace)
        for name, value in (
            ("sampling_rate", echoes.rate),
            ("frequency", echoes.frequency),
            ("bandwidth", echoes.bandwidth),
        ):
            if value:
                self.controls[name].suggest(value)
        samples, lines = echoes.lines.values.shape
        width = f"the pulse is {echoes.depth(echoes.pulse.width):.2g} mm long at −6 dB"
        self.describe(f"{f'{lines:,} lines of ' * (lines > 1)}{samples:,} samples · {width}", shown.device)
