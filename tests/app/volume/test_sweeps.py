"""From the Ultrasound tab's sweep to the Volume tab."""

import contextlib

import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QMessageBox

from echolume import VolumeBuilder, read_volume, sweep
from echolume.live.igtl_stream import IgtlStream
from support import echoes, line_files, sweeps
from support.scanner import Scanner
from support.volume_tab import VolumeDriver

FRAMES = sweeps.speckle((12, 61, 71), 0, level=70)
FRAMES[:, :12] += 120  # The skin.
POSES = sweeps.poses_along(np.arange(12.0), 0, (80, 0, 30))


def ask(ultrasound):
    ultrasound.trigger("Send to Volume Tab")
    dialog = ultrasound.dialog(QDialog)
    checked(ultrasound)
    return dialog


def checked(ultrasound):
    ultrasound.wait_until(lambda: not ultrasound.tab.sending.checker.busy)


def confirm(ultrasound, dialog):
    checked(ultrasound)
    assert dialog.confirm.isEnabled(), dialog.outcome.text()
    dialog.confirm.click()
    ultrasound.refocus()
    ui = VolumeDriver(ultrasound.window, ultrasound.qtbot)
    ui.settle()
    return ui


def type_in(box, text):
    box.selectAll()
    QTest.keyClicks(box, text)


