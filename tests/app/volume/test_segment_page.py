"""The list of segments, their figures, how the slices draw them, and their history."""

import threading

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import QEvent
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QColorDialog

from echolume.app.volume.segments.model import Masking
from echolume.formats.segmentation import Segment, Segmentation
from echolume.segmentation import growth
from support.segment_page import LARGE, LARGE_CENTRE, SHAPE, SMALL, SPACING, SegmentDriver, ball, two_balls


@pytest.fixture
def ui(make_window, qtbot, tmp_path):
    ui = SegmentDriver(make_window(tab="volume").window, qtbot)
    ui.press("F7")
    ui.show(tmp_path / "balls.nrrd", two_balls(), spacing=SPACING)
    return ui


@pytest.fixture
def stalled(ui, monkeypatch):
    """A surface that has begun to show, and ends only once the event is set."""
    proceed = threading.Event()

    class Stalling:
        outcome = "settled"
        notices = ()
        millilitres = 1.0

        def __init__(self, *_):
            self.rounds = 0

        def advance(self):
            self.rounds += 1
            return self.rounds == 1 or not proceed.wait(0.01)

        def patch(self):
            mask = LARGE if proceed.is_set() else ball(LARGE_CENTRE, 3)
            return growth.Patch(tuple(slice(0, side) for side in SHAPE), mask)

    monkeypatch.setattr(growth, "Growth", Stalling)
    ui.press("Shift+B")
    ui.click((3, 35, 40))
    ui.before = ui.labels()
    ui.press("Q")
    ui.click(LARGE_CENTRE)
    ui.wait_until(lambda: ui.labels()[LARGE_CENTRE])
    yield proceed
    proceed.set()


def names(ui):
    return [segment.name for segment in ui.model.segments]


def test_every_edit_is_undone_and_redone(ui):
    def rename():
        ui.trigger("Rename the Segment")
        QTest.keyClicks(QApplication.focusWidget(), "  <b>Left</b>   kidney & co")
        ui.press("Return")
        ui.wait_until(lambda: names(ui)[-1] == "<b>Left</b> kidney & co")

    def recolour():
        ui.trigger("Colour the Segment…")
        dialog = ui.dialog(QColorDialog)
        dialog.setCurrentColor(QColor("#102030"))
        dialog.accept()
        ui.refocus()
        assert ui.model.segments[-1].colour == "#102030"

    def paint():
        ui.press("Shift+B")
        ui.trace(ui.axial, [(12, 2, 2), (12, 20, 14), (12, 38, 3)])

    def delete_first():
        ui.tab_to(ui.page.segment_list)
        ui.type("Up", "Del")

    other = Segmentation(SMALL * np.uint8(7), (Segment(7, "Loaded", "#ffffff"),), ui.session.volume.header)
    edits = [paint, lambda: ui.press("Shift+N"), ui.take_all, rename, recolour, delete_first]
    edits += [ui.segmenting.delete.trigger, lambda: ui.model.replace(other, undoable=True), paint]
    states = [((), ui.labels())]
    announced = []
    ui.model.edited.connect(lambda: announced.append(True))
    for edit in edits:
        edit()
        ui.finish()
        states.append((ui.model.segments, ui.labels()))
    assert [len(segments) for segments, _ in states] == [0, 1, 2, 2, 2, 2, 1, 0, 1, 1]
    assert np.array_equal(states[3][1] == 2, (LARGE | SMALL) & (states[1][1] == 0))
    assert np.unique(states[6][1]).tolist() == [0, 2]
    assert np.array_equal(other.labels, SMALL * 7)
    for key, expected in (("Ctrl+Z", states[-2::-1]), ("Ctrl+Y", states[1:])):
        for segments, labels in expected:
            ui.press(key)
            assert ui.model.segments == segments and np.array_equal(ui.labels(), labels)
    assert len(announced) == 3 * len(edits)


@pytest.mark.parametrize("way", ["Esc", "Ctrl+Z", "button"])
def test_a_growing_surface_is_cancelled_without_a_trace(ui, stalled, way):
    ui.click((12, 12, 38))  # This one waits its turn, and goes too.
    if way == "button":
        ui.wait_until(lambda: "Growing" in ui.messages("busy"))
        ui.editor.banner.button.click()
    else:
        ui.press(way)
    ui.finish()
    assert np.array_equal(ui.labels(), ui.before) and not ui.messages()
    assert ui.tab.history.count() == 1 and ui.slices.tool is ui.segmenting.seed


