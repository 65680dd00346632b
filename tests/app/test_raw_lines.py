import gc
import threading

import numpy as np
import pytest
from PySide6.QtTest import QTest
from scipy.io import savemat

from echolume import Despeckler, read_clip
from echolume.app.ultrasound.figures.dialog import FigureDialog
from echolume.app.ultrasound.lines.dialog import GeometryDialog
from echolume.app.ultrasound.save.save_dialog import SaveDialog
from echolume.backends import is_device_array, on_host
from echolume.formats.clips.reading import reopen
from echolume.live import pipeline
from echolume.scanlines.api import bmode
from echolume.speckle.engine import Engine
from support.echoes import GEOMETRIES, point_targets, speckle, targets_in
from support.line_files import plus_sequence
from support.measuring import Measurer

CONFIG = """<PlusConfiguration><RfProcessing><RfToBrightnessConversion BrightnessScale="30"/>
<ScanConversion TransducerGeometry="CURVILINEAR" RadiusStartMm="10" RadiusStopMm="50" ThetaStartDeg="-40"
ThetaStopDeg="40" OutputImageSizePixel="220 150" TransducerCenterPixel="110 10"
OutputImageSpacingMmPerPixel="0.3 0.3"/></RfProcessing></PlusConfiguration>"""


@pytest.fixture
def rf_file(tmp_path):
    """Four frames that give their own geometry."""
    np.savez(tmp_path / "scan.npz", rf=speckle(4, 24, 400), dz=0.05, dx=0.5)
    return tmp_path / "scan.npz"


@pytest.fixture
def bare_file(tmp_path):
    np.save(tmp_path / "bare.npy", speckle(2, 24, 400))
    return tmp_path / "bare.npy"


def enter(quantity, text):
    quantity.number.selectAll()
    QTest.keyClicks(quantity.number, text)


def answer(app, dialog):
    """Accept the dialog, and return the clip that is then shown."""
    earlier = app.view.clip
    dialog.accept()
    app.wait_until(lambda: app.error() or app.view.clip not in (None, earlier))
    assert not app.error()
    app.refocus()
    return app.view.clip


def set_gain(app, text):
    app.type_number(app.tab.lines.page.controls["gain"], text)
    assert app.session.clip.settings.gain == float(text)
    shown = lambda: app.view.picture.frame  # noqa: E731
    app.wait_until(lambda: np.array_equal(shown().pixels, app.session.clip[shown().index]))


def page_names(app):
    return [app.tab.pages.tabText(index) for index in range(app.tab.pages.count())]


@pytest.mark.parametrize("persistence", [0, 0.5])
def test_controls_change_a_frozen_frame_and_leave_the_zoom(app, backend, rf_file, persistence):
    app.tab.panel.filter.change(persistence=persistence)
    app.open(rf_file)
    assert app.tab.pages.currentWidget() is app.tab.lines.page
    app.freeze_on(2)
    app.view.set_zoom(3)
    set_gain(app, "-12")
    assert (app.view.zoom, app.session.index, app.session.playing) == (3, 2, False)
    with bmode(rf_file, gain=-12, backend=backend) as clip:
        filtered = list(Despeckler(app.tab.panel.filter.settings, backend=backend).filter_clip(clip))
        expected = [clip[2], filtered[2]]
    np.testing.assert_array_equal(on_host(app.view.picture.layers)[..., 0], expected)
    app.press("0")
    np.testing.assert_array_equal(app.shown(), filtered[2])


def test_playback_goes_on_and_the_page_leaves_with_the_lines(app, rf_file, cine):
    app.open(rf_file)
    app.wait_until(lambda: app.view.picture.frame.index == 3)
    set_gain(app, "6")
    assert app.session.playing
    assert page_names(app) == ["Filter", "Measure", "B-mode"]
    app.open(cine)
    assert page_names(app) == ["Filter", "Measure"]
    assert not app.tab.lines.geometry.isEnabled()


def test_the_filter_follows_on_the_device(app, backend, rf_file, monkeypatch):
    app.open(rf_file)
    app.freeze_on(0)
    events = []
    submit = Engine.submit

    def submitting(self, pixels, *arguments, **options):
        events.append("filter on the GPU" if is_device_array(pixels) else "filter on the host")
        return submit(self, pixels, *arguments, **options)

    def logged(name, function):
        def call(*arguments):
            if threading.current_thread().name in ("echolume-filter", "echolume-player"):
                events.append(name)
            return function(*arguments)

        return call

    converter = type(app.session.clip.converter)
    monkeypatch.setattr(Engine, "submit", submitting)
    monkeypatch.setattr(converter, "on_device", logged("convert", converter.on_device))
    monkeypatch.setattr(converter, "__call__", logged("convert to the host", converter.__call__))
    monkeypatch.setattr(pipeline, "on_host", logged("download", on_host))
    app.freeze_on(1)
    where = "GPU" if backend == "cuda" else "host"
    assert events[:3] == ["convert", f"filter on the {where}", "download"]
    assert set(events[3:]) <= {"download"}


