"""A full disk and a closed folder, for everything that the window writes. No path here is plain ASCII."""

import contextlib
import errno
import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QMessageBox

from echolume import despeckle_file
from echolume.app.widgets.banner import Banner
from support.frames import speckled, stack
from support.measuring import Measurer
from support.outputs import frames_of, in_memory, tree
from support.scanner import FedStream, room_for

ODD = "Иванов И 超声 é"
SAVES = {
    "ultrasound": {
        "Save…": (".dcm", ".tif", ".png", ".npy", ".mp4"),
        "Save View…": (".png",),
        "Save Settings…": (".json",),
        "Export as CSV…": (".csv",),
    },
    "volume": {
        "Save…": (".nii.gz", ".nii", ".nrrd", ".mha", ".mrc", ".tif", ".npy"),
        "Save View…": (".png",),
    },
    "spectrum": {
        "Save Peaks…": (".csv",),
        "Save Curves…": (".csv",),
        "Save Nuclides…": (".csv",),
        "Save Spectrum…": (".n42", ".spe"),
        "Save View…": (".png",),
        "Save View as SVG…": (".svg",),
        "Save Settings…": (".json",),
        "Save Calibration…": (".json",),
    },
    "omp": {"Save…": (".csv", ".npz", ".mat", ".npy"), "Save View…": (".png",)},
}
LIBRARIES = {".mp4": "av", ".nrrd": "nrrd", ".mrc": "mrcfile", ".nii": "nibabel", ".nii.gz": "nibabel"}


@contextlib.contextmanager
def closed(folder):
    """Nothing can be made in it. Its permissions would not stop root."""

    def mkdir(path, *rest, make=os.mkdir):
        if folder in Path(path).parents:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
        make(path, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "mkdir", mkdir)
        yield


def fail_then_save(desk, command, folder, ending):
    """Over an earlier file: without room, without the right, and then with both."""
    mishaps = [(room_for(64), ("too large", "full"))]
    if not folder.exists():  # A closed folder stops a save before its format matters.
        mishaps.append((closed(folder), ("Permission denied",)))
        folder.mkdir()
    path = folder / f"{ODD}{ending}"
    path.write_bytes(b"earlier")
    before = tree(folder)
    for mishap, cause in mishaps:
        with mishap:
            desk.save(path, command)
        message = desk.said("error")
        assert f"{path}: it cannot be written" in message and any(it in message for it in cause), (
            command,
            message,
        )
        assert path.read_bytes() == b"earlier" and tree(folder) == before
    desk.save(path, command)
    assert not desk.said("error") and path.name in desk.said()
    assert path.stat().st_size > 64
    return path


def test_every_save_fails_clearly_keeps_the_earlier_file_and_can_be_made_again(make_desk, tab_name, tmp_path):
    desk, home = make_desk(tab_name), tmp_path / ODD
    home.mkdir()
    desk.open(desk.write(home / f"{ODD} in", 1))
    if desk.name == "ultrasound":
        Measurer(desk.ui).draw("D", (10, 10), (60, 10))
        desk.ui.wait_until(lambda: not desk.tab.keeping.keeper.busy)  # The full disk is meant for the save.
    elif desk.name == "spectrum":
        for channel in desk.lines(1)[:2]:
            desk.tab.calibrator.pick(channel)
            desk.wait()
            desk.tab.calibrator.assign(str(2 * channel))
        desk.wait()
    for number, (command, endings) in enumerate(SAVES[desk.name].items()):
        for ending in endings:
            if importlib.util.find_spec(LIBRARIES.get(ending, "os")):
                path = fail_then_save(desk, command, home / f"out {number}", ending)
                if command == desk.saving and ending in (desk.ending, ".dcm", ".nii.gz", ".nrrd", ".tif"):
                    desk.assert_saved(path, 1)
    if desk.name == "ultrasound":
        desk.ui.press("L")  # The measurement would cover the picture.
    desk.assert_shows(1)
    assert not desk.tab.unfinished_work()