def test_edits_during_growth_wait_or_are_refused(ui, stalled):
    ui.press("Shift+W")
    ui.click(LARGE_CENTRE)
    assert "still being computed" in ui.messages() and ui.labels()[LARGE_CENTRE]
    ui.model.restyle(Segment(1, "Renamed", "#ffffff"))
    ui.segmenting.islands.keep_largest.click()
    stalled.set()
    ui.finish()
    assert np.array_equal(ui.labels(), LARGE) and names(ui) == ["Renamed"] and not ui.messages()
    ui.type("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert np.array_equal(ui.labels(), ui.before) and names(ui) == ["Segment 1"]


def test_another_volume_ends_the_growth(ui, stalled, tmp_path):
    ui.show(tmp_path / "other.nrrd", two_balls()[:9, :9])
    stalled.set()
    ui.finish()
    assert ui.model.segmentation is None and not ui.tab.history.count() and ui.slices.tool is None


def test_undo_in_the_middle_of_a_stroke_ends_it(ui):
    ui.press("Shift+B")
    ui.trace(ui.axial, [(12, 5, 5), (12, 5, 20)], release=False)
    assert ui.labels().any()
    ui.press("Ctrl+Z")
    for kind in (QEvent.Type.MouseMove, QEvent.Type.MouseButtonRelease):
        ui.mouse(ui.axial, kind, ui.point_of(ui.axial, (12, 30, 20)))
    assert ui.model.segmentation is None and not ui.tab.history.count()


def test_a_snapshot_stands_still_and_costs_nothing_once_dropped(ui):
    ui.take_all()
    ui.press("Shift+W")
    ui.press("C")  # With the page hidden, nothing else takes snapshots.
    part = ui.model.snapshot().labels[12]
    ui.click(LARGE_CENTRE)
    assert np.array_equal(part, (LARGE | SMALL)[12]) and not ui.labels()[LARGE_CENTRE]
    labels = ui.model.segmentation.labels
    ui.model.snapshot()
    ui.press("Ctrl+Z")
    assert ui.model.segmentation.labels is labels and labels[LARGE_CENTRE]


def test_figures_follow_the_edits_and_are_in_voxels_without_a_scale(ui, tmp_path):
    ui.take_all()
    values = two_balls()[LARGE | SMALL].astype(float)
    figures = ui.figures()
    assert figures["Volume"] == f"{len(values) * np.prod(SPACING) / 1000:.4g} mL"
    assert figures["Mean ± SD"] == f"{values.mean():.4g} ± {values.std(ddof=1):.4g}"
    assert figures["Range"] == f"{values.min():.4g} to {values.max():.4g}"
    ui.segmenting.islands.keep_largest.click()
    ui.finish()
    assert float(ui.figures()["Surface"].removesuffix(" mm²")) == pytest.approx(4 * np.pi * 8.1**2, rel=0.05)
    ui.press("Shift+N")
    assert ui.page.readout.fields["Volume"].text() == "…" and ui.figures()["Volume"] == "0 mL"
    np.save(tmp_path / "plain.npy", two_balls() + 1)
    ui.open(tmp_path / "plain.npy")
    ui.take_all()
    assert ui.figures()["Volume"] == f"{len(values):,} voxels" and "voxels²" in ui.figures()["Surface"]


def test_the_fill_and_outline_lie_exactly_on_the_voxels(ui, tmp_path):
    mask = np.random.default_rng(1).random((6, 7, 8)) < 0.4
    sheared = [[1, 0, 0, 0], [0, -1.2, 0.5, 0], [0, 0, 1.7, 0], [0, 0, 0, 1]]
    ui.show(tmp_path / "sheared.nrrd", mask * np.uint8(200), affine=sheared)
    ui.slices.set_window(300, 1000)
    ui.press("H")
    views = (ui.axial, ui.coronal, ui.sagittal)
    plain = [ui.pixels(view).astype(int) for view in views]
    ui.model.replace(
        Segmentation(mask.astype(np.uint8), (Segment(1, "a", "#ff0000"),), ui.session.volume.header)
    )
    for view, before in zip(views, plain, strict=True):
        after = ui.pixels(view).astype(int)
        segment = (before == 102).all(-1)
        middle = np.zeros(segment.shape, bool)
        middle[28:-28, 28:-28] = True  # Clear of the letters.
        assert segment[middle].sum() > 1000
        assert np.array_equal((after != before).any(-1)[middle], segment[middle])
        inner = np.logical_and.reduce([np.roll(segment, way, axis) for way in (1, -1) for axis in (0, 1)])
        assert (after[middle & segment & ~inner] == (255, 0, 0)).all()
        assert np.abs(after[middle & segment & inner] - (150, 70, 70)).max() <= 1
    ui.tab.pages.setCurrentWidget(ui.page)
    ui.tab_to(ui.page.segment_list)
    ui.press("Space")
    assert ui.model.hidden == {1} and not ui.session.working
    assert np.array_equal(ui.pixels(ui.axial)[28:-28, 28:-28], plain[0][28:-28, 28:-28])


def test_segments_stay_for_another_time_point(ui, tmp_path):
    series = np.stack([two_balls().T, two_balls().T + 1000], -1)
    nibabel.Nifti1Image(series, np.eye(4)).to_filename(tmp_path / "series.nii")
    ui.open(tmp_path / "series.nii")
    ui.take_all()
    ui.choose(ui.page.masking, "Segments only")
    ui.page.volume_shown.click()
    ui.tab.opening.open_path(tmp_path / "series.nii", 1)
    ui.settle()
    assert np.array_equal(ui.labels(), LARGE | SMALL) and ui.model.segmentation.header.index == 1
    assert ui.figures()["Median"] == "1,150"
    assert ui.model.masking is Masking.INSIDE and not ui.model.volume_shown
