"""The Measure page's figures, the table, and whose the measurements are."""

import contextlib
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from echolume import Despeckler, SpeckleSettings
from echolume.app.ultrasound.measure.formatting import figure
from echolume.formats import read_clip
from echolume.live.address import Address
from echolume.measure import gcnr, psnr, ssim
from echolume.speckle.settings import preset_names
from support.frames import speckled
from support.measuring import Measurer
from support.scanner import Scanner
from support.scanner import image as image_message

LESION, LIVER = np.s_[10:40, 20:60], np.s_[50:90, 80:140]


@pytest.fixture
def user(frozen):
    frozen.tab.panel.filter.set_settings(SpeckleSettings.from_preset("classic"))
    frozen.settle()
    return Measurer(frozen)


def both(frame):
    return frame, Despeckler("classic", backend="cpu")(frame)


def wait_for(user, name, values):
    def agrees():
        shown = [float(text.replace("–", "nan")) for text in user.figures(name)]
        return shown == pytest.approx(values, rel=2e-3, abs=2e-3)

    user.app.wait_until(agrees)


def test_a_regions_figures_before_and_after(user, frames):
    user.box(80, 50, 140, 90)
    user.box(20, 10, 60, 40)
    user.choose_background("P1")
    for index in (0, 4):
        user.app.freeze_on(index)
        regions = [(image[LESION], image[LIVER]) for image in both(frames[index])]
        wait_for(user, "mean", [a.mean() for a, _ in regions])
        wait_for(user, "std", [a.std() for a, _ in regions])
        wait_for(user, "snr", [a.mean() / a.std() for a, _ in regions])
        wait_for(user, "cnr", [abs(a.mean() - b.mean()) / np.hypot(a.std(), b.std()) for a, b in regions])
        wait_for(user, "gcnr", [gcnr(a, b) for a, b in regions])
    edges, shares = user.page.readout.plot.lines[0].getData()
    np.testing.assert_allclose(shares, np.histogram(frames[4][LESION], edges)[0] / 12)
    user.choose_background("None")
    user.app.wait_until(lambda: user.figures("cnr") == ["–", "–"])


def test_figures_follow_playback_only_while_they_are_visible(user):
    seen, pipeline = set(), user.app.session.pipeline
    user.draw("E", (20, 20), (60, 60))
    user.app.press("Space")
    user.app.wait_until(lambda: seen.add(user.figures("mean")[0]) or len(seen) > 3)
    assert pipeline._listeners
    user.app.tab.pages.setCurrentIndex(0)
    assert not pipeline._listeners
    user.app.tab.pages.setCurrentWidget(user.page)
    user.app.press("Esc")
    assert not pipeline._listeners


def test_a_distance_has_a_profile(user, frames):
    user.draw("D", (10, 30), (110, 30))
    readout = user.page.readout  # A drag reads live, so the first profile may be of its start.
    user.app.wait_until(lambda: readout.plot and len(readout.plot.lines[0].getData()[0]) > 1)
    for line, image in zip(readout.plot.lines, both(frames[0]), strict=False):
        along, greys = line.getData()
        np.testing.assert_allclose(along, np.arange(101), atol=1e-6)
        np.testing.assert_allclose(greys, image[30, 10:111], atol=1.001)


def test_a_phantom_file_brings_its_truth(user, tmp_path):
    noisy, truth = speckled((60, 80)), np.full((60, 80), 50, np.float32)
    np.savez(tmp_path / "phantom.npz", noisy=noisy, truth=truth)
    user.app.open(tmp_path / "phantom.npz")
    user.app.tab.pages.setCurrentWidget(user.page)
    wait_for(user, "psnr", [psnr(image, truth) for image in both(noisy)])
    wait_for(user, "ssim", [ssim(image, truth) for image in both(noisy)])
    (row,) = user.export(tmp_path / "scores.csv")
    assert (row["pixels"], float(row["psnr_before"])) == ("4800", pytest.approx(psnr(noisy, truth)))


