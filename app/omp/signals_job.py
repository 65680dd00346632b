"""The Signals job: recovering a sparse signal from its measurements."""

from typing import NamedTuple

import numpy as np

from echolume.app.omp.coefficient_table import CoefficientTable
from echolume.app.omp.fit_view import PART
from echolume.app.omp.job import ARRAY_FILES, Export, Job, Scrubber
from echolume.app.omp.plots import FOUND
from echolume.app.omp.signals_view import SignalsView
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.layout import even_row, heading, note
from echolume.app.widgets.settings_form import ChoiceControl, SettingsModel
from echolume.backends import get_backend
from echolume.errors import InputError
from echolume.formats.matrices.arrays import DICTIONARY_NAMES, MEASUREMENT_NAMES, Arrays, read_arrays
from echolume.reconstruction.exports import TABLE_SUFFIXES, write_map, write_reconstruction
from echolume.reconstruction.problems import GENERATED_NAME, Problem, make_problem, problem_from
from echolume.reconstruction.settings import ProblemSettings, StopSettings
from echolume.reconstruction.signals import MAP_CELLS, Reconstruction, Steps, map_settings, phase_map, recover
from echolume.sparse.doubts import Doubt

_ROLES = {"dictionary": DICTIONARY_NAMES, "measurements": MEASUREMENT_NAMES}
_LONGEST_NAME = 200


class SignalResult(NamedTuple):
    source: Problem | ProblemSettings
    stop: StopSettings
    reconstruction: Reconstruction
    device: str
    signal: int
    steps: Steps
    doubts: list[Doubt]


class ProblemFiles(NamedTuple):
    arrays: dict[str, Arrays]  # The files so far, by role.
    problem: Problem | None
    mismatch: str = ""  # Why two files make no problem.


