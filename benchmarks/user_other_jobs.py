"""The soak's jobs on the Spectrum and OMP tabs, and in every tab's dialogs."""

from user_driver import idle
from user_jobs import Job, Jobs, variants

from echolume.app.tab_list import TABS
from echolume.app.widgets.settings_form import SettingsModel


class OtherJobs(Jobs):
    def turns(self) -> dict[Job, int]:
        return {
            self.edit_spectrum: 1,
            self.recover_signals: 1,
            self.restore_picture: 1,
            self.separate_echoes: 1,
            self.open_dialogs: 1,
        }

    def edit_spectrum(self, turn: int) -> None:
        ui = self._ui
        tab = self._spectrum
        self.open("spectrum", "spectrum")
        for _ in variants(tab.session.settings):
            ui.finish()
        tab.opening.open_example()
        ui.finish()
        tab.editor.sum_region(100, 140)
        tab.opening.use_overlay(tab.session.request.spectrum)
        tab.view.restyle(nuclide="Am-241")
        ui.trigger("Show the Activities", "Show the Nuclides")
        ui.finish()
        tab.session.select(0)
        ui.trigger("Delete the Peak")
        ui.finish()
        for what in ("Peaks", "Curves", "Nuclides", "Regions", "Spectrum", "View", "View as SVG"):
            if ui.command(f"Save {what}…"):
                ui.trigger(f"Save {what}…")
                ui.save()
        ui.trigger("Undo", "Undo", "Remove the Overlay")

    def recover_signals(self, turn: int) -> None:
        job = self._omp.signals
        for kind in ("complex batch", "complex problem", "problem"):
            self._ui.window.show_tab("omp").show_job(job)
            self.open("omp", kind)
            for _ in variants(job.stop):
                self._ui.finish()
        job.open_example()
        job.draw_map()
        self._ui.finish()
        self._vary_and_save(job.problem)

    def restore_picture(self, turn: int) -> None:
        self._ui.window.show_tab("omp").show_job(self._omp.images)
        self.open("omp", "picture")
        self._vary_and_save(self._omp.images.settings)

    def separate_echoes(self, turn: int) -> None:
        self._ui.window.show_tab("omp").show_job(self._omp.rf)
        self.open("omp", "lines")
        self._omp.rf.open_example()
        self._vary_and_save(self._omp.rf.settings)

    def open_dialogs(self, turn: int) -> None:
        """Every command that asks something, on every tab. Nothing is answered."""
        self._freeze("cine")
        for name in TABS:
            self._ui.window.show_tab(name)
            for command in self._ui.commands():
                if command.text().endswith(("…", "Mouse", "Echolume")):
                    command.trigger()
                    idle()
                    self._ui.close_dialogs()

    def _vary_and_save(self, model: SettingsModel) -> None:
        for _ in variants(model):
            self._ui.finish()
        self._ui.finish()
        for command in ("Save…", "Save View…"):
            self._ui.trigger(command)
            self._ui.save()