def test_a_truth_is_loaded_checked_and_undone(user, frames, cine, tmp_path):
    Image.fromarray(frames[0, 1:]).save(tmp_path / "small.png")
    Image.fromarray(frames[0]).save(tmp_path / "truth.png")
    for path, cause in ((tmp_path / "small.png", "150 × 100 pixels"), (cine, "one picture")):
        user.choose_file(user.feature.load_truth, path)
        user.app.wait_until(lambda cause=cause: cause in user.app.error())
    user.choose_file(user.feature.load_truth, tmp_path / "truth.png")
    user.app.wait_until(lambda: user.figures("psnr")[:1] == ["∞"])
    user.app.press("Ctrl+Z")
    assert user.figures("psnr") == []


def test_loading_a_truth_does_not_cancel_a_clip_that_is_opening(user, frames, cine, tmp_path, monkeypatch):
    release = threading.Event()
    slow_clip = read_clip(cine)
    monkeypatch.setattr("echolume.app.ultrasound.tab.read_clip", lambda path: release.wait(60) and slow_clip)
    Image.fromarray(frames[0]).save(tmp_path / "truth.png")
    user.app.window.open_path(cine)
    try:
        user.choose_file(user.feature.load_truth, tmp_path / "truth.png")
        user.app.wait_until(lambda: user.store.worksheet.truth is not None)
        assert user.app.tab.files.opener.busy
    finally:
        release.set()
    user.app.wait_until(lambda: user.app.session.clip is slow_clip)


def test_the_generated_phantom_fills_the_page_without_widening_it(user):
    app = user.app
    app.window.resize(1366, 768)
    app.wait_until(lambda: app.tab.width() == 1366)
    width = app.tab.pages.width()
    user.feature.phantom.trigger()
    app.wait_for_clip("Speckle phantom")
    user.draw("E", (35, 95), (125, 95))
    user.store.change("Rename", name="cyst " * 40)
    app.wait_until(lambda: user.page.readout.plot)
    app.idle(50)
    before, after = map(float, user.figures("psnr"))
    assert user.sizes() == ["64 mm²"] and after > before + 3
    assert app.tab.pages.width() == width
    assert user.page.widget().size() == user.page.viewport().size()


def test_export_has_the_figures_of_each_measurements_frame(user, frames, tmp_path):
    user.app.freeze_on(2)
    user.box(20, 10, 60, 40)
    user.app.freeze_on(5)
    user.draw("D", (70, 50), (100, 90))
    user.store.change("Rename", name="=cmd")
    region, line = user.export(tmp_path / "out.csv")
    means = [float(region[f"mean_{when}"]) for when in ("before", "after")]
    assert means == pytest.approx([image[LESION].mean() for image in both(frames[2])], abs=0.01)
    assert (region["frame"], region["area"], region["area_unit"]) == ("3", "1200.0", "px²")
    assert (line["name"], line["frame"], line["length"]) == ("'=cmd", "6", "50.0")


def test_a_failed_export_is_reported_and_can_be_repeated(user, tmp_path):
    user.draw("D", (70, 50), (100, 90))
    (tmp_path / "out.png.csv").write_text("earlier")
    user.choose_file(user.feature.export, tmp_path / "out.png")
    user.app.wait_until(lambda: "out.png.csv: it exists already" in user.app.error())
    assert user.feature.export.isEnabled()
    assert (tmp_path / "out.png.csv").read_text() == "earlier"


def test_an_export_under_another_suffix_gains_csv(user, tmp_path):
    user.draw("D", (70, 50), (100, 90))
    user.choose_file(user.feature.export, tmp_path / "out.txt")
    user.app.wait_until(lambda: "out.txt.csv in" in user.app.messages())
    assert [path.name for path in tmp_path.glob("out*")] == ["out.txt.csv"]


