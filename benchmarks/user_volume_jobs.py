"""The soak's jobs on the Volume tab."""

from user_driver import wait_for
from user_jobs import Job, Jobs, choose, variants

from echolume.app.volume.segments.model import Masking
from echolume.volume_view.appearance import MODES


class VolumeJobs(Jobs):
    def turns(self) -> dict[Job, int]:
        return {
            self.build_sweep: 1,
            self.smooth_volume: 1,
            self.save_volume: 8,
            self.segment: 1,
            self.export_segments: 4,
            self.measure_and_crop: 1,
            self.save_view: 3,
        }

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
        for _ in variants(self._volume.session.settings):
            self._volume.session.seek(2)
            self._wait_for_volume()
        for command in ("Side by Side", "Difference", "Split", "Smoothed"):
            self._ui.trigger(command)
            self._wait_for_volume()

    def save_volume(self, turn: int) -> None:
        self.show_volume()
        self._ui.trigger("Save…")
        dialog = self._ui.dialog()
        choose(dialog.formats, turn)
        dialog.accept()
        self._ui.save()

    def segment(self, turn: int) -> None:
        ui = self._ui
        self._grow_segment("noisy volume")  # It is blurred first.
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
                choose(next(iter(choices.values())), turn)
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
        choose(dialog.form.choices["format"], turn)
        for name, value in (("width", 320), ("height", 240), ("seconds", 1)):
            dialog.form.numbers[name].setValue(value)
        self._ui.finish()
        dialog.accept()
        self._ui.save()

    def show_volume(self, kind: str = "volume") -> None:
        self.open("volume", kind)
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

    def _grow_segment(self, kind: str = "volume") -> None:
        self.show_volume(kind)
        self._volume.slices.set_cursor((24, 24, 24))
        self._ui.type(self._volume.grid.slices[0], "Esc", "Esc", "Q", "Return")
        self._ui.finish()
        assert self._volume.segmenting.model.segmentation, "no segment was grown"
