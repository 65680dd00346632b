"""The soak's jobs on the Ultrasound tab."""

import itertools

from user_driver import idle, wait_for
from user_jobs import Job, Jobs, choose, pick, variants

from echolume.app.ultrasound.review.review_dialog import ReviewDialog
from echolume.parameters import parameters_of


class UltrasoundJobs(Jobs):
    def turns(self) -> dict[Job, int]:
        return {
            self.filter_clip: 7,
            self.view_clip: 1,
            self.save_clip: 10,
            self.run_batch: 1,
            self.save_figure: 3,
            self.compare_study: 1,
            self.deidentify: 1,
            self.use_pacs: 1,
            self.convert_lines: 1,
        }

    def filter_clip(self, turn: int) -> None:
        tab = self._ultrasound
        self._freeze(pick(("clip", "cine", "picture", "colour", "tinted", "floats", "doubles"), turn))
        model = tab.panel.filter
        usual = model.settings
        for method in parameters_of(usual)["method"].options:
            model.change(method=method, persistence=0.3, sharpen=0.3, fill=0.3, blend=0.2)
            self._wait_for_picture()
            for _ in variants(model):
                self._wait_for_picture()
        model.set_settings(usual)

    def view_clip(self, turn: int) -> None:
        """Each of these views has a shader of its own."""
        view = self._ultrasound.view
        self._freeze("cine")
        for _ in range(2):
            self._ui.trigger("Show Tissue Mask")
            for mode, zoom in itertools.product(("Difference", "Filtered"), (0.3, 2)):
                self._ui.trigger(mode)
                view.set_zoom(zoom)
                idle(300)
        view.fit()

    def save_clip(self, turn: int) -> None:
        self._freeze("clip")
        self._ui.trigger("Save…")
        dialog = self._ui.dialog()
        choose(dialog.output.format, turn)
        dialog.output.deidentify.setChecked(False)
        dialog.accept()
        self._ui.save()

    def run_batch(self, turn: int) -> None:
        self._freeze("clip")
        self._ui.trigger("Batch…")
        batch = self._ultrasound.saving.batch
        batch.set_inputs([self._inputs["clip"], self._inputs["picture"]])
        batch.folder.setText(str(self._ui.new_path("batch")))
        batch.output.deidentify.setChecked(False)
        batch.start.click()
        self._ui.finish()

    def save_figure(self, turn: int) -> None:
        self._freeze("clip")
        self._ui.trigger("Figure or Movie…")
        dialog = self._ui.dialog()
        choose(dialog.form.choices["format"], turn)
        choose(dialog.form.choices["size"], 2)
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
        for _ in variants(self._ultrasound.lines.model):
            idle(100)
        self._ultrasound.lines.model.change(gain=turn % 12)
        self._wait_for_picture()

    def show_clip(self) -> None:
        self._freeze("clip")

    def _select_study(self) -> None:
        self.open("ultrasound", "study")
        self._ultrasound.browsing.panel.search.clear()
        self._ultrasound.browsing.panel.apply_search()
        self._ultrasound.browsing.panel.tree.selectAll()