def test_missing_geometry_is_asked_for_and_remembered(app, tmp_path):
    geometry = GEOMETRIES["convex"]
    np.save(
        tmp_path / "wires.npy", (point_targets(geometry, [(0, 12), (-9, 24)]) + speckle(1, 160, 1200) / 300).T
    )
    app.window.open_path(tmp_path / "wires.npy")
    dialog = app.dialog(GeometryDialog)
    dialog.scan.setCurrentText("Convex")
    enter(dialog.along, "40,0")
    enter(dialog.across, "70")
    dialog.accept()
    assert dialog.problem.text() == "Radius must be a number from 0 to 2000 mm."
    enter(dialog.radius, "20 mm")
    clip = answer(app, dialog)
    measurer = Measurer(app)
    measurer.draw("D", *targets_in(clip[0]))
    assert measurer.store.worksheet.sizes[0].length == pytest.approx(15, abs=0.05)

    app.window.open_path(tmp_path / "wires.npy")
    dialog = app.dialog(GeometryDialog)
    assert dialog.scan.currentData() == "convex"
    assert [each.number.text() for each in (dialog.along, dialog.across, dialog.radius)] == ["40", "70", "20"]
    dialog.reject()
    assert app.session.clip is clip


def test_the_geometry_can_be_changed_and_a_bad_one_comes_back(app, rf_file):
    app.open(rf_file)
    app.freeze_on(1)
    set_gain(app, "3")
    app.tab.lines.geometry.trigger()
    dialog = app.dialog(GeometryDialog)
    assert (dialog.along.way.currentData(), dialog.along.number.text()) == ("sample_spacing", "0.05")
    enter(dialog.pixel, "0.001")
    dialog.accept()
    dialog = app.dialog(GeometryDialog)
    assert "past the limit" in dialog.problem.text()
    enter(dialog.pixel, "0.2")
    enter(dialog.across, "1")
    clip = answer(app, dialog)
    assert (clip.shape, clip.spacing, clip.settings.gain) == ((100, 120), (0.2, 0.2), 3)
    assert (app.session.index, app.session.playing) == (1, False)


def test_measurements_leave_with_their_geometry_and_return_with_it(app, rf_file):
    def change_pitch(text):
        app.tab.lines.geometry.trigger()
        dialog = app.dialog(GeometryDialog)
        enter(dialog.across, text)
        answer(app, dialog)
        app.wait_until(lambda: measurer.store.record.fingerprint and not app.tab.keeping.keeper.busy)

    app.open(rf_file)
    app.freeze_on(0)
    measurer = Measurer(app)
    measurer.draw("D", (10, 10), (50, 50))
    made = measurer.store.measurements
    change_pitch("0.4")
    assert made and not measurer.store.measurements
    change_pitch("0.5")
    assert measurer.store.measurements == made


def test_a_wrong_kind_is_refused_and_can_be_taken_back(app, tmp_path):
    np.savez(tmp_path / "fan.npz", iq=np.ones((300, 40), complex), depth=30, theta=np.linspace(-0.5, 0.5, 40))
    app.open(tmp_path / "fan.npz")
    scan = app.view.clip.converter.scan
    app.tab.lines.geometry.trigger()
    dialog = app.dialog(GeometryDialog)
    dialog.kind.setCurrentText("RF")
    dialog.accept()
    dialog = app.dialog(GeometryDialog)
    assert "fan.npz" in dialog.problem.text()
    assert not dialog.scan.isVisible()
    dialog.kind.setCurrentText("Automatic")
    assert answer(app, dialog).converter.scan == scan


def test_the_variable_and_the_axes_can_be_chosen(app, tmp_path):
    savemat(
        tmp_path / "two.mat", {"first": np.ones((300, 40), complex), "second": np.ones((30, 50), complex)}
    )
    app.tab.open_path(tmp_path / "two.mat")
    dialog = app.dialog(GeometryDialog)
    dialog.variable.setCurrentText("second")
    dialog.variable.activated.emit(dialog.variable.currentIndex())
    dialog = app.dialog(GeometryDialog)
    dialog.axes.setCurrentText("30 samples × 50 lines")
    enter(dialog.along, "10")
    enter(dialog.across, "10")
    assert answer(app, dialog).converter.lines.shape == (50, 30)


