"""Live sources, driven through the window. Every port is one that the test opened."""

import contextlib
import socket
import subprocess
import sys
import weakref

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QMessageBox

from echolume import SpeckleSettings, read_clip
from echolume.app.ultrasound.live.dialogs import CaptureDialog, ConnectDialog, ServeDialog
from echolume.app.ultrasound.live.marks import State
from echolume.app.ultrasound.save.save_dialog import SaveDialog
from echolume.cli.main import main
from echolume.live.address import Address
from echolume.live.capture import CaptureDevice
from echolume.live.igtl_stream import IgtlStream
from support.frames import speckled
from support.live_rig import STALE, Rig
from support.reference import assert_same_pixels, reference
from support.scanner import (
    Scanner,
    damaged,
    image,
    image_content,
    message,
    pyigtl_client,
    pyigtl_server,
    room_for,
    with_metadata,
)


@pytest.fixture
def scanner():
    with contextlib.closing(Scanner()) as scanner:
        yield scanner


@pytest.fixture
def rig(scanner, make_window, backend, monkeypatch):
    """However slow the machine, nothing stalls until a test allows it."""
    monkeypatch.setattr(STALE, 1e9)
    return Rig(make_window(backend), scanner)


@pytest.fixture
def running(rig, frames):
    rig.connect()
    rig.send(*frames)
    return rig


def test_a_stream_that_states_two_scales_gives_a_notice(rig, frames):
    rig.connect()
    rig.scanner.send(with_metadata(image_content(frames[0], (0.2, 0.2)), {"micronsPerPixel": "300"}))
    rig.wait_for(State.LIVE, frames[0])
    assert rig.app.tab.banner.isVisible() and "0.3 × 0.3 mm" in rig.app.tab.banner.label.text()


def test_connect_by_dialog_to_pyigtl(rig, frames):
    pyigtl = pytest.importorskip("pyigtl")
    with pyigtl_server() as server:
        port = server.server_address[1]
        rig.press("Ctrl+L")
        dialog = rig.app.dialog(ConnectDialog)
        dialog.port.setValue(port)
        dialog.host.setText("no such host")
        dialog.accept()
        assert dialog.isVisible() and "not a host" in dialog.problem.text() and rig.session.stream is None
        dialog.host.setText("127.0.0.1")
        QTest.keyClick(dialog.host, Qt.Key.Key_Return)
        for pixels, mm, status in (
            (frames[0], 0.25, "150 × 101 grey uint8 · 0.25 mm/px"),
            (speckled((60, 80, 3)), 1, "80 × 60 colour uint8 · uncalibrated"),
        ):
            sent = pyigtl.ImageMessage(pixels[None], np.diag([mm, mm, 1, 1]), device_name="Image")
            server.send_message(sent, wait=False)
            rig.wait_for(State.LIVE, pixels)
            rig.assert_shows(pixels)
            rig.app.wait_until(lambda status=status: rig.app.tab.status.summary.text() == status)
        assert rig.app.window.windowTitle() == f"igtl://127.0.0.1:{port} — Echolume"
        rig.live.disconnect_action.trigger()


def test_the_address_is_remembered_but_nothing_connects_or_listens_unasked(running, make_window):
    running.live.serving.serve(0)
    running.app.window.close()
    again = Rig(make_window(), running.scanner)
    assert again.session.stream is None and again.live.serving.relay is None
    assert not again.live.recording.action.isEnabled()
    again.press("Ctrl+L")
    dialog = again.app.dialog(ConnectDialog)
    assert (dialog.host.text(), dialog.port.value()) == ("127.0.0.1", running.scanner.port)


def test_an_earlier_picture_is_gone_at_once_and_the_wait_is_explained(rig, cine, frames):
    rig.app.open(cine)
    rig.connect()
    assert (rig.app.framebuffer().any(axis=2)).mean() < 0.2 and rig.painted(State.WAITING) > 1000
    assert rig.session.clip is None and rig.session.clip_to_save() is None
    rig.app.wait_until(lambda: "refused. Trying again" in rig.wait_for(State.WAITING))
    assert f"Connecting to {rig.scanner.url}" in rig.wait_for(State.WAITING)
    rig.scanner.send(message(image_content(frames[0], size=(150, 101, 9))))
    rig.app.wait_until(lambda: "is a volume" in rig.wait_for(State.WAITING))
    rig.press("Space")
    rig.send(frames[1])
    rig.wait_for(State.LIVE)
    rig.assert_shows(frames[1])
    rig.app.wait_until(lambda: rig.app.tab.status.fields["rejected"].text() == "1 rejected")


