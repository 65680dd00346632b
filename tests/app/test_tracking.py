"""Poses in the window: saving them, and receiving, recording and serving a tracked stream."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from echolume import read_clip
from echolume.app.ultrasound.live.dialogs import ServeDialog
from echolume.app.ultrasound.save.save_dialog import SaveDialog
from echolume.live import IgtlStream
from support.live_rig import STALE, Rig
from support.scanner import Scanner, image
from support.tracked import COUNT, FRAMES, POSES, PROBE, REFERENCE, SPACING, STAMPS, write_config, write_sweep


def test_a_range_of_a_sweep_is_saved_with_its_poses(app, tmp_path):
    app.open(write_sweep(tmp_path / "sweep.igs.mha"))
    app.press("Ctrl+S")
    dialog = app.dialog(SaveDialog)
    dialog.output.crop.setChecked(True)
    assert dialog.poses_note.isVisible() and not dialog.first.isVisible()
    dialog.frames.setCurrentText("A range of frames")
    dialog.first.setValue(2)
    dialog.last.setValue(5)
    dialog.output.format.setCurrentText("Slicer sequence")
    assert not (dialog.poses_note.isVisible() or dialog.output.crop.isEnabled())
    assert dialog.offered_name() == "sweep_frames2-5_despeckled.seq.nrrd"
    dialog.save.click()
    app.choose_file(tmp_path / "part")
    app.wait_until((tmp_path / "part.seq.nrrd").exists)
    saved = read_clip(tmp_path / "part.seq.nrrd", config=write_config(tmp_path / "plus.xml"))
    assert_allclose(saved.poses, POSES[1:5])
    assert 0 < np.std(saved[0]) < np.std(FRAMES[1])


def test_a_stream_is_calibrated_from_the_menu_and_frozen_with_its_poses(app, tmp_path, monkeypatch):
    pyigtl = pytest.importorskip("pyigtl")
    monkeypatch.setattr(STALE, 1e9)
    (tmp_path / "empty.xml").write_text("<PlusConfiguration/>")
    with contextlib.closing(Scanner()) as scanner:
        rig = Rig(app, scanner)
        rig.connect()
        app.trigger("Probe Calibration…")
        app.choose_file(tmp_path / "empty.xml")
        app.wait_until(lambda: "empty.xml: it has no transforms" in app.error())
        app.trigger("Probe Calibration…")
        app.choose_file(write_config(tmp_path / "plus.xml"))
        app.wait_until(lambda: app.session.stream.calibration)
        for index, stamp in enumerate(STAMPS):
            named = {"ProbeToTracker": PROBE[index], "ReferenceToTracker": REFERENCE[index]}
            moves = [pyigtl.TransformMessage(it, stamp, name).pack() for name, it in named.items()]
            scanner.send(image(FRAMES[index], stamp=stamp), *moves)
        app.wait_until(lambda: getattr(rig.shown_frame(), "timestamp", 0) == STAMPS[-1])
        assert_allclose(rig.shown_frame().tracked_pose, POSES[-1], atol=1e-4)
        app.session.toggle_freeze()
        assert_allclose(app.session.clip.poses, POSES, atol=1e-4)
        assert_allclose(app.session.clip.spacing, SPACING, rtol=1e-5)


def test_a_played_sweep_is_served_with_its_poses(app, tmp_path):
    app.open(write_sweep(tmp_path / "sweep.igs.mha", ImageToReference=POSES))
    with contextlib.closing(Scanner()) as placeholder:
        port = placeholder.port
    app.tab.live.serving.action.trigger()
    dialog = app.dialog(ServeDialog)
    dialog.port.setValue(port)
    dialog.accept()
    frames = []
    with IgtlStream(f"igtl://127.0.0.1:{app.tab.live.serving.relay.server.port}") as stream:
        stream.listen(frames.append)
        app.wait_until(lambda: len(frames) >= COUNT)
    for frame in frames:
        nearest = np.argmin([np.abs(frame.pixels - pixels.astype(float)).mean() for pixels in FRAMES])
        assert_allclose(frame.tracked_pose, POSES[nearest], atol=1e-4)