def test_an_export_without_a_suffix_asks_before_replacing_the_csv(user, tmp_path):
    asked = []

    def decline():
        if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
            asked.append(box.text())
            box.button(QMessageBox.StandardButton.No).click()

    user.draw("D", (70, 50), (100, 90))
    (tmp_path / "out.csv").write_text("earlier")
    timer = QTimer(interval=20)
    timer.timeout.connect(decline)
    timer.start()
    user.feature.export.trigger()
    user.app.choose_file(tmp_path / "out")
    timer.stop()
    user.app.dialog(QFileDialog).reject()
    assert "out.csv" in asked[0]
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_each_file_keeps_its_own_even_under_the_same_name(user, cine, frames, tmp_path):
    def switch_to(path):
        earlier = user.store.record
        user.app.open(path)
        user.app.wait_until(lambda: user.store.record is not earlier)

    namesake = tmp_path / "other" / cine.name
    namesake.parent.mkdir()
    np.save(namesake, frames[::-1])
    user.box(20, 10, 60, 40)
    switch_to(namesake)
    assert not user.rows() and user.feature.layer.is_blank()
    user.draw("D", (10, 10), (10, 40))
    first, second = user.export(tmp_path / "all.csv", user.feature.export_all)
    assert (first["file"], second["file"]) == (str(cine), str(namesake))
    assert float(first["mean_before"]) == pytest.approx(frames[0][LESION].mean())
    switch_to(cine)
    user.app.wait_until(lambda: user.sizes() == ["1200 px²"])
    user.app.press("Ctrl+Z")
    assert not user.rows()


def test_a_stream_keeps_its_shapes_only_at_the_same_scale(user, frames, tmp_path):
    app = user.app

    def send(pixels, millimetres):
        scanner.send(image_message(pixels, (millimetres, millimetres)))
        app.wait_until(lambda: np.array_equal(app.view.picture.frame.pixels, pixels))

    with contextlib.closing(Scanner()) as scanner:
        app.tab.live.connect_to(Address.parse(scanner.url))
        assert not any(tool.isEnabled() for tool in user.feature.tools.values())
        send(frames[1], 0.25)
        user.box(20, 10, 60, 40)
        send(frames[2], 0.25)
        wait_for(user, "mean", [picture[LESION].mean() for picture in both(frames[2])])
        for live in (False, True):
            app.press("Space")
            app.wait_until(lambda live=live: app.view.picture.frame.live == live)
            assert user.sizes() == ["75 mm²"]
        user.drag((19.5, 9.5), (9, 9), release=False)
        send(frames[3], 0.5)
        user.mouse(QEvent.Type.MouseButtonRelease, (5, 5))
        assert not user.rows() and "put aside" in app.tab.banner.label.text()
        (row,) = user.export(tmp_path / "live.csv", user.feature.export_all)
        assert (row["area"], float(row["mean_before"])) == ("75.0", pytest.approx(frames[1][LESION].mean()))
        send(frames[4], 0.25)
        assert user.sizes() == ["75 mm²"]


@pytest.mark.parametrize("preset", preset_names())
def test_the_table_agrees_with_the_page(user, tmp_path, preset):
    user.app.tab.panel.filter.set_settings(SpeckleSettings.from_preset(preset))
    user.app.freeze_on(4)
    user.box(20, 10, 60, 40)
    (row,) = user.export(tmp_path / "out.csv")
    wait_for(user, "std", [float(row["std_before"]), float(row["std_after"])])


def test_measurements_outlive_their_file(user, cine, frames, tmp_path):
    user.app.freeze_on(4)
    user.box(20, 10, 60, 40)
    user.feature.phantom.trigger()
    user.app.wait_for_clip("Speckle phantom")
    cine.unlink()
    (row,) = user.export(tmp_path / "all.csv", user.feature.export_all)
    assert float(row["std_after"]) == pytest.approx(both(frames[4])[1][LESION].std(), abs=0.01)


def test_the_window_loads_no_plots_until_one_is_shown():
    program = "import sys, echolume.app.main_window; sys.exit('pyqtgraph' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0.000"),
        (10.628, "10.63"),
        (99.9999, "100.0"),
        (123456.7, "123457"),
        (-0.5, "-0.500"),
        (2.5e-5, "2.5e-05"),
        (None, "–"),
    ],
)
def test_figures_keep_their_digits(value, text):
    assert figure(value) == text
