"""The first job: recovering a sparse signal from its measurements."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from echolume.app.files import ALL_FILES
from echolume.app.omp.job import ARRAYS, Export, Job
from echolume.app.omp.scrubber import Scrubber
from echolume.app.omp.signals_view import SignalsView
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.widgets.layout import even_row, heading, note
from echolume.app.widgets.settings_form import SettingsModel
from echolume.backends import get_backend
from echolume.errors import InputError
from echolume.formats.matrices.arrays import DICTIONARY_NAMES, MEASUREMENT_NAMES, Arrays, read_arrays
from echolume.reconstruction import exports
from echolume.reconstruction.problems import Problem, make_problem, problem_from
from echolume.reconstruction.settings import ProblemSettings, StopSettings
from echolume.reconstruction.signals import CELLS, Reconstruction, Steps, draw_map, map_settings, recover

_ROLES = {"dictionary": DICTIONARY_NAMES, "measurements": MEASUREMENT_NAMES}


class Shown(NamedTuple):
    source: Problem | ProblemSettings
    stop: StopSettings
    reconstruction: Reconstruction
    steps: Steps
    device: str


class Loaded(NamedTuple):
    """The files so far, by role. Without a `problem`, `mismatch` may say why."""

    arrays: dict[str, Arrays]
    problem: Problem | None
    mismatch: str = ""


class SignalsJob(Job):
    title = "&Signals"
    view: SignalsView

    def __init__(self, tab: Tab, backend: str) -> None:
        super().__init__(tab, backend)
        self.view = SignalsView()
        self.map_runner = tab.threads.runner("omp", backend)
        self.runners.append(self.map_runner)
        self.problem, self.stop = SettingsModel(self, ProblemSettings()), SettingsModel(self, StopSettings())
        self.shown: Shown | None = None
        self.success: np.ndarray | None = None
        self._mapped: ProblemSettings | None = None
        self._arrays: dict[str, Arrays] = {}
        self._loaded: Problem | None = None
        self.signal, self._sources = Scrubber("Signal"), note()
        self._generator = self.form(self.problem, "m", "n", "k", "noise", "seed", "matrix", "basis")
        self.map_button = self.button(
            "Draw the Phase Map", "Tries 12,800 problems with this matrix, basis and noise.", self.draw_map
        )
        sources = (
            self.button("Generate", "Make a random problem.", self.open_example),
            self.button("Dictionary…", "An atom to a column.", functools.partial(self._choose, "dictionary")),
            self.button(
                "Measurements…", "A signal to a column.", functools.partial(self._choose, "measurements")
            ),
        )
        self._sources.hide()
        self.panel.fill(
            (
                (heading("PROBLEM"), even_row(*sources), self._sources, self._generator, self.signal),
                (heading("STOP"), self.form(self.stop, "sparsity", "tolerance")),
                (self.map_button,),
            ),
            growing=(),
        )
        for signal in (self.problem.changed, self.stop.changed, self.signal.moved):
            signal.connect(lambda _: self.run())
        self.problem.changed.connect(self._check_map)
        self.runner.produced.connect(self._show)
        self.map_runner.produced.connect(self._show_map)
        self.view.map.picked.connect(self._try_problem)

    def open_example(self) -> None:
        self._arrays = {}
        self._begin(None)

    def read(self, arrays: Arrays, role: str | None = None) -> Loaded:
        """Off the GUI thread. Without a `role`, the names tell; or else one column is the measurements."""
        roles = [name for name, names in _ROLES.items() if arrays.called(names) is not None]
        if len(roles) < 2:
            role = role or next(iter(roles), None)
            matrix = arrays.only(_ROLES[role or "dictionary"], role or "dictionary")
            roles = [role or ("measurements" if 1 in matrix.shape else "dictionary")]
        known = self._arrays | dict.fromkeys(roles, arrays)
        if len(known) < 2:
            return Loaded(known, None)
        try:
            return Loaded(known, problem_from(known["dictionary"], known["measurements"]))
        except InputError as error:
            if len(roles) == 2:
                raise
            return Loaded(known, None, str(error))

    def take(self, loaded: Loaded) -> None:
        """A file that does not fit the other is kept, since the other may be the next to change."""
        self._arrays = loaded.arrays
        if loaded.problem:
            self._begin(loaded.problem)
        elif loaded.mismatch:
            self.banner.show_error(loaded.mismatch)
        else:
            (wanted,) = _ROLES.keys() - loaded.arrays.keys()
            self.banner.show_notice(f"Now open the {wanted}.")
        self._list_sources()

    def run(self) -> None:
        source, stop, index = self._loaded or self.problem.settings, self.stop.settings, self.signal.value
        earlier = self.shown if self.shown and self.shown.source == source else None

        def work(task: Task, backend: str) -> Shown:
            problem = (
                earlier.reconstruction.problem
                if earlier
                else source
                if isinstance(source, Problem)
                else make_problem(source)
            )
            kept = earlier.reconstruction if earlier and earlier.stop == stop else None
            reconstruction = kept or recover(problem, stop, backend=backend, progress=task.progress)
            return Shown(
                source,
                stop,
                reconstruction,
                reconstruction.steps(index),
                get_backend(reconstruction.backend).device_name(),
            )

        self.runner.request(work)

    def draw_map(self) -> None:
        settings = self._mapped = map_settings(self.problem.settings)

        def work(task: Task, backend: str) -> np.ndarray:
            for done, success in enumerate(draw_map(settings, backend), 1):
                task.post(self.map_runner.produced.emit, success)
                task.progress(done, CELLS)
            return success

        self.map_runner.request(work, at_once=True)

    def export(self) -> Export | None:
        return self.shown and Export(
            "recovered",
            exports.TABLES,
            functools.partial(exports.write_reconstruction, reconstruction=self.shown.reconstruction),
        )

    def export_map(self) -> Export | None:
        if self.success is None:
            return None
        return Export("map", exports.TABLES, functools.partial(exports.write_map, success=self.success))

    def step(self, count: int) -> None:
        self.view.step.move_by(count)

    def zoomable(self) -> list[Any]:
        return [self.view.coefficients, self.view.signal]

    def _choose(self, role: str) -> None:
        def read(path: Path) -> None:
            self.files.open(path.name, lambda _: self.read(read_arrays(path), role), self.take)

        self.files.choose_input(f"Open the {role}", read, (ALL_FILES, ARRAYS))

    def _begin(self, problem: Problem | None) -> None:
        self._loaded, self.shown = problem, None
        self._generator.setVisible(problem is None)
        self.signal.offer(problem.signals.shape[1] if problem else 1, 0)
        self._list_sources()
        self.announce(
            *(problem.name, problem.files[0], problem.notices) if problem else ("Generated problem", None, ())
        )
        self.runner.cancel()
        self.run()

    def _list_sources(self) -> None:
        names = {
            role: self._arrays[role].path.name if role in self._arrays else "none yet" for role in _ROLES
        }
        self._sources.setText("\n".join(f"{role.title()}: {name}" for role, name in names.items()))
        self._sources.setVisible(bool(self._arrays))

    def _show(self, shown: Shown) -> None:
        problem, steps, earlier = shown.reconstruction.problem, shown.steps, self.shown
        self.shown, (m, n) = shown, problem.dictionary.shape
        self.view.show_steps(steps, problem.basis)
        self.view.map.mark(
            m / n, (len(steps.support) if steps.truth is None else np.count_nonzero(steps.truth)) / m
        )
        self.controls["sparsity"].suggest(max(len(steps.support), 1))
        self.controls["tolerance"].suggest(float(f"{steps.residuals[-1]:.3g}"))
        if not problem.files and problem.notices != (
            earlier.reconstruction.problem.notices if earlier else ()
        ):
            self.banner.hide()
            for notice in problem.notices:
                self.banner.show_notice(notice)
        self.describe(
            f"{m:,} × {n:,} · {shown.reconstruction.code.values.dtype} · {len(steps.support):,} atoms",
            shown.device,
        )

    def _check_map(self, settings: ProblemSettings) -> None:
        """A map that is on show follows the settings."""
        if self._mapped and map_settings(settings) != self._mapped:
            self._show_map(None)
            self.draw_map()

    def _show_map(self, success: np.ndarray | None) -> None:
        self.success = success
        self.view.map.show_map(success)

    def _try_problem(self, across: float, up: float) -> None:
        if self._loaded is None:
            m = min(max(round(across * self.problem.settings.n), 1), 16_384)
            self.problem.change(m=m, k=max(round(up * m), 1))
