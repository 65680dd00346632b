"""Whole jobs that random clicks seldom finish. A job's `turn` chooses among formats and inputs."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from PySide6.QtWidgets import QComboBox, QMessageBox
from user_driver import Driver, idle, wait_for

from echolume.app.tab_list import TABS
from echolume.app.ultrasound.review.review_dialog import ReviewDialog
from echolume.app.volume.segments.model import Masking
from echolume.app.widgets.settings_form import SettingsModel
from echolume.errors import InputError
from echolume.parameters import Choice, Switch, parameters_of
from echolume.volume_view.appearance import MODES

Item = TypeVar("Item")


def _pick(items: Sequence[Item], turn: int) -> Item:
    return items[turn % len(items)]


def _choose(box: QComboBox, turn: int) -> None:
    rows = [row for row in range(box.count()) if box.model().item(row).isEnabled()]
    box.setCurrentIndex(_pick(rows, turn))


def _variants(model: SettingsModel) -> Iterator[None]:
    """Give a model each option of each list and each switch in turn, and then its settings back."""
    usual = model.settings
    for name, parameter in parameters_of(usual).items():
        options = parameter.options if isinstance(parameter, Choice) else ()
        for value in (True, False) if isinstance(parameter, Switch) else options:
            if value != getattr(usual, name):
                with contextlib.suppress(InputError):  # It does not go with the other settings.
                    model.set_settings(dataclasses.replace(usual, **{name: value}))
                    yield
    model.set_settings(usual)


class Jobs:
    """`all` has each job, with the number of turns after which it has used all its formats and kernels."""

    def __init__(self, driver: Driver, inputs: dict[str, Path]) -> None:
        self._ui = driver
        self._inputs = inputs
        self._ultrasound, self._volume, self._spectrum, self._omp = map(driver.window.tab, TABS)
        self.all: dict[Callable[[int], None], int] = {
            self.filter_clip: 3,
            self.save_clip: 10,
            self.save_figure: 3,
            self.compare_study: 1,
            self.deidentify: 1,
            self.use_pacs: 1,
            self.convert_lines: 1,
            self.build_sweep: 1,
            self.smooth_volume: 1,
            self.save_volume: 8,
            self.segment: 1,
            self.export_segments: 4,
            self.measure_and_crop: 1,
            self.save_view: 3,
            self.edit_spectrum: 1,
            self.recover_signals: 1,
            self.restore_picture: 1,
            self.separate_echoes: 1,
            self.open_dialogs: 1,
        }

    def open(self, name: str, kind: str) -> None:
        """Open an input on a tab. Work that it would replace is given up."""
        self._ui.window.show_tab(name).open_path(self._inputs[kind])
        self._ui.finish()
        self.agree()

    def agree(self) -> None:
        while box := self._ui.front_dialog(QMessageBox):
            roles = (QMessageBox.ButtonRole.DestructiveRole, QMessageBox.ButtonRole.AcceptRole)
            buttons = [it for role in roles for it in box.buttons() if box.buttonRole(it) == role]
            buttons[0].click() if buttons else box.reject()
            self._ui.finish()

    def filter_clip(self, turn: int) -> None:
        tab = self._ultrasound
        self._freeze(_pick(("clip", "cine", "picture"), turn))
        model = tab.panel.filter
        usual = model.settings
        for method in parameters_of(usual)["method"].options:
            model.change(method=method, persistence=0.3, sharpen=0.3, fill=0.3, blend=0.2)
            self._wait_for_picture()
            for _ in _variants(model):
                self._wait_for_picture()
        model.set_settings(usual)

    def save_clip(self, turn: int) -> None:
        self._freeze("clip")
        self._ui.trigger("Save…")
        dialog = self._ui.dialog()
        _choose(dialog.output.format, turn)
        dialog.output.deidentify.setChecked(False)
        dialog.accept()
        self._ui.save()

    def save_figure(self, turn: int) -> None:
        self._freeze("clip")
        self._ui.trigger("Figure or Movie…")
        dialog = self._ui.dialog()
        _choose(dialog.form.choices["format"], turn)
        _choose(dialog.form.choices["size"], 2)
        self._ui.finish()
        dialog.accept()
        self._ui.save()

    def compare_study(self, turn: int) -> None:
        """The measurements are kept, and come back with the clip."""
        ui = self._ui
        tab = self._ultrasound
        self.open("ultrasound", "study")
        self._freeze("cine")
        ui.type(tab.view, "Esc", "E", "Left", "Return", "Right", "Right", "Return")
        wait_for("the plot", lambda: tab.measuring.page.readout.plot, 60)
        ui.trigger("Curve of the Region")
        ui.finish()
        ui.close_dialogs()
        ui.type(tab.view, "D", "Up", "Return", "Down", "Down", "Return")
        ui.trigger("M-mode Along the Distance")
        ui.finish()
        ui.close_dialogs()
        for command in ("Export as CSV…", "Export as DICOM Report…"):
            ui.trigger(command)
            ui.save()
        self._freeze("still")
        tab.comparing.compare_with(self._inputs["cine"])
        ui.trigger("Swap Active Clip")
        ui.finish()
        ui.trigger("Close Comparison")
        self._freeze("cine")
        ui.trigger("Delete All")
        self.agree()

    def deidentify(self, turn: int) -> None:
        self._select_study()
        self._ui.trigger("De-identify…")
        batch = self._ultrasound.sharing.dialog
        batch.set_inputs([self._inputs["cine"], self._inputs["still"]])
        folder = self._ui.new_path("copies")
        batch.folder.setText(str(folder))
        batch.start.click()
        review = self._ui.dialog(ReviewDialog)
        wait_for("the review", lambda: review.preview)
        review.write.click()
        self._ui.finish()
        batch.close()
        assert any(folder.rglob("*")), "no de-identified copy was written"

    def use_pacs(self, turn: int) -> None:
        pacs = self._ultrasound.pacs
        self._select_study()
        self._ui.trigger("Send to PACS…")
        wait_for("the check of the files", pacs.send_dialog.send_button.isEnabled, 60)
        pacs.send_dialog.send_button.click()
        self._ui.finish()
        self.agree()
        self._ui.close_dialogs()
        self._ui.trigger("Get from PACS…")
        search = pacs.search_dialog
        self._ui.finish()
        search.search_button.click()
        self._ui.finish()
        search.results.topLevelItem(0).setSelected(True)
        folder = self._ui.new_path("got")
        search.folder.set_path(folder)
        search.get_button.click()
        self._ui.finish()
        assert any(folder.rglob("*")), "no file came from the archive"

    def convert_lines(self, turn: int) -> None:
        self._freeze("lines")
        for _ in _variants(self._ultrasound.lines.model):
            idle(100)
        self._ultrasound.lines.model.change(gain=turn % 12)
        self._wait_for_picture()

    def build_sweep(self, turn: int) -> None:
        self._freeze("sweep")
        self._ui.trigger("Send to Volume Tab")
        dialog = self._ui.dialog()
        self._ui.finish()
        dialog.confirm.click()
        self._ui.finish()
        self.agree()
        self._wait_for_volume()
        assert self._volume.session.volume.header.sweep_record, "no volume was made"

    def smooth_volume(self, turn: int) -> None:
        self.show_volume()
        self._show_every_mode()
        for _ in _variants(self._volume.session.settings):
            self._volume.session.seek(2)
            self._wait_for_volume()
        for command in ("Side by Side", "Difference", "Split", "Smoothed"):
            self._ui.trigger(command)
            self._wait_for_volume()

    def save_volume(self, turn: int) -> None:
        self.show_volume()
        self._ui.trigger("Save…")
        dialog = self._ui.dialog()
        _choose(dialog.formats, turn)
        dialog.accept()
        self._ui.save()

    def segment(self, turn: int) -> None:
        ui = self._ui
        self._grow_segment()
        for key in ("Shift+B", "Shift+W", "Shift+Q"):
            ui.type(self._volume.grid.slices[0], "Esc", key, "Return")
            ui.finish()
        ui.trigger("Undo", "Undo", "Redo", "New Segment")
        ui.type(self._volume.grid.slices[0], "Esc", "J")
        self._volume.segmenting.threshold.take_all.click()
        ui.finish()
        model = self._volume.segmenting.model
        for masking in reversed(Masking):
            model.change(masking=masking)
            self._show_every_mode()

    def export_segments(self, turn: int) -> None:
        self._grow_segment()
        for command in ("Save Segments as Mask…", "Save Surface…", "Save Segment Statistics…"):
            self._ui.trigger(command)
            dialog = self._ui.dialog()
            if choices := getattr(dialog, "choices", None):
                _choose(next(iter(choices.values())), turn)
                dialog.accept()
            self._ui.save()

    def measure_and_crop(self, turn: int) -> None:
        self._grow_segment()
        self._ui.type(self._volume.grid.slices[0], "Esc", "D", "Return", "Ctrl+Right", "Ctrl+Right", "Return")
        self._ui.trigger("Export as CSV…")
        self._ui.save()
        self._volume.view.appearance.change(crop=((0.2, 0.9),) * 3)
        for command in ("Crop the Data", "Restore What Was Cropped"):
            self._ui.trigger(command)
            self._wait_for_volume()

    def save_view(self, turn: int) -> None:
        self.show_volume()
        self._ui.trigger("Save View…")
        dialog = self._ui.dialog()
        _choose(dialog.form.choices["format"], turn)
        for name, value in (("width", 320), ("height", 240), ("seconds", 1)):
            dialog.form.numbers[name].setValue(value)
        self._ui.finish()
        dialog.accept()
        self._ui.save()

    def edit_spectrum(self, turn: int) -> None:
        ui = self._ui
        tab = self._spectrum
        self.open("spectrum", "spectrum")
        for _ in _variants(tab.session.settings):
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
        for kind in ("complex problem", "problem"):
            self._ui.window.show_tab("omp").show_job(job)
            self.open("omp", kind)
            for _ in _variants(job.stop):
                self._ui.finish()
        job.open_example()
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
        for _ in _variants(model):
            self._ui.finish()
        self._ui.finish()
        for command in ("Save…", "Save View…"):
            self._ui.trigger(command)
            self._ui.save()

    def _freeze(self, kind: str) -> None:
        tab = self._ultrasound
        self.open("ultrasound", kind)
        wait_for(f"the {kind}", lambda: tab.view.picture and tab.view.picture.frame.clip is tab.session.clip)
        tab.session.seek(0)
        self._wait_for_picture()

    def _wait_for_picture(self) -> None:
        tab = self._ultrasound
        wait_for("the filtered picture", lambda: tab.view.picture.settings == tab.panel.filter.settings)

    def _select_study(self) -> None:
        self.open("ultrasound", "study")
        self._ultrasound.browsing.panel.search.clear()
        self._ultrasound.browsing.panel.apply_search()
        self._ultrasound.browsing.panel.tree.selectAll()

    def show_volume(self) -> None:
        self.open("volume", "volume")
        self._ui.trigger("3D and Slices")
        self._ui.trigger_if_offered("Forget This Volume's Work…")
        self.agree()
        self._wait_for_volume()

    def _wait_for_volume(self) -> None:
        tab = self._volume
        self._ui.finish()
        wait_for(
            "the volume", lambda: not tab.session.working and (tab.view.settled or not tab.view.isVisible())
        )

    def _show_every_mode(self) -> None:
        for mode in reversed(MODES):
            self._volume.view.appearance.change(mode=mode)
            self._wait_for_volume()

    def _grow_segment(self) -> None:
        self.show_volume()
        self._volume.slices.set_cursor((24, 24, 24))
        self._ui.type(self._volume.grid.slices[0], "Esc", "Esc", "Q", "Return")
        self._ui.finish()
        assert self._volume.segmenting.model.segmentation, "no segment was grown"