def test_the_other_omp_results_too(make_desk, tmp_path):
    desk = make_desk("omp")
    desk.tab.signals.problem.change(m=20, n=40, k=2)
    desk.tab.signals.draw_map()
    desk.ui.wait_until(lambda: desk.tab.signals.success is not None)
    desk.tab.signals.map_runner.cancel()
    desk.wait()
    fail_then_save(desk, "Save the Phase Map…", tmp_path / "map", ".csv")
    Image.fromarray(speckled((40, 48))).save(tmp_path / "picture.png")
    desk.open(tmp_path / "picture.png")
    for ending in (".png", ".tif"):
        fail_then_save(desk, "Save…", tmp_path / "pictures", ending)
    desk.tab.show_job(desk.tab.rf)
    desk.wait()
    fail_then_save(desk, "Save…", tmp_path / "lines", ".csv")


def test_a_failure_outlasts_the_next_file_and_is_told_before_quitting_if_out_of_sight(desk, tmp_path):
    with closed(tmp_path):
        desk.save(tmp_path / f"result{desk.ending}")
    desk.open(desk.write(tmp_path / "second", 1))
    assert "result" in desk.said("error")
    desk.assert_shows(1)
    desk.window.show_tab("ultrasound" if desk.name != "ultrasound" else "spectrum")
    assert not desk.window.close()
    box = desk.ui.dialog(QMessageBox)
    assert "it cannot be written" in box.text()
    box.reject()
    desk.window.show_tab(desk.name)
    (banner,) = (it for it in desk.window.findChildren(Banner) if it.save_failures)
    banner.button.click()
    assert not desk.said("error") and desk.window.close()


def test_a_recording_into_a_folder_that_is_gone_says_so_and_works_in_another(make_desk, tmp_path):
    desk, stream, frames = make_desk("ultrasound"), FedStream(), stack(3)
    live, gone = desk.tab.live, desk.write(tmp_path / "no folder", 0) / "recordings"
    live.open_stream(stream)
    live.workspace.tab.preferences.set("live/recordings", str(gone))
    desk.ui.trigger("Record")
    stream.feed(frames[0])
    desk.ui.wait_until(lambda: "Recordings Folder" in desk.said("error"))
    assert str(gone) in desk.said("error") and live.recording.recorder is None
    (tmp_path / ODD).mkdir()
    desk.ui.trigger("Recordings Folder…")
    desk.ui.choose_file(tmp_path / ODD)
    desk.ui.trigger("Record")
    for pixels in frames:
        stream.feed(pixels)
    desk.ui.trigger("Stop Recording")
    desk.ui.wait_until(lambda: "Recorded 3 frames" in desk.said("notice"))
    np.testing.assert_array_equal(frames_of(next((tmp_path / ODD).glob("*.mhd"))), frames)


def test_a_batch_on_a_full_disk_names_each_file_and_finishes_when_started_again(make_desk, tmp_path):
    desk, out = make_desk("ultrasound"), tmp_path / ODD
    desk.ui.trigger("Batch…")
    dialog = desk.tab.saving.batch
    dialog.add([desk.write(tmp_path / f"{ODD} {seed}", seed) for seed in range(2)])
    dialog.folder.setText(str(out))
    dialog.output.format.setCurrentText("TIFF")
    (saved,) = despeckle_file(in_memory(stack(1)), out / f"{ODD} 0.tif", preset="classic").paths
    earlier = saved.read_bytes()
    for mishap in (room_for(64), closed(out)):
        with mishap:
            dialog.start.click()
            desk.wait()
        assert dialog.summary.text().startswith("Finished: 2 failed.")
        assert [path.read_bytes() for path in out.iterdir()] == [earlier]
    dialog.start.click()
    desk.wait()
    for seed in range(2):
        desk.assert_saved(out / f"{ODD} {seed}.tif", seed)