def test_a_stall_and_a_loss_are_marked_on_the_image_until_frames_return(running, frames, monkeypatch):
    assert running.painted(State.STALLED) == 0
    with monkeypatch.context() as patch:
        patch.setattr(STALE, 0.6)
        assert "STALLED · this frame is" in running.wait_for(State.STALLED)
        assert running.painted(State.STALLED) > 5000
        first = running.wait_for(State.STALLED)
        running.app.wait_until(lambda: running.wait_for(State.STALLED) != first)
        # Neither filtering it again, nor freezing and resuming, resets the frame's age.
        running.session.pipeline.change_settings(SpeckleSettings.from_preset("classic"))
        running.press("Space")
        running.wait_for(State.FROZEN)
        running.press("Space")
        running.wait_for(State.STALLED, frames[5])
    running.scanner.go_down()
    assert "SOURCE LOST · this frame is" in running.wait_for(State.LOST)
    assert running.painted(State.LOST) > 5000
    running.send(frames[0])
    running.wait_for(State.LIVE)
    assert running.painted(State.LOST) == running.painted(State.STALLED) == 0
    running.assert_shows(frames[0])


def test_a_frame_is_marked_before_it_is_a_second_old(running, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr("echolume.live.stream.StreamFrame.age", 0.85)  # The timer checks every 0.1 s.
    assert "this frame is 1 s old" in running.wait_for(State.STALLED)
    monkeypatch.setattr("echolume.live.stream.StreamFrame.age", 0.3)
    running.wait_for(State.LIVE)


def test_freeze_scrub_replay_and_resume(running, frames):
    app, session, playback_bar = running.app, running.session, running.app.tab.playback_bar
    assert not playback_bar.scrubber.isEnabled()
    running.press("Space")
    app.wait_until(lambda: playback_bar.position.text() == "6 / 6 · 0.62 s")
    assert running.painted(State.FROZEN) > 500 and app.tab.captions.state.text() == "FROZEN"
    assert (session.index, playback_bar.scrubber.value(), session.clip.spacing) == (5, 5, (0.25, 0.25))
    running.send(frames[0])
    running.press("Left")
    running.wait_for(State.FROZEN, frames[4])
    playback_bar.scrubber.setValue(1)
    running.wait_for(State.FROZEN, frames[1])
    running.assert_shows(frames[1])
    cine = session.clip_to_save()
    assert cine is session.clip

    running.press("Shift+Space")
    running.wait_for(State.REPLAY, frames[3])
    assert running.painted(State.REPLAY) > 500
    running.press("Space")
    running.wait_for(State.FROZEN)
    running.press("Space")
    running.wait_for(State.LIVE, frames[0])
    assert not playback_bar.scrubber.isEnabled() and app.tab.captions.state.text() == ""
    np.testing.assert_array_equal(list(cine), frames)  # It can still be saved.
    np.testing.assert_array_equal(cine.times, np.arange(6) / 8)


def test_resuming_frees_the_frozen_frames(running, frames):
    running.press("Space")
    running.wait_for(State.FROZEN)
    cine = weakref.ref(running.session.clip)
    running.press("Space")
    running.app.wait_until(lambda: running.send(frames[0]) or cine() is None)


def test_a_running_stream_gives_a_snapshot_to_save_and_steps_back_from_its_newest_frame(running, frames):
    snapshot = running.session.clip_to_save()
    np.testing.assert_array_equal(snapshot[running.session.index], frames[5])
    running.send(frames[0])
    np.testing.assert_array_equal(list(snapshot), frames)
    running.press("Left")
    running.wait_for(State.FROZEN, frames[5])


@pytest.mark.parametrize("frozen", [False, True], ids=["running", "frozen"])
def test_the_last_seconds_are_saved_with_their_times_and_scale(running, frames, tmp_path, frozen):
    if frozen:
        running.press("Space")
    running.press("Ctrl+S")
    dialog = running.app.dialog(SaveDialog)
    dialog.output.format.setCurrentText("DICOM")
    dialog.save.click()
    offered = running.app.choose_file(tmp_path / "saved.dcm")
    assert not set(offered) & set(":/")  # The stream's name is an address.
    running.app.wait_until((tmp_path / "saved.dcm").exists)
    with read_clip(tmp_path / "saved.dcm") as saved:
        assert saved.spacing == pytest.approx((0.25, 0.25))
        np.testing.assert_allclose(saved.times, np.arange(6) / 8)
        for result, pixels in zip(saved, frames, strict=True):
            assert_same_pixels(result, reference(pixels))


def test_disconnecting_leaves_the_last_seconds_and_a_file_replaces_them(running, frames, cine):
    running.live.disconnect_action.trigger()
    running.scanner.wait_for_hang_up()
    running.app.wait_until(lambda: "disconnected" in running.wait_for(State.FROZEN, frames[5]))
    running.press("Space")
    running.wait_for(State.REPLAY, frames[1])
    running.app.open(cine)
    assert running.live.layer.is_blank() and not running.app.tab.playback_bar.badge.isVisible()


def test_record_by_button_through_a_freeze_a_bad_frame_and_a_new_size(running, frames, tmp_path):
    recording, folder, small = running.live.recording, tmp_path / "recordings", speckled((40, 50))
    folder.mkdir()
    QTest.mouseClick(recording.button, Qt.MouseButton.LeftButton)
    dialog = running.app.dialog(QFileDialog)
    dialog.setDirectory(str(folder))
    dialog.accept()
    running.send(*frames[:3])
    running.press("Space")
    running.scanner.send(damaged(image(small)))
    running.send(*frames[3:], small)
    running.app.wait_until(lambda: recording.button.text() == "0:00 · 1 lost")
    running.press("Ctrl+R")
    assert "Recorded 7 frames, 1 frame lost" in running.notice() and "1 more file" in running.notice()
    first, second = sorted(folder.glob("*.mhd"), key=lambda path: len(path.name))
    np.testing.assert_array_equal(list(read_clip(second)), [small])
    running.app.open(first)
    np.testing.assert_array_equal(list(running.session.clip), frames)
    np.testing.assert_array_equal(running.session.clip.times, np.arange(6) / 8)
    assert running.session.clip.spacing == (0.25, 0.25) and not recording.button.isVisible()


def test_a_full_disk_ends_the_recording_and_says_what_was_kept(running, frames, tmp_path):
    running.record_in(tmp_path)
    with room_for(int(2.5 * frames[0].nbytes)):
        running.send(*frames[:3])
        running.app.wait_until(running.app.error)
    assert "cannot be written" in running.app.error() and "2 frames, 1 frame lost" in running.app.error()
    assert running.live.recording.button.text() == "Record"
    np.testing.assert_array_equal(list(read_clip(next(tmp_path.glob("*.mhd")))), frames[:2])


@pytest.mark.parametrize("ending", ["quit", "disconnect", "open a file"])
def test_whatever_ends_the_stream_keeps_the_recording(running, frames, cine, tmp_path, ending):
    running.record_in(tmp_path)
    running.send(*frames)
    if ending == "quit":
        running.app.window.close()
        box = running.app.dialog(QMessageBox)
        next(button for button in box.buttons() if button.text() == "Quit Anyway").click()
        running.app.window.wait_for_threads()
    else:
        running.live.disconnect_action.trigger() if ending == "disconnect" else running.app.open(cine)
        assert "6 frames, none lost" in running.notice()
    np.testing.assert_array_equal(list(read_clip(next(tmp_path.glob("*.mhd")))), frames)


def test_pyigtl_gets_the_filtered_stream_where_and_when_the_scanner_put_it(running, frames):
    serving = running.live.serving
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        serving.action.trigger()
        dialog = running.app.dialog(ServeDialog)
        dialog.port.setValue(port)
        dialog.accept()
        assert f"Port {port} cannot be served" in dialog.problem.text()
    dialog.accept()
    assert (serving.relay.server.host, serving.relay.server.port) == ("127.0.0.1", port)
    with pyigtl_client(port) as client:
        running.app.wait_until(lambda: serving.label.text() == "Serving · 1 client")
        running.send(frames[2], spacing=(0.25, 0.5))
        while (got := client.wait_for_message("Echolume", 60)).timestamp < running.stamp - 0.01:
            pass
    assert_same_pixels(got.image[0], reference(frames[2]))
    assert (got.timestamp, got.world_coordinate_system) == (pytest.approx(running.stamp, abs=1e-6), "ras")
    np.testing.assert_array_equal(got.ijk_to_world_matrix @ [74.5, 50, 0, 1], [10, 20, 30, 1])
    np.testing.assert_array_equal(np.diag(got.ijk_to_world_matrix), [0.5, 0.25, 1, 1])
    serving.action.trigger()
    assert serving.relay is None and not serving.label.isVisible()


def test_frozen_and_replayed_frames_do_not_pass_for_live_downstream(rig, frames):
    rig.connect()
    rig.live.serving.serve(0)
    server, seen = rig.live.serving.relay.server, []
    with IgtlStream(Address("127.0.0.1", server.port, "Echolume")) as downstream:
        downstream.listen(lambda frame: seen.append(frame.timestamp))
        rig.app.wait_until(lambda: server.clients == 1)
        for count, pixels in enumerate(frames[:3], 1):
            rig.send(pixels)
            rig.app.wait_until(lambda count=count: len(seen) == count)
        rig.session.pipeline.change_settings(SpeckleSettings.from_preset("classic", step=3))
        rig.app.wait_until(lambda: rig.app.view.picture.settings.step == 3)
        rig.press("Left")
        rig.wait_for(State.FROZEN, frames[1])
        assert downstream.devices == ("Echolume",)
        rig.press("Shift+Space")
        rig.app.wait_until(lambda: downstream.devices == ("Echolume", "Echolume_Playback"))
        rig.press("Space")
        rig.press("Space")
        rig.wait_for(State.LIVE, frames[2])
        rig.send(frames[3])
        rig.app.wait_until(lambda: seen[-1] == rig.stamp)
    assert seen == [1000.125, 1000.25, 1000.375, 1000.5]


def test_other_computers_are_let_in_only_by_a_tick(rig):
    asked = []
    for ticked in (False, True):
        dialog = ServeDialog(rig.app.tab, 7, lambda *where: asked.append(where))
        assert not dialog.public.isChecked()
        dialog.public.setChecked(ticked)
        dialog.accept()
    assert asked == [(7, "127.0.0.1"), (7, "0.0.0.0")]


def test_capture_from_a_listed_device(rig, monkeypatch):
    pytest.importorskip("av")
    card = CaptureDevice("nullsrc=size=64x48:duration=0.04,format=gray,geq=lum='mod(X*Y,251)'", "Grabber")
    monkeypatch.setattr("echolume.live.capture.SYSTEM_DRIVER", "lavfi")
    monkeypatch.setattr("echolume.app.ultrasound.live.feature.capture_devices", lambda: [card])
    rig.live.capture_action.trigger()
    dialog = rig.app.dialog(CaptureDialog)
    rig.app.wait_until(lambda: dialog.device.currentText() == "Grabber")
    dialog.frame_size.setEditText("large")
    dialog.accept()
    assert "a width and a height" in dialog.problem.text()
    dialog.frame_size.setEditText("64 × 48")
    dialog.accept()
    pixels = (np.prod(np.indices((48, 64)), axis=0) % 251).astype(np.uint8)
    rig.app.wait_until(lambda: "device stopped sending" in rig.wait_for(State.LOST, pixels))
    rig.press("Space")
    rig.wait_for(State.FROZEN, pixels)
    rig.assert_shows(pixels)
    assert rig.app.tab.title.text() == "Grabber"


# Prints the first live frame's sum, and closes the window as a user would.
PROGRAM = """
from PySide6 import QtCore, QtWidgets
from echolume.app.ultrasound.session import Session
from echolume.cli.main import main

def record_drawn(session, picture):
    if picture.frame.live:
        print(picture.frame.pixels.sum())
        QtCore.QTimer.singleShot(0, QtWidgets.QApplication.closeAllWindows)

QtCore.QSettings.setPath(QtCore.QSettings.Format.IniFormat, QtCore.QSettings.Scope.UserScope, ".")
Session.record_drawn = record_drawn
main()
"""


def test_the_command_opens_the_window_on_a_stream(themed, scanner, frames, tmp_path):
    command = [sys.executable, "-c", PROGRAM, scanner.url, "--backend", "cpu"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            scanner.send(image(frames[0]))
            assert int(process.communicate(timeout=300)[0]) == frames[0].sum()
            assert process.returncode == 0
        finally:
            process.kill()


def test_the_command_refuses_a_bad_address(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["igtl://127.0.0.1:99999"])
    assert "port from 1 to 65535" in capsys.readouterr().err