class SignalsJob(Job):
    title = "&Signals"
    example_title = "Sparse &Signal"
    view: SignalsView

    def __init__(self, tab: Tab, backend: str, view: SignalsView) -> None:
        super().__init__(tab, backend)
        self.view = view
        self.scrubber = self.view.step
        self.zoomable = [self.view.coefficients, self.view.signal, self.view.fit.curves]
        self.map_runner = tab.threads.runner("omp", backend)
        self.runners.append(self.map_runner)
        self.problem = SettingsModel(self, ProblemSettings())
        self.stop = SettingsModel(self, StopSettings())
        self.shown: SignalResult | None = None
        self.success: np.ndarray | None = None  # The phase map.
        self._map_settings: ProblemSettings | None = None
        self._arrays: dict[str, Arrays] = {}
        self._loaded: Problem | None = None
        self.signal = Scrubber("Signal")
        self._file_names = note()
        self._file_names.hide()
        self._generator = self.form(self.problem, "m", "n", "k", "noise", "seed", "matrix", "basis")
        self.signal_name = note()
        self.part = ChoiceControl(PART)
        self.warning = note()
        self.warning.setStyleSheet(f"color: {FOUND};")
        self.table = CoefficientTable()
        self._own_data = (heading("COEFFICIENTS"), self.warning, self.table)
        map_tip = "Tries 12,800 problems with this matrix, basis and noise."
        sources = even_row(
            self.button("Generate", "Make a random problem.", self.open_example),
            self.button("Dictionary…", "One atom per column.", lambda: self._choose("dictionary")),
            self.button("Measurements…", "One signal per column.", lambda: self._choose("measurements")),
        )
        groups = (
            (
                heading("PROBLEM"),
                sources,
                self._file_names,
                self._generator,
                self.signal,
                self.signal_name,
                self.part,
            ),
            (heading("PURSUIT"), self.form(self.stop, "sparsity", "tolerance", "until_noise", "nonnegative")),
            self._own_data,
            (self.button("Draw the Phase Map", map_tip, self.draw_map),),
        )
        self.panel.fill(groups, growing=(self.table,))
        self._clear_fit(None)
        for signal in (self.problem.changed, self.stop.changed, self.signal.moved):
            signal.connect(lambda _: self.run())
        self.problem.changed.connect(self._update_map)
        self.runner.produced.connect(self._show)
        self.map_runner.produced.connect(self._show_map)
        self.view.step_shown.connect(self._fill_table)
        self.part.changed.connect(self.view.fit.show_part)
        self.view.map.picked.connect(self._try_problem)

    def open_example(self) -> None:
        self._set_arrays({})
        self._set_problem(None)

    def read(self, arrays: Arrays, role: str | None = None) -> ProblemFiles:
        """Add a file to those that are open. This runs off the GUI thread.

        Without a `role`, the arrays' names decide; failing those, the measurements are a single column, or
        what follows a dictionary.
        """
        roles = [name for name, names in _ROLES.items() if arrays.called(names) is not None]
        if len(roles) < 2:
            role = role or next(iter(roles), None)
            matrix = arrays.only(_ROLES[role or "dictionary"], role or "dictionary")
            awaited = self._arrays.keys() == {"dictionary"}
            roles = [role or ("measurements" if awaited or 1 in matrix.shape else "dictionary")]
        files = self._arrays | dict.fromkeys(roles, arrays)
        if len(files) < 2:
            return ProblemFiles(files, None)
        try:
            return ProblemFiles(files, problem_from(files["dictionary"], files["measurements"]))
        except InputError as error:
            if len(roles) == 2:
                raise
            return ProblemFiles(files, None, str(error))

    def load(self, files: ProblemFiles) -> None:
        """Use these files. One that does not fit the other is kept, since the other may be replaced next."""
        self._set_arrays(files.arrays)
        if files.problem:
            self._set_problem(files.problem)
        elif files.mismatch:
            self.banner.show_error(files.mismatch)
        else:
            (wanted,) = _ROLES.keys() - files.arrays.keys()
            self.banner.show_notice(f"Now open the {wanted}.")

    def run(self) -> None:
        source = self._loaded or self.problem.settings
        stop = self.stop.settings
        index = self.signal.value
        earlier = self.shown if self.shown and self.shown.source == source else None

        def result(found: Reconstruction, device: str) -> SignalResult:
            return SignalResult(source, stop, found, device, index, found.steps(index), found.doubts([index]))

        def work(task: Task, backend: str) -> SignalResult:
            if earlier and earlier.stop == stop:
                return result(earlier.reconstruction, earlier.device)
            problem = earlier.reconstruction.problem if earlier else source
            if isinstance(problem, ProblemSettings):
                problem = make_problem(problem)
            found = recover(problem, stop, backend=backend, progress=task.progress)
            return result(found, get_backend(found.backend).device_name())

        self.runner.request(work)

    def draw_map(self) -> None:
        settings = map_settings(self.problem.settings)
        self._map_settings = settings

        def work(task: Task, backend: str) -> np.ndarray:
            for done, success in enumerate(phase_map(settings, backend), 1):
                task.post(self.map_runner.produced.emit, success)
                task.progress(done, MAP_CELLS)
            return success

        self.map_runner.request(work, at_once=True)

    def export(self) -> Export | None:
        if self.shown is None:
            return None
        found = self.shown.reconstruction
        return Export("recovered", TABLE_SUFFIXES, lambda path: write_reconstruction(path, found))

    def export_map(self) -> Export | None:
        if (success := self.success) is None:
            return None
        return Export("map", TABLE_SUFFIXES, lambda path: write_map(path, success))

    def _choose(self, role: str) -> None:
        title = f"Open the {role}"
        self.choose_file(title, ARRAY_FILES, lambda path: self.read(read_arrays(path), role), self.load)

    def _set_arrays(self, arrays: dict[str, Arrays]) -> None:
        self._arrays = arrays
        names = {role: arrays[role].path.name if role in arrays else "none yet" for role in _ROLES}
        self._file_names.setText("\n".join(f"{role.title()}: {name}" for role, name in names.items()))
        self._file_names.setVisible(bool(arrays))

    def _set_problem(self, problem: Problem | None) -> None:
        """Switch to a problem from files, or to a generated one."""
        self._loaded = problem
        self.shown = None
        self._generator.setVisible(problem is None)
        self._clear_fit(problem)
        self.signal.reset(problem.signals.shape[1] if problem else 1)
        if problem:
            self.set_source(problem.name, problem.files[0], problem.notices)
        else:
            self.set_source(GENERATED_NAME)
        self.run()

    def _show(self, result: SignalResult) -> None:
        old_notices = self.shown.reconstruction.problem.notices if self.shown else ()
        self.shown = result
        problem = result.reconstruction.problem
        steps = result.steps
        m, n = problem.dictionary.shape
        atoms = len(steps.support)
        k = atoms if steps.truth is None else np.count_nonzero(steps.truth)
        self.view.show_steps(steps, problem)
        self.warning.setText(result.reconstruction.warning(result.doubts))
        self.warning.setVisible(bool(result.doubts))
        name = problem.signal_names[result.signal] if problem.signal_names else ""
        self.signal_name.setText(name[:_LONGEST_NAME])
        self.signal_name.setVisible(bool(name))
        self.view.map.marker.setData([m / n], [k / m])
        self.suggest(sparsity=max(atoms, 1), tolerance=float(f"{steps.residuals[-1]:.3g}"))
        if not problem.files and problem.notices != old_notices:
            self.banner.hide()
            for notice in problem.notices:
                self.banner.show_notice(notice)
        dtype = result.reconstruction.code.values.dtype
        self.set_status(f"{m:,} × {n:,} · {dtype} · {atoms:,} atoms", result.device)

    def _clear_fit(self, problem: Problem | None) -> None:
        """Show the controls that this problem from files needs, with nothing in them yet."""
        for widget in self._own_data:
            widget.setVisible(problem is not None)
        self.part.setVisible(problem is not None and problem.is_complex)
        self.warning.hide()
        self.signal_name.hide()
        self.table.clear()

    def _fill_table(self, step: int) -> None:
        if (shown := self.shown) and shown.reconstruction.problem.files:
            self.table.show_step(shown.reconstruction.problem, shown.steps, step, shown.doubts)

    def _update_map(self, settings: ProblemSettings) -> None:
        """Draw the map again, if there is one and a setting that it depends on has changed."""
        if self._map_settings and map_settings(settings) != self._map_settings:
            self._show_map(None)
            self.draw_map()

    def _show_map(self, success: np.ndarray | None) -> None:
        self.success = success
        self.view.show_map(success)

    def _try_problem(self, m_over_n: float, k_over_m: float) -> None:
        if self._loaded is None:
            m = min(max(round(m_over_n * self.problem.settings.n), 1), 16_384)
            self.problem.change(m=m, k=max(round(k_over_m * m), 1))