def test_the_only_configuration_beside_the_file_is_used(app, bare_file):
    bare_file.with_name("probe.xml").write_text(CONFIG)
    app.open(bare_file)
    assert "probe.xml" in app.messages()
    assert app.view.clip.shape == (150, 220)
    assert not app.tab.lines.page.controls["dynamic_range"].isEnabled()


def test_one_of_several_configurations_is_chosen(app, bare_file):
    for name, rows in (("a", "150"), ("b", "160")):
        bare_file.with_name(f"{name}.xml").write_text(CONFIG.replace("150", rows))
    app.window.open_path(bare_file)
    app.dialog(GeometryDialog).choose.click()
    app.choose_file(bare_file.with_name("b.xml"))
    app.wait_for_clip(bare_file.name)
    assert app.view.clip.shape == (160, 220)


def test_saving_takes_the_picture_as_shown(app, rf_file, tmp_path):
    app.open(rf_file)
    app.freeze_on(3)
    set_gain(app, "-9")
    app.trigger("Save…")
    app.dialog(SaveDialog).accept()
    app.choose_file(tmp_path / "saved.dcm")
    app.wait_until(lambda: "Saved" in app.messages() or app.error())
    (path,) = tmp_path.glob("saved*")
    with read_clip(path) as saved:
        np.testing.assert_array_equal(saved[3], on_host(app.view.picture.layers)[1, ..., 0])
        assert saved.spacing == pytest.approx(app.session.clip.spacing)


def test_comparing_with_lines_says_what_to_do(app, rf_file, cine):
    app.open(cine)
    app.trigger("Compare with…")
    app.choose_file(rf_file)
    app.wait_until(lambda: "save its picture" in app.tab.comparing.banner.text)


def test_lines_in_a_listed_folder_open_as_lines(app, tmp_path):
    folder = tmp_path / "scans"
    folder.mkdir()
    for name in ("a.mha", "b.mha"):
        (folder / name).write_bytes(plus_sequence(np.int16(speckle(2, 24, 400)), "RF_REAL", "FM"))
    (folder / "plus.xml").write_text(CONFIG)
    app.tab.open_path(folder)
    app.wait_until(lambda: app.view.clip is not None)
    assert app.tab.lines.clip.shape == (150, 220)


def test_a_figure_shows_the_present_gain(app, rf_file):
    app.open(rf_file)
    app.freeze_on(0)
    means = []
    for gain in ("-1", "-21"):
        set_gain(app, gain)
        app.trigger("Figure or Movie…")
        dialog = app.dialog(FigureDialog)
        app.wait_until(lambda: not app.tab.figures.previews.busy)
        means.append(dialog.preview.whole_frame.mean())
        dialog.reject()
        app.refocus()
    assert means[0] - means[1] == pytest.approx(85, abs=3)


def test_a_reopened_clip_works_after_another_file_has_opened(app, rf_file, cine):
    app.open(rf_file)
    clip = app.session.clip_to_save()
    expected = clip[1]
    app.open(cine)
    gc.collect()
    with reopen(clip) as own:
        np.testing.assert_array_equal(own[1], expected)


def test_measurements_follow_the_gain_and_come_back(make_window, backend, rf_file, tmp_path):
    app = make_window(backend)
    app.open(rf_file)
    app.freeze_on(1)
    measurer = Measurer(app)
    measurer.box(20, 30, 120, 200)
    (measurement,) = measurer.store.measurements
    app.tab.pages.setCurrentWidget(app.tab.lines.page)
    set_gain(app, "-12")
    assert measurer.store.measurements == (measurement,)
    assert measurer.store.is_made_on_frame(measurement)
    rows = measurer.export(tmp_path / "table.csv")
    mean = app.view.picture.frame.pixels[30:200, 20:120].mean()
    assert float(rows[0]["mean_before"]) == pytest.approx(mean, abs=0.01)
    measurer.draw("D", (10, 10), (50, 50))
    made = measurer.store.measurements
    assert not app.tab.unfinished_work()

    other = make_window(backend)
    other.open(rf_file)
    other.wait_until(
        lambda: other.tab.measuring.store.record.fingerprint and not other.tab.keeping.keeper.busy
    )
    assert other.tab.measuring.store.measurements == made