def assert_skin_is_on_top(ui):
    ui.slices.change(crosshair=False)
    for pixels in (ui.pixels(ui.coronal), ui.pixels(ui.sagittal), ui.pixels_3d()):
        middle = pixels[30:-30, pixels.shape[1] // 3 : -pixels.shape[1] // 3, 0]
        lit, skin = (np.nonzero(middle > level)[0] for level in (45, 165))
        assert skin.mean() < pixels.shape[0] * 0.4 and skin.mean() <= lit.mean()
    assert [(plane.name, plane.letters) for plane in ui.slices.planes] == [
        ("Top", ()),
        ("Front", ()),
        ("Side", ()),
    ]


def test_a_despeckled_sweep_is_compared_saved_and_reopened(make_window, backend, tmp_path):
    ultrasound = make_window(backend)
    path = sweeps.write_uncalibrated(tmp_path / "neck.igs.mha", FRAMES, POSES)
    config = sweeps.write_config(tmp_path / "neck_config.xml", 'OutputSpacing="0.4 0.4 0.4"')
    sweeps.write_config(tmp_path / "another.xml", pixel=0.3)
    ultrasound.open(path)
    dialog = ask(ultrasound)
    assert (dialog.calibration.currentText(), dialog.boxes["spacing"].value()) == ("neck_config.xml", 0.4)
    assert dialog.confirm.isDefault()
    ui = confirm(ultrasound, dialog)
    raw, despeckled = (
        sweep(path, config=config, despeckle=it, backend=backend) for it in (False, "balanced")
    )
    np.testing.assert_array_equal(ui.values(), despeckled.data)
    assert ultrasound.session.clip.poses is None and not ui.tab.banner.busy
    assert_skin_is_on_top(ui)

    k, j, i = ui.slices.cursor
    row = [(k, j, i + n) for n in range(-4, 5)]
    processed_3d = ui.pixels_3d()
    for key, caption, volume in (("2", "ORIGINAL", raw), ("1", "DESPECKLED", despeckled)):
        ui.press(key)
        assert ui.tab.captions.content.text() == caption
        np.testing.assert_allclose(ui.greys(ui.axial, row), [volume.data[voxel] for voxel in row], atol=1)
        assert np.array_equal(ui.pixels_3d(), processed_3d) == (volume is despeckled)
    ui.press("5")
    assert "what despeckling removes" in ui.tab.captions.content.text()
    expected = [128 + 4 * (int(raw.data[voxel]) - int(despeckled.data[voxel])) for voxel in row]
    np.testing.assert_allclose(ui.greys(ui.axial, row), expected, atol=1)

    ui.press("1")
    ui.trigger("Save…")
    ui.dialog(QDialog).save.click()
    assert ui.choose_file(tmp_path / "out.mha") == "neck_volume.mha"
    ui.settle()
    np.testing.assert_array_equal(read_volume(tmp_path / "out.mha").data, despeckled.data)
    ui.open(tmp_path / "out.mha")
    assert ui.tab.captions.content.text() == "DESPECKLED"
    assert_skin_is_on_top(ui)


def test_tracked_rf_becomes_a_volume_with_its_target_in_place(make_window, tmp_path):
    rf = echoes.speckle(9, 160, 1200) / 300
    rf[5] += echoes.point_targets({"depth": 40, "width": 32}, [(-9, 24)])
    content = line_files.plus_sequence(np.int16(10 * rf), "RF_REAL", "FM", "ProbeToTrackerTransform = POSE")
    for n in range(9):
        content = content.replace(b"POSE", b"1 0 0 5 0 1 0 6 0 0 1 %d 0 0 0 1" % n, 1)
    (tmp_path / "rf.igs.mha").write_bytes(content)
    others = (
        '<Transform From="Image" To="Probe" Matrix="0.2 0 0 -16 0 0.2 0 0 0 0 0.2 0 0 0 0 1"/>'
        '<VolumeReconstruction OutputSpacing="0.4 0.4 0.4"/>'
    )
    scan = {"TransducerGeometry": "LINEAR", "ImagingDepthMm": 40, "TransducerWidthMm": 32}
    grid = {"OutputImageSizePixel": "160 200", "OutputImageSpacingMmPerPixel": "0.2 0.2"}
    (tmp_path / "plus.xml").write_bytes(line_files.plus_config(others, **scan, **grid))
    ultrasound = make_window("cpu")
    ultrasound.open(tmp_path / "rf.igs.mha")
    dialog = ask(ultrasound)
    checked(ultrasound)
    assert (dialog.calibration.currentText(), dialog.boxes["spacing"].value()) == ("plus.xml", 0.4)
    volume = confirm(ultrasound, dialog).slices.volume
    bright = sweeps.voxel_centres(volume)[volume.data > 0.8 * volume.data.max()]
    np.testing.assert_allclose(bright.mean(axis=0), [5 - 9.1, 6 + 24, 5], atol=0.25)


def test_a_missing_calibration_is_asked_for(make_window, tmp_path):
    ultrasound = make_window()
    ultrasound.open(sweeps.write_uncalibrated(tmp_path / "neck.igs.mha", FRAMES, POSES))
    dialog = ask(ultrasound)
    assert "PLUS configuration" in dialog.outcome.text() and not dialog.confirm.isEnabled()
    dialog.choose.click()
    ultrasound.choose_file(sweeps.write_config(tmp_path / "late.xml"))
    ultrasound.wait_until(dialog.confirm.isEnabled)
    type_in(dialog.boxes["spacing"], "0,002")
    checked(ultrasound)
    assert "past the limit" in dialog.outcome.text() and not dialog.confirm.isEnabled()


def test_an_untracked_sweep_takes_a_length(make_window, cine):
    ultrasound = make_window()
    ultrasound.open(cine)
    dialog = ask(ultrasound)
    type_in(dialog.boxes["length"], "20")
    assert not dialog.confirm.isEnabled()
    type_in(dialog.boxes["pixel_size"], "0.1")
    dialog.despeckle.setChecked(False)
    ui = confirm(ultrasound, dialog)
    assert ui.session.volume.shape == (41, 21, 30)
    assert "20 mm is assumed" in ui.messages() and "length assumed" in ui.tab.status.summary.text()
    assert ui.tab.captions.content.text() == "ORIGINAL"


def test_making_a_volume_can_be_cancelled(make_window, gate, monkeypatch, tmp_path):
    ultrasound = make_window()
    ultrasound.open(sweeps.write_sequence(tmp_path / "neck.igs.mha", FRAMES, POSES))
    monkeypatch.setattr(VolumeBuilder, "add_many", gate.before(VolumeBuilder.add_many))
    ask(ultrasound).confirm.click()
    ui = VolumeDriver(ultrasound.window, ultrasound.qtbot)
    ui.wait_until(lambda: "Making the volume" in ui.messages())
    ui.tab.banner.button.click()
    gate.open()
    ui.tab.files.opener.join()
    ui.idle(30)
    assert ui.session.volume is None and not ui.messages()


def on_screen(ui, point):
    """Where the 3D view shows a place of the world."""
    summary = ui.view.summary
    voxel = np.linalg.solve(summary.header.affine, point)[None, :3]
    return ui.view.camera.settings.project(summary.space.from_voxels(voxel))[0]


def test_a_stream_builds_its_volume_while_the_user_watches(make_window, backend, monkeypatch):
    monkeypatch.setattr("echolume.freehand.live._MOST_LAG", np.inf)
    ultrasound = make_window(backend)
    frames = np.concatenate([FRAMES] * 3)
    poses = sweeps.poses_along(np.arange(36) * 1.5, 0, (90, 0, 0))
    with contextlib.closing(Scanner()) as scanner:

        def send(part):
            for n in range(len(frames))[part]:
                scanner.send(sweeps.stream_message(frames[n], poses[n], 100 + n / 20))

        def shown(count):
            def is_shown():
                volume = ui.session.volume
                return volume and volume.header.sweep_record["frames_placed"] == count

            ui.wait_until(lambda: is_shown() or ui.error())
            assert not ui.error()
            return ui.pixels_3d()

        ultrasound.tab.live.open_stream(IgtlStream(scanner.url))
        scanner.accept()
        send(slice(1))
        ultrasound.wait_until(lambda: ultrasound.session.clip)
        ui = confirm(ultrasound, ask(ultrasound))
        assert "Waiting for tracked frames" in ui.messages()
        send(slice(6))
        early = shown(6)
        ui.view.camera.change(perspective=False)
        ui.slices.page(ui.slices.planes[0], 1)
        place = ui.session.volume.affine @ (*ui.slices.cursor[::-1], 1)
        before = on_screen(ui, np.add(place, (5, 4, 3, 0)))
        first_shape = ui.session.volume.shape
        send(slice(6, None))
        assert np.count_nonzero(shown(36) > 60) > 1.5 * np.count_nonzero(early > 60)
        assert ui.session.volume.shape != first_shape
        assert on_screen(ui, np.add(place, (5, 4, 3, 0))) == pytest.approx(before)
        assert ui.session.volume.affine @ (*ui.slices.cursor[::-1], 1) == pytest.approx(place)
        ui.wait_until(lambda: "36 frames placed, 0 skipped, 0 dropped" in ui.messages())
        assert ultrasound.session.pipeline._latest.tick == 0  # The hidden tab has left the processor alone.
        ui.type("End", "D")
        assert ui.session.goal is None and ui.slices.tool is None

        ui.tab.sweeping.banner.offer.click()
        ui.wait_until(lambda: ui.tab.sweeping.live is None)
        expected = sweep(sweeps.clip_of(frames, poses), backend=backend)
        assert np.abs(ui.session.volume.raw.astype(int) - expected.data).max() <= 1
        assert "not saved" in ui.tab.unfinished_work()[0]
        ui.press_and_settle("Right")
        assert ui.session.step == 1

        ui.window.show_tab("ultrasound")
        ui.wait_until(lambda: ultrasound.view.picture.frame.tick == 36)
        ui.window.show_tab("volume")
        devices = set()
        ui.session.changed.connect(lambda: devices.add(ui.tab.status.fields["device"].text()))
        ui.trigger("Start the Sweep Again")
        send(slice(3))
        shown(3)
        assert devices == {ui.session.flow_thread.device}
        ultrasound.session.close_stream()
        ui.wait_until(lambda: ui.tab.sweeping.live is None)
        assert ui.session.volume.data.all() and not ui.tab.sweeping.action.isEnabled()
        ui.tab.banner.clear()
        ui.view.appearance.change(crop=((0.0, 0.5),) * 3)
        ui.press_and_settle("Ctrl+Shift+X")
        ui.trigger("Noisy Phantom")
        assert "not saved" in ui.dialog(QMessageBox).text()
        ui.dialog(QMessageBox).reject()
        ui.refocus()
